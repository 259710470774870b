//! A comparison of runs, for a terminal or as JSON.

use crate::blocks::{Table, about, or_dash};
use crate::labels;
use crate::text::Page;
use clap::ValueEnum;
use clprof_analysis::diff::{Diff, IdleRow, Memory, Row, Side, Verdict, WholeRun};
use clprof_analysis::timeline::Cause;
use clprof_terminal::Style;
use clprof_text::{bytes, count, counted, duration};
use std::cmp::{Ordering, Reverse};
use std::io::{self, Write};

/// Besides the rows that changed, this many of the longest are shown.
const MOST_UNCHANGED: usize = 3;

/// The most rows of a table, and the most shapes of one row, that are shown without being regressions.
const MOST_ROWS: usize = 15;
const MOST_SHAPES: usize = 3;

/// An unchanged row with a smaller share of its table's time is shown only on request, and so is a
/// part of the run's time with a smaller share of that.
const LEAST_SHARE: f64 = 0.01;

/// It marks a time that includes launches which a compilation held up.
const HELD_UP: &str = "*";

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
    let layout = Layout { all, has_totals: diff.whole_run.is_some() };
    let mut tables = [
        layout.table("Kernels", variants, Some("launches")),
        layout.table("Transfers", diff.transfers.iter().collect(), None),
        layout.table("Calls", diff.calls.iter().collect(), None),
        layout.table("Ranges", ranges.collect(), None),
        layout.whole_run(diff),
    ];
    let footnotes = legend(diff, &tables);
    tables[tables.len() - 1].footnotes = footnotes;
    page.aligned(&tables)
}

fn is_news(row: &Row) -> bool {
    row.verdict != Verdict::Same || row.regression || row.shapes.iter().any(is_news)
}

fn longer_ns(row: &Row) -> f64 {
    row.old.total_ns.max(row.new.total_ns) as f64
}

#[derive(Clone, Copy)]
struct Layout {
    /// Whether every row is wanted.
    all: bool,
    /// Whether counts and totals can be compared. If not, a change is that of the time per launch.
    has_totals: bool,
}

impl Layout {
    /// `things` is the plural for what the rows count, if it has one.
    fn table(self, title: &str, rows: Vec<&Row>, things: Option<&str>) -> Table {
        let (all_rows, least_ns) =
            (rows.len(), LEAST_SHARE * rows.iter().copied().map(longer_ns).sum::<f64>());
        let (mut rows, mut unchanged): (Vec<_>, Vec<_>) =
            rows.into_iter().partition(|row| is_news(row));
        rows.sort_by_key(|row| !row.regression);
        unchanged.sort_by(|a, b| longer_ns(b).total_cmp(&longer_ns(a)));
        if self.all {
            rows.extend(unchanged);
        } else {
            rows.extend(
                unchanged.into_iter().take(MOST_UNCHANGED).filter(|row| longer_ns(row) >= least_ns),
            );
            rows.truncate(MOST_ROWS.max(rows.iter().filter(|row| row.regression).count()));
        }
        let mut table = empty_table(title);
        for row in &rows {
            table.rows.push(self.cells(row.name.clone(), row, things));
            let shapes = self.shapes(row).into_iter();
            table.rows.extend(shapes.map(|shape| self.cells(shape_name(shape), shape, things)));
            if let Some(old) = &row.old_name {
                table.footnotes.push(format!("{} is compared with {old}", row.name));
            }
        }
        table.footnotes.extend(crate::blocks::more(all_rows - rows.len()));
        table
    }

    /// The shapes that get a line under their row. An only shape would just repeat it.
    fn shapes(self, row: &Row) -> Vec<&Row> {
        let wanted = |shape: &&Row| row.shapes.len() > 1 && (self.all || is_news(shape));
        let mut shapes: Vec<_> = row.shapes.iter().filter(wanted).collect();
        shapes.sort_by_key(|shape| !shape.regression);
        shapes.truncate(if self.all { usize::MAX } else { MOST_SHAPES });
        shapes
    }

    fn whole_run(self, diff: &Diff) -> Table {
        let mut table = empty_table("Whole run");
        if let Some(WholeRun { time, compilation, time_without_compilation, idle }) =
            &diff.whole_run
        {
            let matters = |row: &Row| {
                longer_ns(row) > if self.all { 0.0 } else { LEAST_SHARE * longer_ns(time) }
            };
            let shows_compilation = matters(compilation);
            let (name, regression) = (time.name.clone(), time.regression && !shows_compilation);
            table.rows.push(self.total(
                name,
                &Row { regression, ..time.clone() },
                ["longer", "shorter"],
            ));
            if shows_compilation {
                table.rows.push(self.total(
                    "  compilation".into(),
                    compilation,
                    ["longer", "shorter"],
                ));
                table.rows.push(self.total(
                    "  the rest".into(),
                    time_without_compilation,
                    ["longer", "shorter"],
                ));
            }
            let mut device = self.cells(diff.device.name.clone(), &diff.device, Some("commands"));
            device[2].clear();
            table.rows.push(device);
            // The row of compilation already says what these two causes would.
            let is_wanted = |idle: &&IdleRow| {
                matters(&idle.row)
                    && (self.all || !matches!(idle.cause, Cause::Building | Cause::Compiling))
            };
            let row = |idle: &IdleRow| {
                self.total(format!("idle: {}", idle.row.name), &idle.row, ["more", "less"])
            };
            table.rows.extend(idle.iter().filter(is_wanted).map(row));
        }
        table.rows.push(memory(&diff.memory));
        table
    }

    /// The cells of a time that each run has once, with the words for its growth and its fall.
    fn total(self, name: String, row: &Row, [grew, fell]: [&str; 2]) -> Vec<String> {
        let mut cells = self.cells(name, row, None);
        cells[1..=2].fill(String::new());
        match row.verdict {
            Verdict::Slower | Verdict::Added => cells[5] = marked(grew.into(), row.regression),
            Verdict::Faster | Verdict::Removed => cells[5] = fell.into(),
            _ => {}
        }
        cells
    }

    fn cells(self, name: String, row: &Row, things: Option<&str>) -> Vec<String> {
        let time = |ns: fn(&Side) -> Option<u64>| {
            let side = |side: &Side| {
                let mark = if side.held_up > 0 { HELD_UP } else { "" };
                or_dash(ns(side), |ns| format!("{mark}{}", about(side.estimated, duration(ns))))
            };
            from_to(side(&row.old), side(&row.new))
        };
        let if_totals = |cell| if self.has_totals { cell } else { "-".to_owned() };
        let change = if self.has_totals { row.change_percent } else { row.each.change_percent };
        vec![
            name,
            if_totals(from_to(count(row.old.count), count(row.new.count))),
            time(|side| side.mean_ns),
            if_totals(time(|side| (side.total_ns > 0).then_some(side.total_ns))),
            or_dash(change, |change| about(row.old.estimated || row.new.estimated, signed(change))),
            marked(verdict(row, change, things), row.regression),
        ]
    }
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

fn is_large(change_percent: f64) -> bool {
    change_percent.abs() >= 10.0
}

fn verdict(row: &Row, change_percent: Option<f64>, things: Option<&str>) -> String {
    let each = match row.each.verdict {
        Verdict::Slower => ", each slower",
        Verdict::Faster => ", each faster",
        Verdict::Uncertain => ", each uncertain",
        // A large change that is too little time to judge allows no claim either way.
        _ if row.each.change_percent.is_none_or(is_large) => "",
        _ => ", each as long",
    };
    let certain = row.certain_percent.unwrap_or(f64::MIN);
    match (row.verdict, things) {
        (Verdict::MoreOften, Some(things)) => format!("more {things}{each}"),
        (Verdict::LessOften, Some(things)) => format!("fewer {things}{each}"),
        (Verdict::MoreOften, None) => format!("more often{each}"),
        (Verdict::LessOften, None) => format!("less often{each}"),
        (Verdict::Same, _) if row.shapes.iter().any(|shape| shape.regression) => {
            "a shape is slower".into()
        }
        (Verdict::Same, _) if change_percent.is_none_or(|change| change.abs() < 0.05) => {
            "same".into()
        }
        (Verdict::Same, _) if change_percent.is_some_and(is_large) => "negligible".into(),
        (Verdict::Same, _) => "noise".into(),
        (Verdict::Slower, _) if row.each.slow_tail => "slow tail".into(),
        // The totals that are shown hold more noise than the launches on which the verdict rests.
        (Verdict::Slower, _) if Some(certain - 1.0) > change_percent => {
            format!("slower by {certain:.0}%")
        }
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
        (
            "slower by",
            "noise hides it in the totals, but not in the fastest or the typical launches.",
        ),
        ("slow tail", "most launches are as fast as before, and the others much slower."),
        ("compiling", "most of the difference is time that the driver took to compile."),
        ("negligible", "under 1% of the table's time, or too short to measure well."),
        ("noise", "small enough to be the usual difference between two runs."),
    ];
    let verdicts = || tables.iter().flat_map(|table| &table.rows).filter_map(|row| row.last());
    let used = meanings.iter().filter(|(word, _)| verdicts().any(|verdict| verdict.contains(word)));
    let mut lines: Vec<_> = used.map(|(word, meaning)| format!("{word}: {meaning}")).collect();
    if diff.device.old.held_up > 0 || diff.device.new.held_up > 0 {
        lines.push(format!(
            "{HELD_UP} includes launches that a compilation held up. The verdict leaves them out."
        ));
    }
    if has_several {
        lines.insert(0, "Each row shows the median run of each side.".into());
    }
    lines
}

/// Both figures, or one if they read alike. A unit that they share is written once.
fn from_to(old: String, new: String) -> String {
    match (old.split_once(' '), new.split_once(' ')) {
        _ if old == new => new,
        (Some((number, unit)), Some((_, new_unit))) if unit == new_unit => {
            format!("{number} → {new}")
        }
        _ => format!("{old} → {new}"),
    }
}

fn signed(percent: f64) -> String {
    if percent.abs() < 99.95 { format!("{percent:+.1}%") } else { format!("{percent:+.0}%") }
}

fn marked(verdict: String, regression: bool) -> String {
    if regression { format!("{verdict}: REGRESSION") } else { verdict }
}
