//! `--summary-only`: statistics in place of events.

use crate::packets::Packets;
use clprof_api::Function;
use clprof_format::schema::{Category, Command, CommandType, Direction, Summary, Variant};
use rustc_hash::FxHashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

/// Past this many rows, new shapes and range names share one.
const MOST_ROWS: usize = 2000;
/// Past this many, new kernels share one too.
const MOST_ROWS_OF_ALL: usize = 2 * MOST_ROWS;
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

/// What makes two variants the same, though they come from different program objects.
#[derive(PartialEq, Eq, Hash)]
struct VariantKey {
    kernel_name: String,
    label: Option<String>,
    content: Option<u64>,
    options: String,
}

#[derive(Default)]
pub struct Summaries {
    rows: FxHashMap<Key, Summary>,
    /// The id under which each variant was first seen.
    variants: FxHashMap<VariantKey, u64>,
    /// Maps each variant id of a live program to the id under which that variant was first seen.
    first_ids: FxHashMap<u64, u64>,
    /// The variant ids of each live program.
    ids_of_programs: FxHashMap<Option<u64>, Vec<u64>>,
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

    /// Notes a variant, and returns whether it is new and gets rows of its own. A program that is
    /// built again has new ids, but is counted in its old rows.
    pub fn add_variant(&mut self, fact: &Variant) -> bool {
        let Variant { kernel_name, label, content, options, .. } = fact.clone();
        let key = VariantKey { kernel_name, label, content, options };
        if self.variants.len() >= MOST_ROWS && !self.variants.contains_key(&key) {
            return false;
        }
        let first = *self.variants.entry(key).or_insert(fact.variant);
        self.first_ids.insert(fact.variant, first);
        self.ids_of_programs.entry(fact.program).or_default().push(fact.variant);
        first == fact.variant
    }

    /// The id under which a launch of this variant is counted, if it has rows of its own.
    pub fn counted_as(&self, variant: u64) -> Option<u64> {
        self.first_ids.get(&variant).copied()
    }

    /// Forgets the variant ids of a program that was freed, because no later launch can have them.
    pub fn forget_program(&mut self, program: u64) {
        let ids = self.ids_of_programs.remove(&Some(program)).unwrap_or_default();
        ids.iter().for_each(|id| _ = self.first_ids.remove(id));
    }

    /// Counts a command in its row. `ns` is the command's duration, if it was timed.
    pub fn add_command(&mut self, category: Category, command: &Command, ns: Option<u64>) {
        let Command { r#type, direction, device, variant, global, local, .. } = *command;
        let mut name = command.kernel_name.unwrap_or(r#type.name());
        let kernel = command.kernel_name.map(|name| self.hasher.hash_one(name));
        let mut key =
            CommandKey { category, r#type, direction, kernel, device, variant, global, local };
        if self.rows.len() >= MOST_ROWS && !self.rows.contains_key(&Key::Command(key)) {
            key = CommandKey { variant: None, global: None, local: None, ..key };
        }
        if self.rows.len() >= MOST_ROWS_OF_ALL
            && kernel.is_some()
            && !self.rows.contains_key(&Key::Command(key))
        {
            (key.kernel, name) = (None, "(other kernels)");
        }
        let row = self.rows.entry(Key::Command(key)).or_insert_with(|| Summary {
            device: Some(device),
            variant: key.variant,
            global: key.global,
            local: key.local,
            direction,
            ..named(category, name)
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

    pub fn make_due(&mut self) {
        self.written_ns = None;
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
    Summary { category, name: name.to_owned(), ..Summary::default() }
}
