//! Finds the offset between the device's timestamps and the sampler's.
//!
//! On NVIDIA the two lie tens of microseconds apart, differently in each run. The device falls idle
//! at a kernel's end stamp, and the busy part of a sample places that moment to within a
//! microsecond. Start stamps are of no use: the driver may keep the device busy before one.

use super::Command;
use crate::backend::Sample;

/// How far the true offset may lie from the assumed one.
pub const REACH: i64 = 1_000_000;
/// A sample is wholly busy if it lacks less than this part. Sampling itself makes some activity.
const NOISE: f64 = 0.03;
/// Commands that are closer than this leave the device busy.
const SHORTEST_PAUSE: i64 = 3000;
/// How many falls propose offsets in one round.
const PROPOSERS: usize = 8;

/// A device time plus `offset` is a sampler time.
#[derive(Clone, Copy, Debug, Default)]
pub struct Alignment {
    pub offset: i64,
    /// Whether the offset comes from the samples, and not only from the host's clock.
    pub is_locked: bool,
}

impl Alignment {
    /// Improves the offset from samples and every command that ran in them, both in order. Unless
    /// they are the `last`, a fall near their end is left until what follows it can bear it out.
    pub fn refine(&mut self, samples: &[Sample], commands: &[&Command], last: bool) {
        let Some(newest) = samples.last() else { return };
        let interval = newest.length();
        let all = runs(commands.iter().copied());
        let kernels = runs(commands.iter().copied().filter(|command| command.is_kernel));
        let (falls, ends) = (falls(samples), clear_ends(&all, &kernels, 2 * interval));
        let offsets = |fall: i64, assumed: i64, reach: i64| {
            let index = |time| ends.partition_point(|&end| end + assumed < time);
            ends[index(fall - reach)..index(fall + reach)].iter().map(move |end| fall - end)
        };

        // A regular stream of launches offers many offsets. The true one explains most samples.
        let cost = |offset| mismatch(samples, &kernels, &all, offset);
        let certain = falls.iter().filter(|&&fall| last || fall < newest.start - REACH);
        let proposals = certain.map(|&fall| offsets(fall, self.offset, REACH).collect::<Vec<_>>());
        let proposals = proposals.filter(|offsets| !offsets.is_empty()).take(PROPOSERS).flatten();
        let scored = proposals.map(|offset| (cost(offset), offset));
        if let Some((least, offset)) = scored.min_by(|a, b| a.0.total_cmp(&b.0)) {
            let (present, margin) = (cost(self.offset), interval as f64);
            let bar = if self.is_locked { present / 2.0 - margin } else { present + margin };
            if least <= bar {
                *self = Self { offset, is_locked: true };
            }
        }

        let near = falls.iter().flat_map(|&fall| offsets(fall, self.offset, interval));
        let mut near: Vec<i64> = near.collect();
        if self.is_locked && !near.is_empty() {
            let middle = near.len() / 2;
            self.offset = *near.select_nth_unstable(middle).1;
        }
    }
}

type Run = (i64, i64);

/// The stretches in which some command ran.
fn runs<'a>(commands: impl Iterator<Item = &'a Command>) -> Vec<Run> {
    let mut runs: Vec<Run> = Vec::new();
    for command in commands {
        match runs.last_mut() {
            Some((_, end)) if command.start < *end + SHORTEST_PAUSE => *end = command.end.max(*end),
            _ => runs.push((command.start, command.end)),
        }
    }
    runs
}

/// The ends of kernels after which the device pauses, and has no other end within `room`.
fn clear_ends(all: &[Run], kernels: &[Run], room: i64) -> Vec<i64> {
    let is_clear = |&(start, end): &Run| {
        let Ok(index) = all.binary_search_by_key(&end, |run| run.1) else { return false };
        end - start >= room / 2 && all.get(index + 1).is_none_or(|next| next.1 - end >= room)
    };
    kernels.iter().filter(|run| is_clear(run)).map(|run| run.1).collect()
}

/// The moments at which the device fell idle. A pause that lies within one sample has no known
/// place in it, so only those that reach into the next count.
fn falls(samples: &[Sample]) -> Vec<i64> {
    let fall = |window: &[Sample]| {
        let [before, sample, after] = window else { return None };
        let is_full = |sample: &Sample| sample.busy.is_none_or(|busy| busy > 1.0 - NOISE);
        let touch = before.end == sample.start && sample.end == after.start;
        let busy = (sample.busy? * sample.length() as f64) as i64;
        (touch && is_full(before) && !is_full(sample) && !is_full(after))
            .then_some(sample.start + busy)
    };
    samples.windows(3).filter_map(fall).collect()
}

/// For how long the device was idle during a kernel, or busy outside any command. A transfer may
/// make it busy or not.
fn mismatch(samples: &[Sample], mut kernels: &[Run], mut all: &[Run], offset: i64) -> f64 {
    let disagreement = |sample: &Sample| {
        let (from, to) = (sample.start - offset, sample.end - offset);
        let length = sample.length() as f64;
        let busy = sample.busy.unwrap_or(0.0) * length;
        let (least, most) = (covered(&mut kernels, from, to), covered(&mut all, from, to));
        ((least - busy).max(busy - most) - NOISE * length).max(0.0)
    };
    samples.iter().map(disagreement).sum()
}

/// How much of a stretch the runs cover. Those before it are dropped.
fn covered(runs: &mut &[Run], from: i64, to: i64) -> f64 {
    while runs.first().is_some_and(|run| run.1 <= from) {
        *runs = &runs[1..];
    }
    let inside = runs.iter().take_while(|run| run.0 < to);
    inside.map(|run| run.1.min(to) - run.0.max(from)).sum::<i64>() as f64
}
