//! An inspection for a terminal.

use super::excerpt::{Excerpt, Row, excerpts};
use super::{counters, describe_launch, lineless_instructions, share, share_with_calls};
use crate::blocks::{Block, Entry, List, Tone, blocks};
use crate::source_text::cut;
use crate::text::Page;
use clprof_inspection::{Finding, Inspection, Line};
use clprof_terminal::Style;
use clprof_text::{counted, duration, percent, printable};
use std::io::{self, Write};
use unicode_width::UnicodeWidthStr;

/// How many of the hottest lines are listed before the source.
const HOTTEST: usize = 5;
/// A line with this share stands out.
const STRIKING: f64 = 0.1;

/// Writes the hottest lines, the source, the counters and last the findings, which then stay in view.
/// With `all`, a long source is not cut to its hot regions.
pub fn write(it: &Inspection, all: bool, out: &mut dyn Write, style: Style) -> io::Result<()> {
    let page = &mut Page { out, style };
    let time = it.duration_ns.map(|ns| format!(": {}", duration(ns))).unwrap_or_default();
    page.line(Style::bold, "", &format!("{}, on {}{time}", it.kernel, it.device))?;
    let samples = (it.samples > 0).then(|| format!("; {}", counted(it.samples, "sample")));
    page.line(Style::dim, "", &(describe_launch(it) + &samples.unwrap_or_default()))?;
    let headline = it.headline();
    if !headline.is_empty() {
        page.line(Style::plain, "", &headline.join(" "))?;
    }
    for warning in &it.warnings {
        writeln!(page.out, "{}", style.yellow(style.wrap_message("warning: ", warning)))?;
    }

    hottest(it, page)?;
    let columns = Column::needed(it);
    for excerpt in excerpts(it, all) {
        source(it, &excerpt, &columns, page)?;
    }
    if let Some(sentence) = it.describe_unattributed() {
        page.gap()?;
        page.line(Style::plain, "", &sentence)?;
    }
    page.aligned(&[lineless_instructions(it)])?;
    page.blocks(hardware(it))?;
    if !it.notes.is_empty() {
        page.gap()?;
    }
    it.notes
        .iter()
        .try_for_each(|note| writeln!(page.out, "{}", style.wrap_message("note: ", note)))
}

fn hottest(it: &Inspection, page: &mut Page) -> io::Result<()> {
    let lines = it.hottest().take(HOTTEST);
    let place = |line: &Line| printable(&it.place(&line.location()));
    let Some(width) = lines.clone().map(|line| place(line).width()).max() else { return Ok(()) };
    page.gap()?;
    page.line(Style::bold, "", "Hottest lines")?;
    for line in lines {
        let lead = format!("{:>6}  {:width$}  ", percent(line.share), place(line));
        writeln!(page.out, "{}", with_code(&lead, line.text.trim(), page.style))?;
        let reason = line.main_stall().map(|stall| stall.words().to_owned());
        let remarks: Vec<_> = reason.into_iter().chain(it.callers(line)).collect();
        if !remarks.is_empty() {
            page.line(Style::dim, &format!("{:1$}└ ", "", lead.width()), &remarks.join("; "))?;
        }
    }
    Ok(())
}

/// A line of the terminal, with as much of `code` as fits after `lead`.
fn with_code(lead: &str, code: &str, style: Style) -> String {
    const LEAST_ROOM: usize = 40;
    let room = style.width().saturating_sub(lead.width()).max(LEAST_ROOM);
    format!("{lead}{}", cut(code, room)).trim_end().to_owned()
}

/// A column of shares beside the source.
struct Column {
    heading: &'static str,
    share: fn(&Line) -> Option<f64>,
}

impl Column {
    /// The columns that say something about this kernel.
    fn needed(it: &Inspection) -> Vec<Self> {
        let mut columns = vec![Self { heading: " Share", share: |line| Some(line.share) }];
        if it.lines.iter().any(|line| share(line.sampled_share) != share(line.share)) {
            columns.push(Self { heading: "Sampled", share: |line| Some(line.sampled_share) });
        }
        if it.lines.iter().any(|line| share_with_calls(line).is_some()) {
            columns.push(Self { heading: "With calls", share: share_with_calls });
        }
        columns
    }

    fn cell(&self, row: &Row) -> String {
        let figure = row.line.and_then(self.share).map(share).unwrap_or_default();
        format!("{figure:>0$}  ", self.heading.len())
    }
}

fn source(
    it: &Inspection,
    excerpt: &Excerpt,
    columns: &[Column],
    page: &mut Page,
) -> io::Result<()> {
    let style = page.style;
    let rows = excerpt.runs.iter().flatten();
    let digits = rows.map(|row| row.number.to_string().len()).fold("Line".len(), usize::max);
    let headings: String = columns.iter().map(|column| format!("{}  ", column.heading)).collect();
    let lead = format!("{headings}{:>digits$}  ", "Line");
    page.gap()?;
    writeln!(page.out, "{}", style.bold(with_code(&lead, excerpt.name, style)))?;
    for (index, run) in excerpt.runs.iter().enumerate() {
        if index > 0 {
            writeln!(page.out, "{}", style.dim(format!("{:>1$}", "…", lead.len() - 2)))?;
        }
        for row in run {
            let cells: String = columns.iter().map(|column| column.cell(row)).collect();
            let text = with_code(&format!("{cells}{:>digits$}  ", row.number), &row.text, style);
            let is_striking = row.line.is_some_and(|line| line.share >= STRIKING);
            writeln!(page.out, "{}", if is_striking { style.red(text) } else { text })?;
            if let Some(why) = row.line.map(|line| it.explain(line)).filter(|why| !why.is_empty()) {
                page.line(Style::dim, &format!("{:1$}└ ", "", lead.len()), &why)?;
            }
        }
    }
    Ok(())
}

fn hardware(it: &Inspection) -> Vec<Block> {
    let hardware = &it.hardware;
    let items = |title: &str, items| Block::Items { title: title.to_owned(), items };
    let busy = counters::utilisation(hardware).into_iter();
    let busy = busy.map(|(unit, share)| format!("{unit} {}", percent(share)));
    let mut all = blocks(counters::tables(hardware));
    all.push(items("Of peak", busy.collect()));
    if let Some(occupancy) = &hardware.occupancy {
        let achieved = occupancy.achieved.map(|share| format!("{} achieved", percent(share)));
        all.push(items(
            "Occupancy",
            achieved.into_iter().chain([occupancy.describe_possible()]).collect(),
        ));
        all.push(items("Resources", occupancy.describe_resources().into()));
    }
    let finding = |(number, finding): (u32, &Finding)| List {
        tone: Tone::Plain,
        title: format!("Finding {number}: {}", it.title_of(finding)),
        entries: [finding.message.clone(), format!("Fix: {}", finding.fix)].map(Entry::from).into(),
        footnotes: Vec::new(),
    };
    all.extend(blocks((1..).zip(&hardware.findings).map(finding)));
    all
}
