//! Runs that together reach every part of the report.

use crate::builder::{MS, Trace, US, process};
use clprof_format::schema::ObjectType::{Buffer, Context, Event, Queue, SubBuffer, Svm};
use clprof_format::schema::*;
use serde_json::json;

const MIB: u64 = 1 << 20;

pub fn healthy() -> Trace {
    let command_line = ["./app", "--steps", "40"].map(String::from).into();
    let mut trace = Trace::of(&Process { command_line, ..process(100) });
    trace.source("clkp_p0", "kernel void blur(global float *x) {\n\tx[0] = 1;\n}");
    trace.call("clBuildProgram", 80 * MS).fact(&alloc(Buffer, 0, 64 * MIB));
    trace.fact(&KernelResources {
        kernel_name: "blur".into(),
        program: Some(ProgramId(0)),
        local_memory_bytes: Some(4096),
        max_work_group_size: Some(256),
        ..Default::default()
    });
    trace.write_buffer(64 * MIB, 6 * MS);
    for step in 1..40 {
        trace.kernel("blur", 1 << 20, 900 * US + step * step * US);
        trace.kernel("_ZTSN3app6ReduceIfEE", 1 << 16, 120 * US + step * US);
    }
    trace.on_thread("opencl.user", "solve", Some(MS), json!({"range": 1}));
    let inside = json!({"program": "clkp_p0", "gidX": 1 << 20, "range_names": ["solve"]});
    trace.launch("opencl.kernel", "blur", Some(MS), inside).call("clFinish", 3 * MS);
    trace.fact(&Free { r#type: Buffer, id: 0 });
    trace.fact(&census(&[(Context, 1, 0), (Queue, 1, 0), (Buffer, 1, 0)], 64 * MIB, None)).exit();
    trace
}

pub fn leaky() -> Trace {
    let mut trace = Trace::new();
    let frame = |function: &str, line| Frame {
        module: "/nowhere/app".into(),
        function: Some(function.into()),
        file: Some("src/grid.c".into()),
        line: Some(line),
        ..Frame::default()
    };
    let stripped =
        Frame { module: "/nowhere/libfft.so".into(), offset: 0x1a2b, ..Frame::default() };
    trace.fact(&Stack {
        stack: 1,
        frames: vec![frame("make_grid", 31), frame("main", 90), frame("_start", 1)],
    });
    trace.fact(&Stack { stack: 2, frames: vec![stripped, frame("main", 95)] });
    for id in 0..6 {
        let address = Some(0x7f00_0000_0000 + (id << 30));
        trace.fact(&Alloc { address, ..alloc(Svm, id, MIB << id) }).kernel("step", 64, MS);
    }
    let owners = census(&[], 63 * MIB, Some(1)).peak_owners;
    let (call, error) = ("clCreateBuffer", "CL_MEM_OBJECT_ALLOCATION_FAILURE");
    trace.on_thread("opencl.api", call, Some(US), json!({"error": error}));
    trace.fact(&FailedAlloc {
        call: call.into(),
        error: error.into(),
        bytes: Some(4096 * MIB),
        live_bytes: 63 * MIB,
        owners,
    });
    (2..6).for_each(|id| _ = trace.call("clSVMFree", MS).fact(&Free { r#type: Svm, id }));
    let misuse = Misuse {
        call: "clReleaseEvent".into(),
        r#type: Event,
        id: Some(4),
        handle: 0xbeef,
        stack: Some(2),
    };
    trace.fact(&misuse).fact(&misuse);
    trace.fact(&Leak {
        r#type: Svm,
        count: 2,
        bytes: 3 * MIB,
        stack: Some(1),
        names: vec!["grid".into()],
        keeps: vec![],
    });
    let keeps = vec![Kept { r#type: Buffer, count: 1, bytes: MIB }];
    trace.fact(&Leak { r#type: SubBuffer, count: 1, stack: Some(2), keeps, ..Leak::default() });
    trace.fact(&Leak { r#type: Event, count: 500, ..Leak::default() });
    let objects = [(Buffer, 1, 0), (SubBuffer, 1, 1), (Event, 501, 500), (Svm, 6, 2)];
    trace.fact(&census(&objects, 63 * MIB, Some(1))).exit();
    trace
}

pub fn killed() -> Trace {
    let mut trace = Trace::of(&Process { options: vec!["kernels=s.*".into()], ..process(100) });
    trace.now += 30 * MS;
    trace.fact(&Trimmed { bytes: 1 }).fact(&Recording { on: false }).now += 5 * MS;
    trace.fact(&Recording { on: true }).kernel("step", 64, MS).fact(&Lost { records: 12 });
    trace.launch("opencl.failed", "step", None, json!({"error": "CL_OUT_OF_RESOURCES"}));
    trace.launch("opencl.invalid", "step", None, json!({"reason": "end before start"}));
    for _ in 0..3 {
        trace.launch("opencl.unfinished", "step", None, json!({"user_events": "7"}));
    }
    trace.on_thread("opencl.unfinished", "clFinish", Some(2000 * MS), json!({}));
    trace.fact(&Notice { message: "--calls matched nothing".into() });
    trace.fact(&census(&[(Buffer, 2, 2)], MIB, None));
    trace.fact(&End { ending: Ending::Signal, signal: Some(9), status: None, complete: false });
    trace
}

pub fn sampled() -> Trace {
    let mut trace = Trace::of(&Process { options: vec!["sample=10".into()], ..process(100) });
    for launch in 0..1000 {
        match launch % 10 {
            0 => trace.launch(
                "opencl.kernel",
                "step",
                Some((20 + launch % 7) * US),
                json!({"weight": 10}),
            ),
            _ => trace.launch("opencl.untimed", "step", None, json!({})),
        };
    }
    trace.kernel("once", 1, 5 * MS).exit();
    trace
}

pub fn counted() -> Trace {
    const READ: &str = "dram__bytes_read.sum";
    const WRITE: &str = "dram__bytes_write.sum";
    const INSTRUCTIONS: &str = "sm__inst_executed.sum";
    let mut trace = Trace::new();
    let peaks = (Some(1e12), Some(1e12));
    trace.fact(&CounterSetup {
        serialised: true,
        peak_bytes_per_second: peaks.0,
        peak_instructions_per_second: peaks.1,
        ..Default::default()
    });
    let mut command = 0;
    let mut dispatch = |name: &str, ms, inexact: Option<&str>, values: &[(&str, f64)]| {
        command += 1;
        let values = values.iter().map(|&(name, value)| CounterValue { name: name.into(), value });
        trace.kernel(name, ms, ms * MS).fact(&DispatchCounters {
            command,
            kernel_name: name.into(),
            duration_ns: ms * MS,
            values: values.collect(),
            inexact: inexact.map(String::from),
            ..Default::default()
        });
    };
    dispatch("copy", 1, None, &[(READ, 4e8), (WRITE, 4e8)]);
    dispatch("copy", 2, None, &[(INSTRUCTIONS, 1e8)]);
    dispatch("copy", 1, Some("overlapped"), &[(READ, 9e9), (WRITE, 9e9)]);
    dispatch("multiply", 3, None, &[(READ, 3e6), (WRITE, 0.0), (INSTRUCTIONS, 2.7e9)]);
    dispatch("chase", 1, Some("too_short"), &[(READ, 1e8), (WRITE, 0.0), (INSTRUCTIONS, 1e8)]);
    trace.exit();
    trace
}

/// Rank `r` takes `r + 1` ms in its kernel.
pub fn rank(rank: u32) -> Trace {
    let mut trace = Trace::of(&Process { rank: Some(rank), ..process(100 + rank) });
    trace.kernel("step", 64, u64::from(rank + 1) * MS).exit();
    trace
}

pub fn ranks() -> Trace {
    let mut all = rank(0);
    (1..3).for_each(|next| all.bytes.extend(rank(next).bytes));
    all
}

/// `text` is every name that a program can choose.
pub fn named(text: &str) -> Trace {
    let own = || text.to_owned();
    let mut trace = Trace::of(&Process {
        name: own(),
        command_line: vec![own(); 2],
        options: vec![format!("kernels={text}")],
        ..process(100)
    });
    trace.fact(&Device { name: own(), ..Device::default() }).fact(&Notice { message: own() });
    let options = json!({"program": "clkp_p0", "options": text});
    trace.source("clkp_p0", text).on_thread("opencl.program", "clBuildProgram-args", None, options);
    let failure = json!({"program": "clkp_p0", "error": text, "log": text});
    trace.on_thread("opencl.api", "clBuildProgram", Some(US), failure);
    trace.kernel(text, 1, MS).launch("opencl.unfinished", text, None, json!({}));
    trace.on_thread("opencl.user", text, Some(US), json!({"range": 1}));
    let frame = Frame {
        module: own(),
        function: Some(own()),
        file: Some(own()),
        line: Some(1),
        ..Frame::default()
    };
    trace.fact(&Stack { stack: 1, frames: vec![frame] });
    trace.fact(&Leak { count: 1, stack: Some(1), names: vec![own()], ..Leak::default() }).exit();
    trace
}

pub fn all() -> [Trace; 6] {
    [healthy(), leaky(), killed(), sampled(), counted(), ranks()]
}

fn alloc(r#type: ObjectType, id: u64, bytes: u64) -> Alloc {
    Alloc { r#type, id, bytes, ..Alloc::default() }
}

fn census(objects: &[(ObjectType, u64, u64)], peak_bytes: u64, stack: Option<u64>) -> Census {
    let objects =
        objects.iter().map(|&(r#type, created, alive)| ObjectCount { r#type, created, alive });
    let (r#type, count) = if stack.is_some() { (Svm, 6) } else { (Buffer, 1) };
    Census {
        objects: objects.collect(),
        peak_bytes,
        peak_after_ns: 5 * MS,
        peak_owners: vec![Owner { r#type, context: Some(0), stack, count, bytes: peak_bytes }],
        ..Census::default()
    }
}
