//! `clprof report`, and the summary at the end of `clprof run`.

use crate::output::Output;
use clprof_analysis::leak_check::LeakCheck;
use clprof_analysis::suppressions::Suppressions;
use clprof_analysis::tables::{Group, Sort};
use clprof_analysis::{Query, Report, analyse};
use clprof_options::Options;
use clprof_render::{self as render, Format, Request};
use clprof_terminal::{self as terminal, Style};
use clprof_text::counted;
use clprof_text::printable;
use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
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
    /// Exit 1 if anything leaked
    #[arg(long)]
    fail_on_leak: bool,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let by_extension = || Format::of_path(args.output.as_ref()?);
    let format = args.format.or_else(by_extension).unwrap_or(Format::Text);
    let suppressions = Suppressions::load(args.suppressions.as_deref())?;
    let pictures = format == Format::Html;
    let query = Query { group_by: args.by, sort: args.sort, suppressions, pictures };
    let inputs: Vec<_> = args.traces.iter().chain(&args.suppressions).cloned().collect();
    let mut out = Output::create(args.output.as_deref(), &inputs)?;

    let mut report = analyse(&args.traces, &query)?;
    if format != Format::Text || !out.is_stderr() {
        warn(&report);
    }
    let request = Request { format, top: args.top.map(NonZeroUsize::get), all: args.all };
    let style = out.style();
    let written = request.write(&mut report, &mut out, style).and_then(|()| out.finish());
    let failed = args.fail_on_leak && leaks_fail(&report);
    match written {
        // The check counts even if nobody reads the report to its end.
        Err(error) if !(failed && crate::is_closed_pipe(&error)) => Err(error),
        _ => Ok(ExitCode::from(u8::from(failed))),
    }
}

/// Prints the summary of a trace on stderr. It gives 1 if `--fail-on-leak` found a leak.
pub fn after_run(trace: &Path, options: &Options) -> anyhow::Result<ExitCode> {
    let suppressions = Suppressions::load(options.suppressions.as_deref())?;
    let report = analyse(&[trace.to_owned()], &Query { suppressions, ..Query::default() })?;
    if options.quiet {
        warn(&report);
    } else {
        let mut text = b"\n".to_vec();
        render::text::summary(&report, &mut text, Style::of(&io::stderr()))?;
        // One write keeps the summaries of several ranks apart. A closed stderr changes no verdict.
        let _ = io::stderr().write_all(&text);
    }
    Ok(ExitCode::from(u8::from(options.fail_on_leak && leaks_fail(&report))))
}

/// Refuses a bad file of suppressions, so that `clprof run` can do so before it starts the program.
pub fn check_suppressions(path: &Path) -> anyhow::Result<()> {
    Suppressions::load(Some(path)).map(drop)
}

fn warn(report: &Report) {
    report.caveats.warnings.iter().for_each(|warning| terminal::warn(printable(warning)));
}

/// Whether `--fail-on-leak` fails. It says why, and what it could not judge.
fn leaks_fail(report: &Report) -> bool {
    let LeakCheck { leaked, warning } = LeakCheck::of(report);
    warning.inspect(|warning| terminal::warn(format_args!("--fail-on-leak {warning}")));
    if leaked > 0 {
        terminal::say(format_args!("--fail-on-leak: {} leaked", counted(leaked, "object")));
    }
    leaked > 0
}
