//! `clprof attach`: records a process that is on standby, and leaves it running.

mod target;
mod watched;

pub use crate::recorder::{Attached, Parting};
pub use target::Target;
pub use watched::attach_watched;

use crate::run::{TraceFile, check_settings, summarise};
use anyhow::{Context, Result, bail};
use clprof_options::{OPTIONS, Options, Settings, Spec};
use clprof_os::held_signals::HeldSignals;
use clprof_os::signal;
use clprof_terminal as terminal;
use clprof_text::{duration, printable};
use libc::{SIGHUP, SIGINT, SIGTERM, SIGURG};
use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::path::Path;
use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

/// How late the end of the recorded process is noticed.
const LONGEST_SLEEP: Duration = Duration::from_millis(50);

/// Set once standard input has something to read, or has ended.
static HAS_INPUT: AtomicBool = AtomicBool::new(false);

/// Who tells `clprof attach` when to detach, besides `--duration` and signals.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Caller {
    /// A user, who gets messages and a summary.
    User,
    /// A program, which reads the line `attached` from standard output and then uses standard input.
    Program,
}

/// Reads the options of an attachment from the file `config`, the environment and `flags`. A flag that
/// cannot be chosen at attach time is an error. Such a key or variable is meant for the program, and
/// is left out.
pub fn load_options(
    config: Option<&Path>,
    flags: impl IntoIterator<Item = (&'static Spec, OsString)>,
) -> Result<Options> {
    let mut flags = Vec::from_iter(flags);
    if let Some((spec, _)) = flags.iter().find(|(spec, _)| !spec.is_chosen_at_attach()) {
        let name = spec.name();
        match Options::why_not_on_standby(&name) {
            Some(why) => bail!("--{name} cannot be used with a program on standby: {why}"),
            None => bail!(
                "--{name} cannot be chosen at attach time; give it when the program starts, as in \
                 'clprof run --standby --{name} ...'"
            ),
        }
    }
    // An empty value puts an option back to its default.
    let of_program = OPTIONS.iter().filter(|spec| !spec.is_chosen_at_attach());
    flags.extend(of_program.map(|spec| (spec, OsString::new())));
    let Settings { options, .. } = crate::run::load_settings(config, flags)?;
    Ok(options.chosen_at_attach())
}

/// Records the process until it is time to detach, and returns the exit status of `clprof`.
pub fn attach(pid: u32, options: &Options, caller: Caller) -> Result<ExitCode> {
    check_settings(options)?;
    let target = Target::find(pid)?;
    let file =
        TraceFile::open_for_attachment(options, target.name(), target.pid(), target.instance())?;
    // No thread has started yet, so every later one inherits the blocked signals.
    let hang_up = Some(SIGHUP).filter(|&number| !signal::is_ignored(number));
    let signals = HeldSignals::hold_here([SIGINT, SIGTERM, SIGURG].into_iter().chain(hang_up));
    let attached = target.attach(options, file.sink.clone())?;
    match caller {
        Caller::Program => hand_control_to_pipes()?,
        Caller::User if options.quiet => {}
        Caller::User => {
            let until = options.duration.map_or("until Ctrl-C".into(), |time| {
                format!("for {}", duration(time.as_nanos() as u64))
            });
            let path = file.sink.path().display();
            terminal::say(printable(&format!("recording {target} into {path} {until}")));
        }
    }
    wait_until_detach(&attached, &signals, options.duration);
    // From here on a second Ctrl-C ends this process, in case the trace's file blocks.
    drop(signals);
    let mut in_force = attached.options().clone();
    in_force.suppressions.clone_from(&options.suppressions);
    let parting = attached.detach();
    match parting {
        Parting::Dropped => terminal::say(format_args!(
            "the trace ends early: clprof was stopped or could not write, so {target} went back on \
             standby"
        )),
        _ if options.quiet || caller == Caller::Program => {}
        Parting::Detached => terminal::say(format_args!("detached; {target} runs on")),
        Parting::ProcessEnded => terminal::say(format_args!("{target} has ended")),
    }
    if caller == Caller::User && file.is_file {
        summarise(file.sink.path(), &in_force)?;
    }
    let is_whole = parting != Parting::Dropped && !file.sink.has_failed();
    Ok(ExitCode::from(if is_whole { 0 } else { 2 }))
}

fn hand_control_to_pipes() -> Result<()> {
    let watch = || {
        let _ = io::stdin().read(&mut [0]);
        HAS_INPUT.store(true, SeqCst);
        // This signal ends the wait for the others, and is ignored once that is over.
        signal::send(std::process::id(), SIGURG);
    };
    std::thread::Builder::new().spawn(watch).context("cannot start a thread")?;
    Ok(writeln!(io::stdout(), "attached")?)
}

fn wait_until_detach(attached: &Attached, signals: &HeldSignals, duration: Option<Duration>) {
    while !attached.wait(Duration::ZERO)
        && !HAS_INPUT.load(SeqCst)
        && let Some(left) = duration.unwrap_or(Duration::MAX).checked_sub(attached.elapsed())
        && signals.next(left.min(LONGEST_SLEEP)).is_none_or(|signal| signal.number == SIGURG)
    {}
}
