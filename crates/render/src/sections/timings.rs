//! Kernels, transfers, calls and ranges.

use crate::blocks::{Block, Table, about, blocks, or_dash};
use crate::labels::{label, launch_shape, source_anchor, total};
use crate::{Detail, Medium, plots};
use clprof_analysis::statistics::{Statistics, Total};
use clprof_analysis::tables::{Row, Sort};
use clprof_analysis::{Report, sum};
use clprof_text::{bytes, count, counted, duration, percent};

const FIGURES: [&str; 8] = ["Count", "Total", "Share", "Mean", "Min", "p50", "p99", "Max"];

/// The columns that a narrow terminal gives up for the sake of whole names, in this order.
const OPTIONAL: [&str; 4] = ["Min", "p99", "Source", "p50"];

/// A column between a table's names and its figures.
struct Column {
    heading: &'static str,
    /// The cell of one row, or of the line that sums up several.
    cell: fn(&[&Row]) -> String,
}

pub fn kernels(report: &Report, detail: Detail) -> Vec<Block> {
    let rows = report.sort.finest(&report.kernels);
    let shown = &rows[..shown_rows(&rows, detail)];
    let mut columns = Vec::new();
    // In HTML, the name links to the source.
    if detail.medium == Medium::Terminal && shown.iter().any(|row| row.program != shown[0].program)
    {
        columns
            .push(Column { heading: "Source", cell: |rows| only(rows, |row| row.program.clone()) });
    }
    if shown.iter().any(|row| usual_shape(row).is_some()) {
        let varies = |row: &&Row| {
            row.kernel
                .iter()
                .flat_map(|kernel| kernel.usual_shape)
                .any(|usual| usual.count < row.stats.count)
        };
        columns.push(Column {
            heading: if shown.iter().any(varies) { "Usual shape" } else { "Shape" },
            cell: |rows| only(rows, usual_shape),
        });
    }
    let mut table = timings(report, "Kernels", &columns, &rows, "kernel", detail);
    mark_held_up(&mut table, shown, report);
    table.links = shown.iter().map(|row| source_link(report, row)).collect();
    vec![table.into(), Block::Picture(plots::launches::by_number)]
}

/// Marks the totals that include a wait for the compiler, which the driver's times do not tell from work.
fn mark_held_up(table: &mut Table, shown: &[&Row], report: &Report) {
    let Some(column) = table.headings.iter().position(|heading| heading == "Total") else { return };
    let mut marked = Vec::new();
    for (cells, row) in table.rows.iter_mut().zip(shown) {
        let before = marked.len();
        marked.extend(row.held_up(&report.timeline.compilation));
        if marked.len() > before {
            cells[column].insert(0, '*');
        }
    }
    if !marked.is_empty() {
        table.footnotes.push(format!(
            "* Held up by a compilation: {}, whose {} include the wait for the compiler.",
            counted(sum(marked.iter().map(|held| held.count)), "launch"),
            duration(sum(marked.iter().map(|held| held.total_ns)))
        ));
    }
}

pub fn transfers(report: &Report, detail: Detail) -> Vec<Block> {
    let total_ns = |rows: &[Row]| sum(rows.iter().map(|row| row.stats.total_ns));
    if detail.terse && total_ns(&report.transfers) < total_ns(&report.kernels) / 20 {
        return Vec::new();
    }
    let size = Column {
        heading: "Bytes",
        cell: |rows| bytes(sum(rows.iter().filter_map(|row| row.bytes))),
    };
    let rows = report.sort.finest(&report.transfers);
    blocks([timings(report, "Transfers", &[size], &rows, "transfer", detail.minor())])
}

pub fn calls(report: &Report, detail: Detail) -> Vec<Block> {
    if detail.terse {
        return Vec::new();
    }
    blocks([timings(
        report,
        "Calls",
        &[],
        &report.sort.finest(&report.calls),
        "call",
        detail.minor(),
    )])
}

/// How many rows to show. If only one would be left out, a brief report shows it, because saying so
/// would take a line too.
fn shown_rows(rows: &[&Row], detail: Detail) -> usize {
    if detail.brief && rows.len() == detail.rows + 1 {
        rows.len()
    } else {
        detail.rows.min(rows.len())
    }
}

/// A cell that makes sense for one row, and not for several together.
fn only(rows: &[&Row], cell: fn(&Row) -> Option<String>) -> String {
    if let [row] = rows { cell(row).unwrap_or_default() } else { String::new() }
}

/// None for a row whose label already has its shape.
fn usual_shape(row: &Row) -> Option<String> {
    let usual = row.kernel.as_ref()?.usual_shape.filter(|_| row.shape.global.is_none())?;
    Some(launch_shape(usual.global, usual.local))
}

/// Of a linked program's sources, the link leads to the one that mentions the kernel.
fn source_link(report: &Report, row: &Row) -> Option<String> {
    let (kernel, name) = (row.kernel.as_ref()?, row.mangled_name.as_ref().unwrap_or(&row.name));
    let sources = report.listings.shown.iter().map(|listing| &listing.source);
    let own = sources.filter(|source| kernel.sources.contains(&source.id));
    own.min_by_key(|source| !source.text.contains(name)).map(|source| source_anchor(source.id))
}

/// `colour` is a class of the style sheet.
fn timings(
    report: &Report,
    title: &str,
    columns: &[Column],
    rows: &[&Row],
    colour: &str,
    detail: Detail,
) -> Table {
    let headings = [title].into_iter().chain(columns.iter().map(|column| column.heading));
    let mut table = Table::new(&headings.chain(FIGURES).collect::<Vec<_>>());
    if !detail.all && !matches!(report.sort, Sort::Min | Sort::P50 | Sort::P99) {
        table.optional = &OPTIONAL;
    }
    let (shown, rest) = rows.split_at(shown_rows(rows, detail));
    // Every share depends on every total.
    let sampled = rows.iter().any(|row| row.stats.estimated);
    let summed = |label: String, rows: &[&Row]| {
        let mut cells = vec![label];
        cells.extend(columns.iter().map(|column| (column.cell)(rows)));
        cells.push(count(sum(rows.iter().map(|row| row.stats.count))));
        let timed = rows.iter().any(|row| row.stats.mean_ns.is_some()).then_some(rows);
        cells.push(or_dash(timed, |rows| {
            total(Total::of(rows.iter().map(|row| row.stats.total())))
        }));
        cells.push(or_dash(timed, |rows| {
            about(sampled, percent(rows.iter().map(|row| row.share).sum()))
        }));
        cells
    };
    for &row in shown {
        let Statistics { mean_ns, min_ns, p50_ns, p99_ns, max_ns, estimated, .. } = row.stats;
        let mut cells = summed(label(report, row), &[row]);
        cells.push(or_dash(mean_ns, |ns| about(estimated, duration(ns))));
        cells.extend([min_ns, p50_ns, p99_ns, max_ns].map(|ns| or_dash(ns, duration)));
        table.rows.push(cells);
    }
    if !rest.is_empty() {
        table.rows.push(summed(format!("({} more)", count(rest.len() as u64)), rest));
    }
    let all = sum(rows.iter().map(|row| row.stats.count));
    let timed = sum(rows.iter().map(|row| row.stats.timed));
    let of_all = format!("{} of {} were timed", count(timed), count(all));
    if sampled {
        table.footnotes.push(format!(
            "~ estimate, with its 95% interval: {of_all}. Min and Max are of those."
        ));
    } else if timed < all {
        table.footnotes.push(format!("{of_all}; the driver or --sample gave the others no times."));
    }
    if detail.medium == Medium::Html {
        table.pictures = plots::durations::histograms(shown.iter().map(|row| &row.stats), colour);
    }
    table
}

pub fn ranges(report: &Report, detail: Detail) -> Vec<Block> {
    let most = detail.rows;
    let headings = ["Ranges", "Count", "Host time", "Mean", "Max", "Commands", "Device time"];
    let mut table = Table::new(&headings).fill(&report.ranges, most, |range| {
        let (stats, inside) = (&range.stats, &range.inside);
        let at_least = if inside.untimed_commands > 0 { "≥" } else { "" };
        let commands = Some(inside.commands).filter(|&commands| commands > 0);
        vec![
            range.name.clone(),
            count(stats.count),
            or_dash(stats.mean_ns, |_| total(stats.total())),
            or_dash(stats.mean_ns, duration),
            or_dash(stats.max_ns, duration),
            or_dash(commands, count),
            or_dash(commands, |_| format!("{at_least}{}", duration(inside.device_ns))),
        ]
    });
    if report.ranges.iter().take(most).any(|range| range.inside.untimed_commands > 0) {
        table.footnotes.push("≥ leaves out the commands that were not timed.".into());
    }
    blocks([table])
}
