//! Runs every analysis over the events of the traces, and assembles the report.

use crate::report::{Analyses, Context, Report};
use crate::selection::{Selection, Selector};
use crate::stacks::StackOptions;
use crate::suppressions::Suppressions;
use crate::{input, running, tables};
use anyhow::Context as _;
use clprof_format::read::{Event, Reader, Tail};
use std::io::Read;
use std::path::PathBuf;

/// The user's choices for a report: what to include, and how to group and sort it.
#[derive(Debug, Default)]
pub struct Query {
    /// What the tables are grouped by, besides the name.
    pub group_by: Vec<tables::Group>,
    /// The order of the rows.
    pub sort: tables::Sort,
    /// The leaks to ignore.
    pub suppressions: Suppressions,
    /// Whether to keep what only the HTML report shows, such as sources and allocations.
    pub pictures: bool,
    /// The part of the run to report on. Only [`analyse`] can apply it, as that reads the traces twice.
    pub selection: Selection,
    /// How many of each device's longest stretches of idle time to keep.
    pub idle_stretches: usize,
    pub stacks: StackOptions,
}

/// Receives events one by one, and can report at any time on those received so far.
pub struct Analyser<'a> {
    context: Context<'a>,
    analyses: Analyses,
}

impl<'a> Analyser<'a> {
    pub fn new(query: &'a Query) -> Self {
        Self { context: Context::new(query), analyses: Analyses::default() }
    }

    /// Takes the next event, in the order of the file.
    pub fn add(&mut self, event: &Event) {
        self.context.add(event);
        self.analyses.add(event, &self.context);
    }

    /// The report so far; more events may follow. `tails` says how each of the files ended.
    pub fn snapshot(&self, paths: &[PathBuf], tails: &[Tail]) -> anyhow::Result<Report> {
        self.analyses.snapshot(&self.context, paths, tails).context("cannot read a temporary file")
    }
}

/// Reads the traces and reports on them together.
pub fn analyse(paths: &[PathBuf], query: &Query) -> anyhow::Result<Report> {
    let mut analyser = Analyser::new(query);
    analyser.context.selector = Selector::prepare(paths, &query.selection)?;
    let mut reader = Reader::default();
    let tails = input::read_files(paths, |path, source| {
        let (first, now) = (analyser.context.processes.len(), running::time_if_being_written(path));
        let tail = reader.read(source, |event| analyser.add(event))?;
        now.inspect(|&now| analyser.context.processes.note_being_written(first, now));
        Ok(tail)
    })?;
    analyser.context.selector.check_not_empty(paths)?;
    analyser.snapshot(paths, &tails)
}

/// Reports on a trace that is not in a file. The report calls it `name`.
pub fn analyse_stream(source: impl Read, name: &str, query: &Query) -> anyhow::Result<Report> {
    let mut analyser = Analyser::new(query);
    let tail = Reader::default().read(source, |event| analyser.add(event))?;
    analyser.snapshot(&[name.into()], &[tail])
}
