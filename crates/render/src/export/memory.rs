//! Allocations as rows. Each is written when it is freed, and those that are never freed come last.

use super::sink::Sink;
use super::{Exporter, Origin};
use clprof_analysis::selection::Selection;
use clprof_analysis::stacks::{StackOptions, Stacks};
use clprof_format::read::{AnyFact, Event, Kind};
use clprof_format::schema::{Alloc, ObjectType, Placement};
use std::collections::BTreeMap;

pub const COLUMNS: [&str; 15] = [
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
    "site",
];

/// What is known of an allocation. If one thread makes it and another frees it, its end may come first
/// in the file.
#[derive(Default)]
struct Life {
    start: Option<Start>,
    /// Whether the allocation's event has been read, but was outside the selection.
    is_skipped: bool,
    free_ns: Option<u64>,
    name: Option<String>,
}

struct Start {
    origin: Origin,
    /// The time of the allocation's event, which is later than its creation if recording was paused
    /// then.
    noted_ns: u64,
    alloc: Alloc,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Key {
    process: usize,
    r#type: ObjectType,
    id: u64,
}

pub struct Rows<'a> {
    sink: Sink<'a>,
    open: BTreeMap<Key, Life>,
    stacks: Stacks,
}

impl<'a> Rows<'a> {
    pub fn new(sink: Sink<'a>, stacks: &StackOptions) -> Self {
        Self { sink, open: BTreeMap::new(), stacks: Stacks::new(stacks) }
    }

    fn write(&mut self, life: Life) -> anyhow::Result<()> {
        let Some(Start { origin, noted_ns, alloc }) = life.start else { return Ok(()) };
        let alloc_ns = (!alloc.earlier).then_some(noted_ns);
        let site = alloc.stack.and_then(|_| self.stacks.site(origin.index as usize, alloc.stack));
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
            site.map(|frame| frame.place()).into(),
        ])
    }
}

impl Exporter for Rows<'_> {
    const IF_EMPTY: &'static str =
        "there are no allocations; --summary-only and --domains leave them out";

    fn add(&mut self, event: &Event, origin: &Origin) -> anyhow::Result<bool> {
        self.stacks.add(event);
        let Kind::Fact(fact) = event.kind else { return Ok(false) };
        let key = |r#type, id| Key { process: event.process, r#type, id };
        let key = match fact {
            AnyFact::Alloc(alloc) => key(alloc.r#type, alloc.id),
            AnyFact::Free(free) => key(free.r#type, free.id),
            AnyFact::ObjectName(named) => key(named.r#type, named.id),
            _ => return Ok(false),
        };
        let mut life = self.open.remove(&key).unwrap_or_default();
        match fact {
            AnyFact::Alloc(alloc) => {
                life.start.get_or_insert_with(|| Start {
                    origin: *origin,
                    noted_ns: event.start_ns,
                    alloc: alloc.clone(),
                });
            }
            AnyFact::ObjectName(named) => life.name = Some(named.name.clone()),
            _ => life.free_ns = Some(event.start_ns),
        }
        if (life.start.is_some() || life.is_skipped) && life.free_ns.is_some() {
            self.write(life)?;
        } else {
            self.open.insert(key, life);
        }
        Ok(matches!(fact, AnyFact::Alloc(_)))
    }

    fn skip(&mut self, event: &Event) {
        if let Kind::Fact(AnyFact::Alloc(alloc)) = event.kind {
            let key = Key { process: event.process, r#type: alloc.r#type, id: alloc.id };
            self.open.entry(key).or_default().is_skipped = true;
        }
    }

    fn not_cut(selection: &Selection) -> Option<&'static str> {
        selection
            .picks_commands()
            .then_some("allocations are chosen only by time and range, not by kernel or device")
    }

    fn finish(mut self) -> anyhow::Result<()> {
        std::mem::take(&mut self.open).into_values().try_for_each(|life| self.write(life))?;
        self.sink.finish()
    }
}
