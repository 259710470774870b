//! `clprof replay`: runs a captured launch again.

use super::format_of;
use crate::output::Output;
use clap::ValueEnum;
use clprof_replay::replay::Plan;
use clprof_replay::tune::Sizes;
use clprof_replay::{Build, Checking, Setup, Source, TypeOverride, Via};
use clprof_terminal::Style;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

/// Run a captured launch again, check its outputs and time it
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  clprof run --capture caps -- ./app                Save the first launch of each kernel
  clprof replay caps/blur-1.clcap                   Check it and time it
  unzip -p caps/blur-1.clcap program-0.cl >blur.cl  Take its source out, to edit it
  clprof replay --source blur.cl caps/blur-1.clcap  Is the change faster, and still right?

To find bad accesses and races, replay on Oclgrind:
  OCL_ICD_VENDORS=/usr/lib/oclgrind/liboclgrind-rt-icd.so OCLGRIND_DATA_RACES=1 \\
    clprof replay --repeat 1 caps/blur-1.clcap
For reads of uninitialised memory, set OCLGRIND_UNINITIALIZED=1 and
OCLGRIND_BUILD_OPTIONS=-cl-opt-disable.

On NVIDIA's GPUs, its own tools work too, with the kernel's source lines:
  ncu --import-source yes clprof replay --via cuda caps/blur-1.clcap
  compute-sanitizer clprof replay --via cuda caps/blur-1.clcap

A capture holds code, which this runs with your rights. Replay only those that you trust.
Exit status: 0 the outputs match, 1 they differ or the launch crashed or hung, 2 bad input.")]
pub struct Args {
    /// Time and check this many launches; by default as many as fit in a second are timed
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    repeat: Option<u32>,
    /// With cuda, run the kernel's PTX through CUDA, where NVIDIA's tools can see it
    #[arg(long, value_name = "API", ignore_case = true, default_value = "opencl")]
    via: Api,
    #[command(flatten)]
    changes: Changes,
    #[command(flatten)]
    common: Common,
}

#[derive(Clone, Copy, ValueEnum)]
enum Api {
    Opencl,
    Cuda,
}

/// The changes to a launch that `replay` and `inspect` take.
#[derive(clap::Args)]
pub struct Changes {
    /// Build this source in place of the captured one
    #[arg(long, value_name = "FILE")]
    pub source: Option<PathBuf>,
    /// Add these build options; a -D replaces any other definition of its macro
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    options: Vec<String>,
    /// Leave out this one of the captured build options
    #[arg(long, value_name = "OPTION", allow_hyphen_values = true)]
    drop_option: Vec<String>,
    /// Launch with this local size, or with auto leave it to the driver
    #[arg(long, value_name = "X,Y,Z", value_parser = local_size)]
    local: Option<Size>,
    /// Launch with this global size
    #[arg(long, value_name = "X,Y,Z", value_parser = size)]
    global: Option<Size>,
}

impl Changes {
    pub fn plan(self) -> anyhow::Result<Plan> {
        let build = Build {
            source: self.source.as_deref().map(Source::read).transpose()?,
            dropped_options: self.drop_option,
            options: self.options.join(" "),
            ..Build::default()
        };
        Ok(Plan { build, local: self.local, global: self.global, ..Plan::default() })
    }
}

/// A work size. Under this name, clap takes it for one value and not for a list of them.
type Size = Vec<u64>;

fn size(text: &str) -> Result<Size, String> {
    let size = text.trim().parse::<Sizes>().and_then(|sizes| sizes.evaluate(&[]));
    size.map_err(|_| "expected up to three sizes above 0, such as 16,16".to_owned())
}

fn local_size(text: &str) -> Result<Size, String> {
    if text.trim().eq_ignore_ascii_case("auto") { Ok(Vec::new()) } else { size(text) }
}

/// What to run and where, for `replay`, `tune` and `inspect`.
#[derive(clap::Args)]
pub struct Target {
    /// A .clcap file from --capture
    pub capture: PathBuf,
    /// Run on this device, as 'clprof doctor' numbers them; by default on the capture's
    #[arg(long, value_name = "N")]
    device: Option<usize>,
    /// The relative error that floats may have; by default 1e-5, for double 1e-13 and for half
    /// 1e-2. With 0, every bit must match
    #[arg(long, value_name = "ERROR", value_parser = tolerance)]
    tolerance: Option<f64>,
    /// Compare an argument, given by index or name, as this type: for a kernel that takes floats
    /// as uchar*
    #[arg(long = "type", value_name = "ARGUMENT=TYPE")]
    types: Vec<TypeOverride>,
    /// Stop a launch that takes longer than this; by default 60s, and for a candidate of tune ten
    /// times as long as the original, but at least 10s
    #[arg(long, value_name = "TIME", value_parser = time)]
    timeout: Option<Duration>,
}

/// The arguments that `replay` and `tune` share.
#[derive(clap::Args)]
pub struct Common {
    #[command(flatten)]
    target: Target,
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
}

fn tolerance(text: &str) -> Result<f64, &'static str> {
    let number =
        text.trim().parse().ok().filter(|number: &f64| number.is_finite() && *number >= 0.0);
    number.ok_or("expected a number that is not negative, such as 1e-3")
}

/// A duration above zero.
pub fn time(text: &str) -> Result<Duration, String> {
    Some(clprof_options::duration(text.trim())?)
        .filter(|time| !time.is_zero())
        .ok_or("it must be above zero".into())
}

impl Target {
    pub fn setup(&self) -> Setup {
        let checking = Checking { tolerance: self.tolerance, types: self.types.clone() };
        Setup {
            capture: self.capture.clone(),
            device: self.device,
            checking,
            timeout: self.timeout,
        }
    }
}

impl Common {
    pub fn setup(&self) -> Setup {
        self.target.setup()
    }

    /// Opens the output, which must be neither the capture nor `other_input`.
    pub fn output(&self, other_input: Option<PathBuf>) -> anyhow::Result<Output> {
        let inputs: Vec<_> = other_input.into_iter().chain([self.target.capture.clone()]).collect();
        Output::create(self.output.as_deref(), &inputs)
    }

    /// Writes a report as JSON, or by `text`.
    pub fn write(
        &self,
        mut out: Output,
        report: &impl serde::Serialize,
        text: impl FnOnce(&mut dyn Write, Style) -> io::Result<()>,
    ) -> anyhow::Result<()> {
        let style = out.style();
        match self.format.or_else(|| format_of(self.output.as_ref()?)).unwrap_or(Format::Text) {
            Format::Text => text(&mut out, style)?,
            Format::Json => writeln!(out, "{}", serde_json::to_string_pretty(report)?)?,
        }
        out.finish()
    }
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let out = args.common.output(args.changes.source.clone())?;
    let mut plan = Plan { repeat: args.repeat, ..args.changes.plan()? };
    if let Api::Cuda = args.via {
        (plan.build.via, plan.build.marks_lines) = (Via::Cuda, true);
    }
    let report = clprof_replay::replay::run(&args.common.setup(), &plan)?;
    match args
        .common
        .write(out, &report, |out, style| clprof_replay::text::replay(&report, out, style))
    {
        // The check counts even if nobody reads the output to its end.
        Err(error) if !crate::is_closed_pipe(&error) => Err(error),
        _ => Ok(if report.matches() { ExitCode::SUCCESS } else { ExitCode::FAILURE }),
    }
}
