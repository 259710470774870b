//! The report as one page, with no script and nothing to fetch.

mod blocks;

pub(crate) use blocks::table;

use crate::commands::open_command;
use crate::markup::Text;
use crate::sections::{self, Place, SECTIONS, Section};
use crate::{Detail, Medium, labels};
use clprof_analysis::statistics::Total;
use clprof_analysis::tables::Row;
use clprof_analysis::{Report, sum};
use clprof_text::{bytes, counted};
use maud::{Markup, PreEscaped, html};
use std::io::{self, Write};

/// How many rows a table shows unless the user says otherwise.
pub const ROWS: usize = 25;

/// Should escaping ever fail, this policy still lets nothing run or load.
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'";

/// Writes the whole report.
pub fn write(report: &Report, rows: usize, out: &mut dyn Write) -> io::Result<()> {
    let detail = Detail { rows, medium: Medium::Html, ..Detail::default() };
    let body = |section: &Section| {
        html! { @for block in (section.blocks)(report, detail) { (blocks::block(&block, report, detail)) } }
    };
    let mut sections: Vec<_> = SECTIONS.iter().map(|section| (section, body(section))).collect();
    sections.retain(|(_, body)| !body.0.is_empty());
    sections.sort_by_key(|(section, _)| section.place == Place::Body);
    let id = |section: &Section| section.title.to_lowercase().replace(' ', "-");
    let body = html! {
        (header(report))
        nav { @for (section, _) in &sections { a href={ "#" (id(section)) } { (section.title) } } }
        @for (section, body) in &sections {
            section id=(id(section)) { h2 { (section.title) } (body) }
            "\n"
        }
        footer {
            "Made by clprof " (env!("CARGO_PKG_VERSION")) ". For the timeline: "
            code { (Text(&open_command(report))) }
        }
    };
    page(&sections::title(report), "", body, out)
}

/// Writes a page around `body`. `more_style` is added to the style sheet as it is, so it must hold
/// no text from a program.
pub(crate) fn page(
    title: &str,
    more_style: &str,
    body: Markup,
    out: &mut dyn Write,
) -> io::Result<()> {
    let page = html! {
        (PreEscaped("<!doctype html>"))
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(POLICY);
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { "clprof: " (Text(title)) }
                style { (PreEscaped(include_str!("style.css"))) (PreEscaped(more_style)) }
            }
            body { (body) }
        }
    };
    writeln!(out, "{}", page.0)
}

fn header(report: &Report) -> Markup {
    html! {
        header {
            h1 { (Text(&sections::title(report))) }
            @if let Some(names) = sections::devices(report) { p.devices { "on " (Text(&names)) } }
            @for (index, sentence) in report.headline.iter().enumerate() {
                p.headline.bad[index == 0 && !report.failed_builds.is_empty()] { (Text(sentence)) }
            }
            @for line in &report.caveats.warnings { p.warning { (Text(line)) } }
            @for line in &report.caveats.notes { p.note { (Text(line)) } }
            div.tiles { (tiles(report)) }
        }
    }
}

/// The few figures that sum the run up.
fn tiles(report: &Report) -> Markup {
    let tile = |class: &str, figure: String, meaning: &str| {
        html! { div class=(class) { b { (figure) } span { (meaning) } } }
    };
    let timings = |class: &str, rows: &[Row], noun: &str| {
        let total = labels::total(Total::of(rows.iter().map(|row| row.stats.total())));
        let all = counted(sum(rows.iter().map(|row| row.stats.count)), noun);
        html! { @if rows.iter().any(|row| row.stats.timed > 0) { (tile(class, total, &format!("in {all}"))) } }
    };
    let (memory, leaks) = (&report.objects.memory, &report.objects.leaks);
    let leaked = counted(sum(leaks.iter().map(|leak| leak.count)), "object");
    html! {
        (timings("kernel", &report.kernels, "kernel launch"))
        (timings("transfer", &report.transfers, "transfer"))
        (timings("call", &report.calls, "call"))
        @if memory.peak_bytes > 0 { (tile("memory", bytes(memory.peak_bytes), "peak memory")) }
        @if !leaks.is_empty() {
            (tile("leak", bytes(memory.leaked_bytes), &format!("leaked in {leaked}")))
        }
    }
}
