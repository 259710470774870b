//! The labels of rows, devices and objects, which tables and plots share.

use crate::blocks::StackLine;
use clprof_analysis::Report;
use clprof_analysis::sources::SourceId;
use clprof_analysis::stacks::Site;
use clprof_analysis::statistics::Total;
use clprof_analysis::tables::{Object, Row};
use clprof_analysis::timeline::DeviceTime;
use clprof_format::schema::Frame;
use clprof_terminal::shorten;
use clprof_text::duration;
use std::path::Path;

/// The most characters of a function's name in a table.
const FUNCTION_WIDTH: usize = 32;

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

/// A row's name or label, with what it was grouped by.
pub fn label(report: &Report, row: &Row) -> String {
    let mut label = row.label().to_owned();
    label.extend(
        row.shape.global.map(|global| format!(" {}", launch_shape(global, row.shape.local))),
    );
    label.extend(row.shape.direction.map(|direction| format!(" {}", direction.name())));
    if !row.buffers.is_empty() {
        let buffers: Vec<_> = row.buffers.iter().map(|buffer| object("buffer", buffer)).collect();
        label += &format!(" of {}", buffers.join(" to "));
    }
    label.extend(row.range.as_ref().map(|range| format!(" in {range}")));
    label.extend(row.site.as_ref().map(|at| format!(" at {}", place(at))));
    match (&row.queue, row.device) {
        (Some(queue), _) => label += &format!(" on {}", object("queue", queue)),
        (None, Some(device)) => label += &format!(" on device {device}"),
        (None, None) => {}
    }
    // The ids of devices count from 0 in each process, so two kinds of device may share one.
    let namesakes = |id| report.processes.iter().filter_map(move |process| process.device(id));
    if let (Some(id), Some(name)) = (row.device, &row.device_name)
        && namesakes(id).any(|device| device.name != *name)
    {
        label += &format!(" ({name})");
    }
    label.extend(row.process.map(|process| format!(" [{}]", report.processes[process].label)));
    label
}

/// An object's name in quotes, or else its type and id.
fn object(noun: &str, object: &Object) -> String {
    object.name.as_ref().map_or_else(|| format!("{noun} {}", object.id), |name| format!("'{name}'"))
}

/// A global size, and the local one if it was given: `1024x1024/16x16`.
pub fn launch_shape(global: [u64; 3], local: Option<[u64; 3]>) -> String {
    let shown = |local| dimensions(local).max(dimensions(global));
    let local = local.map(|local| format!("/{}", joined(&local[..shown(local)])));
    size(global) + &local.unwrap_or_default()
}

/// The id of a source's element in the HTML report.
pub fn source_anchor(source: SourceId) -> String {
    format!("source-{:x}", source.0)
}

/// A launch size such as `1024` or `64x64`.
pub fn size(size: [u64; 3]) -> String {
    joined(&size[..dimensions(size)])
}

/// How many dimensions a size has, not counting trailing ones of extent 1.
fn dimensions(size: [u64; 3]) -> usize {
    size.iter().rposition(|&extent| extent != 1).unwrap_or(0) + 1
}

fn joined(extents: &[u64]) -> String {
    extents.iter().map(u64::to_string).collect::<Vec<_>>().join("x")
}

/// Which device it is, and whose if there are several processes.
pub fn device_label(report: &Report, device: &DeviceTime) -> String {
    match report.processes.len() {
        1 => format!("device {}", device.device),
        _ => format!("device {} of {}", device.device, report.processes[device.process].label),
    }
}

/// The lines of a call stack.
pub fn stack(frames: &[Frame]) -> Vec<StackLine> {
    let show = |frame: &Frame| {
        let site = Site::of(frame);
        StackLine { place: place(&site), function: site.function.unwrap_or_else(|| "??".into()) }
    };
    frames.iter().map(show).collect()
}

/// A file in the current folder is named from there.
pub fn path(file: &str) -> String {
    let (file, here) = (Path::new(file), std::env::current_dir().unwrap_or_default());
    file.strip_prefix(here).unwrap_or(file).display().to_string()
}

/// A file and line, or else a module and offset.
pub fn place(site: &Site) -> String {
    match (&site.file, site.line, &site.module) {
        (Some(file), Some(line), _) => format!("{}:{line}", path(file)),
        (_, _, Some(module)) => {
            let offset = site.offset.map(|offset| format!("+{offset:#x}")).unwrap_or_default();
            format!("{}{offset}", Path::new(module).file_name().unwrap_or_default().display())
        }
        (Some(file), ..) => path(file),
        _ => NO_STACK.into(),
    }
}

/// A site in few words, for a table: its file has no folder.
pub fn site(site: &Site) -> String {
    let file = site.file.as_deref().and_then(|path| path.rsplit('/').next()).map(str::to_owned);
    let place = place(&Site { file, ..site.clone() });
    match site.function.as_deref() {
        None | Some("<module>") => place,
        Some(function) => format!("{place} {}", shorten(function, FUNCTION_WIDTH)),
    }
}

/// What stands for the site of costs that have no stack.
pub const NO_STACK: &str = "(no stack)";
