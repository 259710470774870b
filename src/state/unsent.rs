//! Records that later ones depend on, kept while the rings have no room for them.
//!
//! When the writer stalls, the rings fill and records are dropped. Losing the definition of a queue or
//! a kernel would also spoil everything that refers to it after the stall, and losing a release would
//! look like a leak. Such records wait here instead, and go out in their order once there is room.

use super::lock;
use clprof_spool::{Control, RingWriter};
use std::collections::VecDeque;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Acquire, Ordering::Release};

/// The most words that are kept, 16 MiB. Further records are dropped and counted.
const MOST_WORDS: usize = 2 << 20;
/// What a kept record costs besides its own words.
const OVERHEAD_WORDS: usize = 6;

#[derive(Default)]
pub struct Unsent {
    has_records: AtomicBool,
    backlog: Mutex<Backlog>,
}

#[derive(Default)]
struct Backlog {
    records: VecDeque<Kept>,
    words: usize,
}

struct Kept {
    kind: u8,
    time: u64,
    words: Box<[u64]>,
}

impl Unsent {
    /// Puts a record in `ring`, or keeps it for later.
    #[inline]
    pub fn send(&self, ring: &RingWriter, control: &Control, kind: u8, time: u64, words: &[u64]) {
        if self.has_records.load(Acquire) || !ring.try_push(kind, time, words) {
            self.keep(ring, control, Kept { kind, time, words: words.into() });
        }
    }

    /// Sends the records that were kept, as far as `ring` has room.
    #[inline]
    pub fn resend(&self, ring: &RingWriter) {
        if self.has_records() {
            self.drain(&mut lock(&self.backlog), ring);
        }
    }

    #[inline]
    pub fn has_records(&self) -> bool {
        self.has_records.load(Acquire)
    }

    #[cold]
    fn keep(&self, ring: &RingWriter, control: &Control, record: Kept) {
        let mut backlog = lock(&self.backlog);
        let words = backlog.words + record.words.len() + OVERHEAD_WORDS;
        if words <= MOST_WORDS {
            backlog.words = words;
            backlog.records.push_back(record);
        } else {
            control.count_lost();
        }
        self.drain(&mut backlog, ring);
    }

    #[cold]
    fn drain(&self, backlog: &mut Backlog, ring: &RingWriter) {
        while let Some(Kept { kind, time, words }) = backlog.records.front()
            && ring.try_push(*kind, *time, words)
        {
            backlog.words -= words.len() + OVERHEAD_WORDS;
            backlog.records.pop_front();
        }
        self.has_records.store(!backlog.records.is_empty(), Release);
    }

    /// Counts the records that never found room as lost.
    pub fn give_up(&self, control: &Control) {
        let backlog = std::mem::take(&mut *lock(&self.backlog));
        self.has_records.store(false, Release);
        backlog.records.iter().for_each(|_| control.count_lost());
    }
}
