//! Goes through one process's log in time order.
//!
//! Each idle gap is explained by the command that ends it: until that was enqueued the host is the
//! cause, then whatever it waited for, and then the driver.

use super::device::{Device, GapEnd, GapTime};
use super::host::Host;
use super::late_compilation::{LEAST_COMPILE_NS, LaunchWait, Marks};
use super::log::{ProcessLog, Ran, Step, Waits, Work};
use super::pace::Pacer;
use super::path::{Chain, Links};
use super::recent::Recent;
use super::samples::{self, SampleMarks};
use super::sampling::{Forecast, Overruns, Sighting};
use super::split::{Cause, CriticalPath, DeviceTime, Pace, Timeline};
use super::stretches::Stretches;
use crate::names::Names;
use crate::selection::Spans;
use crate::{Query, grow};
use clprof_format::read::Class;
use std::collections::VecDeque;
use std::io;

/// What a sweep reads.
#[derive(Clone, Copy)]
pub struct Input<'a> {
    pub process: usize,
    pub log: &'a ProcessLog,
    pub names: &'a Names,
    pub marks: &'a Marks,
    /// The selected time.
    pub wall: &'a Spans,
    pub query: &'a Query,
}

#[derive(Default)]
struct Queue {
    /// Its device's index in the sweep's list.
    device: usize,
    in_order: bool,
    /// The highest id that has started.
    started: u64,
    /// The highest id without times that may not have ended, and when that was enqueued.
    untimed: Option<u64>,
    last_untimed_ns: u64,
    /// No command without times and with a lower id than this is still to end.
    lowest_untimed: u64,
    forecast: Forecast,
    barriers: VecDeque<Barrier>,
    /// The chain that its next command follows, and the longest chain that ends on it.
    last: Chain,
    longest: Chain,
}

/// A barrier or wait without times. It holds for the commands whose ids are higher.
struct Barrier {
    id: u64,
    /// Without a wait list, it waits for all earlier commands of its queue.
    waits: Option<Box<Waits>>,
}

/// A command that a later one may wait for.
struct Done {
    end_ns: u64,
    queue: u32,
    chain: Chain,
}

struct SweptDevice<'a> {
    id: u64,
    accounts: Device<'a>,
    pacer: Pacer,
}

struct Sweep<'a> {
    input: Input<'a>,
    devices: Vec<SweptDevice<'a>>,
    queues: Vec<Queue>,
    /// The index of the only queue that got commands, if there is just one.
    only_used_queue: Option<u32>,
    /// Since when every command is recorded, unless recording is paused.
    recording_since: Option<u64>,
    done: Recent<Done>,
    /// When each user event was set.
    user_events: Recent<u64>,
    links: Links,
    pace: Pace,
    overruns: Overruns,
    launch_waits: Vec<LaunchWait>,
}

/// Adds one process to the timeline, and gives the times at which its launches waited to be compiled.
pub fn sweep(input: Input, timeline: &mut Timeline) -> io::Result<Vec<LaunchWait>> {
    let Input { log, wall, query, .. } = input;
    let used: Vec<_> = (0..).zip(&log.queues).filter(|(_, queue)| queue.used).collect();
    let mut ids: Vec<_> = used.iter().map(|(_, queue)| queue.device).collect();
    ids.sort_unstable();
    ids.dedup();
    let device = |&id: &u64| {
        let host = Host::new(log.calls.cursor(), log.has_all_calls);
        let missing_from = log.missing.map_or(u64::MAX, |missing| missing.from_ns);
        let mut accounts = Device::new(
            host,
            wall,
            log.start_ns,
            missing_from,
            Stretches::new(query.idle_stretches),
        );
        accounts.idle.samples = SampleMarks::new(log.samples.cursor());
        accounts.unrecorded_since = (log.trimmed_until.is_some() || log.began_busy).then_some(0);
        SweptDevice { id, accounts, pacer: Pacer::default() }
    };
    let queues = log.queues.iter().map(|queue| Queue {
        device: ids.binary_search(&queue.device).unwrap_or(0),
        in_order: !queue.out_of_order,
        ..Queue::default()
    });
    let mut sweep = Sweep {
        input,
        devices: ids.iter().map(device).collect(),
        queues: queues.collect(),
        only_used_queue: if let [(index, _)] = used[..] { Some(index) } else { None },
        recording_since: Some(log.trimmed_until.unwrap_or(0)),
        done: Recent::new(if log.has_wait_lists { log.highest_id } else { 0 }),
        user_events: Recent::new(log.highest_user_event),
        links: Links::new(matches!(used[..], [(_, only)] if !only.out_of_order)),
        pace: Pace { wall_ns: wall.overlap(log.start_ns..log.end_ns), ..Pace::default() },
        overruns: Overruns::default(),
        launch_waits: Vec::new(),
    };
    let mut steps = log.steps.cursor();
    while let Some((time, step)) = steps.pop()? {
        sweep.step(time, step)?;
    }
    sweep.finish(timeline)
}

impl Sweep<'_> {
    fn step(&mut self, now: u64, step: Step) -> io::Result<()> {
        match step {
            Step::Ran(ran) => self.ran(now, &ran)?,
            Step::Untimed { id, queue, group } => self.untimed(now, id, queue, group),
            Step::Barrier { id, queue, waits } => {
                let barriers = &mut self.queues[queue as usize].barriers;
                // Consecutive barriers without wait lists have the same effect as one.
                if waits.is_some() || barriers.back().is_none_or(|last| last.waits.is_some()) {
                    barriers.push_back(Barrier { id, waits });
                }
            }
            Step::Stuck { queue } => {
                self.devices[self.queues[queue as usize].device]
                    .accounts
                    .stuck_since
                    .get_or_insert(now);
            }
            Step::Finished { duration_ns, queue } => {
                // Format 1 does not say which queue it was.
                let queue = queue
                    .or(self.only_used_queue)
                    .filter(|&queue| self.input.log.queues[queue as usize].used);
                if let Some(queue) = queue {
                    self.finished(queue as usize, now.saturating_sub(duration_ns), now)?;
                }
            }
            Step::UserEventSet { id } => self.user_events.insert(id, now),
            Step::Recording { on: true } => {
                self.recording_since
                    .get_or_insert(now.max(self.input.log.trimmed_until.unwrap_or(0)));
            }
            Step::Recording { on: false } => {
                self.recording_since = None;
                for device in &mut self.devices {
                    device.accounts.unrecorded_since.get_or_insert(now);
                }
            }
        }
        Ok(())
    }

    fn add_gap(&mut self, device: usize, end: GapEnd) -> io::Result<GapTime> {
        let SweptDevice { accounts, pacer, .. } = &mut self.devices[device];
        let gap = accounts.add_gap(end)?;
        pacer.add_gap(&gap, accounts.unrecorded_since.is_some());
        Ok(gap)
    }

    fn ran(&mut self, start: u64, ran: &Ran) -> io::Result<()> {
        let (end_ns, class) = (start + ran.duration_ns, ran.work.class());
        let (mut gap_end, before) = self.dependencies(start, ran);
        let device = self.queues[ran.queue as usize].device;
        self.postpone_untimed_behind(ran, end_ns);
        let free_since = self.devices[device].accounts.now.max(gap_end.free_since());
        if class == Class::Kernel && start.saturating_sub(free_since) >= LEAST_COMPILE_NS {
            gap_end.when_free = self.cause_of_long_latency(device, ran, free_since, start);
        }
        let gap = self.add_gap(device, gap_end)?;

        let SweptDevice { accounts, pacer, .. } = &mut self.devices[device];
        accounts.add_command(class, start..end_ns, ran.is_selected);
        let is_held_up =
            ran.duration_ns >= LEAST_COMPILE_NS && self.input.marks.held_up.contains_key(&ran.id);
        pacer.add_command(start, ran, &gap, is_held_up, &mut self.pace);
        let met_idle_device = gap_end.queued_ns >= free_since && gap.is_known();
        if class == Class::Kernel
            && ran.is_selected
            && met_idle_device
            && gap_end.when_free == Cause::Latency
        {
            accounts.latency.add(ran.wait_ns, 1);
        }
        // Whatever was enqueued during a pause is taken to have ended by now.
        if self.recording_since.is_some_and(|since| gap_end.queued_ns >= since) {
            accounts.unrecorded_since = None;
        }

        let chain = match class {
            Class::Sync => before,
            _ => self.links.extend(before, ran.name, ran.duration_ns),
        };
        self.done.insert(ran.id, Done { end_ns, queue: ran.queue, chain });
        let queue = &mut self.queues[ran.queue as usize];
        queue.started = queue.started.max(ran.id);
        queue.longest = queue.longest.max(chain);
        if queue.in_order || matches!(ran.work, Work::Barrier) {
            queue.last = chain;
        }
        if self.input.log.is_sampled {
            // A launch that waited to be compiled says nothing of the launches before it.
            let may_compile = self.input.marks.first_launches.contains_key(&ran.id);
            let waiting_since_ns = if may_compile { start } else { gap_end.free_since() };
            let seen =
                Sighting { before_id: ran.id, at_ns: start, waiting_since_ns, free_ns: end_ns };
            queue.forecast.check(seen, &mut self.overruns);
        }
        if queue.in_order && queue.untimed.is_some_and(|untimed| untimed < ran.id) {
            self.untimed_ended(ran.queue as usize);
        }
        Ok(())
    }

    /// Commands without times cannot run before one that is ahead of them in an in-order queue has
    /// ended. If they are the device's only ones, the wait for that command is idle time.
    fn postpone_untimed_behind(&mut self, ran: &Ran, end_ns: u64) {
        let queue = &self.queues[ran.queue as usize];
        let device = &mut self.devices[queue.device].accounts;
        let are_behind = queue.in_order && queue.untimed.is_some() && queue.lowest_untimed > ran.id;
        if are_behind && device.untimed_queues == 1 {
            device.untimed_since = Some(end_ns);
        }
    }

    /// Why a launch took long to start on a device that had no timed command to run.
    fn cause_of_long_latency(
        &mut self,
        device: usize,
        launch: &Ran,
        free_since: u64,
        start: u64,
    ) -> Cause {
        let (Input { log, marks, .. }, device) = (self.input, &self.devices[device]);
        // Other commands that may have run meanwhile would explain the wait as well.
        let accounts = &device.accounts;
        let may_be_busy = accounts.untimed_since.is_some_and(|since| since < start)
            || accounts.unrecorded_since.is_some()
            || log.missing.is_some_and(|missing| missing.from_ns < start);
        if may_be_busy || !log.devices.get(&device.id).is_some_and(|known| known.compiles_late) {
            return Cause::Latency;
        }
        let first = marks.first_launches.get(&launch.id);
        if let Some(&program) = first.filter(|_| launch.is_selected) {
            self.launch_waits.push(LaunchWait { program, span: free_since..start });
        }
        let waited_for_lock = marks.queries.overlap(free_since..start) >= LEAST_COMPILE_NS;
        if first.is_some() || waited_for_lock { Cause::Compiling } else { Cause::Latency }
    }

    /// What held a command back, and the longest chain that it follows.
    fn dependencies(&mut self, start: u64, ran: &Ran) -> (GapEnd, Chain) {
        let mut end = GapEnd {
            queued_ns: start.saturating_sub(ran.wait_ns),
            name: Some(ran.name),
            is_selected: ran.is_selected,
            ..GapEnd::without_command(start)
        };
        let mut follow = |waits: &Waits, mut chain: Chain| {
            for done in waits.commands.iter().filter_map(|&id| self.done.get(id)) {
                chain = chain.max(done.chain);
                if done.queue != ran.queue {
                    end.other_queue_ns = end.other_queue_ns.max(done.end_ns);
                }
            }
            for &id in waits.user_events.iter().filter(|&&id| !self.user_events.forgot(id)) {
                // The command may start before the call that sets the event has returned.
                let set = self.user_events.get(id).copied().unwrap_or(start);
                end.user_event_ns = end.user_event_ns.max(set);
            }
            chain
        };
        let queue = &mut self.queues[ran.queue as usize];
        while queue.barriers.front().is_some_and(|barrier| barrier.id < ran.id) {
            queue.last = match queue.barriers.pop_front().and_then(|barrier| barrier.waits) {
                Some(waits) => follow(&waits, queue.last),
                None => queue.longest,
            };
        }
        let before = match &ran.waits {
            Some(waits) => follow(waits, queue.last),
            None if ran.work.class() == Class::Sync => queue.longest,
            None => queue.last,
        };
        (end, before)
    }

    /// A command without times may run at any time until a later one of its queue starts.
    fn untimed(&mut self, now: u64, id: u64, index: u32, group: Option<u32>) {
        let queue = &mut self.queues[index as usize];
        self.done.insert(id, Done { end_ns: u64::MAX, queue: index, chain: queue.last });
        if queue.in_order && id < queue.started {
            return;
        }
        if let Some(group) = group.filter(|_| queue.in_order) {
            queue.forecast.add(id, now, self.input.log.groups.get(group));
        }
        let device = &mut self.devices[queue.device].accounts;
        device.untimed_queues += u32::from(queue.untimed.is_none());
        device.untimed_since = Some(device.untimed_since.map_or(now, |since| since.min(now)));
        queue.lowest_untimed =
            if queue.untimed.is_some() { queue.lowest_untimed.min(id) } else { id };
        queue.untimed = queue.untimed.max(Some(id));
        queue.last_untimed_ns = now;
    }

    fn untimed_ended(&mut self, queue: usize) {
        let queue = &mut self.queues[queue];
        let device = &mut self.devices[queue.device].accounts;
        device.untimed_queues -= u32::from(queue.untimed.take().is_some());
        if device.untimed_queues == 0 {
            device.untimed_since = None;
        }
    }

    /// A `clFinish` has returned, so all that its queue got before it began has ended.
    fn finished(&mut self, index: usize, began: u64, now: u64) -> io::Result<()> {
        let (queue, device) = (&self.queues[index], self.queues[index].device);
        let ends_untimed = queue.untimed.is_some() && queue.last_untimed_ns <= began;
        // The commands of a pause may have gone to any queue, even one that the trace shows none of.
        let ends_unrecorded = self.queues.len() == 1
            && self.devices[device].accounts.unrecorded_since.is_some()
            && self.recording_since.is_some_and(|since| since <= began);
        if ends_untimed || ends_unrecorded {
            self.add_gap(device, GapEnd::without_command(now))?;
        }
        if ends_untimed {
            let queue = &mut self.queues[index];
            queue.forecast.check(
                Sighting { before_id: u64::MAX, at_ns: now, waiting_since_ns: began, free_ns: now },
                &mut self.overruns,
            );
            self.untimed_ended(index);
        }
        if ends_unrecorded {
            self.devices[device].accounts.unrecorded_since = None;
        }
        Ok(())
    }

    fn finish(mut self, timeline: &mut Timeline) -> io::Result<Vec<LaunchWait>> {
        let Input { process, log, names, query, .. } = self.input;
        for device in 0..self.devices.len() {
            let queued_ns = self.devices[device].accounts.stuck_since.unwrap_or(u64::MAX);
            self.add_gap(
                device,
                GapEnd {
                    queued_ns,
                    user_event_ns: u64::MAX,
                    ..GapEnd::without_command(log.end_ns)
                },
            )?;
        }
        let selection = &query.selection;
        let because = match log.missing {
            Some(missing) => missing.because,
            None if log.trimmed_until.is_some() => "--max-size removed it",
            None if log.began_busy && selection.is_all() && !log.was_paused => {
                "commands from before the attach were not timed"
            }
            None if selection.is_all() => "recording was paused",
            None if log.was_paused => "commands were not selected, or recording was paused",
            None => "commands were not selected",
        };
        let chosen = self
            .devices
            .iter_mut()
            .filter(|device| selection.device.is_none_or(|wanted| wanted == device.id));
        let marks = chosen.filter_map(|device| device.accounts.idle.samples.take()).collect();
        let samples = log.samples.cursor();
        timeline.idle_samples.extend(samples::while_idle(
            process,
            samples,
            marks,
            self.input.wall,
        )?);
        for SweptDevice { id, accounts, pacer } in self.devices {
            let (time, known) = (accounts.finish(names), log.devices.get(&id));
            if selection.device.is_some_and(|wanted| wanted != id)
                || (selection.cuts_time() && time.wall_ns == 0)
            {
                continue;
            }
            self.pace.working_ns = self.pace.working_ns.max(pacer.working_ns);
            self.pace.concurrent |= pacer.kernel_sum_ns / 3 > time.kernels_ns / 2;
            timeline.devices.push(DeviceTime {
                process,
                pid: log.pid,
                device: id,
                track: log
                    .queues
                    .iter()
                    .find(|queue| queue.used && queue.device == id)
                    .map_or(0, |queue| queue.device_track),
                name: known.map(|known| known.name.clone()).unwrap_or_default(),
                unrecorded_because: (time.unrecorded_ns > 0).then_some(because),
                bandwidth: known
                    .iter()
                    .flat_map(|known| known.bandwidth.values().cloned())
                    .collect(),
                ..time
            });
        }
        timeline.paces.push(self.pace);
        for (name, ns) in self.overruns.doubts() {
            grow(timeline.overruns_ns.entry(super::shown(names, name)).or_default(), ns);
        }
        let (total_ns, all_commands_ns) = (self.links.longest.total_ns, self.links.all_ns);
        if total_ns > 0 && !log.incomplete && selection.is_all() {
            let steps = self.links.steps(names)?;
            timeline.critical_paths.push(CriticalPath {
                process,
                pid: log.pid,
                total_ns,
                all_commands_ns,
                steps,
            });
        }
        Ok(self.launch_waits)
    }
}
