//! A run whose trace goes to a live view, and not to a file.

use super::{Run, report_failed_start, settings, why_nothing_was_recorded};
use crate::attach;
use crate::recorder::Recorder;
use crate::supervisor::{self, Supervisor};
use anyhow::{Context, Result};
use clprof_options::Settings;
use clprof_os::child;
use clprof_os::held_signals::HeldSignals;
use clprof_terminal as terminal;
use clprof_writer::sink::Sink;
use std::ffi::OsString;
use std::sync::Arc;

/// A live view. It is started and finished while the signals that would end `clprof` are blocked, so
/// the view's threads never receive one, and none can end `clprof` while the view has the terminal.
pub trait Watcher {
    /// Opens the view just before the program starts, and returns the sink for the trace. The program
    /// inherits the standard streams as this leaves them.
    fn start(&mut self) -> Result<Arc<dyn Sink>>;

    /// Whether the view has ended by itself, because the user quit or nobody reads it any more.
    fn has_ended(&self) -> bool;

    /// Closes the view once the trace is whole.
    fn finish(&mut self);
}

/// As [`record`](super::record), for a live view. The run has no trace.
pub fn record_watched(
    settings: &Settings,
    words: &[OsString],
    watcher: &mut dyn Watcher,
) -> Result<Run> {
    let (program, arguments) = words.split_first().context("no program was given")?;
    let options = &settings.options;
    let run = |status| Run {
        status,
        trace: None,
        must_judge_leaks: false,
        follower: None,
        captures: None,
    };
    let mut command = super::command_for(program, arguments, settings)?;
    let signals = HeldSignals::hold(supervisor::signals(options), &mut command);
    let attachment = attach::prepare(&mut command)?;
    settings::check(options)?;
    let mut recorder = Recorder::new(options, &mut command)?;
    recorder.start(watcher.start()?);

    child::adopt_orphans();
    let child = match command.spawn() {
        Ok(child) => child,
        Err(error) => {
            watcher.finish();
            return Ok(run(report_failed_start(program, &error)));
        }
    };
    let mut supervisor = Supervisor::new(child, &signals, options);
    let end = supervisor.wait_for_tree(&recorder)?;
    recorder.stop();
    let processes = supervisor.wait_for_trace(&recorder, false);
    watcher.finish();
    if processes == Ok(0) {
        let why = why_nothing_was_recorded(end, &attachment);
        terminal::say(format_args!("nothing was recorded: {why}"));
    }
    Ok(run(end.status))
}
