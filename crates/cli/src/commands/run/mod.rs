//! `clprof run`: records a program and all that it starts into one trace.

pub(super) mod flags;

use clprof_launch::run::{load_settings, record, start_on_standby, summarise_followed};
use flags::Flags;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

/// Record a program and all that it starts, and print a summary
///
/// Each option is also a key of --config and a variable for the bare layer: --max-size is
/// CLPROF_MAX_SIZE. A flag beats a variable, which beats the file.
#[derive(clap::Args)]
pub struct Args {
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    #[arg(value_hint = clap::ValueHint::CommandWithArguments)]
    command: Vec<OsString>,

    /// Read options from this TOML file
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,

    #[command(flatten)]
    flags: Flags,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let flags = Vec::from_iter(args.flags.0.iter().map(|&(spec, _)| spec));
    let settings = load_settings(args.config.as_deref(), args.flags.0)?;
    if settings.options.standby {
        return start_on_standby(&settings, &flags, &args.command);
    }
    let mut run = record(&settings, &args.command)?;
    let (follower, captures) = (run.follower.take(), run.captures.take());
    Ok(run.finish(|trace| summarise_followed(trace, follower, captures, &settings.options)))
}
