//! Adds up how one device's time was spent, as the sweep moves forward. Each total is called an
//! account.

use super::host::Host;
use super::samples::SampleMarks;
use super::split::{Cause, DeviceTime, Gap, Idle, Latency, Named};
use super::stretches::Stretches;
use crate::names::Names;
use crate::selection::Spans;
use clprof_format::read::Class;
use clprof_format::stats::Tally;
use std::cmp::Reverse;
use std::io;
use std::ops::Range;

const LONGEST_GAPS: usize = 5;

/// What ends a gap: a command that starts, or else a wait that returns or the end of the run.
#[derive(Clone, Copy)]
pub struct GapEnd {
    pub at_ns: u64,
    /// When the command was queued, and when each kind of thing that it waited for was ready.
    pub queued_ns: u64,
    pub user_event_ns: u64,
    pub other_queue_ns: u64,
    /// The cause of the time after that, in which the command was free to start.
    pub when_free: Cause,
    /// The id of the command's name.
    pub name: Option<u32>,
    /// The time in which an unselected command waited is not the selected commands' concern.
    pub is_selected: bool,
}

impl GapEnd {
    /// The end of a gap in which nothing was queued.
    #[inline]
    pub fn without_command(at_ns: u64) -> Self {
        Self {
            at_ns,
            queued_ns: u64::MAX,
            user_event_ns: 0,
            other_queue_ns: 0,
            when_free: Cause::Latency,
            name: None,
            is_selected: true,
        }
    }

    /// Since when the command could have started on an idle device.
    #[inline]
    pub fn free_since(&self) -> u64 {
        self.queued_ns.max(self.user_event_ns).max(self.other_queue_ns)
    }
}

/// What the time between two commands was made of.
#[derive(Clone, Copy, Default)]
pub struct GapTime {
    by_cause: [u64; Cause::ALL.len()],
    pub untimed_ns: u64,
    pub unrecorded_ns: u64,
}

impl GapTime {
    #[inline]
    pub fn of(&self, causes: &[Cause]) -> u64 {
        causes.iter().map(|&cause| self.by_cause[cause as usize]).sum()
    }

    /// Whether all of it is known to be idle time.
    #[inline]
    pub fn is_known(&self) -> bool {
        self.untimed_ns == 0 && self.unrecorded_ns == 0
    }

    fn add(&mut self, other: &Self) {
        self.by_cause.iter_mut().zip(other.by_cause).for_each(|(sum, more)| *sum += more);
        self.untimed_ns += other.untimed_ns;
        self.unrecorded_ns += other.unrecorded_ns;
    }
}

/// The selected time that at least one of some spans covers. They come in the order of their starts.
#[derive(Default)]
struct SpanUnion {
    until: u64,
    total_ns: u64,
}

impl SpanUnion {
    #[inline(always)]
    fn add(&mut self, span: &Range<u64>, wall: &Spans) {
        self.total_ns += wall.overlap(span.start.max(self.until)..span.end);
        self.until = self.until.max(span.end);
    }
}

/// One of the longest gaps, with the id of the name of the command that ended it.
struct LongGap {
    gap: Gap,
    before: Option<u32>,
}

pub struct Device<'a> {
    host: Host,
    /// The selected time. Nothing outside it is in any account.
    wall: &'a Spans,
    start_ns: u64,
    /// From this time on, the trace may lack commands.
    missing_from: u64,
    /// The sweep has accounted for all time before this.
    pub now: u64,
    /// Since when a command without times may be running, and on how many queues.
    pub untimed_since: Option<u64>,
    pub untimed_queues: u32,
    /// Since when commands of a pause, or of a part that was trimmed away, may be running.
    pub unrecorded_since: Option<u64>,
    /// Since when a command is behind a user event that is never set.
    pub stuck_since: Option<u64>,
    pub latency: Tally,
    /// The time of all commands, of the selected ones, and of each class of those.
    busy: SpanUnion,
    selected: SpanUnion,
    kernels: SpanUnion,
    transfers: SpanUnion,
    all_gaps: GapTime,
    longest_gaps: Vec<LongGap>,
    pub idle: IdlePieces,
}

/// What is kept of the pieces of idle time, besides their sums by cause.
pub struct IdlePieces {
    /// The idle time of [`Cause::InCall`], by the id of the function's name.
    in_calls: Vec<u64>,
    stretches: Stretches,
    /// None without host samples.
    pub samples: Option<SampleMarks>,
}

impl IdlePieces {
    /// Takes the next piece, and returns how much of it is selected.
    #[inline(always)]
    fn add(&mut self, piece: Range<u64>, cause: Cause, function: u32, wall: &Spans) -> u64 {
        let ns = wall.overlap(piece.clone());
        if cause == Cause::InCall && ns > 0 {
            if self.in_calls.len() <= function as usize {
                self.in_calls.resize(function as usize + 1, 0);
            }
            self.in_calls[function as usize] += ns;
        }
        if let Some(samples) = &mut self.samples {
            samples.add(&piece, cause);
        }
        self.stretches.add(piece, cause);
        ns
    }
}

impl<'a> Device<'a> {
    pub fn new(
        host: Host,
        wall: &'a Spans,
        start_ns: u64,
        missing_from: u64,
        stretches: Stretches,
    ) -> Self {
        Self {
            host,
            wall,
            start_ns,
            missing_from,
            now: start_ns,
            untimed_since: None,
            untimed_queues: 0,
            unrecorded_since: None,
            stuck_since: None,
            latency: Tally::default(),
            busy: SpanUnion::default(),
            selected: SpanUnion::default(),
            kernels: SpanUnion::default(),
            transfers: SpanUnion::default(),
            all_gaps: GapTime::default(),
            longest_gaps: Vec::new(),
            idle: IdlePieces { in_calls: Vec::new(), stretches, samples: None },
        }
    }

    /// Accounts for the time from the end of the last command to `end`, and says what it was made of.
    ///
    /// A gap is idle at first, then untimed once a command without times may run, and then unrecorded
    /// once commands may be missing. Any of the three parts may be empty.
    #[inline]
    pub fn add_gap(&mut self, end: GapEnd) -> io::Result<GapTime> {
        let (from, until, wall) = (self.now, end.at_ns, self.wall);
        let mut gap = GapTime::default();
        if until <= from {
            return Ok(gap);
        }
        self.now = until;
        let unselected = if end.is_selected { until } else { end.queued_ns };
        let unrecorded =
            self.unrecorded_since.unwrap_or(until).min(self.missing_from).min(unselected);
        let unrecorded = unrecorded.clamp(from, until);
        let untimed = self.untimed_since.unwrap_or(until).clamp(from, unrecorded);
        gap.untimed_ns = wall.overlap(untimed..unrecorded);
        gap.unrecorded_ns = wall.overlap(unrecorded..until);

        let mut at = end.queued_ns.clamp(from, untimed);
        let (host, idle) = (&mut self.host, &mut self.idle);
        host.explain(
            from..at,
            #[inline(always)]
            |piece, cause, function| {
                gap.by_cause[cause as usize] += idle.add(piece, cause, function, wall)
            },
        )?;
        for (cause, ready) in [
            (Cause::UserEvent, end.user_event_ns),
            (Cause::OtherQueue, end.other_queue_ns),
            (end.when_free, untimed),
        ] {
            if ready.min(untimed) > at {
                gap.by_cause[cause as usize] += idle.add(at..ready.min(untimed), cause, 0, wall);
                at = ready.min(untimed);
            }
        }
        self.all_gaps.add(&gap);
        self.note_if_long(from, &gap, end.name.filter(|_| untimed == until));
        Ok(gap)
    }

    #[inline]
    fn note_if_long(&mut self, from: u64, gap: &GapTime, before: Option<u32>) {
        let duration_ns = gap.by_cause.iter().sum();
        let to_beat =
            self.longest_gaps.get(LONGEST_GAPS - 1).map_or(0, |long| long.gap.duration_ns);
        if duration_ns > to_beat
            && let Some(cause) = Cause::ALL.into_iter().max_by_key(|&cause| gap.of(&[cause]))
        {
            let after_ns = self.wall.first_from(from).unwrap_or(from) - self.start_ns;
            self.longest_gaps
                .push(LongGap { gap: Gap { after_ns, duration_ns, cause, before: None }, before });
            self.longest_gaps.sort_by_key(|long| Reverse(long.gap.duration_ns));
            self.longest_gaps.truncate(LONGEST_GAPS);
        }
    }

    /// Accounts for a command. The gap before it must have been added.
    #[inline]
    pub fn add_command(&mut self, class: Class, span: Range<u64>, is_selected: bool) {
        let of_class = match class {
            Class::Kernel => &mut self.kernels,
            Class::Transfer => &mut self.transfers,
            Class::Sync => return,
        };
        if is_selected {
            of_class.add(&span, self.wall);
            self.selected.add(&span, self.wall);
        }
        self.busy.add(&span, self.wall);
        self.now = self.now.max(span.end);
    }

    /// The accounts, without the fields that only the process knows.
    pub fn finish(mut self, names: &Names) -> DeviceTime {
        let idle = Cause::ALL.map(|cause| Idle { cause, total_ns: self.all_gaps.of(&[cause]) });
        let mut idle: Vec<_> = idle.into_iter().filter(|idle| idle.total_ns > 0).collect();
        idle.sort_by_key(|idle| Reverse(idle.total_ns));
        let named = |(function, total_ns)| Named { name: super::shown(names, function), total_ns };
        let in_calls = (0..).zip(self.idle.in_calls).filter(|&(_, total_ns)| total_ns > 0);
        let mut idle_in_calls: Vec<_> = in_calls.map(named).collect();
        idle_in_calls.sort_by(|a, b| (b.total_ns, &a.name).cmp(&(a.total_ns, &b.name)));
        let gap = |long: LongGap| Gap {
            before: long.before.map(|name| super::shown(names, name)),
            ..long.gap
        };
        let transfers_ns = self.selected.total_ns - self.kernels.total_ns;
        DeviceTime {
            wall_ns: self.wall.overlap(self.start_ns..self.now),
            kernels_ns: self.kernels.total_ns,
            transfers_ns,
            idle_ns: self.all_gaps.of(&Cause::ALL),
            untimed_ns: self.all_gaps.untimed_ns,
            unrecorded_ns: self.all_gaps.unrecorded_ns
                + (self.busy.total_ns - self.selected.total_ns),
            overlap_ns: self.transfers.total_ns - transfers_ns,
            idle,
            idle_in_calls,
            longest_gaps: self.longest_gaps.into_iter().map(gap).collect(),
            launch_latency: (self.latency.timed > 0).then(|| Latency {
                count: self.latency.timed,
                p50_ns: self.latency.quantile_ns(0.5),
                p99_ns: self.latency.quantile_ns(0.99),
                max_ns: self.latency.max_ns,
            }),
            stretches: self.idle.stretches.finish(),
            has_more_stretches: self.idle.stretches.is_partial,
            ..DeviceTime::default()
        }
    }
}
