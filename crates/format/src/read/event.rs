//! The events of a trace. They borrow from the reader, so the common ones need no allocation.

use super::{AnyFact, Arguments};
use crate::schema::{Command, Ids, ProgramContent, ProgramId};
use clprof_api::Function;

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
    /// For a command, the uuid of its device's track in the file. It is 0 for any other event.
    pub device_track: u64,
    /// The kind of event, with the fields of that kind.
    pub kind: Kind<'a>,
}

impl Event<'_> {
    /// When it ended.
    #[inline]
    pub fn end_ns(&self) -> u64 {
        self.start_ns.saturating_add(self.duration_ns)
    }
}

/// What an [`Event`] is.
#[derive(Debug)]
#[allow(
    clippy::large_enum_variant,
    reason = "an event is only ever lent, and a box would allocate"
)]
pub enum Kind<'a> {
    /// A call of the API.
    Call(Call<'a>),
    /// A command on a queue.
    Command(Command<'a>),
    /// A program's source, IL, binary or build options, which are in the event's arguments.
    Program {
        /// The program.
        program: ProgramId,
        /// Which of its parts this is.
        content: ProgramContent,
    },
    /// A mark.
    Mark {
        /// Its thread.
        thread: u64,
    },
    /// A range on the host.
    Range(Range),
    /// The commands that were enqueued on one queue inside a range.
    RangeSpan(RangeSpan),
    /// A fact.
    Fact(&'a AnyFact),
}

/// A call of the API.
#[derive(Clone, Copy, Debug, Default)]
pub struct Call<'a> {
    /// The function, unless a later version of clprof added it.
    pub function: Option<Function>,
    /// The thread's id.
    pub thread: u64,
    /// The error's name, if it failed.
    pub error: Option<&'a str>,
    /// The id of the command that it enqueued.
    pub command: Option<u64>,
    /// Whether the thread was still inside the call when the recording ended.
    pub unfinished: bool,
    /// The program that it built, compiled, linked or asked about.
    pub program: Option<ProgramId>,
    /// With `--stacks`, the id of its stack. A call that enqueued a command without waiting for it
    /// leaves that to the command.
    pub stack: Option<u64>,
    /// The queue that it waited for or flushed.
    pub queue: Option<u64>,
    /// The commands whose events it waited for.
    pub events: Ids<'a>,
    /// The user events that it waited for.
    pub user_events: Ids<'a>,
}

/// A range on the host.
#[derive(Clone, Copy, Debug)]
pub struct Range {
    /// Its id in the process.
    pub id: u64,
    /// Its thread, if it was pushed and popped.
    pub thread: Option<u64>,
}

/// The commands that were enqueued on one queue inside a range.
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
    /// How many of the commands were not timed.
    pub untimed: u64,
    /// The sum of the timed commands' durations.
    pub busy_ns: u64,
}
