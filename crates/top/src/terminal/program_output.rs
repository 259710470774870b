//! Turns what a program writes to its terminal into lines that cannot disturb the view.
//!
//! Colours stay, and so does a progress bar that redraws its own line. Codes that would move to another
//! line, clear the screen or change the terminal's modes are dropped.

use anstyle_parse::{Params, Parser, Perform};
use std::rc::Rc;
use unicode_width::UnicodeWidthChar;

/// A line of more characters than this is broken.
const LONGEST_LINE: usize = 1 << 16;

/// A program that never resets its colours has the oldest codes dropped past this length.
const LONGEST_STYLE: usize = 256;

const RESET: &str = "\x1b[0m";

#[derive(Default)]
pub struct ProgramOutput {
    parser: Parser,
    lines: Lines,
}

#[derive(Default)]
struct Lines {
    /// The lines that have ended, each with its line break.
    whole: String,
    /// The line that is being written, and the cursor's place in it.
    cells: Vec<Cell>,
    cursor: usize,
    /// The codes that give the present colours.
    style: Rc<str>,
}

struct Cell {
    character: char,
    style: Rc<str>,
}

impl ProgramOutput {
    pub fn add(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|&byte| self.parser.advance(&mut self.lines, byte));
    }

    /// Adds a line of `clprof`'s own before the line that the program has open.
    pub fn insert_line(&mut self, line: &str) {
        self.lines.whole.extend([line, "\r\n"]);
    }

    /// The size of what [`take_lines`](Self::take_lines) would give.
    pub fn waiting_bytes(&self) -> usize {
        self.lines.whole.len()
    }

    /// The lines that have ended since the last call.
    pub fn take_lines(&mut self) -> String {
        std::mem::take(&mut self.lines.whole)
    }

    /// The last `columns` characters of the line that has not ended.
    pub fn open_line(&self, columns: usize) -> String {
        text(&self.lines.cells[self.lines.cells.len().saturating_sub(columns)..])
    }

    /// The cursor's column in what [`open_line`](Self::open_line) gives.
    pub fn column(&self, columns: usize) -> usize {
        let Lines { cells, cursor, .. } = &self.lines;
        let before = cells.get(cells.len().saturating_sub(columns)..*cursor).unwrap_or_default();
        before.iter().map(|cell| cell.character.width().unwrap_or(1)).sum()
    }

    /// All of the line that has not ended. What comes next begins a new one.
    pub fn take_open_line(&mut self) -> String {
        self.lines.cursor = 0;
        text(&std::mem::take(&mut self.lines.cells))
    }
}

/// The text of some cells, after which the colours are the default ones.
fn text(cells: &[Cell]) -> String {
    let mut text = String::new();
    for run in cells.chunk_by(|a, b| Rc::ptr_eq(&a.style, &b.style)) {
        text += &run[0].style;
        text.extend(run.iter().map(|cell| cell.character));
        text += if run[0].style.is_empty() { "" } else { RESET };
    }
    text
}

impl Lines {
    fn put(&mut self, character: char) {
        if self.cursor == LONGEST_LINE {
            self.end_line();
        }
        let cell = Cell { character, style: self.style.clone() };
        match self.cells.get_mut(self.cursor) {
            Some(earlier) => *earlier = cell,
            None => self.cells.push(cell),
        }
        self.cursor += 1;
    }

    fn end_line(&mut self) {
        self.whole += &text(&self.cells);
        self.whole += "\r\n";
        self.cells.clear();
        self.cursor = 0;
    }

    fn set_style(&mut self, parameters: &Params) {
        let text = |parts: &[u16]| Vec::from_iter(parts.iter().map(u16::to_string)).join(":");
        let codes: Vec<_> = parameters.iter().map(text).collect();
        let earlier = if codes.first().is_none_or(|code| code == "0") { "" } else { &self.style };
        let mut style = match codes.join(";").as_str() {
            "" | "0" => String::new(),
            codes => format!("{earlier}\x1b[{codes}m"),
        };
        while style.len() > LONGEST_STYLE {
            style.drain(..=style.find('m').unwrap_or(0));
        }
        self.style = style.into();
    }
}

impl Perform for Lines {
    fn print(&mut self, character: char) {
        if !character.is_control() {
            self.put(character);
        }
    }

    fn execute(&mut self, byte: u8) {
        match byte {
            b'\n' => self.end_line(),
            b'\r' => self.cursor = 0,
            b'\t' => self.put('\t'),
            b'\x08' => self.cursor = self.cursor.saturating_sub(1),
            _ => {}
        }
    }

    fn csi_dispatch(&mut self, parameters: &Params, intermediates: &[u8], _: bool, action: u8) {
        let first = parameters.iter().flatten().next().map_or(0, |&number| usize::from(number));
        match (action, first) {
            _ if !intermediates.is_empty() => {}
            (b'm', _) => self.set_style(parameters),
            // These erase to the end of the line, erase all of it, and move to a column or to the left.
            (b'K', 0) => self.cells.truncate(self.cursor),
            (b'K', 2) => (self.cells, self.cursor) = (Vec::new(), 0),
            (b'G', column) => self.cursor = column.saturating_sub(1).min(self.cells.len()),
            (b'D', columns) => self.cursor = self.cursor.saturating_sub(columns.max(1)),
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The whole lines and the open one, with the bytes arriving one by one.
    fn shown(written: &str) -> (String, String) {
        let mut output = ProgramOutput::default();
        written.bytes().for_each(|byte| output.add(&[byte]));
        (output.take_lines(), output.open_line(80))
    }

    #[test]
    fn a_progress_bar_stays_on_its_line() {
        assert_eq!(shown("één\r\n 10%\r 20%"), ("één\r\n".into(), " 20%".into()));
        assert_eq!(shown("a long one\r\x1b[Kshort\n").0, "short\r\n");
    }

    #[test]
    fn colours_last_across_lines_and_end_with_each() {
        let red = "\x1b[31ma\x1b[0m\r\n\x1b[31mb\x1b[0mc\r\n";
        assert_eq!(shown("\x1b[31ma\nb\x1b[mc\n").0, red);
    }

    #[test]
    fn codes_that_leave_the_line_are_dropped() {
        let written = "\x1b[2J\x1b[H\x1b[?1049h\x1b]0;title\x07\x1b[5A\x1bc\x1b[>4;2m\u{9b}text\n";
        assert_eq!(shown(written).0, "text\r\n");
    }

    #[test]
    fn endless_lines_and_colours_take_bounded_room() {
        let mut output = ProgramOutput::default();
        (0..LONGEST_LINE + 5).for_each(|_| output.add(b"x"));
        (0..1000).for_each(|_| output.add(b"\x1b[1m"));
        assert_eq!(
            (output.waiting_bytes(), output.open_line(80)),
            (LONGEST_LINE + 2, "xxxxx".into())
        );
        assert!(output.lines.style.len() <= LONGEST_STYLE);
    }
}
