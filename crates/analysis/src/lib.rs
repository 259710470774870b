//! Everything that a report says, gathered in one pass over the events.
//!
//! An [`Analyser`] gives each event to every [`Analysis`] that `report.rs` lists, and can make a
//! [`Report`] of what it has seen at any time.

#![forbid(unsafe_code)]
#![allow(missing_docs, reason = "most public items are JSON keys, which docs/report.md describes")]

pub mod activity;
pub mod advice;
pub mod allocations;
mod analyser;
pub mod buffers;
pub mod caveats;
pub mod counters;
pub mod diff;
pub mod failed_builds;
pub mod faults;
mod generations;
mod headline;
pub mod input;
pub mod inspections;
pub mod leak_check;
pub mod listings;
pub mod live;
pub mod names;
pub mod objects;
pub mod processes;
pub mod ranges;
mod report;
mod running;
pub mod selection;
mod shape;
pub mod sites;
pub mod sources;
pub mod stacks;
pub mod statistics;
pub mod suppressions;
pub mod symbols;
pub mod tables;
pub mod telemetry;
pub mod timeline;
pub mod variants;

pub use analyser::{Analyser, Query, analyse, analyse_stream};
pub use report::{Analysis, Context, Report};

/// A saturating sum, so that a damaged trace cannot cause an overflow.
pub fn sum(numbers: impl IntoIterator<Item = u64>) -> u64 {
    numbers.into_iter().fold(0, u64::saturating_add)
}

/// Adds to a total, saturating so that a damaged trace cannot cause an overflow.
#[inline]
pub fn grow(total: &mut u64, more: u64) {
    *total = total.saturating_add(more);
}
