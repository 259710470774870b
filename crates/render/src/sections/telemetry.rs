//! The energy, power and clocks of each device, and the energy of long ranges.

use crate::blocks::{Block, Table, or_dash};
use crate::{Detail, plots};
use clprof_analysis::Report;
use clprof_analysis::telemetry::{Energy, Telemetry};
use clprof_text::{count, duration, measure, percent};

pub fn section(report: &Report, detail: Detail) -> Vec<Block> {
    if report.telemetry.is_empty() {
        return Vec::new();
    }
    let pictures = Block::Picture(plots::telemetry::all);
    vec![devices(report, detail).into(), ranges(report, detail).into(), pictures]
}

fn joules(energy: Energy) -> String {
    let margin = 100.0 * energy.margin_joules / energy.joules.max(f64::MIN_POSITIVE);
    format!("{} ±{:.0}%", measure(energy.joules, "J"), margin.min(100.0).ceil())
}

fn watts(watts: f64) -> String {
    measure(watts, "W")
}

fn devices(report: &Report, detail: Detail) -> Table {
    let headings =
        ["Telemetry", "Energy", "Over", "Power", "Peak", "Limit", "Clock", "Hottest", "Throttled"];
    let optional = &["Limit", "Hottest", "Peak", "Throttled"];
    let table = Table { optional, ..Table::new(&headings) };
    let mut table = table.fill(&report.telemetry, detail.rows, |device| {
        vec![
            device.label.clone(),
            or_dash(device.energy, joules),
            duration(device.duration_ns),
            or_dash(device.energy, |energy| watts(energy.watts())),
            or_dash(device.peak_watts, watts),
            or_dash(device.power_limit_watts, watts),
            or_dash(device.clock_mhz, |mhz| format!("{mhz:.0} MHz")),
            or_dash(device.peak_celsius, |celsius| format!("{celsius} °C")),
            or_dash(device.throttling.as_ref(), |throttling| percent(throttling.share)),
        ]
    });
    table.footnotes.extend(report.telemetry.iter().filter_map(Telemetry::remark));
    table.footnotes.dedup();
    if detail.is_full() {
        let scope = "Energy and power are those of the whole device, idle time included.";
        table.footnotes.push(scope.into());
    }
    table
}

fn ranges(report: &Report, detail: Detail) -> Table {
    let all = report.telemetry.iter().flat_map(|it| it.ranges.iter().map(move |range| (it, range)));
    let table = Table::new(&["Energy of long ranges", "Count", "Energy", "Over", "Power"]);
    table.fill(all, detail.minor().rows, |(device, range)| {
        let of_name = report.ranges.iter().find(|it| it.name == range.name);
        let all = of_name.map(|it| it.stats.count).filter(|&all| all > range.count);
        vec![
            match report.telemetry.len() {
                1 => range.name.clone(),
                _ => format!("{} on {}", range.name, device.label),
            },
            count(range.count) + &all.map(|all| format!(" of {}", count(all))).unwrap_or_default(),
            joules(range.energy),
            duration(range.energy.duration_ns),
            watts(range.energy.watts()),
        ]
    })
}
