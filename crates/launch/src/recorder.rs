//! Gives each process that joins the run a writer, on a thread of its own.

use anyhow::{Context, Result};
use clprof_analysis::symbols::Symbols;
use clprof_format::schema::{End, Ending, Process};
use clprof_options::{Backend, Options};
use clprof_os::child::Watched;
use clprof_spool::{Arrival, Consumer, Control, FOLDER_VARIABLE, Folder};
use clprof_terminal as terminal;
use clprof_writer::sink::Sink;
use clprof_writer::{Progress, Writer};
use std::collections::HashMap;
use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{Command, ExitStatus};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};
use tempfile::TempDir;

/// How long a process's exit status may take to be known once its memory is gone.
const STATUS_PATIENCE: Duration = Duration::from_millis(300);

pub struct Recorder {
    shared: Arc<Shared>,
    doorman: Option<JoinHandle<()>>,
    _folder: TempDir,
}

struct Shared {
    folder: Folder,
    options: Options,
    is_stopping: AtomicBool,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    sink: Option<Arc<dyn Sink>>,
    admitted: usize,
    writers: Vec<(u32, Control, JoinHandle<()>)>,
    /// How our own children ended.
    statuses: HashMap<u32, ExitStatus>,
}

impl Recorder {
    /// Makes the folder in which the processes of `command` will find us.
    pub fn new(options: &Options, command: &mut Command) -> Result<Self> {
        let parent = folder_parent();
        let failed = || format!("cannot make a private folder in {}", parent.display());
        let mut builder = tempfile::Builder::new();
        builder.prefix("clprof-").permissions(Permissions::from_mode(0o700));
        let path = builder.tempdir_in(&parent).with_context(failed)?;
        let folder = Folder::create(path.path()).with_context(failed)?;
        match options.backend {
            Backend::File => command.env(FOLDER_VARIABLE, std::path::absolute(path.path())?),
            Backend::System => command.env_remove(FOLDER_VARIABLE),
        };
        let shared = Shared {
            folder,
            options: options.clone(),
            is_stopping: false.into(),
            state: Mutex::default(),
        };
        Ok(Self { shared: Arc::new(shared), doorman: None, _folder: path })
    }

    pub fn start(&mut self, sink: Arc<dyn Sink>) {
        self.shared.state().sink = Some(sink);
        let shared = self.shared.clone();
        self.doorman = Some(thread::spawn(move || {
            while !shared.is_stopping.load(SeqCst) {
                shared.admit();
                shared.folder.wait(Duration::from_millis(500));
            }
        }));
    }

    /// Tells the writers that a child has ended.
    pub fn note_exit(&self, pid: u32, status: ExitStatus) {
        let mut state = self.shared.state();
        state.statuses.insert(pid, status);
        state.writers.iter().for_each(|writer| writer.1.wake());
    }

    /// The pids of the processes that are still being recorded.
    pub fn running(&self) -> Vec<u32> {
        self.shared.admit();
        let state = self.shared.state();
        let pids = state.writers.iter().map(|writer| writer.0);
        pids.filter(|pid| !state.statuses.contains_key(pid)).collect()
    }

    /// Finishes the trace, and says how many processes are in it.
    pub fn finish(self) -> usize {
        let shared = &self.shared;
        shared.folder.close();
        shared.is_stopping.store(true, SeqCst);
        shared.folder.wake();
        let _ = self.doorman.map(JoinHandle::join);
        shared.admit();
        let writers = std::mem::take(&mut shared.state().writers);
        writers.iter().for_each(|writer| writer.1.wake());
        writers.into_iter().for_each(|writer| drop(writer.2.join()));
        shared.state().admitted
    }
}

impl Shared {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Starts a writer for each process that has joined, and forgets those that are done.
    fn admit(self: &Arc<Self>) {
        let mut state = self.state();
        state.writers.retain(|writer| !writer.2.is_finished());
        let Some(sink) = state.sink.clone() else { return };
        for arrival in self.folder.arrivals() {
            match arrival
                .map_err(Into::into)
                .and_then(|arrival| self.start_writer(arrival, sink.clone()))
            {
                Ok(writer) => {
                    state.admitted += 1;
                    state.writers.push(writer);
                }
                Err(error) => {
                    terminal::warn(format_args!("a process is missing from the trace: {error:#}"))
                }
            }
        }
    }

    fn start_writer(
        self: &Arc<Self>,
        arrival: Arrival,
        sink: Arc<dyn Sink>,
    ) -> Result<(u32, Control, JoinHandle<()>)> {
        let mut process: Process = serde_json::from_slice(&arrival.description)?;
        if self.options.hide_command_line {
            process.command_line.clear();
        }
        let (pid, control, shared) =
            (process.pid, arrival.consumer.control().clone(), self.clone());
        let watched = Watched::new(pid);
        let writer = Writer::new(arrival.consumer, sink, self.options.clone(), process);
        let thread = thread::Builder::new().name(format!("write-{pid}")).spawn(move || {
            let mut symbols = Symbols::default();
            writer.run(
                Some(Box::new(move |frames| symbols.resolve(frames))),
                |consumer: &Consumer| {
                    shared.is_stopping.load(SeqCst) || !consumer.producer_is_alive()
                },
                |progress| shared.ending(pid, watched.as_ref(), progress),
            );
        })?;
        Ok((pid, control, thread))
    }

    fn ending(&self, pid: u32, watched: Option<&Watched>, progress: Progress) -> End {
        if progress.exited {
            return End { ending: Ending::Exit, signal: None, complete: true };
        }
        if progress.alive {
            return End { ending: Ending::Running, signal: None, complete: false };
        }
        let since = Instant::now();
        let status = loop {
            let status = self.state().statuses.get(&pid).copied().or_else(|| watched?.status());
            if status.is_some() || since.elapsed() > STATUS_PATIENCE {
                break status;
            }
            thread::sleep(Duration::from_millis(2));
        };
        match status.and_then(|status| status.signal()) {
            Some(signal) => End { ending: Ending::Signal, signal: Some(signal), complete: false },
            None => End {
                ending: Ending::Vanished,
                signal: None,
                complete: status.is_some() || !progress.busy,
            },
        }
    }
}

/// Memory if there is room, as a container's `/dev/shm` may hold only a few rings.
fn folder_parent() -> PathBuf {
    const ROOM: u64 = 256 << 20;
    let memory = PathBuf::from("/dev/shm");
    let is_usable = clprof_os::file::free_bytes(&memory).is_ok_and(|free| free >= ROOM)
        && tempfile::tempfile_in(&memory).is_ok();
    if is_usable { memory } else { std::env::temp_dir() }
}
