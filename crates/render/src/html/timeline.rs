//! Each device's time as one bar: kernels, transfers, and idleness by its cause.

use super::WIDTH;
use super::markup::{figure, lists, table, wrapped};
use super::svg::Svg;
use crate::{Detail, sheets};
use clprof_analysis::Report;
use clprof_analysis::timeline::{Cause, DeviceTime};
use clprof_terminal::shorten;
use clprof_text::{duration, percent};

const NAMES: f64 = 190.0;
const ROW: f64 = 34.0;
const NARROWEST_LABELLED: f64 = 48.0;

pub fn section(report: &Report, detail: Detail) -> String {
    let detail = Detail { all: false, ..detail };
    let tables: String = sheets::time_split(report, detail).iter().map(table).collect();
    let path = lists(sheets::critical_path(report, detail));
    let columns = wrapped("div", &tables) + &wrapped("div", &path);
    bars(report, detail.rows) + &wrapped("div class=aside", &columns)
}

fn bars(report: &Report, most: usize) -> String {
    let devices = &report.timeline.devices[..most.min(report.timeline.devices.len())];
    let Some(longest) = devices.iter().map(|device| device.wall_ns.max(1)).max() else {
        return String::new();
    };
    let (mut svg, mut key) = (Svg::new(WIDTH, ROW * devices.len() as f64), Vec::new());
    for (index, device) in devices.iter().enumerate() {
        let (top, mut left) = (ROW * index as f64, if devices.len() > 1 { NAMES } else { 0.0 });
        let scale = (WIDTH - left) / longest as f64;
        if devices.len() > 1 {
            let name = shorten(&sheets::device_label(report, device), 28);
            svg.label("end strong", [NAMES - 10.0, top + ROW / 2.0], &name);
        }
        for (class, meaning, ns) in parts(device).filter(|part| part.2 > 0) {
            let (width, share) = (ns as f64 * scale, percent(ns as f64 / device.wall_ns as f64));
            let tip = format!("{meaning}: {}, {share}", duration(ns));
            svg.rectangle(class, left..left + width, top + 2.0..top + ROW - 2.0, &tip);
            if width >= NARROWEST_LABELLED {
                svg.label("middle inside", [left + width / 2.0, top + ROW / 2.0], &share);
            }
            left += width;
            if key.iter().all(|(known, _)| *known != class) {
                key.push((class, meaning));
            }
        }
    }
    let mut title = format!("Each device's wall time; the full width is {}", duration(longest));
    if devices.len() < report.timeline.devices.len() {
        title += &format!("; the first {most} of {} devices", report.timeline.devices.len());
    }
    figure(&title, &key, &svg.finish())
}

/// Each part's class, meaning and time.
fn parts(device: &DeviceTime) -> impl Iterator<Item = (&'static str, String, u64)> {
    let idle = Cause::ALL.into_iter().filter_map(|cause| {
        let idle = device.idle.iter().find(|idle| idle.cause == cause)?;
        Some((class(cause), format!("idle: {}", cause.describe()), idle.total_ns))
    });
    let busy = [
        ("kernel", "kernels".into(), device.kernels_ns),
        ("transfer", "transfers".into(), device.transfers_ns),
    ];
    let unknown_ns = device.untimed_ns.saturating_add(device.unrecorded_ns);
    busy.into_iter().chain(idle).chain([("unknown", "untimed or unrecorded".into(), unknown_ns)])
}

fn class(cause: Cause) -> &'static str {
    match cause {
        Cause::Building => "building",
        Cause::InCall => "call",
        Cause::Elsewhere => "elsewhere",
        Cause::HostUnknown => "host",
        Cause::OtherQueue => "queue",
        Cause::UserEvent => "event",
        Cause::Latency => "latency",
    }
}
