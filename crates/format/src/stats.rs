//! Statistics of durations in constant space, with estimates for sampled launches.

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

/// Each power of two is split into 2^7 buckets, so a bucket's middle is within 0.4% of its values.
const PRECISION: u32 = 7;

/// The count and the durations of the occurrences of one kernel, transfer or call.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Tally {
    /// How many there were, timed or not.
    pub count: u64,
    /// How many were timed.
    pub timed: u64,
    /// The sum of the timed ones.
    pub timed_ns: u64,
    /// The shortest timed one.
    pub min_ns: u64,
    /// The longest timed one.
    pub max_ns: u64,
    #[serde(with = "pairs")]
    buckets: FxHashMap<u32, u64>,
    sample: Sample,
}

/// Sums over the launches that were timed by chance: one of weight `w` and duration `x` had a
/// chance of one in `w`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Sample {
    count: u64,
    /// The sum of `x`.
    total_ns: u64,
    /// The sums of `w` and of `w x`, which give the weighted mean.
    weighted: [f64; 2],
    /// The sums of `w (w - 1)` times 1, `x` and `x²`, which give the variance of that mean.
    spread: [f64; 3],
}

/// One bucket of a [`Tally`]'s histogram.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bucket {
    /// The duration that stands for all those in the bucket.
    pub ns: u64,
    /// How many launches the bucket stands for. A sampled launch counts by its weight.
    pub count: u64,
}

/// A total that includes untimed launches.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimate {
    /// The estimated total.
    pub total_ns: u64,
    /// Half the width of the total's 95% confidence interval, or `None` if fewer than two launches
    /// were sampled.
    pub margin_ns: Option<u64>,
}

impl Tally {
    /// Adds an occurrence that was timed, and had a chance of one in `weight` to be.
    #[inline]
    pub fn add(&mut self, ns: u64, weight: u64) {
        self.min_ns = if self.timed == 0 { ns } else { self.min_ns.min(ns) };
        self.max_ns = self.max_ns.max(ns);
        self.count += 1;
        self.timed += 1;
        self.timed_ns = self.timed_ns.saturating_add(ns);
        let bucket = self.buckets.entry(bucket_of(ns)).or_default();
        *bucket = bucket.saturating_add(weight.max(1));
        if weight > 1 {
            let (w, x) = (weight as f64, ns as f64);
            let v = w * (w - 1.0);
            let (weighted, spread) = ([w, w * x], [v, v * x, v * x * x]);
            self.sample.merge(&Sample { count: 1, total_ns: ns, weighted, spread });
        }
    }

    /// Adds an occurrence that was not timed.
    #[inline]
    pub fn add_untimed(&mut self) {
        self.count += 1;
    }

    /// Adds all of `other`.
    pub fn merge(&mut self, other: &Self) {
        if other.timed > 0 {
            self.min_ns =
                if self.timed == 0 { other.min_ns } else { self.min_ns.min(other.min_ns) };
        }
        self.max_ns = self.max_ns.max(other.max_ns);
        self.count = self.count.saturating_add(other.count);
        self.timed = self.timed.saturating_add(other.timed);
        self.timed_ns = self.timed_ns.saturating_add(other.timed_ns);
        for (&index, &count) in &other.buckets {
            let bucket = self.buckets.entry(index).or_default();
            *bucket = bucket.saturating_add(count);
        }
        self.sample.merge(&other.sample);
    }

    /// The total with the untimed launches, or none if all or none were timed.
    ///
    /// Launches that were certain to be timed count as they are. The others take the weighted mean
    /// of those drawn among them (Hájek's estimator). It is best taken per kernel and shape.
    pub fn estimate(&self) -> Option<Estimate> {
        if self.timed == 0 || self.timed >= self.count {
            return None;
        }
        let Sample { count: drawn, total_ns: drawn_ns, weighted: [w, wx], spread } = self.sample;
        let by_chance = (self.count - self.timed).saturating_add(drawn) as f64;
        let mean = if drawn > 0 { wx / w } else { self.timed_ns as f64 / self.timed as f64 };
        let total = self.timed_ns.saturating_sub(drawn_ns) as f64 + by_chance * mean;
        let margin_ns = (drawn > 1).then(|| {
            let n = drawn as f64;
            let squares = (spread[2] - 2.0 * mean * spread[1] + mean * mean * spread[0]).max(0.0);
            // Close to Student's t for n - 1 degrees of freedom.
            let t = 1.96 + 2.4 / (n - 1.0) + 8.3 / (n - 1.0).powi(3);
            let by_spread = t * (squares * n / (n - 1.0)).sqrt() * by_chance / w;
            // Even if all `n` sampled launches agree, up to 3 in `n` of the others may be of a kind
            // that the sample missed (the rule of three).
            let unseen = (3.0 / n).min(1.0) * (self.count - self.timed) as f64 * mean;
            by_spread.max(unseen) as u64
        });
        Some(Estimate { total_ns: total.round() as u64, margin_ns })
    }

    /// The duration that the fraction `quantile` of all occurrences did not exceed, to within 0.4%.
    pub fn quantile_ns(&self, quantile: f64) -> u64 {
        let mut rank = self.histogram().map(|bucket| bucket.count as f64).sum::<f64>() * quantile;
        for Bucket { ns, count } in self.histogram() {
            rank -= count as f64;
            if rank <= 0.0 {
                return ns;
            }
        }
        self.max_ns
    }

    /// The buckets of the histogram that are not empty, shortest durations first.
    pub fn histogram(&self) -> impl Iterator<Item = Bucket> {
        let within = |ns: u64| ns.max(self.min_ns).min(self.max_ns);
        let bucket = move |(index, count)| Bucket { ns: within(middle_of(index)), count };
        in_order(&self.buckets).map(bucket)
    }
}

impl Sample {
    fn merge(&mut self, other: &Self) {
        self.count = self.count.saturating_add(other.count);
        self.total_ns = self.total_ns.saturating_add(other.total_ns);
        self.weighted.iter_mut().zip(other.weighted).for_each(|(sum, more)| *sum += more);
        self.spread.iter_mut().zip(other.spread).for_each(|(sum, more)| *sum += more);
    }
}

fn in_order(buckets: &FxHashMap<u32, u64>) -> impl Iterator<Item = (u32, u64)> + use<> {
    let mut pairs: Vec<_> = buckets.iter().map(|(&index, &count)| (index, count)).collect();
    pairs.sort_unstable();
    pairs.into_iter()
}

#[inline]
fn bucket_of(ns: u64) -> u32 {
    let shift = ns.max(1).ilog2().saturating_sub(PRECISION);
    (shift << PRECISION) + (ns >> shift) as u32
}

fn middle_of(bucket: u32) -> u64 {
    let shift = (bucket >> PRECISION).saturating_sub(1).min(63 - PRECISION);
    (u64::from(bucket - (shift << PRECISION)) << shift).saturating_add((1 << shift) / 2)
}

/// Stores the buckets as one string, `index:count index:count`, which is far smaller than a list
/// of arguments.
mod pairs {
    use rustc_hash::FxHashMap;
    use serde::{Deserialize, Deserializer, Serializer, de::Error};

    pub fn serialize<S: Serializer>(map: &FxHashMap<u32, u64>, to: S) -> Result<S::Ok, S::Error> {
        let pairs: Vec<_> =
            super::in_order(map).map(|(index, count)| format!("{index}:{count}")).collect();
        to.serialize_str(&pairs.join(" "))
    }

    pub fn deserialize<'a, D: Deserializer<'a>>(from: D) -> Result<FxHashMap<u32, u64>, D::Error> {
        let pair = |text: &str| {
            let (index, count) = text.split_once(':')?;
            Some((index.parse().ok()?, count.parse().ok()?))
        };
        let pairs: Option<_> = String::deserialize(from)?.split_whitespace().map(pair).collect();
        pairs.ok_or_else(|| D::Error::custom("bad histogram"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bucket_is_close_to_its_values() {
        for ns in (0..64).flat_map(|bit| [1u64 << bit, (1 << bit) - 1, (1 << bit) / 3]) {
            assert!(middle_of(bucket_of(ns)).abs_diff(ns) <= ns / 256, "{ns}");
        }
    }

    #[test]
    fn quantiles_survive_storing_and_merging() {
        let (mut low, mut high) = (Tally::default(), Tally::default());
        (1..=50).for_each(|ns| low.add(ns, 1));
        (51..=100).for_each(|ns| high.add(ns, 1));
        high.merge(&serde_json::from_value(serde_json::to_value(&low).unwrap()).unwrap());
        assert_eq!((high.min_ns, high.quantile_ns(0.5), high.quantile_ns(0.99)), (1, 50, 99));
        assert_eq!((high.timed_ns, high.estimate()), (5050, None));
    }

    #[test]
    fn the_interval_covers_the_true_total_about_95_times_in_100() {
        let mut state = 1u64;
        let mut random = move || {
            state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            state >> 33
        };
        let mut covered = 0;
        for _ in 0..400 {
            let (mut tally, mut truth) = (Tally::default(), 0);
            for launch in 0..2000 {
                let (ns, weight) = (1000 + random() % 9000, if launch < 8 { 1 } else { 50 });
                truth += ns;
                if random() % weight == 0 { tally.add(ns, weight) } else { tally.add_untimed() }
            }
            let estimate = tally.estimate().unwrap();
            covered += u32::from(estimate.total_ns.abs_diff(truth) <= estimate.margin_ns.unwrap());
        }
        assert!((365..=395).contains(&covered), "{covered}");
    }
}
