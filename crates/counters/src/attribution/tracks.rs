//! Merges samples into the steps of counter tracks, because 20,000 points a second would make the
//! trace too large.

use crate::backend::Sample;

/// A sample starts a new step if a rate changes by this fraction of its highest value so far.
const CHANGE: f64 = 0.1;
/// A rate limit: after a burst of [`BURST`] steps, at most one step is made in this many
/// nanoseconds.
const MEAN_STEP: i64 = 1_000_000;
const BURST: i64 = 10_000;
const LONGEST_STEP: i64 = 1_000_000_000;

/// Merges consecutive samples with similar rates into steps. The total of each counter is
/// preserved.
#[derive(Debug, Default)]
pub struct Steps {
    open: Option<Sample>,
    highest: Vec<f64>,
    /// The state of the rate limit: before this time, a change of rate starts no new step.
    limited_until: i64,
}

impl Steps {
    /// Adds the next sample. If that starts a new step, returns the finished one.
    pub fn add(&mut self, sample: &Sample) -> Option<Sample> {
        let rate = |sample: &Sample, column: usize| sample.amounts[column] / sample.length() as f64;
        self.highest.resize(sample.amounts.len(), 0.0);
        for (column, highest) in self.highest.iter_mut().enumerate() {
            *highest = highest.max(rate(sample, column));
        }
        if let Some(step) = &mut self.open {
            let moved = |(column, highest): (usize, &f64)| {
                (rate(sample, column) - rate(step, column)).abs() > CHANGE * highest
            };
            let changed =
                self.limited_until <= sample.start && self.highest.iter().enumerate().any(moved);
            if !changed && step.end == sample.start && step.length() < LONGEST_STEP {
                super::absorb(step, sample);
                return None;
            }
        }
        self.limited_until = self.limited_until.max(sample.start - BURST * MEAN_STEP) + MEAN_STEP;
        self.open.replace(sample.clone())
    }

    /// Ends the last step.
    pub fn finish(&mut self) -> Option<Sample> {
        self.open.take()
    }
}
