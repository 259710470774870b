//! The choice among the report's formats.

use crate::{Detail, csv, html, text};
use clap::ValueEnum;
use clprof_analysis::Report;
use clprof_terminal::Style;
use std::io::Write;
use std::path::Path;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Text,
    Json,
    Csv,
    Html,
}

impl Format {
    /// The format that a file's extension names, in any case.
    pub fn of_path(path: &Path) -> Option<Self> {
        Self::from_str(path.extension()?.to_str()?, true).ok()
    }
}

/// How a report is to be written.
#[derive(Clone, Copy, Debug)]
pub struct Request {
    pub format: Format,
    /// The most rows of each table. Each format has its own default.
    pub top: Option<usize>,
    /// Whether to show every row, whole stacks and the tables that few runs need.
    pub all: bool,
}

impl Request {
    /// Writes the report. For JSON and CSV, `top` first cuts the report's tables.
    pub fn write(
        self,
        report: &mut Report,
        out: &mut dyn Write,
        style: Style,
    ) -> anyhow::Result<()> {
        let rows = self.top.or(self.all.then_some(usize::MAX));
        if let (Format::Json | Format::Csv, Some(rows)) = (self.format, rows) {
            report.keep_first(rows);
        }
        match self.format {
            Format::Text => match rows {
                Some(rows) => text::write(
                    report,
                    Detail { rows, all: self.all, ..Detail::default() },
                    out,
                    style,
                )?,
                None if report.is_customised => text::write(report, Detail::default(), out, style)?,
                None => text::summary(report, out, style)?,
            },
            Format::Json => {
                serde_json::to_writer_pretty(&mut *out, report)?;
                writeln!(out)?;
            }
            Format::Csv => csv::write(report, out)?,
            Format::Html => html::write(report, rows.unwrap_or(html::ROWS), out)?,
        }
        Ok(())
    }
}
