//! The distribution of each row's durations.

use super::svg::{Axis, Svg, Unit};
use clprof_analysis::statistics::Statistics;
use clprof_format::stats::Bucket;
use clprof_text::{count, duration};
use maud::Markup;

const WIDTH: f64 = 240.0;
const HEIGHT: f64 = 26.0;
const MARGIN: f64 = 22.0;
const BAR: f64 = 4.0;
const LABEL_WIDTH: f64 = 44.0;

/// The durations that fall on one bar of a histogram.
struct Bar {
    x: f64,
    count: u64,
    shortest_ns: u64,
    longest_ns: u64,
}

/// The labels of one logarithmic axis, and then each row's histogram on it. `class` colours the bars.
pub fn histograms<'a>(
    rows: impl Iterator<Item = &'a Statistics> + Clone,
    class: &str,
) -> Vec<Markup> {
    let extremes = rows.clone().flat_map(|stats| [stats.min_ns, stats.max_ns]).flatten();
    let axis = Axis::logarithmic(Unit::Nanoseconds, extremes).over(MARGIN..WIDTH - MARGIN);
    let mut heading = Svg::new(WIDTH, HEIGHT);
    for (x, label) in axis.ticks(LABEL_WIDTH) {
        heading.label("middle", [x, HEIGHT / 2.0], &label);
    }
    [heading.finish()].into_iter().chain(rows.map(|stats| histogram(stats, &axis, class))).collect()
}

fn histogram(stats: &Statistics, axis: &Axis, class: &str) -> Markup {
    let mut svg = Svg::new(WIDTH, HEIGHT);
    for (x, _) in axis.ticks(LABEL_WIDTH) {
        svg.line("grid", [x, 0.0], [x, HEIGHT]);
    }
    let mut bars: Vec<Bar> = Vec::new();
    for Bucket { ns, count } in stats.tally.histogram() {
        let x = (axis.at(ns) / BAR).floor() * BAR;
        match bars.last_mut() {
            Some(bar) if bar.x == x => {
                (bar.count, bar.longest_ns) = (bar.count.saturating_add(count), ns)
            }
            _ => bars.push(Bar { x, count, shortest_ns: ns, longest_ns: ns }),
        }
    }
    let tallest = bars.iter().map(|bar| bar.count).max().unwrap_or(0).max(1) as f64;
    let about = if stats.estimated { "~" } else { "" };
    for bar in bars {
        // Even one outlier among a million stays visible.
        let height = (bar.count as f64 / tallest * (HEIGHT - 4.0)).max(2.0);
        let middle = duration(bar.shortest_ns.midpoint(bar.longest_ns));
        let tip = format!("{about}{} of about {middle}", count(bar.count));
        svg.rectangle(class, bar.x..bar.x + BAR - 0.5, HEIGHT - height..HEIGHT, &tip);
    }
    svg.finish()
}
