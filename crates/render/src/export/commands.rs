//! Commands as rows. The schema declares most of the columns, along with a command's fields.

use super::sink::{Sink, Value};
use super::{Exporter, Origin, named_values};
use clprof_analysis::stacks::{StackOptions, Stacks};
use clprof_format::read::{Command, Event, Kind, State};
use clprof_format::schema::codec::{Cell, spaced};
use std::collections::HashMap;

/// The columns that come from an event and its process, in the order in which a row is filled.
const OF_EVENT: [&str; 11] = [
    "command_id",
    "name",
    "type",
    "state",
    "start_ns",
    "duration_ns",
    "device",
    "queue",
    "arguments",
    "pid",
    "process",
];

/// Scripts may rely on the positions of these columns. Any other column follows them.
const FIXED_ORDER: [&str; 31] = [
    "command_id",
    "name",
    "type",
    "state",
    "start_ns",
    "duration_ns",
    "wait_ns",
    "weight",
    "device",
    "queue",
    "program",
    "dispatch",
    "global_x",
    "global_y",
    "global_z",
    "local_x",
    "local_y",
    "local_z",
    "bytes",
    "direction",
    "blocking",
    "waits_for",
    "user_events",
    "error",
    "arguments",
    "kernels",
    "pid",
    "process",
    "buffers",
    "range",
    "site",
];

/// The position of `weight`, which only a timed command has.
const WEIGHT: usize = 7;

/// Every column, in the order of the file.
pub fn columns() -> Vec<&'static str> {
    let others = Command::COLUMNS.iter().filter(|column| !FIXED_ORDER.contains(column));
    FIXED_ORDER.iter().chain(others).copied().collect()
}

pub struct Rows<'a> {
    sink: Sink<'a>,
    /// The position in a row of each of [`OF_EVENT`], and then of each of the schema's columns.
    positions: Vec<usize>,
    stacks: Stacks,
    /// The place of each stack's site, by process and stack.
    places: HashMap<(usize, u64), Option<String>>,
}

impl<'a> Rows<'a> {
    pub fn new(sink: Sink<'a>, stacks: &StackOptions) -> Self {
        let columns = columns();
        let position = |name| columns.iter().position(|column| column == name);
        Self {
            sink,
            stacks: Stacks::new(stacks),
            places: HashMap::new(),
            positions: OF_EVENT.iter().chain(Command::COLUMNS).filter_map(position).collect(),
        }
    }
}

impl Exporter for Rows<'_> {
    const IF_EMPTY: &'static str =
        "there are no commands; --summary-only and filters leave them out";

    fn add(&mut self, event: &Event, origin: &Origin) -> anyhow::Result<bool> {
        self.stacks.add(event);
        let Kind::Command(command) = event.kind else { return Ok(false) };
        // The label in the trace may lack symbols, or follow another idea of the user's own code.
        let site = command.stack().and_then(|stack| {
            let place = || self.stacks.site(event.process, Some(stack)).map(|frame| frame.place());
            self.places.entry((event.process, stack)).or_insert_with(place).as_deref()
        });
        let timed = |number: u64| Value::from((command.state == State::Timed).then_some(number));
        let of_event: [Value; OF_EVENT.len()] = [
            origin.unique(command.id).into(),
            event.name.into(),
            command.class.name().into(),
            command.state.name().into(),
            timed(event.start_ns),
            timed(event.duration_ns),
            command.device.into(),
            command.queue.into(),
            named_values(
                event.arguments.kernel_arguments().map(|(index, value)| (index, value.text())),
            )
            .into(),
            origin.pid.into(),
            origin.index.into(),
        ];
        let mut row = vec![Value::Absent; self.positions.len()];
        let mut positions = self.positions.iter();
        let mut put = |value| {
            if let Some(&position) = positions.next() {
                row[position] = value;
            }
        };
        of_event.into_iter().for_each(&mut put);
        // One column holds both the error of a failed command and the fault of an invalid one.
        Command { error: command.problem(), site, ..command }
            .cells(|cell| put(value(cell, origin)));
        if command.state != State::Timed {
            row[WEIGHT] = Value::Absent;
        }
        self.sink.row(row)?;
        Ok(true)
    }

    fn finish(self) -> anyhow::Result<()> {
        self.sink.finish()
    }
}

fn value<'a>(cell: Cell<'a>, origin: &Origin) -> Value<'a> {
    match cell {
        Cell::Flag(is_set) => is_set.into(),
        Cell::Number(number) => number.into(),
        Cell::Text(text) => text.into(),
        Cell::Numbers(numbers) if !numbers.is_empty() => spaced(numbers.iter()).into(),
        Cell::Events(ids) if !ids.is_empty() => {
            spaced(ids.iter().map(|id| origin.unique(id))).into()
        }
        Cell::Absent | Cell::Numbers(_) | Cell::Events(_) => Value::Absent,
    }
}
