//! A lock-free ring buffer of 64-bit words, with one writing and one reading thread.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};

/// The indices of the header's words. `HEAD` and `TAIL` are on different cache lines, because
/// different threads write them.
const HEAD: usize = 0;
pub const CURRENT_CALL: usize = 1;
pub const CURRENT_CALL_START: usize = 2;
const TAIL: usize = 16;
pub const HEADER: usize = 32;

/// The OpenCL call that a thread is in, as the header of its ring holds it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CurrentCall {
    /// A word that identifies the call, or 0 if the thread is in none.
    pub call: u64,
    /// When the call began, in ticks.
    pub start: u64,
}

impl CurrentCall {
    #[inline]
    pub(crate) fn read(ring: &[AtomicU64]) -> Self {
        let word = |index: usize| ring[index].load(Ordering::Relaxed);
        Self { call: word(CURRENT_CALL), start: word(CURRENT_CALL_START) }
    }
}

/// An atomic word. It is a trait so that the tests can run the ring under the model checker loom.
pub trait Atomic {
    /// How many words ahead the writing side prefetches. The reader's core has held those cache
    /// lines since the last lap.
    const LOOK_AHEAD: usize = 0;

    fn get(&self, order: Ordering) -> u64;
    fn set(&self, value: u64, order: Ordering);
    fn prepare(&self) {}
}

impl Atomic for AtomicU64 {
    const LOOK_AHEAD: usize = 64;

    #[inline]
    fn prepare(&self) {
        clprof_os::memory::prepare_to_write(self);
    }

    #[inline]
    fn get(&self, order: Ordering) -> u64 {
        self.load(order)
    }

    #[inline]
    fn set(&self, value: u64, order: Ordering) {
        self.store(value, order);
    }
}

/// A header followed by the data, whose length is a power of two. Positions only grow, and wrap
/// when they are used as an index.
pub struct Ring<'a, A = AtomicU64> {
    header: &'a [A],
    data: &'a [A],
}

impl<'a, A: Atomic> Ring<'a, A> {
    #[inline]
    pub fn new(words: &'a [A]) -> Self {
        let (header, data) = words.split_at(HEADER);
        Self { header, data }
    }

    pub fn capacity(&self) -> u64 {
        self.data.len() as u64
    }

    #[inline]
    fn at(&self, position: u64) -> &A {
        &self.data[position as usize & (self.data.len() - 1)]
    }

    /// The `length` words from `position`, unless they wrap around. Copying them needs no index masks.
    #[inline(always)]
    fn unbroken(&self, position: u64, length: usize) -> Option<&[A]> {
        self.data[position as usize & (self.data.len() - 1)..].get(..length)
    }

    /// For the writer: where it writes next.
    #[inline]
    pub fn written(&self) -> u64 {
        self.header[HEAD].get(Ordering::Relaxed)
    }

    /// For the writer: the position that it must not pass.
    pub fn limit(&self) -> u64 {
        self.header[TAIL].get(Ordering::Acquire) + self.capacity()
    }

    /// For the writer: appends words, which must fit below [`limit`](Self::limit), all at once.
    #[inline(always)]
    pub fn write(&self, parts: [&[u64]; 3]) {
        let (head, length) = (self.written(), parts.iter().map(|part| part.len()).sum::<usize>());
        let Some(room) = self.unbroken(head, A::LOOK_AHEAD + length) else {
            return self.write_near_end(parts);
        };
        room[A::LOOK_AHEAD..].chunks(8).for_each(|line| line[0].prepare());
        let mut at = 0;
        for part in parts {
            let slots = room[at..][..part.len()].iter();
            slots.zip(part).for_each(|(slot, &word)| slot.set(word, Ordering::Relaxed));
            at += part.len();
        }
        self.header[HEAD].set(head + length as u64, Ordering::Release);
    }

    /// The same where the words, or those that are prefetched, wrap around.
    #[cold]
    #[inline(never)]
    fn write_near_end(&self, parts: [&[u64]; 3]) {
        let mut head = self.written();
        for &word in parts.into_iter().flatten() {
            self.at(head).set(word, Ordering::Relaxed);
            head += 1;
        }
        self.header[HEAD].set(head, Ordering::Release);
    }

    /// For the reader: the position up to which it may [`read`](Self::read).
    pub fn readable(&self) -> u64 {
        self.header[HEAD].get(Ordering::Acquire)
    }

    #[inline]
    pub fn read(&self, position: u64) -> u64 {
        self.at(position).get(Ordering::Relaxed)
    }

    /// For the reader: appends the words at `positions` to `words`.
    #[inline(always)]
    pub fn read_into(&self, positions: Range<u64>, words: &mut Vec<u64>) {
        let length = positions.end.saturating_sub(positions.start) as usize;
        match self.unbroken(positions.start, length) {
            Some(slots) => words.extend(slots.iter().map(|slot| slot.get(Ordering::Relaxed))),
            None => words.extend(positions.map(|position| self.read(position))),
        }
    }

    /// For the reader: frees the space before `position`.
    pub fn release(&self, position: u64) {
        self.header[TAIL].set(position, Ordering::Release);
    }
}

/// The first word of a frame. The second is its time, and `length` words follow.
#[derive(Clone, Copy)]
pub struct FrameHeader {
    pub length: u32,
    pub kind: u8,
    pub flags: u8,
}

impl FrameHeader {
    /// The number of words before a frame's content: this header and the time.
    pub const WORDS: u64 = 2;
    /// The frame depends on nothing in another ring.
    pub const INDEPENDENT: u8 = 1;
    /// The record goes on in the next frame.
    pub const CONTINUES: u8 = 2;
    /// The record began in the previous frame.
    pub const CONTINUED: u8 = 4;

    #[inline]
    pub fn pack(self) -> u64 {
        u64::from(self.length) | u64::from(self.kind) << 32 | u64::from(self.flags) << 40
    }

    #[inline]
    pub fn unpack(word: u64) -> Self {
        Self { length: word as u32, kind: (word >> 32) as u8, flags: (word >> 40) as u8 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use loom::sync::atomic::AtomicU64 as Modelled;

    impl Atomic for Modelled {
        fn get(&self, order: Ordering) -> u64 {
            self.load(order)
        }

        fn set(&self, value: u64, order: Ordering) {
            self.store(value, order);
        }
    }

    /// loom tries every interleaving, and every stale read that the orderings allow, across a
    /// wrap-around.
    #[test]
    fn the_reader_sees_each_word_once_and_in_order() {
        loom::model(|| {
            let words: Vec<_> = (0..HEADER + 2).map(|_| Modelled::new(0)).collect();
            let words = std::sync::Arc::new(words);
            let theirs = words.clone();
            let writer = loom::thread::spawn(move || {
                let ring = Ring::new(&theirs);
                for part in [&[1][..], &[2, 3]] {
                    while ring.written() + part.len() as u64 > ring.limit() {
                        loom::thread::yield_now();
                    }
                    ring.write([part, &[], &[]]);
                }
            });
            let ring = Ring::new(&words);
            for position in 0..3 {
                while ring.readable() <= position {
                    loom::thread::yield_now();
                }
                assert_eq!(ring.read(position), position + 1);
                ring.release(position + 1);
            }
            writer.join().unwrap();
        });
    }
}
