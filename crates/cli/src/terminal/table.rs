//! Text laid out in columns.

use super::{Style, WIDTH};
use clprof_trace::text::printable;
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
}

impl Table {
    /// A table with these headings.
    pub fn new<T: AsRef<str>>(headings: impl IntoIterator<Item = T>) -> Self {
        let mut table = Self { rows: Vec::new(), left: vec![0] };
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
        self.rows.push(cells.into_iter().map(|cell| printable(cell.as_ref())).collect());
    }

    /// Whether it has only headings.
    pub fn is_empty(&self) -> bool {
        self.rows.len() == 1
    }

    /// Writes the table, with its headings in bold.
    pub fn write(&self, out: &mut dyn Write, style: Style) -> io::Result<()> {
        let widest = |column| {
            self.rows
                .iter()
                .filter_map(|row| row.get(column))
                .map(|cell: &String| cell.width())
                .max()
        };
        let mut widths: Vec<usize> = (0..).map_while(widest).collect();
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
