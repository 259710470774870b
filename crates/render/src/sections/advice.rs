//! What to do about the time and memory that were lost.

use crate::blocks::{Block, Entry, List, Tone, blocks};
use crate::{Detail, labels};
use clprof_analysis::Report;
use clprof_analysis::advice::{Advice, Concern};
use clprof_analysis::stacks::{Cause, Share};
use clprof_terminal::shorten;
use clprof_text::{bytes, counted, duration};

/// How many of its sites a piece of advice names in a summary, and how much of each line's text.
const SITES: usize = 4;
const SOURCE_WIDTH: usize = 56;

/// A list for each piece of advice, most important first. A brief report explains only the first.
pub fn section(report: &Report, detail: Detail) -> Vec<Block> {
    let list = |(place, advice): (usize, &Advice)| {
        let mut list =
            List { tone: Tone::Plain, title: title(place + 1, advice), ..List::default() };
        if detail.brief && place > 0 {
            list.title += &format!(": {}", advice.action);
            list.title.extend(advice.subject.as_ref().map(|kernel| format!(" in {kernel}")));
            list.title.extend(
                advice.sites.first().map(|cause| format!(" at {}", labels::place(&cause.site))),
            );
        } else {
            let sites = advice.sites.iter().take(if detail.is_full() { usize::MAX } else { SITES });
            let lines =
                [advice.message.clone()].into_iter().chain(sites.map(|cause| site(cause, detail)));
            list.entries = lines.chain([format!("Fix: {}", advice.fix)]).map(Entry::from).collect();
        }
        list
    };
    let most = if detail.brief { Detail::default().rows } else { detail.rows };
    let mut lists: Vec<_> = report.advice.iter().enumerate().take(most).map(list).collect();
    let left_out = (report.advice.len() - lists.len()) as u64;
    if let (Some(last), 1..) = (lists.last_mut(), left_out) {
        last.footnotes.push(format!("and {} of advice", counted(left_out, "more piece")));
    }
    let lacks_sites =
        report.sites.sites.is_empty() && report.advice.iter().any(|advice| advice.sites.is_empty());
    if let Some(last) = lists.last_mut().filter(|_| lacks_sites && !detail.brief) {
        last.footnotes
            .push("Record with --stacks to see the lines of the program that are meant.".into());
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

/// Such as `At app.py:15, 60 times, 21.0 ms: total = x.get()`.
fn site(Cause { site, text, share }: &Cause, detail: Detail) -> String {
    let Share { count, total_ns, bytes: size } = *share;
    let times = if count == 1 { "once".into() } else { counted(count, "time") };
    let mut line = format!("At {}, {times}", labels::place(site));
    line.extend((total_ns > 0).then(|| format!(", {}", duration(total_ns))));
    line.extend((size > 0).then(|| format!(", {}", bytes(size))));
    let width = if detail.is_full() { usize::MAX } else { SOURCE_WIDTH };
    match (text, &site.function) {
        (Some(text), _) => format!("{line}: {}", shorten(text.trim_start(), width)),
        (None, Some(function)) => format!("{line}, in {}", shorten(function, width)),
        (None, None) => line,
    }
}
