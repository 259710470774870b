//! Tells a change from noise. `docs/diff.md` gives the method for users.

use super::measure::{Measure, Totals};

/// No total repeats more closely than this share of itself, however steady the runs look.
const LEAST_CHANGE: f64 = 0.02;

/// With this many runs on each side, the order of the runs is evidence by itself: two equal programs
/// put all runs of one side above those of the other only once in 70 tries.
const MANY_RUNS: usize = 4;

/// How much durations vary between two runs of one program.
#[derive(Clone, Copy, Debug)]
pub struct Noise {
    /// Whether other programs compete for the cores, and so can slow any number of launches.
    shared: bool,
    /// A launch that changes by less than this may not have changed.
    pub resolution_ns: f64,
    /// How far one duration may be off, as a share of it. The mean of n is √n times better.
    single_launch: f64,
    /// How far the mean of any number of durations may be off, as a share of it.
    any_mean: f64,
    /// A total that changes by less than this may not have changed.
    pub least_total_ns: f64,
}

impl Noise {
    /// The noise of calls, ranges and CPU devices.
    pub const SHARED: Self = Self {
        shared: true,
        resolution_ns: 20e3,
        single_launch: 1.0,
        any_mean: 0.1,
        least_total_ns: 1e6,
    };

    /// The noise of any other device.
    pub const DEDICATED: Self = Self {
        shared: false,
        resolution_ns: 1e3,
        single_launch: 0.1,
        any_mean: LEAST_CHANGE,
        least_total_ns: 20e3,
    };

    pub fn is_shared(self) -> bool {
        self.shared
    }

    /// How many of the fastest launches make [`Totals::fastest`].
    pub fn fastest_launches(self, launches: f64) -> f64 {
        if self.shared { launches * 0.05 } else { self.typical_launches(launches) }
    }

    /// How many of the fastest launches make [`Totals::typical`]. On a device of its own, only a
    /// stray launch or two are slow by chance, such as the first. More of them are a slow tail.
    pub fn typical_launches(self, launches: f64) -> f64 {
        if self.shared { launches * 0.5 } else { launches - (launches / 10.0).ceil().min(2.0) }
    }

    /// How far the mean of this many launches may be off, as a share of it.
    pub fn scatter(self, launches: u64) -> f64 {
        (self.single_launch / (launches.max(1) as f64).sqrt()).max(self.any_mean)
    }

    /// The change from the old runs to the new that noise cannot explain, as a share of the old
    /// total. It is 0 if there is none, or if it amounts to less than `least_ns`.
    pub fn certain_change(self, old: &[Measure], new: &[Measure], least_ns: f64) -> f64 {
        let least_ns = least_ns.max(self.least_total_ns);
        let growth = self.certain_growth(old, new, least_ns);
        if growth > 0.0 {
            return growth;
        }
        // A fall by half is a growth by 100% the other way round.
        let reverse = self.certain_growth(new, old, least_ns);
        if reverse > 0.0 { 1.0 / (1.0 + reverse) - 1.0 } else { 0.0 }
    }

    /// By what share of `lower` the runs `higher` are certain to take longer.
    fn certain_growth(self, lower: &[Measure], higher: &[Measure], least_ns: f64) -> f64 {
        let by_bounds = self.growth_beyond_bounds(lower, higher, least_ns);
        by_bounds.max(self.growth_beyond_spread(lower, higher, least_ns))
    }

    /// Judges by fixed bounds, which is all that one run a side allows. Each of the three estimates
    /// must have grown beyond them, from the slowest `lower` run to the fastest `higher` one.
    fn growth_beyond_bounds(self, lower: &[Measure], higher: &[Measure], least_ns: f64) -> f64 {
        let most =
            |field: fn(&Measure) -> f64| lower.iter().chain(higher).map(field).fold(0.0, f64::max);
        let scatter = most(|run| run.scatter_ns / run.totals.all.max(1.0));
        let least_ns = least_ns.max(most(|run| run.unresolved_ns));
        let margin_ns = margin_ns(lower) + margin_ns(higher);
        let growth = |estimate: Estimate| {
            let (from, to) = (Runs::of(lower, estimate).worst(), Runs::of(higher, estimate).best());
            let is_real = to - from > least_ns.max(scatter * from + margin_ns);
            if is_real { (to - from) / from } else { 0.0 }
        };
        growth(FASTEST).min(growth(TYPICAL)).min(growth(ALL))
    }

    /// Judges by how closely each side repeats itself. Noise only adds time, so each side's best run
    /// is nearest to the truth, and its second best shows how well that was found.
    fn growth_beyond_spread(self, lower: &[Measure], higher: &[Measure], least_ns: f64) -> f64 {
        let runs = lower.len().min(higher.len());
        if runs < 2 {
            return 0.0;
        }
        let (lower_all, higher_all) = (Runs::of(lower, ALL), Runs::of(higher, ALL));
        let least_ns =
            least_ns.max(LEAST_CHANGE * lower_all.best()) + margin_ns(lower) + margin_ns(higher);
        let caution = if runs < MANY_RUNS { 2.0 } else { 1.0 };
        let growth_of_best = |estimate: Estimate| {
            let (from, to) = (Runs::of(lower, estimate), Runs::of(higher, estimate));
            let growth_ns = to.best() - from.best();
            // The share is of the whole total, since the slower launches may not have changed.
            let is_real = growth_ns > least_ns.max(caution * to.lead_of_best());
            if is_real { growth_ns / lower_all.best() } else { 0.0 }
        };
        // A slow tail shows only in the plain total, which noise moves most.
        let distance = higher_all.best() - lower_all.worst();
        let needed = if runs < MANY_RUNS { lower_all.range().max(higher_all.range()) } else { 0.0 };
        let of_all = if distance > needed { growth_of_best(ALL) } else { 0.0 };
        let fell = higher_all.worst() < lower_all.best();
        if self.shared && !fell { of_all.max(growth_of_best(FASTEST)) } else { of_all }
    }
}

/// Picks one of the three estimates of a total.
type Estimate = fn(&Totals) -> f64;

const FASTEST: Estimate = |totals| totals.fastest;
const TYPICAL: Estimate = |totals| totals.typical;
const ALL: Estimate = |totals| totals.all;

fn margin_ns(runs: &[Measure]) -> f64 {
    runs.iter().map(|run| run.margin_ns).fold(0.0, f64::max)
}

/// One estimate from each run of a side, lowest first. A side has at least one run.
struct Runs(Vec<f64>);

impl Runs {
    fn of(runs: &[Measure], estimate: Estimate) -> Self {
        let mut totals: Vec<_> = runs.iter().map(|run| estimate(&run.totals)).collect();
        totals.sort_by(f64::total_cmp);
        Self(totals)
    }

    fn best(&self) -> f64 {
        self.0[0]
    }

    fn worst(&self) -> f64 {
        self.0[self.0.len() - 1]
    }

    fn range(&self) -> f64 {
        self.worst() - self.best()
    }

    /// How far the best run is ahead of the second best.
    fn lead_of_best(&self) -> f64 {
        self.0.get(1).map_or(0.0, |second| second - self.best())
    }
}
