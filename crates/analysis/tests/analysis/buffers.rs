//! What each buffer was used for, and the advice that follows from that.

use crate::{Analysed, pick};
use clprof_format::schema::{
    Alloc, Device, DeviceKind, Free, ObjectName, ObjectType, Placement, Process,
};
use clprof_scenes::{MS, Trace, US, process};
use serde_json::{Value, json};

const MIB: u64 = 1 << 20;

trait Script {
    fn allocate(&mut self, id: u64, bytes: u64) -> &mut Self;
    fn free(&mut self, id: u64) -> &mut Self;
    /// It takes 1 ms for each 4 MiB.
    fn upload(&mut self, id: u64, offset: u64, bytes: u64) -> &mut Self;
    fn launch_with(&mut self, buffers: &[u64]) -> &mut Self;
}

impl Script for Trace {
    fn allocate(&mut self, id: u64, bytes: u64) -> &mut Self {
        self.fact(&Alloc { id, bytes, placement: Some(Placement::Device), ..Alloc::default() })
    }

    fn free(&mut self, id: u64) -> &mut Self {
        self.fact(&Free { id, ..Free::default() })
    }

    fn upload(&mut self, id: u64, offset: u64, bytes: u64) -> &mut Self {
        let with = json!({"bytes": bytes, "direction": "host_to_device", "buffers": [id], "buffer_offsets": [offset]});
        self.command(
            "clEnqueueWriteBuffer",
            "opencl.transfer",
            "write_buffer",
            Some(bytes * MS / (4 * MIB)),
            with,
        )
    }

    fn launch_with(&mut self, buffers: &[u64]) -> &mut Self {
        self.launch(
            "opencl.kernel",
            "blur",
            Some(100 * US),
            json!({"program": "clkp_p0", "buffers": buffers}),
        )
    }
}

fn advice(trace: &mut Trace, keys: &[&str]) -> Value {
    pick(&trace.exit().json()["advice"], keys)
}

#[test]
fn a_buffer_counts_its_views_and_the_commands_that_end_after_it_is_freed() {
    let mut trace = Trace::new();
    trace.allocate(0, 8 * MIB).allocate(1, MIB).fact(&ObjectName {
        id: 0,
        name: "frame".into(),
        ..ObjectName::default()
    });
    trace.fact(&Alloc {
        r#type: ObjectType::SubBuffer,
        id: 2,
        bytes: MIB,
        parent: Some(0),
        ..Alloc::default()
    });
    trace.upload(2, 0, MIB).launch_with(&[0, 2, 1]).free(2).free(0).launch_with(&[2]);
    let keys = ["id", "name", "bytes", "placement", "to_device_bytes", "launches", "kernels"];
    let wanted = json!([
        [0, "frame", 8 * MIB, "device", MIB, 2, ["blur"]],
        [1, null, MIB, "device", 0, 1, ["blur"]]
    ]);
    assert_eq!(pick(&trace.json()["buffers"], &keys), wanted);
}

#[test]
fn the_peak_names_what_was_live_then_even_if_it_was_freed_long_ago() {
    let mut trace = Trace::new();
    trace
        .allocate(0, MIB)
        .free(0)
        .allocate(1, 4 * MIB)
        .allocate(2, 3 * MIB)
        .allocate(3, 3 * MIB)
        .free(1)
        .free(2);
    (4..17_000).for_each(|id| _ = trace.allocate(id, 64).free(id));
    let report = trace.json();
    assert_eq!(
        pick(&report["peak_buffers"], &["id", "count", "bytes"]),
        json!([[2, 2, 6 * MIB], [1, 1, 4 * MIB]])
    );
    assert_eq!(report["buffers_omitted"], 16_000);
}

#[test]
fn memory_that_grows_is_advised_on_but_a_sweep_over_sizes_is_not() {
    let (mut growing, mut sweep) = (Trace::new(), Trace::new());
    for id in 0..40 {
        growing.allocate(id, MIB).launch_with(&[id]);
        sweep.allocate(id, (id + 1) * MIB).launch_with(&[id]).free(id);
    }
    (0..40).for_each(|id| _ = growing.free(id));
    assert_eq!(
        advice(&mut growing, &["rule", "affected_bytes"]),
        json!([["memory-growth", 39 * MIB]])
    );
    assert_eq!(advice(&mut sweep, &["rule"]), json!([]));
}

#[test]
fn an_upload_is_unused_if_it_is_overwritten_or_never_read() {
    let mut trace = Trace::new();
    trace.allocate(0, 16 * MIB).upload(0, 0, 8 * MIB).upload(0, 8 * MIB, 8 * MIB).launch_with(&[0]);
    assert_eq!(advice(&mut trace.clone(), &["rule"]), json!([]));
    trace.upload(0, 0, 4 * MIB).upload(0, 0, 8 * MIB).launch_with(&[0]).upload(0, 0, 16 * MIB);
    assert_eq!(advice(&mut trace, &["rule", "cost_ns"]), json!([["unused-transfers", 5 * MS]]));
}

#[test]
fn nothing_is_called_unused_where_the_trace_may_lack_a_use() {
    let rules = |options: &[&str], placement| {
        let options = options.iter().map(|&option| option.into()).collect();
        let mut trace = Trace::of(&Process { options, ..process(100) });
        trace.fact(&Alloc {
            id: 1,
            bytes: 64 * MIB,
            placement: Some(placement),
            ..Alloc::default()
        });
        advice(trace.allocate(0, MIB).launch_with(&[0]), &["rule"])
    };
    assert_eq!(rules(&[], Placement::Device), json!([["unused-allocations"]]));
    assert_eq!(
        [rules(&["kernels=blur"], Placement::Device), rules(&[], Placement::Host)],
        [json!([]), json!([])]
    );
}

#[test]
fn pinned_memory_is_advised_only_where_it_is_missing_and_would_help() {
    let headline = |unified: bool, pinned_bytes: u64| {
        let mut trace = Trace::new();
        trace.fact(&Device {
            kind: DeviceKind::Gpu,
            unified_memory: Some(unified),
            ..Device::default()
        });
        trace.fact(&Alloc {
            id: 1,
            bytes: pinned_bytes,
            placement: Some(Placement::Host),
            ..Alloc::default()
        });
        trace.allocate(0, 24 * MIB);
        (0..10).for_each(|_| _ = trace.upload(0, 0, 24 * MIB).launch_with(&[0]));
        trace.exit().json()["headline"].clone()
    };
    let sentences = [
        "The device was busy for over 99% of the run.",
        "Of 61.0 ms of device time, transfers took 98%.",
        "First, transfer from pinned memory (advice 1).",
    ];
    assert_eq!(headline(false, 64), json!(sentences));
    assert_eq!(
        [headline(true, 64), headline(false, 24 * MIB)],
        [json!(sentences[..2]), json!(sentences[..2])]
    );
}
