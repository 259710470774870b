//! A report in each of its formats. JSON is the serialisation of the report itself.
//!
//! The [`sections`] turn a report into [`blocks`]: tables, lists and pictures. [`text`] and [`html`]
//! lay those blocks out, and know nothing of what they say.

#![forbid(unsafe_code)]
#![allow(missing_docs, reason = "only the command uses this crate")]

pub mod blocks;
mod commands;
pub mod csv;
pub mod diff;
pub mod export;
mod flame;
mod format;
pub mod html;
pub mod idle_tracks;
pub mod inspection;
pub mod labels;
mod markup;
mod plots;
pub mod sections;
mod source_text;
pub mod text;

pub use format::{Format, Request};

/// How much a report for people shows.
#[derive(Clone, Copy, Debug)]
pub struct Detail {
    /// The most rows of a table, or entries of a list.
    pub rows: usize,
    /// Whether to show whole stacks, and the tables that few runs need.
    pub all: bool,
    pub medium: Medium,
    /// Whether the report is a summary that is cut down to fit one screen.
    pub brief: bool,
    /// Whether a brief summary also leaves out the calls, and transfers that took next to no time.
    pub terse: bool,
}

/// Where a report for people is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Medium {
    Terminal,
    Html,
}

impl Default for Detail {
    fn default() -> Self {
        Self { rows: 8, all: false, medium: Medium::Terminal, brief: false, terse: false }
    }
}

impl Detail {
    /// The detail of a table that matters less than the kernels do.
    pub fn minor(self) -> Self {
        Self {
            rows: if self.brief { (self.rows / 2).saturating_sub(1).max(1) } else { self.rows },
            ..self
        }
    }

    /// Whether there is room for more than the summary: under `--all`, and in HTML.
    pub fn is_full(self) -> bool {
        self.all || self.medium == Medium::Html
    }
}
