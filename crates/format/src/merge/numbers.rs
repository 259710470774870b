//! Renumbers the ids of each input so that they do not collide with those of earlier inputs.

use rustc_hash::{FxHashMap, FxHashSet};

/// One kind of number, such as pids. A number stays as it is unless an earlier input took it.
pub struct Numbers {
    /// A number that is taken is raised by multiples of this, so that the original stays
    /// recognisable.
    step: u64,
    /// No number reaches this.
    limit: u64,
    taken: FxHashSet<u64>,
    /// The last of the fallback numbers, which count down from `limit` when no multiple of `step`
    /// is free.
    spare: u64,
    of_input: FxHashMap<u64, u64>,
}

impl Numbers {
    pub fn new(step: u64, limit: u64) -> Self {
        Self { step, limit, spare: limit, taken: <_>::default(), of_input: <_>::default() }
    }

    pub fn next_input(&mut self) {
        self.of_input.clear();
    }

    /// The number in the output for this input's `old`. Zero means none, and is not changed.
    pub fn get(&mut self, old: u64) -> u64 {
        const MOST_STEPS: u64 = 1000;
        if old == 0 {
            return 0;
        }
        *self.of_input.entry(old).or_insert_with(|| {
            let raised = (0..MOST_STEPS).map(|steps| old.saturating_add(steps * self.step));
            let spares = (1..self.spare).rev().inspect(|&spare| self.spare = spare);
            let mut candidates = raised.take_while(|&new| new < self.limit).chain(spares);
            candidates.find(|&new| self.taken.insert(new)).unwrap_or(old)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_two_inputs_share_a_number() {
        let mut numbers = Numbers::new(100, 300);
        let given = [[7, 8], [7, 107], [7, 7], [9, 0]].map(|input| {
            numbers.next_input();
            input.map(|old| numbers.get(old))
        });
        assert_eq!(given, [[7, 8], [107, 207], [299, 299], [9, 0]]);
    }
}
