//! `clprof counters`: what `--counters` can take on each device.

use std::path::PathBuf;
use std::process::ExitCode;

/// List the hardware counters of each device
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  clprof counters dram                           The counters with 'dram' in their name
  clprof run --counters memory,compute -- ./app  Take the presets for each dispatch")]
pub struct Args {
    /// List only the counters whose name contains this
    #[arg(value_name = "TEXT")]
    filter: Option<String>,
    /// NVIDIA's libcupti, or its folder
    #[arg(long, value_name = "PATH")]
    cupti: Option<PathBuf>,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    clprof_doctor::counters::print(&args.filter.unwrap_or_default(), args.cupti)?;
    Ok(ExitCode::SUCCESS)
}
