//! Finds the offset between the device's timestamps and the sampler's.
//!
//! On NVIDIA the two lie tens of microseconds apart, differently in each run. The device falls idle
//! at a kernel's end stamp, and the busy part of a sample places that moment to within a
//! microsecond. It wakes some microseconds after a start stamp, so those edges are second best.

use super::Command;
use crate::backend::Sample;

/// How far the true offset may lie from the assumed one.
pub const REACH: i64 = 1_000_000;
const BUSY: f64 = 0.97;
const IDLE: f64 = 0.25;
/// How many kernels on each side propose offsets in one round.
const PROPOSERS: usize = 4;

/// How well the offset is known.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Lock {
    /// From the host's clock alone.
    #[default]
    None,
    /// From a kernel's start.
    Rough,
    /// From a kernel's end.
    Fine,
}

/// A device time plus `offset` is a sampler time.
#[derive(Clone, Copy, Debug, Default)]
pub struct Alignment {
    pub offset: i64,
    pub lock: Lock,
}

impl Alignment {
    /// Improves the offset from samples and every command that ran in them, both in order. Unless
    /// they are the `last`, the edge of a kernel near their end may be still to come.
    pub fn refine(&mut self, samples: &[Sample], commands: &[&Command], last: bool) {
        let Some(newest) = samples.last() else { return };
        let interval = newest.length();
        let certain = if last { i64::MAX } else { newest.start - interval - self.offset - REACH };
        let runs = runs(commands);
        let (rises, falls) = edges(samples);
        let (starts, ends) = lone_bounds(&runs, commands, 2 * interval);

        // A regular stream of launches offers many offsets. The true one explains most samples.
        let proposals = |bounds: &[i64], edges: &[i64]| -> Vec<i64> {
            let near = |&bound: &i64| {
                within(edges, bound + self.offset, REACH).iter().map(move |edge| edge - bound)
            };
            bounds.iter().filter(|&&bound| bound < certain).take(PROPOSERS).flat_map(near).collect()
        };
        let proposals = [proposals(&ends, &falls), proposals(&starts, &rises)].concat();
        let cost = |offset| mismatch(samples, &runs, offset);
        let scored = proposals.into_iter().map(|offset| (cost(offset), offset));
        let Some((least, best)) = scored.min_by(|a, b| a.0.total_cmp(&b.0)) else { return };
        let present = cost(self.offset);
        let is_better = match self.lock {
            Lock::None => least <= present + interval as f64,
            _ => least + (interval as f64) < present / 2.0,
        };
        if is_better {
            *self = Self { offset: best, lock: Lock::Rough };
        }

        let nearby = |&end: &i64| Some(within(&falls, end + self.offset, interval).first()? - end);
        let mut offsets: Vec<i64> = ends.iter().filter_map(nearby).collect();
        if self.lock != Lock::None && !offsets.is_empty() {
            let middle = offsets.len() / 2;
            *self = Self { offset: *offsets.select_nth_unstable(middle).1, lock: Lock::Fine };
        }
    }
}

fn within(times: &[i64], centre: i64, reach: i64) -> &[i64] {
    let index = |time| times.partition_point(|&other| other < time);
    &times[index(centre - reach)..index(centre + reach)]
}

/// The stretches in which some kernel ran.
fn runs(commands: &[&Command]) -> Vec<(i64, i64)> {
    let mut runs: Vec<(i64, i64)> = Vec::new();
    for command in commands.iter().filter(|command| command.is_kernel) {
        match runs.last_mut() {
            Some((_, end)) if command.start <= *end => *end = command.end.max(*end),
            _ => runs.push((command.start, command.end)),
        }
    }
    runs
}

/// The starts of runs that have no command in the `quiet` before, and the ends with none after.
fn lone_bounds(runs: &[(i64, i64)], commands: &[&Command], quiet: i64) -> (Vec<i64>, Vec<i64>) {
    let latest_ends: Vec<i64> = commands
        .iter()
        .scan(i64::MIN, |latest, command| {
            *latest = command.end.max(*latest);
            Some(*latest)
        })
        .collect();
    let is_quiet = |from: i64, to: i64| {
        let begun = commands.partition_point(|command| command.start < to);
        latest_ends[..begun].last().is_none_or(|&end| end <= from)
    };
    let starts = runs.iter().map(|run| run.0).filter(|&start| is_quiet(start - quiet, start));
    let ends = runs.iter().map(|run| run.1).filter(|&end| is_quiet(end, end + quiet));
    (starts.collect(), ends.collect())
}

/// The moments at which the device went from idle to busy, and from busy to idle.
fn edges(samples: &[Sample]) -> (Vec<i64>, Vec<i64>) {
    let (mut rises, mut falls) = (Vec::new(), Vec::new());
    for window in samples.windows(3) {
        let [before, busy, after] = [0, 1, 2].map(|index| window[index].busy.unwrap_or(0.0));
        let sample = &window[1];
        let busy_time = (busy * sample.length() as f64) as i64;
        if busy >= BUSY || window[0].end != sample.start || sample.end != window[2].start {
            continue;
        } else if before >= BUSY && after <= IDLE {
            falls.push(sample.start + busy_time);
        } else if before <= IDLE && after >= BUSY {
            rises.push(sample.end - busy_time);
        }
    }
    (rises, falls)
}

/// For how long the samples and the runs disagree on whether the device was busy.
fn mismatch(samples: &[Sample], mut runs: &[(i64, i64)], offset: i64) -> f64 {
    let disagreement = |sample: &Sample| {
        let (from, to) = (sample.start - offset, sample.end - offset);
        while runs.first().is_some_and(|run| run.1 <= from) {
            runs = &runs[1..];
        }
        let inside = runs.iter().take_while(|run| run.0 < to);
        let covered: i64 = inside.map(|run| run.1.min(to) - run.0.max(from)).sum();
        (sample.busy.unwrap_or(0.0) * sample.length() as f64 - covered as f64).abs()
    };
    samples.iter().map(disagreement).sum()
}
