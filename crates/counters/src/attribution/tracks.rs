//! Thins samples into the points of counter tracks: 20,000 a second would swamp the trace.

use crate::backend::Sample;

/// A sample starts a new step if a rate moves by this part of its highest value so far.
const CHANGE: f64 = 0.1;
/// Steps are at least this long on average, once a burst has used up [`BURST`] of them.
const MEAN_STEP: i64 = 1_000_000;
const BURST: i64 = 10_000;
const LONGEST_STEP: i64 = 1_000_000_000;

/// Joins samples of like rates into steps, which keep their total.
#[derive(Debug, Default)]
pub struct Steps {
    open: Option<Sample>,
    highest: Vec<f64>,
    /// The time at which all steps so far will have been paid for.
    paid: i64,
}

impl Steps {
    /// Takes the next sample, and returns the step that it ends.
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
            let changed = self.paid <= sample.start && self.highest.iter().enumerate().any(moved);
            if !changed && step.end == sample.start && step.length() < LONGEST_STEP {
                super::absorb(step, sample);
                return None;
            }
        }
        self.paid = self.paid.max(sample.start - BURST * MEAN_STEP) + MEAN_STEP;
        self.open.replace(sample.clone())
    }

    /// Ends the last step.
    pub fn finish(&mut self) -> Option<Sample> {
        self.open.take()
    }
}
