//! The tables of kernels, transfers and calls.

use super::counters::{self, Counters};
use super::names::{Names, demangle};
use super::processes::Process;
use super::statistics::{Durations, Kept, Statistics, Total};
use super::{grow, sum};
use clprof_format::read::{AnyFact, Class, Command, Event, Kind, State};
use clprof_format::schema::{Category, Direction, KernelResources, Summary};
use rustc_hash::FxHashMap;
use serde::Serialize;
use std::cmp::Reverse;
use std::collections::BTreeMap;

/// Past this many cells, a name's further shapes share one, so that memory stays bounded.
const MOST_CELLS: usize = 16_384;

/// What gets a row of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Group {
    Name,
    Shape,
    Process,
}

/// The order of rows: by name rising, by anything else falling.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Sort {
    #[default]
    Total,
    Count,
    Mean,
    Min,
    Max,
    P50,
    P99,
    Name,
}

/// A launch's sizes or a transfer's direction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct Shape {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub global: Option<[u64; 3]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub local: Option<[u64; 3]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub direction: Option<Direction>,
}

/// A kernel, a type of transfer or a function.
#[derive(Debug, Serialize)]
pub struct Row {
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mangled_name: Option<String>,
    /// When grouped by process.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub process: Option<usize>,
    /// When grouped by shape.
    #[serde(flatten)]
    pub shape: Shape,
    #[serde(flatten)]
    pub stats: Statistics,
    /// Of its table's total.
    pub share: f64,
    /// Of transfers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bytes: Option<u64>,
    /// Of calls.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub errors: Option<u64>,
    #[serde(flatten)]
    pub kernel: Option<Kernel>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub spread: Option<Spread>,
}

/// What only a kernel's row has.
#[derive(Debug, Serialize)]
pub struct Kernel {
    #[serde(flatten)]
    pub counters: Counters,
    /// For each program and device that it ran from.
    pub resources: Vec<KernelResources>,
}

/// How a total differs between the processes that have one.
#[derive(Debug, Serialize)]
pub struct Spread {
    pub processes: usize,
    pub min_ns: u64,
    pub mean_ns: u64,
    pub max_ns: u64,
    pub min_process: usize,
    pub max_process: usize,
}

impl Spread {
    /// From each process and its total; none for fewer than two.
    pub fn of(totals: impl IntoIterator<Item = (usize, u64)>) -> Option<Self> {
        let mut totals: Vec<_> = totals.into_iter().collect();
        totals.sort_by_key(|total| total.1);
        let [(min_process, min_ns), .., (max_process, max_ns)] = totals[..] else { return None };
        let mean_ns = sum(totals.iter().map(|total| total.1)) / totals.len() as u64;
        Some(Self { processes: totals.len(), min_ns, mean_ns, max_ns, min_process, max_process })
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Key {
    name: usize,
    process: usize,
    shape: Shape,
}

/// The finest grouping. Rows are sums of cells, and estimates are made in each cell.
#[derive(Default)]
struct Cell {
    durations: Durations,
    bytes: u64,
    errors: u64,
    counters: counters::Sums,
}

#[derive(Default)]
struct Table {
    names: Names,
    cells: FxHashMap<Key, Box<Cell>>,
    kept: Kept,
}

#[derive(Default)]
pub struct Collector {
    by_shape: bool,
    by_process: bool,
    kernels: Table,
    transfers: Table,
    calls: Table,
    resources: FxHashMap<usize, Vec<(usize, KernelResources)>>,
    shapes: counters::Shapes,
}

impl Collector {
    pub fn new(groups: &[Group]) -> Self {
        let [by_shape, by_process] = [Group::Shape, Group::Process].map(|by| groups.contains(&by));
        Self { by_shape, by_process, ..Self::default() }
    }

    pub fn add(&mut self, event: &Event) {
        let process = event.process;
        match &event.kind {
            Kind::Call(call) if !call.unfinished => {
                let (cell, kept) = self.calls.cell(event.name, process, Shape::default());
                cell.durations.add(event.duration_ns, 1, kept);
                grow(&mut cell.errors, call.error.is_some().into());
            }
            Kind::Command(command) => self.add_command(event, command),
            Kind::Fact(AnyFact::Summary(summary)) => self.add_summary(process, summary),
            Kind::Fact(AnyFact::KernelResources(resources)) => {
                let name = self.kernels.names.id(&resources.kernel_name);
                self.resources.entry(name).or_default().push((process, resources.clone()));
            }
            Kind::Fact(AnyFact::CounterSetup(_)) if self.by_shape => self.shapes.enable(),
            Kind::Fact(AnyFact::DispatchCounters(dispatch)) => {
                let shape = self.shapes.take(process, dispatch.command);
                self.kernels.cell(&dispatch.kernel_name, process, shape).0.counters.add(dispatch);
            }
            _ => {}
        }
    }

    fn add_command(&mut self, event: &Event, command: &Command) {
        let table = match (command.class, command.state) {
            (Class::Kernel, State::Timed | State::Untimed) => &mut self.kernels,
            (Class::Transfer, State::Timed | State::Untimed) => &mut self.transfers,
            _ => return,
        };
        let shape =
            Shape { global: command.global, local: command.local, direction: command.direction };
        let (cell, kept) = table.cell(event.name, event.process, shape);
        grow(&mut cell.bytes, command.bytes.unwrap_or(0));
        match command.state {
            State::Timed => cell.durations.add(event.duration_ns, command.weight, kept),
            _ => cell.durations.tally.add_untimed(),
        }
        self.shapes.note(event.process, command.id, shape);
    }

    fn add_summary(&mut self, process: usize, summary: &Summary) {
        let table = match Category::from_name(&summary.category) {
            Some(Category::Kernel) => &mut self.kernels,
            Some(Category::Transfer) => &mut self.transfers,
            Some(Category::Api) => &mut self.calls,
            _ => return,
        };
        let Summary { global, local, direction, .. } = *summary;
        let cell = table.cell(&summary.name, process, Shape { global, local, direction }).0;
        cell.durations.tally.merge(&summary.tally);
        grow(&mut cell.bytes, summary.bytes);
        grow(&mut cell.errors, summary.errors);
    }

    /// Gives kernels, transfers and calls, and tells each process its totals.
    pub fn finish(self, processes: &mut [Process], sort: Sort) -> [Vec<Row>; 3] {
        [Category::Kernel, Category::Transfer, Category::Api].map(|category| {
            let mut rows = self.rows(category, processes);
            let total = sum(rows.iter().map(|row| row.stats.total_ns)).max(1) as f64;
            rows.iter_mut().for_each(|row| row.share = row.stats.total_ns as f64 / total);
            rows.sort_by(|a, b| a.name.cmp(&b.name));
            rows.sort_by_key(|row| Reverse(sort.key(&row.stats)));
            rows
        })
    }

    fn rows(&self, category: Category, processes: &mut [Process]) -> Vec<Row> {
        let table = match category {
            Category::Kernel => &self.kernels,
            Category::Transfer => &self.transfers,
            _ => &self.calls,
        };
        let mut groups: BTreeMap<Key, BTreeMap<Key, &Cell>> = BTreeMap::new();
        for (key, cell) in &table.cells {
            let process = if self.by_process { key.process } else { 0 };
            let shape = if self.by_shape { key.shape } else { Shape::default() };
            groups.entry(Key { name: key.name, process, shape }).or_default().insert(*key, cell);
        }
        let row = |(key, cells): (Key, BTreeMap<Key, &Cell>)| {
            let parts: Vec<_> = cells.values().map(|cell| &cell.durations).collect();
            let stats = Statistics::of(&parts);
            let mut by_process: BTreeMap<usize, u64> = BTreeMap::new();
            for (key, cell) in &cells {
                let Total { ns, estimated, .. } = cell.durations.total(stats.timed_mean_ns());
                grow(by_process.entry(key.process).or_default(), ns);
                processes[key.process].add_time(category, ns, estimated);
            }
            let (recorded, is_kernel) = (table.names.name(key.name), category == Category::Kernel);
            let name = demangle(recorded);
            let total = |field: fn(&Cell) -> u64| sum(cells.values().map(|cell| field(cell)));
            Row {
                mangled_name: (name != recorded).then(|| recorded.to_owned()),
                name: name.into_owned(),
                process: self.by_process.then_some(key.process),
                shape: key.shape,
                stats,
                share: 0.0,
                bytes: (category == Category::Transfer).then(|| total(|cell| cell.bytes)),
                errors: (category == Category::Api).then(|| total(|cell| cell.errors)),
                kernel: is_kernel.then(|| self.kernel(key, &cells, processes)),
                spread: Spread::of(by_process),
            }
        };
        groups.into_iter().map(row).collect()
    }

    fn kernel(&self, row: Key, cells: &BTreeMap<Key, &Cell>, processes: &[Process]) -> Kernel {
        let mut resources = Vec::new();
        for (process, stated) in self.resources.get(&row.name).into_iter().flatten() {
            if (!self.by_process || *process == row.process) && !resources.contains(stated) {
                resources.push(stated.clone());
            }
        }
        let sums = cells.iter().map(|(key, cell)| (&processes[key.process], &cell.counters));
        Kernel { counters: Counters::of(sums), resources }
    }
}

impl Table {
    fn cell(&mut self, name: &str, process: usize, shape: Shape) -> (&mut Cell, &mut Kept) {
        let mut key = Key { name: self.names.id(name), process, shape };
        if self.cells.len() >= MOST_CELLS && !self.cells.contains_key(&key) {
            key.shape = Shape { direction: shape.direction, ..Shape::default() };
        }
        (self.cells.entry(key).or_default(), &mut self.kept)
    }
}

impl Sort {
    fn key(self, stats: &Statistics) -> Option<u64> {
        match self {
            Self::Total => Some(stats.total_ns),
            Self::Count => Some(stats.count),
            Self::Mean => stats.mean_ns,
            Self::Min => stats.min_ns,
            Self::Max => stats.max_ns,
            Self::P50 => stats.p50_ns,
            Self::P99 => stats.p99_ns,
            Self::Name => None,
        }
    }
}
