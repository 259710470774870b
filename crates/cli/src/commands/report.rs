//! `clprof report`: the summary of traces, as text, JSON, CSV or HTML.

use crate::output::Output;
use crate::selection::SelectionArgs;
use crate::sites::SiteArgs;
use clprof_analysis::leak_check::LeakCheck;
use clprof_analysis::suppressions::Suppressions;
use clprof_analysis::tables::{Group, Sort};
use clprof_analysis::{Query, analyse};
use clprof_render::{Format, Request};
use clprof_terminal as terminal;
use clprof_text::printable;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;

/// Summarise one or more traces
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  clprof report app.pftrace                        The summary
  clprof report --by shape --sort max app.pftrace  The slowest launches, by their sizes
  clprof report -o app.html app.pftrace            One page with pictures
  clprof report rank*.pftrace                      Totals, and the spread between ranks")]
pub struct Args {
    /// The traces, plain or gzipped
    #[arg(value_name = "TRACE", required = true)]
    traces: Vec<PathBuf>,
    /// The format; by default that of the output's extension, or else text
    #[arg(short, long, ignore_case = true)]
    format: Option<Format>,
    /// Write to this file instead of standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Give a row to each name, or also to each of these; several may be given
    #[arg(long, visible_alias = "group-by", value_name = "GROUP", value_delimiter = ',')]
    #[arg(default_value = "name", ignore_case = true)]
    by: Vec<Group>,
    /// Order the rows by this; `device` is the device time of ranges
    #[arg(long, value_name = "COLUMN", default_value = "total", ignore_case = true)]
    sort: Sort,
    /// Keep only the first N rows of each table [default: up to 8 in text, 25 in HTML, else all]
    #[arg(long, value_name = "N")]
    top: Option<NonZeroUsize>,
    /// Show every row, whole stacks and each kernel's resources
    #[arg(short, long)]
    all: bool,
    /// Leaks to ignore: one pattern a line, sought in each frame's function, file and module
    #[arg(long, value_name = "FILE")]
    suppressions: Option<PathBuf>,
    /// Exit 1 if anything leaked, and 2 if that cannot be judged
    #[arg(long)]
    fail_on_leak: bool,
    #[command(flatten)]
    selection: SelectionArgs,
    #[command(flatten)]
    sites: SiteArgs,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let by_extension = || Format::of_path(args.output.as_ref()?);
    let format = args.format.or_else(by_extension).unwrap_or(Format::Text);
    let suppressions = Suppressions::load(args.suppressions.as_deref())?;
    let pictures = format == Format::Html;
    let query = Query {
        group_by: args.by,
        sort: args.sort,
        suppressions,
        pictures,
        selection: args.selection.into(),
        stacks: args.sites.into(),
        ..Query::default()
    };
    let inputs: Vec<_> = args.traces.iter().chain(&args.suppressions).cloned().collect();
    let mut out = Output::create(args.output.as_deref(), &inputs)?;

    let mut report = analyse(&args.traces, &query)?;
    if format != Format::Text || !out.is_stderr() {
        report.caveats.warnings.iter().for_each(|warning| terminal::warn(printable(warning)));
    }
    let request = Request { format, top: args.top.map(NonZeroUsize::get), all: args.all };
    let style = out.style();
    let written = request.write(&mut report, &mut out, style).and_then(|()| out.finish());
    let status = if args.fail_on_leak { LeakCheck::of(&report).announce() } else { 0 };
    match written {
        // The check counts even if nobody reads the report to its end.
        Err(error) if status == 0 || !crate::is_closed_pipe(&error) => Err(error),
        _ => Ok(ExitCode::from(status)),
    }
}
