//! Hardware counters as rows: one for each counter of each dispatch.

use super::sink::Sink;
use super::{Exporter, Origin};
use clprof_format::read::{AnyFact, Event, Kind};
use rustc_hash::FxHashMap;

/// The first seven columns are those of rocprofiler-compute's files, which its users' scripts expect.
pub const COLUMNS: [&str; 12] = [
    "dispatch_id",
    "gpu_id",
    "kernel_id",
    "lds_per_workgroup",
    "counter_id",
    "counter_name",
    "counter_value",
    "kernel_name",
    "pid",
    "process",
    "duration_ns",
    "inexact",
];

pub struct Rows<'a> {
    sink: Sink<'a>,
    kernels: Ids,
    counters: Ids,
}

/// Numbers names from 0, in the order in which they are first seen.
#[derive(Default)]
struct Ids(FxHashMap<String, u64>);

impl Ids {
    fn id(&mut self, name: &str) -> u64 {
        let next = self.0.len() as u64;
        *self.0.entry(name.to_owned()).or_insert(next)
    }
}

impl<'a> Rows<'a> {
    pub fn new(sink: Sink<'a>) -> Self {
        Self { sink, kernels: Ids::default(), counters: Ids::default() }
    }
}

impl Exporter for Rows<'_> {
    const IF_EMPTY: &'static str = "there are no counters; record them with clprof run --counters";

    fn add(&mut self, event: &Event, origin: &Origin) -> anyhow::Result<bool> {
        let Kind::Fact(AnyFact::DispatchCounters(dispatch)) = event.kind else { return Ok(false) };
        let kernel = self.kernels.id(&dispatch.kernel_name);
        for counter in &dispatch.values {
            self.sink.row([
                origin.unique(dispatch.command).into(),
                origin.unique(dispatch.device).into(),
                origin.unique(kernel).into(),
                dispatch.local_memory_bytes.into(),
                self.counters.id(&counter.name).into(),
                counter.name.as_str().into(),
                counter.value.into(),
                dispatch.kernel_name.as_str().into(),
                origin.pid.into(),
                origin.index.into(),
                dispatch.duration_ns.into(),
                dispatch.inexact.as_deref().into(),
            ])?;
        }
        Ok(true)
    }

    fn finish(self) -> anyhow::Result<()> {
        self.sink.finish()
    }
}
