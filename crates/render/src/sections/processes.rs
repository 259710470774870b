//! The processes of a run, and how evenly they shared the work.

use crate::Detail;
use crate::blocks::{Block, Table, about, blocks};
use crate::labels::label;
use clprof_analysis::Report;
use clprof_analysis::processes::Process;
use clprof_analysis::tables::Spread;
use clprof_text::{bytes, count, duration};

pub fn section(report: &Report, detail: Detail) -> Vec<Block> {
    // The first few of many processes say less than their spread does.
    let each = detail.is_full() || report.processes.len() <= detail.rows;
    let each = each.then(|| processes(report, detail.rows));
    blocks(each.into_iter().chain([spread(report, detail.rows)]))
}

/// A row for each process, if there are several.
fn processes(report: &Report, most: usize) -> Table {
    let mut processes: Vec<_> =
        report.processes.iter().filter(|_| report.processes.len() > 1).collect();
    processes.sort_by_key(|process| process.rank);
    let headings = ["Processes", "Ran for", "Kernels", "Transfers", "Calls", "Peak memory"];
    Table::new(&headings).fill(processes, most, |process| {
        vec![
            process.label.clone(),
            duration(process.duration_ns),
            about(process.estimated, duration(process.kernel_ns)),
            about(process.estimated, duration(process.transfer_ns)),
            duration(process.call_ns),
            bytes(process.peak_bytes),
        ]
    })
}

/// How the totals differ between processes.
fn spread(report: &Report, most: usize) -> Table {
    let estimated = report.processes.iter().any(|process| process.estimated);
    let between = |time: fn(&Process) -> u64| {
        Spread::of(report.processes.iter().map(time).enumerate()).filter(|spread| spread.max_ns > 0)
    };
    let wholes = [
        ("whole run", between(|process| process.duration_ns), false),
        ("all calls", between(|process| process.call_ns), false),
        ("all transfers", between(|process| process.transfer_ns), estimated),
        ("all kernels", between(|process| process.kernel_ns), estimated),
    ];
    let wholes =
        wholes.iter().filter_map(|whole| Some((whole.0.into(), whole.1.as_ref()?, whole.2)));
    let kernels = report.sort.finest(&report.kernels).into_iter().take(most).filter_map(|row| {
        Some((format!("  {}", label(report, row)), row.spread.as_ref()?, row.stats.estimated))
    });
    let ranked = report.processes.iter().all(|process| process.rank.is_some());
    let who = if ranked { "Ranks" } else { "Processes" };
    let headings = ["Spread", who, "Min", "Mean", "Max", "Max/mean", "Slowest"];
    let table = Table { words: vec![6], ..Table::new(&headings) };
    table.fill(wholes.chain(kernels), usize::MAX, |(name, spread, estimated)| {
        let mut cells = vec![name, count(spread.processes as u64)];
        let times = [spread.min_ns, spread.mean_ns, spread.max_ns];
        cells.extend(times.map(|ns| about(estimated, duration(ns))));
        cells.push(format!("{:.2}", spread.max_ns as f64 / spread.mean_ns.max(1) as f64));
        cells.push(report.processes[spread.max_process].label.clone());
        cells
    })
}
