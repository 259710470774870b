//! One run, from the start of the program to the exit status of `clprof`.

mod follow;
mod idle;
mod inspect;
mod settings;
mod standby;
mod summary;
mod trace_file;
mod watched;

pub use follow::Follower;
pub use inspect::Captures;
pub(crate) use settings::check as check_settings;
pub use settings::{load_settings, remove_option_variables};
pub use standby::start_on_standby;
pub(crate) use summary::summarise;
pub use summary::summarise_followed;
pub(crate) use trace_file::TraceFile;
pub use watched::{Watcher, record_watched};

use crate::attach::{self, Attachment};
use crate::recorder::Recorder;
use crate::supervisor::{self, ProgramEnd, Supervisor};
use anyhow::{Context, Result};
use clprof_options::{Backend, Settings};
use clprof_os::child;
use clprof_os::held_signals::HeldSignals;
use clprof_terminal as terminal;
use clprof_text::{duration, printable};
use std::ffi::{OsStr, OsString};
use std::io::{self, ErrorKind};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, ExitStatus};

/// A program that has run to its end, or could not be started.
pub struct Run {
    status: ExitStatus,
    trace: Option<PathBuf>,
    must_judge_leaks: bool,
    /// What has been analysed of the trace while it was written.
    pub follower: Option<Follower>,
    /// What was captured for `--inspect`.
    pub captures: Option<Captures>,
}

/// The command that starts the program with these settings, and with what this process inherited.
fn command_for(program: &OsStr, arguments: &[OsString], settings: &Settings) -> Result<Command> {
    let mut command = Command::new(program);
    command.args(arguments);
    child::pass_on_inherited(&mut command);
    settings::pass_on(settings, &mut command)?;
    Ok(command)
}

/// Runs the program that `words` name, and records it and all that it starts.
pub fn record(settings: &Settings, words: &[OsString]) -> Result<Run> {
    let (program, arguments) = words.split_first().context("no program was given")?;
    let options = &settings.options;
    let run = |status, trace| Run {
        status,
        trace,
        must_judge_leaks: options.fail_on_leak,
        follower: None,
        captures: None,
    };
    let mut command = command_for(program, arguments, settings)?;
    // Opening a FIFO waits for its reader, so signals must still be able to end this process.
    let open = || TraceFile::open(options, program);
    let mut file = (options.backend == Backend::File).then(open).transpose()?;
    let captures = Captures::prepare(options, file.as_ref(), &mut command)?;
    // No thread has started yet, so every later one inherits the blocked signals.
    let signals = HeldSignals::hold(supervisor::signals(options), &mut command);
    let attachment = attach::prepare(&mut command)?;
    settings::check(options)?;
    let mut recorder = Recorder::new(options, &mut command)?;

    child::adopt_orphans();
    let child = match command.spawn() {
        Ok(child) => child,
        Err(error) => {
            let status = report_failed_start(program, &error);
            file.inspect(TraceFile::set_stale_trace_aside);
            return Ok(run(status, None));
        }
    };
    if let Some(file) = &mut file {
        file.name_after(options, program, child.id());
        recorder.link_trace(file.sink.path());
        recorder.start(file.sink.clone());
    }
    let follower = file.as_ref().and_then(|file| summary::follow(file, options));
    let mut supervisor = Supervisor::new(child, &signals, options);
    let end = supervisor.wait_for_tree(&recorder)?;
    recorder.stop();
    let Some(file) = file else { return Ok(run(end.status, None)) };
    Ok(match supervisor.wait_for_trace(&recorder, !file.is_file) {
        Ok(0) => {
            terminal::say(format_args!(
                "nothing was recorded: {}",
                why_nothing_was_recorded(end, &attachment)
            ));
            file.set_stale_trace_aside();
            run(end.status, None)
        }
        Ok(_) => Run {
            follower,
            captures,
            ..run(end.status, file.is_file.then(|| file.sink.path().into()))
        },
        Err(signal) => {
            let path = file.sink.path().display();
            terminal::say(format_args!("nothing is reading {path}, so the trace is not finished"));
            run(ExitStatus::from_raw(signal), None)
        }
    })
}

impl Run {
    /// The trace, if anything was recorded into an ordinary file.
    pub fn trace(&self) -> Option<&Path> {
        self.trace.as_deref()
    }

    /// Gives the trace to `summarise`, and then ends as the program did. If the program succeeded,
    /// the status is that of `summarise`.
    pub fn finish(self, summarise: impl FnOnce(&Path) -> Result<ExitCode>) -> ExitCode {
        let verdict = self.trace().map(summarise).and_then(|summary| {
            summary.inspect_err(|error| terminal::say(format_args!("{error:#}"))).ok()
        });
        match (self.status.signal(), self.status.code(), verdict) {
            (Some(signal), ..) => child::die_of(signal),
            (_, Some(code @ 1..), _) => ExitCode::from(code as u8),
            (.., Some(verdict)) => verdict,
            (.., None) if self.must_judge_leaks => {
                terminal::say("--fail-on-leak cannot judge a run without a trace");
                ExitCode::from(2)
            }
            (.., None) => ExitCode::SUCCESS,
        }
    }
}

/// Says why the program did not start, and returns the status that a shell gives for that.
fn report_failed_start(program: &OsStr, error: &io::Error) -> ExitStatus {
    let hint = if error.kind() == ErrorKind::WouldBlock { "; see 'ulimit -u'" } else { "" };
    terminal::say(printable(&format!("cannot run {}: {error}{hint}", program.display())));
    ExitStatus::from_raw(if error.kind() == ErrorKind::NotFound { 127 } else { 126 } << 8)
}

/// Explains why a run recorded nothing. The most certain cause comes first: an obstacle in the
/// program's file, then what the supervisor saw, and last a guess from the program's libraries.
fn why_nothing_was_recorded(end: ProgramEnd, attachment: &Attachment) -> String {
    if let Some(obstacle) = attachment.obstacle() {
        obstacle
    } else if let Some(user) = end.other_user {
        format!(
            "the program changed to user {user} before any OpenCL call, and the files of a run are \
             private to the user who starts it; start 'clprof run' as that user"
        )
    } else if end.left_processes {
        format!(
            "the program left processes running in the background, and none of them called OpenCL \
             within {} of its end; keep the program in the foreground",
            duration(supervisor::GRACE.as_nanos() as u64)
        )
    } else {
        attachment.why_nothing_was_recorded()
    }
}
