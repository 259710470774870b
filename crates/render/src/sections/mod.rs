//! The report's sections, which the text and the HTML both show.

mod advice;
mod buffers;
mod compilation;
mod counters;
mod faults;
mod inspections;
mod leaks;
mod memory;
mod processes;
mod sites;
mod sources;
mod telemetry;
mod time_split;
mod timings;
mod title;

pub use title::{devices, title};

use crate::Detail;
use crate::blocks::Block;
use clprof_analysis::Report;

/// One topic of the report. A section that has nothing to say is left out.
pub struct Section {
    /// Its heading in HTML. In a terminal, each table and list has its own.
    pub title: &'static str,
    pub place: Place,
    pub blocks: fn(&Report, Detail) -> Vec<Block>,
}

/// Where a section stands. A terminal keeps the order of [`SECTIONS`], because its last lines are
/// the ones in view; a page is read from the top.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Place {
    /// The page shows it before all those of the body.
    Conclusion,
    Body,
}

const fn section(
    title: &'static str,
    place: Place,
    blocks: fn(&Report, Detail) -> Vec<Block>,
) -> Section {
    Section { title, place, blocks }
}

/// Every section, in order.
pub const SECTIONS: &[Section] = &[
    section("Failed builds", Place::Conclusion, faults::failed_builds),
    section("Unfinished", Place::Conclusion, faults::unfinished),
    section("Kernels", Place::Body, timings::kernels),
    section("Transfers", Place::Body, timings::transfers),
    section("Calls", Place::Body, timings::calls),
    section("Ranges", Place::Body, timings::ranges),
    section("Buffers", Place::Body, buffers::section),
    section("Sites", Place::Body, sites::sites),
    section("Source lines", Place::Body, sites::source_lines),
    section("Flame graphs", Place::Body, sites::flame_graphs),
    section("Processes", Place::Body, processes::section),
    section("Hardware counters", Place::Body, counters::section),
    section("Resources", Place::Body, counters::resources),
    section("Telemetry", Place::Body, telemetry::section),
    section("Hottest lines", Place::Conclusion, inspections::section),
    section("Time split", Place::Conclusion, time_split::section),
    section("Host samples", Place::Conclusion, sites::host_samples),
    section("Compilation", Place::Body, compilation::section),
    section("Failures", Place::Body, faults::failures),
    section("Memory", Place::Body, memory::section),
    section("Leaks and objects", Place::Body, leaks::section),
    section("Advice", Place::Conclusion, advice::section),
    section("Sources", Place::Body, sources::section),
];
