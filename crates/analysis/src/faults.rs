//! Calls and commands that failed or never ended.

use super::grow;
use super::names::{Names, demangle};
use super::processes::Process;
use clprof_format::read::{AnyFact, Event, Kind, State};
use clprof_format::schema::{Category, Summary};
use serde::Serialize;
use std::cmp::Reverse;
use std::collections::BTreeMap;

/// Past this many groups of unfinished commands, user events no longer tell groups apart.
const MOST_UNFINISHED: usize = 10_000;

/// Calls or commands of one name that went wrong in one way.
#[derive(Debug, Serialize)]
pub struct Failure {
    /// `call` or `command`.
    pub kind: &'static str,
    pub name: String,
    /// `failed`, or `invalid` for impossible timestamps.
    pub state: State,
    /// The error's name, or what is wrong with the timestamps. A summary has none.
    pub reason: Option<String>,
    pub count: u64,
}

/// A call that a thread was still in, or like commands that were still in flight.
#[derive(Debug, Serialize)]
pub struct Unfinished {
    /// `call` or `command`.
    pub kind: &'static str,
    pub name: String,
    pub process: usize,
    pub pid: u32,
    pub thread: Option<u64>,
    pub queue: Option<u64>,
    pub count: u64,
    /// From the call's start, or the first command's enqueuing, to the end of the recording.
    pub pending_ns: u64,
    /// The unset user events that the commands wait for.
    pub user_events: Vec<u64>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Pending {
    kind: &'static str,
    process: usize,
    thread: Option<u64>,
    queue: Option<u64>,
    name: usize,
    user_events: Vec<u64>,
}

#[derive(Default)]
pub struct Collector {
    names: Names,
    failures: BTreeMap<(&'static str, usize, State, Option<usize>), u64>,
    /// How many, and since when.
    unfinished: BTreeMap<Pending, (u64, u64)>,
}

impl Collector {
    pub fn add(&mut self, event: &Event) {
        match event.kind {
            Kind::Call(call) if call.unfinished => {
                self.pend(event, event.name, 1, |pending| {
                    (pending.kind, pending.thread) = ("call", Some(call.thread));
                });
            }
            Kind::Call(call) if call.error.is_some() => {
                self.fail("call", event.name, State::Failed, call.error, 1);
            }
            Kind::Command(command) => match command.state {
                State::Failed | State::Invalid => {
                    self.fail("command", event.name, command.state, command.problem, 1);
                }
                State::Unfinished => self.pend(event, event.name, 1, |pending| {
                    pending.queue = Some(command.queue);
                    pending.user_events = command.user_events.iter().collect();
                }),
                State::Timed | State::Untimed => {}
            },
            Kind::Fact(AnyFact::Summary(summary)) => self.add_summary(event, summary),
            _ => {}
        }
    }

    fn add_summary(&mut self, event: &Event, summary: &Summary) {
        let (name, count) = (&summary.name, summary.tally.count);
        match Category::from_name(&summary.category) {
            Some(Category::Api) if summary.errors > 0 => {
                self.fail("call", name, State::Failed, None, summary.errors);
            }
            Some(Category::Failed) => self.fail("command", name, State::Failed, None, count),
            Some(Category::Invalid) => self.fail("command", name, State::Invalid, None, count),
            Some(Category::Unfinished) => self.pend(event, name, count, |_| {}),
            _ => {}
        }
    }

    fn fail(
        &mut self,
        kind: &'static str,
        name: &str,
        state: State,
        why: Option<&str>,
        count: u64,
    ) {
        let key = (kind, self.names.id(name), state, why.map(|why| self.names.id(why)));
        grow(self.failures.entry(key).or_default(), count);
    }

    fn pend(&mut self, event: &Event, name: &str, count: u64, place: impl FnOnce(&mut Pending)) {
        let mut pending = Pending {
            kind: "command",
            process: event.process,
            thread: None,
            queue: None,
            name: self.names.id(name),
            user_events: Vec::new(),
        };
        place(&mut pending);
        if self.unfinished.len() >= MOST_UNFINISHED && !self.unfinished.contains_key(&pending) {
            pending.user_events.clear();
        }
        let group = self.unfinished.entry(pending).or_insert((0, u64::MAX));
        *group = (group.0.saturating_add(count), group.1.min(event.start_ns));
    }

    pub fn finish(self, processes: &[Process]) -> (Vec<Failure>, Vec<Unfinished>) {
        let name = |id| demangle(self.names.name(id)).into_owned();
        let mut failures: Vec<_> = (self.failures.iter())
            .map(|(&(kind, id, state, why), &count)| Failure {
                kind,
                name: name(id),
                state,
                reason: why.map(name),
                count,
            })
            .collect();
        failures.sort_by_key(|failure| Reverse(failure.count));
        let mut unfinished: Vec<_> = (self.unfinished.into_iter())
            .map(|(pending, (count, since_ns))| {
                let Pending { kind, process, thread, queue, user_events, .. } = pending;
                let (name, owner) = (name(pending.name), &processes[process]);
                let pending_ns = owner.duration_ns.saturating_sub(owner.since_start(since_ns));
                let pid = owner.pid;
                Unfinished {
                    kind,
                    name,
                    process,
                    pid,
                    thread,
                    queue,
                    count,
                    pending_ns,
                    user_events,
                }
            })
            .collect();
        unfinished.sort_by_key(|entry| (entry.kind, entry.process, Reverse(entry.pending_ns)));
        (failures, unfinished)
    }
}
