//! What the host and each device did over time.

use super::svg::{Axis, Svg, Unit};
use super::{KeyEntry, WIDTH, figure};
use crate::Detail;
use clprof_analysis::Report;
use clprof_analysis::activity::{Lane, LaneKey};
use clprof_terminal::shorten;
use maud::Markup;
use std::fmt::Write;
use std::ops::Range;

const MOST_LANES: usize = 16;
const LANE: f64 = 44.0;
const GAP: f64 = 8.0;
const AXIS: f64 = 34.0;

/// However little was done in a bin, it is drawn this high, so that a rare command stays visible.
const LEAST_HEIGHT: f64 = 1.0;

pub fn timeline(report: &Report, _: Detail) -> Markup {
    let lanes: Vec<_> = report.activity.lanes.iter().take(MOST_LANES).collect();
    let Some(longest_ns) =
        lanes.iter().map(|(key, _)| report.processes[key.process].duration_ns).max()
    else {
        return Markup::default();
    };
    let mut svg = Svg::new(WIDTH, LANE * lanes.len() as f64 + AXIS);
    if report.processes.len() > 1 {
        svg.left = 190.0;
    }
    let x = svg.x_axis(Axis::linear(Unit::Nanoseconds, longest_ns));
    for (index, &(key, lane)) in lanes.iter().enumerate() {
        let bottom = svg.rows().end + LANE * (index + 1) as f64;
        svg.line("grid", [x.pixels.start, bottom], [x.pixels.end, bottom]);
        svg.label("end strong", [svg.left - 8.0, bottom - (LANE - GAP) / 2.0], &label(report, key));
        let process = &report.processes[key.process];
        let origin_ns = process.since_start(process.stated_ns);
        let [main, other] =
            if key.device.is_some() { ["kernel", "transfer"] } else { ["building", "call"] };
        let rows = bottom..bottom - (LANE - GAP);
        svg.path(
            other,
            &outline(lane, origin_ns, &x, &rows, |main_ns, other_ns| {
                main_ns.saturating_add(other_ns)
            }),
        );
        svg.path(main, &outline(lane, origin_ns, &x, &rows, |main_ns, _| main_ns));
    }
    let key = [
        ("kernel", "kernels"),
        ("transfer", "transfers"),
        ("building", "builds"),
        ("call", "other calls, and waits"),
    ];
    let mut title = "Activity over time; the height is the share of each moment".to_owned();
    if report.kernels.iter().any(|row| row.stats.timed < row.stats.count) {
        title += ", without the launches that were not timed";
    }
    if lanes.last().is_some_and(|(key, _)| key.process + 1 < report.processes.len()) {
        title += "; only the first processes are shown";
    }
    figure(&title, &key.map(|(class, meaning)| KeyEntry::new(class, meaning)), svg)
}

fn label(report: &Report, key: &LaneKey) -> String {
    let what = key.device.map_or_else(|| "host".to_owned(), |device| format!("device {device}"));
    match report.processes.len() {
        1 => what,
        _ => format!("{} {what}", shorten(&report.processes[key.process].label, 18)),
    }
}

/// The area under the share of each bin that `busy_ns` gives. `rows` runs from the bottom up.
fn outline(
    lane: &Lane,
    origin_ns: u64,
    x: &Axis,
    rows: &Range<f64>,
    busy_ns: fn(u64, u64) -> u64,
) -> String {
    let edge = |index: usize| {
        x.at(origin_ns.saturating_add((index as u64).saturating_mul(1 << lane.shift)))
    };
    let mut steps = format!("M{:.1} {:.1}", edge(0), rows.start);
    for (index, bin) in lane.bins.iter().enumerate() {
        let share =
            (busy_ns(bin.main_ns, bin.other_ns) as f64 / (1_u64 << lane.shift) as f64).min(1.0);
        let height =
            if share > 0.0 { (share * (rows.start - rows.end)).max(LEAST_HEIGHT) } else { 0.0 };
        let _ = write!(steps, "V{:.1}H{:.1}", rows.start - height, edge(index + 1));
    }
    steps + &format!("V{:.1}Z", rows.start)
}
