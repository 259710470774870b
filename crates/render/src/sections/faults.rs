//! What failed, and what never ended.

use crate::blocks::{Block, Entry, List, Table, Tone, blocks};
use crate::labels::stack;
use crate::markup::{Text, code};
use crate::{Detail, Medium};
use clprof_analysis::Report;
use clprof_analysis::failed_builds::FailedBuild;
use clprof_analysis::faults::{Unfinished, is_a_query};
use clprof_format::read::State;
use clprof_format::stack::excerpt;
use clprof_text::{count, duration};
use maud::{Markup, html};

/// How many frames the summary shows of what never ended.
const UNFINISHED_FRAMES: usize = 3;

/// Each failed build's first error. The headline has that of the first, and a full report the logs.
pub fn failed_builds(report: &Report, detail: Detail) -> Vec<Block> {
    if detail.medium == Medium::Html {
        return vec![Block::Picture(logs)];
    }
    let list = |build: &FailedBuild| {
        let lines = build.log.lines().filter(|_| detail.all).map(str::to_owned);
        let lines: Vec<_> =
            if detail.all { lines.collect() } else { build.first_error.iter().cloned().collect() };
        List::new(Tone::Bad, failed_build(build), &lines, lines.len(), |line| {
            line.replace('\t', " ").into()
        })
    };
    blocks(
        report
            .failed_builds
            .iter()
            .skip(usize::from(!detail.all))
            .take(detail.minor().rows)
            .map(list),
    )
}

fn failed_build(build: &FailedBuild) -> String {
    let program =
        build.program.as_ref().map(|program| format!(" of {program}")).unwrap_or_default();
    let times = if build.count > 1 {
        format!(" (the first of {} alike)", count(build.count))
    } else {
        String::new()
    };
    format!("{}{program} failed: {}{times}", build.call, build.error)
}

fn logs(report: &Report, _: Detail) -> Markup {
    html! {
        @for build in &report.failed_builds {
            h3.bad { (Text(&failed_build(build))) }
            @if !build.log.is_empty() { (code(&build.log)) }
        }
    }
}

pub fn failures(report: &Report, detail: Detail) -> Vec<Block> {
    let table = Table { words: vec![1, 2], ..Table::new(&["Failures", "Kind", "Why", "Count"]) };
    // Programs ask for what a driver may not know, so a brief summary leaves their failed queries out.
    let failures =
        report.failures.iter().filter(|failure| !(detail.brief && is_a_query(&failure.name)));
    blocks([table.fill(failures, detail.rows, |failure| {
        let why = match (failure.state, failure.reason.as_deref()) {
            (State::Invalid, Some(reason)) => format!("impossible times: {reason}"),
            (State::Invalid, None) => "impossible times".into(),
            (_, reason) => reason.unwrap_or("an error").into(),
        };
        vec![failure.name.clone(), failure.kind.name().into(), why, count(failure.count)]
    })])
}

pub fn unfinished(report: &Report, detail: Detail) -> Vec<Block> {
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
        Entry {
            text,
            stack: stack(excerpt(
                &pending.stack,
                if detail.is_full() { usize::MAX } else { UNFINISHED_FRAMES },
            )),
        }
    };
    let runs_on = |pending: &Unfinished| {
        let process = &report.processes[pending.process];
        process.running
            || process.was_detached_from()
            || process.was_watched && process.ending.is_none()
    };
    let (tone, title) = match report.unfinished.iter().filter(|it| runs_on(it)).count() {
        0 => (Tone::Bad, "Unfinished when the recording ended"),
        all if all == report.unfinished.len() => (Tone::Plain, "In progress"),
        _ => (Tone::Bad, "In progress, or unfinished when its process ended"),
    };
    let most = detail.rows.saturating_mul(2);
    let list = List::new(tone, title.into(), &report.unfinished, most, entry);
    blocks((!list.entries.is_empty()).then_some(list))
}
