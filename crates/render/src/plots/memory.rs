//! Memory over time, and allocations by lifetime, size and address.

use super::svg::{Axis, Svg, Unit};
use super::{KeyEntry, WIDTH, figure};
use crate::Detail;
use clprof_analysis::Report;
use clprof_analysis::allocations::{Group, Placed};
use clprof_analysis::processes::Process;
use clprof_text::{bytes, count, counted, duration};
use maud::{Markup, html};
use std::ops::Range;

const HEIGHT: f64 = 220.0;
const HALF_WIDTH: f64 = WIDTH / 2.0 - 12.0;

pub fn all(report: &Report, _: Detail) -> Markup {
    let Some(process) = report.processes.get(report.objects.memory.peak_process) else {
        return Markup::default();
    };
    let whose =
        if report.processes.len() > 1 { format!(" in {}", process.label) } else { "".into() };
    html! {
        @if !report.allocations.groups.is_empty() {
            div.pair { (over_time(report, process, &whose)) (by_lifetime(&report.allocations.groups)) }
        }
        (by_address(report, process, &whose))
    }
}

fn over_time(report: &Report, process: &Process, whose: &str) -> Markup {
    let (steps, memory) = (&report.allocations.steps, &report.objects.memory);
    // A trimmed trace lacks its first allocations, so its curve would lie too low.
    let highest = steps.iter().map(|step| step.highest_bytes).max();
    let (Some(highest), None) = (highest, process.trimmed_ns) else {
        return Markup::default();
    };
    let mut svg = Svg::new(HALF_WIDTH, HEIGHT);
    let top = highest.max(memory.peak_bytes);
    let x = svg.x_axis(Axis::linear(Unit::Nanoseconds, process.duration_ns));
    let y = svg.y_axis(Axis::linear(Unit::Bytes, top.saturating_add(top / 8)));
    let mut outline = format!("M{:.1} {:.1}", x.at(steps[0].after_ns), y.at(0));
    for step in steps {
        let (highest, last) = (y.at(step.highest_bytes), y.at(step.final_bytes));
        outline += &format!("H{:.1}V{highest:.1}V{last:.1}", x.at(step.after_ns));
    }
    outline += &format!("H{:.1}", x.pixels.end);
    svg.path("memory faint", &format!("{outline}V{:.1}Z", y.at(0)));
    svg.path("outline", &outline);
    if memory.peak_bytes > 0 {
        let [left, top] = [x.at(memory.peak_after_ns), y.at(memory.peak_bytes)];
        let (anchor, shift) =
            if left > HALF_WIDTH * 0.7 { ("strong end", -6.0) } else { ("strong", 6.0) };
        svg.circle(
            "memory",
            [left, top],
            3.5,
            &format!("after {}", duration(memory.peak_after_ns)),
        );
        svg.label(
            anchor,
            [left + shift, top - 11.0],
            &format!("peak {}", bytes(memory.peak_bytes)),
        );
    }
    figure(&format!("Bytes allocated over time{whose}"), &[], svg)
}

fn by_lifetime(groups: &[Group]) -> Markup {
    let size = |group: &Group| group.total_bytes / group.count;
    let lifetime = |group: &Group| group.total_lifetime_ns / group.count;
    let mut svg = Svg::new(HALF_WIDTH, HEIGHT);
    let x = svg.x_axis(Axis::logarithmic(Unit::Nanoseconds, groups.iter().map(lifetime)));
    let y = svg.y_axis(Axis::logarithmic(Unit::Bytes, groups.iter().map(size)));
    for group in groups {
        let (size, lifetime) = (size(group), lifetime(group));
        let many = counted(group.count, "allocation");
        let tip = format!("{many} of about {}, alive for {}", bytes(size), duration(lifetime));
        let radius = 4.0 + 2.0 * (group.count as f64).log10();
        svg.circle(class(group.freed), [x.at(lifetime), y.at(size)], radius, &tip);
    }
    figure("Allocations by lifetime and size; larger dots are more", &key(), svg)
}

fn by_address(report: &Report, process: &Process, whose: &str) -> Markup {
    const LABEL_HEIGHT: f64 = 18.0;
    const ADDRESS_WIDTH: f64 = 124.0;
    let (placed, all) = (&report.allocations.placed, report.allocations.addressed);
    if placed.is_empty() {
        return Markup::default();
    }
    let mut svg = Svg::new(WIDTH, HEIGHT * 1.3);
    svg.left = ADDRESS_WIDTH;
    let x = svg.x_axis(Axis::linear(Unit::Nanoseconds, process.duration_ns));
    let (space, rows) = (AddressSpace::of(placed), svg.rows());
    let y = |address| rows.start + space.share(address) * (rows.end - rows.start);
    let mut labelled = f64::INFINITY;
    for stretch in &space.stretches {
        if labelled - y(stretch.start) >= LABEL_HEIGHT {
            labelled = y(stretch.start);
            svg.row_label(labelled, &format!("{:#x}", stretch.start));
        }
    }
    for &Placed { address, bytes: size, from_ns, to_ns, freed } in placed {
        let (left, bottom) = (x.at(from_ns), y(address));
        let top = y(address.saturating_add(size)).min(bottom - 1.5);
        let lifetime = duration(to_ns.saturating_sub(from_ns));
        let tip = format!("{} at {address:#x}, alive for {lifetime}", bytes(size));
        svg.rectangle(class(freed), left..x.at(to_ns).max(left + 1.5), top..bottom, &tip);
    }
    let mut title = format!("SVM and USM by time and address{whose}, without the unused addresses");
    if all > placed.len() as u64 {
        title += &format!("; the largest {} of {}", count(placed.len() as u64), count(all));
    }
    figure(&title, &key(), svg)
}

fn class(freed: bool) -> &'static str {
    if freed { "memory dot" } else { "leak dot" }
}

fn key() -> [KeyEntry; 2] {
    [KeyEntry::new("memory", "freed"), KeyEntry::new("leak", "not freed by the end of the trace")]
}

/// The addresses in use. Allocations lie terabytes apart, so each gap is drawn equally narrow.
struct AddressSpace {
    stretches: Vec<Range<u64>>,
    gap: f64,
    total: f64,
}

impl AddressSpace {
    fn of(placed: &[Placed]) -> Self {
        let mut all: Vec<_> =
            placed.iter().map(|one| one.address..one.address.saturating_add(one.bytes)).collect();
        all.sort_by_key(|range| range.start);
        let mut stretches: Vec<Range<u64>> = Vec::new();
        for range in all {
            match stretches.last_mut() {
                Some(last) if range.start <= last.end => last.end = last.end.max(range.end),
                _ => stretches.push(range),
            }
        }
        let used =
            stretches.iter().map(|range| (range.end - range.start) as f64).sum::<f64>().max(1.0);
        let gap = used * 0.1 / stretches.len() as f64;
        Self { stretches, gap, total: used * 1.1 }
    }

    /// How far up an address in use is.
    fn share(&self, address: u64) -> f64 {
        let below = self.stretches.iter().take_while(|range| range.start <= address);
        let height: f64 =
            below.map(|range| (range.end.min(address) - range.start) as f64 + self.gap).sum();
        (height - self.gap) / self.total
    }
}
