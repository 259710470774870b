//! The hottest lines of the kernels that `--inspect` replayed.

use crate::blocks::{Block, Entry, List, Table, Tone};
use crate::commands::inspect_command;
use crate::markup::Text;
use crate::source_text::cut;
use crate::{Detail, Medium};
use clprof_analysis::Report;
use clprof_analysis::inspections::Inspected;
use clprof_format::schema::{HotLine, InspectionFinding};
use clprof_text::{duration, percent};
use maud::{Markup, html};

/// How many of a kernel's lines a summary shows, and how much of each line's text.
const LINES: usize = 3;
const SOURCE_WIDTH: usize = 52;

pub fn section(report: &Report, detail: Detail) -> Vec<Block> {
    let all = &report.inspections;
    let lines = match detail.medium {
        Medium::Html => Block::Picture(listing),
        Medium::Terminal => table(all, detail).into(),
    };
    let verdicts = all.iter().filter_map(|it| verdict(it, detail));
    [lines].into_iter().chain(verdicts.chain(notes(all, detail)).map(Block::from)).collect()
}

/// A line's number, with its file unless that is a capture's only source.
fn place(line: &HotLine) -> String {
    match &*line.file {
        "program-0.cl" => line.line.to_string(),
        file => format!("{file}:{}", line.line),
    }
}

fn table(all: &[Inspected], detail: Detail) -> Table {
    let most = if detail.all { usize::MAX } else { LINES - usize::from(detail.terse) };
    let mut table = Table::new(&["Hottest lines", "Share", "Line", "Source", "Mostly"]);
    (table.words, table.optional) = (vec![3, 4], &["Mostly"]);
    for Inspected { label, inspection } in all {
        let mut label = label.clone();
        for line in inspection.lines.iter().take(most) {
            let source = cut(line.text.trim(), SOURCE_WIDTH);
            let cells = [std::mem::take(&mut label), percent(line.share), place(line), source];
            table.rows.push(cells.into_iter().chain(line.reason.clone()).collect());
        }
    }
    if table.rows.iter().all(|row| row.len() < table.headings.len()) {
        table.headings.pop();
    }
    if !detail.brief {
        table.footnotes.push(where_to_see_more(all));
    }
    table
}

fn where_to_see_more(all: &[Inspected]) -> String {
    match all.iter().find_map(|it| it.inspection.capture.as_deref()) {
        Some(capture) => {
            format!("For the whole source and its assembly: {}", inspect_command(capture))
        }
        None => {
            "For the whole source and its assembly, add --capture DIR and use 'clprof inspect'."
                .into()
        }
    }
}

fn listing(report: &Report, _: Detail) -> Markup {
    let all: Vec<_> =
        report.inspections.iter().filter(|it| !it.inspection.lines.is_empty()).collect();
    html! {
        @if !all.is_empty() {
            div.scroll {
                table.lines {
                    @for Inspected { label, inspection } in all {
                        tr {
                            th.name colspan="2" { (Text(label)) }
                            th { @if let Some(ns) = inspection.duration_ns { "a replay takes " (duration(ns)) } }
                            th { "Share" }
                        }
                        @for line in &inspection.lines {
                            @let text = line.text.trim().replace('\t', " ");
                            tr {
                                td.numbers { (Text(&place(line))) }
                                td.name title=(Text(&text)) { (Text(&text)) }
                                td { (Text(line.reason.as_deref().unwrap_or_default())) }
                                td.heat style={ "--heat:" (percent(line.share / inspection.lines[0].share)) } {
                                    (percent(line.share))
                                }
                            }
                        }
                    }
                }
            }
            p.footnote { (Text(&where_to_see_more(&report.inspections))) }
        }
    }
}

/// A kernel's limit and findings. A brief report only names them.
fn verdict(Inspected { label, inspection }: &Inspected, detail: Detail) -> Option<List> {
    let findings = &inspection.findings;
    let mut sentences: Vec<_> = inspection.limit.iter().cloned().collect();
    let mut entries = Vec::new();
    for InspectionFinding { title, message, fix } in findings {
        match detail.brief {
            true => sentences.push(format!("{title}.")),
            false => entries.push(Entry::from(format!("{title}. {message} Fix: {fix}"))),
        }
    }
    let title = format!("Inside {label}: {}", sentences.join(" ")).trim_end().to_owned();
    let list = List { tone: Tone::Plain, title, entries, footnotes: Vec::new() };
    (inspection.limit.is_some() || !findings.is_empty()).then_some(list)
}

/// Each note once, with the kernels that it is about.
fn notes(all: &[Inspected], detail: Detail) -> Option<List> {
    let mut notes: Vec<(&str, Vec<&str>)> = Vec::new();
    for Inspected { label, inspection } in all {
        for note in &inspection.notes {
            match notes.iter_mut().find(|(known, _)| known == note) {
                Some((_, labels)) => labels.push(label),
                None => notes.push((note, vec![label])),
            }
        }
    }
    let entry =
        |(note, labels): &(&str, Vec<&str>)| Entry::from(format!("{}: {note}", labels.join(", ")));
    let title = "Notes on the inspections".to_owned();
    (!notes.is_empty()).then(|| List::new(Tone::Plain, title, &notes, detail.rows, entry))
}
