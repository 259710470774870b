//! The commands that were enqueued and have not been seen to end.

use rustc_hash::FxHashMap;
use std::collections::BTreeMap;

/// Commands in flight, which may be running unseen: samples wait for them.
#[derive(Debug, Default)]
pub struct Flight {
    queues: FxHashMap<u64, Queue>,
}

#[derive(Debug, Default)]
struct Queue {
    /// When each command was enqueued, in host time, by ticket.
    pending: BTreeMap<u64, i64>,
    /// No pending command starts before this device time.
    floor: Option<i64>,
}

/// What is known about the start of every command still to be reported.
#[derive(Clone, Debug)]
pub struct Horizon {
    /// When this was taken, in host time.
    pub now: i64,
    /// For each busy queue, a host time and perhaps a device time that its commands start after.
    pub queues: Vec<(i64, Option<i64>)>,
}

impl Flight {
    pub fn enqueued(&mut self, queue: u64, command: u64, time: i64) {
        self.queues.entry(queue).or_default().pending.insert(command, time);
    }

    /// Returns when the command was enqueued. `floor` is its end, if the commands after it on its
    /// queue had to wait for that.
    pub fn ended(&mut self, queue: u64, command: u64, floor: Option<i64>) -> Option<i64> {
        let state = self.queues.get_mut(&queue)?;
        if state.pending.keys().next() == Some(&command) {
            state.floor = state.floor.max(floor);
        }
        let enqueued = state.pending.remove(&command);
        if state.pending.is_empty() {
            self.queues.remove(&queue);
        }
        enqueued
    }

    pub fn horizon(&self, now: i64) -> Horizon {
        let bounds = |queue: &Queue| Some((*queue.pending.values().next()?, queue.floor));
        Horizon { now, queues: self.queues.values().filter_map(bounds).collect() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_oldest_command_of_a_queue_raises_its_floor() {
        let mut flight = Flight::default();
        (1..=4).for_each(|command| flight.enqueued(0, command, command as i64 * 10));
        flight.ended(0, 1, Some(500));
        flight.ended(0, 3, Some(700));
        assert_eq!(flight.horizon(0).queues, [(20, Some(500))]);
        flight.ended(0, 2, None);
        flight.ended(0, 4, None);
        assert_eq!(flight.horizon(0).queues, []);
    }
}
