//! The report's tables and lists as plain words, which the text and the HTML then lay out.

mod commands;
mod counters;
mod faults;
mod memory;
mod processes;
mod timeline;
mod timings;

pub use commands::{html_command, open_command};
pub use counters::{counters, measured, resources, throughput};
pub use faults::{failures, unfinished};
pub use memory::{failed_allocations, leaks, misuse, objects, peak};
pub use processes::{devices, headline, processes, spread};
pub use timeline::{advice, critical_path, device_label, time_split};
pub use timings::{calls, kernels, label, ranges, size, total, transfers};

use clprof_text::count;

/// A table. Its first heading is its title, and its first column holds names.
#[derive(Debug, Default)]
pub struct Sheet {
    pub headings: Vec<String>,
    /// The columns of words, besides the first; the others hold numbers.
    pub words: Vec<usize>,
    pub rows: Vec<Vec<String>>,
    /// Remarks that go under it.
    pub footnotes: Vec<String>,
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
    /// A call stack, innermost first: each function and its place.
    pub stack: Vec<(String, String)>,
}

impl Sheet {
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

fn more(left_out: usize) -> Option<String> {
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
