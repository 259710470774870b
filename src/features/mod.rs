//! The optional features. Each is one [`Observer`] in one module, and none knows of another.

mod call_log;
mod capture;
mod clkp;
mod counters;
mod dumps;
mod leaks;
mod registers;
mod sampling;
mod stacks;

use crate::state::Observer;
use clprof_options::Options;

/// The observers of the features that `options` turns on, in the order in which they are told things.
pub fn all(options: &Options) -> Vec<Box<dyn Observer>> {
    fn boxed(observer: Option<impl Observer + 'static>) -> Option<Box<dyn Observer>> {
        Some(Box::new(observer?))
    }
    let observers = [
        boxed(call_log::CallLog::new(options)),
        boxed(clkp::Clkp::new(options)),
        boxed(dumps::Dumps::new(options)),
        boxed(leaks::Leaks::new(options)),
        boxed(stacks::CallStacks::new(options)),
        boxed(registers::Registers::new(options)),
        // The reads around a captured launch must not fall among its counters.
        boxed(capture::Capture::new(options)),
        // Sampling comes before the counters, which count only the launches that are timed.
        boxed(sampling::Sampling::new(options)),
        boxed(counters::Counters::new(options)),
    ];
    observers.into_iter().flatten().collect()
}
