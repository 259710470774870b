//! The counts of objects, their leaks and their misuse.

use crate::blocks::{Block, Entry, List, Table, Tone, blocks};
use crate::labels::stack;
use crate::{Detail, Medium};
use clprof_analysis::names::things;
use clprof_analysis::objects::{Leak, Misuse};
use clprof_analysis::{Report, sum};
use clprof_format::schema::{Frame, ObjectCount};
use clprof_format::stack::excerpt;
use clprof_text::{bytes, count, counted};

/// How many frames of a stack the summary shows.
const FRAMES: usize = 4;

const STACK_HINT: &str = "Record with --leaks to see the function, file and line of each.";

pub fn section(report: &Report, detail: Detail) -> Vec<Block> {
    let findings = leaks(report, detail).into_iter().chain(misuse(report, detail));
    (!detail.brief)
        .then(|| counts(&report.objects.objects, detail))
        .into_iter()
        .chain(blocks(findings))
        .collect()
}

fn counts(objects: &[ObjectCount], detail: Detail) -> Block {
    if detail.medium == Medium::Html {
        let row =
            |of: &ObjectCount| vec![of.r#type.name().into(), count(of.created), count(of.alive)];
        return Table::new(&["Objects", "Created", "Alive"]).fill(objects, usize::MAX, row).into();
    }
    let item = |of: &ObjectCount| {
        format!("{} {}/{}", of.r#type.name(), count(of.alive), count(of.created))
    };
    Block::Items {
        title: "Objects alive/created".into(),
        items: objects.iter().map(item).collect(),
    }
}

fn leaks(report: &Report, detail: Detail) -> Option<List> {
    let objects = &report.objects;
    let total = |leaks: &[Leak]| {
        sized(
            counted(sum(leaks.iter().map(|leak| leak.count)), "object"),
            sum(leaks.iter().map(Leak::all_bytes)),
        )
    };
    let unjudged = report.processes.iter().filter(|process| !process.exited()).count();
    let (tone, mut title) = if !objects.leaks.is_empty() {
        (Tone::Bad, format!("Leaks: {} never released", total(&objects.leaks)))
    } else if objects.objects.is_empty() {
        return None;
    } else if report.processes.iter().all(|process| process.was_detached_from()) {
        (Tone::Plain, "Leaks: not judged, as the program ran on".into())
    } else if unjudged == report.processes.len() {
        (Tone::Plain, "Leaks: not judged without a normal exit".into())
    } else {
        (Tone::Good, "Leaks: none".into())
    };
    // Leaks that differ only in frames that are not shown would read as one leak twice.
    let cut =
        |leak: &Leak| Leak { stack: excerpt(&leak.stack, frames(detail)).into(), ..leak.clone() };
    let mut shown = Leak::grouped(objects.leaks.iter().map(cut));
    // Without stacks, a line holds all that there is to say.
    if detail.brief
        && !shown.is_empty()
        && shown.iter().all(|leak| leak.stack.is_empty() && leak.names.is_empty())
    {
        let kinds: Vec<_> = shown.iter().map(|leak| things(leak.count, leak.r#type)).collect();
        title += &format!(": {}", kinds.join(", "));
        shown.clear();
    }
    let mut list = List::new(tone, title, &shown, detail.rows, |leak| {
        let mut text = sized(things(leak.count, leak.r#type), leak.bytes);
        if !leak.names.is_empty() {
            text += &format!(" named '{}'", leak.names.join("', '"));
        }
        if report.processes.len() > 1 {
            text += &match leak.processes[..] {
                [one] => format!(" in {}", report.processes[one].label),
                _ => format!(" in {} processes", leak.processes.len()),
            };
        }
        let keeps =
            leak.keeps.iter().map(|kept| sized(things(kept.count, kept.r#type), kept.bytes));
        if !leak.keeps.is_empty() {
            text += &format!(", keeping alive {}", keeps.collect::<Vec<_>>().join(", "));
        }
        Entry { text, stack: stack(&leak.stack) }
    });
    if !objects.suppressed_leaks.is_empty() {
        list.footnotes.push(format!("Suppressed: {}.", total(&objects.suppressed_leaks)));
    }
    if (1..report.processes.len()).contains(&unjudged) {
        let processes = counted(unjudged as u64, "process");
        list.footnotes.push(format!("Not judged in {processes} without a normal exit."));
    }
    if report.lost_records > 0 {
        list.footnotes.push("Records were lost, so these counts may be wrong.".into());
    }
    list.footnotes.extend(hint(objects.leaks.iter().map(|leak| &leak.stack)));
    Some(list)
}

fn misuse(report: &Report, detail: Detail) -> Option<List> {
    let all = &report.objects.misuse;
    let calls = counted(sum(all.iter().map(|misuse| misuse.count)), "call");
    let entry = |Misuse { call, r#type, id, handle, count: times, stack: frames_of }: &Misuse| {
        let mut text = match id {
            Some(id) => format!("{call} got {} {id}, which was already released", r#type.name()),
            None => format!("{call} got {handle:#x}, which is no known {}", r#type.name()),
        };
        if *times > 1 {
            text += &format!(" (the first of {} such calls)", count(*times));
        }
        Entry { text, stack: stack(excerpt(frames_of, frames(detail))) }
    };
    let title = format!("Misuse: {calls} with a released or unknown handle");
    let mut list = List::new(Tone::Bad, title, all, detail.rows, entry);
    list.footnotes.extend(hint(all.iter().map(|misuse| &misuse.stack)));
    (!all.is_empty()).then_some(list)
}

fn hint<'a>(mut stacks: impl Iterator<Item = &'a Vec<Frame>>) -> Option<String> {
    stacks.any(Vec::is_empty).then(|| STACK_HINT.into())
}

fn sized(things: String, size: u64) -> String {
    if size == 0 { things } else { format!("{things} ({})", bytes(size)) }
}

fn frames(detail: Detail) -> usize {
    if detail.is_full() { usize::MAX } else { FRAMES }
}
