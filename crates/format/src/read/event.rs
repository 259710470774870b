//! The events of a trace. They borrow from the reader, so the common ones need no allocation.

use super::{AnyFact, Arguments};
use crate::schema::Direction;
use clprof_api::named;

/// Something that happened in a process, or a fact about it.
#[derive(Debug)]
pub struct Event<'a> {
    /// The process, counted from 0 over all that the [`Reader`](super::Reader) has read. Its first
    /// event is its [`AnyFact::Process`].
    pub process: usize,
    /// When it began, in `CLOCK_BOOTTIME`. Events do not come in time order.
    pub start_ns: u64,
    /// How long it took; 0 for an instant.
    pub duration_ns: u64,
    /// The function, kernel, command type or range. `--names clkp` makes no difference to it.
    pub name: &'a str,
    /// All its arguments, with those that `kind` has no field for.
    pub arguments: Arguments<'a>,
    /// What it is.
    pub kind: Kind<'a>,
}

impl Event<'_> {
    /// When it ended.
    pub fn end_ns(&self) -> u64 {
        self.start_ns.saturating_add(self.duration_ns)
    }
}

/// What an [`Event`] is.
#[derive(Debug)]
pub enum Kind<'a> {
    /// A call of the API.
    Call(Call<'a>),
    /// A command on a queue.
    Command(Command<'a>),
    /// A program's source, IL, binary or build options, which are in the event's arguments.
    Program {
        /// The program, such as `clkp_p0`.
        program: &'a str,
    },
    /// A mark.
    Mark {
        /// Its thread.
        thread: u64,
    },
    /// A range on the host.
    Range(Range),
    /// The commands that one queue got inside a range.
    RangeSpan(RangeSpan),
    /// A fact.
    Fact(&'a AnyFact),
}

/// A call of the API.
#[derive(Clone, Copy, Debug)]
pub struct Call<'a> {
    /// The thread's id.
    pub thread: u64,
    /// The error's name, if it failed.
    pub error: Option<&'a str>,
    /// The id of the command that it enqueued.
    pub command: Option<u64>,
    /// Whether the thread was still in it when the recording ended.
    pub unfinished: bool,
}

named! {
    /// What a command does.
    Class {
        Kernel = "kernel",
        Transfer = "transfer",
        Sync = "sync",
    }
}

named! {
    /// What became of a command. Only a timed one has a duration and a time on the device; any
    /// other stands at the end of its call.
    State {
        Timed = "timed",
        Untimed = "untimed",
        Failed = "failed",
        Invalid = "invalid",
        Unfinished = "unfinished",
    }
}

/// A command on a queue.
#[derive(Clone, Copy, Debug)]
pub struct Command<'a> {
    /// Its id, from 1 in each process; 0 if the trace gives none.
    pub id: u64,
    /// Its device's id in the process.
    pub device: u64,
    /// Its queue's id in the process.
    pub queue: u64,
    /// What it does.
    pub class: Class,
    /// What became of it.
    pub state: State,
    /// The error of a failed command, or what is wrong with an invalid one.
    pub problem: Option<&'a str>,
    /// From queued to started.
    pub wait_ns: Option<u64>,
    /// It was timed with a chance of one in this many.
    pub weight: u64,
    /// A kernel's program.
    pub program: Option<&'a str>,
    /// A kernel's global size.
    pub global: Option<[u64; 3]>,
    /// A kernel's local size, if it was given.
    pub local: Option<[u64; 3]>,
    /// A launch's number among those of its kernel.
    pub dispatch: Option<u64>,
    /// A transfer's size.
    pub bytes: Option<u64>,
    /// A transfer's direction.
    pub direction: Option<Direction>,
    /// Whether its call waited for it.
    pub blocking: bool,
    /// The commands in its wait list.
    pub waits_for: Ids<'a>,
    /// The user events in its wait list; for an unfinished command, the unset ones behind it.
    pub user_events: Ids<'a>,
}

/// A list of ids.
#[derive(Clone, Copy, Debug, Default)]
pub struct Ids<'a>(pub &'a str);

impl<'a> Ids<'a> {
    /// Each id in order.
    pub fn iter(self) -> impl Iterator<Item = u64> + 'a {
        self.0.split_ascii_whitespace().filter_map(|id| id.parse().ok())
    }
}

/// A range on the host.
#[derive(Clone, Copy, Debug)]
pub struct Range {
    /// Its id in the process.
    pub id: u64,
    /// Its thread, if it was pushed and popped.
    pub thread: Option<u64>,
}

/// The commands that one queue got inside a range.
#[derive(Clone, Copy, Debug)]
pub struct RangeSpan {
    /// The range's id.
    pub id: u64,
    /// The device.
    pub device: u64,
    /// The queue.
    pub queue: u64,
    /// How many commands there were.
    pub commands: u64,
    /// How many of them have no time.
    pub untimed: u64,
    /// The sum of the others' durations.
    pub busy_ns: u64,
}
