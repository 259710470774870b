//! The candidates of a search, and the order in which to try them.

use crate::protocol::KernelFacts;
use crate::trial::{SCALAR_LOCAL_BYTES, items, local_argument_bytes};
use clprof_capture::Manifest;

/// The most local sizes that are tried for one build, so that the search can get through them.
const MOST_LOCAL_SIZES: usize = 400;

/// The largest group that is safe to try. Work-items that index past the end of local memory can go
/// unnoticed by chance, so each must have a word of it, unless the captured group had less.
pub fn largest_safe_group(manifest: &Manifest, kernel: &KernelFacts) -> u64 {
    let captured = manifest.shape.local.as_deref().map(items);
    // Arguments grow with the group, but only if its captured size is known.
    let arguments = if captured.is_none() { local_argument_bytes(manifest) } else { 0 };
    match kernel.local_bytes.saturating_add(arguments) {
        ..=SCALAR_LOCAL_BYTES => kernel.largest_group,
        bytes => (bytes / 4).max(captured.unwrap_or(1)).min(kernel.largest_group),
    }
}

/// The local sizes that divide a global one and fit the limits, the most promising first.
pub fn local_sizes(
    global: &[u64],
    largest_local: &[u64],
    largest_group: u64,
    multiple: u64,
) -> Vec<Vec<u64>> {
    let mut sizes = vec![Vec::new()];
    for (dimension, &whole) in global.iter().enumerate() {
        let largest =
            largest_local.get(dimension).map_or(largest_group, |&it| it.min(largest_group));
        let divisors: Vec<_> =
            (1..=largest.min(whole)).filter(|&size| whole.is_multiple_of(size)).collect();
        let extend = |size: &Vec<u64>| {
            divisors.iter().map(|&next| [size.as_slice(), &[next]].concat()).collect::<Vec<_>>()
        };
        sizes = sizes.iter().flat_map(extend).filter(|size| items(size) <= largest_group).collect();
    }
    // Groups that fill the hardware's lanes come first, those nearest to a usual size leading.
    const USUAL_GROUP: f64 = 128.0;
    let unpromising = |size: &Vec<u64>| {
        let group = items(size);
        let distance = (group as f64 / USUAL_GROUP).log2().abs() * 16.0;
        (!group.is_multiple_of(multiple), distance as u64, u64::MAX - size[0])
    };
    sizes.sort_by_key(unpromising);
    sizes.truncate(MOST_LOCAL_SIZES);
    sizes
}

/// Every combination of one choice on each axis. A choice has coordinates, which say how alike two
/// choices are.
pub struct Space {
    axes: Vec<Vec<Vec<f64>>>,
    untried: Vec<usize>,
    random: fastrand::Rng,
}

impl Space {
    pub fn new(axes: Vec<Vec<Vec<f64>>>) -> Self {
        let untried = (0..axes.iter().map(Vec::len).product()).collect();
        Self { axes, untried, random: fastrand::Rng::with_seed(0) }
    }

    pub fn untried(&self) -> usize {
        self.untried.len()
    }

    /// Takes the untried combination that is most like the best so far, so that a budget that ends
    /// early has gone where it helps. Every fourth is drawn at random, to get out of a local optimum.
    pub fn next(&mut self, best: &[usize]) -> Option<Vec<usize>> {
        let place = match self.untried.len() {
            0 => return None,
            left if self.random.u8(..4) == 0 => self.random.usize(..left),
            _ => {
                let distances = self.untried.iter().map(|&point| self.distance(point, best));
                distances.enumerate().min_by(|a, b| a.1.total_cmp(&b.1))?.0
            }
        };
        let point = self.untried.remove(place);
        Some(self.choices(point).collect())
    }

    fn choices(&self, mut point: usize) -> impl Iterator<Item = usize> {
        self.axes.iter().map(move |axis| {
            let choice = point % axis.len();
            point /= axis.len();
            choice
        })
    }

    fn distance(&self, point: usize, other: &[usize]) -> f64 {
        let pairs = self.axes.iter().zip(self.choices(point).zip(other));
        let coordinates = pairs.flat_map(|(axis, (a, &b))| axis[a].iter().zip(&axis[b]));
        coordinates.map(|(a, b)| (a - b).abs()).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use clprof_capture::Shape;
    use std::collections::BTreeSet;

    #[test]
    fn local_sizes_divide_the_global_one_and_fit() {
        let sizes = local_sizes(&[12, 4], &[6, 4], 8, 4);
        assert_eq!(sizes[..3], [[4, 2], [2, 4], [4, 1]]);
        assert_eq!(sizes.len(), 11);
        assert!(sizes.iter().all(|it| 12 % it[0] == 0 && 4 % it[1] == 0 && it[0] * it[1] <= 8));
    }

    #[test]
    fn a_group_never_outgrows_declared_local_memory() {
        let shape = Shape { global: vec![4096], local: Some(vec![64]), offset: None };
        let manifest = Manifest { shape, ..Manifest::default() };
        let largest = |local_bytes| {
            largest_safe_group(
                &manifest,
                &KernelFacts { largest_group: 1024, local_bytes, ..KernelFacts::default() },
            )
        };
        assert_eq!([1, 64, 1024, 1 << 20].map(largest), [1024, 64, 256, 1024]);
    }

    #[test]
    fn the_search_covers_the_space_and_finds_a_valley_early() {
        let axis: Vec<_> = (0..10).map(|choice| vec![f64::from(choice)]).collect();
        let mut space = Space::new(vec![axis; 3]);
        let cost = |point: &[usize]| point.iter().map(|choice| choice.abs_diff(7)).sum::<usize>();
        let (mut best, mut seen, mut found_after) = (vec![0; 3], BTreeSet::new(), 0);
        while let Some(point) = space.next(&best) {
            seen.insert(point.clone());
            if cost(&point) < cost(&best) {
                (best, found_after) = (point, seen.len());
            }
        }
        assert_eq!((best, seen.len()), (vec![7; 3], 1000));
        assert!(found_after < 100, "{found_after}");
    }
}
