//! `--summary-only`: statistics in place of events.

use super::kernels::Kernels;
use crate::packets::Packets;
use clprof_api::Function;
use clprof_format::schema::{Category, Summary};
use clprof_spool::record::{Command, CommandType};
use rustc_hash::FxHashMap;

/// Past this many rows, new shapes and range names share one.
const MOST_ROWS: usize = 2000;
/// The file is rewritten this often.
const EVERY_NS: u64 = 1_000_000_000;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Key {
    Call(usize),
    /// The category, type, direction, name index and shape.
    Command(Category, u8, u8, u64, Option<[[u64; 3]; 2]>),
    Range(String),
}

#[derive(Default)]
pub struct Summaries {
    rows: FxHashMap<Key, Summary>,
    written_ns: Option<u64>,
}

impl Summaries {
    pub fn add_call(&mut self, function: Function, ns: u64, failed: bool) {
        let row = self.rows.entry(Key::Call(function.index()));
        let row = row.or_insert_with(|| named(Category::Api, function.name()));
        row.tally.add(ns, 1);
        row.errors += u64::from(failed);
    }

    pub fn add_command(
        &mut self,
        kernels: &Kernels,
        category: Category,
        command: &Command,
        ns: Option<u64>,
    ) {
        let is_kernel = command.kind() == CommandType::Kernel;
        let key =
            |shape| Key::Command(category, command.kind, command.direction, command.name, shape);
        let shape = is_kernel.then_some([command.global, command.local]);
        let shape =
            shape.filter(|_| self.rows.len() < MOST_ROWS || self.rows.contains_key(&key(shape)));
        let row = self.rows.entry(key(shape)).or_insert_with(|| {
            let name = if is_kernel { kernels.name(command.name) } else { command.kind().name() };
            Summary {
                global: shape.map(|[global, _]| global),
                local: shape.map(|[_, local]| local).filter(|local| *local != [0; 3]),
                direction: command.direction(),
                ..named(category, name)
            }
        });
        row.bytes = row.bytes.saturating_add(command.bytes);
        match ns {
            Some(ns) => row.tally.add(ns, command.weight.into()),
            None => row.tally.add_untimed(),
        }
    }

    /// The row of the ranges of this name.
    pub fn range(&mut self, name: &str) -> &mut Summary {
        let has_room =
            self.rows.len() < MOST_ROWS || self.rows.contains_key(&Key::Range(name.into()));
        let name = if has_room { name } else { "(other ranges)" };
        let row = self.rows.entry(Key::Range(name.into()));
        row.or_insert_with(|| named(Category::User, name))
    }

    pub fn is_due(&self, now: u64) -> bool {
        self.written_ns.is_none_or(|then| now.saturating_sub(then) >= EVERY_NS)
    }

    pub fn write(&mut self, packets: &mut Packets, now: u64) {
        self.written_ns = Some(now);
        let mut rows: Vec<_> = self.rows.iter().collect();
        rows.sort_unstable_by_key(|row| row.0);
        rows.into_iter().for_each(|(_, row)| packets.fact(now, row));
    }
}

fn named(category: Category, name: &str) -> Summary {
    Summary { category: category.name().to_owned(), name: name.to_owned(), ..Summary::default() }
}
