//! An inspection as one page, with no script and nothing to fetch.

mod source;
mod stalls;
mod syntax;

use super::excerpt::excerpts;
use super::{counters, describe_launch, lineless_instructions};
use crate::blocks::Table;
use crate::html::{page, table};
use crate::markup::{Text, footnotes};
use crate::plots::roofline;
use clprof_inspection::{Hardware, Inspection, Line};
use clprof_text::{count, duration, percent, rate};
use maud::{Markup, html};
use source::Source;
use std::io::{self, Write};

/// How many of the hottest lines are listed apart from the source.
const HOTTEST: usize = 6;

/// Writes the page. With `all`, a long source is not cut to its hot regions.
pub fn write(it: &Inspection, all: bool, out: &mut dyn Write) -> io::Result<()> {
    let source = Source::new(it, excerpts(it, all));
    let findings: Vec<_> = it.hardware.findings.iter().filter(|it| !source.shows(it)).collect();
    let unattributed: Vec<_> = it.describe_unattributed().into_iter().collect();
    let (tables, lineless) = (counters::tables(&it.hardware), lineless_instructions(it));
    let hottest = hottest(it, &source);
    let body = html! {
        (header(it))
        main {
            div {
                @for finding in findings { (source::finding(&it.title_of(finding), finding)) }
                @if !source.opens_on_hottest() { (hottest) }
                @if !source.is_empty() || !unattributed.is_empty() {
                    section.source { (source.listing()) (footnotes(&unattributed)) }
                }
                @if source.opens_on_hottest() { (hottest) }
                @if !lineless.rows.is_empty() { section { (table(&lineless)) } }
                @if tables.iter().any(|table| !table.rows.is_empty()) {
                    section.counters { @for counters in &tables { (table(counters)) } }
                }
            }
            aside { (source.panels()) (limit(&it.hardware)) }
        }
        @for note in &it.notes { p.note { (Text(note)) } }
        footer { "Made by clprof " (env!("CARGO_PKG_VERSION")) "." }
    };
    page(&it.kernel, &(include_str!("style.css").to_owned() + &source.style()), body, out)
}

fn header(it: &Inspection) -> Markup {
    html! {
        header {
            h1 { (Text(&it.kernel)) " " small { "on " (Text(&it.device)) ", " (describe_launch(it)) } }
            p.headline { (Text(&it.headline().join(" "))) }
            @for warning in &it.warnings { p.warning { (Text(warning)) } }
            div.tiles { (tiles(it)) }
        }
    }
}

/// The few figures that sum the launch up.
fn tiles(it: &Inspection) -> Markup {
    let tile = |class: &str, figure: String, meaning: &str| {
        html! { div class=(class) { b { (figure) } span { (meaning) } } }
    };
    let roofline = it.hardware.roofline.as_ref().filter(|it| it.duration_ns > 0.0);
    html! {
        @if let Some(ns) = it.duration_ns { (tile("kernel", duration(ns), "for one launch")) }
        @if let Some(it) = roofline {
            (tile("transfer", rate(it.bytes / it.duration_ns * 1e9, "B"), "of device memory"))
        }
        @if let Some(occupancy) = &it.hardware.occupancy {
            @let [registers, local, spills] = occupancy.describe_resources();
            @let achieved = occupancy.achieved.map(|share| format!("{} occupancy", percent(share)));
            (tile("memory", achieved.unwrap_or("Occupancy".into()), &occupancy.describe_possible()))
            (tile("call", registers, &format!("{local}, {spills}")))
        }
        @if it.samples > 0 { (tile("unknown", count(it.samples), "samples")) }
    }
}

/// The hottest lines, each with a link to its place in the source.
fn hottest(it: &Inspection, source: &Source) -> Markup {
    let lines = it.hottest().take(HOTTEST);
    let row = |line: &Line| {
        vec![it.place(&line.location()), percent(line.share), line.text.trim().replace('\t', " ")]
    };
    let hottest = Table {
        words: vec![2],
        rows: lines.clone().map(row).collect(),
        links: lines.map(|line| source.anchor(line)).collect(),
        ..Table::new(&["Hottest lines", "Share", "Source"])
    };
    html! { @if !hottest.rows.is_empty() { section.hot { (table(&hottest)) } } }
}

/// The roofline, and how near each unit is to its peak.
fn limit(hardware: &Hardware) -> Markup {
    let (roofline, units) =
        (hardware.roofline.as_ref().and_then(roofline::draw), counters::utilisation(hardware));
    html! {
        @if let Some((svg, caption)) = roofline {
            section { h2 { "Roofline" small { (caption) } } (svg.finish()) }
        }
        @if !units.is_empty() {
            section {
                h2 { "Use of each unit" small { "against its peak" } }
                @for (unit, share) in units {
                    div.meter { span { (unit) } (stalls::bar([("kernel", share)])) b { (percent(share)) } }
                }
            }
        }
    }
}
