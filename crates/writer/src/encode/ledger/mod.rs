//! The live objects of a process: their counts, their memory, and what is left of them at the end.

mod leaks;
mod memory;
mod stacks;

pub use stacks::Symbolize;

use super::Output;
use crate::packets::{Lane, On, Packets, Track, TrackKind};
use clprof_api::Function;
use clprof_api::constants::error_name;
use clprof_format::schema::{
    Census, FailedAlloc, Misuse, ObjectCount, ObjectName, ObjectType, Stack,
};
use clprof_options::{Domain, Options};
use clprof_spool::record::{Changed, Created, ObjectKey};
use memory::Memory;
use rustc_hash::FxHashMap;
use stacks::Stacks;
use std::rc::Rc;

/// A counter of objects gets at most one point in this time.
const COUNTER_STEP_NS: u64 = 1_000_000;
/// Of misuses and failed allocations, this many of each outlast `--max-size` and `--summary-only`.
const MOST_LASTING: u32 = 200;

/// An object that something still refers to.
struct Entry {
    made: Created,
    /// The program has let go of it.
    released: bool,
    /// Its allocation is in the trace.
    written: bool,
}

impl Entry {
    fn stack(&self) -> Option<u64> {
        (self.made.stack != 0).then_some(self.made.stack.into())
    }
}

/// The objects of one type.
#[derive(Default)]
struct Tally {
    created: u64,
    alive: u64,
    changed_ns: u64,
    /// The counter, and its last point.
    lane: Option<Lane>,
    shown: (u64, u64),
}

pub struct Ledger {
    entries: FxHashMap<ObjectKey, Entry>,
    names: FxHashMap<ObjectKey, String>,
    tallies: [Tally; ObjectType::ALL.len()],
    memory: Memory,
    stacks: Stacks,
    track: Rc<Track>,
    /// Whether the trace shows objects and memory over time: at all, and now.
    is_wanted: bool,
    is_recording: bool,
    changed: bool,
    misuses: u32,
    failures: u32,
}

impl Ledger {
    pub fn new(
        packets: &mut Packets,
        options: &Options,
        began_ns: u64,
        symbolize: Option<Symbolize>,
    ) -> Self {
        Self {
            entries: FxHashMap::default(),
            names: FxHashMap::default(),
            tallies: Default::default(),
            memory: Memory::new(packets, began_ns),
            stacks: Stacks::new(symbolize),
            track: packets.top_track("Live objects", None),
            is_wanted: options.records(Domain::Memory) && !options.summary_only,
            is_recording: true,
            changed: false,
            misuses: 0,
            failures: 0,
        }
    }

    fn is_shown(&self) -> bool {
        self.is_wanted && self.is_recording
    }

    pub fn create(&mut self, out: &mut Output, ns: u64, made: &Created) {
        let written = self.is_shown() && made.key.kind().is_memory();
        let mut entry = Entry { made: *made, released: false, written };
        if made.flags & Created::VIEW != 0
            && let Some(parent) = self.entries.get(&made.parent)
        {
            entry.made.flags |=
                parent.made.flags & (Created::ON_HOST | Created::SHARED | Created::HOST_POINTER);
        }
        self.memory.add(ns, &entry);
        if written {
            self.memory.write_alloc(&mut out.packets, ns, &entry, false);
        }
        self.entries.insert(made.key, entry);
        self.tallies[made.key.kind() as usize].created += 1;
        self.count(&mut out.packets, ns, made.key.kind(), 1);
    }

    pub fn change(&mut self, out: &mut Output, ns: u64, &Changed { key, change }: &Changed) {
        let Some(entry) = self.entries.get_mut(&key) else { return };
        let released = change != Changed::REGAINED;
        if std::mem::replace(&mut entry.released, released) != released {
            self.count(&mut out.packets, ns, key.kind(), if released { -1 } else { 1 });
        }
        if change == Changed::FREED
            && let Some(entry) = self.entries.remove(&key)
        {
            self.changed = true;
            self.names.remove(&key);
            self.memory.remove(&entry);
            if entry.written {
                self.memory.write_free(&mut out.packets, ns, &entry);
            }
        }
    }

    fn count(&mut self, packets: &mut Packets, ns: u64, kind: ObjectType, change: i64) {
        // A value that has stood for a while gets its point before it is replaced.
        if ns >= self.tallies[kind as usize].changed_ns + COUNTER_STEP_NS {
            self.show_count(packets, kind);
        }
        let tally = &mut self.tallies[kind as usize];
        tally.alive = tally.alive.saturating_add_signed(change);
        tally.changed_ns = tally.changed_ns.max(ns);
        self.changed = true;
        if ns >= tally.shown.0 + COUNTER_STEP_NS {
            self.show_count(packets, kind);
        }
    }

    fn show_count(&mut self, packets: &mut Packets, kind: ObjectType) {
        let is_shown = self.is_shown();
        let tally = &mut self.tallies[kind as usize];
        if is_shown && tally.shown.1 != tally.alive {
            let new = || {
                Lane::new(packets.track(
                    &self.track,
                    TrackKind::Count { name: &format!("Live {}s", kind.name()) },
                ))
            };
            let lane = tally.lane.get_or_insert_with(new);
            packets.count(On::Lane(lane), tally.changed_ns, tally.alive);
            tally.shown = (tally.changed_ns, tally.alive);
        }
    }

    /// On resuming, catches the trace up with what was allocated meanwhile.
    pub fn set_recording(&mut self, out: &mut Output, ns: u64, on: bool) {
        self.is_recording = on;
        if self.is_shown() {
            let unwritten =
                |entry: &&mut Entry| !entry.written && entry.made.key.kind().is_memory();
            let mut missed: Vec<_> = self.entries.values_mut().filter(unwritten).collect();
            missed.sort_unstable_by_key(|entry| entry.made.key);
            for entry in missed {
                entry.written = true;
                self.memory.write_alloc(&mut out.packets, ns, entry, true);
                out.packets.flush_if_full();
            }
            self.tallies.iter_mut().for_each(|tally| tally.changed_ns = tally.changed_ns.max(ns));
            self.changed = true;
        }
    }

    pub fn name(&mut self, out: &mut Output, ns: u64, name: ObjectName) {
        let key = ObjectKey::new(name.r#type, name.id);
        if self.entries.contains_key(&key) && self.names.get(&key) != Some(&name.name) {
            out.lasting_fact(ns, &name);
            self.names.insert(key, name.name);
        }
    }

    pub fn add_stack(&mut self, out: &mut Output, ns: u64, stack: Stack) {
        out.packets.lasting_fact(ns, &stack);
        self.stacks.add(stack);
    }

    pub fn misuse(&mut self, out: &mut Output, ns: u64, misuse: &Misuse) {
        write_incident(out, ns, &mut self.misuses, misuse);
    }

    pub fn failed_alloc(
        &mut self,
        out: &mut Output,
        ns: u64,
        function: Function,
        status: i32,
        bytes: Option<u64>,
    ) {
        let (call, error) = (function.name().to_owned(), error_name(status));
        let (live_bytes, owners) = (self.memory.live_bytes(), self.memory.owners());
        write_incident(
            out,
            ns,
            &mut self.failures,
            &FailedAlloc { call, error, bytes, live_bytes, owners },
        );
    }

    fn census(&mut self) -> Census {
        let count = |(&r#type, tally): (_, &Tally)| ObjectCount {
            r#type,
            created: tally.created,
            alive: tally.alive,
        };
        let counts = ObjectType::ALL.iter().zip(&self.tallies).map(count);
        Census {
            objects: counts.filter(|count| count.created > 0).collect(),
            ..self.memory.census()
        }
    }

    /// Writes the present state if it has changed, or if `always`.
    pub fn state(&mut self, packets: &mut Packets, ns: u64, always: bool) {
        if always || self.is_recording && std::mem::take(&mut self.changed) {
            ObjectType::ALL.iter().for_each(|&kind| self.show_count(packets, kind));
            packets.fact(ns, &self.census());
        }
    }

    /// Only a process that `exited` has had its chance to release everything.
    pub fn finish(&mut self, packets: &mut Packets, ns: u64, exited: bool) {
        ObjectType::ALL.iter().for_each(|&kind| self.show_count(packets, kind));
        packets.flush();
        self.stacks.resolve_all().for_each(|stack| packets.lasting_fact(ns, stack));
        packets.lasting_fact(ns, &self.census());
        if exited {
            leaks::group(&self.entries, &self.names)
                .iter()
                .for_each(|leak| packets.lasting_fact(ns, leak));
        }
    }

    pub fn table(&mut self, title: &str) -> String {
        leaks::table(
            title,
            &self.census(),
            &leaks::group(&self.entries, &self.names),
            &mut self.stacks,
        )
    }
}

fn write_incident(
    out: &mut Output,
    ns: u64,
    so_far: &mut u32,
    fact: &impl clprof_format::schema::Fact,
) {
    *so_far = so_far.saturating_add(1);
    if *so_far <= MOST_LASTING {
        out.packets.lasting_fact(ns, fact);
    } else if out.is_detailed() {
        out.packets.fact(ns, fact);
    }
}
