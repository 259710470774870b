//! Where each device's time went, and the critical path.

use crate::blocks::{Block, Entry, List, Table, Tone, blocks};
use crate::labels::device_label;
use crate::{Detail, plots};
use clprof_analysis::Report;
use clprof_analysis::timeline::{
    Cause, CriticalPath, DeviceTime, Gap, Idle, PathStep, SMALL_TRANSFER_BYTES,
};
use clprof_format::schema::Direction;
use clprof_text::{count, duration, percent, rate};

/// With more devices than this, each gets one row, not a table.
const MOST_TABLES: usize = 2;

/// How many rates of transfer a line has room for.
const MOST_RATES: usize = 2;

/// A smaller share of the wall time gets a row only on request.
const LEAST_SHARE: f64 = 0.001;
const LEAST_SHARE_IN_BRIEF: f64 = 0.02;

pub fn section(report: &Report, detail: Detail) -> Vec<Block> {
    let mut section =
        vec![Block::Picture(plots::time_split::bars), Block::Picture(plots::activity::timeline)];
    section.extend(blocks(tables(report, detail)));
    section.extend(blocks(critical_path(report, detail)));
    section
}

/// The split of each device's time.
fn tables(report: &Report, detail: Detail) -> Vec<Table> {
    let devices = &report.timeline.devices;
    if devices.len() > MOST_TABLES && !detail.all {
        return vec![overview(report, detail.rows)];
    }
    devices.iter().map(|device| one_device(report, device, detail)).collect()
}

fn share(device: &DeviceTime, ns: u64) -> f64 {
    ns as f64 / device.wall_ns as f64
}

fn overview(report: &Report, most: usize) -> Table {
    let headings =
        ["Where the time went", "Wall", "Kernels", "Transfers", "Idle", "Unknown", "Idle mostly"];
    let mut devices: Vec<_> = report.timeline.devices.iter().collect();
    devices.sort_by_key(|device| std::cmp::Reverse(device.kernels_ns));
    Table { words: vec![6], ..Table::new(&headings) }.fill(devices, most, |device| {
        let unknown_ns = device.untimed_ns + device.unrecorded_ns;
        let parts = [device.kernels_ns, device.transfers_ns, device.idle_ns, unknown_ns];
        let mut cells = vec![device_label(report, device), duration(device.wall_ns)];
        cells.extend(parts.map(|ns| percent(share(device, ns))));
        cells.extend(device.idle.first().map(|idle| idle.cause.describe().to_owned()));
        cells
    })
}

fn one_device(report: &Report, device: &DeviceTime, Detail { all, brief, .. }: Detail) -> Table {
    let title = match report.timeline.devices.len() {
        1 => "Where the time went".to_owned(),
        _ => format!("Time of {}", device_label(report, device)),
    };
    let mut table = Table { words: vec![3], ..Table::new(&[&title, "Time", "Share", ""]) };
    let mut row = |name: &str, ns: u64, remark: String| {
        if ns > 0 {
            table.rows.push(vec![name.into(), duration(ns), percent(share(device, ns)), remark]);
        }
    };
    let overlap = (device.overlap_ns > 0)
        .then(|| format!("{} of it beside transfers", duration(device.overlap_ns)));
    row("kernels", device.kernels_ns, overlap.unwrap_or_default());
    row("transfers", device.transfers_ns, bandwidth(device, all));
    row("idle", device.idle_ns, String::new());
    let least_share = if brief { LEAST_SHARE_IN_BRIEF } else { LEAST_SHARE };
    for idle in &device.idle {
        if all || share(device, idle.total_ns) >= least_share {
            row(&format!("  {}", idle.cause.describe()), idle.total_ns, remark(device, idle));
        }
    }
    row("untimed", device.untimed_ns, "busy or idle: commands without times ran".into());
    let because = device.unrecorded_because.unwrap_or_default();
    row("unrecorded", device.unrecorded_ns, format!("busy or idle: {because}"));
    if all {
        table.footnotes.extend(device.longest_gaps.iter().map(gap));
    }
    table
}

/// The rates of a device's transfers. A summary leaves out those of small transfers, which reflect
/// their size and not the bus.
fn bandwidth(device: &DeviceTime, all: bool) -> String {
    let mut directions: Vec<_> = device.bandwidth.iter().collect();
    if !all {
        directions
            .retain(|transfers| transfers.bytes / transfers.count.max(1) > SMALL_TRANSFER_BYTES);
        directions.sort_by_key(|transfers| std::cmp::Reverse(transfers.total_ns));
        directions.truncate(MOST_RATES);
    }
    let rates = directions.into_iter().filter_map(|transfers| {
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
fn critical_path(report: &Report, detail: Detail) -> Option<List> {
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
        Entry::from(format!("{}{times}: {}", step.name, duration(step.total_ns)))
    };
    let list = match detail.brief {
        true => List { title, ..List::default() },
        false => List::new(Tone::Plain, title, steps, detail.rows, step),
    };
    (detail.all || total_ns < all_commands_ns).then_some(list)
}
