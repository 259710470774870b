//! The report for a terminal.

mod page;

pub use page::Page;

use super::{Detail, sheets};
use clprof_analysis::Report;
use clprof_terminal::Style;
use clprof_text::count;
use std::io::{self, Write};

/// Writes the whole report.
pub fn write(report: &Report, detail: Detail, out: &mut dyn Write, style: Style) -> io::Result<()> {
    let page = &mut Page { out, style };
    head(report, page)?;
    page.list(sheets::unfinished(report, detail.rows))?;
    timings(report, detail, page)?;
    page.aligned(&sheets::time_split(report, detail))?;
    page.list(sheets::critical_path(report, detail))?;
    page.sheet(&sheets::failures(report, detail.rows))?;
    memory(report, detail, page)?;
    page.list(sheets::advice(report, detail.rows))?;
    next_steps(report, page)
}

fn head(report: &Report, page: &mut Page) -> io::Result<()> {
    page.line(Style::bold, "", &sheets::headline(report))?;
    if let Some(devices) = sheets::devices(report) {
        page.line(Style::plain, "on ", &devices)?;
    }
    let caveats = &report.caveats;
    if !caveats.warnings.is_empty() || !caveats.notes.is_empty() {
        page.gap()?;
    }
    caveats.warnings.iter().try_for_each(|line| page.line(Style::yellow, "warning: ", line))?;
    caveats.notes.iter().try_for_each(|line| page.line(Style::plain, "note: ", line))
}

fn timings(report: &Report, Detail { rows, all }: Detail, page: &mut Page) -> io::Result<()> {
    let tables = [sheets::kernels, sheets::transfers, sheets::calls];
    page.aligned(&tables.map(|table| table(report, rows)))?;
    page.sheet(&sheets::ranges(report, rows))?;
    if report.processes.len() <= rows {
        page.sheet(&sheets::processes(report, rows))?;
    }
    page.sheet(&sheets::spread(report, rows))?;
    page.sheet(&sheets::throughput(report, rows))?;
    page.sheet(&sheets::counters(report, rows))?;
    let kernels = report.kernels.iter().filter_map(|row| row.kernel.as_ref());
    let mut resources = kernels.flat_map(|kernel| &kernel.resources);
    if all || resources.any(|needs| needs.registers.is_some() || needs.spill_bytes > Some(0)) {
        page.sheet(&sheets::resources(report, rows))?;
    }
    Ok(())
}

fn memory(report: &Report, detail: Detail, page: &mut Page) -> io::Result<()> {
    page.list(sheets::failed_allocations(report, detail))?;
    page.list(sheets::peak(report, detail))?;
    let counts: Vec<_> = (report.objects.objects.iter())
        .map(|kind| format!("{} {}/{}", kind.r#type.name(), count(kind.alive), count(kind.created)))
        .collect();
    if !counts.is_empty() {
        page.gap()?;
        page.items("Objects alive/created: ", &counts)?;
    }
    page.list(sheets::leaks(report, detail))?;
    page.list(sheets::misuse(report, detail))
}

fn next_steps(report: &Report, page: &mut Page) -> io::Result<()> {
    page.gap()?;
    page.command("Report with pictures:", &sheets::html_command(report))?;
    page.command("Timeline in ui.perfetto.dev:", &sheets::open_command(report))
}
