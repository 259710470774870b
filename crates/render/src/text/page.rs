//! Lays sheets and lists out in a terminal.

use crate::sheets::{List, Sheet, Tone};
use clprof_terminal::{Style, Table, WIDTH, shorten, wrap};
use clprof_text::printable;
use std::io::{self, Write};
use unicode_width::UnicodeWidthStr;

const STACK_INDENT: &str = "      ";
const NARROWEST_FUNCTION: usize = 40;

/// Where the text goes. Each table and list starts with an empty line, and writes nothing if it has
/// nothing to say. All text is made safe to print.
pub struct Page<'a> {
    pub out: &'a mut dyn Write,
    pub style: Style,
}

impl Page<'_> {
    pub fn gap(&mut self) -> io::Result<()> {
        writeln!(self.out)
    }

    /// A paragraph that hangs from `lead`.
    pub fn line(
        &mut self,
        paint: fn(Style, String) -> String,
        lead: &str,
        text: &str,
    ) -> io::Result<()> {
        writeln!(self.out, "{}", paint(self.style, wrap(lead, text)))
    }

    /// A list in a line, which breaks only between items.
    pub fn items(&mut self, title: &str, items: &[String]) -> io::Result<()> {
        const JOINER: &str = "\u{a0}";
        let items: Vec<_> = items.iter().map(|item| item.replace(' ', JOINER)).collect();
        let text = wrap(title, &items.join(", ")).replace(JOINER, " ");
        writeln!(self.out, "{}{}", self.style.bold(title), &text[title.len()..])
    }

    /// A command to copy, which is never broken.
    pub fn command(&mut self, purpose: &str, command: &str) -> io::Result<()> {
        writeln!(self.out, "{} {}", self.style.dim(format!("{purpose:28}")), printable(command))
    }

    pub fn sheet(&mut self, sheet: &Sheet) -> io::Result<()> {
        self.aligned(std::slice::from_ref(sheet))
    }

    /// Sheets that end in the same columns, which then stand under each other.
    pub fn aligned(&mut self, sheets: &[Sheet]) -> io::Result<()> {
        let sheets: Vec<_> = sheets.iter().filter(|sheet| !sheet.rows.is_empty()).collect();
        let mut tables: Vec<_> = sheets.iter().map(|sheet| table(sheet)).collect();
        Table::align(&mut tables);
        for (sheet, table) in sheets.iter().zip(tables) {
            self.gap()?;
            table.write(self.out, self.style)?;
            self.footnotes("", &sheet.footnotes)?;
        }
        Ok(())
    }

    pub fn list(&mut self, lists: impl IntoIterator<Item = List>) -> io::Result<()> {
        for list in lists {
            self.gap()?;
            let paint = match list.tone {
                Tone::Plain => Style::bold,
                Tone::Good => Style::green,
                Tone::Bad => Style::red,
            };
            self.line(paint, "", &list.title)?;
            for entry in &list.entries {
                self.line(Style::plain, "  ", &entry.text)?;
                entry.stack.iter().try_for_each(|(function, place)| self.frame(function, place))?;
            }
            self.footnotes("  ", &list.footnotes)?;
        }
        Ok(())
    }

    /// The place stays whole, so that an editor or a terminal can follow it.
    fn frame(&mut self, function: &str, place: &str) -> io::Result<()> {
        let place = printable(place);
        let room = WIDTH.saturating_sub(STACK_INDENT.len() + 2 + place.width());
        let function = shorten(&printable(function), room.max(NARROWEST_FUNCTION));
        writeln!(self.out, "{STACK_INDENT}{function}  {}", self.style.dim(place))
    }

    fn footnotes(&mut self, indent: &str, footnotes: &[String]) -> io::Result<()> {
        footnotes.iter().try_for_each(|footnote| self.line(Style::dim, indent, footnote))
    }
}

fn table(sheet: &Sheet) -> Table {
    let mut table = sheet.words.iter().copied().fold(Table::new(&sheet.headings), Table::left);
    sheet.rows.iter().for_each(|row| table.row(row));
    table
}
