//! The sums that a table keeps while it reads, and how they become rows.

use super::{Group, Object, Row, Shape, Spread};
use crate::names::{Names, demangle};
use crate::stacks::Site;
use crate::statistics::{Durations, ExactBudget, Statistics, Total};
use crate::variants::VariantId;
use crate::{Context, counters, sum};
use clprof_format::read::{Command, Event, State};
use clprof_format::schema::ObjectType;
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;

/// Past this many cells, the further shapes, queues, ranges and buffers of a name share one, so that
/// memory stays bounded.
const MOST_CELLS: usize = 16_384;

/// What the events of one cell have in common. A queue, range, buffer or stack is set only if the rows are
/// to be grouped by it.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    pub name: usize,
    pub process: usize,
    pub shape: Shape,
    pub variant: Option<VariantId>,
    pub device: Option<u64>,
    pub queue: Option<u64>,
    pub range: Option<usize>,
    pub buffers: [Option<u64>; 2],
    pub stack: Option<u64>,
}

/// The finest grouping. Rows are sums of cells, and estimates are made in each cell.
#[derive(Default)]
pub struct Cell {
    pub durations: Durations,
    pub bytes: u64,
    pub errors: u64,
    pub counters: counters::Sums,
}

#[derive(Default)]
pub struct Cells {
    pub names: Names,
    range_names: Names,
    /// The place in `cells` of each key.
    places: FxHashMap<Key, usize>,
    cells: Vec<(Key, Cell)>,
    /// The place of the latest event's cell, which is often that of the next event too.
    latest: usize,
    budget: ExactBudget,
}

/// The cells of one row.
pub type Members<'a> = [&'a (Key, Cell)];

/// What gets a row of its own.
#[derive(Clone, Copy, Default)]
pub struct Split {
    pub shape: bool,
    pub process: bool,
    pub program: bool,
    pub device: bool,
    pub variant: bool,
}

/// What the cells of one row have in common. Devices, queues and buffers of different processes share
/// a row if they have the same id and name.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct RowKey {
    name: usize,
    process: Option<usize>,
    shape: Shape,
    /// Stands for its program too, when the rows are split by either.
    variant: Option<VariantId>,
    device: Option<Object>,
    queue: Option<Object>,
    range: Option<usize>,
    buffers: Vec<Object>,
    site: Option<Site>,
}

impl Split {
    /// What `--by` asks for.
    pub fn of(context: &Context) -> Self {
        let by = |group| context.query.group_by.contains(&group);
        Self {
            shape: by(Group::Shape),
            process: by(Group::Process),
            program: by(Group::Program),
            device: by(Group::Device),
            variant: false,
        }
    }
}

impl Cells {
    /// The key of a launch or a transfer, without its variant and buffers.
    #[inline(always)]
    pub fn key_of(&mut self, event: &Event, command: &Command, context: &Context) -> Key {
        let by = |group| context.query.group_by.contains(&group);
        let innermost = by(Group::Range).then(|| command.range_names.iter().last()).flatten();
        Key {
            name: self.names.id(event.name),
            process: event.process,
            shape: Shape {
                global: command.global,
                local: command.local,
                direction: command.direction,
            },
            device: Some(command.device),
            queue: by(Group::Queue).then_some(command.queue),
            range: innermost.map(|name| self.range_names.id(name)),
            stack: by(Group::Site).then(|| command.stack()).flatten(),
            ..Key::default()
        }
    }

    pub fn keys(&self) -> impl Iterator<Item = &Key> {
        self.cells.iter().map(|cell| &cell.0)
    }

    /// The cell of this key, or past the limit the one that stands in for it.
    pub fn get(&mut self, key: Key) -> &mut Cell {
        let place = self.place(key);
        &mut self.cells[place].1
    }

    /// Counts a call or command into its cell. `weight` is none if it was not timed.
    #[inline(always)]
    pub fn count(&mut self, key: Key, duration_ns: u64, weight: Option<u64>) -> &mut Cell {
        let place = self.place(key);
        self.count_at(place, duration_ns, weight)
    }

    /// The same for the cell at a [`place`](Self::place).
    #[inline]
    pub fn count_at(&mut self, place: usize, duration_ns: u64, weight: Option<u64>) -> &mut Cell {
        let cell = &mut self.cells[place].1;
        match weight {
            Some(weight) => cell.durations.add(duration_ns, weight, &mut self.budget),
            None => cell.durations.tally.add_untimed(),
        }
        cell
    }

    #[inline(always)]
    pub fn count_command(&mut self, key: Key, event: &Event, command: &Command) -> &mut Cell {
        self.count(
            key,
            event.duration_ns,
            (command.state == State::Timed).then_some(command.weight),
        )
    }

    /// Where the cell of a key is. That never changes.
    #[inline(always)]
    pub fn place(&mut self, key: Key) -> usize {
        match self.cells.get(self.latest) {
            Some(latest) if latest.0 == key => self.latest,
            _ => self.look_up(key),
        }
    }

    #[inline(never)]
    fn look_up(&mut self, mut key: Key) -> usize {
        if self.cells.len() >= MOST_CELLS && !self.places.contains_key(&key) {
            let Key { name, process, variant, device, .. } = key;
            let shape = Shape { direction: key.shape.direction, ..Shape::default() };
            key = Key { name, process, variant, device, shape, ..Key::default() };
        }
        self.latest = *self.places.entry(key).or_insert_with(|| {
            self.cells.push((key, Cell::default()));
            self.cells.len() - 1
        });
        self.latest
    }

    /// The table, in the order that the query asks for. `complete` adds what only this table has.
    pub fn table(&self, context: &Context, complete: &dyn Fn(&mut Row, &Members)) -> Vec<Row> {
        let mut all: Vec<_> = self.cells.iter().collect();
        all.sort_by_key(|cell| cell.0);
        let mut rows = self.rows(&all, Split::of(context), None, context, complete);
        let total_ns = sum(rows.iter().map(|row| row.stats.total_ns)).max(1) as f64;
        let share = |row: &mut Row| row.share = row.stats.total_ns as f64 / total_ns;
        for row in &mut rows {
            share(row);
            row.variants.iter_mut().chain(&mut row.devices).for_each(share);
        }
        rows
    }

    /// Groups some cells into rows. If they are parts of a row, `mean_ns` is that row's timed mean,
    /// which stands in for a part that was never timed; so the parts add up to the whole.
    pub fn rows(
        &self,
        cells: &Members,
        split: Split,
        mean_ns: Option<u64>,
        context: &Context,
        complete: &dyn Fn(&mut Row, &Members),
    ) -> Vec<Row> {
        let mut groups = BTreeMap::<RowKey, Vec<_>>::new();
        for &cell in cells {
            groups.entry(RowKey::of(&cell.0, split, context)).or_default().push(cell);
        }
        let row = |(key, members): (RowKey, Vec<_>)| {
            let mut row = self.row(key, &members, mean_ns, context);
            complete(&mut row, &members);
            row
        };
        let mut rows: Vec<_> = groups.into_iter().map(row).collect();
        context.query.sort.order(&mut rows);
        rows
    }

    fn row(&self, key: RowKey, members: &Members, mean_ns: Option<u64>, context: &Context) -> Row {
        let parts: Vec<_> = members.iter().map(|cell| &cell.1.durations).collect();
        let stats = Statistics::with_stand_in(&parts, mean_ns);
        let mut totals = BTreeMap::<usize, Vec<Total>>::new();
        for (key, cell) in members {
            let total = cell.durations.total(mean_ns.or(stats.timed_mean_ns()));
            totals.entry(key.process).or_default().push(total);
        }
        let by_process: BTreeMap<_, _> =
            totals.into_iter().map(|(process, totals)| (process, Total::of(totals))).collect();
        let recorded = self.names.name(key.name);
        let name = demangle(recorded);
        Row {
            mangled_name: (name != recorded).then(|| recorded.to_owned()),
            name: name.into_owned(),
            process: key.process,
            shape: key.shape,
            program: key.variant.and_then(|id| context.variants.get(id).program_name()),
            device: key.device.as_ref().map(|device| device.id),
            device_name: key.device.and_then(|device| device.name),
            queue: key.queue,
            range: key.range.map(|range| self.range_names.name(range).to_owned()),
            buffers: key.buffers,
            site: key.site,
            stats,
            spread: Spread::of(by_process.iter().map(|(&process, total)| (process, total.ns))),
            by_process,
            ..Row::default()
        }
    }
}

impl RowKey {
    fn of(key: &Key, split: Split, context: &Context) -> Self {
        let object = |r#type, id| Object {
            id,
            name: context.names.object(key.process, r#type, id).map(str::to_owned),
        };
        let device = |id| Object {
            id,
            name: context.processes[key.process].device(id).map(|device| device.name.clone()),
        };
        Self {
            name: key.name,
            process: split.process.then_some(key.process),
            shape: if split.shape { key.shape } else { Shape::default() },
            variant: key.variant.filter(|_| split.variant || split.program),
            device: key.device.filter(|_| split.device).map(device),
            queue: key.queue.map(|id| object(ObjectType::Queue, id)),
            range: key.range,
            site: context.stacks.site(key.process, key.stack).map(|frame| Site::of(&frame)),
            buffers: key
                .buffers
                .iter()
                .flatten()
                .map(|&id| object(ObjectType::Buffer, id))
                .collect(),
        }
    }
}
