//! Commands as rows.

use super::sink::{Sink, Value};
use super::{Exporter, Origin, named_values};
use clprof_format::read::{Class, Event, Kind, State};
use clprof_format::schema::{Argument, Direction};

pub const COLUMNS: [&str; 28] = [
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
];

pub struct Rows(pub Sink<{ COLUMNS.len() }>);

impl Exporter for Rows {
    const IF_EMPTY: &str = "there are no commands; --summary-only and filters leave them out";

    fn add(&mut self, event: &Event, origin: &Origin) -> anyhow::Result<bool> {
        let Kind::Command(command) = event.kind else { return Ok(false) };
        let timed = |number: u64| Value::from((command.state == State::Timed).then_some(number));
        let axis = |size: Option<[u64; 3]>, axis: usize| size.map(|size| size[axis]).into();
        let list = |ids: clprof_format::read::Ids| {
            let ids: Vec<_> = ids.iter().map(|id| origin.unique(id).to_string()).collect();
            (!ids.is_empty()).then(|| ids.join(" ")).into()
        };
        let is_kernel = command.class == Class::Kernel;
        self.0.row([
            origin.unique(command.id).into(),
            event.name.into(),
            command.class.name().into(),
            command.state.name().into(),
            timed(event.start_ns),
            timed(event.duration_ns),
            command.wait_ns.into(),
            timed(command.weight),
            command.device.into(),
            command.queue.into(),
            command.program.into(),
            command.dispatch.into(),
            axis(command.global, 0),
            axis(command.global, 1),
            axis(command.global, 2),
            axis(command.local, 0),
            axis(command.local, 1),
            axis(command.local, 2),
            command.bytes.into(),
            command.direction.map(Direction::name).into(),
            command.blocking.into(),
            list(command.waits_for),
            list(command.user_events),
            command.problem.into(),
            is_kernel.then(|| named_values(event, "arg")).flatten().into(),
            event.arguments.get(Argument::Kernels).map(|kernels| kernels.text()).into(),
            origin.pid.into(),
            origin.index.into(),
        ])?;
        Ok(true)
    }

    fn finish(self) -> anyhow::Result<()> {
        self.0.finish()
    }
}
