//! The memory of each stack at the peak, found in one pass.

use crate::stacks::{ByStack, Share};
use clprof_format::schema::{Alloc, Free, ObjectType};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;

/// The live memory of one process.
#[derive(Default)]
pub struct LiveMemory {
    /// In format 1, each type has ids of its own.
    objects: FxHashMap<(ObjectType, u64), Object>,
    owners: BTreeMap<Owner, Level>,
    bytes: u64,
    pub peak_bytes: u64,
    /// How often the peak has risen.
    rises: u64,
    pub has_launched: bool,
}

struct Object {
    owner: Owner,
    bytes: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Owner {
    stack: Option<u64>,
    is_after_first_launch: bool,
}

/// Copying every owner's share at each rise would take quadratic time. So an owner saves its own, just
/// before it first changes after a rise.
#[derive(Default)]
struct Level {
    now: Share,
    saved: Share,
    saved_after_rise: u64,
}

impl Level {
    fn at_peak(&self, rises: u64) -> Share {
        if self.saved_after_rise == rises { self.saved } else { self.now }
    }
}

impl LiveMemory {
    /// Takes an allocation, and says whether it is new.
    pub fn allocate(&mut self, alloc: &Alloc) -> bool {
        let owner = Owner { stack: alloc.stack, is_after_first_launch: self.has_launched };
        if self.objects.contains_key(&(alloc.r#type, alloc.id)) {
            return false;
        }
        self.objects.insert((alloc.r#type, alloc.id), Object { owner, bytes: alloc.bytes });
        self.share_to_change(owner).add(Share::of_size(alloc.bytes));
        self.bytes = self.bytes.saturating_add(alloc.bytes);
        if self.bytes > self.peak_bytes {
            (self.peak_bytes, self.rises) = (self.bytes, self.rises + 1);
        }
        true
    }

    pub fn free(&mut self, free: &Free) {
        let Some(Object { owner, bytes }) = self.objects.remove(&(free.r#type, free.id)) else {
            return;
        };
        let share = self.share_to_change(owner);
        (share.count, share.bytes) = (share.count - 1, share.bytes.saturating_sub(bytes));
        self.bytes = self.bytes.saturating_sub(bytes);
    }

    fn share_to_change(&mut self, owner: Owner) -> &mut Share {
        let level = self.owners.entry(owner).or_default();
        (level.saved, level.saved_after_rise) = (level.at_peak(self.rises), self.rises);
        &mut level.now
    }

    /// Stacks and their bytes at the peak. A stack may come twice.
    pub fn at_peak(&self) -> impl Iterator<Item = (Option<u64>, u64)> {
        let bytes =
            self.owners.iter().map(|(owner, level)| (owner.stack, level.at_peak(self.rises).bytes));
        bytes.filter(|&(_, bytes)| bytes > 0)
    }

    /// What was allocated after the first launch and was still live at the peak.
    pub fn growth(&self) -> ByStack {
        let mut growth = ByStack::default();
        for (owner, level) in self.owners.iter().filter(|(owner, _)| owner.is_after_first_launch) {
            let share = level.at_peak(self.rises);
            growth.add(owner.stack.filter(|_| share.count > 0), share);
        }
        growth
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_peak_keeps_its_owners_through_later_changes() {
        let mut memory = LiveMemory::default();
        let alloc = |id, stack, bytes| Alloc { id, stack: Some(stack), bytes, ..Alloc::default() };
        let free = |id| Free { id, ..Free::default() };
        memory.allocate(&alloc(1, 1, 10));
        memory.allocate(&alloc(2, 2, 20));
        memory.free(&free(2));
        memory.has_launched = true;
        memory.allocate(&alloc(3, 3, 30));
        memory.free(&free(1));
        memory.free(&free(3));
        memory.allocate(&alloc(4, 2, 35));

        assert_eq!(Vec::from_iter(memory.at_peak()), [(Some(1), 10), (Some(3), 30)]);
        assert_eq!(Vec::from_iter(memory.growth().iter()), [(3, Share::of_size(30))]);
    }
}
