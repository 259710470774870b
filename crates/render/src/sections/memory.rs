//! The peak of memory, and what was live when an allocation failed.

use crate::blocks::{Block, Entry, List, Tone, blocks};
use crate::labels::{place, stack};
use crate::{Detail, plots};
use clprof_analysis::names::things;
use clprof_analysis::objects::{FailedAllocation, Owner};
use clprof_analysis::stacks::Site;
use clprof_analysis::telemetry::resident_bytes;
use clprof_analysis::{Report, grow, sum};
use clprof_format::schema::BytesByPlacement;
use clprof_format::stack::{excerpt, site};
use clprof_text::{bytes, counted, duration};
use std::cmp::Reverse;
use std::collections::BTreeMap;

/// How many owners the summary names, and how many frames each gets there and in a full report.
const OWNERS: usize = 3;
const OWNER_FRAMES: usize = 2;
const FULL_OWNER_FRAMES: usize = 4;

pub fn section(report: &Report, detail: Detail) -> Vec<Block> {
    let mut section = vec![Block::Picture(plots::memory::all)];
    section.extend(blocks(failed_allocations(report, detail)));
    section.extend(blocks(peak(report, detail)));
    section
}

/// The peak of memory, with its largest buffers or the stacks that made them.
fn peak(report: &Report, detail: Detail) -> Option<List> {
    let (memory, groups) = (&report.objects.memory, &report.buffers.peak_buffers);
    let mut title = format!("Peak memory: {}", bytes(memory.peak_bytes));
    if let Some(BytesByPlacement { device, host, shared }) = memory.peak_by_placement
        && device < memory.peak_bytes
    {
        let parts = [(device, "device"), (host, "host"), (shared, "shared")]
            .into_iter()
            .filter(|part| part.0 > 0);
        let parts: Vec<_> = parts.map(|(size, place)| format!("{} {place}", bytes(size))).collect();
        title += &format!(" ({})", parts.join(", "));
    }
    if memory.peak_bytes > 0 {
        title += &when(report, memory.peak_process, memory.peak_after_ns);
    }
    let resident = resident_bytes(report, memory.peak_process);
    title.extend(resident.map(|size| format!(" ({} resident)", bytes(size))));
    let has_stacks = memory.peak_owners.iter().any(|owner| !owner.stack.is_empty());
    let by_buffer =
        !groups.is_empty() && (!has_stacks || groups[0].name.is_some() && !detail.is_full());
    let mut list = match by_buffer {
        _ if detail.brief && has_stacks => List {
            title: format!("{title}: {}", owning_lines(&memory.peak_owners)),
            ..List::default()
        },
        true if detail.brief => {
            List { title: format!("{title}, with {}", groups[0]), ..List::default() }
        }
        true => {
            let shown =
                &groups[..groups.len().min(if detail.is_full() { detail.rows } else { OWNERS })];
            let mut list =
                List::new(Tone::Plain, title, shown, shown.len(), |group| group.to_string().into());
            list.footnotes.extend(rest(memory.peak_bytes, shown.iter().map(|group| group.bytes)));
            list
        }
        false if detail.brief && !has_stacks => List { title, ..List::default() },
        false => owners(Tone::Plain, title, &memory.peak_owners, memory.peak_bytes, detail),
    };
    if !by_buffer && !groups.is_empty() && !detail.brief {
        let largest: Vec<_> = groups.iter().take(OWNERS).map(ToString::to_string).collect();
        list.footnotes.push(format!("The largest: {}.", largest.join("; ")));
    }
    if memory.peak_host_pointer_bytes > 0 {
        let size = bytes(memory.peak_host_pointer_bytes);
        list.footnotes
            .push(format!("Apart from that, up to {size} of host-pointer or imported memory."));
    }
    if detail.is_full() {
        list.footnotes.push(match resident {
            Some(_) => {
                "Resident memory is what the device held, with the context and the code; the \
                        other figures are bytes requested."
                    .into()
            }
            None => "These are bytes requested, not what the device holds.".into(),
        });
    }
    (memory.peak_bytes > 0 || memory.peak_host_pointer_bytes > 0 || resident.is_some())
        .then_some(list)
}

/// The largest owners in one line, by their sites: `60.00 MiB at cg.py:18, 2.00 MiB at cg.py:20`.
fn owning_lines(owners: &[Owner]) -> String {
    let mut by_place = BTreeMap::new();
    for owner in owners {
        let site =
            site(&owner.stack).map(|index| Site::of(&owner.stack[index])).unwrap_or_default();
        grow(by_place.entry(place(&site)).or_default(), owner.bytes);
    }
    let mut lines: Vec<_> = by_place.into_iter().collect();
    lines.sort_by_key(|&(_, size)| Reverse(size));
    Vec::from_iter(
        lines.iter().take(OWNERS).map(|(place, size)| format!("{} at {place}", bytes(*size))),
    )
    .join(", ")
}

/// The footnote for what the listed sizes leave of a total.
fn rest(total: u64, listed: impl Iterator<Item = u64>) -> Option<String> {
    let rest = total.saturating_sub(sum(listed));
    (rest > 0).then(|| format!("and {} more", bytes(rest)))
}

/// What was live when allocations failed.
fn failed_allocations(report: &Report, detail: Detail) -> Vec<List> {
    let memory = &report.objects.memory;
    let list = |failed: &FailedAllocation| {
        let size = failed.bytes.map(|size| format!(" of {}", bytes(size))).unwrap_or_default();
        let when = when(report, failed.process, failed.after_ns);
        let title = format!("{}{size} failed{when}: {}", failed.call, failed.error);
        let mut list = owners(Tone::Bad, title, &failed.owners, failed.live_bytes, detail);
        let text = format!("Live at that time: {}", bytes(failed.live_bytes));
        list.entries.insert(0, Entry::from(text));
        list
    };
    let most = if detail.is_full() { usize::MAX } else { 1 };
    let mut lists: Vec<_> = memory.failed_allocations.iter().take(most).map(list).collect();
    let later = memory.failed_allocation_count - lists.len() as u64;
    if let (Some(last), 1..) = (lists.last_mut(), later) {
        last.footnotes.push(format!("{} also failed.", counted(later, "later allocation")));
    }
    lists
}

fn when(report: &Report, process: usize, after_ns: u64) -> String {
    /// What a process had on standby is stated within this time of the attach.
    const AT_ATTACH_NS: u64 = 100_000;
    let process = &report.processes[process];
    let time = match process.was_attached_to() && after_ns < AT_ATTACH_NS {
        true => "at the attach".to_owned(),
        false => format!("after {}", duration(after_ns)),
    };
    match report.processes.len() {
        1 => format!(" {time}"),
        _ => format!(" in {} {time}", process.label),
    }
}

/// The trace names only the largest owners, so the rest is what they leave of the `total`.
fn owners(tone: Tone, title: String, owners: &[Owner], total: u64, detail: Detail) -> List {
    let (most, frames) =
        if detail.is_full() { (detail.rows, FULL_OWNER_FRAMES) } else { (OWNERS, OWNER_FRAMES) };
    let cut =
        |owner: &Owner| Owner { stack: excerpt(&owner.stack, frames).into(), ..owner.clone() };
    let mut shown = Owner::grouped(owners.iter().map(cut));
    shown.truncate(most);
    let mut list = List::new(tone, title, &shown, most, |owner| {
        let mut text = format!("{} in {}", bytes(owner.bytes), things(owner.count, owner.r#type));
        text.extend(owner.context.map(|context| format!(" of context {context}")));
        Entry { text, stack: stack(&owner.stack) }
    });
    list.footnotes.extend(rest(total, shown.iter().map(|owner| owner.bytes)));
    list
}
