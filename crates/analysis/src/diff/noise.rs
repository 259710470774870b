//! Tells a change from noise. `docs/diff.md` gives the method for users.

use super::measure::{Measure, Totals};
use std::ops::Range;

/// The smallest change that counts, as a share of the total. No total repeats more closely than
/// this, however steady the runs look.
const LEAST_CHANGE: f64 = 0.02;

/// How much durations vary between two runs of one program.
#[derive(Clone, Copy, Debug)]
pub struct Noise {
    /// Whether other programs compete for the cores, and so can slow any number of launches.
    shared: bool,
    /// A change in a launch's duration of less than this may be noise.
    pub resolution_ns: f64,
    /// How far one duration may be off, as a share of it. The mean of n is √n times better.
    single_launch: f64,
    /// How far the mean of any number of durations may be off, as a share of it.
    any_mean: f64,
    /// A change in a total of less than this may be noise.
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

    /// The ranks of the launches that make [`Totals::fastest`], counted from the fastest.
    pub fn fastest_ranks(self, launches: f64) -> Range<f64> {
        if self.shared { 0.0..launches * 0.05 } else { self.typical_ranks(launches) }
    }

    /// The ranks of the launches that make [`Totals::typical`]. On a device of its own, only a stray
    /// launch or two are slow by chance, such as the first. More of them are a slow tail.
    pub fn typical_ranks(self, launches: f64) -> Range<f64> {
        if self.shared {
            launches * 0.4..launches * 0.5
        } else {
            0.0..(launches - (launches / 10.0).ceil().min(2.0)).max(1.0)
        }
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
        // A decrease is judged as a growth from the new runs to the old, and converted back: a
        // growth of 100% in that direction is a decrease by half.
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

    /// Judges by the gap between the runs of the two sides.
    ///
    /// On shared cores a whole run can be slow by chance, and it can also be fast, when it has more
    /// cores to itself than the others had. So neither side's best run can stand for it.
    fn growth_beyond_spread(self, lower: &[Measure], higher: &[Measure], least_ns: f64) -> f64 {
        // Two equal programs put all runs of one side above the other's once in 6 tries with two runs a
        // side, once in 20 with three and once in 70 with four. Few runs thus need a wider gap.
        let caution = match lower.len().min(higher.len()) {
            ..=1 => return 0.0,
            2 => 2.0,
            3 => 1.0,
            _ => 0.0,
        };
        let least_ns = least_ns + margin_ns(lower) + margin_ns(higher);
        let sides =
            |estimate| Gap { from: Runs::of(lower, estimate), to: Runs::of(higher, estimate) };
        let (fastest, typical, all) = (sides(FASTEST), sides(TYPICAL), sides(ALL));
        let share = |gap: &Gap, from: f64, to: f64| {
            let is_real = to - from > least_ns.max(caution * gap.from.range().max(gap.to.range()));
            // Launches that make up little of the total cannot stand for all of it.
            if is_real { (to - from) / from.max(all.from.best() / 2.0) } else { 0.0 }
        };
        let of_usual_runs = |gap: &Gap| share(gap, gap.from.usual().end, gap.to.usual().start);
        let (of_fastest, of_typical) = (of_usual_runs(&fastest), of_usual_runs(&typical));
        // A real change moves both. But the fastest launches are few, and a little luck makes them much
        // faster, so they refute a change only by having stayed as they were.
        let typical_refutes = typical.changes().end < of_fastest / 2.0;
        let fastest_refutes =
            fastest.changes().end.max(-fastest.changes().start) < of_typical / 2.0;
        // A slow tail shows only in the plain total. Noise moves that most, so no run is set aside.
        let growth = share(&all, all.from.worst(), all.to.best())
            .max(if typical_refutes { 0.0 } else { of_fastest })
            .max(if fastest_refutes { 0.0 } else { of_typical })
            .min(all.to.worst() / all.from.best() - 1.0);
        if growth > LEAST_CHANGE { growth } else { 0.0 }
    }
}

/// One estimate in the runs of two sides.
struct Gap {
    from: Runs,
    to: Runs,
}

impl Gap {
    /// The least and the greatest change that the usual runs of the two sides allow, as shares.
    fn changes(&self) -> Range<f64> {
        let (from, to) = (self.from.usual(), self.to.usual());
        to.start / from.end - 1.0..to.end / from.start - 1.0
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

    /// The span of the runs without the outermost: one at each end of five runs, and three of ten.
    /// It narrows as the error of a median does.
    fn usual(&self) -> Range<f64> {
        let runs = self.0.len() as f64;
        let outermost = ((runs - runs.sqrt() - 0.5) / 2.0) as usize;
        self.0[outermost]..self.0[self.0.len() - 1 - outermost]
    }
}
