//! Groups the objects that the program still holds.

use super::Entry;
use clprof_format::schema::{Kept, Leak};
use clprof_spool::record::ObjectKey;
use rustc_hash::{FxHashMap, FxHashSet};
use std::cmp::Reverse;
use std::collections::BTreeMap;

const MOST_NAMES: usize = 5;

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
