//! Who ran, on what, and how evenly.

use super::{Sheet, about, label};
use clprof_analysis::Report;
use clprof_analysis::processes::Process;
use clprof_analysis::tables::Spread;
use clprof_terminal::shorten;
use clprof_text::{bytes, count, counted, duration};
use std::collections::BTreeSet;

const LONGEST_COMMAND: usize = 60;

/// What ran, and for how long.
pub fn headline(report: &Report) -> String {
    let processes = &report.processes;
    let longest = duration(processes.iter().map(|process| process.duration_ns).max().unwrap_or(0));
    if let [process] = processes.as_slice() {
        let command = match process.command_line.as_slice() {
            [] => process.name.clone(),
            [_, arguments @ ..] => {
                [std::slice::from_ref(&process.name), arguments].concat().join(" ")
            }
        };
        return format!("{} ran for {longest}", shorten(&command, LONGEST_COMMAND));
    }
    let names = distinct(processes.iter().map(|process| process.name.as_str()));
    let hosts = processes.iter().map(|process| &process.host).collect::<BTreeSet<_>>().len() as u64;
    let hosts = if hosts > 1 { format!(" on {}", counted(hosts, "host")) } else { String::new() };
    format!("{} processes of {names} ran{hosts} for up to {longest}", count(processes.len() as u64))
}

/// The devices' names, if any was used.
pub fn devices(report: &Report) -> Option<String> {
    let devices = report.processes.iter().flat_map(|process| &process.devices);
    Some(distinct(devices.map(|device| device.name.as_str()))).filter(|names| !names.is_empty())
}

fn distinct<'a>(names: impl Iterator<Item = &'a str>) -> String {
    const MOST: usize = 4;
    let names: Vec<_> = names.collect::<BTreeSet<_>>().into_iter().collect();
    match names.len() {
        ..=MOST => names.join(", "),
        all => format!("{} and {} more", names[..MOST].join(", "), all - MOST),
    }
}

/// A row for each process, if there are several.
pub fn processes(report: &Report, most: usize) -> Sheet {
    let mut processes: Vec<_> =
        report.processes.iter().filter(|_| report.processes.len() > 1).collect();
    processes.sort_by_key(|process| process.rank);
    let headings = ["Processes", "Ran for", "Kernels", "Transfers", "Calls", "Peak memory"];
    Sheet::new(&headings).fill(processes, most, |process| {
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
pub fn spread(report: &Report, most: usize) -> Sheet {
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
    let kernels = report.kernels.iter().take(most).filter_map(|row| {
        Some((format!("  {}", label(report, row)), row.spread.as_ref()?, row.stats.estimated))
    });
    let ranked = report.processes.iter().all(|process| process.rank.is_some());
    let who = if ranked { "Ranks" } else { "Processes" };
    let headings = ["Spread", who, "Min", "Mean", "Max", "Max/mean", "Slowest"];
    let sheet = Sheet { words: vec![6], ..Sheet::new(&headings) };
    sheet.fill(wholes.chain(kernels), usize::MAX, |(name, spread, estimated)| {
        let mut cells = vec![name, count(spread.processes as u64)];
        let times = [spread.min_ns, spread.mean_ns, spread.max_ns];
        cells.extend(times.map(|ns| about(estimated, duration(ns))));
        cells.push(format!("{:.2}", spread.max_ns as f64 / spread.mean_ns.max(1) as f64));
        cells.push(report.processes[spread.max_process].label.clone());
        cells
    })
}
