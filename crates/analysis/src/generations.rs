//! A map that forgets its oldest entries, for things whose end the trace does not show.

use rustc_hash::FxHashMap;
use std::hash::Hash;

/// Holds at least the latest `N` entries that were inserted, and at most twice as many.
pub struct Generations<K, V, const N: usize> {
    newer: FxHashMap<K, V>,
    older: FxHashMap<K, V>,
}

impl<K, V, const N: usize> Default for Generations<K, V, N> {
    fn default() -> Self {
        Self { newer: FxHashMap::default(), older: FxHashMap::default() }
    }
}

impl<K: Eq + Hash, V, const N: usize> Generations<K, V, N> {
    pub fn insert(&mut self, key: K, value: V) {
        if self.newer.len() >= N {
            self.older = std::mem::take(&mut self.newer);
        }
        self.newer.insert(key, value);
    }

    #[inline]
    pub fn get(&self, key: &K) -> Option<&V> {
        self.newer.get(key).or_else(|| self.older.get(key))
    }

    pub fn remove(&mut self, key: &K) -> Option<V> {
        let older = self.older.remove(key);
        self.newer.remove(key).or(older)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_latest_entries_stay() {
        let mut map = Generations::<u32, u32, 10>::default();
        (0..35).for_each(|key| map.insert(key, key));
        assert_eq!([19, 20, 34].map(|key| map.get(&key).copied()), [None, Some(20), Some(34)]);
    }
}
