//! Turns samples of the whole device into the values of each dispatch, in bounded memory.
//!
//! A command's start and end are known only once it has ended. A sample is therefore kept until no
//! pending command can have run during it. Its counts are then divided among the commands that did
//! run, and the sample is dropped.

mod align;
mod pending;
mod share;
#[cfg(test)]
mod tests;
mod tracks;

pub use pending::{Horizon, PendingCommands};

use crate::backend::Sample;
use align::{Alignment, MOST_ERROR};
use clprof_format::schema::DispatchCounters;
use pending::EarliestStart;
use share::Window;
use tracks::Steps;

/// When more samples or commands than these are waiting, samples are merged or attributed early.
const MOST_SAMPLES: usize = 1 << 16;
const MOST_COMMANDS: usize = 1 << 17;
/// Waiting samples are merged only while the result is at most their age divided by this. That
/// bounds the error at the ends of a long dispatch.
const COARSENESS: i64 = 1000;
/// A dispatch that is shorter than this many sampling intervals is marked as too short, because
/// most of its counts would come from samples that it shares with its neighbours.
const FEWEST_INTERVALS: i64 = 4;
/// How many nanoseconds samples are kept while the clocks have not been aligned.
const ALIGNMENT_TIMEOUT: i64 = 2_000_000_000;

/// The time from `start` up to `end`, in nanoseconds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    pub start: i64,
    pub end: i64,
}

/// A dispatch that is to get counters.
#[derive(Clone, Debug)]
pub struct Counted {
    /// The index of the group of counters that the dispatch gets.
    pub group: usize,
    /// The fact for the trace. Its duration and values are filled in once they are known.
    pub fact: DispatchCounters,
}

/// A command that has ended.
#[derive(Debug)]
pub struct Ended {
    /// The command's start and end, by the device's clock.
    pub start: i64,
    pub end: i64,
    /// The offset that turns a device time into a host time.
    pub to_host: i64,
    pub is_kernel: bool,
    pub counted: Option<Box<Counted>>,
}

/// Why the values of a dispatch are not exact, worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Inexact {
    /// Some of its samples are missing, so the dispatch has no values.
    Lost,
    /// Another command ran at the same time.
    Overlapped,
    /// The dispatch covered too few sampling intervals.
    TooShort,
    /// A command that was still pending may have run at the same time.
    MaybeOverlapped,
    /// The device was never seen to become idle, so the clocks could not be aligned.
    Unaligned,
    /// A ratio was averaged over time.
    Averaged,
}

impl Inexact {
    pub fn name(self) -> &'static str {
        match self {
            Self::Lost => "lost",
            Self::Overlapped => "overlapped",
            Self::TooShort => "too_short",
            Self::MaybeOverlapped => "maybe_overlapped",
            Self::Unaligned => "unaligned",
            Self::Averaged => "averaged",
        }
    }
}

/// A result of attribution. Its times are by the device's clock.
#[derive(Debug)]
pub enum Attributed {
    /// A dispatch that ended at this time, with its amount of each metric.
    Dispatch { time: i64, counted: Box<Counted>, amounts: Vec<f64>, inexact: Option<Inexact> },
    /// A span in which the rates barely changed: one step of the counter tracks.
    Step(Sample),
}

/// An ended command whose samples have not all been attributed. Its times are by the device's
/// clock.
#[derive(Debug)]
struct Command {
    start: i64,
    end: i64,
    is_kernel: bool,
    totals: Option<Totals>,
}

/// What has been attributed to a counted dispatch so far.
#[derive(Debug)]
struct Totals {
    counted: Box<Counted>,
    amounts: Vec<f64>,
    /// Whether a sample covered the dispatch's start, and no sample has been missing since.
    is_complete: bool,
    overlapped: bool,
    /// Whether at least one sample lies entirely within the dispatch.
    fills_sample: bool,
}

/// The attribution of one sampler's samples.
#[derive(Debug, Default)]
pub struct Attribution {
    columns: usize,
    interval: i64,
    samples: Vec<Sample>,
    /// The last sample that was attributed.
    previous: Option<Sample>,
    /// The commands that start after the attributed samples, sorted by start.
    waiting: Vec<Command>,
    /// The commands that started in an attributed sample and end in a later one.
    running: Vec<Command>,
    /// The latest end among the commands that have been fully attributed.
    idle_since: Option<i64>,
    alignment: Alignment,
    /// The latest [`Ended::to_host`].
    to_host: Option<i64>,
    steps: Steps,
}

impl Attribution {
    /// Starts an attribution for samples of `columns` metrics, taken about every `interval`
    /// nanoseconds.
    pub fn new(columns: usize, interval: i64) -> Self {
        Self { columns, interval, ..Self::default() }
    }

    /// Adds samples, which must follow the earlier ones in time, and ended commands in any order.
    pub fn add(&mut self, samples: impl IntoIterator<Item = Sample>, ended: Vec<Ended>) {
        self.samples.extend(samples.into_iter().filter(|sample| sample.length() > 0));
        for Ended { start, end, to_host, is_kernel, counted } in ended {
            self.to_host = Some(to_host);
            let totals = counted.map(|counted| Totals {
                counted,
                amounts: vec![0.0; self.columns],
                is_complete: false,
                overlapped: false,
                fills_sample: false,
            });
            self.waiting.push(Command { start, end, is_kernel, totals });
        }
        self.waiting.sort_by_key(|command| command.start);
        if !self.alignment.is_locked {
            self.alignment.offset = self.to_host.unwrap_or(0);
        }
    }

    /// Attributes the samples during which no pending command can have run.
    pub fn advance(&mut self, horizon: &Horizon, emit: &mut impl FnMut(Attributed)) {
        let has_waited = |sample: &Sample| sample.end <= horizon.now - ALIGNMENT_TIMEOUT;
        let is_last_chance = !self.is_aligned() && self.samples.first().is_some_and(has_waited);
        let known = self.align(horizon, is_last_chance);
        let mut ready = self.samples.partition_point(|sample| sample.end <= known);
        // The last two are held back: a sample is divided by the rates of its neighbours, and the
        // alignment needs the samples on both sides of an idle edge.
        ready = ready.saturating_sub(2);
        if !self.is_aligned() {
            ready = ready.min(self.samples.partition_point(has_waited));
        }
        self.attribute(ready, known, emit);

        if self.samples.len() > MOST_SAMPLES {
            self.coarsen();
        }
        if self.samples.len() > MOST_SAMPLES || self.waiting.len() > MOST_COMMANDS {
            self.attribute(self.samples.len() / 2, known, emit);
        }
    }

    /// Attributes every remaining sample. Dispatches that end after the last one are reported as
    /// lost.
    pub fn finish(mut self, horizon: &Horizon, emit: &mut impl FnMut(Attributed)) {
        let known =
            self.align(&Horizon { now: i64::MAX / 2, queues: horizon.queues.clone() }, true);
        self.attribute(self.samples.len(), known, emit);
        let last = self.steps.finish();
        self.report_step(last, emit);
        for command in self.running.drain(..).chain(self.waiting.drain(..)) {
            command.report(Some(Inexact::Lost), emit);
        }
    }

    fn is_aligned(&self) -> bool {
        let sample = self.samples.last().or(self.previous.as_ref());
        self.alignment.is_locked || sample.is_none_or(|sample| sample.busy.is_none())
    }

    /// Refines the alignment, and returns the sampler time before which every command is known.
    fn align(&mut self, horizon: &Horizon, last: bool) -> i64 {
        let to_host = self.to_host.unwrap_or(0);
        let known = |offset: i64| {
            let from_host = |time: i64| time - to_host + offset - MOST_ERROR;
            let start = |&EarliestStart { enqueued, floor }: &EarliestStart| {
                from_host(enqueued).max(floor.map_or(i64::MIN, |floor| floor + offset))
            };
            horizon.queues.iter().map(start).fold(from_host(horizon.now), i64::min)
        };
        let before = known(self.alignment.offset);
        let settled = &self.samples[..self.samples.partition_point(|sample| sample.end <= before)];
        let commands: Vec<_> = self.running.iter().chain(&self.waiting).collect();
        self.alignment.refine(settled, &commands, last);
        known(self.alignment.offset)
    }

    /// Attributes the first `count` samples. Every command before the sampler time `known` has been
    /// seen.
    fn attribute(&mut self, count: usize, known: i64, emit: &mut impl FnMut(Attributed)) {
        let (offset, is_aligned) = (self.alignment.offset, self.is_aligned());
        let samples = std::mem::take(&mut self.samples);
        let mut waiting = std::mem::take(&mut self.waiting).into_iter().peekable();
        let previous = self.previous.take();
        for (index, sample) in samples[..count].iter().enumerate() {
            let before = samples[..index].last().or(previous.as_ref());
            let before = before.filter(|before| before.end == sample.start);
            let after = samples.get(index + 1).filter(|after| after.start == sample.end);
            let (from, to) = (sample.start - offset, sample.end - offset);
            for totals in self.running.iter_mut().filter_map(|command| command.totals.as_mut()) {
                totals.is_complete &= before.is_some();
            }
            while let Some(command) = waiting.next_if(|command| command.start < to) {
                // A change of offset may have moved its start just behind the previous sample's end.
                let slack = before.map_or(0, Sample::length);
                self.start_command(command, from - slack, from, emit);
            }
            let next_start = waiting.peek().map_or(i64::MAX, |command| command.start);
            let idle = Span { start: self.idle_since.unwrap_or(i64::MIN), end: next_start };
            Window { before, sample, after }.share(&mut self.running, idle, offset);

            for Command { start, end, totals, .. } in &mut self.running {
                if let Some(totals) = totals {
                    totals.fills_sample |= *start <= from && to <= *end;
                }
            }
            for command in self.running.extract_if(.., |command| command.end <= to) {
                self.idle_since = self.idle_since.max(Some(command.end));
                let inexact = command.inexactness(self.interval, known - offset, is_aligned);
                command.report(inexact, emit);
            }
            let step = self.steps.add(sample);
            self.report_step(step, emit);
        }
        self.waiting = waiting.collect();
        self.samples = samples;
        self.previous = self.samples.drain(..count).next_back().or(previous);
    }

    /// Adds a command to those that run in the sample that begins at `from`, and marks overlaps. If
    /// the command started before `seen`, its first samples are missing.
    fn start_command(
        &mut self,
        mut command: Command,
        seen: i64,
        from: i64,
        emit: &mut impl FnMut(Attributed),
    ) {
        let mut overlapped = self.idle_since.is_some_and(|end| end > command.start);
        for other in self.running.iter_mut().filter(|other| other.overlaps(&command)) {
            overlapped = true;
            if let Some(totals) = &mut other.totals {
                totals.overlapped = true;
            }
        }
        if let Some(totals) = &mut command.totals {
            (totals.is_complete, totals.overlapped) = (command.start >= seen, overlapped);
        }
        if command.start < seen && command.end <= from {
            command.report(Some(Inexact::Lost), emit);
        } else {
            self.running.push(command);
        }
    }

    fn report_step(&self, step: Option<Sample>, emit: &mut impl FnMut(Attributed)) {
        let shift = -self.alignment.offset;
        if let Some(step) = step.filter(|_| self.to_host.is_some()) {
            emit(Attributed::Step(Sample {
                start: step.start + shift,
                end: step.end + shift,
                ..step
            }));
        }
    }

    /// Merges old samples that are far from every ended command, to bound memory. They are kept
    /// only for a pending command that runs for a long time or is blocked.
    fn coarsen(&mut self) {
        let Some(newest) = self.samples.last().map(|sample| sample.end) else { return };
        let offset = self.alignment.offset;
        let mut commands = self.running.iter().chain(&self.waiting).peekable();
        let mut needed_until = i64::MIN;
        self.samples.dedup_by(|sample, kept| {
            while let Some(command) =
                commands.next_if(|c| c.start + offset - MOST_ERROR < sample.end)
            {
                needed_until = needed_until.max(command.end + offset + MOST_ERROR);
            }
            let joins = kept.end == sample.start
                && kept.start > needed_until
                && sample.end - kept.start <= (newest - sample.end) / COARSENESS;
            if joins {
                absorb(kept, sample);
            }
            joins
        });
    }
}

impl Command {
    fn overlaps(&self, other: &Self) -> bool {
        self.start.max(other.start) < self.end.min(other.end)
    }

    /// The worst reason why the dispatch's values are not exact, if there is one. `known` is the
    /// device time before which every other command has been seen.
    fn inexactness(&self, interval: i64, known: i64, is_aligned: bool) -> Option<Inexact> {
        let totals = self.totals.as_ref()?;
        let is_short = !totals.fills_sample || self.end - self.start < FEWEST_INTERVALS * interval;
        let faults = [
            (!totals.is_complete, Inexact::Lost),
            (totals.overlapped, Inexact::Overlapped),
            (is_short, Inexact::TooShort),
            (self.end > known, Inexact::MaybeOverlapped),
            (!is_aligned, Inexact::Unaligned),
        ];
        faults.into_iter().find_map(|(applies, reason)| applies.then_some(reason))
    }

    fn report(self, inexact: Option<Inexact>, emit: &mut impl FnMut(Attributed)) {
        if let Some(Totals { mut counted, amounts, .. }) = self.totals {
            counted.fact.duration_ns = (self.end - self.start).unsigned_abs();
            emit(Attributed::Dispatch { time: self.end, counted, amounts, inexact });
        }
    }
}

/// Extends `sample` by the one that follows it.
fn absorb(sample: &mut Sample, next: &Sample) {
    let (first, second) = (sample.length() as f64, next.length() as f64);
    let mean = |(a, b): (f64, f64)| (a * first + b * second) / (first + second);
    sample.busy = sample.busy.zip(next.busy).map(mean);
    sample.end = next.end;
    for (amount, more) in sample.amounts.iter_mut().zip(&next.amounts) {
        *amount += more;
    }
}
