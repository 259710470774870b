//! Kernels, transfers, calls and ranges.

use super::{Sheet, about, or_dash};
use clprof_analysis::statistics::{Statistics, Total};
use clprof_analysis::tables::Row;
use clprof_analysis::{Report, sum};
use clprof_text::{bytes, count, duration, percent};

const FIGURES: [&str; 8] = ["Count", "Total", "Share", "Mean", "Min", "p50", "p99", "Max"];

pub fn kernels(report: &Report, most: usize) -> Sheet {
    timings(report, &["Kernels"], &report.kernels, most)
}

pub fn transfers(report: &Report, most: usize) -> Sheet {
    timings(report, &["Transfers", "Bytes"], &report.transfers, most)
}

pub fn calls(report: &Report, most: usize) -> Sheet {
    timings(report, &["Calls"], &report.calls, most)
}

fn timings(report: &Report, first: &[&str], rows: &[Row], most: usize) -> Sheet {
    let mut sheet = Sheet::new(&[first, &FIGURES].concat());
    let (shown, rest) = rows.split_at(most.min(rows.len()));
    // Every share depends on every total.
    let sampled = rows.iter().any(|row| row.stats.estimated);
    for row in shown {
        let Statistics { mean_ns, min_ns, p50_ns, p99_ns, max_ns, estimated, .. } = row.stats;
        let mut cells = summed(label(report, row), std::slice::from_ref(row), sampled);
        cells.push(or_dash(mean_ns, |ns| about(estimated, duration(ns))));
        cells.extend([min_ns, p50_ns, p99_ns, max_ns].map(|ns| or_dash(ns, duration)));
        sheet.rows.push(cells);
    }
    if !rest.is_empty() {
        sheet.rows.push(summed(format!("({} more)", count(rest.len() as u64)), rest, sampled));
    }
    let all = sum(rows.iter().map(|row| row.stats.count));
    let timed = sum(rows.iter().map(|row| row.stats.timed));
    let of_all = format!("{} of {} were timed", count(timed), count(all));
    if sampled {
        sheet.footnotes.push(format!(
            "~ estimate, with its 95% interval: {of_all}. Min and Max are of those."
        ));
    } else if timed < all {
        sheet.footnotes.push(format!("{of_all}; the driver or --sample gave the others no times."));
    }
    sheet
}

/// The cells that make sense for several rows together.
fn summed(label: String, rows: &[Row], sampled: bool) -> Vec<String> {
    let mut cells = vec![label];
    if rows[0].bytes.is_some() {
        cells.push(bytes(sum(rows.iter().filter_map(|row| row.bytes))));
    }
    cells.push(count(sum(rows.iter().map(|row| row.stats.count))));
    let timed = rows.iter().any(|row| row.stats.timed > 0).then_some(rows);
    cells.push(or_dash(timed, |rows| total(Total::of(rows.iter().map(|row| row.stats.total())))));
    cells.push(or_dash(timed, |rows| {
        about(sampled, percent(rows.iter().map(|row| row.share).sum()))
    }));
    cells
}

/// A total such as `1.50 ms`, or `~1.50 ms ±3%` for an estimate.
pub fn total(total: Total) -> String {
    match total.margin_ns {
        _ if !total.estimated => duration(total.ns),
        Some(margin) => {
            let percent = (100.0 * margin as f64 / total.ns.max(1) as f64).ceil();
            format!("~{} ±{percent}%", duration(total.ns))
        }
        None => format!("~{} ±?", duration(total.ns)),
    }
}

/// A row's name, with what it was grouped by.
pub fn label(report: &Report, row: &Row) -> String {
    let mut label = row.name.clone();
    label.extend(row.shape.global.map(|global| format!(" {}", size(global))));
    label.extend(row.shape.local.map(|local| format!("/{}", size(local))));
    label.extend(row.shape.direction.map(|direction| format!(" {}", direction.name())));
    label.extend(row.process.map(|process| format!(" [{}]", report.processes[process].label)));
    label
}

/// A launch size such as `1024` or `64x64`.
pub fn size(size: [u64; 3]) -> String {
    let used = size.iter().rposition(|&extent| extent != 1).unwrap_or(0);
    size[..=used].iter().map(u64::to_string).collect::<Vec<_>>().join("x")
}

pub fn ranges(report: &Report, most: usize) -> Sheet {
    let headings = ["Ranges", "Count", "Host time", "Mean", "Max", "Commands", "Device time"];
    let mut sheet = Sheet::new(&headings).fill(&report.ranges, most, |range| {
        let (stats, inside) = (&range.stats, &range.inside);
        let at_least = if inside.untimed_commands > 0 { "≥" } else { "" };
        let commands = Some(inside.commands).filter(|&commands| commands > 0);
        vec![
            range.name.clone(),
            count(stats.count),
            or_dash(stats.mean_ns, |_| total(stats.total())),
            or_dash(stats.mean_ns, duration),
            or_dash(stats.max_ns, duration),
            or_dash(commands, count),
            or_dash(commands, |_| format!("{at_least}{}", duration(inside.device_ns))),
        ]
    });
    if report.ranges.iter().take(most).any(|range| range.inside.untimed_commands > 0) {
        sheet.footnotes.push("≥ leaves out the commands that were not timed.".into());
    }
    sheet
}
