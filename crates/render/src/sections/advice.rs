//! What to do about the time and memory that were lost.

use crate::Detail;
use crate::blocks::{Block, Entry, List, Tone, blocks};
use clprof_analysis::Report;
use clprof_analysis::advice::{Advice, Concern};
use clprof_text::{bytes, counted, duration};

/// A list for each piece of advice, most important first. A brief report explains only the first.
pub fn section(report: &Report, detail: Detail) -> Vec<Block> {
    let list = |(place, advice): (usize, &Advice)| {
        let mut list =
            List { tone: Tone::Plain, title: title(place + 1, advice), ..List::default() };
        if detail.brief && place > 0 {
            list.title += &format!(": {}", advice.action);
            list.title.extend(advice.subject.as_ref().map(|kernel| format!(" in {kernel}")));
        } else {
            list.entries =
                [advice.message.clone(), format!("Fix: {}", advice.fix)].map(Entry::from).into();
        }
        list
    };
    let most = if detail.brief { Detail::default().rows } else { detail.rows };
    let mut lists: Vec<_> = report.advice.iter().enumerate().take(most).map(list).collect();
    let left_out = (report.advice.len() - lists.len()) as u64;
    if let (Some(last), 1..) = (lists.last_mut(), left_out) {
        last.footnotes.push(format!("and {} of advice", counted(left_out, "more piece")));
    }
    blocks(lists)
}

fn title(number: usize, advice: &Advice) -> String {
    let (share, run) = match advice.share_without_compiling {
        Some(share) => (share, "the run without its compiling"),
        None => (advice.share, "the run"),
    };
    let percent = (share * 100.0).round().max(1.0);
    let stake = match (advice.concern, advice.cost_ns, advice.affected_bytes) {
        (Concern::Correctness, ..) => String::new(),
        (_, _, Some(size)) => format!(", {}, {percent}% of the peak", bytes(size)),
        (_, Some(ns), _) => format!(", could save about {}, {percent}% of {run}", duration(ns)),
        _ => format!(", in {percent}% of {run}"),
    };
    format!("Advice {number}: {}{stake}", advice.rule)
}
