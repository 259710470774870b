//! The report for a terminal.

mod page;

pub use page::Page;

use crate::Detail;
use crate::commands::{html_command, open_command};
use crate::sections::{self, SECTIONS};
use clprof_analysis::Report;
use clprof_terminal::Style;
use std::io::{self, Write};

/// The lines that a summary should fit in, and the fewest kernels that it lists to get there.
const SUMMARY_LINES: usize = 40;
const FEWEST_ROWS: usize = 3;

/// Writes the fullest report that fits one screen. Nothing that went wrong is left out to that end, so
/// a run with many faults takes more.
pub fn summary(report: &Report, out: &mut dyn Write, style: Style) -> io::Result<()> {
    let usual = Detail::default();
    let brief = (FEWEST_ROWS..=usual.rows).rev().map(|rows| Detail { rows, brief: true, ..usual });
    let mut text = Vec::new();
    for detail in [usual].into_iter().chain(brief) {
        text.clear();
        write(report, detail, &mut text, style)?;
        if text.iter().filter(|&&byte| byte == b'\n').count() <= SUMMARY_LINES {
            break;
        }
    }
    out.write_all(&text)
}

/// Writes the report in the given detail.
pub fn write(report: &Report, detail: Detail, out: &mut dyn Write, style: Style) -> io::Result<()> {
    let page = &mut Page { out, style };
    head(report, page)?;
    page.blocks(SECTIONS.iter().flat_map(|section| (section.blocks)(report, detail)).collect())?;
    page.gap()?;
    page.command("Report with pictures:", &html_command(report))?;
    page.command("Timeline in ui.perfetto.dev:", &open_command(report))
}

fn head(report: &Report, page: &mut Page) -> io::Result<()> {
    page.line(Style::bold, "", &sections::title(report))?;
    if let Some(devices) = sections::devices(report) {
        page.line(Style::plain, "on ", &devices)?;
    }
    let caveats = &report.caveats;
    if !caveats.warnings.is_empty() || !caveats.notes.is_empty() {
        page.gap()?;
    }
    caveats.warnings.iter().try_for_each(|line| page.line(Style::yellow, "warning: ", line))?;
    caveats.notes.iter().try_for_each(|line| page.line(Style::plain, "note: ", line))
}
