//! The time of some launches in one run, in the form in which runs are compared.
//!
//! "Launch" stands for a transfer, a call or a range too.

use super::noise::Noise;
use crate::statistics::Statistics;
use clprof_format::stats::Bucket;
use std::iter::Sum;
use std::ops::Range;

/// Three estimates of one total. Other work on the machine delays some launches by a lot, so the
/// first two are taken from launches that it has spared, and scaled up to all.
#[derive(Clone, Copy, Debug, Default)]
pub struct Totals {
    /// As if every launch were like the fastest ones.
    pub fastest: f64,
    /// As if every launch were like the typical ones.
    pub typical: f64,
    /// From all launches.
    pub all: f64,
}

impl Totals {
    fn combine(self, other: Self, operation: impl Fn(f64, f64) -> f64) -> Self {
        Self {
            fastest: operation(self.fastest, other.fastest),
            typical: operation(self.typical, other.typical),
            all: operation(self.all, other.all),
        }
    }
}

/// Launches whose durations a compilation inflated.
#[derive(Clone, Copy, Debug, Default)]
pub struct HeldUp {
    pub count: u64,
    pub total_ns: u64,
}

/// The launches of one row in one run. Measures add up.
#[derive(Clone, Copy, Debug, Default)]
pub struct Measure {
    pub count: u64,
    /// The total as the report gives it.
    pub total_ns: u64,
    pub estimated: bool,
    /// How many launches a compilation held up.
    pub held_up: u64,
    /// How many launches were timed and not held up. The estimates rest on these alone.
    pub usable: u64,
    pub totals: Totals,
    /// How far the totals may be off for a known reason, such as sampling.
    pub margin_ns: f64,
    /// How far `totals.all` may differ in another run, given the number of usable launches.
    pub scatter_ns: f64,
    /// The part of `totals.all` that is below the resolution of single launches.
    pub unresolved_ns: f64,
}

impl Measure {
    /// Measures launches that are alike: those of one variant and shape on one device.
    pub fn of(stats: &Statistics, held_up: HeldUp, noise: Noise) -> Self {
        let usable = stats.timed.saturating_sub(held_up.count);
        let counted = Self {
            count: stats.count,
            total_ns: stats.total_ns,
            estimated: stats.estimated,
            held_up: held_up.count,
            usable,
            ..Self::default()
        };
        if usable == 0 {
            return counted;
        }
        // The launches that were held up are taken to be the slowest.
        let others = stats.count.saturating_sub(held_up.count).max(1) as f64;
        let in_histogram: f64 = stats.tally.histogram().map(|bucket| bucket.count as f64).sum();
        let population = (in_histogram - held_up.count as f64).max(1.0);
        let count = stats.count as f64;
        let mean = stats.total_ns.saturating_sub(held_up.total_ns) as f64 / others;
        let like = |ranks| count * mean_of_ranks(stats, ranks).min(mean);
        let totals = Totals {
            fastest: like(noise.fastest_ranks(population)),
            typical: like(noise.typical_ranks(population)),
            all: count * mean,
        };
        // An estimate without an interval may be off by as much as it is large.
        let unknown_margin = if stats.estimated { stats.total_ns } else { 0 };
        Self {
            totals,
            margin_ns: stats.margin_ns.unwrap_or(unknown_margin) as f64,
            scatter_ns: totals.all * noise.scatter(usable),
            unresolved_ns: count * mean.min(noise.resolution_ns),
            ..counted
        }
    }

    /// Measures a time of which only the sum is known, such as that of the whole run.
    pub fn of_total(count: u64, total_ns: u64, noise: Noise) -> Self {
        let total = total_ns as f64;
        Self {
            count,
            total_ns,
            usable: count.min(1),
            totals: Totals { fastest: total, typical: total, all: total },
            scatter_ns: total * noise.scatter(1),
            ..Self::default()
        }
    }

    /// Whether the launches, if there are any, have a time that can be compared.
    pub fn can_be_judged(&self) -> bool {
        self.count == 0 || self.usable > 0
    }

    /// What `count` launches like these would measure.
    pub fn scaled_to(&self, count: u64) -> Self {
        let factor = count as f64 / self.count.max(1) as f64;
        Self {
            count,
            total_ns: (self.total_ns as f64 * factor) as u64,
            totals: self.totals.combine(self.totals, |total, _| total * factor),
            margin_ns: self.margin_ns * factor,
            scatter_ns: self.scatter_ns * factor,
            unresolved_ns: self.unresolved_ns * factor,
            ..*self
        }
    }

    pub fn add(&mut self, other: &Self) {
        *self = Self {
            count: self.count.saturating_add(other.count),
            total_ns: self.total_ns.saturating_add(other.total_ns),
            estimated: self.estimated || other.estimated,
            held_up: self.held_up.saturating_add(other.held_up),
            usable: self.usable.saturating_add(other.usable),
            totals: self.totals.combine(other.totals, |a, b| a + b),
            margin_ns: self.margin_ns + other.margin_ns,
            scatter_ns: self.scatter_ns + other.scatter_ns,
            unresolved_ns: self.unresolved_ns + other.unresolved_ns,
        };
    }
}

impl Sum for Measure {
    fn sum<I: Iterator<Item = Self>>(measures: I) -> Self {
        let mut sum = Self::default();
        measures.for_each(|measure| sum.add(&measure));
        sum
    }
}

/// The mean duration of the launches of these ranks, where rank 0 is the fastest.
fn mean_of_ranks(stats: &Statistics, ranks: Range<f64>) -> f64 {
    let (mut rank, mut sum) = (0.0, 0.0);
    for Bucket { ns, count } in stats.tally.histogram() {
        let next = rank + count as f64;
        sum += (next.min(ranks.end) - ranks.start.max(rank)).max(0.0) * ns as f64;
        rank = next;
    }
    sum / (ranks.end - ranks.start)
}

/// The run in the middle by some figure, or the lower of two there. There must be a run.
pub fn median_by<T: Copy>(runs: impl IntoIterator<Item = T>, figure: impl Fn(&T) -> f64) -> T {
    let mut runs = Vec::from_iter(runs);
    runs.sort_by(|a, b| figure(a).total_cmp(&figure(b)));
    runs[(runs.len() - 1) / 2]
}
