//! `--summary-only`: statistics in place of events.

use crate::packets::Packets;
use clprof_api::Function;
use clprof_format::schema::{Category, Command, CommandType, Direction, Summary};
use rustc_hash::FxHashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

/// Past this many rows, new shapes and range names share one.
const MOST_ROWS: usize = 2000;
/// The file is rewritten this often.
const EVERY_NS: u64 = 1_000_000_000;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Key {
    Call(usize),
    Command(CommandKey),
    Range(String),
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct CommandKey {
    category: Category,
    r#type: CommandType,
    direction: Option<Direction>,
    /// A hash of the kernel's name, which spares each launch a copy of it.
    kernel: Option<u64>,
    device: u64,
    variant: Option<u64>,
    global: Option<[u64; 3]>,
    local: Option<[u64; 3]>,
}

#[derive(Default)]
pub struct Summaries {
    rows: FxHashMap<Key, Summary>,
    hasher: BuildHasherDefault<DefaultHasher>,
    written_ns: Option<u64>,
}

impl Summaries {
    pub fn add_call(&mut self, function: Function, ns: u64, failed: bool) {
        let row = self.rows.entry(Key::Call(function.index()));
        let row = row.or_insert_with(|| named(Category::Api, function.name()));
        row.tally.add(ns, 1);
        row.errors += u64::from(failed);
    }

    /// `ns` is the command's duration, if it was timed.
    pub fn add_command(&mut self, category: Category, command: &Command, ns: Option<u64>) {
        let Command { r#type, direction, device, variant, global, local, .. } = *command;
        let kernel = command.kernel_name.map(|name| self.hasher.hash_one(name));
        let mut key =
            CommandKey { category, r#type, direction, kernel, device, variant, global, local };
        if self.rows.len() >= MOST_ROWS && !self.rows.contains_key(&Key::Command(key)) {
            key = CommandKey { variant: None, global: None, local: None, ..key };
        }
        let row = self.rows.entry(Key::Command(key)).or_insert_with(|| Summary {
            device: Some(device),
            variant: key.variant,
            global: key.global,
            local: key.local,
            direction,
            ..named(category, command.kernel_name.unwrap_or(r#type.name()))
        });
        row.bytes = row.bytes.saturating_add(command.bytes.unwrap_or(0));
        match ns {
            Some(ns) => row.tally.add(ns, command.weight),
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
