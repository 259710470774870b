//! The shaded source, and the panel beside it that shows the chosen line.
//!
//! The page has no script. Each line holds a hidden radio button, and a rule in the style sheet shows
//! the panel of the one that is checked.

use super::stalls::{self, bar, line_bar};
use super::syntax::highlight;
use crate::inspection::excerpt::{Excerpt, Row};
use crate::inspection::{share, share_with_calls};
use crate::markup::Text;
use clprof_inspection::{Assembly, Counts, Finding, Inspection, Line};
use clprof_text::{count, counted, percent};
use maud::{Markup, html};

/// A line with more instructions than this shows only its hottest.
const MOST_INSTRUCTIONS: usize = 10;
/// How many lines of source a small window shows below the header.
const ROWS_IN_VIEW: usize = 16;

pub struct Source<'a> {
    inspection: &'a Inspection,
    excerpts: Vec<Excerpt<'a>>,
    /// The lines that have a panel, the hottest first. A line's place here is its id on the page.
    choices: Vec<&'a Line>,
    /// The share that fills a bar.
    full: f64,
}

impl<'a> Source<'a> {
    pub fn new(inspection: &'a Inspection, excerpts: Vec<Excerpt<'a>>) -> Self {
        let rows = excerpts.iter().flat_map(|excerpt| excerpt.runs.iter().flatten());
        let mut choices: Vec<_> = rows.filter_map(|row| row.line).collect();
        choices.sort_by(|a, b| b.share.total_cmp(&a.share));
        choices.retain(|line| !line.assembly.is_empty() || !line.stalls.is_empty());
        let shares = inspection.lines.iter().map(|line| line.share + stalls::waiting_share(line));
        Self { inspection, excerpts, choices, full: shares.fold(f64::MIN_POSITIVE, f64::max) }
    }

    pub fn is_empty(&self) -> bool {
        self.excerpts.is_empty()
    }

    /// Whether the hottest line is in view without scrolling.
    pub fn opens_on_hottest(&self) -> bool {
        let rows = self.excerpts.iter().flat_map(|excerpt| excerpt.runs.iter().flatten());
        rows.take(ROWS_IN_VIEW)
            .any(|row| row.line.is_some() && row.line == self.inspection.lines.first())
    }

    /// The id of a line's row, if it is one of the hottest.
    pub fn anchor(&self, line: &Line) -> Option<String> {
        let place = self.inspection.hottest().position(|hot| std::ptr::eq(hot, line))?;
        Some(format!("hot-{place}"))
    }

    /// Whether the listing has a finding under its line.
    pub fn shows(&self, finding: &Finding) -> bool {
        let mut rows =
            self.excerpts.iter().flat_map(|it| it.runs.iter().flatten().map(|row| (it.name, row)));
        rows.any(|(file, row)| is_on(finding, file, row))
    }

    /// The room for the numbers of lines, and the rules that show each line's panel.
    pub fn style(&self) -> String {
        let rows = self.excerpts.iter().flat_map(|excerpt| excerpt.runs.iter().flatten());
        let digits = rows.map(|row| row.number.to_string().len()).max().unwrap_or(0);
        let rule = |id| format!("main:has(#line-{id}:checked) #panel-{id} {{ display: block; }}\n");
        format!("main {{ --digits: {digits}; }}\n")
            + &String::from_iter((0..self.choices.len()).map(rule))
    }

    pub fn listing(&self) -> Markup {
        html! {
            @for Excerpt { name, share, runs } in &self.excerpts {
                h2 { code { (Text(name)) } @if self.excerpts.len() > 1 { small { (percent(*share)) } } }
                @for (index, run) in runs.iter().enumerate() {
                    @if index > 0 { div.gap {} }
                    @for row in run { (self.row(name, row)) "\n" }
                }
            }
            (stalls::key(self.inspection))
        }
    }

    fn row(&self, file: &str, row: &Row) -> Markup {
        let it = self.inspection;
        let id =
            row.line.and_then(|line| self.choices.iter().position(|it| std::ptr::eq(*it, line)));
        let heat = row.line.map_or(0.0, |line| (line.share / self.full).powf(0.75));
        let mut remarks = Vec::new();
        if let Some(line) = row.line {
            let calls =
                share_with_calls(line).map(|total| format!("{} with its calls", percent(total)));
            remarks.extend(it.summarise(line).into_iter().chain(calls));
        }
        html! {
            label.row id=[row.line.and_then(|line| self.anchor(line))] style={ "--heat:" (percent(heat)) } {
                @if let Some(id) = id { input type="radio" name="line" id={ "line-" (id) } checked[id == 0]; }
                span.share { (row.line.map(|line| share(line.share)).unwrap_or_default()) }
                @if let Some(line) = row.line { (line_bar(line, self.full)) } @else { span {} }
                span.number { (row.number) }
                span.text {
                    code style={ "--indent:" (row.indent() + 4) "ch" } { (highlight(&row.text)) }
                    @if !remarks.is_empty() { small { (Text(&remarks.join(" · "))) } }
                }
            }
            @for found in it.hardware.findings.iter().filter(|it| is_on(it, file, row)) {
                (finding(found.kind.words(), found))
            }
        }
    }

    /// A panel for each line that can be chosen, or nothing if none can.
    pub fn panels(&self) -> Markup {
        html! {
            @if !self.choices.is_empty() {
                section.panels {
                    @for (id, line) in self.choices.iter().enumerate() {
                        div.panel id={ "panel-" (id) } { (self.panel(line)) }
                        "\n"
                    }
                }
            }
        }
    }

    fn panel(&self, line: &Line) -> Markup {
        let it = self.inspection;
        let mut stalls: Vec<_> =
            line.stalls.iter().filter(|it| *it.1 >= line.share / 20.0).collect();
        stalls.sort_by(|a, b| b.1.total_cmp(a.1));
        let mut facts: Vec<_> = it.waits(line).into_iter().chain(it.callers(line)).collect();
        if share(line.sampled_share) != share(line.share) {
            facts.push(format!("{} of the samples landed here", percent(line.sampled_share)));
        }
        facts.extend(line.counts.iter().flat_map(describe_counts));
        html! {
            h2 { span.place { (Text(&it.place(&line.location()))) } small { "click any line to see it here" } }
            @for (&stall, &part) in stalls {
                div.meter {
                    span { (stall.words()) } (bar([(stalls::class(stall), part / line.share)])) b { (percent(part)) }
                }
            }
            @if !facts.is_empty() { p.footnote { (Text(&facts.join(" · "))) } }
            (assembly(&line.assembly))
        }
    }
}

fn is_on(finding: &Finding, file: &str, row: &Row) -> bool {
    finding.location.as_ref().is_some_and(|at| at.line == row.number && at.file == file)
}

pub fn finding(title: &str, finding: &Finding) -> Markup {
    html! {
        div.finding {
            p { b { (Text(title)) ". " } (Text(&finding.message)) }
            p { b { "Fix: " } (Text(&finding.fix)) }
        }
    }
}

/// What is out of the ordinary in a line's exact counts.
fn describe_counts(counts: &Counts) -> Vec<String> {
    let excess = |used: u64, ideal: u64, what: &str| {
        let times = used as f64 / ideal as f64;
        (ideal > 0 && times >= 1.1).then(|| format!("{times:.1}x the {what} that it needs"))
    };
    let active = counts.active_items as f64 / counts.executed as f64;
    let facts = [
        excess(counts.sectors, counts.ideal_sectors, "sectors"),
        excess(counts.wavefronts, counts.ideal_wavefronts, "turns of local memory"),
        (active < 31.0).then(|| format!("{active:.1} of 32 work-items active")),
        (counts.divergent_branches > 0)
            .then(|| counted(counts.divergent_branches, "divergent branch")),
    ];
    facts.into_iter().flatten().collect()
}

/// A line's instructions. Of many, it lists the hottest and folds the whole list away below them.
fn assembly(instructions: &[Assembly]) -> Markup {
    let mut hottest: Vec<_> = instructions.iter().enumerate().collect();
    hottest.sort_by(|a, b| b.1.share.total_cmp(&a.1.share));
    hottest.truncate(MOST_INSTRUCTIONS);
    let full = hottest.first().map_or(0.0, |first| first.1.share).max(f64::MIN_POSITIVE);
    hottest.sort_by_key(|&(place, _)| place);
    let row = |it: &Assembly| {
        html! {
            div style={ "--heat:" (percent(it.share / full)) } title=(Text(&it.text)) {
                span.share { (share(it.share)) }
                span.number { (format!("{:04x}", it.address)) }
                code { (Text(&it.text)) }
            }
        }
    };
    html! {
        @if !instructions.is_empty() {
            div.assembly {
                div.hottest { @for (_, instruction) in &hottest { (row(instruction)) } }
                @if instructions.len() > hottest.len() {
                    details {
                        summary { "All " (count(instructions.len() as u64)) " instructions" }
                        div.whole { @for instruction in instructions { (row(instruction)) } }
                    }
                }
            }
        }
    }
}
