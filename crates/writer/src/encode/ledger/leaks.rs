//! Groups the objects that the program still holds, and lays them out for a terminal.

use super::Entry;
use super::stacks::Stacks;
use clprof_format::schema::{Census, Frame, Kept, Leak};
use clprof_format::stack::{excerpt, short_name};
use clprof_spool::record::ObjectKey;
use clprof_text::{bytes, printable};
use rustc_hash::{FxHashMap, FxHashSet};
use std::cmp::Reverse;
use std::collections::BTreeMap;

const MOST_NAMES: usize = 5;
const GROUPS_SHOWN: usize = 10;
const FRAMES_SHOWN: usize = 4;

/// The unreleased objects by type and stack, largest first.
pub fn group(
    entries: &FxHashMap<ObjectKey, Entry>,
    names: &FxHashMap<ObjectKey, String>,
) -> Vec<Leak> {
    let mut held: Vec<_> = entries.values().filter(|entry| !entry.released).collect();
    held.sort_unstable_by_key(|entry| entry.made.key);
    let (mut groups, mut listed) = (BTreeMap::new(), FxHashSet::default());
    for entry in held {
        let (r#type, stack) = (entry.made.key.kind(), entry.stack());
        let leak =
            groups.entry((r#type, stack)).or_insert(Leak { r#type, stack, ..Leak::default() });
        leak.count += 1;
        leak.bytes = leak.bytes.saturating_add(entry.owned_bytes());
        if leak.names.len() < MOST_NAMES {
            leak.names.extend(names.get(&entry.made.key).cloned());
        }
        let mut child = entry;
        while let Some(parent) = entries.get(&child.made.parent)
            && parent.released
            && listed.insert(parent.made.key)
        {
            keep(leak, parent);
            child = parent;
        }
    }
    let mut leaks: Vec<_> = groups.into_values().collect();
    leaks.sort_by_key(|leak| {
        Reverse((
            leak.keeps.iter().map(|kept| kept.bytes).fold(leak.bytes, u64::saturating_add),
            leak.count,
        ))
    });
    leaks
}

fn keep(leak: &mut Leak, parent: &Entry) {
    let r#type = parent.made.key.kind();
    let index = leak.keeps.iter().position(|kept| kept.r#type == r#type).unwrap_or_else(|| {
        leak.keeps.push(Kept { r#type, ..Kept::default() });
        leak.keeps.len() - 1
    });
    let kept = &mut leak.keeps[index];
    kept.count += 1;
    kept.bytes = kept.bytes.saturating_add(parent.owned_bytes());
}

pub fn table(title: &str, census: &Census, leaks: &[Leak], stacks: &mut Stacks) -> String {
    let mut lines =
        vec![title.to_owned(), format!("  {:<16}{:>10}{:>10}", "type", "alive", "created")];
    for count in &census.objects {
        lines.push(format!(
            "  {:<16}{:>10}{:>10}",
            count.r#type.name(),
            count.alive,
            count.created
        ));
    }
    lines.push(format!(
        "  memory: {} live, {} at the peak",
        bytes(census.live_bytes),
        bytes(census.peak_bytes)
    ));
    for leak in leaks.iter().take(GROUPS_SHOWN) {
        let mut line = format!("  {}", amount(leak.count, leak.r#type.name(), leak.bytes));
        if !leak.names.is_empty() {
            line += &format!(" named {}", leak.names.join(", "));
        }
        if !leak.keeps.is_empty() {
            let kept: Vec<_> =
                leak.keeps.iter().map(|k| amount(k.count, k.r#type.name(), k.bytes)).collect();
            line += &format!(", keeping alive {}", kept.join(", "));
        }
        lines.push(line);
        let frames = leak.stack.map_or(&[][..], |stack| stacks.frames(stack));
        lines.extend(
            excerpt(frames, FRAMES_SHOWN).iter().map(|frame| format!("      {}", place(frame))),
        );
    }
    if leaks.len() > GROUPS_SHOWN {
        lines.push(format!("  and {} more groups", leaks.len() - GROUPS_SHOWN));
    }
    lines.iter().map(|line| printable(line)).collect::<Vec<_>>().join("\n")
}

fn amount(count: u64, kind: &str, size: u64) -> String {
    let size = if size > 0 { format!(" ({})", bytes(size)) } else { String::new() };
    format!("{count} {kind}{}{size}", if count == 1 { "" } else { "s" })
}

fn place(frame: &Frame) -> String {
    let function = frame.function.as_deref().map(short_name);
    let function = function.map(|name| format!("{name} at ")).unwrap_or_default();
    match (&frame.file, frame.line) {
        (Some(file), Some(line)) => format!("{function}{file}:{line}"),
        _ => format!("{function}{}+{:#x}", frame.module, frame.offset),
    }
}
