//! The text of `clprof tune`.

use super::{local_size, notes, size, speedup, time};
use crate::statistics::Change;
use crate::trial::Verdict;
use crate::tune::{Candidate, Report};
use clprof_terminal::{Style, Table};
use clprof_text::{count, counted};
use std::io::{self, Write};

/// Writes the finalists or all candidates, what became of the others, and the change to make.
pub fn write(report: &Report, all: bool, out: &mut dyn Write, style: Style) -> io::Result<()> {
    let original = &report.original;
    writeln!(
        out,
        "{}\n",
        style.bold(style.wrap("", &format!("{} on {}", report.kernel, report.device)))
    )?;
    table(report, all).write(out, style)?;

    let mut tally = format!("Tried {}", counted(report.candidates.len() as u64, "candidate"));
    if report.untried > 0 {
        tally += &format!("; a larger --budget would reach up to {} more", count(report.untried));
    }
    writeln!(out, "\n{}", style.wrap("", &(tally + ".")))?;
    let fates = [
        (Verdict::Wrong, "gave other outputs"),
        (Verdict::Failed, "failed"),
        (Verdict::Timeout, "took too long"),
    ];
    for (verdict, fate) in fates {
        let rejected: Vec<_> =
            report.candidates.iter().filter(|it| it.verdict == verdict).collect();
        if let Some(first) = rejected.first() {
            let example = format!("local size {} {}", local_size(&first.local), first.options);
            let reason = first
                .reason
                .as_deref()
                .unwrap_or_default()
                .lines()
                .take(2)
                .collect::<Vec<_>>()
                .join(": ");
            let line = format!(
                "{} {fate}, such as {}: {reason}",
                count(rejected.len() as u64),
                example.trim_end()
            );
            writeln!(out, "{}", style.wrap("  ", &line))?;
        }
    }
    writeln!(out)?;
    match &report.speedup {
        Some(gain) if gain.verdict == Change::Faster => {
            writeln!(
                out,
                "{}",
                style
                    .green(style.wrap("", &format!("The best is {}. To get that:", speedup(gain))))
            )?;
            changes(original, &report.best)
                .iter()
                .try_for_each(|it| writeln!(out, "{}", style.wrap("  ", it)))?;
        }
        Some(rival) => {
            let text = format!(
                "Keep the launch as it is: the best other candidate is {}.",
                speedup(rival)
            );
            writeln!(out, "{}", style.bold(style.wrap("", &text)))?;
        }
        None => writeln!(
            out,
            "{}",
            style.bold("Keep the launch as it is: no other candidate gave its outputs.")
        )?,
    }
    notes(&report.notes, out, style)
}

/// The candidates, without the columns in which they are all alike.
fn table(report: &Report, all: bool) -> Table {
    let original = &report.original;
    let differs = |differs: &dyn Fn(&Candidate) -> bool| report.candidates.iter().any(differs);
    let (has_options, has_global) =
        (differs(&|it| !it.options.is_empty()), differs(&|it| it.global != original.global));
    let shown = |cells: [String; 6]| {
        let columns = cells.into_iter().zip([true, has_options, has_global, true, true, true]);
        columns.filter_map(|(cell, is_shown)| is_shown.then_some(cell))
    };
    let table = Table::new(shown(
        ["", "Options", "Global", "Local", "Launches", "Median"].map(String::from),
    ));
    let mut table = if has_options { table.left(1) } else { table };
    let is_original = |it: &Candidate| {
        (&it.options, &it.global, &it.local)
            == (&original.options, &original.global, &original.local)
    };
    for (rank, it) in report.candidates.iter().enumerate() {
        let standing = match it.verdict {
            _ if is_original(it) => "Original",
            Verdict::Ok if rank == 0 => "Best",
            Verdict::Ok if it.is_finalist => "Finalist",
            Verdict::Ok => "Screened",
            Verdict::Wrong => "Wrong",
            Verdict::Failed => "Failed",
            Verdict::Timeout => "Timeout",
        };
        if all || rank == 0 || it.verdict == Verdict::Ok && it.is_finalist || is_original(it) {
            let (global, local) = (size(&it.global), local_size(&it.local));
            table.row(shown([
                standing.into(),
                it.options.clone(),
                global,
                local,
                count(it.launches),
                time(it.median_ns),
            ]));
        }
    }
    table
}

fn changes(original: &Candidate, best: &Candidate) -> Vec<String> {
    let mut changes = Vec::new();
    if !best.options.is_empty() {
        let replacing = if best.options.contains("-D") {
            ", in place of any other definition of those macros"
        } else {
            ""
        };
        changes.push(format!("build with {}{replacing}", best.options));
    }
    if best.global != original.global {
        changes.push(format!(
            "launch with the global size {} in place of {}",
            size(&best.global),
            size(&original.global)
        ));
    }
    if best.local != original.local {
        let [new, old] =
            [best, original].map(|it| it.local.as_deref().map_or("NULL".to_owned(), size));
        changes.push(format!("launch with the local size {new} in place of {old}"));
    }
    if best.local_memory_scale > 1 {
        changes.push(format!(
            "make each local memory argument {} times as large",
            best.local_memory_scale
        ));
    }
    changes
}
