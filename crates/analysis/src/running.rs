//! Processes whose trace has no end: whether they still run, and what they are in the middle of.

use crate::faults::{Subject, Unfinished};
use crate::names::demangle;
use crate::{Context, Report};
use clprof_format::read::{AnyFact, Event, Kind};
use clprof_format::schema::Status;
use clprof_text::duration;
use std::collections::BTreeMap;
use std::fs::{File, TryLockError};
use std::path::Path;
use std::time::SystemTime;

/// How late a status may be before its process no longer counts as running. This allows for a loaded
/// machine, and for the clock of another host.
pub const OVERDUE_NS: u64 = 5_000_000_000;

/// The headline names a call only if it has lasted this long.
const NOTABLE_CALL_NS: u64 = 100_000_000;

/// The present Unix time, if a writer has the trace open. Every writer holds a lock on its file.
pub fn time_if_being_written(path: &Path) -> Option<u64> {
    let file = File::open(Some(path).filter(|path| path.is_file())?).ok()?;
    let now = SystemTime::UNIX_EPOCH.elapsed().ok()?.as_nanos() as u64;
    matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)).then_some(now)
}

/// The latest status of each process, without what later events show to have ended.
#[derive(Default)]
pub struct Statuses(BTreeMap<usize, Stated>);

struct Stated {
    at_ns: u64,
    status: Status,
}

impl Statuses {
    #[inline]
    pub fn add(&mut self, event: &Event) {
        if let Kind::Fact(AnyFact::Status(status)) = event.kind {
            self.0.insert(event.process, Stated { at_ns: event.start_ns, status: status.clone() });
        } else if !self.0.is_empty() {
            self.note_end(event);
        }
    }

    fn note_end(&mut self, event: &Event) {
        let Some(Stated { at_ns, status }) = self.0.get_mut(&event.process) else { return };
        match &event.kind {
            // A call from inside a callback begins after the status, and leaves the outer call running.
            Kind::Call(call) if event.start_ns <= *at_ns && event.end_ns() >= *at_ns => {
                status.threads.retain(|it| it.thread != call.thread);
            }
            Kind::Command(command) => status.in_flight.retain(|it| it.queue != command.queue),
            _ => return,
        }
        if status.threads.is_empty() && status.in_flight.is_empty() {
            self.0.remove(&event.process);
        }
    }

    /// The calls and commands in progress. A process with an end has stated its own.
    pub fn unfinished(&self, context: &Context) -> Vec<Unfinished> {
        let mut all = Vec::new();
        for (&process, Stated { status, .. }) in &self.0 {
            let owner = &context.processes[process];
            if owner.ending.is_some() {
                continue;
            }
            let entry = |kind, name: &str, pending_ns| Unfinished {
                kind,
                name: demangle(name).into_owned(),
                process,
                pid: owner.pid,
                thread: None,
                queue: None,
                count: 1,
                pending_ns,
                user_events: Vec::new(),
                stack: Vec::new(),
            };
            all.extend(status.threads.iter().filter_map(|thread| {
                Some(Unfinished {
                    thread: Some(thread.thread),
                    stack: context.stacks.owned_frames(process, thread.stack),
                    ..entry(Subject::Call, thread.call.as_ref()?, thread.duration_ns)
                })
            }));
            all.extend(status.in_flight.iter().map(|commands| Unfinished {
                queue: Some(commands.queue),
                count: commands.count,
                user_events: commands.user_events.clone(),
                ..entry(Subject::Command, &commands.name, commands.pending_ns)
            }));
        }
        all
    }
}

/// The sentence about the longest call that a running process is in.
pub fn headline(report: &Report) -> Option<String> {
    let calls = report.unfinished.iter().filter(|it| it.kind == Subject::Call);
    let call = calls
        .filter(|call| report.processes[call.process].running && call.pending_ns >= NOTABLE_CALL_NS)
        .max_by_key(|call| call.pending_ns)?;
    let of_process = match report.processes.len() {
        1 => String::new(),
        _ => format!(" of {}", report.processes[call.process].label),
    };
    let (thread, time) = (call.thread?, duration(call.pending_ns));
    Some(format!("Thread {thread}{of_process} has been in {} for {time}.", call.name))
}
