//! A report in each of its formats. JSON is the serialisation of the report itself.

#![forbid(unsafe_code)]
#![allow(missing_docs, reason = "only the command uses this crate")]

pub mod csv;
pub mod diff;
pub mod html;
pub mod sheets;
pub mod text;

/// How much a report for people shows.
#[derive(Clone, Copy, Debug)]
pub struct Detail {
    /// The most rows of a table, or entries of a list.
    pub rows: usize,
    /// Whether to show whole stacks, and the tables that few runs need.
    pub all: bool,
}

impl Default for Detail {
    fn default() -> Self {
        Self { rows: 8, all: false }
    }
}
