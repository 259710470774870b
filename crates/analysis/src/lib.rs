//! Everything that a report says, gathered in one pass over the events.
//!
//! Each part has a collector with `add`, called for every event in the order of the file, and
//! `finish`, which gives its share of the [`Report`]. None keeps more than a bounded amount.

#![forbid(unsafe_code)]
#![allow(missing_docs, reason = "most public items are JSON keys, which docs/report.md describes")]

pub mod advice;
pub mod allocations;
pub mod caveats;
pub mod counters;
pub mod diff;
pub mod faults;
pub mod input;
pub mod names;
pub mod objects;
pub mod processes;
pub mod programs;
pub mod ranges;
pub mod statistics;
pub mod suppressions;
pub mod symbols;
pub mod tables;
pub mod timeline;

use crate::symbols::Symbols;
use anyhow::Context;
use clprof_format::read::{Event, Tail};
use serde::Serialize;
use std::path::PathBuf;

/// The version of the JSON. Keys are added without changing it.
const SCHEMA: u32 = 1;

/// What is wanted of the traces.
#[derive(Debug, Default)]
pub struct Query {
    /// What gets a row of its own, besides each name.
    pub group_by: Vec<tables::Group>,
    /// The order of the rows.
    pub sort: tables::Sort,
    /// The leaks to ignore.
    pub suppressions: suppressions::Suppressions,
    /// Whether to keep what only the HTML report shows: sources and allocations.
    pub pictures: bool,
}

/// What the traces say. Its serialisation is the JSON report.
#[derive(Debug, Serialize)]
pub struct Report {
    pub schema: u32,
    /// Whether every file is whole and every process reached an end of its own choosing.
    pub complete: bool,
    pub lost_records: u64,
    pub traces: Vec<String>,
    #[serde(flatten)]
    pub caveats: caveats::Caveats,
    /// Indexed by [`Event::process`].
    pub processes: Vec<processes::Process>,
    pub kernels: Vec<tables::Row>,
    pub transfers: Vec<tables::Row>,
    pub calls: Vec<tables::Row>,
    pub ranges: Vec<ranges::Range>,
    #[serde(flatten)]
    pub objects: objects::Objects,
    pub failures: Vec<faults::Failure>,
    pub unfinished: Vec<faults::Unfinished>,
    #[serde(flatten)]
    pub timeline: timeline::Timeline,
    pub advice: Vec<advice::Advice>,
    #[serde(skip)]
    pub programs: programs::Programs,
    #[serde(skip)]
    pub allocations: allocations::Allocations,
}

impl Report {
    /// Cuts each table of timings to its first rows.
    pub fn keep_first(&mut self, rows: usize) {
        for table in [&mut self.kernels, &mut self.transfers, &mut self.calls] {
            table.truncate(rows);
        }
        self.ranges.truncate(rows);
    }
}

/// Reads the traces and reports on them together.
pub fn analyse(paths: &[PathBuf], query: &Query) -> anyhow::Result<Report> {
    let mut analysis = Analysis::new(query);
    let tails = input::read_events(paths, |event| analysis.add(event))?;
    analysis.finish(paths, &tails)
}

/// All the collectors.
pub struct Analysis<'a> {
    query: &'a Query,
    processes: processes::Collector,
    tables: tables::Collector,
    ranges: ranges::Collector,
    objects: objects::Collector,
    faults: faults::Collector,
    timeline: timeline::Collector,
    advice: advice::Collector,
    programs: programs::Programs,
    allocations: allocations::Collector,
}

impl<'a> Analysis<'a> {
    pub fn new(query: &'a Query) -> Self {
        Self {
            query,
            processes: Default::default(),
            tables: tables::Collector::new(&query.group_by),
            ranges: Default::default(),
            objects: Default::default(),
            faults: Default::default(),
            timeline: Default::default(),
            advice: Default::default(),
            programs: Default::default(),
            allocations: Default::default(),
        }
    }

    pub fn add(&mut self, event: &Event) {
        self.processes.add(event);
        self.tables.add(event);
        self.ranges.add(event);
        self.objects.add(event);
        self.faults.add(event);
        self.timeline.add(event);
        self.advice.add(event);
        if self.query.pictures {
            self.programs.add(event);
            self.allocations.add(event);
        }
    }

    /// `tails` says how each of the files ended.
    pub fn finish(self, paths: &[PathBuf], tails: &[Tail]) -> anyhow::Result<Report> {
        let timeline = self.timeline.finish().context("cannot read a temporary file")?;
        let mut processes = self.processes.finish();
        let [kernels, transfers, calls] = self.tables.finish(&mut processes, self.query.sort);
        let objects =
            self.objects.finish(&mut processes, &self.query.suppressions, Symbols::default());
        let (failures, unfinished) = self.faults.finish(&processes);
        let mut report = Report {
            schema: SCHEMA,
            complete: tails.iter().all(|tail| *tail == Tail::Whole)
                && processes.iter().all(|process| process.complete),
            lost_records: sum(processes.iter().map(|process| process.lost_records)),
            traces: paths.iter().map(|path| path.display().to_string()).collect(),
            caveats: Default::default(),
            kernels,
            transfers,
            calls,
            ranges: self.ranges.finish(),
            allocations: self.allocations.finish(&processes, objects.memory.peak_process),
            objects,
            failures,
            unfinished,
            advice: self.advice.finish(&timeline),
            timeline,
            programs: self.programs,
            processes,
        };
        report.caveats = caveats::of(&report, paths, tails);
        Ok(report)
    }
}

/// A sum that no file can overflow.
pub fn sum(numbers: impl IntoIterator<Item = u64>) -> u64 {
    numbers.into_iter().fold(0, u64::saturating_add)
}

/// Adds to a total that no file can overflow.
pub fn grow(total: &mut u64, more: u64) {
    *total = total.saturating_add(more);
}
