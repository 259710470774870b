//! Writes the records of one process that was on standby, on a thread of its own.

use super::symbols::TreeSymbols;
use super::{Identity, Member, admission, ending};
use anyhow::{Context, Result};
use clprof_format::schema::{End, Ending, Process};
use clprof_options::Options;
use clprof_spool::{Attachment, Consumer, Joined, Sign};
use clprof_writer::sink::Sink;
use clprof_writer::{Progress, Writer};
use crossbeam_channel::{Receiver, RecvTimeoutError};
use std::cell::Cell;
use std::sync::Arc;
use std::time::Duration;

/// How long a detach waits for the process to record its last commands. It may have been stopped.
const LONGEST_DETACH: Duration = Duration::from_secs(5);

/// How an attachment ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Parting {
    /// The process is back on standby.
    Detached,
    /// The process ended, or called `exec`.
    ProcessEnded,
    /// This process was stopped or could not write, so the other went back on standby by itself.
    Dropped,
}

/// A process that is being recorded. Dropping the value detaches.
pub struct Attached {
    attachment: Attachment,
    options: Options,
    began_ns: u64,
    /// Receives a message once the trace is whole.
    finished: Receiver<Parting>,
    parting: Cell<Option<Parting>>,
}

impl Attached {
    pub(crate) fn begin(
        sign: Sign,
        identity: Identity,
        options: &Options,
        sink: Arc<dyn Sink>,
    ) -> Result<Self> {
        let Joined { consumer, description, attachment } =
            Attachment::begin(sign, &options.recorded())?;
        let process: Process = serde_json::from_slice(&description)?;
        let options = Options::from_recorded(&process.options).map_err(anyhow::Error::msg)?;
        let member = Member {
            identity: identity.into(),
            control: consumer.control().clone(),
            is_alive: true.into(),
            has_joined_again: false.into(),
        };
        let began_ns = consumer.began_ns();
        let (sender, finished) = crossbeam_channel::bounded(1);
        let (for_thread, of_writer, pid) = (attachment.clone(), options.clone(), process.pid);
        let write = move || {
            let writer = Writer::new(consumer, sink, of_writer, process);
            let _ = sender.send(write(writer, &for_thread, &member, pid));
        };
        let thread = std::thread::Builder::new().name("writer".into()).spawn(write);
        thread.context("cannot start a thread to record with; see 'ulimit -u' and 'ulimit -v'")?;
        Ok(Self { attachment, options, began_ns, finished, parting: Cell::new(None) })
    }

    /// The options that the process records with: the attacher's on top of its own.
    pub fn options(&self) -> &Options {
        &self.options
    }

    /// How long ago the process began to record.
    pub fn elapsed(&self) -> Duration {
        Duration::from_nanos(clprof_os::clock::now_ns().saturating_sub(self.began_ns))
    }

    /// Waits up to `timeout` for the trace to be whole, and returns whether it is. Without a detach,
    /// that happens only if the process ends or drops this one.
    pub fn wait(&self, timeout: Duration) -> bool {
        if self.parting.get().is_none() {
            self.parting.set(match self.finished.recv_timeout(timeout) {
                Ok(parting) => Some(parting),
                Err(RecvTimeoutError::Timeout) => None,
                // The writer has panicked.
                Err(RecvTimeoutError::Disconnected) => Some(Parting::Dropped),
            });
        }
        self.parting.get().is_some()
    }

    /// Puts the process back on standby, and waits until the trace is whole. Every command that has
    /// ended is in it; the others are in it as unfinished.
    pub fn detach(self) -> Parting {
        self.finish()
    }

    fn finish(&self) -> Parting {
        self.attachment.ask_to_detach();
        while !self.wait(LONGEST_DETACH) {
            self.attachment.stop_waiting();
        }
        self.parting.get().unwrap_or(Parting::Dropped)
    }
}

impl Drop for Attached {
    fn drop(&mut self) {
        self.finish();
    }
}

fn write(writer: Writer, attachment: &Attachment, member: &Member, pid: u32) -> Parting {
    let mut parting = Parting::Detached;
    let running = |complete| End { ending: Ending::Running, signal: None, status: None, complete };
    let end = |progress: Progress| {
        if progress.dropped {
            parting = Parting::Dropped;
            running(false)
        } else if progress.alive && !progress.exited {
            running(true)
        } else {
            parting = Parting::ProcessEnded;
            ending::of(member, progress, &Default::default())
        }
    };
    let is_over = |consumer: &Consumer| attachment.is_over() || !consumer.producer_is_alive();
    let symbols = Arc::new(TreeSymbols::default());
    writer.run(Some(symbols), is_over, end, |message| admission::show(pid, message));
    parting
}
