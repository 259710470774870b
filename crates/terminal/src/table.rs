//! Text laid out in columns.

use super::{Style, WIDTH};
use clprof_text::printable;
use std::io::{self, Write};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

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

    /// Widens tables whose last columns are alike, so that those stand under each other. Tables
    /// that this would make too wide are left as they are.
    pub fn align(tables: &mut [Self]) {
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
            widths[0] = whole.min(WIDTH).saturating_sub(after_name(&widths));
            if widths[0] >= table.widths[0].min(NARROWEST_NAME) {
                table.widths = widths;
            }
        }
    }

    /// Writes the table, with its headings in bold.
    pub fn write(&self, out: &mut dyn Write, style: Style) -> io::Result<()> {
        let mut widths = self.widths.clone();
        if let [names, others @ ..] = widths.as_mut_slice() {
            let taken: usize = others.iter().map(|width| width + GAP).sum();
            *names = WIDTH.saturating_sub(taken).max(NARROWEST_NAME).min(*names);
        }
        for (index, row) in self.rows.iter().enumerate() {
            let cells = row.iter().zip(&widths).enumerate().map(|(column, (cell, &width))| {
                let cell = shorten(cell, width);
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

/// Cuts the middle out of text wider than `width`: names tend to differ at either end.
pub fn shorten(text: &str, width: usize) -> String {
    fn fitting(chars: impl Iterator<Item = char>, mut room: usize) -> usize {
        let fits =
            |c: &char| room.checked_sub(c.width().unwrap_or(1)).map(|left| room = left).is_some();
        chars.take_while(fits).map(char::len_utf8).sum()
    }
    if text.width() <= width {
        return text.to_owned();
    }
    let room = width.saturating_sub(1);
    let head = fitting(text.chars(), room - room / 2);
    let tail = fitting(text[head..].chars().rev(), room / 2);
    format!("{}…{}", &text[..head], &text[text.len() - tail..])
}

/// Makes text safe to print and breaks it into lines. The first starts with `lead`, and the others
/// are indented as far.
pub fn wrap(lead: &str, text: &str) -> String {
    let (mut wrapped, mut column) = (lead.to_owned(), lead.width());
    for (index, word) in printable(text).split(' ').enumerate() {
        if index > 0 && column + 1 + word.width() > WIDTH {
            column = lead.width();
            wrapped += &format!("\n{:column$}", "");
        } else if index > 0 {
            column += 1;
            wrapped.push(' ');
        }
        column += word.width();
        wrapped += word;
    }
    wrapped
}

#[cfg(test)]
mod tests {
    use super::*;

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

    #[test]
    fn wrapped_lines_hang_under_the_first() {
        let text = wrap("note: ", &["word"; 30].join(" "));
        assert_eq!(text.lines().map(str::len).collect::<Vec<_>>(), [100, 60]);
    }
}
