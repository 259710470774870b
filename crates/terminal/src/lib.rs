//! What people see in a terminal: messages, colour, tables and progress.

#![forbid(unsafe_code)]

mod fit;
mod table;

pub use fit::{shorten, shorten_apart, wrap};
pub use table::Table;

use clprof_text::printable;
pub use indicatif::ProgressBar;
use indicatif::{ProgressDrawTarget, ProgressFinish, ProgressStyle};
use std::fmt::Display;
use std::io::{self, IsTerminal, Write};

/// The columns that text is laid out for, unless a terminal says how many it has.
pub const WIDTH: usize = 100;

/// The narrowest layout. A narrower terminal has no room for a table, and is left to wrap the lines
/// itself.
const NARROWEST: usize = 80;

/// Prints `clprof: MESSAGE` on stderr. Line breaks stay; other control characters are spelled out.
pub fn say(message: impl Display) {
    let lines: Vec<_> = message.to_string().lines().map(printable).collect();
    // An error is ignored, because there is nowhere else to report it.
    let _ = writeln!(io::stderr(), "clprof: {}", lines.join("\n"));
}

/// Prints `clprof: warning: MESSAGE` on stderr.
pub fn warn(message: impl Display) {
    say(format_args!("warning: {message}"));
}

/// A bar on stderr for work on this many bytes. It shows only on a terminal and for work that is
/// long enough, and clears itself when dropped.
pub fn progress(total_bytes: u64) -> ProgressBar {
    const WORTH_A_BAR: u64 = 16 << 20;
    let target = match total_bytes {
        ..WORTH_A_BAR => ProgressDrawTarget::hidden(),
        _ => ProgressDrawTarget::stderr_with_hz(10),
    };
    let style = ProgressStyle::with_template("Reading [{bar:40}] {percent}% of {total_bytes}");
    ProgressBar::with_draw_target(Some(total_bytes), target)
        .with_style(style.expect("the template is valid").progress_chars("=> "))
        .with_finish(ProgressFinish::AndClear)
}

/// How text is laid out for one stream. The default is plain, and [`WIDTH`] columns wide.
#[derive(Clone, Copy, Debug)]
pub struct Style {
    colour: bool,
    /// Whether the stream is a file or pipe, which is searched more than it is read.
    is_redirected: bool,
    width: usize,
}

impl Default for Style {
    fn default() -> Self {
        Self { colour: false, is_redirected: false, width: WIDTH }
    }
}

impl Style {
    /// The style for `stream`. It has colour if `stream` is a terminal and `NO_COLOR` is unset or
    /// empty. The width is `COLUMNS`, or else the terminal's.
    pub fn of(stream: &impl IsTerminal) -> Self {
        let refused = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty())
            || std::env::var_os("TERM").is_some_and(|term| term == "dumb");
        let measured = || {
            terminal_size::terminal_size()
                .filter(|_| stream.is_terminal())
                .map(|size| size.0.0.into())
        };
        let width = std::env::var("COLUMNS")
            .ok()
            .and_then(|columns| columns.parse().ok())
            .or_else(measured);
        Self {
            colour: stream.is_terminal() && !refused,
            is_redirected: !stream.is_terminal(),
            width: width.unwrap_or(WIDTH).max(NARROWEST),
        }
    }

    /// As [`wrap`](Self::wrap), but in a file or pipe the text stays on one line, so that a search
    /// finds it and a command in it can be copied.
    pub fn wrap_message(self, lead: &str, text: &str) -> String {
        if self.is_redirected {
            format!("{lead}{}", printable(text))
        } else {
            self.wrap(lead, text)
        }
    }

    /// The same style for a terminal that now has this many columns.
    pub fn with_width(self, width: usize) -> Self {
        Self { width, ..self }
    }

    /// The columns that a table may take.
    pub fn width(self) -> usize {
        self.width
    }

    /// As [`wrap`], but also within a terminal of fewer than [`WIDTH`] columns.
    pub fn wrap(self, lead: &str, text: &str) -> String {
        fit::wrap_within(self.width.min(WIDTH), lead, text)
    }

    /// For ordinary text.
    pub fn plain(self, text: impl Display) -> String {
        text.to_string()
    }

    /// For headings.
    pub fn bold(self, text: impl Display) -> String {
        self.paint("1", text)
    }

    /// For a bar across the screen.
    pub fn inverse(self, text: impl Display) -> String {
        self.paint("7", text)
    }

    /// For footnotes.
    pub fn dim(self, text: impl Display) -> String {
        self.paint("2", text)
    }

    /// For faults.
    pub fn red(self, text: impl Display) -> String {
        self.paint("1;31", text)
    }

    /// For good news.
    pub fn green(self, text: impl Display) -> String {
        self.paint("32", text)
    }

    /// For warnings.
    pub fn yellow(self, text: impl Display) -> String {
        self.paint("33", text)
    }

    fn paint(self, code: &str, text: impl Display) -> String {
        if self.colour { format!("\x1b[{code}m{text}\x1b[0m") } else { text.to_string() }
    }
}
