//! The samples of one device in one process, and when its kernels ran, in bounded memory.

use clprof_format::schema::Telemetry;
use std::collections::BTreeMap;
use std::ops::Range;

/// Past this many samples, neighbours are merged.
const MOST_SAMPLES: usize = 1 << 14;
const MOST_BINS: usize = 1 << 15;
/// The first bins of kernel time are 2^24 ns long, a sixth of the time between two readings.
const FIRST_SHIFT: u32 = 24;
/// Samples that follow each other may be this far apart, as the writer moves the last one a little.
const LARGEST_GAP_NS: u64 = 20_000_000;

/// A stretch of time, and what the device did in it.
#[derive(Clone, Debug)]
pub struct Sample {
    pub end_ns: u64,
    pub fact: Telemetry,
}

impl Sample {
    pub fn start_ns(&self) -> u64 {
        self.end_ns.saturating_sub(self.fact.duration_ns)
    }

    /// Adds `later` to this sample if no time lies between them, and says whether it did.
    pub fn join(&mut self, later: &Self) -> bool {
        let follows = later.start_ns() <= self.end_ns.saturating_add(LARGEST_GAP_NS);
        if follows {
            self.end_ns = self.end_ns.max(later.end_ns);
            self.fact.merge(&later.fact);
        }
        follows
    }

    fn overlap_ns(&self, span: &Range<u64>) -> u64 {
        self.end_ns.min(span.end).saturating_sub(self.start_ns().max(span.start))
    }
}

/// Samples in the order of time.
#[derive(Default)]
pub struct Series {
    pub samples: Vec<Sample>,
    /// Each sample stands for up to 2^`halvings` readings.
    pub halvings: u32,
    /// How many readings the last sample stands for.
    in_last: u64,
}

impl Series {
    pub fn add(&mut self, sample: Sample) {
        let last = self.samples.last_mut().filter(|_| self.in_last >> self.halvings == 0);
        if last.is_some_and(|last| last.join(&sample)) {
            self.in_last += 1;
            return;
        }
        self.samples.push(sample);
        self.in_last = 1;
        // Samples on the two sides of a pause cannot be merged, so a halving may leave most of them.
        if self.samples.len().is_multiple_of(MOST_SAMPLES) && self.halvings < u32::BITS {
            let mut is_second = false;
            self.samples.dedup_by(|later, earlier| {
                is_second = !is_second && earlier.join(later);
                is_second
            });
            self.halvings += 1;
        }
    }

    /// The joules that were used in `span`, and how much of it the samples cover. Power is taken to be
    /// even within each sample.
    pub fn energy(&self, span: Range<u64>) -> (f64, u64) {
        let first = self.samples.partition_point(|sample| sample.end_ns <= span.start);
        let (mut joules, mut covered_ns) = (0.0, 0_u64);
        for sample in self.samples[first..].iter().take_while(|it| it.start_ns() < span.end) {
            let Some(millijoules) = sample.fact.energy_millijoules else { continue };
            let ns = sample.overlap_ns(&span);
            joules += millijoules as f64 / 1e3 * ns as f64 / sample.fact.duration_ns.max(1) as f64;
            covered_ns = covered_ns.saturating_add(ns);
        }
        (joules, covered_ns)
    }
}

/// How long kernels ran in each bin of time. Kernels that overlap count twice.
pub struct KernelTime {
    shift: u32,
    bins: BTreeMap<u64, u64>,
}

impl Default for KernelTime {
    fn default() -> Self {
        Self { shift: FIRST_SHIFT, bins: BTreeMap::new() }
    }
}

impl KernelTime {
    /// Adds a launch that stands for `weight` launches.
    pub fn add(&mut self, span: Range<u64>, weight: u64) {
        let bins = |shift| (span.end - span.start) >> shift;
        while self.bins.len() > MOST_BINS || bins(self.shift) > MOST_BINS as u64 {
            self.shift += 1;
            for (bin, ns) in std::mem::take(&mut self.bins) {
                crate::grow(self.bins.entry(bin / 2).or_default(), ns);
            }
        }
        for bin in span.start >> self.shift..=span.end >> self.shift {
            let ns = self.overlap_ns(bin, &span).saturating_mul(weight);
            crate::grow(self.bins.entry(bin).or_default(), ns);
        }
    }

    /// The kernel time in `span`, as if each bin's were spread evenly.
    pub fn within(&self, span: Range<u64>) -> f64 {
        let bins = self.bins.range(span.start >> self.shift..=span.end >> self.shift);
        let share = |bin| self.overlap_ns(bin, &span) as f64 / (1_u64 << self.shift) as f64;
        bins.map(|(&bin, &ns)| ns as f64 * share(bin)).sum()
    }

    fn overlap_ns(&self, bin: u64, span: &Range<u64>) -> u64 {
        let start = bin << self.shift;
        start.saturating_add(1 << self.shift).min(span.end).saturating_sub(start.max(span.start))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TENTH: u64 = 100_000_000;

    fn sample(number: u64, millijoules: u64) -> Sample {
        let energy_millijoules = Some(millijoules);
        let fact = Telemetry { duration_ns: TENTH, energy_millijoules, ..Telemetry::default() };
        Sample { end_ns: (number + 1) * TENTH, fact }
    }

    #[test]
    fn a_day_of_samples_stays_small_and_keeps_its_energy() {
        let mut series = Series::default();
        (0..864_000).for_each(|number| series.add(sample(number, 10_000)));
        assert!(series.samples.len() <= MOST_SAMPLES);
        let (joules, covered_ns) = series.energy(0..u64::MAX);
        assert_eq!((joules.round(), covered_ns), (8_640_000.0, 864_000 * TENTH));
    }

    #[test]
    fn a_pause_is_not_covered() {
        let mut series = Series::default();
        [0, 1, 8, 9].into_iter().for_each(|number| series.add(sample(number, 1000)));
        assert_eq!(series.energy(TENTH / 2..9 * TENTH), (2.5, 5 * TENTH / 2));
    }

    #[test]
    fn kernel_time_is_found_where_it_ran() {
        let mut time = KernelTime::default();
        time.add(10 * TENTH..20 * TENTH, 1);
        assert_eq!(time.within(0..9 * TENTH), 0.0);
        assert_eq!(time.within(12 * TENTH..14 * TENTH).round(), 2.0 * TENTH as f64);
        time.add(0..u64::MAX, 1);
        assert!(time.bins.len() <= MOST_BINS + 2);
    }
}
