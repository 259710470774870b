//! `clprof tune`: searches for a faster form of a captured launch.

use super::replay::{Common, time};
use clprof_replay::tune::{Macro, Plan, Sizes};
use std::process::ExitCode;
use std::time::Duration;

/// Find the fastest local size and build options that give a captured launch's outputs
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  clprof tune caps/blur-1.clcap                             Try the local sizes
  clprof tune --options -cl-mad-enable caps/blur-1.clcap    Also with and without an option
  clprof tune --define TILE=8,16,32 --local TILE,TILE caps/mul-1.clcap
                                                            Try a macro that the size must follow

A capture holds code, which this runs with your rights. Tune only those that you trust.")]
pub struct Args {
    /// Try these values of a macro, in place of any other definition of it
    #[arg(short = 'D', long = "define", value_name = "NAME=A,B,C")]
    macros: Vec<Macro>,
    /// Try with and without these build options
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    options: Vec<String>,
    /// Try only the local sizes given so. Each may multiply and divide numbers and tuned macros
    #[arg(long = "local", value_name = "X,Y,Z")]
    locals: Vec<Sizes>,
    /// The global size, if it depends on tuned macros, such as '1024*THREADS/TILE,64'
    #[arg(long, value_name = "X,Y,Z")]
    global: Option<Sizes>,
    /// How long to search
    #[arg(long, value_name = "TIME", default_value = "60s", value_parser = time)]
    budget: Duration,
    /// Compile this many candidates at once; by default up to 8, as cores and memory allow
    #[arg(short, long, value_name = "N", value_parser = clap::value_parser!(u8).range(1..))]
    jobs: Option<u8>,
    /// Show every candidate, not only the finalists
    #[arg(short, long)]
    all: bool,
    #[command(flatten)]
    common: Common,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let Args { macros, options, locals, global, budget, jobs, all, common } = args;
    let out = common.output(None)?;
    let report = clprof_replay::tune::run(
        &common.setup(),
        &Plan { macros, options, locals, global, budget, jobs: jobs.map(usize::from) },
    )?;
    common.write(out, &report, |out, style| clprof_replay::text::tune(&report, all, out, style))?;
    Ok(ExitCode::SUCCESS)
}
