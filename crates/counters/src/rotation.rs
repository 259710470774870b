//! Rotates the groups of counters among the dispatches of each kernel.

use rustc_hash::FxHashMap;

/// With more kernels and shapes than this, the counts are reset, to bound memory.
const MOST_KEYS: usize = 1 << 16;

/// Counts the dispatches that each group has had. A key identifies a kernel, or a kernel and a
/// launch shape.
#[derive(Debug, Default)]
pub struct Rotation {
    /// The pass of each group.
    passes: Vec<usize>,
    /// For each key, the number of dispatches of each group.
    taken: FxHashMap<u64, Vec<u64>>,
}

impl Rotation {
    pub fn new(passes: Vec<usize>) -> Self {
        Self { passes, taken: FxHashMap::default() }
    }

    /// The pass to switch to before a dispatch of `key`, if the group with the fewest dispatches is
    /// not in the `running` pass. Unless a switch is `affordable`, it is made only for a group that
    /// has had no dispatch yet.
    pub fn wanted(&self, key: u64, running: usize, affordable: bool) -> Option<usize> {
        let taken = self.taken.get(&key)?;
        let (&least, &pass) = taken
            .iter()
            .zip(&self.passes)
            .min_by_key(|&(count, &pass)| (count, pass != running))?;
        (pass != running && (affordable || least == 0)).then_some(pass)
    }

    /// Assigns a dispatch of `key` to the group in the `running` pass that has had the fewest.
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

    /// How many keys have not been measured with every group.
    pub fn incomplete(&self) -> usize {
        self.taken.values().filter(|taken| taken.contains(&0)).count()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The group of each dispatch, and the number of switches.
    fn play(passes: &[usize], keys: &[u64], affordable: bool) -> (Vec<usize>, usize) {
        let (mut rotation, mut running, mut switches) = (Rotation::new(passes.to_vec()), 0, 0);
        let groups = keys.iter().filter_map(|&key| {
            if let Some(pass) = rotation.wanted(key, running, affordable) {
                (running, switches) = (pass, switches + 1);
            }
            rotation.take(key, running)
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
