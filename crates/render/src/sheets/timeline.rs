//! Where the time went, and what to do about it.

use super::{Entry, List, Sheet, Tone};
use crate::Detail;
use clprof_analysis::Report;
use clprof_analysis::advice::Advice;
use clprof_analysis::timeline::{Cause, CriticalPath, DeviceTime, Gap, Idle, PathStep};
use clprof_format::schema::Direction;
use clprof_text::{count, counted, duration, percent, rate};

/// With more devices than this, each gets one row, not a sheet.
const MOST_SHEETS: usize = 2;

/// A smaller share of the wall time gets a row only on request.
const LEAST_SHARE: f64 = 0.001;

/// The split of each device's time.
pub fn time_split(report: &Report, detail: Detail) -> Vec<Sheet> {
    let devices = &report.timeline.devices;
    if devices.len() > MOST_SHEETS && !detail.all {
        return vec![overview(report, detail.rows)];
    }
    devices.iter().map(|device| one_device(report, device, detail.all)).collect()
}

/// Which device it is, and whose if there are several processes.
pub fn device_label(report: &Report, device: &DeviceTime) -> String {
    match report.processes.len() {
        1 => format!("device {}", device.device),
        _ => format!("device {} of {}", device.device, report.processes[device.process].label),
    }
}

fn share(device: &DeviceTime, ns: u64) -> f64 {
    ns as f64 / device.wall_ns as f64
}

fn overview(report: &Report, most: usize) -> Sheet {
    let headings =
        ["Where the time went", "Wall", "Kernels", "Transfers", "Idle", "Unknown", "Idle mostly"];
    let mut devices: Vec<_> = report.timeline.devices.iter().collect();
    devices.sort_by_key(|device| std::cmp::Reverse(device.kernels_ns));
    Sheet { words: vec![6], ..Sheet::new(&headings) }.fill(devices, most, |device| {
        let unknown_ns = device.untimed_ns + device.unrecorded_ns;
        let parts = [device.kernels_ns, device.transfers_ns, device.idle_ns, unknown_ns];
        let mut cells = vec![device_label(report, device), duration(device.wall_ns)];
        cells.extend(parts.map(|ns| percent(share(device, ns))));
        cells.extend(device.idle.first().map(|idle| idle.cause.describe().to_owned()));
        cells
    })
}

fn one_device(report: &Report, device: &DeviceTime, all: bool) -> Sheet {
    let title = match report.timeline.devices.len() {
        1 => "Where the time went".to_owned(),
        _ => format!("Time of {}", device_label(report, device)),
    };
    let mut sheet = Sheet { words: vec![3], ..Sheet::new(&[&title, "Time", "Share", ""]) };
    let mut row = |name: &str, ns: u64, remark: String| {
        if ns > 0 {
            sheet.rows.push(vec![name.into(), duration(ns), percent(share(device, ns)), remark]);
        }
    };
    let overlap = (device.overlap_ns > 0)
        .then(|| format!("{} of it beside transfers", duration(device.overlap_ns)));
    row("kernels", device.kernels_ns, overlap.unwrap_or_default());
    row("transfers", device.transfers_ns, bandwidth(device));
    row("idle", device.idle_ns, String::new());
    for idle in &device.idle {
        if all || share(device, idle.total_ns) >= LEAST_SHARE {
            row(&format!("  {}", idle.cause.describe()), idle.total_ns, remark(device, idle));
        }
    }
    row("untimed", device.untimed_ns, "busy or idle: commands without times ran".into());
    let because = device.unrecorded_because.unwrap_or_default();
    row("unrecorded", device.unrecorded_ns, format!("busy or idle: {because}"));
    if all {
        sheet.footnotes.extend(device.longest_gaps.iter().map(gap));
    }
    sheet
}

fn bandwidth(device: &DeviceTime) -> String {
    let rates = device.bandwidth.iter().filter_map(|transfers| {
        let way = match transfers.direction {
            Direction::HostToDevice => "to device",
            Direction::DeviceToHost => "to host",
            Direction::DeviceToDevice => "within device",
            Direction::HostToHost => "within host",
        };
        Some(format!("{} {way}", rate(transfers.bytes_per_second?, "B")))
    });
    rates.collect::<Vec<_>>().join(", ")
}

fn remark(device: &DeviceTime, idle: &Idle) -> String {
    match (idle.cause, &device.launch_latency, device.idle_in_calls.first()) {
        (Cause::InCall, _, Some(call)) => format!("{} in {}", duration(call.total_ns), call.name),
        (Cause::Latency, Some(latency), _) => format!(
            "p50 {}, max {} for a launch on an idle device",
            duration(latency.p50_ns),
            duration(latency.max_ns)
        ),
        _ => String::new(),
    }
}

fn gap(gap: &Gap) -> String {
    let before = gap.before.as_ref().map(|name| format!(", before {name}")).unwrap_or_default();
    let (length, at) = (duration(gap.duration_ns), duration(gap.after_ns));
    format!("Idle for {length} at {at}{before}: {}", gap.cause.describe())
}

/// The longest process's critical path, unless it is simply all of its commands.
pub fn critical_path(report: &Report, detail: Detail) -> Option<List> {
    let paths = report.timeline.critical_paths.iter();
    let CriticalPath { process, total_ns, all_commands_ns, steps, .. } =
        paths.max_by_key(|path| path.total_ns)?;
    let whose = match report.processes.len() {
        1 => String::new(),
        _ => format!(" of {}", report.processes[*process].label),
    };
    let title = format!(
        "Critical path{whose}: {} of the {} that all commands took",
        duration(*total_ns),
        duration(*all_commands_ns)
    );
    let step = |step: &PathStep| {
        let times = if step.count > 1 { format!(" x{}", count(step.count)) } else { String::new() };
        Entry {
            text: format!("{}{times}: {}", step.name, duration(step.total_ns)),
            ..<_>::default()
        }
    };
    (detail.all || total_ns < all_commands_ns)
        .then(|| List::new(Tone::Plain, title, steps, detail.rows, step))
}

/// A list for each piece of advice, most important first.
pub fn advice(report: &Report, most: usize) -> Vec<List> {
    let list = |(place, advice): (usize, &Advice)| {
        let saves = advice.cost_ns.map(|ns| format!(", could save about {}", duration(ns)));
        let title = format!("Advice {}: {}{}", place + 1, advice.rule, saves.unwrap_or_default());
        let lines = [advice.message.clone(), format!("Fix: {}", advice.fix)];
        let entry = |text: &String| Entry { text: text.clone(), ..<_>::default() };
        List::new(Tone::Plain, title, &lines, lines.len(), entry)
    };
    let mut lists: Vec<_> = report.advice.iter().enumerate().take(most).map(list).collect();
    let left_out = (report.advice.len() - lists.len()) as u64;
    if let (Some(last), 1..) = (lists.last_mut(), left_out) {
        last.footnotes.push(format!("and {} of advice", counted(left_out, "more piece")));
    }
    lists
}
