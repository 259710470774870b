//! `clprof run`: records a program and all that it starts into one trace.

mod flags;

use super::report;
use anyhow::{Context, Result, bail};
use clprof_launch::attach;
use clprof_launch::recorder::Recorder;
use clprof_launch::supervisor;
use clprof_options::{Backend, OPTIONS, Options, OutputName, Settings};
use clprof_os::child::HeldSignals;
use clprof_os::process;
use clprof_terminal as terminal;
use clprof_text::printable;
use clprof_writer::sink::FileSink;
use flags::Flags;
use std::ffi::OsString;
use std::io::ErrorKind;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, ExitStatus};
use std::sync::Arc;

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

pub fn run(args: Args) -> Result<ExitCode> {
    let settings = Settings::load(args.config.as_deref(), std::env::vars_os(), args.flags.0);
    settings.unknown.iter().for_each(terminal::warn);
    if !settings.errors.is_empty() {
        bail!("{}", settings.errors.join("\nclprof: "));
    }
    let options = &settings.options;
    let mut command = Command::new(&args.command[0]);
    command.args(&args.command[1..]);
    clprof_os::child::start_alike(&mut command);
    pass_on(&settings, &mut command)?;
    let attachment = attach::prepare(&mut command)?;
    // Before any thread starts, so that every one of them has the signals blocked.
    let signals = HeldSignals::hold(supervisor::signals(options), &mut command);
    check(options)?;

    let name = Path::new(&args.command[0]).file_name().unwrap_or_default().to_string_lossy();
    let path = |pid| {
        let (host, rank) = (&process::host(), process::mpi_rank());
        options.output.expand(&OutputName { program: &name, pid, host, rank })
    };
    let open = |pid| FileSink::open(&path(pid), options, &[]).map(Arc::new);
    let mut recorder = Recorder::new(options, &mut command)?;
    // The program's pid is not known yet, but a bad path must be refused before it starts.
    let own_pid = std::process::id();
    let mut sink = (options.backend == Backend::File).then(|| open(own_pid)).transpose()?;

    if let Some(sink) = sink.as_ref().filter(|sink| options.fail_on_leak && !sink.is_file()) {
        bail!(
            "--fail-on-leak reads the trace back, so {} must be an ordinary file",
            sink.path().display()
        );
    }
    clprof_os::child::adopt_orphans();
    let pid = match command.spawn() {
        Ok(child) => child.id(),
        Err(error) => {
            sink.inspect(|sink| sink.discard_if_unused());
            terminal::say(printable(&format!("cannot run {}: {error}", args.command[0].display())));
            return Ok(ExitCode::from(if error.kind() == ErrorKind::NotFound { 127 } else { 126 }));
        }
    };
    if let Some(sink) = &mut sink {
        if path(pid) != path(own_pid)
            && let Ok(named_after_program) = open(pid)
        {
            std::mem::replace(sink, named_after_program).discard_if_unused();
        }
        recorder.start(sink.clone());
    }
    let status = supervisor::supervise(pid, &signals, &recorder, options);
    let processes = recorder.finish();
    drop(signals);

    let verdict = match sink {
        Some(sink) if processes == 0 => {
            sink.discard_if_unused();
            terminal::say(format_args!(
                "nothing was recorded: {}",
                attachment.why_nothing_was_recorded()
            ));
            ExitCode::SUCCESS
        }
        Some(sink) if sink.is_file() => summarise(sink.path(), options),
        _ => ExitCode::SUCCESS,
    };
    drop(attachment);
    Ok(end_as(status, verdict))
}

/// Refuses now what would only fail once the program has run.
fn check(options: &Options) -> Result<()> {
    options.suppressions.as_deref().map(report::check_suppressions).transpose()?;
    if let Some(folder) = &options.dump_programs {
        std::fs::create_dir_all(folder)
            .with_context(|| format!("cannot dump programs to {}", folder.display()))?;
    }
    if let Some(groups) = &options.counters {
        clprof_counters::check(groups, options.cupti.as_deref()).map_err(anyhow::Error::msg)?;
    }
    Ok(())
}

/// Gives the layer the options as variables, in place of those that they came from.
fn pass_on(settings: &Settings, command: &mut Command) -> Result<()> {
    let others = ["CLPROF_CONFIG", "CLKP_TRACE_DEST", "CLKP_TRACE_MAX_SIZE", "CLKP_KERNEL_DIR"];
    for variable in OPTIONS.iter().map(|spec| spec.variable()).chain(others.map(String::from)) {
        command.env_remove(variable);
    }
    // A process that cannot reach us, such as one on another host, writes a trace of the default name.
    for (spec, value) in settings.given().filter(|(spec, _)| spec.name() != "output") {
        let is_path = spec.is_path() && !value.is_empty();
        command.env(
            spec.variable(),
            if is_path { std::path::absolute(value)?.into() } else { value.to_owned() },
        );
    }
    Ok(())
}

/// A summary that fails must not hide how the program ended, unless it was to judge leaks.
fn summarise(trace: &Path, options: &Options) -> ExitCode {
    report::after_run(trace, options).unwrap_or_else(|error| {
        terminal::say(format_args!("{error:#}"));
        ExitCode::from(if options.fail_on_leak { 2 } else { 0 })
    })
}

fn end_as(program: ExitStatus, verdict: ExitCode) -> ExitCode {
    match (program.signal(), program.code()) {
        (Some(signal), _) => clprof_os::child::die_of(signal),
        (_, Some(code @ 1..)) => ExitCode::from(code as u8),
        _ => verdict,
    }
}
