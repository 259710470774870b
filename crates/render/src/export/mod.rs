//! A trace's events as rows, and its programs as files. `docs/export.md` describes the columns.

mod calls;
mod commands;
mod counters;
mod memory;
mod programs;
mod sink;
mod stacks;

pub use crate::flame::Weight;

use anyhow::bail;
use clap::ValueEnum;
use clprof_analysis::selection::{Selection, read_selected};
use clprof_analysis::stacks::StackOptions;
use clprof_analysis::{Query, analyse};
use clprof_format::read::{AnyFact, Event, Kind};
use sink::Sink;
use std::io::Write;
use std::path::{Path, PathBuf};

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum What {
    /// Each call of the API
    Calls,
    /// Each kernel launch, transfer, marker and barrier
    Commands,
    /// Each hardware counter of each dispatch
    Counters,
    /// Each allocation
    Memory,
    /// Sources, IL, binaries and build options
    Programs,
    /// Folded stacks, for flame graphs
    Stacks,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Csv,
    /// JSON Lines: an object on each line
    #[value(alias = "json", alias = "ndjson")]
    Jsonl,
    /// For calls: in the manner of strace
    #[value(alias = "txt")]
    Text,
}

impl Format {
    /// The format that was given, or else the one that the output's extension names, or else CSV.
    pub fn choose(what: What, given: Option<Self>, output: Option<&Path>) -> anyhow::Result<Self> {
        let by_extension = || Self::from_str(output?.extension()?.to_str()?, true).ok();
        match (what, given) {
            (What::Programs, Some(_)) => {
                bail!("programs are written as the files that they were; leave out --format")
            }
            (What::Stacks, Some(_)) => {
                bail!("stacks are written as folded lines; leave out --format")
            }
            (What::Calls, _) => Ok(given.or_else(by_extension).unwrap_or(Self::Csv)),
            (_, Some(Self::Text)) => bail!("--format text is for --what calls; use csv or jsonl"),
            _ => Ok(given
                .or_else(by_extension)
                .filter(|&format| format != Self::Text)
                .unwrap_or(Self::Csv)),
        }
    }
}

/// The traces to export, and the part of them that is wanted. Each method gives the warnings that the
/// user should see.
#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub traces: &'a [PathBuf],
    pub selection: &'a Selection,
    pub stacks: &'a StackOptions,
}

/// Writes one whole file. Its path is relative to the folder of the export.
pub type StoreFile<'a> = &'a mut dyn FnMut(&Path, &[u8]) -> anyhow::Result<()>;

impl Source<'_> {
    /// Writes the rows of anything but programs and stacks.
    pub fn rows(
        self,
        what: What,
        format: Format,
        out: &mut dyn Write,
    ) -> anyhow::Result<Vec<String>> {
        match what {
            What::Calls if format == Format::Text => self.export(calls::Log(out)),
            What::Calls => self.export(calls::Rows(Sink::new(format, &calls::COLUMNS, out))),
            What::Commands => self.export(commands::Rows::new(
                Sink::new(format, &commands::columns(), out),
                self.stacks,
            )),
            What::Counters => {
                self.export(counters::Rows::new(Sink::new(format, &counters::COLUMNS, out)))
            }
            What::Memory => self
                .export(memory::Rows::new(Sink::new(format, &memory::COLUMNS, out), self.stacks)),
            What::Programs | What::Stacks => bail!("programs and stacks are not rows"),
        }
    }

    /// Writes folded stacks.
    pub fn folded(self, weight: Weight, out: &mut dyn Write) -> anyhow::Result<Vec<String>> {
        let query = Query {
            selection: self.selection.clone(),
            stacks: self.stacks.clone(),
            ..Query::default()
        };
        let report = analyse(self.traces, &query)?;
        let flag = if weight == Weight::Idle { "--host-samples" } else { "--stacks" };
        let if_empty = (!stacks::write(&report, weight, out)?)
            .then(|| format!("no stack has that weight; they are recorded with {flag}"));
        Ok(report.caveats.warnings.into_iter().chain(if_empty).collect())
    }

    /// Gives each part of each program to `store`.
    pub fn programs(self, store: StoreFile) -> anyhow::Result<Vec<String>> {
        self.export(programs::Files::new(store))
    }

    fn export<E: Exporter>(self, mut exporter: E) -> anyhow::Result<Vec<String>> {
        let (mut origins, mut any) = (Vec::new(), false);
        let mut warnings = read_selected(self.traces, self.selection, |event, is_selected| {
            if let Kind::Fact(AnyFact::Process(process)) = event.kind {
                let (index, start_ns) = (event.process as u64, event.start_ns);
                origins.push(Origin { index, pid: process.pid, start_ns });
            }
            match is_selected {
                true => any |= exporter.add(event, &origins[event.process])?,
                false => exporter.skip(event),
            }
            Ok(())
        })?;
        exporter.finish()?;
        warnings.extend(E::not_cut(self.selection).map(str::to_owned));
        if !any {
            let of_selection = || format!("{}, and so may {}", E::IF_EMPTY, self.selection.flags());
            warnings.push(if self.selection.is_all() {
                E::IF_EMPTY.to_owned()
            } else {
                of_selection()
            });
        }
        Ok(warnings)
    }
}

/// Turns events into one kind of output.
trait Exporter {
    /// What to say if the traces have nothing for it.
    const IF_EMPTY: &'static str;

    /// Takes a selected event, and says whether it was one to export.
    fn add(&mut self, event: &Event, process: &Origin) -> anyhow::Result<bool>;

    /// Takes an event that is not selected.
    fn skip(&mut self, _: &Event) {}

    fn finish(self) -> anyhow::Result<()>;

    /// What to say if a part of the selection does not apply to this output.
    fn not_cut(_: &Selection) -> Option<&'static str> {
        None
    }
}

/// The process that an event is from.
#[derive(Clone, Copy)]
struct Origin {
    /// Its number among all that were read. Pids may repeat between hosts.
    index: u64,
    pid: u32,
    start_ns: u64,
}

impl Origin {
    /// Makes an id of this process unique among all processes. The result stays exact as a double for
    /// the first 9,000 processes, which matters because pandas reads a column with gaps as doubles.
    fn unique(&self, id: u64) -> u64 {
        (self.index * 1_000_000_000_000).saturating_add(id)
    }
}

/// Joins names and values as `name=value, name=value`. There is no text for none.
fn named_values<'a>(
    values: impl Iterator<Item = (&'a str, impl std::fmt::Display)>,
) -> Option<String> {
    let values: Vec<_> = values.map(|(name, value)| format!("{name}={value}")).collect();
    (!values.is_empty()).then(|| values.join(", "))
}
