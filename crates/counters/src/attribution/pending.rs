//! The commands that were enqueued and have not been seen to end.

use rustc_hash::FxHashMap;
use std::collections::BTreeMap;

/// The commands that have not been seen to end. Any of them may be running already, so samples from
/// after their enqueue cannot be attributed yet.
#[derive(Debug, Default)]
pub struct PendingCommands {
    queues: FxHashMap<u64, Queue>,
}

#[derive(Debug, Default)]
struct Queue {
    /// The host time at which each command was enqueued, by its submission number.
    pending: BTreeMap<u64, i64>,
    /// No pending command starts before this device time.
    floor: Option<i64>,
}

/// Lower bounds on the start of every command that has not been reported yet.
#[derive(Clone, Debug)]
pub struct Horizon {
    /// The host time at which the bounds were taken. Commands that are enqueued later start after
    /// it.
    pub now: i64,
    /// One bound for each queue that has pending commands.
    pub queues: Vec<EarliestStart>,
}

/// The earliest time at which a pending command of one queue can start.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct EarliestStart {
    /// The host time at which the queue's oldest pending command was enqueued.
    pub enqueued: i64,
    /// The device time at which an earlier command ended, if the pending ones had to wait for it.
    pub floor: Option<i64>,
}

impl PendingCommands {
    pub fn enqueued(&mut self, queue: u64, command: u64, time: i64) {
        self.queues.entry(queue).or_default().pending.insert(command, time);
    }

    /// Removes a command and returns the host time at which it was enqueued. `floor` is the
    /// command's end, if later commands on its queue had to wait for it.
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
        let bounds = |queue: &Queue| {
            Some(EarliestStart { enqueued: *queue.pending.values().next()?, floor: queue.floor })
        };
        Horizon { now, queues: self.queues.values().filter_map(bounds).collect() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_oldest_command_of_a_queue_raises_its_floor() {
        let mut commands = PendingCommands::default();
        (1..=4).for_each(|command| commands.enqueued(0, command, command as i64 * 10));
        commands.ended(0, 1, Some(500));
        commands.ended(0, 3, Some(700));
        assert_eq!(commands.horizon(0).queues, [EarliestStart { enqueued: 20, floor: Some(500) }]);
        commands.ended(0, 2, None);
        commands.ended(0, 4, None);
        assert_eq!(commands.horizon(0).queues, []);
    }
}
