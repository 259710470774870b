//! The summary at the end of a run.

use super::follow::Follower;
use super::idle::FinishedTrace;
use super::inspect::{self, Captures};
use super::trace_file::TraceFile;
use clprof_analysis::leak_check::LeakCheck;
use clprof_analysis::suppressions::Suppressions;
use clprof_analysis::{Query, analyse};
use clprof_options::{Names, Options};
use clprof_render::idle_tracks::MOST_SLICES;
use clprof_terminal::{self as terminal, Style};
use clprof_text::printable;
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

fn query(options: &Options) -> anyhow::Result<Query> {
    let suppressions = Suppressions::load(options.suppressions.as_deref())?;
    Ok(Query { suppressions, idle_stretches: MOST_SLICES, ..Query::default() })
}

/// Begins the analysis of a trace that will only ever grow. A file that gets rewritten has a bounded
/// size, and is read once it is finished.
pub(super) fn follow(file: &TraceFile, options: &Options) -> Option<Follower> {
    let only_grows = file.is_file && options.max_size.is_none() && !options.summary_only;
    only_grows.then(|| Follower::start(&file.sink, query(options).ok()?))?
}

/// Adds the idle gaps to a trace, prints its summary on standard error, and returns the verdict of
/// `--fail-on-leak`.
pub fn summarise(trace: &Path, options: &Options) -> anyhow::Result<ExitCode> {
    summarise_followed(trace, None, None, options)
}

/// As [`summarise`], for a trace that `follower` has been analysing. It also inspects `captures`.
pub fn summarise_followed(
    trace: &Path,
    follower: Option<Follower>,
    captures: Option<Captures>,
    options: &Options,
) -> anyhow::Result<ExitCode> {
    let mut finished = FinishedTrace::open(trace);
    let mut report = match follower.and_then(Follower::report) {
        Some(report) => report,
        None => analyse(&[trace.to_owned()], &query(options)?)?,
    };
    if let Some(captures) = captures {
        inspect::add(&mut report, captures, trace, finished.as_mut(), options);
    }
    // Idle gaps are not added under `--names clkp`, because queries that were written for
    // opencl-kernel-profiler expect only its category.
    if let Some(finished) = finished.filter(|_| options.names == Names::Plain) {
        finished.add_idle_gaps(&report, options);
    }
    if options.quiet {
        report.caveats.warnings.iter().for_each(|warning| terminal::warn(printable(warning)));
    } else {
        let mut text = b"\n".to_vec();
        clprof_render::text::summary(&report, &mut text, Style::of(&io::stderr()))?;
        // A single write keeps the summaries of several MPI ranks from interleaving. An error is
        // ignored, so that a closed stderr does not change the exit status.
        let _ = io::stderr().write_all(&text);
    }
    Ok(ExitCode::from(if options.fail_on_leak { LeakCheck::of(&report).announce() } else { 0 }))
}
