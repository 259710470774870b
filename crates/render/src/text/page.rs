//! Lays tables and lists out in a terminal.

use crate::blocks::{Block, List, StackLine, Table, Tone};
use clprof_terminal::{self as terminal, Style, shorten};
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

    /// Writes a paragraph that starts with `lead` and has a hanging indent.
    pub fn line(
        &mut self,
        paint: fn(Style, String) -> String,
        lead: &str,
        text: &str,
    ) -> io::Result<()> {
        writeln!(self.out, "{}", paint(self.style, self.style.wrap(lead, text)))
    }

    /// A list in a line, which breaks only between items.
    pub fn items(&mut self, title: &str, items: &[String]) -> io::Result<()> {
        const JOINER: &str = "\u{a0}";
        let items: Vec<_> = items.iter().map(|item| item.replace(' ', JOINER)).collect();
        let text = self.style.wrap(title, &items.join(", ")).replace(JOINER, " ");
        writeln!(self.out, "{}{}", self.style.bold(title), &text[title.len()..])
    }

    /// A command to copy, which is never broken.
    pub fn command(&mut self, purpose: &str, command: &str) -> io::Result<()> {
        writeln!(self.out, "{} {}", self.style.dim(format!("{purpose:11}")), printable(command))
    }

    /// Writes blocks in order. Neighbouring tables that end in the same column are aligned.
    pub fn blocks(&mut self, blocks: Vec<Block>) -> io::Result<()> {
        let mut alike: Vec<Table> = Vec::new();
        // Lists that are only a line each stand together, without an empty line between them.
        let mut after_lone_line = false;
        for block in blocks {
            match block {
                Block::Picture(_) => {}
                Block::Table(table) if table.rows.is_empty() => {}
                Block::Table(table) => {
                    if alike
                        .last()
                        .is_some_and(|last| last.headings.last() != table.headings.last())
                    {
                        self.aligned(&std::mem::take(&mut alike))?;
                    }
                    alike.push(table);
                    after_lone_line = false;
                }
                Block::List(list) => {
                    self.aligned(&std::mem::take(&mut alike))?;
                    let is_lone_line = list.entries.is_empty();
                    if !(std::mem::replace(&mut after_lone_line, is_lone_line) && is_lone_line) {
                        self.gap()?;
                    }
                    self.list_without_gap(&list)?;
                }
                Block::Items { items, .. } if items.is_empty() => {}
                Block::Items { title, items } => {
                    self.aligned(&std::mem::take(&mut alike))?;
                    if !std::mem::replace(&mut after_lone_line, true) {
                        self.gap()?;
                    }
                    self.items(&format!("{title}: "), &items)?;
                }
            }
        }
        self.aligned(&alike)
    }

    /// Tables that end in the same columns, which then stand under each other.
    pub fn aligned(&mut self, tables: &[Table]) -> io::Result<()> {
        let tables: Vec<_> = tables.iter().filter(|table| !table.rows.is_empty()).collect();
        let lay_out_all =
            |dropped| tables.iter().map(|table| lay_out(table, dropped)).collect::<Vec<_>>();
        let optional = tables.iter().map(|table| table.optional.len()).max().unwrap_or(0);
        let fits = |layouts: &Vec<terminal::Table>| {
            layouts.iter().all(|layout| layout.width() <= self.style.width())
        };
        let mut layouts =
            (0..optional).map(lay_out_all).find(fits).unwrap_or_else(|| lay_out_all(optional));
        terminal::Table::align(&mut layouts, self.style);
        for (table, layout) in tables.iter().zip(layouts) {
            self.gap()?;
            layout.write(self.out, self.style)?;
            self.footnotes("", &table.footnotes)?;
        }
        Ok(())
    }

    pub fn list(&mut self, lists: impl IntoIterator<Item = List>) -> io::Result<()> {
        lists
            .into_iter()
            .try_for_each(|list| self.gap().and_then(|()| self.list_without_gap(&list)))
    }

    fn list_without_gap(&mut self, list: &List) -> io::Result<()> {
        let paint = match list.tone {
            Tone::Plain => Style::bold,
            Tone::Good => Style::green,
            Tone::Bad => Style::red,
        };
        self.line(paint, "", &list.title)?;
        for entry in &list.entries {
            self.line(Style::plain, "  ", &entry.text)?;
            entry.stack.iter().try_for_each(|line| self.frame(line))?;
        }
        self.footnotes("  ", &list.footnotes)
    }

    /// Writes one frame. Its file and line are never broken, so that an editor or a terminal can
    /// link to them.
    fn frame(&mut self, StackLine { function, place }: &StackLine) -> io::Result<()> {
        let place = printable(place);
        let room = self.style.width().saturating_sub(STACK_INDENT.len() + 2 + place.width());
        let function = shorten(&printable(function), room.max(NARROWEST_FUNCTION));
        writeln!(self.out, "{STACK_INDENT}{function}  {}", self.style.dim(place))
    }

    fn footnotes(&mut self, indent: &str, footnotes: &[String]) -> io::Result<()> {
        footnotes.iter().try_for_each(|footnote| self.line(Style::dim, indent, footnote))
    }
}

/// Lays a table out without the first `dropped` of its optional columns.
fn lay_out(table: &Table, dropped: usize) -> terminal::Table {
    let dropped = &table.optional[..dropped.min(table.optional.len())];
    let kept: Vec<_> = (0..table.headings.len())
        .filter(|&column| !dropped.contains(&&*table.headings[column]))
        .collect();
    let layout = terminal::Table::new(kept.iter().map(|&column| &table.headings[column]));
    let words = (0..kept.len()).filter(|&place| table.words.contains(&kept[place]));
    let mut layout = words.fold(layout, terminal::Table::left);
    for row in &table.rows {
        layout.row(kept.iter().map_while(|&column| row.get(column)));
    }
    layout
}
