//! Totals for the ranges that the program marked.

use crate::names::Names;
use crate::statistics::{Durations, ExactBudget, Statistics};
use crate::tables::Sort;
use crate::{Analysis, Context, Report, grow};
use clprof_format::read::{AnyFact, Event, Kind, State};
use clprof_format::schema::Category;
use serde::Serialize;
use std::cmp::Reverse;
use std::io;

/// All ranges of one name.
#[derive(Debug, Serialize)]
pub struct Range {
    pub name: String,
    /// The figures of their time on the host.
    #[serde(flatten)]
    pub stats: Statistics,
    #[serde(flatten)]
    pub inside: Inside,
}

/// The commands that were enqueued inside ranges.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Inside {
    pub commands: u64,
    /// The commands that `device_ns` leaves out, because they were not timed.
    pub untimed_commands: u64,
    pub device_ns: u64,
}

impl Inside {
    fn add(&mut self, commands: u64, untimed: u64, busy_ns: u64) {
        grow(&mut self.commands, commands);
        grow(&mut self.untimed_commands, untimed);
        grow(&mut self.device_ns, busy_ns);
    }
}

#[derive(Default)]
pub struct RangeAnalysis {
    names: Names,
    /// By the id of a name.
    totals: Vec<Totals>,
    budget: ExactBudget,
    /// How many commands have been seen, which gives each a number.
    commands: u64,
}

#[derive(Default)]
struct Totals {
    host: Durations,
    inside: Inside,
    /// The number of the latest command inside. A command counts once, however deep a range recurses.
    latest_command: Option<u64>,
}

impl Analysis for RangeAnalysis {
    type Output = Vec<Range>;

    #[inline]
    fn add(&mut self, event: &Event, context: &Context) {
        match &event.kind {
            Kind::Range(_) => {
                let index = self.index(event.name);
                self.totals[index].host.add(event.duration_ns, 1, &mut self.budget);
            }
            Kind::Command(command) => {
                let timed = command.state == State::Timed;
                for name in command.range_names.iter() {
                    let index = self.index(name);
                    let totals = &mut self.totals[index];
                    if totals.latest_command.replace(self.commands) != Some(self.commands) {
                        totals.inside.add(1, (!timed).into(), event.duration_ns);
                    }
                }
                self.commands += 1;
            }
            // In format 1, commands do not name their ranges.
            Kind::RangeSpan(span) if context.processes[event.process].format < 2 => {
                let index = self.index(event.name);
                self.totals[index].inside.add(span.commands, span.untimed, span.busy_ns);
            }
            Kind::Fact(AnyFact::Summary(summary)) if summary.category == Category::User => {
                let index = self.index(&summary.name);
                self.totals[index].host.tally.merge(&summary.tally);
                self.totals[index].inside.add(summary.commands, summary.untimed, summary.busy_ns);
            }
            _ => {}
        }
    }

    fn snapshot(&self, context: &Context, _: &Report) -> io::Result<Vec<Range>> {
        let range = |(index, totals): (usize, &Totals)| Range {
            name: self.names.name(index).to_owned(),
            stats: Statistics::of(&[&totals.host]),
            inside: totals.inside,
        };
        let mut ranges: Vec<_> = self.totals.iter().enumerate().map(range).collect();
        match context.query.sort {
            Sort::Name => ranges.sort_by(|a, b| a.name.cmp(&b.name)),
            Sort::Device => ranges.sort_by_key(|range| Reverse(range.inside.device_ns)),
            sort => ranges.sort_by_key(|range| Reverse(sort.key(&range.stats))),
        }
        Ok(ranges)
    }
}

impl RangeAnalysis {
    fn index(&mut self, name: &str) -> usize {
        let index = self.names.id(name);
        self.totals.resize_with(self.totals.len().max(index + 1), Default::default);
        index
    }
}
