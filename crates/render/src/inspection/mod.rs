//! The result of `clprof inspect`, for a terminal and as a page.

mod counters;
mod excerpt;
pub mod html;
pub mod text;

use crate::blocks::Table;
use clprof_inspection::{Inspection, Line};
use clprof_text::percent;

/// Such as `launch 1, global 1024x768, local 16x16`.
fn describe_launch(inspection: &Inspection) -> String {
    let size = |size: &[u64]| size.iter().map(u64::to_string).collect::<Vec<_>>().join("x");
    let local = inspection.local.as_deref().map_or("auto".to_owned(), size);
    format!("launch {}, global {}, local {local}", inspection.dispatch, size(&inspection.global))
}

/// The hottest instructions that have no line. It is empty unless they take much of the time.
fn lineless_instructions(inspection: &Inspection) -> Table {
    const MUCH: f64 = 0.25;
    const NOTABLE: f64 = 0.02;
    const MOST: usize = 10;
    let functions = inspection.unattributed.iter().filter(|function| function.share >= MUCH);
    let mut all: Vec<_> = functions
        .flat_map(|it| it.assembly.iter().map(|instruction| (&it.function, instruction)))
        .collect();
    all.retain(|(_, instruction)| instruction.share >= NOTABLE);
    all.sort_by(|a, b| b.1.share.total_cmp(&a.1.share));
    let rows = all.iter().take(MOST).map(|(function, it)| {
        vec![it.text.clone(), percent(it.share), format!("{function}+{:#x}", it.address)]
    });
    Table {
        rows: rows.collect(),
        words: vec![2],
        ..Table::new(&["Instructions without a line", "Share", "At"])
    }
}

/// A share for a column. One that would round to zero is left blank, so that the rest stand out.
fn share(share: f64) -> String {
    if share < 0.0005 { String::new() } else { percent(share) }
}

/// A line's share with its calls, if that tells more than its own does.
fn share_with_calls(line: &Line) -> Option<f64> {
    Some(line.total_share).filter(|total| total - line.share >= 0.001)
}
