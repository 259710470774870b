//! The table of transfers.

use super::cells::{Cells, Key, Members, Split};
use super::{Group, Row, Shape};
use crate::{Analysis, Context, Report, grow, sum};
use clprof_format::read::{AnyFact, Class, Command, Event, Kind, State};
use clprof_format::schema::Category;
use std::io;

#[derive(Default)]
pub struct TransferAnalysis(Cells);

impl Analysis for TransferAnalysis {
    type Output = Vec<Row>;

    #[inline]
    fn add(&mut self, event: &Event, context: &Context) {
        match &event.kind {
            Kind::Command(
                transfer @ Command {
                    class: Class::Transfer,
                    state: State::Timed | State::Untimed,
                    ..
                },
            ) => {
                let mut key = self.0.key_of(event, transfer, context);
                if context.query.group_by.contains(&Group::Buffer) {
                    let mut objects = transfer.memory().map(|used| used.id);
                    key.buffers = [objects.next(), objects.next()];
                }
                let cell = self.0.count_command(key, event, transfer);
                grow(&mut cell.bytes, transfer.bytes.unwrap_or(0));
            }
            Kind::Fact(AnyFact::Summary(summary)) if summary.category == Category::Transfer => {
                let name = self.0.names.id(&summary.name);
                let shape = Shape { direction: summary.direction, ..Shape::default() };
                let cell = self.0.get(Key {
                    name,
                    process: event.process,
                    shape,
                    device: summary.device,
                    ..Key::default()
                });
                cell.durations.tally.merge(&summary.tally);
                grow(&mut cell.bytes, summary.bytes);
            }
            _ => {}
        }
    }

    fn snapshot(&self, context: &Context, _: &Report) -> io::Result<Vec<Row>> {
        let add_bytes = |row: &mut Row, members: &Members| {
            row.bytes = Some(sum(members.iter().map(|cell| cell.1.bytes)));
        };
        let split = Split::of(context);
        let by_device = context.processes.used_several_devices() && !split.device;
        Ok(self.0.table(context, &|row, members| {
            add_bytes(row, members);
            if by_device {
                let (split, mean_ns) = (Split { device: true, ..split }, row.stats.timed_mean_ns());
                row.devices = self.0.rows(members, split, mean_ns, context, &add_bytes);
            }
        }))
    }
}
