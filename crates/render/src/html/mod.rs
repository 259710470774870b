//! The report as one page, with no script and nothing to fetch.

mod counters;
mod markup;
mod memory;
mod sources;
mod svg;
mod timeline;
mod timings;

use super::{Detail, sheets};
use clprof_analysis::statistics::Total;
use clprof_analysis::tables::Row;
use clprof_analysis::{Report, sum};
use clprof_text::{bytes, counted};
use markup::{element, footnotes, lists, table, text, wrapped};
use std::io::{self, Write};

/// How many rows a table shows unless the user says otherwise.
pub const ROWS: usize = 25;

/// The width of a picture that fills the page.
const WIDTH: f64 = 1060.0;

/// Should escaping ever fail, the policy still lets nothing run or load.
const HEAD: &str = r#"<!doctype html>
<html lang=en>
<meta charset=utf-8>
<meta http-equiv=Content-Security-Policy content="default-src 'none'; style-src 'unsafe-inline'">
<meta name=viewport content="width=device-width, initial-scale=1">"#;

/// Writes the whole report.
pub fn write(report: &Report, rows: usize, out: &mut dyn Write) -> io::Result<()> {
    let mut sections = sections(report, Detail { rows, all: true });
    sections.retain(|(_, body)| !body.is_empty());
    let id = |title: &str| title.to_lowercase().replace(' ', "-");
    let links = sections.iter().map(|(title, _)| text(&format!("a href=#{}", id(title)), title));

    writeln!(out, "{HEAD}")?;
    writeln!(out, "{}", text("title", &format!("clprof: {}", sheets::headline(report))))?;
    writeln!(out, "{}", element("style", include_str!("style.css")))?;
    writeln!(out, "{}", element("header", &header(report)))?;
    writeln!(out, "{}", element("nav", &links.collect::<String>()))?;
    for (title, body) in &sections {
        let tag = format!("section id={}", id(title));
        writeln!(out, "{}", element(&tag, &(text("h2", title) + body)))?;
    }
    let made = format!("Made by clprof {}.", env!("CARGO_PKG_VERSION"));
    let open = text("code", &sheets::open_command(report));
    writeln!(out, "{}", element("footer", &format!("{made} For the timeline: {open}")))
}

fn sections(report: &Report, detail: Detail) -> Vec<(&'static str, String)> {
    let most = detail.rows;
    let kernels = timings::table(&sheets::kernels(report, most), &report.kernels, most, "kernel");
    let transfers = sheets::transfers(report, most);
    let counters = counters::peaks(report, most)
        + &table(&sheets::throughput(report, most))
        + &table(&sheets::counters(report, most));
    let mut memory = memory::plots(report)
        + &lists(sheets::failed_allocations(report, detail))
        + &lists(sheets::peak(report, detail));
    if !memory.is_empty() {
        memory += &footnotes(&["These are bytes requested, not what the device holds.".into()]);
    }
    let findings = lists(sheets::leaks(report, detail)) + &lists(sheets::misuse(report, detail));
    let objects = wrapped("div", &findings) + &wrapped("div", &table(&sheets::objects(report)));
    vec![
        ("Unfinished", lists(sheets::unfinished(report, most))),
        ("Time split", timeline::section(report, detail)),
        ("Advice", lists(sheets::advice(report, most))),
        ("Kernels", kernels + &table(&sheets::resources(report, most))),
        ("Hardware counters", counters),
        ("Memory", memory),
        ("Leaks and objects", wrapped("div class=aside", &objects)),
        ("Transfers", timings::table(&transfers, &report.transfers, most, "transfer")),
        ("Calls", timings::table(&sheets::calls(report, most), &report.calls, most, "call")),
        ("Failures", table(&sheets::failures(report, most))),
        ("Ranges", table(&sheets::ranges(report, most))),
        (
            "Processes",
            table(&sheets::spread(report, most)) + &table(&sheets::processes(report, most)),
        ),
        ("Sources", sources::all(report)),
    ]
}

fn header(report: &Report) -> String {
    let devices =
        sheets::devices(report).map(|names| text("p class=devices", &format!("on {names}")));
    let warnings = report.caveats.warnings.iter().map(|line| text("p class=warning", line));
    let notes = report.caveats.notes.iter().map(|line| text("p class=note", line));
    text("h1", &sheets::headline(report))
        + &devices.into_iter().chain(warnings).chain(notes).collect::<String>()
        + &element("div class=tiles", &tiles(report))
}

/// The few figures that sum the run up.
fn tiles(report: &Report) -> String {
    let tile = |class: &str, figure: String, meaning: String| {
        element(&format!("div class={class}"), &(text("b", &figure) + &text("span", &meaning)))
    };
    let timings = |class: &str, rows: &[Row], noun: &str| {
        let total = sheets::total(Total::of(rows.iter().map(|row| row.stats.total())));
        let all = counted(sum(rows.iter().map(|row| row.stats.count)), noun);
        rows.iter().any(|row| row.stats.timed > 0).then(|| tile(class, total, format!("in {all}")))
    };
    let (memory, leaks) = (&report.objects.memory, &report.objects.leaks);
    let leaked = counted(sum(leaks.iter().map(|leak| leak.count)), "object");
    let tiles = [
        timings("kernel", &report.kernels, "kernel launch"),
        timings("transfer", &report.transfers, "transfer"),
        timings("call", &report.calls, "call"),
        (memory.peak_bytes > 0)
            .then(|| tile("memory", bytes(memory.peak_bytes), "peak memory".into())),
        (!leaks.is_empty())
            .then(|| tile("leak", bytes(memory.leaked_bytes), format!("leaked in {leaked}"))),
    ];
    tiles.into_iter().flatten().collect()
}
