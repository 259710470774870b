//! `clprof export`: a trace's events as rows, and its programs as files.

mod calls;
mod commands;
mod counters;
mod memory;
mod programs;
mod sink;

use crate::output::Output;
use anyhow::bail;
use clprof_analysis::input;
use clprof_analysis::{caveats, processes};
use clprof_format::read::{AnyFact, Event, Kind};
use clprof_terminal as terminal;
use clprof_text::printable;
use sink::Sink;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

/// Write a trace's calls, commands, counters or allocations as rows, or its programs as files
#[derive(clap::Args)]
#[command(after_help = "Examples:
  clprof export --what commands -o commands.csv app.pftrace
  clprof export --what calls --format text app.pftrace | less
  clprof export --what programs -o sources app.pftrace")]
pub struct Args {
    /// What to export
    #[arg(long, value_enum, ignore_case = true)]
    what: What,
    /// [default: by the extension of --output, or else csv]
    #[arg(long, value_enum, ignore_case = true)]
    format: Option<Format>,
    /// The file, in place of standard output; for programs the folder, in place of the current one
    #[arg(short, long, value_name = "PATH")]
    output: Option<PathBuf>,
    /// The traces
    #[arg(required = true, value_name = "TRACE")]
    traces: Vec<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum What {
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
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Csv,
    /// JSON Lines: an object on each line
    #[value(alias = "json", alias = "ndjson")]
    Jsonl,
    /// For calls: in the manner of strace
    #[value(alias = "txt")]
    Text,
}

/// Turns events into one kind of output.
trait Exporter {
    /// What to say if the traces have nothing for it.
    const IF_EMPTY: &str;

    /// Returns whether the event was one to export.
    fn add(&mut self, event: &Event, process: &Origin) -> anyhow::Result<bool>;

    fn finish(self) -> anyhow::Result<()>;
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
    /// Makes an id of the process unique among all. For the first 9,000 processes it is exact in a
    /// double, which is what pandas makes of a column with gaps.
    fn unique(&self, id: u64) -> u64 {
        (self.index * 1_000_000_000_000).saturating_add(id)
    }
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let by_extension = || {
        let extension = args.output.as_ref()?.extension()?.to_str()?;
        clap::ValueEnum::from_str(extension, true).ok()
    };
    let format = args.format.or_else(by_extension).unwrap_or(Format::Csv);
    match (args.what, format) {
        (What::Programs, _) if args.format.is_some() => {
            bail!("programs are written as the files that they were; leave out --format")
        }
        (What::Programs, _) => {
            let folder = args.output.as_deref().unwrap_or(Path::new("."));
            args.export(programs::Files::new(folder, &args.traces))
        }
        (What::Calls, Format::Text) => args.export(calls::Log(args.open()?)),
        _ if args.format == Some(Format::Text) => {
            bail!("--format text is for --what calls; use csv or jsonl")
        }
        (What::Calls, _) => args.export(calls::Rows(args.sink(format, &calls::COLUMNS)?)),
        (What::Commands, _) => {
            args.export(commands::Rows::new(args.sink(format, &commands::columns())?))
        }
        (What::Counters, _) => {
            args.export(counters::Rows::new(args.sink(format, &counters::COLUMNS)?))
        }
        (What::Memory, _) => args.export(memory::Rows::new(args.sink(format, &memory::COLUMNS)?)),
    }?;
    Ok(ExitCode::SUCCESS)
}

impl Args {
    fn open(&self) -> anyhow::Result<Output> {
        Output::create(self.output.as_deref(), &self.traces)
    }

    fn sink(&self, format: Format, columns: &[&'static str]) -> anyhow::Result<Sink> {
        match format {
            Format::Jsonl => Ok(Sink::jsonl(columns, self.open()?)),
            _ => Sink::csv(columns, self.open()?),
        }
    }

    fn export<E: Exporter>(&self, mut exporter: E) -> anyhow::Result<()> {
        let (mut origins, mut any) = (Vec::new(), false);
        let mut processes = processes::Processes::default();
        let tails = input::try_read_events(&self.traces, |event| {
            processes.add(event);
            if let Kind::Fact(AnyFact::Process(process)) = event.kind {
                let (index, start_ns) = (event.process as u64, event.start_ns);
                origins.push(Origin { index, pid: process.pid, start_ns });
            }
            any |= exporter.add(event, &origins[event.process])?;
            Ok(())
        })?;
        exporter.finish()?;
        let processes = processes.labelled();
        for warning in caveats::of_recording(&processes, &self.traces, &tails) {
            terminal::warn(printable(&warning));
        }
        if processes.iter().any(|process| process.trimmed_ns.is_some()) {
            terminal::warn("--max-size removed the start of the recording, so rows are missing");
        }
        if !any {
            terminal::warn(E::IF_EMPTY);
        }
        Ok(())
    }
}

/// The arguments whose names start with `prefix`, as `name=value, name=value` without the prefix.
fn named_values(event: &Event, prefix: &str) -> Option<String> {
    let values = event.arguments.iter().filter_map(|argument| {
        Some(format!("{}={}", argument.name.strip_prefix(prefix)?, argument.value.text()))
    });
    Some(values.collect::<Vec<_>>().join(", ")).filter(|text| !text.is_empty())
}
