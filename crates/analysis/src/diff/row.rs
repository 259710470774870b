//! One row of a comparison, and how it gets its verdict. The public fields are JSON keys.

use super::measure::{Measure, median_by};
use super::noise::Noise;
use crate::tables::Shape;
use serde::Serialize;

/// A change of this share is large: it is called uncertain rather than noise, unless it is certain.
pub const LARGE_CHANGE: f64 = 0.1;

/// A kernel, variant, shape, transfer, call or range in the old and the new runs.
#[derive(Clone, Debug, Serialize)]
pub struct Row {
    pub name: String,
    /// The label that a variant had in the old runs, if that was another.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub old_name: Option<String>,
    /// Only the row of a shape has one.
    #[serde(flatten)]
    pub shape: Shape,
    pub old: Side,
    pub new: Side,
    /// The change of the total as measured. There is none if nothing was there before, or if the
    /// totals cannot be compared.
    pub change_percent: Option<f64>,
    /// The part of that change which noise cannot explain.
    pub certain_percent: Option<f64>,
    /// The change of the time per launch, between launches of the same shape.
    pub each: Each,
    pub verdict: Verdict,
    pub regression: bool,
    /// The variants of a kernel.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub variants: Vec<Row>,
    /// The launch shapes of a variant, or the directions of a transfer.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub shapes: Vec<Row>,
    /// The device time of a range's commands.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub device: Option<Box<Row>>,
}

/// A row's figures in the run of one side whose total is the median.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Side {
    pub count: u64,
    pub total_ns: u64,
    pub mean_ns: Option<u64>,
    pub estimated: bool,
    /// How many launches a compilation held up. They are in the total, but not in the verdict.
    pub held_up: u64,
    /// The lowest and the highest total of the side's runs.
    pub min_total_ns: u64,
    pub max_total_ns: u64,
}

/// How the time per launch changed.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Each {
    pub change_percent: Option<f64>,
    pub certain_percent: Option<f64>,
    /// One of same, slower, faster and uncertain.
    pub verdict: Verdict,
    /// Whether it is slower only because some of the launches are.
    pub slow_tail: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// The change is small, or too little time to matter.
    Same,
    Slower,
    Faster,
    /// The number of launches changed more than their time did.
    MoreOften,
    LessOften,
    /// The change is large, but noise could explain it.
    Uncertain,
    /// The change is large only because a compilation held launches up.
    Compiling,
    Added,
    Removed,
}

/// Launches that are alike, with their measure in each run of each side.
#[derive(Clone, Debug)]
pub struct Cell {
    pub shape: Shape,
    pub old: Vec<Measure>,
    pub new: Vec<Measure>,
    /// The lowest median duration among the runs of each side, to tell a slow tail by.
    pub medians_ns: [Option<u64>; 2],
}

impl Cell {
    fn measures(&self) -> impl Iterator<Item = &Measure> {
        self.old.iter().chain(&self.new)
    }

    fn is_in_every_run(&self) -> bool {
        self.measures().all(|measure| measure.count > 0)
    }
}

/// The rules by which the rows of one table are judged.
#[derive(Clone, Copy)]
pub struct Judge {
    pub noise: Noise,
    /// A change of less time than this does not matter.
    pub least_ns: f64,
    /// The share by which a row may grow, or none if this table cannot fail the gate.
    pub limit: Option<f64>,
    /// Whether the traces cover whole runs, so that counts and totals mean something.
    pub compare_totals: bool,
    /// How many old and new runs there are.
    pub runs: [usize; 2],
}

/// The sum of some cells in each run.
struct Sums {
    old: Vec<Measure>,
    new: Vec<Measure>,
}

impl Sums {
    /// The change of the plain total, between the median runs.
    fn change(&self) -> Option<f64> {
        change(median_total(&self.old), median_total(&self.new))
    }

    fn moved_ns(&self) -> f64 {
        (median_total(&self.new) - median_total(&self.old)).abs()
    }
}

impl Judge {
    /// Makes the row that stands for these cells together.
    pub fn row(&self, name: &str, cells: &[&Cell]) -> Row {
        let shown = self.sums(cells, |_, measure| *measure);
        let (old, new) = (Side::of(&shown.old), Side::of(&shown.new));
        let judged = cells.iter().filter(|cell| cell.measures().all(Measure::can_be_judged));
        let judged: Vec<_> = judged.copied().collect();
        let totals = self.sums(&judged, |_, measure| *measure);
        let each = self.each(&judged, &totals);
        let each_certain = each.certain_percent.unwrap_or(0.0) / 100.0;
        let more_launches = certain_count_change(&shown).filter(|_| self.compare_totals);
        let certain = match self.compare_totals {
            true => self.certain_total(&judged, &totals, each_certain),
            false => each_certain,
        };

        let measured = change(old.total_ns as f64, new.total_ns as f64);
        let held_up = old.held_up > 0 || new.held_up > 0;
        let ratio = |change: f64| change.ln_1p().abs();
        let each_ratio = match each.verdict {
            Verdict::Same => 0.0,
            _ => ratio(each.change_percent.unwrap_or(0.0) / 100.0),
        };
        let verdict = match more_launches {
            _ if old.count == 0 && new.count > 0 => Verdict::Added,
            _ if new.count == 0 && old.count > 0 => Verdict::Removed,
            Some(more) if ratio(more) > each_ratio && more > 0.0 => Verdict::MoreOften,
            Some(more) if ratio(more) > each_ratio => Verdict::LessOften,
            _ if certain > 0.0 => Verdict::Slower,
            _ if certain < 0.0 => Verdict::Faster,
            _ if each.verdict != Verdict::Same => each.verdict,
            _ if self.compare_totals && self.is_large(&totals) => Verdict::Uncertain,
            _ if held_up && measured.is_some_and(|change| change.abs() >= LARGE_CHANGE) => {
                Verdict::Compiling
            }
            _ => Verdict::Same,
        };
        let has_totals = self.compare_totals && old.total_ns > 0;
        Row {
            name: name.to_owned(),
            old_name: None,
            shape: Shape::default(),
            old,
            new,
            change_percent: measured.filter(|_| has_totals).map(percent),
            certain_percent: has_totals.then_some(percent(certain)),
            each,
            verdict,
            regression: old.total_ns > 0 && self.exceeds_limit(certain),
            variants: Vec::new(),
            shapes: Vec::new(),
            device: None,
        }
    }

    /// Makes the row of one shape. Launches may move between the shapes of a kernel at no cost, so a
    /// shape is a regression only if each of its launches takes longer too.
    pub fn shape_row(&self, name: &str, cell: &Cell) -> Row {
        let row = self.row(name, &[cell]);
        let each_slower = self.exceeds_limit(row.each.certain_percent.unwrap_or(0.0) / 100.0);
        Row { shape: cell.shape, regression: row.regression && each_slower, ..row }
    }

    pub fn exceeds_limit(&self, change: f64) -> bool {
        // The allowance keeps a rounding error from failing a change of exactly the limit.
        self.limit.is_some_and(|limit| change > limit + 1e-9)
    }

    fn sums(&self, cells: &[&Cell], adjust: impl Fn(&Cell, &Measure) -> Measure) -> Sums {
        let side = |runs: usize, of: fn(&Cell) -> &[Measure]| {
            let run = |run: usize| cells.iter().map(|cell| adjust(cell, &of(cell)[run])).sum();
            (0..runs).map(run).collect()
        };
        Sums {
            old: side(self.runs[0], |cell| &cell.old),
            new: side(self.runs[1], |cell| &cell.new),
        }
    }

    /// Compares the time per launch, by giving both sides the larger of their two counts.
    fn each(&self, cells: &[&Cell], totals: &Sums) -> Each {
        let common: Vec<_> = cells.iter().copied().filter(|cell| cell.is_in_every_run()).collect();
        let of_common = self.sums(&common, |_, measure| *measure);
        let covers =
            |part: &[Measure], all: &[Measure]| 2.0 * median_total(part) >= median_total(all);
        let alike = if covers(&of_common.old, &totals.old) || covers(&of_common.new, &totals.new) {
            self.sums(&common, |cell, measure| {
                measure.scaled_to(cell.new[0].count.max(cell.old[0].count))
            })
        } else {
            // The shapes were changed, as when a local size is tuned, so all launches count alike.
            let count = totals.new[0].count.max(totals.old[0].count);
            let scaled = |runs: &[Measure]| runs.iter().map(|run| run.scaled_to(count)).collect();
            Sums { old: scaled(&totals.old), new: scaled(&totals.new) }
        };
        let Some(change) = alike.change().filter(|_| median_total(&alike.new) > 0.0) else {
            let verdict = Verdict::Same;
            return Each { change_percent: None, certain_percent: None, verdict, slow_tail: false };
        };
        let certain = self.noise.certain_change(&alike.old, &alike.new, self.least_ns);
        let verdict = match certain {
            _ if certain > 0.0 => Verdict::Slower,
            _ if certain < 0.0 => Verdict::Faster,
            _ if self.is_large(&alike) => Verdict::Uncertain,
            _ => Verdict::Same,
        };
        let median_stayed = |cell: &&Cell| match cell.medians_ns {
            [Some(old), Some(new)] => new as f64 <= old as f64 * (1.0 + certain / 10.0),
            _ => false,
        };
        Each {
            change_percent: Some(percent(change)),
            certain_percent: Some(percent(certain)),
            verdict,
            slow_tail: certain > 0.0 && !common.is_empty() && common.iter().all(median_stayed),
        }
    }

    /// The change of the total that noise cannot explain. Counts have no noise, so more launches
    /// are a change however short each of them is.
    fn certain_total(&self, cells: &[&Cell], totals: &Sums, each_certain: f64) -> f64 {
        let by_time = self.noise.certain_change(&totals.old, &totals.new, self.least_ns);
        let (Some(more), Some(measured)) = (certain_count_change(totals), totals.change()) else {
            return by_time;
        };
        // Shapes differ in cost, so the further launches are priced at what each took before.
        let priced = self.sums(cells, |cell, measure| match cell.old[0].count {
            0 => *measure,
            _ => cell.old[0].scaled_to(measure.count),
        });
        let by_count = (1.0 + priced.change().unwrap_or(more)) * (1.0 + each_certain) - 1.0;
        let only_common = cells.iter().all(|cell| cell.is_in_every_run());
        let matters = totals.moved_ns() > self.least_ns.max(self.noise.least_total_ns);
        let by_count = if only_common && matters { nearer_zero(by_count, measured) } else { 0.0 };
        if by_count.abs() > by_time.abs() { by_count } else { by_time }
    }

    fn is_large(&self, sums: &Sums) -> bool {
        let large = self.limit.unwrap_or(LARGE_CHANGE).min(LARGE_CHANGE);
        sums.change().is_some_and(|change| change.abs() > large)
            && sums.moved_ns() > self.least_ns.max(self.noise.least_total_ns)
    }
}

impl Side {
    fn of(runs: &[Measure]) -> Self {
        let median = median_by(runs, |run| run.total_ns as f64);
        let totals = || runs.iter().map(|run| run.total_ns);
        Self {
            count: median.count,
            total_ns: median.total_ns,
            mean_ns: median.total_ns.checked_div(median.count).filter(|&mean| mean > 0),
            estimated: median.estimated,
            held_up: median.held_up,
            min_total_ns: totals().min().unwrap_or(0),
            max_total_ns: totals().max().unwrap_or(0),
        }
    }
}

impl Row {
    /// For a sum of unlike commands. Their number explains a change only if each takes as long as
    /// before; otherwise the verdict is that of the total.
    pub(super) fn judge_by_total(&mut self) {
        let is_count = matches!(self.verdict, Verdict::MoreOften | Verdict::LessOften);
        if is_count && self.each.verdict != Verdict::Same {
            let is_large = |change: f64| change.abs() > percent(LARGE_CHANGE);
            self.verdict = match self.certain_percent.unwrap_or(0.0) {
                certain if certain > 0.0 => Verdict::Slower,
                certain if certain < 0.0 => Verdict::Faster,
                _ if self.change_percent.is_some_and(is_large) => Verdict::Uncertain,
                _ => Verdict::Same,
            };
        }
    }

    /// How much time the row gained or lost. Tables are sorted by it.
    pub fn moved_ns(&self) -> u64 {
        self.old.total_ns.abs_diff(self.new.total_ns)
    }
}

/// The share by which the number of launches changed, if every new run differs from every old one.
fn certain_count_change(sums: &Sums) -> Option<f64> {
    let [old, new] = [&sums.old, &sums.new].map(|runs| {
        let counts = || runs.iter().map(|run| run.count as f64);
        counts().fold(f64::MAX, f64::min)..=counts().fold(0.0, f64::max)
    });
    if new.start() > old.end() {
        change(*old.end(), *new.start())
    } else if new.end() < old.start() {
        change(*old.start(), *new.end())
    } else {
        None
    }
}

fn median_total(runs: &[Measure]) -> f64 {
    median_by(runs, |run| run.totals.all).totals.all
}

/// The one of two changes that is nearer to zero, or zero if they disagree in direction.
fn nearer_zero(a: f64, b: f64) -> f64 {
    a.min(b).max(0.0) + a.max(b).min(0.0)
}

/// The share of `old` by which `new` differs from it.
pub fn change(old: f64, new: f64) -> Option<f64> {
    (old > 0.0).then(|| (new - old) / old)
}

pub fn percent(share: f64) -> f64 {
    100.0 * share
}
