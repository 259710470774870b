//! `clprof diff`: what changed between two runs.

use crate::output::Output;
use clap::ValueEnum;
use clprof_analysis::tables::Group;
use clprof_analysis::{Query, Report, analyse};
use clprof_terminal::{self as terminal};
use clprof_text::counted;
use clprof_text::printable;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

/// Compare two runs: kernels, transfers, calls and peak memory
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  clprof diff old.pftrace new.pftrace                  What changed, beyond noise
  clprof diff --fail-above 30 old.pftrace new.pftrace  The same as a check for CI")]
pub struct Args {
    /// The trace to compare with
    old: PathBuf,
    /// The trace to judge
    new: PathBuf,
    /// Exit 1 if something grew by more than this, and noise cannot explain it
    #[arg(long, value_name = "PERCENT", value_parser = percent)]
    fail_above: Option<f64>,
    /// The format; by default that of the output's extension, or else text
    #[arg(short, long, ignore_case = true)]
    format: Option<Format>,
    /// Write to this file instead of standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Show every row, not only the changed and the largest
    #[arg(short, long)]
    all: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    Json,
}

fn percent(text: &str) -> Result<f64, &'static str> {
    let number = text.trim().trim_end_matches('%').trim_end().parse().ok();
    let valid = number.filter(|number: &f64| number.is_finite() && *number >= 0.0);
    valid.ok_or("give a percentage that is not negative, such as 30")
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let by_extension = || Format::from_str(args.output.as_ref()?.extension()?.to_str()?, true).ok();
    let format = args.format.or_else(by_extension).unwrap_or(Format::Text);
    let traces = [args.old, args.new];
    let mut out = Output::create(args.output.as_deref(), &traces)?;
    // A kernel's launches are alike only within one shape.
    let query = Query { group_by: vec![Group::Shape], ..Query::default() };
    let (old, new) = (analyse(&traces[..1], &query)?, analyse(&traces[1..], &query)?);

    let diff = clprof_analysis::diff::compare(&old, &new, args.fail_above, warnings(&old, &new));
    diff.warnings.iter().for_each(|warning| terminal::warn(printable(warning)));
    let style = out.style();
    let written = match format {
        Format::Text => {
            clprof_render::diff::write(&diff, args.all, &mut out, style).map_err(Into::into)
        }
        Format::Json => serde_json::to_writer_pretty(&mut out, &diff)
            .map_err(anyhow::Error::from)
            .and_then(|()| Ok(writeln!(out)?)),
    };
    let written = written.and_then(|()| out.finish());
    if let (Some(limit), count @ 1..) = (args.fail_above, diff.regressions.len() as u64) {
        let (what, names) = (counted(count, "regression"), diff.regressions.join(", "));
        terminal::say(format_args!("--fail-above {limit}: {what}: {}", printable(&names)));
        // The check counts even if nobody reads the output to its end.
        return match written {
            Err(error) if !crate::is_closed_pipe(&error) => Err(error),
            _ => Ok(ExitCode::FAILURE),
        };
    }
    written.map(|()| ExitCode::SUCCESS)
}

/// Whatever makes the comparison unfair.
fn warnings(old: &Report, new: &Report) -> Vec<String> {
    let own = |(side, report): (&str, &Report)| {
        let warnings = report.caveats.warnings.iter();
        warnings.map(|warning| format!("{side}: {warning}")).collect::<Vec<_>>()
    };
    let mut warnings: Vec<_> = [("old", old), ("new", new)].into_iter().flat_map(own).collect();
    let devices = |report: &Report| {
        let devices = report.processes.iter().flat_map(|process| &process.devices);
        devices.map(|device| device.name.clone()).collect::<std::collections::BTreeSet<_>>()
    };
    if devices(old) != devices(new) {
        warnings.push("the runs used different devices".into());
    }
    let options = |report: &Report| {
        let mut options = report.processes[0].options.clone();
        options.retain(|name, _| !["output", "quiet", "compress"].contains(&name.as_str()));
        options
    };
    if options(old) != options(new) {
        warnings.push("the runs were recorded with different options".into());
    }
    warnings
}
