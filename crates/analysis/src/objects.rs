//! Objects and memory: counts, leaks, misuse, the peak and failed allocations.

use super::processes::Process;
use super::suppressions::Suppressions;
use super::{grow, sum};
use crate::symbols::Symbols;
use clprof_format::read::{AnyFact, Event, Kind};
use clprof_format::schema::{self, Census, Frame, Kept, ObjectCount, ObjectType};
use serde::Serialize;
use std::cmp::Reverse;
use std::collections::BTreeMap;

/// A program that retries in a loop fails again and again; the first failures tell the story.
const MOST_FAILED_ALLOCATIONS: usize = 10;
const MOST_NAMES: usize = 8;

#[derive(Debug, Default, Serialize)]
pub struct Objects {
    pub objects: Vec<ObjectCount>,
    /// Of the processes that exited; the largest first.
    pub leaks: Vec<Leak>,
    pub suppressed_leaks: Vec<Leak>,
    pub misuse: Vec<Misuse>,
    pub memory: Memory,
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

/// Like calls with a handle that was released, or never made.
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
    /// Of the leaks that are not suppressed, and of what they keep alive.
    pub leaked_bytes: u64,
    pub peak_process: usize,
    /// From that process's start.
    pub peak_after_ns: u64,
    pub peak_owners: Vec<Owner>,
    pub peak_host_pointer_bytes: u64,
    /// At the end of the recording, in all processes.
    pub live_bytes: u64,
    pub failed_allocation_count: u64,
    /// The first of them.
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
pub struct Collector {
    censuses: BTreeMap<usize, Census>,
    stacks: BTreeMap<(usize, u64), Vec<Frame>>,
    leaks: Vec<(usize, schema::Leak)>,
    /// The first of each kind, and their number.
    misuse: BTreeMap<(usize, Option<u64>, MisuseKind), (schema::Misuse, u64)>,
    failed: Vec<(usize, u64, schema::FailedAlloc)>,
    failed_count: u64,
}

/// The call, the type and whether the handle was once valid.
type MisuseKind = (String, ObjectType, bool);

/// Stacks are the same if they read the same: one line may be several instructions.
type StackKey = Vec<(Option<String>, Option<String>, Option<u32>, Option<(String, u64)>)>;

struct Stacks {
    recorded: BTreeMap<(usize, u64), Vec<Frame>>,
    symbols: Symbols,
}

impl Collector {
    pub fn add(&mut self, event: &Event) {
        let (Kind::Fact(fact), process) = (&event.kind, event.process) else { return };
        match fact {
            AnyFact::Census(census) => drop(self.censuses.insert(process, census.clone())),
            AnyFact::Stack(stack) => {
                self.stacks.insert((process, stack.stack), stack.frames.clone());
            }
            AnyFact::Leak(leak) => self.leaks.push((process, leak.clone())),
            AnyFact::Misuse(misuse) => {
                let kind = (misuse.call.clone(), misuse.r#type, misuse.id.is_some());
                let entry = self.misuse.entry((process, misuse.stack, kind));
                entry.or_insert_with(|| (misuse.clone(), 0)).1 += 1;
            }
            AnyFact::FailedAlloc(failed) => {
                self.failed_count += 1;
                if self.failed.len() < MOST_FAILED_ALLOCATIONS {
                    self.failed.push((process, event.start_ns, failed.clone()));
                }
            }
            _ => {}
        }
    }

    /// Also tells each process its peak.
    pub fn finish(
        mut self,
        processes: &mut [Process],
        suppressions: &Suppressions,
        symbols: Symbols,
    ) -> Objects {
        let stacks = &mut Stacks { recorded: std::mem::take(&mut self.stacks), symbols };
        for (&process, census) in &self.censuses {
            processes[process].peak_bytes = census.peak_bytes;
        }
        let (suppressed_leaks, leaks): (Vec<_>, Vec<_>) =
            (self.leaks(processes, stacks).into_iter())
                .partition(|leak| suppressions.cover(leak.r#type, &leak.stack));
        let leaked_bytes = sum(leaks.iter().map(Leak::all_bytes));
        let memory = Memory { leaked_bytes, ..self.memory(processes, stacks) };
        let (objects, misuse) = (self.counts(), self.misuse(stacks));
        Objects { objects, leaks, suppressed_leaks, misuse, memory }
    }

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

    fn leaks(&self, processes: &[Process], stacks: &mut Stacks) -> Vec<Leak> {
        let judged = self.leaks.iter().filter(|leak| processes[leak.0].exited());
        Leak::grouped(judged.map(|(process, leak)| {
            let schema::Leak { r#type, stack, count, bytes, names, keeps } = leak.clone();
            let (stack, processes) = (stacks.frames(*process, stack), vec![*process]);
            Leak { r#type, count, bytes, stack, names, keeps, processes }
        }))
    }

    fn misuse(&self, stacks: &mut Stacks) -> Vec<Misuse> {
        let mut groups = BTreeMap::new();
        for ((process, stack, kind), (first, count)) in &self.misuse {
            let stack = stacks.frames(*process, *stack);
            let schema::Misuse { call, r#type, id, handle, .. } = first.clone();
            let group = groups.entry((kind, key(&stack)));
            group.or_insert(Misuse { call, r#type, id, handle, count: 0, stack }).count += count;
        }
        let mut misuse: Vec<_> = groups.into_values().collect();
        misuse.sort_by_key(|misuse| Reverse(misuse.count));
        misuse
    }

    fn memory(&self, processes: &[Process], stacks: &mut Stacks) -> Memory {
        let failed = self.failed.iter().map(|(process, at_ns, failed)| FailedAllocation {
            process: *process,
            after_ns: processes[*process].since_start(*at_ns),
            call: failed.call.clone(),
            error: failed.error.clone(),
            bytes: failed.bytes,
            live_bytes: failed.live_bytes,
            owners: stacks.owners(*process, &failed.owners),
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
            memory.peak_process = process;
            let peak_ns = processes[process].stated_ns.saturating_add(census.peak_after_ns);
            memory.peak_after_ns = processes[process].since_start(peak_ns);
            memory.peak_owners = stacks.owners(process, &census.peak_owners);
        }
        memory
    }
}

impl Owner {
    /// Joins those of one type, context and stack, and puts the largest first.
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
    /// Joins those of one type and stack, and puts the largest first.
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
            if !self.processes.contains(process) {
                self.processes.push(*process);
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

impl Stacks {
    /// The bare layer writes no symbols, but the binaries may still be here.
    fn frames(&mut self, process: usize, stack: Option<u64>) -> Vec<Frame> {
        let frames = stack.and_then(|stack| self.recorded.get(&(process, stack)));
        frames.map(|frames| self.symbols.resolve(frames)).unwrap_or_default()
    }

    fn owners(&mut self, process: usize, owners: &[schema::Owner]) -> Vec<Owner> {
        Owner::grouped(owners.iter().map(
            |&schema::Owner { r#type, context, stack, count, bytes }| Owner {
                r#type,
                context,
                count,
                bytes,
                stack: self.frames(process, stack),
            },
        ))
    }
}

fn key(stack: &[Frame]) -> StackKey {
    let read = |frame: &Frame| {
        let address = frame.line.is_none().then(|| (frame.module.clone(), frame.offset));
        (frame.function.clone(), frame.file.clone(), frame.line, address)
    };
    stack.iter().map(read).collect()
}
