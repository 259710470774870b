//! The child process of `clprof replay` and `clprof tune`.

use std::path::PathBuf;
use std::process::ExitCode;

/// Run a capture's kernel as the clprof that started this asks
#[derive(clap::Args)]
#[command(hide = true)]
pub struct Args {
    /// The capture
    capture: PathBuf,
    /// A folder for its headers
    scratch: PathBuf,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    clprof_replay::worker::serve(&args.capture, &args.scratch).map(|()| ExitCode::SUCCESS)
}
