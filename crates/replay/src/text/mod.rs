//! The results of `replay` and `tune`, for a terminal.

mod replay;
mod tune;

pub use replay::write as replay;
pub use tune::write as tune;

use crate::statistics::{Change, Speedup};
use clprof_terminal::Style;
use clprof_text::duration;
use std::io::{self, Write};

/// A work size such as `16x8`.
pub(crate) fn size(size: &[u64]) -> String {
    size.iter().map(u64::to_string).collect::<Vec<_>>().join("x")
}

fn local_size(local: &Option<Vec<u64>>) -> String {
    local.as_deref().map_or("auto".to_owned(), size)
}

fn time(ns: Option<u64>) -> String {
    ns.map_or("-".to_owned(), duration)
}

/// A comparison of times, as the end of a sentence that begins "It is".
fn speedup(it: &Speedup) -> String {
    let confidence = it.confidence * 100.0;
    let interval =
        |low: f64, high: f64| format!("{low:.2}x to {high:.2}x with {confidence:.0}% confidence");
    match it.verdict {
        Change::Faster => format!("{:.2}x faster ({})", it.ratio, interval(it.low, it.high)),
        Change::Slower => format!(
            "{:.2}x slower ({})",
            it.ratio.recip(),
            interval(it.high.recip(), it.low.recip())
        ),
        Change::WithinNoise => {
            format!("no faster or slower beyond noise (its speed is {})", interval(it.low, it.high))
        }
    }
}

fn notes(notes: &[String], out: &mut dyn Write, style: Style) -> io::Result<()> {
    if !notes.is_empty() {
        writeln!(out)?;
    }
    notes.iter().try_for_each(|note| writeln!(out, "{}", style.dim(style.wrap("Note: ", note))))
}
