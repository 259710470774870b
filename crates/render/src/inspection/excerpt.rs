//! Chooses the parts of a long source that are worth showing.

use clprof_inspection::{Inspection, Line, Listing};
use std::collections::{BTreeMap, BTreeSet};

/// A kernel's own file is shown whole if it has no more lines than this.
const SHORT: usize = 40;
/// The most hot lines that are shown, and the least share that makes a line hot.
const MOST_HOT: usize = 30;
const HOT: f64 = 0.01;
/// The lines that are shown before and after a hot one.
const CONTEXT: u32 = 2;

/// One file's part in the listing.
pub struct Excerpt<'a> {
    pub name: &'a str,
    /// The share of all its lines.
    pub share: f64,
    /// Runs of lines. Lines are left out between one run and the next.
    pub runs: Vec<Vec<Row<'a>>>,
}

pub struct Row<'a> {
    pub number: u32,
    /// Its text, with spaces for tabs and without the indentation that the whole excerpt has.
    pub text: String,
    pub line: Option<&'a Line>,
}

impl Row<'_> {
    /// The spaces before its text.
    pub fn indent(&self) -> usize {
        self.text.len() - self.text.trim_start_matches(' ').len()
    }
}

/// The excerpts of the files that have a hot line, the hottest first. With `all`, every file that
/// has instructions is whole.
pub fn excerpts(inspection: &Inspection, all: bool) -> Vec<Excerpt<'_>> {
    let weight = |line: &Line| line.total_share.max(line.sampled_share);
    let mut hot: Vec<_> = inspection.lines.iter().filter(|line| weight(line) >= HOT).collect();
    hot.sort_by(|a, b| weight(b).total_cmp(&weight(a)));
    let found = inspection.hardware.findings.iter().filter_map(|it| it.location.clone());
    let hot = hot.iter().copied().take(MOST_HOT).chain(inspection.hottest().take(MOST_HOT));
    let hot: Vec<_> = hot.map(Line::location).chain(found).collect();

    let mut excerpts = Vec::new();
    for (index, Listing { name, lines: texts }) in inspection.sources.0.iter().enumerate() {
        let lines = inspection.lines.iter().filter(|line| line.file == *name);
        let lines: BTreeMap<_, _> = lines.map(|line| (line.line, line)).collect();
        let near = |line: u32| line.saturating_sub(CONTEXT)..=line.saturating_add(CONTEXT);
        let hot = hot.iter().filter(|it| it.file == *name);
        let near_hot: BTreeSet<_> = hot.flat_map(|it| near(it.line)).collect();
        let is_whole = !lines.is_empty() && (all || index == 0 && texts.len() <= SHORT);
        // A mark for one missing line would take as much room as the line.
        let is_shown = |number: u32| {
            let is_near = |number: Option<u32>| number.is_some_and(|it| near_hot.contains(&it));
            let is_between = is_near(number.checked_sub(1)) && is_near(number.checked_add(1));
            is_whole || is_near(Some(number)) || is_between
        };
        let rows =
            texts.iter().filter(|(number, _)| is_shown(**number)).map(|(&number, text)| Row {
                number,
                text: text.trim_end().replace('\t', "    "),
                line: lines.get(&number).copied(),
            });
        let runs = runs(rows.collect());
        if !runs.is_empty() {
            excerpts.push(Excerpt { name, share: lines.values().map(|it| it.share).sum(), runs });
        }
    }
    excerpts.sort_by(|a, b| b.share.total_cmp(&a.share));
    excerpts
}

/// Splits rows where lines are missing, and drops blank ones from the ends of each run.
fn runs(rows: Vec<Row>) -> Vec<Vec<Row>> {
    let common = rows.iter().filter(|row| !row.text.is_empty()).map(Row::indent).min().unwrap_or(0);
    let mut runs: Vec<Vec<Row>> = Vec::new();
    for mut row in rows {
        row.text.drain(..common.min(row.text.len()));
        match runs.last_mut() {
            Some(run) if run.last().is_some_and(|last| last.number + 1 == row.number) => {
                run.push(row)
            }
            _ if row.text.is_empty() => {}
            _ => runs.push(vec![row]),
        }
    }
    for run in &mut runs {
        while run.pop_if(|row| row.text.is_empty()).is_some() {}
    }
    runs
}
