//! Builds that failed, each with its first error.

use crate::sources::SourceId;
use crate::{Analysis, Context, Report};
use clprof_format::read::{AnyFact, Event, Kind};
use clprof_format::schema::{Argument, ProgramId};
use serde::Serialize;
use std::io;

/// How many failed builds are kept. A tuner may try thousands of programs that do not build, and
/// the first few are enough to show why.
const MOST_BUILDS: usize = 20;
const LONGEST_LOG: usize = 16 << 10;

/// Builds that failed with the same first error.
#[derive(Clone, Debug, Serialize)]
pub struct FailedBuild {
    /// The process, program, options and log are those of the first such build.
    pub process: usize,
    pub program: Option<String>,
    pub options: String,
    pub call: String,
    /// The error's name.
    pub error: String,
    /// The first line of the log that reports an error.
    pub first_error: Option<String>,
    /// The beginning of the log.
    pub log: String,
    pub count: u64,
    #[serde(skip)]
    pub source: Option<SourceId>,
}

/// Whether this function builds, compiles or links.
pub fn is_build(function: &str) -> bool {
    matches!(function, "clBuildProgram" | "clCompileProgram" | "clLinkProgram")
}

#[derive(Default)]
pub struct FailedBuildAnalysis(Vec<FailedBuild>);

impl Analysis for FailedBuildAnalysis {
    type Output = Vec<FailedBuild>;

    #[inline]
    fn add(&mut self, event: &Event, context: &Context) {
        if let Kind::Call(call) = &event.kind
            && let Some(error) = call.error
            && is_build(event.name)
        {
            let log = event.arguments.get(Argument::Log).map(|log| log.text()).unwrap_or_default();
            self.failed(event, call.program, event.name, error, &log, context);
        } else if let Kind::Fact(AnyFact::AsyncBuild(build)) = event.kind
            && let Some(error) = &build.error
        {
            let log = build.log.as_deref().unwrap_or_default();
            self.failed(event, Some(ProgramId(build.program)), &build.call, error, log, context);
        }
    }

    fn snapshot(&self, _: &Context, _: &Report) -> io::Result<Vec<FailedBuild>> {
        Ok(self.0.clone())
    }
}

impl FailedBuildAnalysis {
    fn failed(
        &mut self,
        event: &Event,
        program: Option<ProgramId>,
        call: &str,
        error: &str,
        log: &str,
        context: &Context,
    ) {
        let first_error = first_error(log);
        let same =
            |known: &&mut FailedBuild| known.error == error && known.first_error == first_error;
        if let Some(known) = self.0.iter_mut().find(same) {
            known.count += 1;
        } else if self.0.len() < MOST_BUILDS {
            let known = program.and_then(|id| context.sources.program(event.process, id));
            let options =
                event.arguments.get(Argument::Options).map(|options| options.text().into_owned());
            self.0.push(FailedBuild {
                process: event.process,
                program: program.map(|id| id.to_string()),
                options: options.or_else(|| Some(known?.options.clone())).unwrap_or_default(),
                call: call.to_owned(),
                error: error.to_owned(),
                first_error,
                log: log[..log.floor_char_boundary(LONGEST_LOG)].to_owned(),
                count: 1,
                source: known.and_then(|known| known.sources.first().copied()),
            });
        }
    }
}

/// The first line that reports an error, or else the first line. Drivers compile a temporary file,
/// whose path is of no use and differs each time, so only its line and column stay.
fn first_error(log: &str) -> Option<String> {
    let mut lines = log.lines().map(str::trim).filter(|line| !line.is_empty());
    let with = |word: &str| lines.clone().find(|line| line.to_lowercase().contains(word));
    let line = with("error:").or_else(|| with("error")).or_else(|| lines.next())?;
    let words = line.split(' ').map(|word| match word.split_once(".cl:") {
        Some((path, place)) if path.contains("/tempfile") => format!("<source>:{place}"),
        _ => word.to_owned(),
    });
    Some(words.collect::<Vec<_>>().join(" "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_error_is_found_behind_warnings_and_headings() {
        let nvidia = "Device 0\n<kernel>:1:9: warning: unused variable 'error'\n<kernel>:2:5: error: expected ';'\n";
        assert_eq!(first_error(nvidia).unwrap(), "<kernel>:2:5: error: expected ';'");
        let pocl = "error: /home/me/.cache/pocl/kcache/tempfile_aB3xYz.cl:1:10: 'missing.h' file not found";
        assert_eq!(first_error(pocl).unwrap(), "error: <source>:1:10: 'missing.h' file not found");
        assert_eq!(first_error(" \n"), None);
    }
}
