//! Each device's time as one bar: kernels, transfers, and idleness by its cause.

use super::svg::Svg;
use super::{KeyEntry, WIDTH, figure};
use crate::Detail;
use crate::labels::device_label;
use clprof_analysis::Report;
use clprof_analysis::timeline::{Cause, DeviceTime};
use clprof_terminal::shorten;
use clprof_text::{duration, percent};
use maud::Markup;

const NAMES: f64 = 190.0;
const ROW: f64 = 34.0;
const NARROWEST_LABELLED: f64 = 48.0;

pub fn bars(report: &Report, Detail { rows: most, .. }: Detail) -> Markup {
    let devices = &report.timeline.devices[..most.min(report.timeline.devices.len())];
    let Some(longest) = devices.iter().map(|device| device.wall_ns.max(1)).max() else {
        return Markup::default();
    };
    let (mut svg, mut key) = (Svg::new(WIDTH, ROW * devices.len() as f64), Vec::<KeyEntry>::new());
    for (index, device) in devices.iter().enumerate() {
        let (top, mut left) = (ROW * index as f64, if devices.len() > 1 { NAMES } else { 0.0 });
        let scale = (WIDTH - left) / longest as f64;
        if devices.len() > 1 {
            let name = shorten(&device_label(report, device), 28);
            svg.label("end strong", [NAMES - 10.0, top + ROW / 2.0], &name);
        }
        for Part { entry, ns } in parts(device).filter(|part| part.ns > 0) {
            let (width, share) = (ns as f64 * scale, percent(ns as f64 / device.wall_ns as f64));
            let tip = format!("{}: {}, {share}", entry.meaning, duration(ns));
            svg.rectangle(entry.class, left..left + width, top + 2.0..top + ROW - 2.0, &tip);
            if width >= NARROWEST_LABELLED {
                svg.label("middle inside", [left + width / 2.0, top + ROW / 2.0], &share);
            }
            left += width;
            if key.iter().all(|known| known.class != entry.class) {
                key.push(entry);
            }
        }
    }
    let mut title = format!("Each device's wall time; the full width is {}", duration(longest));
    if devices.len() < report.timeline.devices.len() {
        title += &format!("; the first {most} of {} devices", report.timeline.devices.len());
    }
    figure(&title, &key, svg)
}

/// One stretch of a device's bar.
struct Part {
    entry: KeyEntry,
    ns: u64,
}

fn parts(device: &DeviceTime) -> impl Iterator<Item = Part> {
    let part = |class, meaning: &str, ns| Part { entry: KeyEntry::new(class, meaning), ns };
    let idle = Cause::ALL.into_iter().filter_map(move |cause| {
        let idle = device.idle.iter().find(|idle| idle.cause == cause)?;
        Some(part(class(cause), &format!("idle: {}", cause.describe()), idle.total_ns))
    });
    let busy = [
        part("kernel", "kernels", device.kernels_ns),
        part("transfer", "transfers", device.transfers_ns),
    ];
    let unknown_ns = device.untimed_ns.saturating_add(device.unrecorded_ns);
    busy.into_iter().chain(idle).chain([part("unknown", "untimed or unrecorded", unknown_ns)])
}

fn class(cause: Cause) -> &'static str {
    match cause {
        Cause::Building => "building",
        Cause::Compiling => "compiling",
        Cause::InCall => "call",
        Cause::Elsewhere => "elsewhere",
        Cause::HostUnknown => "host",
        Cause::OtherQueue => "queue",
        Cause::UserEvent => "event",
        Cause::Latency => "latency",
    }
}
