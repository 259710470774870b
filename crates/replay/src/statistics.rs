//! The distribution of times, and whether one form of a launch is faster than another.

use serde::Serialize;

/// The chance that a [`Speedup`]'s interval holds the true value.
pub const CONFIDENCE: f64 = 0.99;
/// The fewest pairs of launches that can give an interval at that confidence.
pub const FEWEST_PAIRS: usize = 8;
/// A smaller change is not claimed however steady it is. Two builds of the same code can differ by
/// that much, through where their instructions lie.
const SMALLEST_CHANGE: f64 = 1.01;

/// The times of some launches. Each is none if there was no launch.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Times {
    pub launches: u64,
    pub median_ns: Option<u64>,
    pub min_ns: Option<u64>,
    pub p05_ns: Option<u64>,
    pub p95_ns: Option<u64>,
    pub max_ns: Option<u64>,
}

impl Times {
    pub fn of(durations: &[u64]) -> Self {
        let mut sorted = durations.to_vec();
        sorted.sort_unstable();
        let at = |share: f64| {
            let place = sorted.len().checked_sub(1)? as f64 * share;
            let (below, above) = (sorted[place.floor() as usize], sorted[place.ceil() as usize]);
            Some(below + ((above - below) as f64 * place.fract()) as u64)
        };
        let [min_ns, p05_ns, median_ns, p95_ns, max_ns] = [0.0, 0.05, 0.5, 0.95, 1.0].map(at);
        Self { launches: sorted.len() as u64, median_ns, min_ns, p05_ns, p95_ns, max_ns }
    }
}

/// How many times faster a change is than the original. Under 1, it is slower.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Speedup {
    /// The median over pairs of launches that ran one after the other.
    pub ratio: f64,
    /// The lower end of its confidence interval.
    pub low: f64,
    /// The upper end.
    pub high: f64,
    pub confidence: f64,
    pub pairs: u64,
    pub verdict: Change,
}

/// What a [`Speedup`] shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    Faster,
    Slower,
    WithinNoise,
}

impl Speedup {
    /// Compares launches pair by pair, which cancels whatever drifts slowly, such as a clock rate.
    /// The interval is that of the sign test, so it assumes nothing about how times are distributed.
    pub fn between(original: &[u64], changed: &[u64]) -> Option<Self> {
        let ratio = |(&old, &new): (&u64, &u64)| old.max(1) as f64 / new.max(1) as f64;
        let mut ratios: Vec<_> = original.iter().zip(changed).map(ratio).collect();
        ratios.sort_by(f64::total_cmp);
        let (pairs, rank) = (ratios.len(), rank_of_lower_end(ratios.len())?);
        let (low, high) = (ratios[rank], ratios[pairs - 1 - rank]);
        let verdict = match () {
            () if low > SMALLEST_CHANGE => Change::Faster,
            () if high < SMALLEST_CHANGE.recip() => Change::Slower,
            () => Change::WithinNoise,
        };
        let ratio = (ratios[(pairs - 1) / 2] * ratios[pairs / 2]).sqrt();
        Some(Self { ratio, low, high, confidence: CONFIDENCE, pairs: pairs as u64, verdict })
    }
}

/// The highest rank, from 0, for which it is unlikely enough that no more samples than that lie
/// below the true median. Their number is binomial.
fn rank_of_lower_end(samples: usize) -> Option<usize> {
    // Logarithms keep 2 to the minus n from rounding to zero.
    let (mut log_chance, mut tail) = (samples as f64 * 0.5_f64.ln(), 0.0);
    let is_unlikely = |&rank: &usize| {
        tail += log_chance.exp();
        log_chance += ((samples - rank) as f64 / (rank + 1) as f64).ln();
        tail <= (1.0 - CONFIDENCE) / 2.0
    };
    (0..samples).take_while(is_unlikely).last()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranks_agree_with_the_binomial_distribution() {
        let ranks = [FEWEST_PAIRS - 1, FEWEST_PAIRS, 20, 100].map(rank_of_lower_end);
        assert_eq!(ranks, [None, Some(0), Some(3), Some(36)]);
        assert!((4860..4880).contains(&rank_of_lower_end(10_000).unwrap()));
    }

    #[test]
    fn quantiles_interpolate() {
        let times = Times::of(&[400, 100, 200, 300]);
        assert_eq!([times.min_ns, times.median_ns, times.max_ns], [100, 250, 400].map(Some));
        assert_eq!(Times::of(&[]).median_ns, None);
    }

    /// How often a change by this factor is called faster, in 1,000 comparisons on a noisy machine.
    fn claims(factor: f64) -> usize {
        let mut random = fastrand::Rng::with_seed(16);
        let mut noisy = |ns: f64| -> Vec<u64> {
            let spike = |random: &mut fastrand::Rng| if random.u8(..10) == 0 { 5.0 } else { 1.0 };
            (0..40).map(|_| (ns * (1.0 + 0.2 * random.f64()) * spike(&mut random)) as u64).collect()
        };
        let verdicts = (0..1000).map(|_| Speedup::between(&noisy(1e6), &noisy(1e6 / factor)));
        verdicts.filter(|speedup| speedup.unwrap().verdict == Change::Faster).count()
    }

    #[test]
    fn noise_is_no_gain_and_a_real_gain_is_found() {
        assert!(claims(1.0) <= 5);
        assert!(claims(1.3) >= 990);
    }

    #[test]
    fn a_steady_but_tiny_change_is_not_claimed() {
        let verdict = |new| Speedup::between(&[1000; 20], &[new; 20]).unwrap().verdict;
        assert_eq!(
            [900, 995, 1100].map(verdict),
            [Change::Faster, Change::WithinNoise, Change::Slower]
        );
    }
}
