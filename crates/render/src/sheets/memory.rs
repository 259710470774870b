//! Objects, leaks, misuse and memory.

use super::{Entry, List, Sheet, Tone};
use crate::Detail;
use clprof_analysis::objects::{FailedAllocation, Leak, Misuse, Owner};
use clprof_analysis::{Report, sum};
use clprof_format::schema::{Frame, ObjectType};
use clprof_format::stack::{excerpt, short_name};
use clprof_text::{bytes, count, counted, duration};
use std::path::Path;

/// What is shown unless all is wanted.
const FRAMES: usize = 4;
const OWNERS: usize = 3;
const OWNER_FRAMES: usize = 2;

const STACK_HINT: &str = "Record with --leaks to see the function, file and line of each.";

pub fn objects(report: &Report) -> Sheet {
    Sheet::new(&["Objects", "Created", "Alive"]).fill(
        &report.objects.objects,
        usize::MAX,
        |object| vec![object.r#type.name().into(), count(object.created), count(object.alive)],
    )
}

/// The peak of memory and its owners.
pub fn peak(report: &Report, detail: Detail) -> Option<List> {
    let memory = &report.objects.memory;
    let mut title = format!("Peak memory: {}", bytes(memory.peak_bytes));
    if memory.peak_bytes > 0 {
        title += &when(report, memory.peak_process, memory.peak_after_ns);
    }
    let mut list = owners(Tone::Plain, title, &memory.peak_owners, memory.peak_bytes, detail);
    if memory.peak_host_pointer_bytes > 0 {
        let size = bytes(memory.peak_host_pointer_bytes);
        list.footnotes.push(format!("Apart from that, up to {size} of host-pointer memory."));
    }
    (memory.peak_bytes > 0 || memory.peak_host_pointer_bytes > 0).then_some(list)
}

/// What was live when allocations failed.
pub fn failed_allocations(report: &Report, detail: Detail) -> Vec<List> {
    let memory = &report.objects.memory;
    let list = |failed: &FailedAllocation| {
        let size = failed.bytes.map(|size| format!(" of {}", bytes(size))).unwrap_or_default();
        let when = when(report, failed.process, failed.after_ns);
        let title = format!("{}{size} failed{when}: {}", failed.call, failed.error);
        let mut list = owners(Tone::Bad, title, &failed.owners, failed.live_bytes, detail);
        let text = format!("Live at that time: {}", bytes(failed.live_bytes));
        list.entries.insert(0, Entry { text, ..Entry::default() });
        list
    };
    let most = if detail.all { usize::MAX } else { 1 };
    let mut lists: Vec<_> = memory.failed_allocations.iter().take(most).map(list).collect();
    let later = memory.failed_allocation_count - lists.len() as u64;
    if let (Some(last), 1..) = (lists.last_mut(), later) {
        last.footnotes.push(format!("{} also failed.", counted(later, "later allocation")));
    }
    lists
}

fn when(report: &Report, process: usize, after_ns: u64) -> String {
    match report.processes.len() {
        1 => format!(" after {}", duration(after_ns)),
        _ => format!(" in {} after {}", report.processes[process].label, duration(after_ns)),
    }
}

/// The trace names only the largest owners, so the rest is what they leave of the `total`.
fn owners(tone: Tone, title: String, owners: &[Owner], total: u64, detail: Detail) -> List {
    let (most, frames) = if detail.all { (detail.rows, FRAMES) } else { (OWNERS, OWNER_FRAMES) };
    let cut =
        |owner: &Owner| Owner { stack: excerpt(&owner.stack, frames).into(), ..owner.clone() };
    let mut shown = Owner::grouped(owners.iter().map(cut));
    shown.truncate(most);
    let mut list = List::new(tone, title, &shown, most, |owner| {
        let mut text = format!("{} in {}", bytes(owner.bytes), things(owner.count, owner.r#type));
        text.extend(owner.context.map(|context| format!(" of context {context}")));
        Entry { text, stack: stack(&owner.stack) }
    });
    let rest = total.saturating_sub(sum(shown.iter().map(|owner| owner.bytes)));
    list.footnotes.extend((rest > 0).then(|| format!("and {} more", bytes(rest))));
    list
}

pub fn leaks(report: &Report, detail: Detail) -> Option<List> {
    let objects = &report.objects;
    let total = |leaks: &[Leak]| {
        sized(
            counted(sum(leaks.iter().map(|leak| leak.count)), "object"),
            sum(leaks.iter().map(Leak::all_bytes)),
        )
    };
    let unjudged = report.processes.iter().filter(|process| !process.exited()).count();
    let (tone, title) = if !objects.leaks.is_empty() {
        (Tone::Bad, format!("Leaks: {} never released", total(&objects.leaks)))
    } else if objects.objects.is_empty() {
        return None;
    } else if unjudged == report.processes.len() {
        (Tone::Plain, "Leaks: not judged without a normal exit".into())
    } else {
        (Tone::Good, "Leaks: none".into())
    };
    // Leaks that differ only in frames that are not shown would read as one leak twice.
    let cut =
        |leak: &Leak| Leak { stack: excerpt(&leak.stack, frames(detail)).into(), ..leak.clone() };
    let shown = Leak::grouped(objects.leaks.iter().map(cut));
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

pub fn misuse(report: &Report, detail: Detail) -> Option<List> {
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

fn things(number: u64, r#type: ObjectType) -> String {
    let noun = match r#type {
        ObjectType::Svm => "SVM allocation".into(),
        ObjectType::Usm => "USM allocation".into(),
        ObjectType::CommandBuffer => "command buffer".into(),
        other => other.name().replace('_', "-"),
    };
    counted(number, &noun)
}

fn sized(things: String, size: u64) -> String {
    if size == 0 { things } else { format!("{things} ({})", bytes(size)) }
}

fn frames(detail: Detail) -> usize {
    if detail.all { usize::MAX } else { FRAMES }
}

/// Files in the current folder are named from there.
fn stack(frames: &[Frame]) -> Vec<(String, String)> {
    let here = std::env::current_dir().unwrap_or_default();
    let show = |frame: &Frame| {
        let module = Path::new(&frame.module).file_name().unwrap_or_default().display();
        let place = match (&frame.file, frame.line) {
            (Some(file), Some(line)) => {
                let file = Path::new(file);
                format!("{}:{line}", file.strip_prefix(&here).unwrap_or(file).display())
            }
            _ => format!("{module}+{:#x}", frame.offset),
        };
        (short_name(frame.function.as_deref().unwrap_or("??")), place)
    };
    frames.iter().map(show).collect()
}
