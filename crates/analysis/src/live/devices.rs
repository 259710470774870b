//! Where each device's time went in the window.
//!
//! The rules are those of the report's timeline: an idle gap is explained by the command that ends it.
//! What is new is that the window ends while calls and commands are still going on.

use super::length;
use super::records::{DeviceRecords, ProcessRecords, Ran, Work, cause_of_call};
use super::snapshot::LiveDevice;
use crate::processes::Process;
use crate::selection::Spans;
use crate::timeline::{Cause, Idle, LEAST_COMPILE_NS};
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use std::ops::Range;

/// Records are dropped once the writer has stalled for 2 s, and it reports them after that. So
/// commands may be missing from this long before the report.
const LOSS_NS: u64 = 3_000_000_000;

/// The causes that a call can give, of which the first holds when threads are in several at once.
const HOST_CAUSES: [Cause; 3] = [Cause::Building, Cause::Compiling, Cause::InCall];

/// The split of each device of a process.
pub fn split(process: &Process, records: &ProcessRecords, window: &Range<u64>) -> Vec<LiveDevice> {
    let end = records.ended_ns.map_or(window.end, |ended_ns| ended_ns.min(window.end));
    let wall = window.start.max(process.start_ns)..end;
    if wall.is_empty() {
        return Vec::new();
    }
    let commands = || records.devices.values().flat_map(|device| &device.commands);
    let has_wait_lists = commands().any(|command| command.waits.is_some());
    let ends = commands().take(if has_wait_lists { usize::MAX } else { 0 });
    let ends = ends.filter(|it| it.is_timed).map(|command| (command.id, command)).collect();
    let split = |(&id, device): (&u64, &DeviceRecords)| {
        let mut sweep = Sweep::new(process, records, id, &wall);
        sweep.run(device, records, &ends);
        LiveDevice { pid: process.pid, device: id, name: device.name.clone(), ..sweep.finish() }
    };
    records.devices.iter().map(split).collect()
}

struct Sweep {
    wall: Range<u64>,
    /// The time that is unrecorded; that and the untimed time; both and the time in flight.
    unknown: [Spans; 3],
    /// All the unknown time, with the calls of the first, the first two and all [`HOST_CAUSES`].
    host: [Spans; 3],
    outside_calls: Cause,
    /// Since when a command has been waiting for an unset user event.
    stuck_since: u64,
    by_cause: [u64; Cause::ALL.len()],
    totals: LiveDevice,
}

impl Sweep {
    fn new(process: &Process, records: &ProcessRecords, id: u64, wall: &Range<u64>) -> Self {
        let (device, now) = (&records.devices[&id], records.status_ns);
        let mut spans = device.unrecorded.clone();
        // A writer that is behind the others has not yet told what happened after its last status.
        let open_since = [device.unrecorded_since, Some(now)];
        spans.extend(open_since.into_iter().flatten().map(|since| since..u64::MAX));
        spans.extend(records.lost_ns.map(|ns| ns.saturating_sub(LOSS_NS)..ns));
        spans.extend((!process.records_all_commands()).then_some(0..u64::MAX));
        let unrecorded = Spans::from_iter(spans.iter().cloned());

        let backlogs = records.backlogs.values().filter(|backlog| backlog.device == id);
        spans.extend(backlogs.filter_map(|it| Some(it.untimed.front()?.enqueued_ns..u64::MAX)));
        spans.extend(device.untimed.iter().cloned());
        let untimed = Spans::from_iter(spans.iter().cloned());

        let pending = records.status.in_flight.iter().filter(|commands| commands.device == id);
        let (free, stuck): (Vec<_>, Vec<_>) = pending.partition(|it| it.user_events.is_empty());
        spans.extend(free.iter().map(|commands| now.saturating_sub(commands.at_front_ns)..now));
        let in_flight = Spans::from_iter(spans.iter().cloned());

        let running = records.status.threads.iter().filter_map(|thread| {
            let cause = cause_of_call(thread.call.as_ref()?, thread.duration_ns);
            Some((now.saturating_sub(thread.duration_ns)..now, cause))
        });
        let calls = records.calls.iter().map(|call| (call.span.clone(), call.cause)).chain(running);
        let host = HOST_CAUSES.map(|cause| {
            spans.extend(calls.clone().filter(|call| call.1 == cause).map(|call| call.0));
            Spans::from_iter(spans.iter().cloned())
        });
        let stuck_since = stuck.iter().map(|commands| now.saturating_sub(commands.pending_ns));
        Self {
            wall: wall.clone(),
            unknown: [unrecorded, untimed, in_flight],
            host,
            outside_calls: match process.records_all_calls() {
                true => Cause::Elsewhere,
                false => Cause::HostUnknown,
            },
            stuck_since: stuck_since.min().unwrap_or(u64::MAX),
            by_cause: Default::default(),
            totals: LiveDevice { wall_ns: wall.end - wall.start, ..LiveDevice::default() },
        }
    }

    /// Goes through the commands, which must be in the order of their starts.
    fn run(
        &mut self,
        device: &DeviceRecords,
        records: &ProcessRecords,
        ends: &FxHashMap<u64, &Ran>,
    ) {
        let (mut busy_until, mut kernels_until, mut busy_ns) = (0, 0, 0);
        for command in device.commands.iter().filter(|command| command.is_timed) {
            let Range { start, end } = command.span;
            if start > busy_until {
                self.add_gap(busy_until, command, records, ends);
            }
            busy_ns += length(&self.clip(start.max(busy_until)..end));
            busy_until = busy_until.max(end);
            if let Work::Kernel { .. } = command.work {
                self.totals.kernels_ns += length(&self.clip(start.max(kernels_until)..end));
                kernels_until = kernels_until.max(end);
            }
        }
        self.totals.transfers_ns = busy_ns - self.totals.kernels_ns;
        let stuck_since = self.stuck_since.max(busy_until);
        self.add_piece(busy_until..stuck_since, None);
        self.add_piece(stuck_since..u64::MAX, Some(Cause::UserEvent));
    }

    /// Until `next` was queued the host is the cause, then whatever it waited for, and then the driver.
    fn add_gap(
        &mut self,
        from: u64,
        next: &Ran,
        records: &ProcessRecords,
        ends: &FxHashMap<u64, &Ran>,
    ) {
        let (mut user_event_ns, mut other_queue_ns, until) = (0, 0, next.span.start);
        if let Some(waits) = &next.waits {
            let set = waits.user_events.iter().filter_map(|id| records.user_events.get(id));
            user_event_ns = set.copied().max().unwrap_or(0);
            let awaited = waits.commands.iter().filter_map(|id| ends.get(id));
            let of_other_queues = awaited.filter(|command| command.queue != next.queue);
            other_queue_ns = of_other_queues.map(|command| command.span.end).max().unwrap_or(0);
        }
        let free_since = from.max(next.queued_ns).max(user_event_ns).max(other_queue_ns);
        let is_compiling = next.may_compile && until.saturating_sub(free_since) >= LEAST_COMPILE_NS;
        let mut at = from;
        for (ready_ns, cause) in [
            (next.queued_ns, None),
            (user_event_ns, Some(Cause::UserEvent)),
            (other_queue_ns, Some(Cause::OtherQueue)),
            (until, Some(if is_compiling { Cause::Compiling } else { Cause::Latency })),
        ] {
            self.add_piece(at..ready_ns.min(until), cause);
            at = at.max(ready_ns);
        }
    }

    /// Accounts for time in which no timed command ran. Without a cause, the host's calls give one.
    fn add_piece(&mut self, piece: Range<u64>, cause: Option<Cause>) {
        let piece = self.clip(piece);
        if piece.is_empty() {
            return;
        }
        // Each set contains the one before it, so its own share is the difference of their overlaps.
        let mut covered_ns = 0;
        let mut share = |spans: &Spans| {
            let overlap_ns = spans.overlap(piece.clone());
            overlap_ns - std::mem::replace(&mut covered_ns, overlap_ns)
        };
        self.totals.unrecorded_ns += share(&self.unknown[0]);
        self.totals.untimed_ns += share(&self.unknown[1]);
        self.totals.in_flight_ns += share(&self.unknown[2]);
        if cause.is_none() {
            for (cause, spans) in HOST_CAUSES.into_iter().zip(&self.host) {
                self.by_cause[cause as usize] += share(spans);
            }
        }
        self.by_cause[cause.unwrap_or(self.outside_calls) as usize] += length(&piece) - covered_ns;
    }

    fn clip(&self, span: Range<u64>) -> Range<u64> {
        super::clip(&span, &self.wall)
    }

    fn finish(self) -> LiveDevice {
        let idle = Cause::ALL.map(|cause| Idle { cause, total_ns: self.by_cause[cause as usize] });
        let mut idle: Vec<_> = idle.into_iter().filter(|idle| idle.total_ns > 0).collect();
        idle.sort_by_key(|idle| Reverse(idle.total_ns));
        LiveDevice { idle, ..self.totals }
    }
}
