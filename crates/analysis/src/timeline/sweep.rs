//! Goes through one process's log in time order.
//!
//! Each idle gap is explained by the command that ends it: until that was enqueued the host is the
//! cause, then whatever it waited for, and then the driver.

use super::device::{Device, GapTime, ReadyTimes};
use super::host::Host;
use super::log::{ProcessLog, Ran, Step, Waits, Work};
use super::pace::Pacer;
use super::path::{Chain, Links};
use super::recent::Recent;
use super::split::{CriticalPath, DeviceTime, Pace, Timeline};
use super::store::Store;
use crate::names::Names;
use clprof_format::read::Class;
use std::collections::VecDeque;
use std::io;

#[derive(Default)]
struct Queue {
    /// Its device's place in the sweep's list.
    device: usize,
    in_order: bool,
    /// The highest id that has started.
    started: u64,
    /// The highest id without times that may not have ended.
    untimed: Option<u64>,
    gates: VecDeque<(u64, Option<Box<Waits>>)>,
    /// The chain that its next command follows, and the longest that ends on it.
    last: Chain,
    longest: Chain,
}

/// A command that a later one may wait for.
struct Done {
    end_ns: u64,
    queue: u32,
    chain: Chain,
}

struct Sweep<'a> {
    log: &'a ProcessLog,
    devices: Vec<(Device<'a>, Pacer)>,
    queues: Vec<Queue>,
    last_untimed_ns: u64,
    /// Since when every command is recorded, unless recording is paused.
    recording_since: Option<u64>,
    done: Recent<Done>,
    user_events: Recent<u64>,
    links: Links,
    pace: Pace,
}

/// Adds one process to the timeline.
pub fn sweep(
    process: usize,
    log: &ProcessLog,
    store: &Store,
    names: &Names,
    timeline: &mut Timeline,
) -> io::Result<()> {
    let mut ids: Vec<_> = log.queues.iter().filter(|q| q.used).map(|q| q.device).collect();
    ids.sort_unstable();
    ids.dedup();
    let device = |_| {
        let mut device =
            Device::new(Host::new(log.calls.cursor(store), log.has_calls), log.start_ns);
        device.unrecorded_since = log.trimmed_until.map(|_| 0);
        (device, Pacer::default())
    };
    let queues = log.queues.iter().map(|queue| Queue {
        device: ids.binary_search(&queue.device).unwrap_or(0),
        in_order: !queue.out_of_order,
        ..Queue::default()
    });
    let mut sweep = Sweep {
        log,
        devices: ids.iter().map(device).collect(),
        queues: queues.collect(),
        last_untimed_ns: 0,
        recording_since: Some(log.trimmed_until.unwrap_or(0)),
        done: Recent::new(log.highest_id),
        user_events: Recent::new(log.highest_user_event),
        links: Links::new(),
        pace: Pace { wall_ns: log.end_ns - log.start_ns, ..Pace::default() },
    };
    let mut steps = log.steps.cursor(store);
    while let Some((time, step)) = steps.pop()? {
        sweep.step(time, step)?;
    }
    sweep.close(process, &ids, names, timeline)
}

impl Sweep<'_> {
    fn step(&mut self, now: u64, step: Step) -> io::Result<()> {
        match step {
            Step::Ran(ran) => self.ran(now, &ran)?,
            Step::Untimed { id, queue } => self.untimed(now, id, queue),
            Step::Gate { id, queue, waits } => {
                let gates = &mut self.queues[queue as usize].gates;
                // Barriers in a row come to the same as one.
                if waits.is_some() || gates.back().is_none_or(|gate| gate.1.is_some()) {
                    gates.push_back((id, waits));
                }
            }
            Step::Stuck { queue } => {
                self.devices[self.queues[queue as usize].device].0.stuck_since.get_or_insert(now);
            }
            Step::Finished { duration_ns } => {
                self.finished(now, now.saturating_sub(duration_ns))?
            }
            Step::UserEventSet { id } => self.user_events.insert(id, now),
            Step::Recording { on: true } => {
                self.recording_since.get_or_insert(now.max(self.log.trimmed_until.unwrap_or(0)));
            }
            Step::Recording { on: false } => {
                self.recording_since = None;
                for (device, _) in &mut self.devices {
                    device.unrecorded_since.get_or_insert(now);
                }
            }
        }
        Ok(())
    }

    fn rest(
        &mut self,
        place: usize,
        until: u64,
        ready: ReadyTimes,
        before: Option<u32>,
    ) -> io::Result<GapTime> {
        let (device, pacer) = &mut self.devices[place];
        let missing_from = self.log.missing.map_or(u64::MAX, |missing| missing.0);
        let gap = device.rest(until, ready, before, missing_from)?;
        pacer.rested(&gap, device.unrecorded_since.is_some());
        Ok(gap)
    }

    fn ran(&mut self, start: u64, ran: &Ran) -> io::Result<()> {
        let (end_ns, class) = (start + ran.duration_ns, ran.work.class());
        let (ready, before) = self.dependencies(start, ran);
        let place = self.queues[ran.queue as usize].device;
        let free_since = self.devices[place].0.now.max(ready.user_event).max(ready.other_queue);
        let gap = self.rest(place, start, ready, Some(ran.name))?;

        let (device, pacer) = &mut self.devices[place];
        device.run(class, start, end_ns);
        pacer.ran(start, ran, &gap, &mut self.pace);
        if class == Class::Kernel && ready.queued >= free_since && gap.is_known() {
            device.latency.add(ran.wait_ns, 1);
        }
        // Whatever was enqueued during a pause is taken to have ended by now.
        if self.recording_since.is_some_and(|since| ready.queued >= since) {
            device.unrecorded_since = None;
        }

        let chain = match class {
            Class::Sync => before,
            _ => self.links.extend(before, ran.name, ran.duration_ns),
        };
        self.done.insert(ran.id, Done { end_ns, queue: ran.queue, chain });
        let queue = &mut self.queues[ran.queue as usize];
        (queue.started, queue.longest) = (queue.started.max(ran.id), queue.longest.max(chain));
        if queue.in_order || matches!(ran.work, Work::Barrier) {
            queue.last = chain;
        }
        if queue.in_order && queue.untimed.is_some_and(|untimed| untimed < ran.id) {
            self.untimed_ended(ran.queue as usize);
        }
        Ok(())
    }

    /// What held a command back, and the longest chain that it follows.
    fn dependencies(&mut self, start: u64, ran: &Ran) -> (ReadyTimes, Chain) {
        let queued = start.saturating_sub(ran.wait_ns);
        let mut ready = ReadyTimes { queued, user_event: 0, other_queue: 0 };
        let mut follow = |waits: &Waits, mut chain: Chain| {
            for done in waits.commands.iter().filter_map(|&id| self.done.get(id)) {
                chain = chain.max(done.chain);
                if done.queue != ran.queue {
                    ready.other_queue = ready.other_queue.max(done.end_ns);
                }
            }
            for &id in waits.user_events.iter().filter(|&&id| !self.user_events.forgot(id)) {
                // The command may start before the call that lets it has returned.
                let set = self.user_events.get(id).copied().unwrap_or(start);
                ready.user_event = ready.user_event.max(set);
            }
            chain
        };
        let queue = &mut self.queues[ran.queue as usize];
        while queue.gates.front().is_some_and(|gate| gate.0 < ran.id) {
            queue.last = match queue.gates.pop_front().and_then(|gate| gate.1) {
                Some(waits) => follow(&waits, queue.last),
                None => queue.longest,
            };
        }
        let before = match &ran.waits {
            Some(waits) => follow(waits, queue.last),
            None if ran.work.class() == Class::Sync => queue.longest,
            None => queue.last,
        };
        (ready, before)
    }

    /// Such a command may run at any time until a later one of its queue starts.
    fn untimed(&mut self, now: u64, id: u64, place: u32) {
        let queue = &mut self.queues[place as usize];
        self.done.insert(id, Done { end_ns: u64::MAX, queue: place, chain: queue.last });
        if queue.in_order && id < queue.started {
            return;
        }
        let device = &mut self.devices[queue.device].0;
        device.untimed_queues += u32::from(queue.untimed.is_none());
        device.untimed_since.get_or_insert(now);
        queue.untimed = queue.untimed.max(Some(id));
        self.last_untimed_ns = now;
    }

    fn untimed_ended(&mut self, queue: usize) {
        let queue = &mut self.queues[queue];
        let device = &mut self.devices[queue.device].0;
        device.untimed_queues -= u32::from(queue.untimed.take().is_some());
        if device.untimed_queues == 0 {
            device.untimed_since = None;
        }
    }

    /// A `clFinish` that began at `began` has returned, so what came before it has ended.
    fn finished(&mut self, now: u64, began: u64) -> io::Result<()> {
        // The trace does not say which queue it waited for, so this holds only if there is one.
        let ([queue], [(device, _)]) = (&self.queues[..], &self.devices[..]) else { return Ok(()) };
        let untimed = queue.untimed.is_some() && self.last_untimed_ns <= began;
        let unrecorded = device.unrecorded_since.is_some()
            && self.recording_since.is_some_and(|since| since <= began);
        if untimed || unrecorded {
            self.rest(0, now, ReadyTimes::NEVER_QUEUED, None)?;
        }
        if untimed {
            self.untimed_ended(0);
        }
        if unrecorded {
            self.devices[0].0.unrecorded_since = None;
        }
        Ok(())
    }

    fn close(
        mut self,
        process: usize,
        ids: &[u64],
        names: &Names,
        timeline: &mut Timeline,
    ) -> io::Result<()> {
        let log = self.log;
        for place in 0..ids.len() {
            let queued = self.devices[place].0.stuck_since.unwrap_or(u64::MAX);
            let ready = ReadyTimes { queued, user_event: u64::MAX, other_queue: 0 };
            self.rest(place, log.end_ns, ready, None)?;
        }
        for (&id, (device, pacer)) in ids.iter().zip(self.devices) {
            let (time, known) = (device.close(names), log.devices.get(&id));
            self.pace.working_ns = self.pace.working_ns.max(pacer.working_ns);
            self.pace.concurrent |= pacer.kernel_sum_ns / 3 > time.kernels_ns / 2;
            let because = match (log.missing, log.trimmed_until) {
                (Some((_, because)), _) => because,
                (None, Some(_)) => "--max-size removed it",
                (None, None) => "recording was paused",
            };
            timeline.devices.push(DeviceTime {
                process,
                pid: log.pid,
                device: id,
                name: known.map(|known| known.name.clone()).unwrap_or_default(),
                unrecorded_because: (time.unrecorded_ns > 0).then_some(because),
                bandwidth: known.iter().flat_map(|d| d.bandwidth.values().cloned()).collect(),
                ..time
            });
        }
        timeline.paces.push(self.pace);
        let (total_ns, all_commands_ns) = (self.links.longest.total_ns, self.links.all_ns);
        if total_ns > 0 && !log.incomplete {
            let steps = self.links.steps(names)?;
            let path = CriticalPath { process, pid: log.pid, total_ns, all_commands_ns, steps };
            timeline.critical_paths.push(path);
        }
        Ok(())
    }
}
