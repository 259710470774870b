//! Allocations as rows. Each is written when it is freed, and those that never were come last.

use super::sink::Sink;
use super::{Exporter, Origin};
use clprof_format::read::{AnyFact, Event, Kind};
use clprof_format::schema::{Alloc, ObjectType, Placement};
use std::collections::BTreeMap;

pub const COLUMNS: [&str; 14] = [
    "type",
    "id",
    "name",
    "bytes",
    "alloc_ns",
    "free_ns",
    "lifetime_ns",
    "address",
    "context",
    "host_pointer",
    "view_of",
    "pid",
    "process",
    "placement",
];

/// What is known of an allocation. When two threads share it, its end may come first in the file.
#[derive(Default)]
struct Life {
    made: Option<(Origin, u64, Alloc)>,
    free_ns: Option<u64>,
    name: Option<String>,
}

pub struct Rows {
    sink: Sink,
    open: BTreeMap<(usize, ObjectType, u64), Life>,
}

impl Rows {
    pub fn new(sink: Sink) -> Self {
        Self { sink, open: BTreeMap::new() }
    }

    fn write(&mut self, life: Life) -> anyhow::Result<()> {
        let Some((origin, noted_ns, alloc)) = life.made else { return Ok(()) };
        let alloc_ns = (!alloc.earlier).then_some(noted_ns);
        self.sink.row([
            alloc.r#type.name().into(),
            alloc.id.into(),
            life.name.into(),
            alloc.bytes.into(),
            alloc_ns.into(),
            life.free_ns.into(),
            life.free_ns.zip(alloc_ns).map(|(end, start)| end.saturating_sub(start)).into(),
            alloc.address.map(|address| format!("{address:#x}")).into(),
            alloc.context.into(),
            alloc.host_pointer.into(),
            alloc.view_of.into(),
            origin.pid.into(),
            origin.index.into(),
            alloc.placement.map(Placement::name).into(),
        ])
    }
}

impl Exporter for Rows {
    const IF_EMPTY: &str = "there are no allocations; --summary-only and --domains leave them out";

    fn add(&mut self, event: &Event, origin: &Origin) -> anyhow::Result<bool> {
        let Kind::Fact(fact) = event.kind else { return Ok(false) };
        let key = match fact {
            AnyFact::Alloc(alloc) => (event.process, alloc.r#type, alloc.id),
            AnyFact::Free(free) => (event.process, free.r#type, free.id),
            AnyFact::ObjectName(named) => (event.process, named.r#type, named.id),
            _ => return Ok(false),
        };
        let mut life = self.open.remove(&key).unwrap_or_default();
        match fact {
            AnyFact::Alloc(alloc) => {
                life.made.get_or_insert_with(|| (*origin, event.start_ns, alloc.clone()));
            }
            AnyFact::ObjectName(named) => life.name = Some(named.name.clone()),
            _ => life.free_ns = Some(event.start_ns),
        }
        if life.made.is_some() && life.free_ns.is_some() {
            self.write(life)?;
        } else {
            self.open.insert(key, life);
        }
        Ok(matches!(fact, AnyFact::Alloc(_)))
    }

    fn finish(mut self) -> anyhow::Result<()> {
        std::mem::take(&mut self.open).into_values().try_for_each(|life| self.write(life))?;
        self.sink.finish()
    }
}
