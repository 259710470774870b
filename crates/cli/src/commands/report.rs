//! `clprof report`

use crate::input;
use crate::output::Output;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

/// Summarise one or more traces
#[derive(clap::Args)]
pub struct Args {
    /// The traces, plain or gzipped
    #[arg(value_name = "TRACE", required = true)]
    traces: Vec<PathBuf>,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let mut out = Output::create(None, &args.traces)?;
    let mut events = 0u64;
    input::read_events(&args.traces, |_| events += 1)?;
    writeln!(out, "{events} events")?;
    out.finish()?;
    Ok(ExitCode::SUCCESS)
}
