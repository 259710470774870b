//! Text laid out in columns.

use super::Style;
use super::fit::shorten_apart;
use clprof_text::printable;
use std::io::{self, Write};
use unicode_width::UnicodeWidthStr;

const GAP: usize = 2;

/// Names are not shortened below this, even if the table then grows too wide.
const NARROWEST_NAME: usize = 24;

/// A table whose first column is a name and whose others are right-aligned. Every cell is made safe
/// to print, and names are shortened to fit.
#[derive(Clone, Debug)]
pub struct Table {
    rows: Vec<Vec<String>>,
    left: Vec<usize>,
    widths: Vec<usize>,
}

impl Table {
    /// A table with these headings.
    pub fn new<T: AsRef<str>>(headings: impl IntoIterator<Item = T>) -> Self {
        let mut table = Self { rows: Vec::new(), left: vec![0], widths: Vec::new() };
        table.row(headings);
        table
    }

    /// Aligns one more column to the left.
    pub fn left(mut self, column: usize) -> Self {
        self.left.push(column);
        self
    }

    /// Adds a row, which may be shorter than the headings.
    pub fn row<T: AsRef<str>>(&mut self, cells: impl IntoIterator<Item = T>) {
        let row: Vec<_> = cells.into_iter().map(|cell| printable(cell.as_ref())).collect();
        self.widths.resize(self.widths.len().max(row.len()), 0);
        for (width, cell) in self.widths.iter_mut().zip(&row) {
            *width = cell.width().max(*width);
        }
        self.rows.push(row);
    }

    /// Whether it has only headings.
    pub fn is_empty(&self) -> bool {
        self.rows.len() == 1
    }

    /// The columns that it takes if no name is shortened.
    pub fn width(&self) -> usize {
        self.widths.iter().map(|width| width + GAP).sum::<usize>().saturating_sub(GAP)
    }

    /// Widens the columns of several tables so that their last columns line up. A table that would
    /// become too wide is left as it is.
    pub fn align(tables: &mut [Self], style: Style) {
        let mut all: Vec<_> = tables.iter().map(|table| table.widths.clone()).collect();
        for from_end in 1..all.iter().map(Vec::len).min().unwrap_or(0) {
            let widest = all.iter().map(|widths| widths[widths.len() - from_end]).max();
            for width in
                all.iter_mut().filter_map(|widths| widths.iter_mut().nth_back(from_end - 1))
            {
                *width = widest.unwrap_or(*width);
            }
        }
        let after_name =
            |widths: &[usize]| widths[1..].iter().map(|width| width + GAP).sum::<usize>();
        let whole = all.iter().map(|widths| widths[0] + after_name(widths)).max().unwrap_or(0);
        for (table, mut widths) in tables.iter_mut().zip(all) {
            widths[0] = whole.min(style.width()).saturating_sub(after_name(&widths));
            // A table that fits by itself never has its names cut for the sake of the others.
            let least = if table.width() <= style.width() { usize::MAX } else { NARROWEST_NAME };
            if widths[0] >= table.widths[0].min(least) {
                table.widths = widths;
            }
        }
    }

    /// Writes the table, with its headings in bold.
    pub fn write(&self, out: &mut dyn Write, style: Style) -> io::Result<()> {
        let mut widths = self.widths.clone();
        if let [names, others @ ..] = widths.as_mut_slice() {
            let taken: usize = others.iter().map(|width| width + GAP).sum();
            *names = style.width().saturating_sub(taken).max(NARROWEST_NAME).min(*names);
        }
        let names: Vec<_> =
            self.rows.iter().map(|row| row.first().map_or("", String::as_str)).collect();
        let names = shorten_apart(&names, widths.first().copied().unwrap_or(0));
        for (index, row) in self.rows.iter().enumerate() {
            let cells = row.iter().zip(&widths).enumerate().map(|(column, (cell, &width))| {
                let cell = if column == 0 { &names[index] } else { cell }.clone();
                let padding = " ".repeat(width.saturating_sub(cell.width()));
                if self.left.contains(&column) { cell + &padding } else { padding + &cell }
            });
            let line = cells.collect::<Vec<_>>().join(&" ".repeat(GAP));
            let line = line.trim_end();
            writeln!(out, "{}", if index == 0 { style.bold(line) } else { line.to_owned() })?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::WIDTH;

    #[test]
    fn numbers_line_up_and_names_fit() {
        let mut table = Table::new(["Kernel", "Count"]);
        table.row(["\x1b[2J核", "7"]);
        table.row([&"x".repeat(200), "1,000"]);
        let mut text = Vec::new();
        table.write(&mut text, Style::default()).unwrap();
        let text = String::from_utf8(text).unwrap();
        assert!(text.lines().all(|line| line.width() == WIDTH), "{text}");
        assert!(!text.contains('\x1b') && text.contains("x…x"));
    }
}
