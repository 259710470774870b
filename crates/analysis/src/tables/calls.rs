//! The table of calls.

use super::cells::{Cells, Key};
use super::{Group, Row};
use crate::{Analysis, Context, Report, grow, sum};
use clprof_api::Function;
use clprof_format::read::{AnyFact, Event, Kind};
use clprof_format::schema::Category;
use std::io;

#[derive(Default)]
pub struct CallAnalysis {
    cells: Cells,
    /// The place of the latest cell of each function, by the function's index.
    latest: Vec<Option<Latest>>,
}

#[derive(Clone, Copy)]
struct Latest {
    process: usize,
    stack: Option<u64>,
    place: usize,
}

impl CallAnalysis {
    fn key(&mut self, function: &str, process: usize) -> Key {
        Key { name: self.cells.names.id(function), process, ..Key::default() }
    }

    #[inline(never)]
    fn look_up(&mut self, event: &Event, function: Option<Function>, stack: Option<u64>) -> usize {
        let key = Key { stack, ..self.key(event.name, event.process) };
        let place = self.cells.place(key);
        if let Some(function) = function {
            self.latest.resize(Function::COUNT, None);
            self.latest[function.index()] = Some(Latest { process: event.process, stack, place });
        }
        place
    }
}

impl Analysis for CallAnalysis {
    type Output = Vec<Row>;

    #[inline]
    fn add(&mut self, event: &Event, context: &Context) {
        match &event.kind {
            Kind::Call(call) if !call.unfinished => {
                let stack = call.stack.filter(|_| context.query.group_by.contains(&Group::Site));
                let place = match call.function.and_then(|it| *self.latest.get(it.index())?) {
                    Some(it) if (it.process, it.stack) == (event.process, stack) => it.place,
                    _ => self.look_up(event, call.function, stack),
                };
                let cell = self.cells.count_at(place, event.duration_ns, Some(1));
                grow(&mut cell.errors, call.error.is_some().into());
            }
            Kind::Fact(AnyFact::Summary(summary)) if summary.category == Category::Api => {
                let key = self.key(&summary.name, event.process);
                let cell = self.cells.get(key);
                cell.durations.tally.merge(&summary.tally);
                grow(&mut cell.errors, summary.errors);
            }
            _ => {}
        }
    }

    fn snapshot(&self, context: &Context, _: &Report) -> io::Result<Vec<Row>> {
        Ok(self.cells.table(context, &|row, members| {
            row.errors = Some(sum(members.iter().map(|cell| cell.1.errors)));
        }))
    }
}
