//! The commands that the program's threads have reported, until the worker takes them.

use super::{Enqueued, Stamps};
use crate::attribution::{Counted, Ended, Horizon, PendingCommands};
use crate::now;
use clprof_format::schema::DispatchCounters;
use rustc_hash::FxHashMap;

/// Clocks are taken to drift apart by no more than one part in this many.
const MOST_DRIFT: i64 = 5000;

#[derive(Debug, Default)]
pub struct Inbox {
    pending: PendingCommands,
    last_submission: u64,
    /// Commands whose enqueue call has not returned yet, by submission number.
    submitted: FxHashMap<u64, Tracked>,
    /// Commands that the driver has accepted, by their id in the trace.
    accepted: FxHashMap<u64, Tracked>,
    /// How many pending dispatches are counted.
    counted: usize,
    /// Whether any dispatch has been counted. Before that there may be no worker to empty `ended`,
    /// so nothing is put there.
    has_counted: bool,
    ended: Vec<Ended>,
    to_host: Option<ClockOffset>,
}

/// A lower bound on the offset that turns a device time into a host time.
#[derive(Clone, Copy, Debug)]
struct ClockOffset {
    offset: i64,
    /// The host time at which the bound held.
    time: i64,
}

#[derive(Debug)]
struct Tracked {
    submission: u64,
    command: Enqueued,
    counted: Option<Box<Counted>>,
}

impl Inbox {
    /// Notes a command and returns its submission number. A counted dispatch has a `group`.
    pub fn enqueued(&mut self, command: Enqueued, group: Option<usize>) -> u64 {
        self.last_submission += 1;
        let submission = self.last_submission;
        self.pending.enqueued(command.queue, submission, now());
        self.counted += usize::from(group.is_some());
        self.has_counted |= group.is_some();
        let counted = group.map(|group| Box::new(Counted { group, fact: Default::default() }));
        self.submitted.insert(submission, Tracked { submission, command, counted });
        submission
    }

    /// Notes that the enqueue call returned. Without an `id`, the command's end will never be
    /// reported.
    pub fn returned(&mut self, submission: u64, id: Option<u64>, fact: Option<DispatchCounters>) {
        let Some(mut pending) = self.submitted.remove(&submission) else { return };
        let Some(command) = id else { return self.finish(pending, None) };
        if let (Some(counted), Some(fact)) = (&mut pending.counted, fact) {
            counted.fact = DispatchCounters { command, ..fact };
        }
        self.accepted.insert(command, pending);
    }

    pub fn ended(&mut self, id: u64, stamps: Option<Stamps>) {
        if let Some(pending) = self.accepted.remove(&id) {
            self.finish(pending, stamps);
        }
    }

    fn finish(
        &mut self,
        Tracked { submission, command, counted }: Tracked,
        stamps: Option<Stamps>,
    ) {
        self.counted -= usize::from(counted.is_some());
        // Timestamps are ignored if they are impossible, or so large that sums would overflow.
        let is_sane =
            |s: &Stamps| s.queued > 0 && s.queued <= s.start && s.start <= s.end && s.end < 1 << 62;
        let times =
            stamps.filter(is_sane).map(|s| [s.queued, s.start, s.end].map(|time| time as i64));
        let floor = times.filter(|_| command.in_order).map(|[.., end]| end);
        let enqueued =
            self.pending.ended(command.queue, submission, floor).filter(|_| self.has_counted);
        if let (Some([queued, start, end]), Some(enqueued)) = (times, enqueued) {
            // The driver queued the command after it was noted here, which bounds the offset from
            // below. The command has ended by now, which bounds the offset from above.
            let least = enqueued - queued;
            let aged = |ClockOffset { offset, time }| offset - (enqueued - time).abs() / MOST_DRIFT;
            let earlier = self.to_host.map(aged).filter(|&offset| offset <= now() - end);
            let to_host = earlier.map_or(least, |earlier| earlier.max(least));
            self.to_host = Some(ClockOffset { offset: to_host, time: enqueued });
            self.ended.push(Ended { start, end, to_host, is_kernel: command.is_kernel, counted });
        }
    }

    /// How many counted dispatches have not ended yet.
    pub fn counted(&self) -> usize {
        self.counted
    }

    /// Removes and returns the ended commands, with bounds on the start of those that are pending.
    pub fn take(&mut self) -> (Vec<Ended>, Horizon) {
        (std::mem::take(&mut self.ended), self.pending.horizon(now()))
    }
}
