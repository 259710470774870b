//! Writes traces from `docs/trace-schema.md` alone, so that the reader is not only tested against
//! the layer's own writer. Every packet has inline strings and an absolute time.

use clprof_format::schema::{Device, DeviceKind, End, Ending, FORMAT, Fact, Process, TAG_SHIFT};
use clprof_format::wire::Message;
use serde_json::{Value, json};

pub const US: u64 = 1000;
pub const MS: u64 = 1000 * US;

const META: u64 = 1;
const THREAD: u64 = 2;
const DEVICE: u64 = 3;
const QUEUE: u64 = 4;

/// One process, with one thread and one queue. Things happen one after another.
#[derive(Clone)]
pub struct Trace {
    pub bytes: Vec<u8>,
    pub now: u64,
    pid: u32,
    commands: u64,
}

pub fn process(pid: u32) -> Process {
    Process { format: FORMAT, pid, name: "app".into(), host: "node".into(), ..Process::default() }
}

impl Trace {
    pub fn new() -> Self {
        Self::of(&process(100))
    }

    pub fn of(process: &Process) -> Self {
        let mut trace = Self { bytes: Vec::new(), now: 1000 * MS, pid: process.pid, commands: 0 };
        let (device, tid) = (trace.uuid(DEVICE), u64::from(process.pid) + 1);
        trace.track(META, |_| {});
        trace.track(THREAD, |track| track.nested(4, |thread| thread.number(2, tid)));
        trace.track(DEVICE, |track| track.number(12, 0));
        trace.track(QUEUE, |track| track.number(5, device));
        let device = Device { name: "Test GPU".into(), kind: DeviceKind::Gpu, ..Device::default() };
        trace.fact(process).fact(&device);
        trace
    }

    fn uuid(&self, track: u64) -> u64 {
        u64::from(self.pid) << TAG_SHIFT | track
    }

    fn track(&mut self, track: u64, fill: impl FnOnce(&mut Vec<u8>)) {
        let mut descriptor = Vec::new();
        descriptor.number(1, self.uuid(track));
        fill(&mut descriptor);
        self.bytes.nested(1, |packet| packet.bytes(60, &descriptor));
    }

    fn packet(&mut self, track: u64, kind: u64, label: &[u8]) {
        let (uuid, now, sequence) = (self.uuid(track), self.now, self.pid.into());
        self.bytes.nested(1, |packet| {
            packet.number(8, now);
            packet.number(10, sequence);
            packet.nested(11, |event| {
                event.number(9, kind);
                event.number(11, uuid);
                event.extend(label);
            });
        });
    }

    /// A slice that takes `ns`, or else an instant.
    fn event(&mut self, track: u64, label: &[u8], ns: Option<u64>) -> &mut Self {
        self.packet(track, if ns.is_some() { 1 } else { 3 }, label);
        if let Some(ns) = ns {
            self.now += ns;
            self.packet(track, 2, &[]);
        }
        self
    }

    pub fn fact<F: Fact>(&mut self, fact: &F) -> &mut Self {
        self.event(META, &label(F::CATEGORY.name(), F::NAME, &json!(fact)), None)
    }

    pub fn on_thread(
        &mut self,
        category: &str,
        name: &str,
        ns: Option<u64>,
        with: Value,
    ) -> &mut Self {
        self.event(THREAD, &label(category, name, &with), ns)
    }

    pub fn on_queue(
        &mut self,
        category: &str,
        name: &str,
        ns: Option<u64>,
        with: Value,
    ) -> &mut Self {
        self.event(QUEUE, &label(category, name, &with), ns)
    }

    pub fn call(&mut self, name: &str, ns: u64) -> &mut Self {
        self.on_thread("opencl.api", name, Some(ns), json!({}))
    }

    /// A call and the command that it enqueues.
    pub fn command(
        &mut self,
        call: &str,
        category: &str,
        name: &str,
        ns: Option<u64>,
        with: Value,
    ) -> &mut Self {
        self.commands += 1;
        let [mut call, mut command] =
            [label("opencl.api", call, &json!({})), label(category, name, &with)];
        call.fixed(47, self.uuid(self.commands));
        command.fixed(47, self.uuid(self.commands));
        self.event(THREAD, &call, Some(2 * US)).event(QUEUE, &command, ns)
    }

    pub fn launch(
        &mut self,
        category: &str,
        name: &str,
        ns: Option<u64>,
        mut with: Value,
    ) -> &mut Self {
        with["kernel_name"] = name.into();
        with["type"] = "kernel".into();
        self.command("clEnqueueNDRangeKernel", category, name, ns, with)
    }

    pub fn kernel(&mut self, name: &str, items: u64, ns: u64) -> &mut Self {
        let with = json!({"gidX": items, "gidY": 1, "gidZ": 1, "program": "clkp_p0", "wait_ns": 0});
        self.launch("opencl.kernel", name, Some(ns), with)
    }

    pub fn write_buffer(&mut self, bytes: u64, ns: u64) -> &mut Self {
        let with = json!({"bytes": bytes, "direction": "host_to_device", "wait_ns": 0});
        self.command("clEnqueueWriteBuffer", "opencl.transfer", "write_buffer", Some(ns), with)
    }

    pub fn exit(&mut self) -> &mut Self {
        self.fact(&End { ending: Ending::Exit, signal: None, status: None, complete: true })
    }

    pub fn source(&mut self, program: &str, text: &str) -> &mut Self {
        let with = json!({"program": program, "string": text});
        self.on_thread("opencl.program", "clCreateProgramWithSource-args", None, with)
    }
}

impl Default for Trace {
    fn default() -> Self {
        Self::new()
    }
}

fn label(category: &str, name: &str, arguments: &Value) -> Vec<u8> {
    let mut event = Vec::new();
    event.bytes(22, category.as_bytes());
    event.bytes(23, name.as_bytes());
    entries(&mut event, 4, arguments);
    event
}

fn entries(out: &mut Vec<u8>, field: u32, object: &Value) {
    for (name, content) in object.as_object().unwrap().iter().filter(|entry| !entry.1.is_null()) {
        out.nested(field, |entry| {
            entry.bytes(10, name.as_bytes());
            value(entry, content);
        });
    }
}

fn value(out: &mut Vec<u8>, content: &Value) {
    match content {
        Value::Bool(on) => out.number(2, (*on).into()),
        Value::Number(number) => match number.as_i64() {
            Some(whole) => out.number(4, whole as u64),
            None => out.fixed(5, number.as_f64().unwrap().to_bits()),
        },
        Value::String(text) => out.bytes(6, text.as_bytes()),
        Value::Array(items) => items.iter().for_each(|item| out.nested(12, |to| value(to, item))),
        _ => entries(out, 11, content),
    }
}
