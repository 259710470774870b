//! Reuses the memory of pending commands. Thousands are made and then dropped together, which is the
//! allocator's slowest case.

use super::pending::PendingCommand;
use std::ops::{Deref, DerefMut};

const MOST_SPARE: usize = 4096;

/// A pending command on the heap. The box is empty only while it is in the pool.
pub struct Entry(Box<Option<PendingCommand>>);

#[derive(Default)]
pub struct Pool(Vec<Entry>);

impl Pool {
    #[inline(always)]
    pub fn make(&mut self, command: impl FnOnce() -> PendingCommand) -> Entry {
        let mut entry = self.0.pop().unwrap_or_else(|| Entry(Box::default()));
        entry.0.get_or_insert_with(command);
        entry
    }

    #[inline]
    pub fn give_back(&mut self, mut entry: Entry) {
        *entry.0 = None;
        if self.0.len() < MOST_SPARE {
            self.0.push(entry);
        }
    }
}

impl Deref for Entry {
    type Target = PendingCommand;

    #[inline(always)]
    fn deref(&self) -> &PendingCommand {
        (*self.0).as_ref().expect("only the pool has empty entries")
    }
}

impl DerefMut for Entry {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut PendingCommand {
        (*self.0).as_mut().expect("only the pool has empty entries")
    }
}
