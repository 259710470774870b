//! Folded stacks: a line for each, with its frames from the outermost in and then its weight.

use crate::flame::{Weight, paths};
use clprof_analysis::Report;
use clprof_text::printable;
use std::io::{self, Write};

/// Writes the stacks that have any weight, and says whether there were any.
pub fn write(report: &Report, weight: Weight, out: &mut dyn Write) -> io::Result<bool> {
    let rows = &report.sites.stacks;
    if !rows.iter().any(|row| !row.frames.is_empty() && weight.of(&row.costs) > 0) {
        return Ok(false);
    }
    for (path, weight) in paths(rows, weight) {
        // A semicolon in a name would begin another frame.
        let names: Vec<_> =
            path.iter().map(|step| printable(&step.name).replace(';', ",")).collect();
        writeln!(out, "{} {weight}", names.join(";"))?;
    }
    Ok(true)
}
