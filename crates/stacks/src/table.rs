//! The ids of stacks, of which a process has a bounded number.

use rustc_hash::FxHashMap;
use std::ops::RangeInclusive;
use std::sync::{Mutex, PoisonError};

/// Once three quarters of the ids are taken, new stacks keep only this many of their innermost
/// frames. Recursion, which is what makes so many, then gives few more, and sites are still known.
pub const SHORTENED_DEPTH: usize = 12;

/// Whether a stack has all its frames.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Depth {
    Whole,
    Shortened,
}

/// Gives each key of a stack the next id of a range.
pub struct Table {
    range: RangeInclusive<u32>,
    ids: Mutex<FxHashMap<u64, u32>>,
}

impl Table {
    pub fn new(range: RangeInclusive<u32>) -> Self {
        Self { range, ids: Mutex::default() }
    }

    /// The id of the stack with this key, unless it is new and there is no room for its depth.
    pub fn id(&self, key: u64, depth: Depth) -> Option<u32> {
        let mut ids = self.ids.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(&id) = ids.get(&key) {
            return Some(id);
        }
        let (all, taken) = (self.range.end() - self.range.start() + 1, ids.len() as u32);
        let room = if depth == Depth::Whole { all / 4 * 3 } else { all };
        (taken < room).then(|| *ids.entry(key).or_insert(self.range.start() + taken))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_quarter_is_kept_for_shortened_stacks() {
        let table = Table::new(5..=8);
        let ids = [10, 11, 10, 12, 13].map(|key| table.id(key, Depth::Whole));
        assert_eq!(ids, [Some(5), Some(6), Some(5), Some(7), None]);
        assert_eq!([20, 21].map(|key| table.id(key, Depth::Shortened)), [Some(8), None]);
        assert_eq!(table.id(11, Depth::Whole), Some(6));
    }
}
