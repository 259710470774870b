//! Gives each process that joins the run a writer, on a thread of its own.
//!
//! When descriptors, memory or threads run short, a process waits until another has ended. Its
//! rings hold its records meanwhile, and what does not fit is counted as lost.

use super::{Identity, Member, Shared, ending};
use anyhow::Result;
use clprof_format::schema::{End, Ending, FORMAT, Process};
use clprof_options::Options;
use clprof_os::clock::{self, Ticks};
use clprof_os::limits;
use clprof_spool::record::Note;
use clprof_spool::{Consumer, Waiting};
use clprof_terminal as terminal;
use clprof_writer::sink::Sink;
use clprof_writer::{Message, Writer};
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::thread::{self, Scope};
use std::time::Duration;

/// Each process takes two descriptors while it is recorded: its lock file and its pidfd.
const DESCRIPTORS_PER_PROCESS: u64 = 2;
/// This many descriptors are reserved for the trace, and for the rings and binaries that writers
/// open briefly.
const SPARE_DESCRIPTORS: u64 = 48;
/// This much address space is left for the writers that are running already to grow into.
const SPARE_BYTES: usize = 128 << 20;

/// A process that has been admitted, with the writer of its records.
struct Job {
    member: Arc<Member>,
    /// The process's pid in its own pid namespace.
    pid: u32,
    writer: Writer,
}

/// Admits processes until the recorder stops and all are written. Returns how many there were.
pub(super) fn run(shared: &Arc<Shared>, sink: Arc<dyn Sink>) -> usize {
    let descriptors = limits::raise_open_files().saturating_sub(SPARE_DESCRIPTORS);
    let has_room = || match shared.members.lock().len() as u64 {
        0 => true,
        members => {
            members < descriptors / DESCRIPTORS_PER_PROCESS
                && limits::has_address_space(SPARE_BYTES)
        }
    };
    let (mut processes, mut without_thread) = (0, Vec::<Box<Job>>::new());
    thread::scope(|scope| {
        loop {
            let is_stopping = shared.is_stopping.load(SeqCst);
            without_thread = Vec::from_iter(
                without_thread.drain(..).filter_map(|job| job.start(shared, scope).err()),
            );
            let mut waiting = shared.folder.spool().waiting().into_iter().peekable();
            while let Some(process) = waiting.next_if(|_| has_room()) {
                processes += 1;
                match Job::admit(&process, shared, &sink) {
                    Ok(job) => without_thread.extend(job.start(shared, scope).err()),
                    Err(why) => write_lost_process(process.pid(), &why, shared, &sink),
                }
            }
            if is_stopping && waiting.peek().is_none() && without_thread.is_empty() {
                return processes;
            }
            let is_retrying = is_stopping || !without_thread.is_empty();
            shared.folder.spool().wait(Duration::from_millis(if is_retrying { 20 } else { 500 }));
        }
    })
}

impl Job {
    fn admit(waiting: &Waiting, shared: &Shared, sink: &Arc<dyn Sink>) -> Result<Box<Self>> {
        let admitted = waiting.admit()?;
        let mut process: Process = serde_json::from_slice(&admitted.description)?;
        let options = Options::from_recorded(&process.options).map_err(anyhow::Error::msg)?;
        if shared.options.hide_command_line {
            process.command_line.clear();
        }
        let member = Arc::new(Member {
            identity: Identity::of(&process, &admitted).into(),
            control: admitted.consumer.control().clone(),
            is_alive: true.into(),
            has_joined_again: false.into(),
        });
        let mut members = shared.members.lock();
        for earlier in members.iter().filter(|it| it.identity.instance == member.identity.instance)
        {
            earlier.has_joined_again.store(true, SeqCst);
        }
        members.push(member.clone());
        drop(members);
        let pid = process.pid;
        let writer = Writer::new(admitted.consumer, sink.clone(), options, process);
        Ok(Box::new(Self { member, pid, writer }))
    }

    /// Runs the job on a new thread. If no thread can be started and the process has ended, the job
    /// runs on this thread. If the process still runs, the job is returned to be tried again later.
    fn start<'scope>(
        self: Box<Self>,
        shared: &'scope Arc<Shared>,
        scope: &'scope Scope<'scope, '_>,
    ) -> Result<(), Box<Self>> {
        // The job is sent over a channel, because a closure that owned it would drop it if the
        // thread could not be started.
        let (sender, receiver) = crossbeam_channel::bounded::<Box<Self>>(1);
        let write = move || receiver.recv().map(|job| job.write(shared));
        if thread::Builder::new().name("writer".into()).spawn_scoped(scope, write).is_ok() {
            return sender.send(self).map_err(|unsent| unsent.0);
        }
        let is_running = self.member.identity.stat().is_some_and(|stat| !stat.is_exiting);
        if is_running && !shared.is_stopping.load(SeqCst) {
            return Err(self);
        }
        self.write(shared);
        Ok(())
    }

    fn write(self: Box<Self>, shared: &Arc<Shared>) {
        let Self { member, pid, writer } = *self;
        let is_over = |consumer: &Consumer| {
            let is_over = shared.is_stopping.load(SeqCst) || !consumer.producer_is_alive();
            member.is_alive.store(!is_over, SeqCst);
            is_over
        };

        writer.run(
            Some(shared.symbols.clone()),
            is_over,
            |progress| ending::of(&member, progress, &shared.ended_children),
            |message| show(pid, message),
        );
        shared.members.lock().retain(|other| !Arc::ptr_eq(other, &member));
        // A process may be waiting for the descriptors that this one has freed.
        shared.folder.spool().wake();
    }
}

/// Writes a placeholder for a process whose records cannot be read, so that readers see that the
/// trace is incomplete.
fn write_lost_process(pid: u32, why: &anyhow::Error, shared: &Shared, sink: &Arc<dyn Sink>) {
    let message = format!("process {pid} is missing from the trace: {why:#}");
    let process = Process {
        format: FORMAT,
        version: env!("CARGO_PKG_VERSION").into(),
        pid,
        name: "unrecorded".into(),
        host: clprof_os::process::host(),
        boot_id: clprof_os::process::boot_id(),
        realtime_offset_ns: clock::realtime_offset_ns(),
        ..Process::default()
    };
    let Ok((producer, consumer)) = clprof_spool::private(Ticks::Nanoseconds) else {
        return terminal::warn(message);
    };
    producer.control().count_lost();
    match producer.ring() {
        Ok(ring) => {
            ring.push(Note::KIND, clock::now_ns(), &Note::Notice(message).to_words(), &[]);
        }
        Err(_) => terminal::warn(message),
    }
    let end = End { ending: Ending::Running, signal: None, status: None, complete: false };
    Writer::new(consumer, sink.clone(), shared.options.clone(), process).run(
        None,
        |_| true,
        |_| end,
        |message| show(pid, message),
    );
}

pub(super) fn show(pid: u32, message: Message) {
    match message {
        Message::Warning(warning) => terminal::say(warning),
        Message::LiveObjects(objects) => {
            terminal::say(clprof_listing::while_running(pid, &objects))
        }
    }
}
