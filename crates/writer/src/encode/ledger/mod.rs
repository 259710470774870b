//! The live objects of a process: their counts, their memory, and what is left of them at the end.

mod leaks;
mod memory;

use super::{Output, Stacks};
use crate::LiveObjects;
use crate::packets::{Lane, On, Packets, Track, TrackKind};
use clprof_api::Function;
use clprof_api::constants::error_name;
use clprof_format::schema::{
    Activity, Attached, Census, Fact, FailedAlloc, Leak, Misuse, ObjectCount, ObjectName,
    ObjectType, Owner,
};
use clprof_options::{Domain, Options};
use clprof_spool::record::{Changed, Created, ObjectKey};
use memory::Memory;
use rustc_hash::FxHashMap;

use std::collections::BTreeSet;
use std::rc::Rc;

/// A counter of objects gets at most one point in this time.
const COUNTER_STEP_NS: u64 = 1_000_000;
/// This many misuses, and as many failed allocations, are kept even under `--max-size` and
/// `--summary-only`.
const MOST_LASTING: u32 = 200;

/// An object that the program, or another object, still refers to.
struct Entry {
    made: Created,
    /// Whether the program has released it, so that only other objects keep it alive.
    released: bool,
    /// Whether its allocation is in the trace.
    written: bool,
}

impl Entry {
    fn stack(&self) -> Option<u64> {
        (self.made.stack != 0).then_some(self.made.stack.into())
    }
}

/// The objects of one type.
#[derive(Default)]
struct TypeCount {
    created: u64,
    alive: u64,
    changed_ns: u64,
    /// The counter's track.
    lane: Option<Lane>,
    /// The time and the value of its last point.
    written_ns: u64,
    written_value: u64,
}

pub struct Ledger {
    entries: FxHashMap<ObjectKey, Entry>,
    names: FxHashMap<ObjectKey, String>,
    /// The live memory that was allocated during the present pause.
    unwritten: BTreeSet<ObjectKey>,
    counts: [TypeCount; ObjectType::ALL.len()],
    memory: Memory,

    track: Rc<Track>,
    /// Whether the options ask for objects and memory over time. They are written only while
    /// `is_recording` is set too.
    is_wanted: bool,
    is_recording: bool,
    changed: bool,
    misuses: u32,
    failures: u32,
}

impl Ledger {
    pub fn new(packets: &mut Packets, options: &Options, began_ns: u64) -> Self {
        Self {
            entries: FxHashMap::default(),
            names: FxHashMap::default(),
            unwritten: BTreeSet::new(),
            counts: Default::default(),
            memory: Memory::new(packets, began_ns),

            track: packets.top_track("Live objects", None),
            is_wanted: options.records(Domain::Memory) && !options.summary_only,
            is_recording: true,
            changed: false,
            misuses: 0,
            failures: 0,
        }
    }

    fn is_traced(&self) -> bool {
        self.is_wanted && self.is_recording
    }

    pub fn create(&mut self, out: &mut Output, ns: u64, made: &Created) {
        let written = self.is_traced() && made.key.kind().is_memory();
        let mut entry = Entry { made: *made, released: false, written };
        if made.flags & Created::VIEW != 0
            && let Some(parent) = self.entries.get(&made.parent)
        {
            entry.made.flags |=
                parent.made.flags & (Created::ON_HOST | Created::SHARED | Created::HOST_POINTER);
        }
        self.memory.add(ns, &entry);
        let is_earlier = made.flags & Created::EARLIER != 0;
        let is_allocation = entry.owned_bytes() > 0 && !is_earlier;
        if let Some(totals) = out.stack_totals.as_mut().filter(|_| is_allocation) {
            totals.add(made.stack, Activity::Allocation, "", None, made.bytes);
        }
        if written {
            out.refer_to_stacks(ns, entry.stack(), false);
            self.memory.write_alloc(&mut out.packets, ns, &entry, is_earlier);
        } else if self.is_wanted && made.key.kind().is_memory() {
            self.unwritten.insert(made.key);
        }
        self.entries.insert(made.key, entry);
        self.counts[made.key.kind() as usize].created += 1;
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
            } else {
                self.unwritten.remove(&key);
            }
        }
    }

    fn count(&mut self, packets: &mut Packets, ns: u64, kind: ObjectType, change: i64) {
        // The counter is thinned, but a value that has held for a whole step is written before it
        // changes.
        if ns >= self.counts[kind as usize].changed_ns + COUNTER_STEP_NS {
            self.show_count(packets, kind);
        }
        let count = &mut self.counts[kind as usize];
        count.alive = count.alive.saturating_add_signed(change);
        count.changed_ns = count.changed_ns.max(ns);
        self.changed = true;
        if ns >= count.written_ns + COUNTER_STEP_NS {
            self.show_count(packets, kind);
        }
    }

    fn show_count(&mut self, packets: &mut Packets, kind: ObjectType) {
        let is_traced = self.is_traced();
        let count = &mut self.counts[kind as usize];
        if is_traced && count.written_value != count.alive {
            let new = || {
                Lane::new(packets.track(
                    &self.track,
                    TrackKind::Count { name: &format!("Live {}s", kind.name()) },
                ))
            };
            let lane = count.lane.get_or_insert_with(new);
            packets.count(On::Lane(lane), count.changed_ns, count.alive);
            (count.written_ns, count.written_value) = (count.changed_ns, count.alive);
        }
    }

    /// Pauses or resumes. On resuming, writes the live allocations that were made during the pause.
    pub fn set_recording(&mut self, out: &mut Output, ns: u64, on: bool) {
        self.is_recording = on;
        if self.is_traced() {
            for key in std::mem::take(&mut self.unwritten) {
                let Some(entry) = self.entries.get_mut(&key) else { continue };
                entry.written = true;
                out.refer_to_stacks(ns, entry.stack(), false);
                self.memory.write_alloc(&mut out.packets, ns, entry, true);
                out.packets.flush_if_full();
            }
            self.counts.iter_mut().for_each(|count| count.changed_ns = count.changed_ns.max(ns));
            self.changed = true;
        }
    }

    /// States what a process on standby had when the attachment began.
    pub fn attached(&mut self, out: &mut Output, ns: u64, standby_ns: u64, busy: bool) {
        let Census { objects, live_bytes, .. } = self.census();
        out.lasting_fact(ns, &Attached { standby_ns, objects, live_bytes, busy });
    }

    pub fn name(&mut self, out: &mut Output, ns: u64, name: ObjectName) {
        let key = ObjectKey::new(name.r#type, name.id);
        if self.entries.contains_key(&key) && self.names.get(&key) != Some(&name.name) {
            out.fact_about(Some(key), ns, &name);
            self.names.insert(key, name.name);
        }
    }

    pub fn misuse(&mut self, out: &mut Output, ns: u64, misuse: &Misuse) {
        write_incident(out, ns, &mut self.misuses, misuse, misuse.stack);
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
        let fact = FailedAlloc { call, error, bytes, live_bytes, owners };
        write_incident(out, ns, &mut self.failures, &fact, stacks_of(&fact.owners));
    }

    fn census(&mut self) -> Census {
        let stated = |(&r#type, count): (_, &TypeCount)| ObjectCount {
            r#type,
            created: count.created,
            alive: count.alive,
        };
        let counts = ObjectType::ALL.iter().zip(&self.counts).map(stated);
        Census {
            objects: counts.filter(|count| count.created > 0).collect(),
            ..self.memory.census()
        }
    }

    /// Writes a census of the live objects if it has changed, or if `always` is set.
    pub fn state(&mut self, out: &mut Output, ns: u64, always: bool) {
        if always || self.is_recording && std::mem::take(&mut self.changed) {
            self.show_counts(&mut out.packets);
            let census = self.census();
            out.refer_to_stacks(ns, stacks_of(&census.peak_owners), false);
            out.packets.fact(ns, &census);
        }
    }

    /// Brings the counter of each type of object up to date.
    pub fn show_counts(&mut self, packets: &mut Packets) {
        ObjectType::ALL.iter().for_each(|&kind| self.show_count(packets, kind));
    }

    /// Writes the last census. Leaks are written only if the process `exited`, because any other
    /// process had no chance to release its objects.
    pub fn finish(&mut self, out: &mut Output, ns: u64, exited: bool) {
        let census = self.census();
        out.refer_to_stacks(ns, stacks_of(&census.peak_owners), true);
        out.packets.lasting_fact(ns, &census);
        for leak in if exited { leaks::group(&self.entries, &self.names) } else { Vec::new() } {
            out.refer_to_stacks(ns, leak.stack, true);
            out.packets.lasting_fact(ns, &leak);
        }
    }

    pub fn live_objects(&mut self, stacks: &mut Stacks) -> LiveObjects {
        let groups = leaks::group(&self.entries, &self.names);
        let frames = |group: &Leak| group.stack.map(|id| stacks.frames(id)).unwrap_or_default();
        let stacks = groups.iter().take(LiveObjects::STACKS).map(frames).collect();
        LiveObjects { census: self.census(), groups, stacks }
    }
}

fn stacks_of(owners: &[Owner]) -> impl Iterator<Item = u64> {
    owners.iter().filter_map(|owner| owner.stack)
}

fn write_incident(
    out: &mut Output,
    ns: u64,
    so_far: &mut u32,
    fact: &impl Fact,
    stacks: impl IntoIterator<Item = u64>,
) {
    *so_far = so_far.saturating_add(1);
    if *so_far <= MOST_LASTING {
        out.refer_to_stacks(ns, stacks, true);
        out.packets.lasting_fact(ns, fact);
    } else if out.is_detailed() {
        out.refer_to_stacks(ns, stacks, false);
        out.packets.fact(ns, fact);
    }
}
