//! The summary at the end of a run.

use clprof_analysis::leak_check::LeakCheck;
use clprof_analysis::suppressions::Suppressions;
use clprof_analysis::{Query, analyse};
use clprof_options::Options;
use clprof_terminal::{self as terminal, Style};
use clprof_text::printable;
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

/// Prints the summary of a trace on standard error, and returns the verdict of `--fail-on-leak`.
pub fn summarise(trace: &Path, options: &Options) -> anyhow::Result<ExitCode> {
    let suppressions = Suppressions::load(options.suppressions.as_deref())?;
    let report = analyse(&[trace.to_owned()], &Query { suppressions, ..Query::default() })?;
    if options.quiet {
        report.caveats.warnings.iter().for_each(|warning| terminal::warn(printable(warning)));
    } else {
        let mut text = b"\n".to_vec();
        clprof_render::text::summary(&report, &mut text, Style::of(&io::stderr()))?;
        // One write keeps the summaries of several ranks apart. A closed stderr changes no verdict.
        let _ = io::stderr().write_all(&text);
    }
    Ok(ExitCode::from(if options.fail_on_leak { LeakCheck::of(&report).announce() } else { 0 }))
}
