//! Which group of counters a dispatch gets.

use rustc_hash::FxHashMap;

/// Past this many kernels and shapes the counts start again, to bound memory.
const MOST_KEYS: usize = 1 << 16;

/// How many dispatches of each kernel, or of each kernel and shape, each group has had.
#[derive(Debug, Default)]
pub struct Turns {
    /// The pass of each group.
    passes: Vec<usize>,
    taken: FxHashMap<u64, Vec<u64>>,
}

impl Turns {
    pub fn new(passes: Vec<usize>) -> Self {
        Self { passes, taken: FxHashMap::default() }
    }

    /// The pass to switch to before a dispatch of `key`, if `running` has had more than its share.
    /// A switch that is not `affordable` is made only to give a group its first turn.
    pub fn wanted(&self, key: u64, running: usize, affordable: bool) -> Option<usize> {
        let taken = self.taken.get(&key)?;
        let (&least, &pass) = taken
            .iter()
            .zip(&self.passes)
            .min_by_key(|&(count, &pass)| (count, pass != running))?;
        (pass != running && (affordable || least == 0)).then_some(pass)
    }

    /// Gives a dispatch of `key` the group of pass `running` that has had the fewest turns.
    pub fn take(&mut self, key: u64, running: usize) -> Option<usize> {
        if self.taken.len() >= MOST_KEYS && !self.taken.contains_key(&key) {
            self.taken.clear();
        }
        let taken = self.taken.entry(key).or_insert_with(|| vec![0; self.passes.len()]);
        let groups = (0..taken.len()).filter(|&group| self.passes[group] == running);
        let group = groups.min_by_key(|&group| taken[group])?;
        taken[group] += 1;
        Some(group)
    }

    /// How many keys some group has never had.
    pub fn incomplete(&self) -> usize {
        self.taken.values().filter(|taken| taken.contains(&0)).count()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The group of each dispatch, and the number of switches.
    fn play(passes: &[usize], keys: &[u64], affordable: bool) -> (Vec<usize>, usize) {
        let (mut turns, mut running, mut switches) = (Turns::new(passes.to_vec()), 0, 0);
        let groups = keys.iter().filter_map(|&key| {
            if let Some(pass) = turns.wanted(key, running, affordable) {
                (running, switches) = (pass, switches + 1);
            }
            turns.take(key, running)
        });
        (groups.collect(), switches)
    }

    #[test]
    fn groups_of_one_pass_alternate_without_a_switch() {
        assert_eq!(play(&[0, 0], &[7, 8, 7, 8, 7], false), (vec![0, 0, 1, 1, 0], 0));
    }

    #[test]
    fn kernels_in_a_loop_share_their_switches() {
        assert_eq!(
            play(&[0, 1], &[1, 2, 1, 2, 1, 2, 1, 2], true),
            (vec![0, 0, 1, 1, 1, 1, 0, 0], 2)
        );
    }

    #[test]
    fn every_group_gets_one_turn_whatever_it_costs() {
        assert_eq!(play(&[0, 1, 2], &[5; 6], false), (vec![0, 1, 2, 2, 2, 2], 2));
    }
}
