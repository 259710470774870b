//! What to do about the time that was lost.

use crate::Detail;
use crate::blocks::{Block, Entry, List, Tone, blocks};
use clprof_analysis::Report;
use clprof_analysis::advice::Advice;
use clprof_text::{counted, duration};

/// A list for each piece of advice, most important first.
pub fn section(report: &Report, detail: Detail) -> Vec<Block> {
    let list = |(place, advice): (usize, &Advice)| {
        let saves = advice.cost_ns.map(|ns| format!(", could save about {}", duration(ns)));
        let title = format!("Advice {}: {}{}", place + 1, advice.rule, saves.unwrap_or_default());
        let lines = [advice.message.clone(), format!("Fix: {}", advice.fix)];
        let entry = |text: &String| Entry::from(text.clone());
        List::new(Tone::Plain, title, &lines, lines.len(), entry)
    };
    let mut lists: Vec<_> = report.advice.iter().enumerate().take(detail.rows).map(list).collect();
    let left_out = (report.advice.len() - lists.len()) as u64;
    if let (Some(last), 1..) = (lists.last_mut(), left_out) {
        last.footnotes.push(format!("and {} of advice", counted(left_out, "more piece")));
    }
    blocks(lists)
}
