//! Writes the records of every process of a run into one trace.

mod admission;
mod attached;
mod ending;
mod folder;
mod identity;
mod symbols;

use anyhow::{Context, Result};

pub use attached::{Attached, Parting};
use clprof_options::{Backend, Options};
use clprof_os::procfs::Stat;
use clprof_spool::{Control, FOLDER_VARIABLE};
use clprof_writer::sink::Sink;
use crossbeam_channel::{Receiver, RecvTimeoutError, Sender};
use ending::EndedChildren;
use folder::RunFolder;
pub use identity::Identity;
use parking_lot::Mutex;
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;

/// The supervisor's handle on the recording. None of its methods waits for the trace's file, so a
/// file that blocks cannot keep the supervisor from its signals.
pub struct Recorder {
    shared: Arc<Shared>,
    /// Hands the sink to the admission thread, which waits for it.
    sink: Option<Sender<Arc<dyn Sink>>>,
    /// Receives the number of processes in the trace once all of them are written.
    finished: Receiver<usize>,
}

/// What the supervisor, the admission thread and the writers share.
struct Shared {
    folder: RunFolder,
    options: Options,
    is_stopping: AtomicBool,
    /// The processes that have been admitted and are not yet written to their end.
    members: Mutex<Vec<Arc<Member>>>,
    ended_children: Mutex<EndedChildren>,

    symbols: Arc<symbols::TreeSymbols>,
}

/// A process that is being recorded.
struct Member {
    identity: Arc<Identity>,
    control: Control,
    /// Cleared once the process can add no more records.
    is_alive: AtomicBool,
    /// Set when the same process joins again, which it can do only after an `exec`.
    has_joined_again: AtomicBool,
}

impl Recorder {
    /// Creates the folder through which the processes of `command` reach this recorder, and the
    /// thread that admits them. Both happen before the program starts, so that a failure does not
    /// waste a run.
    pub fn new(options: &Options, command: &mut Command) -> Result<Self> {
        clprof_os::limits::use_one_arena_if_limited();
        let folder = RunFolder::create(options)?;
        match options.backend {
            Backend::File => command.env(FOLDER_VARIABLE, folder.path()),
            Backend::System => command.env_remove(FOLDER_VARIABLE),
        };
        let shared = Arc::new(Shared {
            folder,
            options: options.clone(),
            is_stopping: false.into(),
            members: Mutex::default(),
            ended_children: Mutex::default(),
            symbols: Arc::default(),
        });
        let (sink, sink_receiver) = crossbeam_channel::bounded(1);
        let (finished_sender, finished) = crossbeam_channel::bounded(1);
        let for_thread = shared.clone();
        let admit = move || {
            let processes = sink_receiver.recv().map(|sink| admission::run(&for_thread, sink));
            let _ = finished_sender.send(processes.unwrap_or(0));
        };
        let recorder = Self { shared, sink: Some(sink), finished };
        let thread = std::thread::Builder::new().name("admission".into()).spawn(admit);
        thread.context("cannot start a thread to record with; see 'ulimit -u' and 'ulimit -v'")?;
        Ok(recorder)
    }

    /// Leaves a link to the trace in the run's folder, by which `clprof.profile()` in a Python program
    /// finds it. Without the link only that call fails, and says so.
    pub fn link_trace(&self, path: &std::path::Path) {
        let link = self.shared.folder.path().join("trace");
        let _ = std::path::absolute(path).and_then(|path| std::os::unix::fs::symlink(path, link));
    }

    /// Begins to admit processes, and to write their records to `sink`.
    pub fn start(&mut self, sink: Arc<dyn Sink>) {
        if let Some(sender) = self.sink.take() {
            let _ = sender.send(sink);
        }
    }

    /// Keeps the last state of a child for its writer. Call it before the child is reaped.
    pub fn note_ended_child(&self, child: Stat) {
        let instance = child.instance();
        self.shared.ended_children.lock().add(child);
        let members = self.shared.members.lock();
        let same = members.iter().filter(|member| member.identity.instance == instance);
        same.for_each(|member| member.control.wake());
    }

    /// The processes that are being recorded and have not ended.
    pub fn running(&self) -> Vec<Arc<Identity>> {
        let members = self.shared.members.lock();
        let alive = members.iter().filter(|member| member.is_alive.load(SeqCst));
        alive.map(|member| member.identity.clone()).collect()
    }

    /// Whether any process is being recorded, or waits to be.
    pub fn is_in_use(&self) -> bool {
        !self.shared.folder.spool().waiting().is_empty() || !self.running().is_empty()
    }

    /// Refuses processes that join from now on, and tells the writers to finish.
    pub fn stop(&mut self) {
        self.sink = None;
        self.shared.folder.spool().close();
        self.shared.is_stopping.store(true, SeqCst);
        self.shared.folder.spool().wake();
        self.shared.members.lock().iter().for_each(|member| member.control.wake());
    }

    /// After [`stop`](Self::stop), waits for the trace to be whole, and returns how many processes
    /// are in it. It returns `None` if that takes longer than `timeout`.
    pub fn wait(&self, timeout: Duration) -> Option<usize> {
        match self.finished.recv_timeout(timeout) {
            Ok(processes) => Some(processes),
            Err(RecvTimeoutError::Timeout) => None,
            // The admission thread panicked. Only the work for a process can cause that, so there
            // was at least one.
            Err(RecvTimeoutError::Disconnected) => Some(1),
        }
    }
}

impl Drop for Recorder {
    /// Removes the folder here instead of when `Shared` is dropped, because a thread that is
    /// blocked on the trace's file never releases `Shared`.
    fn drop(&mut self) {
        self.shared.folder.remove();
    }
}
