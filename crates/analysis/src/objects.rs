//! Objects and memory: counts, leaks, misuse, the peak and failed allocations.

use crate::processes::Process;
use crate::stacks::Stacks;
use crate::{Analysis, Context, Report, grow, sum};
use clprof_format::read::{AnyFact, Event, Kind};
use clprof_format::schema::{self, BytesByPlacement, Census, Frame, Kept, ObjectCount, ObjectType};
use serde::Serialize;
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::io;

/// How many failed allocations are kept. A program that retries in a loop fails many times, and the
/// first failures show the cause.
const MOST_FAILED_ALLOCATIONS: usize = 10;
const MOST_NAMES: usize = 8;

#[derive(Debug, Default, Serialize)]
pub struct Objects {
    pub objects: Vec<ObjectCount>,
    /// The leaks of the processes that exited, largest first.
    pub leaks: Vec<Leak>,
    pub suppressed_leaks: Vec<Leak>,
    pub misuse: Vec<Misuse>,
    pub memory: Memory,
    /// The peak of each process that has one, in bytes.
    #[serde(skip)]
    pub peak_by_process: BTreeMap<usize, u64>,
    /// The processes that held any object when their trace ended.
    #[serde(skip)]
    pub holders: BTreeSet<usize>,
}

/// Objects of one type and stack that were never released.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Leak {
    pub r#type: ObjectType,
    pub count: u64,
    pub bytes: u64,
    pub stack: Vec<Frame>,
    /// Some of the names that the program gave them.
    pub names: Vec<String>,
    /// Released objects that live on because of them.
    pub keeps: Vec<Kept>,
    pub processes: Vec<usize>,
}

/// Calls of one function and stack with a handle that was released, or never made.
#[derive(Debug, Serialize)]
pub struct Misuse {
    pub call: String,
    pub r#type: ObjectType,
    /// The first released object; none for unknown handles.
    pub id: Option<u64>,
    /// The first handle.
    pub handle: u64,
    pub count: u64,
    pub stack: Vec<Frame>,
}

/// Bytes requested. The peak is that of the process with the highest.
#[derive(Debug, Default, Serialize)]
pub struct Memory {
    pub peak_bytes: u64,
    /// Where those bytes lived. A trace of format 1 does not say.
    pub peak_by_placement: Option<BytesByPlacement>,
    /// The bytes of the leaks that are not suppressed, and of what they keep alive.
    pub leaked_bytes: u64,
    pub peak_process: usize,
    /// How long after that process's start the peak was reached.
    pub peak_after_ns: u64,
    pub peak_owners: Vec<Owner>,
    /// The ids of their stacks, with their bytes.
    #[serde(skip)]
    pub peak_by_stack: Vec<(Option<u64>, u64)>,
    pub peak_host_pointer_bytes: u64,
    /// What all processes held at the end of the recording.
    pub live_bytes: u64,
    pub failed_allocation_count: u64,
    /// The first of the failed allocations.
    pub failed_allocations: Vec<FailedAllocation>,
}

/// Live memory of one type, context and stack.
#[derive(Clone, Debug, Serialize)]
pub struct Owner {
    pub r#type: ObjectType,
    pub context: Option<u64>,
    pub count: u64,
    pub bytes: u64,
    pub stack: Vec<Frame>,
}

#[derive(Debug, Serialize)]
pub struct FailedAllocation {
    pub process: usize,
    pub after_ns: u64,
    pub call: String,
    pub error: String,
    pub bytes: Option<u64>,
    pub live_bytes: u64,
    pub owners: Vec<Owner>,
}

#[derive(Default)]
pub struct ObjectAnalysis {
    /// The latest census of each process.
    censuses: BTreeMap<usize, Census>,
    census_times: BTreeMap<usize, u64>,
    leaks: Vec<Stated<schema::Leak>>,
    /// By process, stack and kind.
    misuse: BTreeMap<(usize, Option<u64>, MisuseKind), RepeatedMisuse>,
    failed: Vec<Stated<schema::FailedAlloc>>,
    failed_count: u64,
}

/// A fact, with its process and time.
struct Stated<T> {
    process: usize,
    at_ns: u64,
    fact: T,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct MisuseKind {
    call: String,
    r#type: ObjectType,
    /// Whether the handle was once valid.
    released: bool,
}

struct RepeatedMisuse {
    first: schema::Misuse,
    count: u64,
}

/// Identifies a frame by what the report prints for it, because one line of source may have several
/// addresses.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct FrameKey {
    function: Option<String>,
    file: Option<String>,
    line: Option<u32>,
    /// The module and offset of a frame that has no line.
    address: Option<(String, u64)>,
}

impl Analysis for ObjectAnalysis {
    type Output = Objects;

    #[inline]
    fn add(&mut self, event: &Event, _: &Context) {
        let Kind::Fact(fact) = &event.kind else { return };
        let (process, at_ns) = (event.process, event.start_ns);
        match fact {
            // Trimming puts the last census of a process, which is kept for good, before the others.
            AnyFact::Census(census) => {
                let latest_ns = self.census_times.entry(process).or_default();
                if at_ns >= *latest_ns {
                    *latest_ns = at_ns;
                    self.censuses.insert(process, census.clone());
                }
            }
            AnyFact::Leak(leak) => self.leaks.push(Stated { process, at_ns, fact: leak.clone() }),
            AnyFact::Misuse(misuse) => {
                let (call, released) = (misuse.call.clone(), misuse.id.is_some());
                let kind = MisuseKind { call, r#type: misuse.r#type, released };
                let entry = self.misuse.entry((process, misuse.stack, kind));
                entry
                    .or_insert_with(|| RepeatedMisuse { first: misuse.clone(), count: 0 })
                    .count += 1;
            }
            AnyFact::FailedAlloc(failed) => {
                self.failed_count += 1;
                if self.failed.len() < MOST_FAILED_ALLOCATIONS {
                    self.failed.push(Stated { process, at_ns, fact: failed.clone() });
                }
            }
            _ => {}
        }
    }

    fn snapshot(&self, context: &Context, _: &Report) -> io::Result<Objects> {
        let stacks = &context.stacks;
        let (suppressed_leaks, leaks): (Vec<_>, Vec<_>) =
            (self.leaks(&context.processes, stacks).into_iter())
                .partition(|leak| context.query.suppressions.cover(leak.r#type, &leak.stack));
        let leaked_bytes = sum(leaks.iter().map(Leak::all_bytes));
        let peaks = self.censuses.iter().map(|(&process, census)| (process, census.peak_bytes));
        Ok(Objects {
            objects: self.counts(),
            leaks,
            suppressed_leaks,
            misuse: self.misuse(stacks),
            memory: Memory { leaked_bytes, ..self.memory(&context.processes, stacks) },
            peak_by_process: peaks.collect(),
            holders: (self.censuses.iter())
                .filter(|(_, census)| census.objects.iter().any(|count| count.alive > 0))
                .map(|(&process, _)| process)
                .collect(),
        })
    }
}

impl ObjectAnalysis {
    fn counts(&self) -> Vec<ObjectCount> {
        let mut totals = BTreeMap::<ObjectType, ObjectCount>::new();
        for count in self.censuses.values().flat_map(|census| &census.objects) {
            let total = totals.entry(count.r#type).or_default();
            total.r#type = count.r#type;
            grow(&mut total.created, count.created);
            grow(&mut total.alive, count.alive);
        }
        totals.into_values().collect()
    }

    fn leaks(&self, processes: &[Process], stacks: &Stacks) -> Vec<Leak> {
        let judged = self.leaks.iter().filter(|leak| processes[leak.process].exited());
        Leak::grouped(judged.map(|Stated { process, fact: leak, .. }| {
            let schema::Leak { r#type, stack, count, bytes, names, keeps } = leak.clone();
            let (stack, processes) = (stacks.owned_frames(*process, stack), vec![*process]);
            Leak { r#type, count, bytes, stack, names, keeps, processes }
        }))
    }

    fn misuse(&self, stacks: &Stacks) -> Vec<Misuse> {
        let mut groups = BTreeMap::new();
        for ((process, stack, kind), RepeatedMisuse { first, count }) in &self.misuse {
            let stack = stacks.owned_frames(*process, *stack);
            let schema::Misuse { call, r#type, id, handle, .. } = first.clone();
            let group = groups.entry((kind, key(&stack)));
            group.or_insert(Misuse { call, r#type, id, handle, count: 0, stack }).count += count;
        }
        let mut misuse: Vec<_> = groups.into_values().collect();
        misuse.sort_by_key(|misuse| Reverse(misuse.count));
        misuse
    }

    fn memory(&self, processes: &[Process], stacks: &Stacks) -> Memory {
        let failed =
            self.failed.iter().map(|Stated { process, at_ns, fact: failed }| FailedAllocation {
                process: *process,
                after_ns: processes[*process].since_start(*at_ns),
                call: failed.call.clone(),
                error: failed.error.clone(),
                bytes: failed.bytes,
                live_bytes: failed.live_bytes,
                owners: owners(stacks, *process, &failed.owners),
            });
        let host_pointer = self.censuses.values().map(|census| census.peak_host_pointer_bytes);
        let mut memory = Memory {
            live_bytes: sum(self.censuses.values().map(|census| census.live_bytes)),
            peak_host_pointer_bytes: host_pointer.max().unwrap_or(0),
            failed_allocation_count: self.failed_count,
            failed_allocations: failed.collect(),
            ..Memory::default()
        };
        let highest = self.censuses.iter().min_by_key(|(_, census)| Reverse(census.peak_bytes));
        if let Some((&process, census)) = highest {
            memory.peak_bytes = census.peak_bytes;
            memory.peak_by_placement.clone_from(&census.peak_by_placement);
            memory.peak_process = process;
            memory.peak_by_stack =
                census.peak_owners.iter().map(|owner| (owner.stack, owner.bytes)).collect();
            let peak_ns = processes[process].stated_ns.saturating_add(census.peak_after_ns);
            memory.peak_after_ns = processes[process].since_start(peak_ns);
            memory.peak_owners = owners(stacks, process, &census.peak_owners);
        }
        memory
    }
}

impl Owner {
    /// Joins the owners of one type, context and stack, and puts the largest first.
    pub fn grouped(owners: impl Iterator<Item = Self>) -> Vec<Self> {
        let mut groups = BTreeMap::new();
        for owner in owners {
            let (count, bytes) = (owner.count, owner.bytes);
            let group = groups.entry((owner.r#type, owner.context, key(&owner.stack)));
            let group = group.or_insert(Self { count: 0, bytes: 0, ..owner });
            grow(&mut group.count, count);
            grow(&mut group.bytes, bytes);
        }
        let mut owners: Vec<_> = groups.into_values().collect();
        owners.sort_by_key(|owner| Reverse(owner.bytes));
        owners
    }
}

impl Leak {
    /// Joins the leaks of one type and stack, and puts the largest first.
    pub fn grouped(leaks: impl Iterator<Item = Self>) -> Vec<Self> {
        let mut groups = BTreeMap::new();
        for leak in leaks {
            let group = groups.entry((leak.r#type, key(&leak.stack)));
            group.and_modify(|group: &mut Self| group.add(&leak)).or_insert(leak);
        }
        let mut leaks: Vec<_> = groups.into_values().collect();
        leaks.sort_by_key(|leak| Reverse((leak.all_bytes(), leak.count)));
        leaks
    }

    /// Its own bytes and those that it keeps alive.
    pub fn all_bytes(&self) -> u64 {
        sum(self.keeps.iter().map(|kept| kept.bytes).chain([self.bytes]))
    }

    fn add(&mut self, leak: &Self) {
        grow(&mut self.count, leak.count);
        grow(&mut self.bytes, leak.bytes);
        for process in &leak.processes {
            if let Err(place) = self.processes.binary_search(process) {
                self.processes.insert(place, *process);
            }
        }
        for name in &leak.names {
            if self.names.len() < MOST_NAMES && !self.names.contains(name) {
                self.names.push(name.clone());
            }
        }
        for kept in &leak.keeps {
            match self.keeps.iter_mut().find(|known| known.r#type == kept.r#type) {
                Some(known) => {
                    grow(&mut known.count, kept.count);
                    grow(&mut known.bytes, kept.bytes);
                }
                None => self.keeps.push(kept.clone()),
            }
        }
    }
}

fn owners(stacks: &Stacks, process: usize, owners: &[schema::Owner]) -> Vec<Owner> {
    Owner::grouped(owners.iter().map(|&schema::Owner { r#type, context, stack, count, bytes }| {
        Owner { r#type, context, count, bytes, stack: stacks.owned_frames(process, stack) }
    }))
}

fn key(stack: &[Frame]) -> Vec<FrameKey> {
    let read = |frame: &Frame| {
        let address = frame.line.is_none().then(|| (frame.module.clone(), frame.offset));
        FrameKey {
            function: frame.function.clone(),
            file: frame.file.clone(),
            line: frame.line,
            address,
        }
    };
    stack.iter().map(read).collect()
}
