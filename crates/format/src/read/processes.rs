//! The processes of a file, by the tag in their tracks' uuids.

use crate::schema::Process;
use rustc_hash::FxHashMap;

#[derive(Default)]
pub(super) struct Processes {
    by_tag: FxHashMap<u64, KnownProcess>,
    /// How many processes have begun, in this file and in those that were read before it.
    pub count: usize,
}

struct KnownProcess {
    index: usize,
    /// The process's first fact, to recognise it when it is stated again.
    fact: Process,
}

impl Processes {
    pub fn is_empty(&self) -> bool {
        self.by_tag.is_empty()
    }

    /// What [`Event::process`](super::Event::process) is for the events with this tag.
    #[inline]
    pub fn index(&self, tag: u64) -> Option<usize> {
        self.by_tag.get(&tag).map(|known| known.index)
    }

    /// Registers a process, and returns its index if it is new. One whose fact is repeated is not.
    pub fn begin(&mut self, tag: u64, process: &Process) -> Option<usize> {
        if self.by_tag.get(&tag).is_some_and(|known| known.fact == *process) {
            return None;
        }
        self.by_tag.insert(tag, KnownProcess { index: self.count, fact: process.clone() });
        self.count += 1;
        self.index(tag)
    }
}
