//! The status of a running process: the calls and commands that have begun and not ended.

use super::Encoder;
use clprof_format::schema::{Status, ThreadStatus};
use clprof_spool::CurrentCall;
use std::cmp::Reverse;

const MOST_THREADS: usize = 64;

/// How often a file gets a status, and how often a sink that somebody watches does.
const INTERVAL_NS: u64 = 500_000_000;
const WATCHED_INTERVAL_NS: u64 = 100_000_000;

/// While nothing happens, the interval grows to this fraction of the quiet time. A hang of days then
/// adds only a few hundred statuses, and does not push what led to it out of a `--max-size` trace.
const QUIET_FRACTION: u64 = 50;

/// A status looks at every pending command. The interval is at least this long for each, which keeps
/// that work to a small part of the writer's time.
const INTERVAL_NS_PER_COMMAND: u64 = 2000;

/// A call that was in progress at an attach is given the time of that. It is recognised within this
/// much, as the two times come from different clocks.
const ATTACH_SLACK_NS: u64 = 1_000_000;

/// Decides when a status is due.
pub struct Schedule {
    pub is_watched: bool,
    began_ns: u64,
    written_ns: u64,
    /// When the process was last seen to do anything.
    active_ns: u64,
    /// A number that changes when a call or a command begins, which by itself writes no event.
    fingerprint: u64,
}

impl Schedule {
    pub fn new(began_ns: u64, is_watched: bool) -> Self {
        Self { is_watched, began_ns, written_ns: began_ns, active_ns: began_ns, fingerprint: 0 }
    }

    fn interval_ns(&self, pending_commands: usize) -> u64 {
        let quiet_ns = self.written_ns.saturating_sub(self.active_ns);
        let usual_ns = match self.is_watched {
            true => WATCHED_INTERVAL_NS,
            false => INTERVAL_NS.max(quiet_ns / QUIET_FRACTION),
        };
        usual_ns.max(INTERVAL_NS_PER_COMMAND * pending_commands as u64)
    }
}

/// What the rings showed of a process.
pub struct Observation {
    /// Every record from before this time has been encoded.
    pub at_ns: u64,
    /// The call that each thread is in, with the number of its ring.
    pub calls: Vec<(usize, CurrentCall)>,
}

impl Encoder {
    /// Notes whether the process has done anything, and says whether a status is due. It must be called
    /// before the events are flushed.
    pub(super) fn is_status_due(&mut self, seen: &Observation) -> bool {
        let (schedule, pending) = (&mut self.schedule, self.commands.pending_count());
        let starts = seen.calls.iter().map(|(_, call)| call.start);
        let fingerprint = starts.fold(pending as u64, u64::wrapping_add);
        if std::mem::replace(&mut schedule.fingerprint, fingerprint) != fingerprint
            || self.out.packets.has_unflushed_events()
        {
            schedule.active_ns = seen.at_ns;
        }
        seen.at_ns >= schedule.written_ns + schedule.interval_ns(pending)
    }

    pub(super) fn write_status(&mut self, seen: &Observation) {
        let now = seen.at_ns;
        self.schedule.written_ns = now;
        let interval_ns = self.schedule.interval_ns(self.commands.pending_count());
        let flush_ns = self.options.flush_interval.as_nanos() as u64;
        let status = Status {
            next_within_ns: (!self.schedule.is_watched).then(|| interval_ns + flush_ns),
            threads: self.thread_statuses(seen),
            in_flight: self.commands.in_flight(now),
        };
        self.out.refer_to_stacks(now, status.threads.iter().filter_map(|it| it.stack), false);
        self.out.packets.fact(now, &status);
    }

    fn thread_statuses(&self, seen: &Observation) -> Vec<ThreadStatus> {
        let (mut inside, mut outside) = (Vec::new(), Vec::new());
        let mut calls = seen.calls.iter().peekable();
        for (ring, thread) in self.threads.by_ring() {
            while calls.next_if(|(earlier, _)| *earlier < ring).is_some() {}
            let current = calls.next_if(|(own, _)| *own == ring).map(|(_, current)| *current);
            let status = |since_ns: u64| ThreadStatus {
                thread: thread.tid.into(),
                name: thread.name.clone(),
                duration_ns: seen.at_ns.saturating_sub(since_ns),
                ..ThreadStatus::default()
            };
            if let Some((current, (function, stack))) =
                current.and_then(|current| Some((current, thread.running_call(current)?)))
            {
                let (start_ns, began_ns) = (self.clock.ns(current.start), self.schedule.began_ns);
                inside.push(ThreadStatus {
                    call: Some(function.name().to_owned()),
                    earlier: start_ns < began_ns + ATTACH_SLACK_NS,
                    stack: (stack != 0).then_some(stack.into()),
                    ..status(start_ns.max(began_ns))
                });
            } else if self.schedule.is_watched && thread.last_call_end_ns != 0 {
                outside.push(status(thread.last_call_end_ns));
            }
        }
        inside.sort_by_key(|thread| Reverse(thread.duration_ns));
        outside.sort_by_key(|thread| thread.duration_ns);
        inside.into_iter().chain(outside).take(MOST_THREADS).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quiet_week_takes_few_statuses_and_activity_brings_the_next_at_once() {
        const WEEK_NS: u64 = 7 * 86_400 * 1_000_000_000;
        let (mut schedule, mut statuses) = (Schedule::new(0, false), 0);
        while schedule.written_ns < WEEK_NS {
            schedule.written_ns += schedule.interval_ns(1);
            statuses += 1;
        }
        assert!(statuses < 600, "{statuses}");
        schedule.active_ns = schedule.written_ns + 1;
        assert_eq!(schedule.interval_ns(1), INTERVAL_NS);
    }
}
