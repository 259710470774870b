//! Calls and commands that failed or never ended.

use crate::names::{Names, demangle};
use crate::running::Statuses;
use crate::{Analysis, Context, Report, grow};
use clprof_format::read::{AnyFact, Event, Kind, State};
use clprof_format::schema::{Category, Frame, Summary};
use serde::Serialize;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io;

/// With more groups of unfinished commands than this, further ones are no longer grouped by their
/// user events, to bound memory.
const MOST_UNFINISHED: usize = 10_000;

clprof_api::named! {
    /// What failed or never ended.
    Subject {
        Call = "call",
        Command = "command",
    }
}

/// Calls or commands of one name that went wrong in one way.
#[derive(Debug, Serialize)]
pub struct Failure {
    pub kind: Subject,
    pub name: String,
    /// `failed`, or `invalid` for impossible timestamps.
    pub state: State,
    /// The error's name, or what is wrong with the timestamps. A summary has none.
    pub reason: Option<String>,
    pub count: u64,
}

/// A call that a thread was still in, or commands of one name and queue that were still in flight.
#[derive(Debug, Serialize)]
pub struct Unfinished {
    pub kind: Subject,
    pub name: String,
    pub process: usize,
    pub pid: u32,
    pub thread: Option<u64>,
    pub queue: Option<u64>,
    pub count: u64,
    /// From the call's start, or the first command's enqueuing, to the end of the recording. For
    /// a process without an end, it is to the last status.
    pub pending_ns: u64,
    /// The unset user events that the commands wait for.
    pub user_events: Vec<u64>,
    /// With `--stacks`, the stack of the call, or of the calls that enqueued the commands.
    pub stack: Vec<Frame>,
}

/// Whether a function only asks for information.
pub fn is_a_query(function: &str) -> bool {
    function.starts_with("clGet") || function == "clIcdGetPlatformIDsKHR"
}

#[derive(Default)]
pub struct FailureAnalysis {
    /// Holds the names of calls, commands and reasons.
    names: Names,
    counts: BTreeMap<FailureKey, u64>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct FailureKey {
    kind: Subject,
    name: usize,
    state: State,
    reason: Option<usize>,
}

impl Analysis for FailureAnalysis {
    type Output = Vec<Failure>;

    #[inline]
    fn add(&mut self, event: &Event, _: &Context) {
        let mut add = |kind, name: &str, state, reason: Option<&str>, count| {
            let (name, reason) = (self.names.id(name), reason.map(|why| self.names.id(why)));
            grow(self.counts.entry(FailureKey { kind, name, state, reason }).or_default(), count);
        };
        match &event.kind {
            Kind::Call(call) if call.error.is_some() && !call.unfinished => {
                add(Subject::Call, event.name, State::Failed, call.error, 1);
            }
            Kind::Command(command) if matches!(command.state, State::Failed | State::Invalid) => {
                add(Subject::Command, event.name, command.state, command.problem(), 1);
            }
            Kind::Fact(AnyFact::Summary(Summary { category, name, errors, tally, .. })) => {
                match category {
                    Category::Api if *errors > 0 => {
                        add(Subject::Call, name, State::Failed, None, *errors)
                    }
                    Category::Failed => {
                        add(Subject::Command, name, State::Failed, None, tally.count)
                    }
                    Category::Invalid => {
                        add(Subject::Command, name, State::Invalid, None, tally.count)
                    }
                    _ => {}
                }
            }
            _ => {}
        }
    }

    fn snapshot(&self, _: &Context, _: &Report) -> io::Result<Vec<Failure>> {
        let name = |id| demangle(self.names.name(id)).into_owned();
        let failure = |(key, &count): (&FailureKey, &u64)| Failure {
            kind: key.kind,
            name: name(key.name),
            state: key.state,
            reason: key.reason.map(name),
            count,
        };
        let mut failures: Vec<_> = self.counts.iter().map(failure).collect();
        failures.sort_by_key(|failure| Reverse(failure.count));
        Ok(failures)
    }
}

#[derive(Default)]
pub struct UnfinishedAnalysis {
    names: Names,
    groups: BTreeMap<PendingKey, Pending>,
    statuses: Statuses,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct PendingKey {
    kind: Subject,
    process: usize,
    thread: Option<u64>,
    queue: Option<u64>,
    name: usize,
    user_events: Vec<u64>,
    stack: Option<u64>,
}

struct Pending {
    count: u64,
    since_ns: u64,
}

impl Analysis for UnfinishedAnalysis {
    type Output = Vec<Unfinished>;

    #[inline]
    fn add(&mut self, event: &Event, _: &Context) {
        self.statuses.add(event);
        let mut key = |name: &str| PendingKey {
            kind: Subject::Command,
            process: event.process,
            thread: None,
            queue: None,
            name: self.names.id(name),
            user_events: Vec::new(),
            stack: None,
        };
        let (mut key, count) = match &event.kind {
            Kind::Call(call) if call.unfinished => (
                PendingKey {
                    kind: Subject::Call,
                    thread: Some(call.thread),
                    stack: call.stack,
                    ..key(event.name)
                },
                1,
            ),
            Kind::Command(command) if command.state == State::Unfinished => {
                let user_events = command.user_events.iter().collect();
                (
                    PendingKey {
                        queue: Some(command.queue),
                        user_events,
                        stack: command.stack(),
                        ..key(event.name)
                    },
                    1,
                )
            }
            Kind::Fact(AnyFact::Summary(summary)) if summary.category == Category::Unfinished => {
                (key(&summary.name), summary.tally.count)
            }
            _ => return,
        };
        if self.groups.len() >= MOST_UNFINISHED && !self.groups.contains_key(&key) {
            key.user_events.clear();
            key.stack = None;
        }
        let group = self.groups.entry(key).or_insert(Pending { count: 0, since_ns: u64::MAX });
        grow(&mut group.count, count);
        group.since_ns = group.since_ns.min(event.start_ns);
    }

    fn snapshot(&self, context: &Context, _: &Report) -> io::Result<Vec<Unfinished>> {
        let entry = |(key, pending): (&PendingKey, &Pending)| {
            let owner = &context.processes[key.process];
            Unfinished {
                kind: key.kind,
                name: demangle(self.names.name(key.name)).into_owned(),
                process: key.process,
                pid: owner.pid,
                thread: key.thread,
                queue: key.queue,
                count: pending.count,
                pending_ns: owner.duration_ns.saturating_sub(owner.since_start(pending.since_ns)),
                user_events: key.user_events.clone(),
                stack: context.stacks.owned_frames(key.process, key.stack),
            }
        };
        let mut unfinished: Vec<_> = self.groups.iter().map(entry).collect();
        unfinished.extend(self.statuses.unfinished(context));
        unfinished.sort_by_key(|entry| (entry.kind, entry.process, Reverse(entry.pending_ns)));
        Ok(unfinished)
    }
}
