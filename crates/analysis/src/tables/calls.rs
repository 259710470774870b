//! The table of calls.

use super::cells::{Cells, Key};
use super::{Group, Row};
use crate::{Analysis, Context, Report, grow, sum};
use clprof_format::read::{AnyFact, Event, Kind};
use clprof_format::schema::Category;
use std::io;

#[derive(Default)]
pub struct CallAnalysis(Cells);

impl CallAnalysis {
    fn key(&mut self, function: &str, process: usize) -> Key {
        Key { name: self.0.names.id(function), process, ..Key::default() }
    }
}

impl Analysis for CallAnalysis {
    type Output = Vec<Row>;

    fn add(&mut self, event: &Event, context: &Context) {
        match &event.kind {
            Kind::Call(call) if !call.unfinished => {
                let stack = call.stack.filter(|_| context.query.group_by.contains(&Group::Site));
                let key = Key { stack, ..self.key(event.name, event.process) };
                let cell = self.0.count(key, event.duration_ns, Some(1));
                grow(&mut cell.errors, call.error.is_some().into());
            }
            Kind::Fact(AnyFact::Summary(summary)) if summary.category == Category::Api => {
                let key = self.key(&summary.name, event.process);
                let cell = self.0.get(key);
                cell.durations.tally.merge(&summary.tally);
                grow(&mut cell.errors, summary.errors);
            }
            _ => {}
        }
    }

    fn snapshot(&self, context: &Context, _: &Report) -> io::Result<Vec<Row>> {
        Ok(self.0.table(context, &|row, members| {
            row.errors = Some(sum(members.iter().map(|cell| cell.1.errors)));
        }))
    }
}
