//! `clprof diff`: what changed between runs.

use super::format_of;
use crate::output::Output;
use crate::selection::SelectionArgs;
use clap::ValueEnum;
use clprof_analysis::diff::{Outcome, Request, Subject, compare};
use clprof_render::diff::{Format, gate_messages, write};
use clprof_terminal as terminal;
use clprof_text::printable;
use std::path::PathBuf;
use std::process::ExitCode;

/// Compare runs: kernels, transfers, calls, ranges, run time, idle time and peak memory
#[derive(clap::Args)]
#[command(override_usage = "clprof diff [OPTIONS] <OLD> <NEW>
       clprof diff [OPTIONS] --old <TRACE>... --new <TRACE>...")]
#[command(after_help = "\
Examples:
  clprof diff old.pftrace new.pftrace                                What changed, beyond noise
  clprof diff --fail-above 10 --old old*.pftrace --new new*.pftrace  A check for CI, with five runs a side

With --fail-above, the exit status is 1 for a regression or a new run that failed, and 2 for runs that
cannot be compared.")]
pub struct Args {
    /// The trace to compare with
    #[arg(value_name = "OLD", required_unless_present_any = ["old", "new"], conflicts_with_all = ["old", "new"])]
    one_old: Option<PathBuf>,
    /// The trace to judge
    #[arg(value_name = "NEW", required_unless_present_any = ["old", "new"])]
    one_new: Option<PathBuf>,
    /// Several runs to compare with, one trace each
    #[arg(long, value_name = "TRACE", num_args = 1.., requires = "new")]
    old: Vec<PathBuf>,
    /// Several runs to judge, one trace each
    #[arg(long, value_name = "TRACE", num_args = 1.., requires = "old")]
    new: Vec<PathBuf>,
    /// Exit 1 if something grew by more than this, and noise cannot explain it
    #[arg(long, value_name = "PERCENT", value_parser = percent)]
    fail_above: Option<f64>,
    /// What that limit applies to
    #[arg(long, value_name = "LIST", value_delimiter = ',', value_parser = subject, requires = "fail_above")]
    #[arg(default_value = "kernels,transfers,calls,memory", long_help = FAIL_ON_HELP)]
    fail_on: Vec<Subject>,
    /// Compare the counts and totals of attachments too, as each covers the same work
    #[arg(long)]
    same_work: bool,
    /// The format; by default that of the output's extension, or else text
    #[arg(short, long, ignore_case = true)]
    format: Option<Format>,
    /// Write to this file instead of standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Show every row, not only the changed and the largest
    #[arg(short, long)]
    all: bool,
    #[command(flatten)]
    selection: SelectionArgs,
}

const FAIL_ON_HELP: &str =
    "What that limit applies to: any of kernels, transfers, calls, memory, ranges and time";

fn percent(text: &str) -> Result<f64, &'static str> {
    let number = text.trim().trim_end_matches('%').trim_end().parse().ok();
    let valid = number.filter(|number: &f64| number.is_finite() && *number >= 0.0);
    valid.ok_or("give a percentage that is not negative, such as 30")
}

fn subject(text: &str) -> Result<Subject, &'static str> {
    Subject::from_str(text.trim(), true)
        .or(Err("give any of kernels, transfers, calls, memory, ranges and time"))
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let format = args.format.or_else(|| format_of(args.output.as_ref()?)).unwrap_or(Format::Text);
    let request = Request {
        old: args.one_old.into_iter().chain(args.old).collect(),
        new: args.one_new.into_iter().chain(args.new).collect(),
        selection: args.selection.into(),
        fail_above: args.fail_above,
        fail_on: args.fail_on,
        same_work: args.same_work,
    };
    let mut out =
        Output::create(args.output.as_deref(), &[&request.old[..], &request.new].concat())?;
    let diff = compare(&request)?;

    diff.warnings.iter().for_each(|warning| terminal::warn(printable(warning)));
    let style = out.style();
    let written = write(&diff, format, args.all, &mut out, style).and_then(|()| out.finish());
    gate_messages(&diff).iter().for_each(|message| terminal::say(printable(message)));
    let status = match diff.outcome() {
        Outcome::Passed => 0,
        Outcome::Failed => 1,
        Outcome::Refused => 2,
    };
    match written {
        // The check counts even if nobody reads the output to its end.
        Err(error) if status == 0 || !crate::is_closed_pipe(&error) => Err(error),
        _ => Ok(ExitCode::from(status)),
    }
}
