//! Checks the estimates of `--sample` against the timeline.
//!
//! A sample says nothing of rare, slow launches that it happened to miss, and its interval then claims
//! too much. But the program still had to wait for them. So each queue predicts when its untimed
//! launches should have ended, and notes the time by which they were seen to overrun that.

use crate::grow;
use clprof_format::read::Command;
use rustc_hash::FxHashMap;
use std::collections::VecDeque;

/// A wait may return this late without any launch having been slow.
const LEAST_OVERRUN_NS: u64 = 300_000;

/// A device may pause this long between two launches that are both queued.
const MOST_PAUSE_NS: u64 = 4_000;

/// Fewer overruns than this are attributed to the host, which may have been slow to wake up.
const LEAST_OVERRUNS: u64 = 3;

/// The most groups of a process, and the most kernels that one overrun is attributed to.
const MOST_GROUPS: usize = 16_384;
const MOST_SUSPECTS: usize = 16;

/// The most untimed launches that are remembered of one queue.
const MOST_PENDING: usize = 1 << 18;

/// The launches of one kernel and shape, which a sample takes to be alike.
#[derive(Clone, Copy, Default)]
pub struct Group {
    name: u32,
    weights: f64,
    weighted_ns: f64,
}

/// The groups of one process.
#[derive(Clone, Default)]
pub struct Groups {
    indices: FxHashMap<GroupKey, u32>,
    groups: Vec<Group>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct GroupKey {
    name: u32,
    variant: Option<u64>,
    global: Option<[u64; 3]>,
    local: Option<[u64; 3]>,
}

impl Groups {
    /// Takes a launch, with its duration if it was timed, and gives the index of its group.
    pub fn add(&mut self, name: u32, launch: &Command, duration_ns: Option<u64>) -> Option<u32> {
        let key =
            GroupKey { name, variant: launch.variant, global: launch.global, local: launch.local };
        if self.groups.len() >= MOST_GROUPS && !self.indices.contains_key(&key) {
            return None;
        }
        let index = *self.indices.entry(key).or_insert_with(|| {
            self.groups.push(Group { name, ..Group::default() });
            self.groups.len() as u32 - 1
        });
        if let Some(ns) = duration_ns {
            let group = &mut self.groups[index as usize];
            group.weights += launch.weight as f64;
            group.weighted_ns += launch.weight as f64 * ns as f64;
        }
        Some(index)
    }

    pub fn get(&self, index: u32) -> Group {
        self.groups[index as usize]
    }
}

/// The untimed launches of one in-order queue that have not been seen to end.
#[derive(Default)]
pub struct Forecast {
    pending: VecDeque<Pending>,
    /// When the queue's last command that has been seen ended.
    free_ns: u64,
    /// Whether there were too many launches to remember, so that no prediction can be made.
    overflowed: bool,
}

struct Pending {
    id: u64,
    enqueued_ns: u64,
    group: Group,
}

/// An observation that untimed launches have ended: a later command has started, or a wait has
/// returned.
pub struct Sighting {
    /// The observation covers the launches whose ids are below this.
    pub before_id: u64,
    pub at_ns: u64,
    /// Since when a command or a call had been waiting for them.
    pub waiting_since_ns: u64,
    /// When the queue is free for the launches after them.
    pub free_ns: u64,
}

impl Forecast {
    pub fn add(&mut self, id: u64, enqueued_ns: u64, group: Group) {
        self.overflowed |= self.pending.len() == MOST_PENDING;
        if !self.overflowed {
            self.pending.push_back(Pending { id, enqueued_ns, group });
        }
    }

    /// Compares when the launches ended with when they would have, had they been like the timed ones.
    pub fn check(&mut self, seen: Sighting, overruns: &mut Overruns) {
        let mut expected_ns = std::mem::replace(&mut self.free_ns, seen.free_ns);
        let (mut busy_ns, mut suspects) = (0, Vec::new());
        let ended = self.pending.iter().take_while(|launch| launch.id < seen.before_id).count();
        for launch in self.pending.drain(..ended) {
            let mean_ns = (launch.group.weighted_ns / launch.group.weights.max(1.0)) as u64;
            expected_ns = expected_ns.max(launch.enqueued_ns).saturating_add(mean_ns);
            grow(&mut busy_ns, mean_ns);
            if suspects.len() < MOST_SUSPECTS && !suspects.contains(&launch.group.name) {
                suspects.push(launch.group.name);
            }
        }
        let overrun_ns = seen.at_ns.saturating_sub(expected_ns.max(seen.waiting_since_ns));
        let usual_ns = LEAST_OVERRUN_NS.max(busy_ns / 4).max(ended as u64 * MOST_PAUSE_NS);
        if overrun_ns > usual_ns && !self.overflowed {
            for name in suspects {
                let overrun = overruns.0.entry(name).or_default();
                overrun.count += 1;
                grow(&mut overrun.total_ns, overrun_ns);
            }
        }
    }
}

/// The overruns that each kernel may have caused, by the id of its name.
#[derive(Default)]
pub struct Overruns(FxHashMap<u32, Overrun>);

#[derive(Default)]
struct Overrun {
    count: u64,
    total_ns: u64,
}

impl Overruns {
    /// The id of each name whose estimate is in doubt, with the time that the estimate may lack.
    pub fn doubts(&self) -> impl Iterator<Item = (u32, u64)> {
        let repeated = self.0.iter().filter(|(_, overrun)| overrun.count >= LEAST_OVERRUNS);
        repeated.map(|(&name, overrun)| (name, overrun.total_ns))
    }
}
