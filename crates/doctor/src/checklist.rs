//! Prints each finding as soon as it is made, because a driver can take seconds to answer.

use clprof_output::Output;
use clprof_terminal::{Style, wrap};
use clprof_text::counted;
use std::fmt::Display;
use std::io::{self, Write};

/// The list on standard output. An error in writing it is kept for [`Checklist::finish`].
pub struct Checklist {
    out: Output,
    style: Style,
    written: io::Result<()>,
    problems: u64,
}

impl Checklist {
    pub fn new() -> anyhow::Result<Self> {
        let out = Output::create(None, &[])?;
        Ok(Self { style: out.style(), out, written: Ok(()), problems: 0 })
    }

    pub fn section(&mut self, title: impl Display) {
        self.line(self.style.bold(clprof_text::printable(&title.to_string())));
    }

    pub fn ok(&mut self, finding: impl Display) {
        self.finding("ok", Style::green, finding);
    }

    /// Prints a finding that is worth knowing but does not prevent a recording.
    pub fn note(&mut self, finding: impl Display) {
        self.finding("note", Style::yellow, finding);
    }

    pub fn problem(&mut self, finding: impl Display, fix: impl Display) {
        self.problems += 1;
        self.finding("problem", Style::red, finding);
        self.line(wrap("           fix: ", &fix.to_string()));
    }

    /// Prints the last line, and returns how many problems there were.
    pub fn finish(mut self) -> anyhow::Result<u64> {
        self.line(match self.problems {
            0 => "\nNo problems. Record with: clprof run -- PROGRAM".into(),
            problems => format!("\n{}.", counted(problems, "problem")),
        });
        self.written?;
        Ok(self.problems)
    }

    fn finding(&mut self, label: &str, paint: fn(Style, String) -> String, text: impl Display) {
        let lines = wrap(&format!("  {label:9}"), &text.to_string());
        self.line(lines.replacen(label, &paint(self.style, label.into()), 1));
    }

    fn line(&mut self, text: String) {
        if self.written.is_ok() {
            self.written = writeln!(self.out, "{text}").and_then(|()| self.out.flush());
        }
    }
}
