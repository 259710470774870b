//! The commands that the program's threads have reported, until the worker takes them.

use super::{Enqueued, Stamps};
use crate::attribution::{Counted, Ended, Flight, Horizon};
use crate::now;
use clprof_format::schema::DispatchCounters;
use rustc_hash::FxHashMap;

/// Clocks are taken to drift apart by no more than one part in this many.
const MOST_DRIFT: i64 = 5000;

#[derive(Debug, Default)]
pub struct Inbox {
    flight: Flight,
    tickets: u64,
    /// Commands that are with the driver, by ticket; and those that it has accepted, by id.
    unanswered: FxHashMap<u64, Pending>,
    accepted: FxHashMap<u64, Pending>,
    counted: usize,
    /// Until a dispatch is counted there may be no worker, and nothing is kept for it.
    has_counted: bool,
    ended: Vec<Ended>,
    /// What turns device time into host time, and the host time at which that was so.
    to_host: Option<(i64, i64)>,
}

#[derive(Debug)]
struct Pending {
    ticket: u64,
    command: Enqueued,
    counted: Option<Box<Counted>>,
}

impl Inbox {
    /// Returns the command's ticket. A dispatch that is counted has a `group`.
    pub fn enqueued(&mut self, command: Enqueued, group: Option<usize>) -> u64 {
        self.tickets += 1;
        let ticket = self.tickets;
        self.flight.enqueued(command.queue, ticket, now());
        self.counted += usize::from(group.is_some());
        self.has_counted |= group.is_some();
        let counted = group.map(|group| Box::new(Counted { group, fact: Default::default() }));
        self.unanswered.insert(ticket, Pending { ticket, command, counted });
        ticket
    }

    pub fn answered(&mut self, ticket: u64, id: Option<u64>, fact: Option<DispatchCounters>) {
        let Some(mut pending) = self.unanswered.remove(&ticket) else { return };
        let Some(command) = id else { return self.settle(pending, None) };
        if let (Some(counted), Some(fact)) = (&mut pending.counted, fact) {
            counted.fact = DispatchCounters { command, ..fact };
        }
        self.accepted.insert(command, pending);
    }

    pub fn ended(&mut self, id: u64, stamps: Option<Stamps>) {
        if let Some(pending) = self.accepted.remove(&id) {
            self.settle(pending, stamps);
        }
    }

    fn settle(&mut self, Pending { ticket, command, counted }: Pending, stamps: Option<Stamps>) {
        self.counted -= usize::from(counted.is_some());
        // Stamps that are impossible, or that would overflow in sums, say nothing.
        let is_sane =
            |s: &Stamps| s.queued > 0 && s.queued <= s.start && s.start <= s.end && s.end < 1 << 62;
        let times =
            stamps.filter(is_sane).map(|s| [s.queued, s.start, s.end].map(|time| time as i64));
        let floor = times.filter(|_| command.in_order).map(|[.., end]| end);
        let enqueued = self.flight.ended(command.queue, ticket, floor).filter(|_| self.has_counted);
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
