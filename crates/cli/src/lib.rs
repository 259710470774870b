//! The `clprof` command: starts programs under the layer, and reads their traces.
//!
//! It is a library only so that tests, benchmarks and the fuzzer can reach inside.

#![allow(missing_docs, reason = "nothing here is a public API")]

pub mod commands;
mod selection;
mod sites;

pub use clprof_output as output;

use clap::Parser;
use std::io::{self, ErrorKind};
use std::process::ExitCode;

const ABOUT: &str = "\
A profiler for OpenCL programs on any vendor's device

Examples:
  clprof run -- ./app                    Record a program and print where its time went
  clprof run --leaks -- ./app            Also find the lines that leak OpenCL objects
  clprof attach 4711                     Record a program started by run --standby
  clprof top -- ./app                    Watch a program while it runs
  clprof report app.pftrace              Summarise a trace again
  clprof report -o app.html app.pftrace  The same with pictures, in one file
  clprof open app.pftrace                See the timeline in Perfetto
  clprof run --capture caps -- ./app     Save launches, to replay and tune them alone
  clprof run --inspect -- ./app          Also find the slow lines of the heaviest kernels";

const EXIT_STATUS: &str =
    "Exit status: 0 fine, 1 a requested check failed, 2 bad usage or unreadable input.";

#[derive(Parser)]
#[command(name = "clprof", version, about = ABOUT, after_help = EXIT_STATUS, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
}

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    match Cli::parse().command.run() {
        Ok(status) => status,
        Err(error) if is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            clprof_terminal::say(format_args!("{error:#}"));
            ExitCode::from(2)
        }
    }
}

/// A reader such as `head` has seen enough, which is no fault.
fn is_closed_pipe(error: &anyhow::Error) -> bool {
    let mut kinds =
        error.chain().filter_map(|cause| match cause.downcast_ref().map(csv::Error::kind) {
            Some(csv::ErrorKind::Io(error)) => Some(error.kind()),
            _ => (cause.downcast_ref().map(io::Error::kind))
                .or_else(|| cause.downcast_ref::<serde_json::Error>()?.io_error_kind()),
        });
    kinds.any(|kind| kind == ErrorKind::BrokenPipe)
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_flags_are_consistent() {
        <super::Cli as clap::CommandFactory>::command().debug_assert();
    }
}
