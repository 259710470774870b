//! The report for a terminal.

mod page;

pub use page::Page;

use crate::Detail;
use crate::commands::{full_command, html_command, open_command};
use crate::sections::{self, SECTIONS};
use clprof_analysis::Report;
use clprof_terminal::Style;
use std::io::{self, Write};
use unicode_width::UnicodeWidthStr;

/// The lines that a summary should fit in, and the fewest kernels that it lists to get there.
const SUMMARY_LINES: usize = 40;
const FEWEST_ROWS: usize = 3;

/// Writes the fullest report that fits one screen. Every kind of fault is still named, so a run with
/// many of them takes more.
pub fn summary(report: &Report, out: &mut dyn Write, style: Style) -> io::Result<()> {
    let usual = Detail::default();
    let cut = |fewest, terse| {
        (fewest..=usual.rows).rev().map(move |rows| Detail { rows, brief: true, terse, ..usual })
    };
    let mut text = Vec::new();
    for detail in
        [usual].into_iter().chain(cut(FEWEST_ROWS + 1, false)).chain(cut(FEWEST_ROWS, true))
    {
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
    if detail.brief {
        page.command("Everything:", &format!("{}  # or -o report.html", full_command(report)))?;
    } else {
        page.command("Pictures:", &html_command(report))?;
    }
    page.command("Timeline:", &open_command(report))
}

fn head(report: &Report, page: &mut Page) -> io::Result<()> {
    let title = sections::title(report);
    match sections::devices(report) {
        Some(devices) if title.width() + ", on ".len() + devices.width() <= page.style.width() => {
            page.line(Style::bold, "", &format!("{title}, on {devices}"))?;
        }
        devices => {
            page.line(Style::bold, "", &title)?;
            devices.iter().try_for_each(|devices| page.line(Style::plain, "on ", devices))?;
        }
    }
    let (failure, rest) =
        report.headline.split_at(report.failed_builds.len().min(report.headline.len()).min(1));
    failure.iter().try_for_each(|sentence| page.line(Style::red, "", sentence))?;
    if !rest.is_empty() {
        page.line(Style::plain, "", &rest.join(" "))?;
    }
    let caveats = &report.caveats;
    if !caveats.warnings.is_empty() || !caveats.notes.is_empty() {
        page.gap()?;
    }
    for warning in &caveats.warnings {
        writeln!(page.out, "{}", page.style.yellow(page.style.wrap_message("warning: ", warning)))?;
    }
    caveats.notes.iter().try_for_each(|line| page.line(Style::plain, "note: ", line))
}
