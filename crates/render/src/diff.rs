//! A comparison for a terminal.

use crate::blocks::{Table, about, or_dash};
use crate::text::Page;
use clprof_analysis::diff::{Diff, Row, Side, Verdict};
use clprof_terminal::Style;
use clprof_text::{bytes, count, duration};
use std::io::{self, Write};

/// Besides every row with a verdict, this many of those that moved most are shown.
const MOST_OTHERS: usize = 5;

const COLUMNS: [&str; 6] = ["Old count", "New count", "Old", "New", "Change", "Verdict"];

pub fn write(diff: &Diff, all: bool, out: &mut dyn Write, style: Style) -> io::Result<()> {
    let mut page = Page { out, style };
    page.line(Style::bold, "", &format!("From {} to {}", diff.old, diff.new))?;
    let others = if all { usize::MAX } else { MOST_OTHERS };
    let mut whole = table("Whole run", std::slice::from_ref(&diff.device), 1);
    let memory = &diff.memory;
    let (old, new) = (memory.old_peak_bytes, memory.new_peak_bytes);
    let verdict = match old.cmp(&new) {
        std::cmp::Ordering::Less => "more",
        std::cmp::Ordering::Equal => "same",
        std::cmp::Ordering::Greater => "less",
    };
    whole.rows.push(vec![
        "peak memory".into(),
        String::new(),
        String::new(),
        bytes(old),
        bytes(new),
        or_dash(memory.change_percent, signed),
        marked(verdict, memory.regression),
    ]);
    whole
        .footnotes
        .push("noise: too small to matter, or no more than two runs of one program differ.".into());
    page.aligned(&[
        table("Kernels", &diff.kernels, others),
        table("Transfers", &diff.transfers, others),
        table("Calls", &diff.calls, others),
        whole,
    ])
}

fn table(title: &str, rows: &[Row], others: usize) -> Table {
    let is_news = |row: &&Row| row.verdict != Verdict::Same || row.old.count != row.new.count;
    let (mut ordered, rest): (Vec<_>, Vec<_>) = rows.iter().partition(is_news);
    let shown = ordered.len().saturating_add(others);
    ordered.extend(rest);
    let table = Table::new(&[&[title], &COLUMNS[..]].concat());
    Table { words: vec![COLUMNS.len()], ..table }.fill(ordered, shown, cells)
}

fn cells(row: &Row) -> Vec<String> {
    let time = |side: Side| {
        or_dash((side.count > 0).then_some(side.total_ns), |ns| about(side.estimated, duration(ns)))
    };
    let verdict = match row.verdict {
        Verdict::Same if row.new.count > row.old.count => "more often",
        Verdict::Same if row.new.count < row.old.count => "less often",
        Verdict::Same if row.old.total_ns == row.new.total_ns => "same",
        Verdict::Same => "noise",
        Verdict::Slower => "slower",
        Verdict::Faster => "faster",
        Verdict::Added => "added",
        Verdict::Removed => "removed",
    };
    vec![
        row.name.clone(),
        count(row.old.count),
        count(row.new.count),
        time(row.old),
        time(row.new),
        or_dash(row.change_percent, |p| about(row.old.estimated || row.new.estimated, signed(p))),
        marked(verdict, row.regression),
    ]
}

fn signed(percent: f64) -> String {
    format!("{percent:+.1}%")
}

fn marked(verdict: &str, regression: bool) -> String {
    if regression { format!("{verdict}: REGRESSION") } else { verdict.to_owned() }
}
