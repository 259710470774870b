//! Tells a change from noise, with one run on each side.
//!
//! Noise only ever adds time, and seldom to every launch. A real change moves the fastest launches
//! too. So each total is taken three ways, from the fastest few launches to all of them, and only
//! what all three show counts.

use crate::statistics::Statistics;
use std::array;

const WAYS: usize = 3;

/// How much durations vary between runs of one program.
#[derive(Clone, Copy)]
pub struct Noise {
    /// The shares of the fastest launches that stand for all.
    fastest: [f64; WAYS],
    /// A mean that moves by less has not moved.
    each_ns: f64,
    /// How far a single duration may be off, as a share of it. The mean of n is √n times better.
    single: f64,
    /// How far the mean of any number may be off.
    steady: f64,
    /// A total that moves by less has not moved.
    total_ns: f64,
}

/// For calls and CPU devices, which share their cores with all else that runs.
pub const SHARED: Noise =
    Noise { fastest: [0.05, 0.5, 1.0], each_ns: 20e3, single: 1.0, steady: 0.1, total_ns: 1e6 };

/// For any other device.
pub const DEDICATED: Noise =
    Noise { fastest: [0.9, 0.99, 1.0], each_ns: 1e3, single: 0.1, steady: 0.02, total_ns: 20e3 };

/// The launches of one name in one run.
#[derive(Clone, Copy, Default)]
pub struct Measure {
    pub count: u64,
    pub total_ns: u64,
    pub estimated: bool,
    /// The sum of the estimates' margins.
    margin_ns: f64,
    timed: f64,
    totals: [f64; WAYS],
}

impl Measure {
    /// Adds the launches of one shape.
    pub fn add(&mut self, stats: &Statistics, noise: Noise) {
        self.count = self.count.saturating_add(stats.count);
        self.total_ns = self.total_ns.saturating_add(stats.total_ns);
        self.estimated |= stats.estimated;
        self.margin_ns += stats.margin_ns.unwrap_or(0) as f64;
        self.timed += stats.timed as f64;
        for (total, share) in self.totals.iter_mut().zip(noise.fastest) {
            *total += match share < 1.0 {
                true => stats.count as f64 * mean_of_fastest(stats, share),
                false => stats.total_ns as f64,
            };
        }
    }
}

fn mean_of_fastest(stats: &Statistics, share: f64) -> f64 {
    let all: f64 = stats.tally.histogram().map(|(_, count)| count as f64).sum();
    let wanted = (all * share).max(1.0);
    let (mut left, mut sum) = (wanted, 0.0);
    for (ns, count) in stats.tally.histogram() {
        let taken = left.min(count as f64);
        (left, sum) = (left - taken, sum + taken * ns as f64);
    }
    sum / wanted
}

/// How one or more totals moved.
#[derive(Clone, Copy, Default)]
pub struct Shift {
    old: [f64; WAYS],
    new: [f64; WAYS],
    /// What noise may add to or take from the smaller side.
    noise_ns: [f64; WAYS],
}

impl Shift {
    pub fn between(old: &Measure, new: &Measure, noise: Noise) -> Self {
        let (old_count, new_count) = (old.count as f64, new.count as f64);
        let moved = array::from_fn(|way| {
            let each = old.totals[way] / old_count;
            let still = (new.totals[way] / new_count - each).abs() < noise.each_ns;
            if still { each * new_count } else { new.totals[way] }
        });
        let fewest = old.timed.min(new.timed).max(1.0);
        let share = (noise.single / fewest.sqrt()).max(noise.steady);
        let noise_ns = array::from_fn(|way| {
            share * old.totals[way].min(moved[way]) + old.margin_ns + new.margin_ns
        });
        Self { old: old.totals, new: moved, noise_ns }
    }

    pub fn add(&mut self, other: &Self) {
        for way in 0..WAYS {
            self.old[way] += other.old[way];
            self.new[way] += other.new[way];
            self.noise_ns[way] += other.noise_ns[way];
        }
    }

    /// The least change that all ways show, as a share of the old total; 0 if noise can explain it,
    /// or if it is under `least_ns`. It is infinite if there was nothing before.
    pub fn certain(&self, noise: Noise, least_ns: f64) -> f64 {
        let changes = (0..WAYS).map(|way| {
            let moved = self.new[way] - self.old[way];
            let real = moved.abs() > self.noise_ns[way].max(noise.total_ns).max(least_ns);
            if real { moved / self.old[way] } else { 0.0 }
        });
        let nearer_zero = |a: f64, b: f64| a.min(b).max(0.0) + a.max(b).min(0.0);
        changes.reduce(nearer_zero).unwrap_or(0.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::statistics::{Durations, ExactBudget};

    /// Each side is a list of how many launches took how many microseconds.
    fn certain(old: &[(u64, u64)], new: &[(u64, u64)], noise: Noise) -> f64 {
        let [old, new] = [old, new].map(|launches| {
            let (mut durations, mut measure) = (Durations::default(), Measure::default());
            for &(count, micros) in launches {
                (0..count)
                    .for_each(|_| durations.add(micros * 1000, 1, &mut ExactBudget::default()));
            }
            measure.add(&Statistics::of(&[&durations]), noise);
            measure
        });
        (Shift::between(&old, &new, noise).certain(noise, 0.0) * 10.0).round() / 10.0
    }

    #[test]
    fn slow_launches_among_fast_ones_are_noise_only_on_shared_cores() {
        let (old, new) = ([(100, 1000)], [(20, 1000), (80, 3000)]);
        assert_eq!((certain(&old, &new, SHARED), certain(&old, &new, DEDICATED)), (0.0, 1.6));
    }

    #[test]
    fn a_change_of_every_launch_counts_in_both_directions() {
        let (fast, slow) = ([(20, 1000)], [(20, 2000)]);
        assert_eq!((certain(&fast, &slow, SHARED), certain(&slow, &fast, SHARED)), (1.0, -0.5));
    }

    #[test]
    fn one_launch_proves_less_than_many() {
        assert_eq!(certain(&[(1, 10_000)], &[(1, 18_000)], SHARED), 0.0);
        assert_eq!(certain(&[(1, 10_000)], &[(1, 30_000)], SHARED), 2.0);
    }

    #[test]
    fn tiny_launches_count_by_their_number_alone() {
        assert_eq!(certain(&[(1000, 3)], &[(1000, 9)], SHARED), 0.0);
        assert_eq!(certain(&[(1000, 3)], &[(3000, 2)], SHARED), 2.0);
    }
}
