//! The commands that the program's threads have reported, until the worker takes them.

use super::{Enqueued, Stamps};
use crate::attribution::{Counted, Ended, Flight, Horizon};
use crate::now;
use rustc_hash::FxHashMap;

/// Clocks are taken to drift apart by no more than one part in this many.
const MOST_DRIFT: i64 = 5000;

#[derive(Debug, Default)]
pub struct Inbox {
    flight: Flight,
    pending: FxHashMap<u64, (Enqueued, Option<Box<Counted>>)>,
    counted: usize,
    ended: Vec<Ended>,
    /// What turns device time into host time, and the host time at which that was so.
    to_host: Option<(i64, i64)>,
}

impl Inbox {
    pub fn enqueued(&mut self, command: Enqueued, counted: Option<Box<Counted>>) {
        self.flight.enqueued(command.queue, command.command, now());
        self.counted += usize::from(counted.is_some());
        self.pending.insert(command.command, (command, counted));
    }

    pub fn ended(&mut self, id: u64, stamps: Option<Stamps>) {
        let Some((command, counted)) = self.pending.remove(&id) else { return };
        self.counted -= usize::from(counted.is_some());
        // Stamps that are impossible, or that would overflow in sums, say nothing.
        let is_sane =
            |s: &Stamps| s.queued > 0 && s.queued <= s.start && s.start <= s.end && s.end < 1 << 62;
        let times =
            stamps.filter(is_sane).map(|s| [s.queued, s.start, s.end].map(|time| time as i64));
        let floor = times.filter(|_| command.in_order).map(|[.., end]| end);
        let enqueued = self.flight.ended(command.queue, id, floor);
        if let (Some([queued, start, end]), Some(enqueued)) = (times, enqueued) {
            // It was queued after it was reported, and has ended by now.
            let least = enqueued - queued;
            let aged = |(offset, time): (i64, i64)| offset - (enqueued - time).abs() / MOST_DRIFT;
            let earlier = self.to_host.map(aged).filter(|&offset| offset <= now() - end);
            let to_host = earlier.map_or(least, |earlier| earlier.max(least));
            self.to_host = Some((to_host, enqueued));
            self.ended.push(Ended { start, end, to_host, is_kernel: command.is_kernel, counted });
        }
    }

    /// How many counted dispatches are in flight.
    pub fn counted(&self) -> usize {
        self.counted
    }

    /// The commands that have ended, and what is known of those that have not.
    pub fn take(&mut self) -> (Vec<Ended>, Horizon) {
        (std::mem::take(&mut self.ended), self.flight.horizon(now()))
    }
}
