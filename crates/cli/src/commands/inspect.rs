//! `clprof inspect`: where the time goes inside a captured launch.

use super::format_of;
use super::replay::{Changes, Target};
use crate::output::Output;
use clap::ValueEnum;
use clprof_render::inspection::{html, text};
use clprof_replay::inspect::Plan;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

/// Show a captured launch's time by source line, and what limits it
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  clprof run --inspect -- ./app                      Record, then inspect the heaviest kernels
  clprof run --capture caps -- ./app                 Save the first launch of each kernel
  clprof inspect caps/blur-1.clcap                   Its source, with each line's share of time
  clprof inspect -o blur.html caps/blur-1.clcap      The same with assembly and a roofline
  clprof inspect --source fix.cl caps/blur-1.clcap   Did the change help?

NVIDIA's GPUs give lines, stall reasons, counters and findings. CPU devices give lines.
A capture holds code, which this runs with your rights. Inspect only those that you trust.")]
pub struct Args {
    /// On NVIDIA, also take these counters, by NVIDIA's names
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    counters: Vec<String>,
    /// NVIDIA's libcupti, or its folder; by default that of CLPROF_CUPTI
    #[arg(long, value_name = "PATH")]
    cupti: Option<PathBuf>,
    #[command(flatten)]
    changes: Changes,
    #[command(flatten)]
    target: Target,
    /// Show every line of a long source, and not only its hot regions
    #[arg(short, long)]
    all: bool,
    /// The format; by default that of the output's extension, or else text
    #[arg(short, long, ignore_case = true)]
    format: Option<Format>,
    /// Write to this file instead of standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    Json,
    Html,
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let format = args.format.or_else(|| format_of(args.output.as_ref()?)).unwrap_or(Format::Text);
    let inputs: Vec<_> =
        args.changes.source.iter().chain([&args.target.capture]).cloned().collect();
    let mut out = Output::create(args.output.as_deref(), &inputs)?;

    let counters = args.counters.iter().map(|name| name.trim().to_owned());
    let plan = Plan {
        changes: args.changes.plan()?,
        counters: counters.filter(|name| !name.is_empty()).collect(),
        cupti: args.cupti.or_else(|| {
            std::env::var_os("CLPROF_CUPTI").filter(|path| !path.is_empty()).map(PathBuf::from)
        }),
    };
    let inspection = clprof_replay::inspect::run(&args.target.setup(), &plan)?;
    let style = out.style();
    match format {
        Format::Text => text::write(&inspection, args.all, &mut out, style)?,
        Format::Json => writeln!(out, "{}", serde_json::to_string_pretty(&inspection)?)?,
        Format::Html => html::write(&inspection, args.all, &mut out)?,
    }
    out.finish()?;
    Ok(ExitCode::SUCCESS)
}
