//! Computes the figures of a table's row from its durations.

use super::sum;
use clprof_format::stats::Tally;
use serde::Serialize;

/// Up to this many durations are kept as they are, which makes their quantiles exact.
const MOST_EXACT: usize = 10_000;

/// How many durations a whole table keeps as they are.
const BUDGET: usize = 1 << 20;

/// How many durations a table has kept as they are.
#[derive(Debug, Default)]
pub struct ExactBudget {
    used: usize,
}

/// The durations of similar launches, so similar that the timed ones can stand for the untimed.
#[derive(Debug, Default)]
pub struct Durations {
    pub tally: Tally,
    /// Each duration. Once one is missing, the quantiles come from the tally instead.
    exact: Vec<u64>,
}

/// The figures of a row. With no timed member, it has no mean or quantiles.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Statistics {
    pub count: u64,
    pub timed: u64,
    /// If `estimated`, the total includes the launches that were not timed.
    pub total_ns: u64,
    pub mean_ns: Option<u64>,
    pub min_ns: Option<u64>,
    pub max_ns: Option<u64>,
    pub p50_ns: Option<u64>,
    pub p99_ns: Option<u64>,
    pub estimated: bool,
    /// Half the width of an estimated total's 95% interval, if enough launches were timed to
    /// compute it.
    pub margin_ns: Option<u64>,
    #[serde(skip)]
    pub tally: Tally,
}

/// A total that may be an estimate.
#[derive(Clone, Copy, Debug)]
pub struct Total {
    pub ns: u64,
    pub estimated: bool,
    pub margin_ns: Option<u64>,
}

impl Durations {
    /// Adds a duration that was timed with a chance of one in `weight`.
    #[inline]
    pub fn add(&mut self, ns: u64, weight: u64, budget: &mut ExactBudget) {
        if self.is_exact() && self.exact.len() < MOST_EXACT && budget.used < BUDGET {
            self.exact.push(ns);
            budget.used += 1;
        }
        self.tally.add(ns, weight);
    }

    fn is_exact(&self) -> bool {
        self.exact.len() as u64 == self.tally.count
    }

    /// The total of all durations. If none was timed, each is taken to be `mean_ns`.
    pub fn total(&self, mean_ns: Option<u64>) -> Total {
        let (ns, estimated, margin_ns) = match (self.tally.estimate(), mean_ns) {
            (Some(estimate), _) => (estimate.total_ns, true, estimate.margin_ns),
            (None, Some(mean)) if self.tally.timed == 0 && self.tally.count > 0 => {
                (mean.saturating_mul(self.tally.count), true, None)
            }
            (None, _) => (self.tally.timed_ns, false, None),
        };
        Total { ns, estimated, margin_ns }
    }
}

impl Total {
    /// Adds up totals. The parts are sampled independently, so their margins add in quadrature.
    pub fn of(parts: impl IntoIterator<Item = Self>) -> Self {
        let parts: Vec<_> = parts.into_iter().collect();
        let estimated = parts.iter().any(|part| part.estimated);
        let squares = parts.iter().filter(|part| part.estimated);
        let squares: Option<f64> = squares.map(|part| Some((part.margin_ns? as f64).powi(2))).sum();
        let margin_ns = squares.filter(|_| estimated).map(|squares| squares.sqrt() as u64);
        Self { ns: sum(parts.iter().map(|part| part.ns)), estimated, margin_ns }
    }
}

impl Statistics {
    pub fn of(parts: &[&Durations]) -> Self {
        Self::with_stand_in(parts, None)
    }

    /// As [`Self::of`], but each duration of a part that was never timed is taken to be `stand_in_ns`
    /// rather than the mean of the other parts.
    pub fn with_stand_in(parts: &[&Durations], stand_in_ns: Option<u64>) -> Self {
        let mut tally = Tally::default();
        parts.iter().for_each(|part| tally.merge(&part.tally));
        let mut figures = Self { count: tally.count, timed: tally.timed, tally, ..Self::default() };
        let Some(mean_ns) = stand_in_ns.or(figures.timed_mean_ns()) else { return figures };
        let total = Total::of(parts.iter().map(|part| part.total(Some(mean_ns))));
        (figures.total_ns, figures.estimated, figures.margin_ns) =
            (total.ns, total.estimated, total.margin_ns);
        figures.mean_ns = total.ns.saturating_add(figures.count / 2).checked_div(figures.count);
        if figures.timed == 0 {
            return figures;
        }

        let mut exact = Vec::new();
        if parts.iter().all(|part| part.is_exact()) {
            exact.extend(parts.iter().flat_map(|part| &part.exact));
            exact.sort_unstable();
        }
        let quantile = |percent: usize| match exact.len() {
            0 => figures.tally.quantile_ns(percent as f64 / 100.0),
            length => exact[(length * percent).div_ceil(100) - 1],
        };
        (figures.p50_ns, figures.p99_ns) = (Some(quantile(50)), Some(quantile(99)));
        Self { min_ns: Some(figures.tally.min_ns), max_ns: Some(figures.tally.max_ns), ..figures }
    }

    /// The mean of the durations that were timed.
    pub fn timed_mean_ns(&self) -> Option<u64> {
        self.tally.timed_ns.checked_div(self.tally.timed)
    }

    /// Widens an estimate's interval by time that the sample cannot explain. An amount so small
    /// that the host waking up late would explain it is ignored.
    pub fn allow_for(&mut self, unexplained_ns: u64) {
        if unexplained_ns > self.total_ns / 20 {
            self.margin_ns = self.margin_ns.map(|margin| margin.saturating_add(unexplained_ns));
        }
    }

    pub fn total(&self) -> Total {
        Total { ns: self.total_ns, estimated: self.estimated, margin_ns: self.margin_ns }
    }
}
