//! Records that come in any order, and are read in time order.
//!
//! A trace is not in time order, and a command may come any time after its call. So the timeline
//! keeps a few bytes of each, sorted in runs, and merges the runs when it has seen them all.

use super::store::{self, BLOCK_RECORDS, Block, Store, Unpacked};
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::io;
use std::sync::Arc;

/// Records with a time.
#[derive(Clone)]
pub struct Series<T> {
    /// The records that came in time order, and those that did not. A trace mostly interleaves two
    /// ordered streams, such as waits and the commands that they covered, so neither needs much sorting.
    in_order: Vec<(u64, T)>,
    late: Vec<(u64, T)>,
    /// Each block is in order, and comes with its first time. Its records hold time differences.
    blocks: Vec<(u64, Block)>,
}

impl<T> Default for Series<T> {
    fn default() -> Self {
        Self { in_order: Vec::new(), late: Vec::new(), blocks: Vec::new() }
    }
}

impl<T: Serialize + DeserializeOwned + Send + Sync + 'static> Series<T> {
    #[inline(always)]
    pub fn push(&mut self, time: u64, record: T) {
        let is_late = self.in_order.last().is_some_and(|latest| time < latest.0);
        if is_late { &mut self.late } else { &mut self.in_order }.push((time, record));
    }

    /// Moves what was pushed into the store. The more there is, the fewer blocks overlap in time.
    pub fn pack(&mut self, store: &mut Store) {
        self.late.sort_by_key(|record| record.0);
        for fresh in [&mut self.in_order, &mut self.late] {
            // The next batch is probably as large, unless the process has ended.
            let next = Vec::with_capacity(fresh.len() + fresh.len() / 8);
            let batch = Arc::new(std::mem::replace(fresh, next));
            for start in (0..batch.len()).step_by(BLOCK_RECORDS) {
                let (first, batch) = (batch[start].0, batch.clone());
                let pack = move || {
                    let mut previous = first;
                    store::pack(batch[start..].iter().take(BLOCK_RECORDS).map(|(time, record)| {
                        (time - std::mem::replace(&mut previous, *time), record)
                    }))
                };
                self.blocks.push((first, store.put(pack)));
            }
        }
    }

    /// Reads what was packed. Records of one time come in the order in which they were pushed.
    pub fn cursor(&self) -> Cursor<T> {
        let mut heads: Vec<_> = (self.blocks.iter().enumerate())
            .map(|(block, &(time, _))| Head { time, block })
            .collect();
        heads.sort_unstable();
        let blocks = heads.iter().map(|head| self.blocks[head.block].1.clone()).collect();
        Cursor {
            unopened: store::unpack_in_turn(blocks),
            open: heads.iter().map(|_| Vec::new().into_iter()).collect(),
            next: heads.first().copied(),
            others: heads.into_iter().skip(1).map(Reverse).collect(),
        }
    }
}

/// The time of a block's next record.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Head {
    time: u64,
    block: usize,
}

/// A place in a [`Series`]. Only blocks that span the current time are held unpacked.
pub struct Cursor<T> {
    /// The earliest head, and those of the other blocks that have records left.
    next: Option<Head>,
    others: BinaryHeap<Reverse<Head>>,
    open: Vec<std::vec::IntoIter<(u64, T)>>,
    /// The blocks in the order of their first heads, which is that in which they are needed.
    unopened: Unpacked<(u64, T)>,
}

impl<T> Cursor<T> {
    #[inline]
    pub fn next_time(&self) -> Option<u64> {
        self.next.map(|head| head.time)
    }

    #[inline(always)]
    pub fn pop(&mut self) -> io::Result<Option<(u64, T)>> {
        let Some(Head { time, block }) = self.next else { return Ok(None) };
        if self.open[block].as_slice().is_empty() {
            self.open_block(block)?;
        }
        let records = &mut self.open[block];
        let (_, record) = records.next().ok_or(io::ErrorKind::UnexpectedEof)?;
        let head = records.as_slice().first().map(|next| Head { time: time + next.0, block });
        self.next = head;
        if head.is_none_or(|head| self.others.peek().is_some_and(|other| other.0 < head)) {
            self.leave_block(block);
        }
        Ok(Some((time, record)))
    }

    #[cold]
    fn open_block(&mut self, block: usize) -> io::Result<()> {
        self.open[block] = self.unopened.next().ok_or(io::ErrorKind::UnexpectedEof)??.into_iter();
        Ok(())
    }

    /// Goes on with the earliest of the other blocks.
    #[inline(never)]
    fn leave_block(&mut self, block: usize) {
        if self.next.is_none() {
            self.open[block] = Vec::new().into_iter();
        }
        let Some(mut earliest) = self.others.peek_mut() else { return };
        self.next = Some(match self.next {
            Some(later) => std::mem::replace(&mut earliest.0, later),
            None => PeekMut::pop(earliest).0,
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use store::BLOCKS_FOR_A_THREAD;

    #[test]
    fn records_come_back_in_time_order_from_memory_and_file() {
        // With the larger count, other threads pack and unpack.
        for count in [20_000, (BLOCKS_FOR_A_THREAD * BLOCK_RECORDS) as u64] {
            let (mut store, mut series) = (Store::new(10_000), Series::default());
            let mut pushed: Vec<(u64, u64)> = (0..count).map(|n| (n * 7919 % 5003, n)).collect();
            for run in pushed.chunks(3000) {
                run.iter().for_each(|&(time, record)| series.push(time, record));
                series.pack(&mut store);
            }
            let mut cursor = series.cursor();
            let read: Vec<_> = std::iter::from_fn(|| cursor.pop().unwrap()).collect();
            assert!(store.has_file());
            pushed.sort();
            assert_eq!(read, pushed);
        }
    }
}
