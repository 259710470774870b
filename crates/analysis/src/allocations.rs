//! Summarises allocations into what the HTML report draws, in bounded memory.

use crate::processes::Process;
use crate::{Analysis, Context, Report, grow};
use clprof_format::read::{AnyFact, Event, Kind};
use clprof_format::schema::{Alloc, ObjectType};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use std::io;

const MOST_STEPS: usize = 1024;
const MOST_PLACED: usize = 1000;

/// Sizes and lifetimes are grouped on a logarithmic scale with this many steps for each doubling.
const STEPS_PER_DOUBLING: f64 = 2.0;

#[derive(Debug, Default)]
pub struct Allocations {
    /// The live bytes of the process with the highest peak.
    pub steps: Vec<Step>,
    /// The allocations of all processes, in groups of similar size and lifetime.
    pub groups: Vec<Group>,
    /// The largest allocations of that process that have an address.
    pub placed: Vec<Placed>,
    /// How many allocations with an address that process had.
    pub addressed: u64,
}

/// A short stretch of time. Times count from the start of the process.
#[derive(Clone, Copy, Debug)]
pub struct Step {
    pub after_ns: u64,
    pub highest_bytes: u64,
    pub final_bytes: u64,
}

#[derive(Clone, Debug, Default)]
pub struct Group {
    pub count: u64,
    pub total_bytes: u64,
    pub total_lifetime_ns: u64,
    pub freed: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct Placed {
    pub address: u64,
    pub bytes: u64,
    pub from_ns: u64,
    pub to_ns: u64,
    pub freed: bool,
}

#[derive(Clone, Default)]
pub struct AllocationAnalysis {
    histories: FxHashMap<usize, History>,
    live: FxHashMap<(usize, ObjectType, u64), Live>,
    groups: BTreeMap<GroupKey, Group>,
}

/// Sizes and lifetimes are on a logarithmic scale.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct GroupKey {
    leaked: bool,
    size: u32,
    lifetime: u32,
}

#[derive(Clone)]
struct Live {
    since_ns: u64,
    bytes: u64,
    address: Option<u64>,
    /// Whether the allocation's bytes count towards the live total.
    counted: bool,
}

/// The allocations of one process, with times by the trace's clock.
#[derive(Clone, Default)]
struct History {
    live_bytes: u64,
    /// Changes within the same 2^`shift` ns share a step.
    shift: u32,
    steps: Vec<Step>,
    placed: Vec<Placed>,
    addressed: u64,
}

impl Analysis for AllocationAnalysis {
    type Output = Allocations;

    #[inline]
    fn add(&mut self, event: &Event, context: &Context) {
        if !context.query.pictures {
            return;
        }
        let (process, now) = (event.process, event.start_ns);
        match event.kind {
            Kind::Fact(AnyFact::Alloc(alloc @ Alloc { view_of: None, bytes, address, .. })) => {
                let counted = !alloc.host_pointer;
                let live = Live { since_ns: now, bytes: *bytes, address: *address, counted };
                if self.live.insert((process, alloc.r#type, alloc.id), live).is_none() && counted {
                    let history = self.histories.entry(process).or_default();
                    history.step(now, history.live_bytes.saturating_add(*bytes));
                }
            }
            Kind::Fact(AnyFact::Free(free)) => {
                if let Some(live) = self.live.remove(&(process, free.r#type, free.id)) {
                    self.close(process, &live, now, true);
                }
            }
            _ => {}
        }
    }

    fn snapshot(&self, context: &Context, earlier: &Report) -> io::Result<Allocations> {
        Ok(self.clone().finish(&context.processes, earlier.objects.memory.peak_process))
    }
}

impl AllocationAnalysis {
    fn close(&mut self, process: usize, live: &Live, to_ns: u64, freed: bool) {
        let Live { since_ns: from_ns, bytes, .. } = *live;
        let class = |value: u64| ((value as f64).log2() * STEPS_PER_DOUBLING) as u32;
        let lifetime_ns = to_ns.saturating_sub(from_ns);
        let group = self
            .groups
            .entry(GroupKey { leaked: !freed, size: class(bytes), lifetime: class(lifetime_ns) })
            .or_default();
        (group.count, group.freed) = (group.count + 1, freed);
        grow(&mut group.total_bytes, bytes);
        grow(&mut group.total_lifetime_ns, lifetime_ns);

        let history = self.histories.entry(process).or_default();
        if freed && live.counted {
            history.step(to_ns, history.live_bytes.saturating_sub(bytes));
        }
        if let Some(address) = live.address {
            history.addressed += 1;
            history.placed.push(Placed { address, bytes, from_ns, to_ns, freed });
            if history.placed.len() >= 2 * MOST_PLACED {
                history.keep_largest();
            }
        }
    }

    /// Ends the allocations that are still live. `drawn` is the process whose curve is wanted.
    fn finish(mut self, processes: &[Process], drawn: usize) -> Allocations {
        for ((index, ..), live) in std::mem::take(&mut self.live) {
            self.close(index, &live, processes[index].end_ns(), false);
        }
        let mut history = self.histories.remove(&drawn).unwrap_or_default();
        history.keep_largest();
        let History { mut steps, mut placed, addressed, .. } = history;
        let times = placed.iter_mut().flat_map(|placed| [&mut placed.from_ns, &mut placed.to_ns]);
        for time in times.chain(steps.iter_mut().map(|step| &mut step.after_ns)) {
            *time = processes[drawn].since_start(*time);
        }
        Allocations { steps, groups: self.groups.into_values().collect(), placed, addressed }
    }
}

impl History {
    fn step(&mut self, at_ns: u64, bytes: u64) {
        self.live_bytes = bytes;
        self.push(Step { after_ns: at_ns, highest_bytes: bytes, final_bytes: bytes });
        while self.steps.len() > MOST_STEPS {
            self.shift += 1;
            std::mem::take(&mut self.steps).into_iter().for_each(|step| self.push(step));
        }
    }

    fn push(&mut self, step: Step) {
        match self.steps.last_mut() {
            Some(last) if step.after_ns >> self.shift <= last.after_ns >> self.shift => {
                last.highest_bytes = last.highest_bytes.max(step.highest_bytes);
                last.final_bytes = step.final_bytes;
            }
            _ => self.steps.push(step),
        }
    }

    fn keep_largest(&mut self) {
        self.placed.sort_by_key(|placed| (std::cmp::Reverse(placed.bytes), placed.from_ns));
        self.placed.truncate(MOST_PLACED);
    }
}
