//! The tables of timings, each row with the distribution of its durations.

use super::markup::table_with;
use super::svg::{Axis, Svg, Unit};
use crate::sheets::Sheet;
use clprof_analysis::statistics::Statistics;
use clprof_analysis::tables::Row;
use clprof_text::{count, duration};

const WIDTH: f64 = 280.0;
const HEIGHT: f64 = 26.0;
const MARGIN: f64 = 22.0;
const BAR: f64 = 4.0;
const LABEL_WIDTH: f64 = 44.0;

/// `class` colours the bars. All rows share one logarithmic axis.
pub fn table(sheet: &Sheet, rows: &[Row], most: usize, class: &str) -> String {
    let shown = rows.iter().take(most).map(|row| &row.stats);
    let extremes = shown.clone().flat_map(|stats| [stats.min_ns, stats.max_ns]).flatten();
    let axis = Axis::logarithmic(Unit::Nanoseconds, extremes).over(MARGIN..WIDTH - MARGIN);
    let mut heading = Svg::new(WIDTH, HEIGHT);
    for (x, label) in axis.ticks(LABEL_WIDTH) {
        heading.label("middle", [x, HEIGHT / 2.0], &label);
    }
    let pictures = shown.map(|stats| distribution(stats, &axis, class));
    table_with(sheet, &[heading.finish()].into_iter().chain(pictures).collect::<Vec<_>>())
}

fn distribution(stats: &Statistics, axis: &Axis, class: &str) -> String {
    let mut svg = Svg::new(WIDTH, HEIGHT);
    for (x, _) in axis.ticks(LABEL_WIDTH) {
        svg.line("grid", [x, 0.0], [x, HEIGHT]);
    }
    // Each bar's place, count, and shortest and longest duration.
    let mut bars: Vec<(f64, u64, u64, u64)> = Vec::new();
    for (ns, times) in stats.tally.histogram() {
        let x = (axis.at(ns) / BAR).floor() * BAR;
        match bars.last_mut() {
            Some(bar) if bar.0 == x => (bar.1, bar.3) = (bar.1.saturating_add(times), ns),
            _ => bars.push((x, times, ns, ns)),
        }
    }
    let tallest = bars.iter().map(|bar| bar.1).max().unwrap_or(0).max(1) as f64;
    let about = if stats.estimated { "~" } else { "" };
    for (x, times, from, to) in bars {
        // Even one outlier among a million stays visible.
        let height = (times as f64 / tallest * (HEIGHT - 4.0)).max(2.0);
        let tip = format!("{about}{} of about {}", count(times), duration(from.midpoint(to)));
        svg.rectangle(class, x..x + BAR - 0.5, HEIGHT - height..HEIGHT, &tip);
    }
    svg.finish()
}
