//! The text of `clprof replay`.

use super::{local_size, notes, size, speedup, time};
use crate::describe::{argument, difference, magnitude};
use crate::replay::{Outcome, Report};
use clprof_terminal::{Style, Table};
use clprof_text::{count, counted};
use std::io::{self, Write};

/// Writes the times, the verdict on the outputs, and the notes.
pub fn write(report: &Report, out: &mut dyn Write, style: Style) -> io::Result<()> {
    let outcome = &report.outcome;
    let title = format!("{}, launch {}, on {}", report.kernel, report.dispatch, outcome.device);
    writeln!(out, "{}", style.bold(style.wrap("", &title)))?;
    let other_device =
        report.original.as_ref().filter(|original| original.device != outcome.device);
    if let Some(original) = other_device {
        writeln!(
            out,
            "{}",
            style.wrap("", &format!("against the original on {}", original.device))
        )?;
    }
    writeln!(out)?;

    let mut table =
        Table::new(["", "Global", "Local", "Launches", "Median", "Min", "5%", "95%", "Max"]);
    let mut row = |name: &str, Outcome { global, local, times, .. }: &Outcome| {
        let shape = [name.to_owned(), size(global), local_size(local), count(times.launches)];
        let times = [times.median_ns, times.min_ns, times.p05_ns, times.p95_ns, times.max_ns];
        table.row(shape.into_iter().chain(times.map(time)));
    };
    let (label, subject) = match (report.via_cuda, &report.original) {
        (true, _) => ("Through CUDA", "The run through CUDA"),
        (false, Some(_)) => ("Changed", "The change"),
        (false, None) => ("Replay", "The replay"),
    };
    match &report.original {
        Some(original) => {
            [("Original", original), (label, outcome)].into_iter().for_each(|it| row(it.0, it.1))
        }
        None => row(label, outcome),
    }
    if report.captured_ns.is_some()
        && report.original.as_ref().unwrap_or(outcome).device == report.captured_device
    {
        table.row(["In the program", "", "", "1", &time(report.captured_ns)]);
    }
    table.write(out, style)?;
    writeln!(out)?;

    if let Some(original) = report.original.as_ref().filter(|original| !original.matches) {
        verdict("The original", original, out, style)?;
    }
    verdict(subject, outcome, out, style)?;
    if let Some(it) = &report.speedup {
        let caveat = if outcome.matches { "" } else { ", but for other outputs" };
        writeln!(
            out,
            "{}",
            style.bold(style.wrap("", &format!("It is {}{caveat}.", speedup(it))))
        )?;
    }
    notes(&report.notes, out, style)
}

fn verdict(subject: &str, outcome: &Outcome, out: &mut dyn Write, style: Style) -> io::Result<()> {
    if let Some(failure) = &outcome.failure {
        let (first, log) = failure.split_once('\n').unwrap_or((failure, ""));
        writeln!(out, "{}", style.red(style.wrap("", &format!("{subject} failed: {first}"))))?;
        return log.lines().try_for_each(|line| writeln!(out, "{}", style.wrap("  ", line)));
    }
    let runs = counted(outcome.checked, "run");
    let headline = match outcome.differences.iter().any(|it| it.varies) {
        _ if outcome.matches && outcome.tolerated.is_empty() => style
            .green(format!("{subject} matches the captured outputs bit for bit ({runs} checked).")),
        _ if outcome.matches => style.green(format!(
            "{subject} matches the captured outputs within the tolerance ({runs} checked)."
        )),
        true => style.yellow(style.wrap(
            "",
            &format!(
                "{subject} differs from itself between runs, which atomics, races and reads of \
             uninitialised memory cause. Oclgrind can tell which; see 'clprof replay --help'."
            ),
        )),
        false => style.red(format!(
            "{subject} differs from the captured outputs, in the same way in {runs}."
        )),
    };
    writeln!(out, "{headline}")?;
    for it in &outcome.differences {
        let mut line = difference(it);
        if it.reordered {
            line += ". It holds the same values in another order";
        } else if it.passes_as_float {
            line += &format!(
                ". If it holds floats, they are within the tolerance: add --type {}=float",
                it.argument
            );
        }
        writeln!(out, "{}", style.wrap("  ", &line))?;
    }
    for it in &outcome.tolerated {
        let varying = if it.varies { ", and from run to run" } else { "" };
        let line = format!(
            "{} differs within the tolerance, by {}{varying}",
            argument(it),
            magnitude(it.largest_difference)
        );
        writeln!(out, "{}", style.wrap("  ", &line))?;
    }
    Ok(())
}
