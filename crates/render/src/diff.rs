//! A comparison of runs, for a terminal or as JSON.

use crate::blocks::{Table, about, or_dash};
use crate::labels;
use crate::text::Page;
use clap::ValueEnum;
use clprof_analysis::diff::{Diff, Memory, Row, Side, Verdict};
use clprof_terminal::Style;
use clprof_text::{bytes, count, counted, duration};
use std::cmp::{Ordering, Reverse};
use std::io::{self, Write};

/// Besides the rows that changed, this many of those that moved most are shown.
const MOST_UNCHANGED: usize = 3;

/// The most rows of a table, and the most shapes of one row, that are shown without being regressions.
const MOST_ROWS: usize = 15;
const MOST_SHAPES: usize = 3;

/// An idle cause with a smaller share of the run's time gets a row only on request.
const LEAST_IDLE_SHARE: f64 = 0.01;

const COLUMNS: [&str; 5] = ["Count", "Each", "Total", "Change", "Verdict"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Format {
    Text,
    Json,
}

/// Writes the comparison. `all` shows every row of the text.
pub fn write(
    diff: &Diff,
    format: Format,
    all: bool,
    out: &mut dyn Write,
    style: Style,
) -> anyhow::Result<()> {
    match format {
        Format::Text => text(diff, all, &mut Page { out, style })?,
        Format::Json => {
            serde_json::to_writer_pretty(&mut *out, diff)?;
            writeln!(out)?;
        }
    }
    Ok(())
}

/// What the gate has to say, a line for each finding.
pub fn gate_messages(diff: &Diff) -> Vec<String> {
    let Some(limit) = diff.fail_above else {
        let findings = diff.failures.iter().chain(&diff.refusals);
        return findings.map(|finding| format!("warning: {finding}")).collect();
    };
    let mut lines = diff.failures.clone();
    if diff.failures.is_empty() {
        lines.extend(diff.refusals.iter().map(|why| format!("cannot compare the runs: {why}")));
    }
    if !diff.regressions.is_empty() {
        let regressions = counted(diff.regressions.len() as u64, "regression");
        lines.push(format!("{regressions}: {}", diff.regressions.join(", ")));
    } else if lines.is_empty() && !diff.uncertain.is_empty() {
        let names = diff.uncertain.join(", ");
        lines
            .push(format!("passed, but uncertain about {names}; more runs a side would settle it"));
    }
    lines.into_iter().map(|line| format!("--fail-above {limit}: {line}")).collect()
}

fn text(diff: &Diff, all: bool, page: &mut Page) -> io::Result<()> {
    let side = |traces: &[String]| match traces {
        [only] => only.clone(),
        _ => format!("{} and {}", traces[0], counted(traces.len() as u64 - 1, "more run")),
    };
    page.line(
        Style::bold,
        "",
        &format!("From {} to {}", side(&diff.old_traces), side(&diff.new_traces)),
    )?;
    diff.notes.iter().try_for_each(|note| page.line(Style::plain, "note: ", note))?;

    let mut variants: Vec<_> = diff.kernels.iter().flat_map(|kernel| &kernel.variants).collect();
    variants.sort_by_key(|row| Reverse(row.moved_ns()));
    // The variants of a kernel may each grow too little, and yet too much together.
    let only_together =
        |kernel: &&Row| kernel.regression && !kernel.variants.iter().any(|row| row.regression);
    variants.extend(diff.kernels.iter().filter(only_together));
    let ranges =
        diff.ranges.iter().flat_map(|range| [range].into_iter().chain(range.device.as_deref()));
    let mut tables = [
        table("Kernels", variants, all, Some("launches")),
        table("Transfers", diff.transfers.iter().collect(), all, None),
        table("Calls", diff.calls.iter().collect(), all, None),
        table("Ranges", ranges.collect(), all, None),
        whole_run(diff, all),
    ];
    let footnotes = legend(diff, &tables);
    tables[tables.len() - 1].footnotes = footnotes;
    page.aligned(&tables)
}

fn is_news(row: &Row) -> bool {
    row.verdict != Verdict::Same || row.regression || row.shapes.iter().any(is_news)
}

/// `things` is the plural for what the rows count, if it has one.
fn table(title: &str, mut rows: Vec<&Row>, all: bool, things: Option<&str>) -> Table {
    rows.sort_by_key(|row| (!row.regression, !is_news(row)));
    let regressions = rows.iter().filter(|row| row.regression).count();
    let news = rows.iter().filter(|row| is_news(row)).count();
    let shown =
        if all { rows.len() } else { (news + MOST_UNCHANGED).min(MOST_ROWS).max(regressions) };
    let mut table = empty_table(title);
    for row in rows.iter().take(shown) {
        table.rows.push(cells(row.name.clone(), row, things));
        let mut shapes: Vec<_> = row.shapes.iter().filter(|shape| all || is_news(shape)).collect();
        shapes.sort_by_key(|shape| !shape.regression);
        let most = if row.shapes.len() < 2 {
            0
        } else if all {
            usize::MAX
        } else {
            MOST_SHAPES
        };
        table
            .rows
            .extend(shapes.iter().take(most).map(|shape| cells(shape_name(shape), shape, things)));
        if let Some(old) = &row.old_name {
            table.footnotes.push(format!("{} is compared with {old}", row.name));
        }
    }
    table.footnotes.extend(crate::blocks::more(rows.len().saturating_sub(shown)));
    table
}

fn empty_table(title: &str) -> Table {
    Table { words: vec![COLUMNS.len()], ..Table::new(&[&[title], &COLUMNS[..]].concat()) }
}

fn shape_name(row: &Row) -> String {
    let global = row.shape.global.map(labels::size);
    let local = row.shape.local.map(|local| format!("/{}", labels::size(local)));
    let direction = row.shape.direction.map(|direction| direction.name().to_owned());
    let name: String = [global, local, direction].into_iter().flatten().collect();
    format!("  {}", if name.is_empty() { "others" } else { &name })
}

fn whole_run(diff: &Diff, all: bool) -> Table {
    let mut table = empty_table("Whole run");
    let mut add = |name: String, row: &Row, has_count: bool| {
        let mut cells = cells(name, row, Some("commands"));
        cells[2].clear();
        if !has_count {
            cells[1].clear();
        }
        table.rows.push(cells);
    };
    add(diff.time.name.clone(), &diff.time, false);
    add(diff.device.name.clone(), &diff.device, true);
    let least_ns = if all {
        0.0
    } else {
        LEAST_IDLE_SHARE * diff.time.old.total_ns.max(diff.time.new.total_ns) as f64
    };
    let matters = |row: &Row| row.old.total_ns.max(row.new.total_ns) as f64 > least_ns;
    if matters(&diff.compilation) {
        add(diff.compilation.name.clone(), &diff.compilation, false);
    }
    for idle in diff.idle.iter().filter(|idle| matters(&idle.row)) {
        add(format!("idle: {}", idle.row.name), &idle.row, false);
    }
    table.rows.push(memory(&diff.memory));
    table
}

fn memory(memory: &Memory) -> Vec<String> {
    let verdict = match memory.new_peak_bytes.cmp(&memory.old_peak_bytes) {
        Ordering::Greater => "more",
        Ordering::Equal => "same",
        Ordering::Less => "less",
    };
    vec![
        "peak memory".into(),
        String::new(),
        String::new(),
        from_to(bytes(memory.old_peak_bytes), bytes(memory.new_peak_bytes)),
        or_dash(memory.change_percent, signed),
        marked(verdict.into(), memory.regression),
    ]
}

fn cells(name: String, row: &Row, things: Option<&str>) -> Vec<String> {
    let time = |ns: fn(&Side) -> Option<u64>| {
        let side = |side: &Side| or_dash(ns(side), |ns| about(side.estimated, duration(ns)));
        from_to(side(&row.old), side(&row.new))
    };
    vec![
        name,
        from_to(count(row.old.count), count(row.new.count)),
        time(|side| side.mean_ns),
        time(|side| (side.total_ns > 0).then_some(side.total_ns)),
        or_dash(row.change_percent, |change| {
            about(row.old.estimated || row.new.estimated, signed(change))
        }),
        marked(verdict(row, things), row.regression),
    ]
}

fn verdict(row: &Row, things: Option<&str>) -> String {
    let each = match row.each.verdict {
        Verdict::Slower => "each slower",
        Verdict::Faster => "each faster",
        Verdict::Uncertain => "each uncertain",
        _ => "each as long",
    };
    let is_large = row.change_percent.is_some_and(|change| change.abs() >= 10.0);
    match (row.verdict, things) {
        (Verdict::MoreOften, Some(things)) => format!("more {things}, {each}"),
        (Verdict::LessOften, Some(things)) => format!("fewer {things}, {each}"),
        (Verdict::MoreOften, None) => format!("more often, {each}"),
        (Verdict::LessOften, None) => format!("less often, {each}"),
        (Verdict::Same, _) if row.shapes.iter().any(|shape| shape.regression) => {
            "a shape is slower".into()
        }
        (Verdict::Same, _) if row.change_percent.is_none() || row.moved_ns() == 0 => "same".into(),
        (Verdict::Same, _) if is_large => "negligible".into(),
        (Verdict::Same, _) => "noise".into(),
        (Verdict::Slower, _) if row.each.slow_tail => "slow tail".into(),
        (Verdict::Slower, _) => "slower".into(),
        (Verdict::Faster, _) => "faster".into(),
        (Verdict::Uncertain, _) => "uncertain".into(),
        (Verdict::Compiling, _) => "compiling".into(),
        (Verdict::Added, _) => "added".into(),
        (Verdict::Removed, _) => "removed".into(),
    }
}

/// Explains the verdicts that the tables use, where the word alone is not enough.
fn legend(diff: &Diff, tables: &[Table]) -> Vec<String> {
    let has_several = diff.old_traces.len() > 1 || diff.new_traces.len() > 1;
    let uncertain = match has_several {
        true => {
            "large, but runs of one side differ as much. Record more runs, by turns, on a quiet machine."
        }
        false => {
            "large, but one run a side cannot rule out noise. Record five of each, by turns, and give them \
             to --old and --new."
        }
    };
    let meanings = [
        ("uncertain", uncertain),
        ("slow tail", "most launches are as fast as before, and the others much slower."),
        ("compiling", "the difference is time that the driver took to compile."),
        ("negligible", "under 1% of the table's time, or too short to measure well."),
        ("noise", "small, and no more than two runs of one program differ."),
    ];
    let verdicts = || tables.iter().flat_map(|table| &table.rows).filter_map(|row| row.last());
    let used = meanings.iter().filter(|(word, _)| verdicts().any(|verdict| verdict.contains(word)));
    let mut lines: Vec<_> = used.map(|(word, meaning)| format!("{word}: {meaning}")).collect();
    if has_several {
        lines.insert(0, "Each figure is that of the side's run in which it was lowest.".into());
    }
    lines
}

/// Both figures, or one if they read alike.
fn from_to(old: String, new: String) -> String {
    if old == new { new } else { format!("{old} → {new}") }
}

fn signed(percent: f64) -> String {
    if percent.abs() < 99.95 { format!("{percent:+.1}%") } else { format!("{percent:+.0}%") }
}

fn marked(verdict: String, regression: bool) -> String {
    if regression { format!("{verdict}: REGRESSION") } else { verdict }
}
