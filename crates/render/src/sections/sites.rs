//! The lines of the program that cost the most.

use crate::blocks::{Block, Table, about, blocks, more, or_dash};
use crate::labels;
use crate::markup::{Text, footnotes};
use crate::{Detail, plots};
use clprof_analysis::Report;
use clprof_analysis::sites::{Costs, HostLine, SiteRow};
use clprof_text::{bytes, count, duration};
use maud::{Markup, html};
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

/// The page lists this many lines of source for each row that a table may have.
const LINES_PER_ROW: usize = 4;

/// Whoever has asked for sites wants to see some, even in a summary that is short of room.
const FEWEST_ROWS: usize = 4;

/// A column of costs. A table leaves out those in which no row has a figure.
struct Column {
    heading: &'static str,
    value: fn(&Costs) -> u64,
    unit: fn(u64) -> String,
}

const DEVICE: &str = "Device";
const COLUMNS: [Column; 8] = [
    Column { heading: "Launches", value: |costs| costs.launches, unit: count },
    Column { heading: DEVICE, value: |costs| costs.device_ns, unit: duration },
    Column { heading: "Blocked", value: |costs| costs.blocked_ns, unit: duration },
    Column { heading: "Building", value: |costs| costs.build_ns, unit: duration },
    Column { heading: "Device idle", value: |costs| costs.idle_ns, unit: duration },
    Column { heading: "Moved", value: |costs| costs.transfer_bytes, unit: bytes },
    Column { heading: "At peak", value: |costs| costs.peak_bytes, unit: bytes },
    Column { heading: "Allocated", value: |costs| costs.allocated_bytes, unit: bytes },
];

impl Column {
    fn used_by<'a>(costs: impl Iterator<Item = &'a Costs> + Clone) -> Vec<&'static Self> {
        COLUMNS
            .iter()
            .filter(|column| costs.clone().any(|costs| (column.value)(costs) > 0))
            .collect()
    }

    fn cell(&self, costs: &Costs) -> String {
        let figure = |value| about(costs.estimated && self.heading == DEVICE, (self.unit)(value));
        or_dash(Some((self.value)(costs)).filter(|&value| value > 0), figure)
    }
}

fn rows_shown(detail: Detail) -> usize {
    if detail.brief { detail.rows.max(FEWEST_ROWS) } else { detail.rows }
}

pub fn sites(report: &Report, detail: Detail) -> Vec<Block> {
    let (rows, most) = (&report.sites.sites, rows_shown(detail));
    let columns = Column::used_by(rows.iter().take(most).map(|row| &row.costs));
    let headings: Vec<_> =
        ["Sites"].into_iter().chain(columns.iter().map(|column| column.heading)).collect();
    let table = Table { optional: &["Building", "At peak"], ..Table::new(&headings) };
    let cells = |row: &SiteRow| {
        [labels::site(&row.site)]
            .into_iter()
            .chain(columns.iter().map(|column| column.cell(&row.costs)))
            .collect()
    };
    blocks([table.fill(rows, most, cells)])
}

pub fn host_samples(report: &Report, detail: Detail) -> Vec<Block> {
    let lines = &report.sites.host_samples;
    let table = Table {
        words: vec![1],
        optional: &["Mostly in"],
        ..Table::new(&["Host, while the device was idle", "Mostly in", "Time", "Asleep"])
    };
    let cells = |line: &HostLine| {
        vec![
            labels::site(&line.site),
            or_dash(line.callee.as_deref(), |callee| clprof_terminal::shorten(callee, 32)),
            about(true, duration(line.idle_ns)),
            or_dash((line.asleep_ns > 0).then_some(line.asleep_ns), |ns| {
                format!("{:.0}%", 100.0 * ns as f64 / line.idle_ns as f64)
            }),
        ]
    };
    blocks([table.fill(lines, rows_shown(detail.minor()), cells)])
}

pub fn flame_graphs(_: &Report, _: Detail) -> Vec<Block> {
    vec![Block::Picture(plots::flame::all)]
}

pub fn source_lines(_: &Report, _: Detail) -> Vec<Block> {
    vec![Block::Picture(listing)]
}

/// A line of the program's own code, with the costs of all stacks that pass through it.
#[derive(Default)]
struct Line<'a> {
    text: Option<&'a str>,
    costs: Costs,
}

fn listing(report: &Report, detail: Detail) -> Markup {
    let mut lines = BTreeMap::<(&str, u32), Line>::new();
    for row in &report.sites.stacks {
        // A line that recursion passes several times is charged once.
        let mut charged = BTreeSet::new();
        for frame in row.frames.iter().filter(|frame| frame.is_own()) {
            if let Some(place) =
                frame.file.as_deref().zip(frame.line).filter(|&place| charged.insert(place))
            {
                let line = lines.entry(place).or_default();
                line.text = line.text.or(frame.text.as_deref());
                line.costs.add(&row.costs);
            }
        }
    }
    let mut lines: Vec<_> = lines.into_iter().collect();
    let columns = Column::used_by(lines.iter().map(|line| &line.1.costs));
    let most: Vec<_> = columns
        .iter()
        .map(|column| lines.iter().map(|line| (column.value)(&line.1.costs)).max().unwrap_or(0))
        .collect();
    // How near each figure of a line comes to the largest of its column, in percent.
    let heat = |costs: &Costs, column: usize| {
        ((columns[column].value)(costs) as f64 * 100.0 / most[column] as f64) as u32
    };
    let all = lines.len();
    lines.sort_by_key(|line| {
        Reverse((0..columns.len()).map(|column| heat(&line.1.costs, column)).max())
    });
    lines.truncate(detail.rows.saturating_mul(LINES_PER_ROW));
    lines.sort_by_key(|line| line.0);
    let notes = ["Each line includes the costs of what it calls.".to_owned()]
        .into_iter()
        .chain(more(all - lines.len()));
    html! {
        @if !lines.is_empty() {
            div.scroll {
                table.lines {
                    @for of_file in lines.chunk_by(|a, b| a.0.0 == b.0.0) {
                        tr {
                            th.name colspan="2" { (Text(&labels::path(of_file[0].0.0))) }
                            @for column in &columns { th { (column.heading) } }
                        }
                        @for ((_, number), line) in of_file {
                            @let text = line.text.unwrap_or_default().replace('\t', "    ");
                            tr {
                                td.numbers { (number) }
                                td.name title=(Text(text.trim_start())) { (Text(&text)) }
                                @for (index, column) in columns.iter().enumerate() {
                                    td.heat style={ "--heat:" (heat(&line.costs, index)) "%" } { (column.cell(&line.costs)) }
                                }
                            }
                            "\n"
                        }
                    }
                }
            }
            (footnotes(&Vec::from_iter(notes)))
        }
    }
}
