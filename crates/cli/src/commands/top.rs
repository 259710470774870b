//! `clprof top`: a live view of a program, or of a process on standby.

use super::run::flags::Flags;
use clprof_launch::run::load_settings;
use clprof_launch::standby::load_options;
use clprof_options::{OPTIONS, Settings};
use clprof_top::{Preferences, Sort};
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

/// How much of the recording is kept for saving, unless `--max-size` says otherwise.
const DEFAULT_MAX_SIZE: &str = "32M";

/// The recording options that `clprof top` refuses, and so leaves out of its help.
const REFUSED: [&str; 5] = ["summary-only", "backend", "fail-on-leak", "standby", "inspect"];

/// Watch a running program: devices, kernels, transfers, memory and threads
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  clprof top -- ./app             Start a program and watch it
  clprof top 4711                 Watch a process that was started with 'clprof run --standby'
  clprof top 4711 >> app.log      Plain lines, once a second

Keys: q closes the view and leaves the program running, p pauses, s saves a trace of the last
stretch, b, l, m, x and n sort, and Tab types to the program.")]
#[command(mut_args = adapt)]
#[command(
    override_usage = "clprof top [OPTIONS] -- <PROGRAM>...\n       clprof top [OPTIONS] <PID>"
)]
pub struct Args {
    /// A process on standby
    #[arg(required_unless_present = "command", conflicts_with = "command", value_parser = pid)]
    pid: Option<u32>,

    /// The program and its arguments
    #[arg(last = true, value_name = "PROGRAM")]
    command: Vec<OsString>,

    /// How far back the figures reach
    #[arg(long, value_name = "TIME", default_value = "5s", value_parser = period)]
    window: Duration,

    /// The time between two updates
    #[arg(long, value_name = "TIME", default_value = "1s", value_parser = period)]
    interval: Duration,

    /// Order the kernels by this
    #[arg(long, value_name = "COLUMN", default_value = "busy", ignore_case = true)]
    sort: Sort,

    /// Read recording options from this TOML file
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,

    #[command(flatten)]
    flags: Flags,
}

/// Says what a recording option means here, where that differs from `clprof run`.
fn adapt(flag: clap::Arg) -> clap::Arg {
    match flag.get_id().as_str() {
        "output" => flag.help(
            "The trace that the key s saves; if this is given and the key is not used, it is saved \
             at the end [default: clprof-%n-%p.pftrace]",
        ),
        "max-size" => flag.help(format!(
            "How much of the newest recording is kept in memory for saving [default: {DEFAULT_MAX_SIZE}]"
        )),
        name if REFUSED.contains(&name) => flag.hide(true),
        _ => flag,
    }
}

fn pid(text: &str) -> Result<u32, String> {
    text.parse().map_err(|_| "it is not a process id; to start a program, put -- before it".into())
}

fn period(text: &str) -> Result<Duration, String> {
    let period = clprof_options::duration(text)?;
    let is_sensible = (Duration::from_millis(100)..=Duration::from_secs(3600)).contains(&period);
    if is_sensible { Ok(period) } else { Err("it must be between 100ms and 1h".into()) }
}

pub fn run(args: Args) -> anyhow::Result<ExitCode> {
    let (config, mut flags) = (args.config.as_deref(), args.flags.0);
    if Settings::load(config, std::env::vars_os(), flags.clone()).options.max_size.is_none() {
        let max_size = OPTIONS.iter().find(|spec| spec.name() == "max-size");
        flags.splice(0..0, max_size.map(|spec| (spec, DEFAULT_MAX_SIZE.into())));
    }
    let preferences = Preferences { window: args.window, interval: args.interval, sort: args.sort };
    match args.pid {
        Some(pid) => clprof_top::watch_process(pid, &load_options(config, flags)?, preferences),
        None => {
            clprof_top::watch_program(&load_settings(config, flags)?, &args.command, preferences)
        }
    }
}
