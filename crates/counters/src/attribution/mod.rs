//! From samples of the whole device to the values of each dispatch, in bounded memory.
//!
//! A command's times are known only once it has ended, so a sample waits until no command in flight
//! can have run in it. It is then shared out and dropped.

mod align;
mod flight;
mod share;
#[cfg(test)]
mod tests;
mod tracks;

pub use flight::{Flight, Horizon};

use crate::backend::Sample;
use align::{Alignment, REACH};
use clprof_format::schema::DispatchCounters;
use share::Window;
use tracks::Steps;

const MOST_SAMPLES: usize = 1 << 16;
const MOST_COMMANDS: usize = 1 << 17;
/// A waiting sample may grow to this part of its age, which bounds the error of a long dispatch.
const COARSENESS: i64 = 1000;
/// A dispatch of fewer intervals than this is mostly edges.
const FEWEST_INTERVALS: i64 = 4;
/// How long samples wait for a kernel's end to align them.
const PATIENCE: i64 = 2_000_000_000;

/// A dispatch that is to get counters.
#[derive(Clone, Debug)]
pub struct Counted {
    /// Its group.
    pub group: usize,
    /// Its description, to which the duration and values are added.
    pub fact: DispatchCounters,
}

/// A command that has ended.
#[derive(Debug)]
pub struct Ended {
    /// Its start and end, by the device's clock.
    pub start: i64,
    pub end: i64,
    /// What turns those into host time.
    pub to_host: i64,
    pub is_kernel: bool,
    pub counted: Option<Box<Counted>>,
}

/// Why the values of a dispatch are not exact, worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Inexact {
    /// Samples are missing, so it has no values.
    Lost,
    /// Another command ran at the same time.
    Overlapped,
    TooShort,
    /// A command that was still in flight may have run at the same time.
    MaybeOverlapped,
    /// The device was never seen to fall idle, so the clocks could not be matched.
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

/// What comes of the samples. Its times are the device's.
#[derive(Debug)]
pub enum Finding {
    /// A dispatch that ended at this time, with its amount of each metric.
    Dispatch { time: i64, counted: Box<Counted>, amounts: Vec<f64>, inexact: Option<Inexact> },
    /// A stretch of even rates.
    Step(Sample),
}

/// A command whose samples have not all been shared out. Its times are the device's.
#[derive(Debug)]
struct Command {
    start: i64,
    end: i64,
    is_kernel: bool,
    tally: Option<Tally>,
}

#[derive(Debug)]
struct Tally {
    counted: Box<Counted>,
    amounts: Vec<f64>,
    /// Whether a sample has held its start, and none has been missing since.
    whole: bool,
    overlapped: bool,
    /// Whether it fills at least one sample.
    fills_sample: bool,
}

/// The attribution of one sampler's samples.
#[derive(Debug, Default)]
pub struct Attribution {
    columns: usize,
    interval: i64,
    samples: Vec<Sample>,
    /// The last sample that was shared out.
    previous: Option<Sample>,
    /// Those not yet reached, by start.
    waiting: Vec<Command>,
    running: Vec<Command>,
    /// The latest end of a command that is done with.
    quiet_since: Option<i64>,
    alignment: Alignment,
    /// The latest [`Ended::to_host`].
    to_host: Option<i64>,
    steps: Steps,
}

impl Attribution {
    /// For samples of this many metrics, taken about every `interval` nanoseconds.
    pub fn new(columns: usize, interval: i64) -> Self {
        Self { columns, interval, ..Self::default() }
    }

    /// Takes samples that follow those so far, and commands in any order.
    pub fn add(&mut self, samples: impl IntoIterator<Item = Sample>, ended: Vec<Ended>) {
        self.samples.extend(samples.into_iter().filter(|sample| sample.length() > 0));
        for Ended { start, end, to_host, is_kernel, counted } in ended {
            self.to_host = Some(to_host);
            let tally = counted.map(|counted| Tally {
                counted,
                amounts: vec![0.0; self.columns],
                whole: false,
                overlapped: false,
                fills_sample: false,
            });
            self.waiting.push(Command { start, end, is_kernel, tally });
        }
        self.waiting.sort_by_key(|command| command.start);
        if !self.alignment.is_locked {
            self.alignment.offset = self.to_host.unwrap_or(0);
        }
    }

    /// Shares out the samples that need wait no longer.
    pub fn advance(&mut self, horizon: &Horizon, found: &mut impl FnMut(Finding)) {
        let has_waited = |sample: &Sample| sample.end <= horizon.now - PATIENCE;
        let is_last_chance = !self.is_aligned() && self.samples.first().is_some_and(has_waited);
        let known = self.align(horizon, is_last_chance);
        let mut ready = self.samples.partition_point(|sample| sample.end <= known);
        // The last of them waits to be the neighbour of the one before, and the alignment needs
        // both sides of an edge.
        ready = ready.saturating_sub(2);
        if !self.is_aligned() {
            ready = ready.min(self.samples.partition_point(has_waited));
        }
        self.share_out(ready, known, found);

        if self.samples.len() > MOST_SAMPLES {
            self.coarsen();
        }
        if self.samples.len() > MOST_SAMPLES || self.waiting.len() > MOST_COMMANDS {
            self.share_out(self.samples.len() / 2, known, found);
        }
    }

    /// Shares out every sample. Dispatches that reach beyond them are lost.
    pub fn finish(mut self, horizon: &Horizon, found: &mut impl FnMut(Finding)) {
        let known =
            self.align(&Horizon { now: i64::MAX / 2, queues: horizon.queues.clone() }, true);
        self.share_out(self.samples.len(), known, found);
        let last = self.steps.finish();
        self.report_step(last, found);
        for command in self.running.drain(..).chain(self.waiting.drain(..)) {
            command.report(Some(Inexact::Lost), found);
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
            let from_host = |time: i64| time - to_host + offset - REACH;
            let start = |&(enqueued, floor): &(i64, Option<i64>)| {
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

    fn share_out(&mut self, count: usize, known: i64, found: &mut impl FnMut(Finding)) {
        let (offset, is_aligned) = (self.alignment.offset, self.is_aligned());
        let samples = std::mem::take(&mut self.samples);
        let mut waiting = std::mem::take(&mut self.waiting).into_iter().peekable();
        let previous = self.previous.take();
        for (index, sample) in samples[..count].iter().enumerate() {
            let before = samples[..index].last().or(previous.as_ref());
            let before = before.filter(|before| before.end == sample.start);
            let after = samples.get(index + 1).filter(|after| after.start == sample.end);
            let (from, to) = (sample.start - offset, sample.end - offset);
            for tally in self.running.iter_mut().filter_map(|command| command.tally.as_mut()) {
                tally.whole &= before.is_some();
            }
            while let Some(command) = waiting.next_if(|command| command.start < to) {
                // A change of offset may have moved its start just behind the previous sample's end.
                let slack = before.map_or(0, Sample::length);
                self.admit(command, from - slack, from, found);
            }
            let next_start = waiting.peek().map_or(i64::MAX, |command| command.start);
            let quiet = (self.quiet_since.unwrap_or(i64::MIN), next_start);
            Window { before, sample, after }.share(&mut self.running, quiet, offset);

            for Command { start, end, tally, .. } in &mut self.running {
                if let Some(tally) = tally {
                    tally.fills_sample |= *start <= from && to <= *end;
                }
            }
            for command in self.running.extract_if(.., |command| command.end <= to) {
                self.quiet_since = self.quiet_since.max(Some(command.end));
                let inexact = command.judge(self.interval, known - offset, is_aligned);
                command.report(inexact, found);
            }
            let step = self.steps.add(sample);
            self.report_step(step, found);
        }
        self.waiting = waiting.collect();
        self.samples = samples;
        self.previous = self.samples.drain(..count).next_back().or(previous);
    }

    /// Lets a command into the sample that begins at `from`. It is whole if it starts after `seen`.
    fn admit(
        &mut self,
        mut command: Command,
        seen: i64,
        from: i64,
        found: &mut impl FnMut(Finding),
    ) {
        let mut overlapped = self.quiet_since.is_some_and(|end| end > command.start);
        for other in self.running.iter_mut().filter(|other| other.overlaps(&command)) {
            overlapped = true;
            if let Some(tally) = &mut other.tally {
                tally.overlapped = true;
            }
        }
        if let Some(tally) = &mut command.tally {
            (tally.whole, tally.overlapped) = (command.start >= seen, overlapped);
        }
        if command.start < seen && command.end <= from {
            command.report(Some(Inexact::Lost), found);
        } else {
            self.running.push(command);
        }
    }

    fn report_step(&self, step: Option<Sample>, found: &mut impl FnMut(Finding)) {
        let shift = -self.alignment.offset;
        if let Some(step) = step.filter(|_| self.to_host.is_some()) {
            found(Finding::Step(Sample {
                start: step.start + shift,
                end: step.end + shift,
                ..step
            }));
        }
    }

    /// Joins old samples that no known command needs: they wait for a long or a blocked one.
    fn coarsen(&mut self) {
        let Some(newest) = self.samples.last().map(|sample| sample.end) else { return };
        let offset = self.alignment.offset;
        let mut commands = self.running.iter().chain(&self.waiting).peekable();
        let mut needed_until = i64::MIN;
        self.samples.dedup_by(|sample, kept| {
            while let Some(command) = commands.next_if(|c| c.start + offset - REACH < sample.end) {
                needed_until = needed_until.max(command.end + offset + REACH);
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

    /// `known` is the device time before which every other command has been seen.
    fn judge(&self, interval: i64, known: i64, is_aligned: bool) -> Option<Inexact> {
        let tally = self.tally.as_ref()?;
        let is_short = !tally.fills_sample || self.end - self.start < FEWEST_INTERVALS * interval;
        let faults = [
            (!tally.whole, Inexact::Lost),
            (tally.overlapped, Inexact::Overlapped),
            (is_short, Inexact::TooShort),
            (self.end > known, Inexact::MaybeOverlapped),
            (!is_aligned, Inexact::Unaligned),
        ];
        faults.into_iter().find(|fault| fault.0).map(|fault| fault.1)
    }

    fn report(self, inexact: Option<Inexact>, found: &mut impl FnMut(Finding)) {
        if let Some(Tally { mut counted, amounts, .. }) = self.tally {
            counted.fact.duration_ns = (self.end - self.start).unsigned_abs();
            found(Finding::Dispatch { time: self.end, counted, amounts, inexact });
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
