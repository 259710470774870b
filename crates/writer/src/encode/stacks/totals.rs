//! `--stacks` with `--summary-only`: what each stack did, in constant space.

use super::Stacks;
use crate::packets::Packets;
use clprof_format::schema::{Activity, Command, StackSummary, State};
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::hash::BuildHasher;

/// Past this many rows, further stacks share rows without one; past twice as many, further names too.
const MOST_ROWS: usize = 1000;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Key {
    /// 0 for none.
    stack: u32,
    activity: Activity,
    /// A hash of the name, which spares each launch a copy of it.
    name: u64,
}

#[derive(Default)]
pub struct Totals(FxHashMap<Key, StackSummary>);

impl Totals {
    /// `ns` is the duration, if there is one.
    pub fn add(
        &mut self,
        stack: u32,
        activity: Activity,
        mut name: &str,
        ns: Option<u64>,
        bytes: u64,
    ) {
        let mut key = Key { stack, activity, name: FxBuildHasher.hash_one(name) };
        if self.0.len() >= MOST_ROWS && !self.0.contains_key(&key) {
            key.stack = 0;
        }
        if self.0.len() >= 2 * MOST_ROWS && !self.0.contains_key(&key) {
            (key.name, name) = (0, "(others)");
        }
        let row = self.0.entry(key).or_insert_with(|| StackSummary {
            stack: (key.stack != 0).then_some(key.stack.into()),
            activity,
            name: name.to_owned(),
            ..StackSummary::default()
        });
        row.count += 1;
        row.timed += u64::from(ns.is_some());
        row.timed_ns = row.timed_ns.saturating_add(ns.unwrap_or(0));
        row.bytes = row.bytes.saturating_add(bytes);
    }

    /// Counts a launch or a transfer, unless it went wrong.
    pub fn add_command(&mut self, stack: u16, command: &Command, ns: Option<u64>) {
        if let Some(activity) = Activity::of_command(command.class)
            && matches!(command.state, State::Timed | State::Untimed)
        {
            let name = command.kernel_name.unwrap_or(command.r#type.name());
            self.add(stack.into(), activity, name, ns, command.bytes.unwrap_or(0));
        }
    }

    /// Writes every row with its stack, as part of a snapshot.
    pub fn write(&self, packets: &mut Packets, stacks: &mut Stacks, now: u64) {
        let mut rows: Vec<_> = self.0.iter().collect();
        rows.sort_unstable_by_key(|row| row.0);
        for (_, row) in rows {
            row.stack.inspect(|&stack| stacks.refer_to(packets, now, stack));
            packets.fact(now, row);
        }
    }
}
