//! `clprof attach`: records a process that is on standby.

use super::run::flags::AttachFlags;
use clprof_launch::standby::{Caller, attach, load_options};
use std::path::PathBuf;
use std::process::ExitCode;

/// Record a program that is on standby, and leave it running
///
/// Start the program with 'clprof run --standby', or with CLPROF_STANDBY=1 and the bare layer. This
/// records until Ctrl-C, the end of --duration or the program's end, and prints a summary. The
/// options of 'clprof run' that are not listed here must be given when the program starts.
#[derive(clap::Args)]
pub struct Args {
    /// The program's process id, or that of a script that started it
    pid: u32,

    /// Read options from this TOML file
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,

    /// For scripts: print the line 'attached' once recording is on, detach when standard input has
    /// a line or ends, and print no summary
    #[arg(long)]
    piped: bool,

    #[command(flatten)]
    flags: AttachFlags,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let options = load_options(args.config.as_deref(), args.flags.0)?;
    attach(args.pid, &options, if args.piped { Caller::Program } else { Caller::User })
}
