//! Totals for the ranges that the program marked.

use super::grow;
use super::names::Names;
use super::statistics::{Durations, Kept, Statistics};
use clprof_format::read::{AnyFact, Event, Kind};
use clprof_format::schema::Category;
use serde::Serialize;
use std::cmp::Reverse;

/// All ranges of one name.
#[derive(Debug, Serialize)]
pub struct Range {
    pub name: String,
    /// Of their time on the host.
    #[serde(flatten)]
    pub stats: Statistics,
    #[serde(flatten)]
    pub inside: Inside,
}

/// The commands that were enqueued inside ranges.
#[derive(Debug, Default, Serialize)]
pub struct Inside {
    pub commands: u64,
    /// Those that `device_ns` leaves out, for want of a time.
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
pub struct Collector {
    names: Names,
    ranges: Vec<(Durations, Inside)>,
    kept: Kept,
}

impl Collector {
    pub fn add(&mut self, event: &Event) {
        match event.kind {
            Kind::Range(_) => {
                let index = self.index(event.name);
                self.ranges[index].0.add(event.duration_ns, 1, &mut self.kept);
            }
            Kind::RangeSpan(span) => {
                let index = self.index(event.name);
                self.ranges[index].1.add(span.commands, span.untimed, span.busy_ns);
            }
            Kind::Fact(AnyFact::Summary(summary)) if summary.category == Category::User.name() => {
                let index = self.index(&summary.name);
                self.ranges[index].0.tally.merge(&summary.tally);
                self.ranges[index].1.add(summary.commands, summary.untimed, summary.busy_ns);
            }
            _ => {}
        }
    }

    fn index(&mut self, name: &str) -> usize {
        let index = self.names.id(name);
        self.ranges.resize_with(self.ranges.len().max(index + 1), Default::default);
        index
    }

    pub fn finish(self) -> Vec<Range> {
        let range = |(index, (durations, inside))| {
            let name = self.names.name(index).to_owned();
            Range { name, stats: Statistics::of(&[&durations]), inside }
        };
        let mut ranges: Vec<_> = self.ranges.into_iter().enumerate().map(range).collect();
        ranges.sort_by_key(|range| Reverse(range.stats.total_ns));
        ranges
    }
}
