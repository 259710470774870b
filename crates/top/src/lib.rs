//! `clprof top`: a live view of a running program.
//!
//! The writers of a run, or of an attach, fill a sink in memory. One thread, the `feed`, analyses what
//! arrives there and makes a snapshot each second. Another, the `view`, shows the snapshots and
//! passes the program's own output on. Neither can hold up a writer, and so the program.

#![forbid(unsafe_code)]

mod feed;
mod save;
mod session;
mod terminal;
mod text;
mod view;

pub use text::Sort;

use anyhow::{Result, ensure};
use clprof_launch::run::record_watched;
use clprof_launch::standby::attach_watched;
use clprof_options::{Backend, Options, Settings};
use session::{Session, Subject};
use std::ffi::OsString;
use std::process::ExitCode;
use std::time::Duration;

/// The user's choices for the view.
#[derive(Clone, Copy, Debug)]
pub struct Preferences {
    /// How far back the figures reach.
    pub window: Duration,
    /// The time between two updates.
    pub interval: Duration,
    /// The order of the kernels, until a key changes it.
    pub sort: Sort,
}

/// Runs the program that `words` name and shows it until it ends. The status is the program's.
pub fn watch_program(
    settings: &Settings,
    words: &[OsString],
    preferences: Preferences,
) -> Result<ExitCode> {
    check(&settings.options)?;
    let mut session = Session::new(&settings.options, preferences, Subject::Program)?;
    let run = record_watched(settings, words, &mut session)?;
    let saved = session.close();
    let status = run.finish(|_| Ok(ExitCode::SUCCESS));
    match saved {
        Err(error) if status == ExitCode::SUCCESS => Err(error),
        Err(error) => {
            clprof_terminal::say(format_args!("{error:#}"));
            Ok(status)
        }
        Ok(()) => Ok(status),
    }
}

/// Attaches to a process on standby, shows it until the user quits, and leaves it running.
pub fn watch_process(pid: u32, options: &Options, preferences: Preferences) -> Result<ExitCode> {
    check(options)?;
    let mut session = Session::new(options, preferences, Subject::Process)?;
    let watched = attach_watched(pid, options, &mut session);
    session.close().and(watched).map(|()| ExitCode::SUCCESS)
}

/// Refuses the recording options that leave nothing to show, or that need a whole trace.
fn check(options: &Options) -> Result<()> {
    for (is_set, flag, why) in [
        (options.summary_only, "--summary-only", "the view needs each command's times"),
        (options.backend != Backend::File, "--backend system", "the view needs the events itself"),
        (options.standby, "--standby", "it records from the start"),
        (options.inspect.is_some(), "--inspect", "it makes no summary to add to"),
        (options.fail_on_leak, "--fail-on-leak", "it keeps only the end of a run"),
        (options.inspect.is_some(), "--inspect", "it keeps only the end of a run"),
    ] {
        ensure!(!is_set, "'clprof top' cannot take {flag}, because {why}; use 'clprof run'");
    }
    Ok(())
}
