//! The accounts of one device, kept up as the sweep moves forward.

use super::host::Host;
use super::split::{Cause, DeviceTime, Gap, Idle, Latency, Named};
use crate::names::Names;
use clprof_format::read::Class;
use clprof_format::stats::Tally;
use rustc_hash::FxHashMap;
use std::cmp::Reverse;
use std::io;

const LONGEST_GAPS: usize = 5;

/// When a command was queued, and when each kind of thing that it waited for was ready.
#[derive(Clone, Copy)]
pub struct ReadyTimes {
    pub queued: u64,
    pub user_event: u64,
    pub other_queue: u64,
}

impl ReadyTimes {
    /// For time that no command ends.
    pub const NEVER_QUEUED: Self = Self { queued: u64::MAX, user_event: 0, other_queue: 0 };
}

/// What the time between two commands was made of.
#[derive(Clone, Copy, Default)]
pub struct GapTime {
    by_cause: [u64; Cause::ALL.len()],
    pub untimed_ns: u64,
    pub unrecorded_ns: u64,
}

impl GapTime {
    pub fn of(&self, causes: &[Cause]) -> u64 {
        causes.iter().map(|&cause| self.by_cause[cause as usize]).sum()
    }

    /// Whether all of it is known to be idle time.
    pub fn is_known(&self) -> bool {
        self.untimed_ns == 0 && self.unrecorded_ns == 0
    }

    fn add(&mut self, other: &Self) {
        self.by_cause.iter_mut().zip(other.by_cause).for_each(|(sum, more)| *sum += more);
        self.untimed_ns += other.untimed_ns;
        self.unrecorded_ns += other.unrecorded_ns;
    }
}

/// The time that at least one of some spans covers. They come in the order of their starts.
#[derive(Default)]
struct SpanUnion {
    until: u64,
    total_ns: u64,
}

impl SpanUnion {
    fn add(&mut self, start: u64, end: u64) {
        self.total_ns += end.saturating_sub(start.max(self.until));
        self.until = self.until.max(end);
    }
}

pub struct Device<'a> {
    host: Host<'a>,
    start_ns: u64,
    /// All time before this is in some account.
    pub now: u64,
    /// Since when a command without times may be running, and on how many queues.
    pub untimed_since: Option<u64>,
    pub untimed_queues: u32,
    /// Since when commands that are not in the trace may be running.
    pub unrecorded_since: Option<u64>,
    /// Since when a command is behind a user event that is never set.
    pub stuck_since: Option<u64>,
    pub latency: Tally,
    busy: SpanUnion,
    kernels: SpanUnion,
    transfers: SpanUnion,
    all_gaps: GapTime,
    in_calls: FxHashMap<u32, u64>,
    /// Each with the name of the command that ended it.
    gaps: Vec<(Gap, Option<u32>)>,
}

impl<'a> Device<'a> {
    pub fn new(host: Host<'a>, start_ns: u64) -> Self {
        Self {
            host,
            start_ns,
            now: start_ns,
            untimed_since: None,
            untimed_queues: 0,
            unrecorded_since: None,
            stuck_since: None,
            latency: Tally::default(),
            busy: SpanUnion::default(),
            kernels: SpanUnion::default(),
            transfers: SpanUnion::default(),
            all_gaps: GapTime::default(),
            in_calls: FxHashMap::default(),
            gaps: Vec::new(),
        }
    }

    /// Accounts for the time up to `until`, when the command `before` starts. From `missing_from` on,
    /// the trace may lack commands.
    pub fn rest(
        &mut self,
        until: u64,
        ready: ReadyTimes,
        before: Option<u32>,
        missing_from: u64,
    ) -> io::Result<GapTime> {
        let (from, mut gap) = (self.now, GapTime::default());
        if until <= from {
            return Ok(gap);
        }
        self.now = until;
        let unrecorded =
            self.unrecorded_since.unwrap_or(until).min(missing_from).clamp(from, until);
        let untimed = self.untimed_since.unwrap_or(until).clamp(from, unrecorded);
        (gap.untimed_ns, gap.unrecorded_ns) = (unrecorded - untimed, until - unrecorded);

        let mut at = ready.queued.clamp(from, untimed);
        self.host.explain(from..at, |ns, cause, function| {
            gap.by_cause[cause as usize] += ns;
            if cause == Cause::InCall {
                *self.in_calls.entry(function).or_default() += ns;
            }
        })?;
        for (cause, until) in [
            (Cause::UserEvent, ready.user_event),
            (Cause::OtherQueue, ready.other_queue),
            (Cause::Latency, untimed),
        ] {
            let until = until.clamp(at, untimed);
            gap.by_cause[cause as usize] += until - std::mem::replace(&mut at, until);
        }
        self.all_gaps.add(&gap);
        self.note_gap(from, untimed - from, &gap, before.filter(|_| untimed == until));
        Ok(gap)
    }

    fn note_gap(&mut self, from: u64, duration_ns: u64, gap: &GapTime, before: Option<u32>) {
        let to_beat = self.gaps.get(LONGEST_GAPS - 1).map_or(0, |gap| gap.0.duration_ns);
        if duration_ns > to_beat
            && let Some(cause) = Cause::ALL.into_iter().max_by_key(|&cause| gap.of(&[cause]))
        {
            let after_ns = from - self.start_ns;
            self.gaps.push((Gap { after_ns, duration_ns, cause, before: None }, before));
            self.gaps.sort_by_key(|gap| Reverse(gap.0.duration_ns));
            self.gaps.truncate(LONGEST_GAPS);
        }
    }

    /// Accounts for a command, after [`Self::rest`] up to its start.
    pub fn run(&mut self, class: Class, start: u64, end: u64) {
        match class {
            Class::Kernel => self.kernels.add(start, end),
            Class::Transfer => self.transfers.add(start, end),
            Class::Sync => return,
        }
        self.busy.add(start, end);
        self.now = self.now.max(end);
    }

    /// The accounts, without what only the process knows.
    pub fn close(self, names: &Names) -> DeviceTime {
        let idle = Cause::ALL.map(|cause| Idle { cause, total_ns: self.all_gaps.of(&[cause]) });
        let mut idle: Vec<_> = idle.into_iter().filter(|idle| idle.total_ns > 0).collect();
        idle.sort_by_key(|idle| Reverse(idle.total_ns));
        let named = |(function, total_ns)| Named { name: super::shown(names, function), total_ns };
        let mut idle_in_calls: Vec<_> = self.in_calls.into_iter().map(named).collect();
        idle_in_calls.sort_by(|a, b| (b.total_ns, &a.name).cmp(&(a.total_ns, &b.name)));
        let gap = |(gap, before): (Gap, Option<u32>)| Gap {
            before: before.map(|name| super::shown(names, name)),
            ..gap
        };
        let transfers_ns = self.busy.total_ns - self.kernels.total_ns;
        DeviceTime {
            wall_ns: self.now - self.start_ns,
            kernels_ns: self.kernels.total_ns,
            transfers_ns,
            idle_ns: self.all_gaps.of(&Cause::ALL),
            untimed_ns: self.all_gaps.untimed_ns,
            unrecorded_ns: self.all_gaps.unrecorded_ns,
            overlap_ns: self.transfers.total_ns - transfers_ns,
            idle,
            idle_in_calls,
            longest_gaps: self.gaps.into_iter().map(gap).collect(),
            launch_latency: (self.latency.timed > 0).then(|| Latency {
                count: self.latency.timed,
                p50_ns: self.latency.quantile_ns(0.5),
                p99_ns: self.latency.quantile_ns(0.99),
                max_ns: self.latency.max_ns,
            }),
            ..DeviceTime::default()
        }
    }
}
