//! A set of times or ids, kept as sorted ranges.

use std::ops::Range;

#[derive(Clone, Debug, Default)]
pub struct Spans {
    /// The ranges in ascending order. No two overlap or touch.
    spans: Vec<Range<u64>>,
    /// For each span, the length of all those before it.
    before: Vec<u64>,
}

impl Spans {
    /// The set that holds every number.
    pub fn everything() -> Self {
        Self::from_iter(std::iter::once(0..u64::MAX))
    }

    pub fn contains(&self, number: u64) -> bool {
        self.last_starting_by(number).is_some_and(|index| number < self.spans[index].end)
    }

    /// How much of `span` is in the set.
    #[inline(always)]
    pub fn overlap(&self, span: Range<u64>) -> u64 {
        match self.spans.as_slice() {
            [only] => span.end.min(only.end).saturating_sub(span.start.max(only.start)),
            _ => self.length_below(span.end).saturating_sub(self.length_below(span.start)),
        }
    }

    /// The first number of the set that is not below `number`.
    pub fn first_from(&self, number: u64) -> Option<u64> {
        let index = self.spans.partition_point(|span| span.end <= number);
        self.spans.get(index).map(|span| span.start.max(number))
    }

    fn last_starting_by(&self, number: u64) -> Option<usize> {
        self.spans.partition_point(|span| span.start <= number).checked_sub(1)
    }

    #[inline(never)]
    fn length_below(&self, number: u64) -> u64 {
        self.last_starting_by(number).map_or(0, |index| {
            let span = &self.spans[index];
            self.before[index] + (number.min(span.end) - span.start)
        })
    }
}

impl FromIterator<Range<u64>> for Spans {
    /// The ranges may overlap, and come in any order.
    fn from_iter<I: IntoIterator<Item = Range<u64>>>(ranges: I) -> Self {
        let mut spans: Vec<_> = ranges.into_iter().filter(|span| !span.is_empty()).collect();
        spans.sort_unstable_by_key(|span| span.start);
        spans.dedup_by(|next, earlier| {
            let touches = next.start <= earlier.end;
            if touches {
                earlier.end = earlier.end.max(next.end);
            }
            touches
        });
        let mut length = 0;
        let before = spans.iter().map(|span| {
            let before = length;
            length += span.end - span.start;
            before
        });
        Self { before: before.collect(), spans }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(7), ..<_>::default() })]

        #[test]
        fn the_answers_equal_those_of_a_plain_list(
            ranges in prop::collection::vec((0..60u64, 0..9u64), 0..8),
            (start, length) in (0..70u64, 0..40u64),
        ) {
            let ranges: Vec<_> = ranges.into_iter().map(|(start, length)| start..start + length).collect();
            let spans = Spans::from_iter(ranges.clone());
            let listed = |number: &u64| ranges.iter().any(|range| range.contains(number));
            prop_assert_eq!(spans.contains(start), listed(&start));
            prop_assert_eq!(spans.first_from(start), (start..80).find(listed));
            prop_assert_eq!(spans.overlap(start..start + length), (start..start + length).filter(listed).count() as u64);
        }
    }
}
