//! What sections are made of. Blocks hold plain text, which the layouts make safe to print.

use crate::Detail;
use clprof_analysis::Report;
use clprof_text::count;
use maud::Markup;

/// One part of a section.
pub enum Block {
    Table(Table),
    List(List),
    /// A title and short items, which share a line.
    Items {
        title: String,
        items: Vec<String>,
    },
    /// Something that only HTML can show. A text report never draws it.
    Picture(fn(&Report, Detail) -> Markup),
}

impl From<Table> for Block {
    fn from(table: Table) -> Self {
        Self::Table(table)
    }
}

impl From<List> for Block {
    fn from(list: List) -> Self {
        Self::List(list)
    }
}

/// A block for each of some tables or lists.
pub fn blocks(parts: impl IntoIterator<Item = impl Into<Block>>) -> Vec<Block> {
    parts.into_iter().map(Into::into).collect()
}

/// A table. Its first heading is its title, and its first column holds names.
#[derive(Debug, Default)]
pub struct Table {
    pub headings: Vec<String>,
    /// The columns of words, besides the first; the others hold numbers.
    pub words: Vec<usize>,
    pub rows: Vec<Vec<String>>,
    /// Remarks that go under it.
    pub footnotes: Vec<String>,
    /// The headings of the columns that a terminal may drop to make room for names, first to go first.
    pub optional: &'static [&'static str],
    /// In HTML, a last column of pictures: one for the heading, and then one for each row.
    pub pictures: Vec<Markup>,
    /// In HTML, the id of the element that each row's name links to.
    pub links: Vec<Option<String>>,
}

/// A statement, with entries that back it.
#[derive(Debug, Default)]
pub struct List {
    pub tone: Tone,
    pub title: String,
    pub entries: Vec<Entry>,
    pub footnotes: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Tone {
    #[default]
    Plain,
    Good,
    Bad,
}

#[derive(Debug, Default)]
pub struct Entry {
    pub text: String,
    /// A call stack, innermost first.
    pub stack: Vec<StackLine>,
}

/// One frame of a call stack, as it is shown.
#[derive(Debug)]
pub struct StackLine {
    pub function: String,
    /// A file and line, or else a module and offset.
    pub place: String,
}

impl From<String> for Entry {
    fn from(text: String) -> Self {
        Self { text, stack: Vec::new() }
    }
}

impl Table {
    pub fn new(headings: &[&str]) -> Self {
        Self {
            headings: headings.iter().map(|&heading| heading.into()).collect(),
            ..Self::default()
        }
    }

    /// Adds a row for each of the first `most` items, and says how many are left out.
    pub fn fill<T>(
        mut self,
        items: impl IntoIterator<Item = T>,
        most: usize,
        row: impl FnMut(T) -> Vec<String>,
    ) -> Self {
        let mut items = items.into_iter();
        self.rows.extend(items.by_ref().take(most).map(row));
        self.footnotes.extend(more(items.count()));
        self
    }
}

impl List {
    /// Lists the first `most` items, and says how many are left out.
    pub fn new<T>(
        tone: Tone,
        title: String,
        items: &[T],
        most: usize,
        entry: impl Fn(&T) -> Entry,
    ) -> Self {
        let entries = items.iter().take(most).map(entry).collect();
        let footnotes = more(items.len().saturating_sub(most)).into_iter().collect();
        Self { tone, title, entries, footnotes }
    }
}

/// The footnote for rows or entries that there was no room for.
pub fn more(left_out: usize) -> Option<String> {
    (left_out > 0).then(|| format!("and {} more", count(left_out as u64)))
}

/// A figure, or a dash where there is none.
pub fn or_dash<T>(value: Option<T>, show: impl FnOnce(T) -> String) -> String {
    value.map_or_else(|| "-".into(), show)
}

/// Marks a figure that is not exact.
pub fn about(inexact: bool, figure: String) -> String {
    if inexact { format!("~{figure}") } else { figure }
}
