//! What failed, and what never ended.

use super::{Entry, List, Sheet, Tone};
use clprof_analysis::Report;
use clprof_analysis::faults::Unfinished;
use clprof_format::read::State;
use clprof_text::{count, duration};

pub fn failures(report: &Report, most: usize) -> Sheet {
    let sheet = Sheet { words: vec![1, 2], ..Sheet::new(&["Failures", "Kind", "Why", "Count"]) };
    sheet.fill(&report.failures, most, |failure| {
        let why = match (failure.state, failure.reason.as_deref()) {
            (State::Invalid, Some(reason)) => format!("impossible times: {reason}"),
            (State::Invalid, None) => "impossible times".into(),
            (_, reason) => reason.unwrap_or("an error").into(),
        };
        vec![failure.name.clone(), failure.kind.into(), why, count(failure.count)]
    })
}

pub fn unfinished(report: &Report, most: usize) -> Option<List> {
    let entry = |pending: &Unfinished| {
        let (name, time) = (&pending.name, duration(pending.pending_ns));
        let mut text = match report.processes.len() {
            1 => String::new(),
            _ => format!("{}: ", report.processes[pending.process].label),
        };
        text.extend(pending.queue.map(|queue| format!("queue {queue}: ")));
        text += &match (pending.thread, pending.count) {
            (Some(thread), _) => format!("thread {thread} in {name} for {time}"),
            (None, 1) => format!("{name} in flight for {time}"),
            (None, many) => format!("{} × {name} in flight for up to {time}", count(many)),
        };
        let events: Vec<_> = pending.user_events.iter().map(u64::to_string).collect();
        text += &match events.as_slice() {
            [] => String::new(),
            [one] => format!(", waiting for unset user event {one}"),
            _ => format!(", waiting for unset user events {}", events.join(", ")),
        };
        Entry { text, ..Entry::default() }
    };
    let title = "Unfinished when the recording ended".into();
    (!report.unfinished.is_empty())
        .then(|| List::new(Tone::Bad, title, &report.unfinished, most.saturating_mul(2), entry))
}
