//! Stores records for a second pass, in bounded memory.
//!
//! A trace is not in time order, and a command may come any time after its call. So the timeline
//! keeps a few bytes of each, sorted in runs, and merges the runs when it has seen them all.

use serde::Serialize;
use serde::de::DeserializeOwned;
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::sync::Arc;

/// Records are packed and unpacked this many at a time.
pub const BLOCK_RECORDS: usize = 1024;

/// Holds packed blocks: in memory up to a budget, then in a nameless temporary file.
pub struct Store {
    memory_left: usize,
    file: Option<Arc<File>>,
    file_bytes: u64,
}

/// Where a [`Store`] has put some records.
#[derive(Clone)]
pub enum Block {
    Memory(Arc<[u8]>),
    File { offset: u64, length: usize },
}

/// A clone shares the file for reading, and keeps the blocks that it is given later in memory.
impl Clone for Store {
    fn clone(&self) -> Self {
        Self { memory_left: usize::MAX, file: self.file.clone(), file_bytes: self.file_bytes }
    }
}

impl Store {
    pub fn new(memory_bytes: usize) -> Self {
        Self { memory_left: memory_bytes, file: None, file_bytes: 0 }
    }

    pub fn put<T: Serialize>(&mut self, records: &[T]) -> Block {
        let bytes =
            postcard::serialize_with_flavor(records, Bytes(Vec::with_capacity(16 * records.len())))
                .expect("plain records always fit a vector");
        // If the file cannot be written, the block stays in memory, because a report that needs
        // more memory is better than none.
        if bytes.len() > self.memory_left
            && let Ok(block) = self.append(&bytes)
        {
            return block;
        }
        self.memory_left = self.memory_left.saturating_sub(bytes.len());
        Block::Memory(bytes.as_slice().into())
    }

    fn append(&mut self, bytes: &[u8]) -> io::Result<Block> {
        let mut file: &File = match &mut self.file {
            Some(file) => file,
            none => none.insert(tempfile::tempfile()?.into()),
        };
        let offset = self.file_bytes;
        file.seek(SeekFrom::Start(offset))?;
        file.write_all(bytes)?;
        self.file_bytes += bytes.len() as u64;
        Ok(Block::File { offset, length: bytes.len() })
    }

    pub fn get<T: DeserializeOwned>(&self, block: &Block) -> io::Result<Vec<T>> {
        let unpack = |bytes: &[u8]| postcard::from_bytes(bytes).map_err(io::Error::other);
        match *block {
            Block::Memory(ref bytes) => unpack(bytes),
            Block::File { offset, length } => {
                let mut bytes = vec![0; length];
                let mut file = self.file.as_deref().ok_or(io::ErrorKind::NotFound)?;
                file.seek(SeekFrom::Start(offset))?;
                file.read_exact(&mut bytes)?;
                unpack(&bytes)
            }
        }
    }
}

/// Collects packed records a byte at a time. The library's own collectors call `memcpy` for each
/// number, which takes longer than encoding it.
struct Bytes(Vec<u8>);

impl postcard::ser_flavors::Flavor for Bytes {
    type Output = Vec<u8>;

    #[inline(always)]
    fn try_push(&mut self, byte: u8) -> postcard::Result<()> {
        self.0.push(byte);
        Ok(())
    }

    fn finalize(self) -> postcard::Result<Vec<u8>> {
        Ok(self.0)
    }
}

/// Records with a time, pushed in any order and read in time order.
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

impl<T: Serialize + DeserializeOwned> Series<T> {
    pub fn push(&mut self, time: u64, record: T) {
        let is_late = self.in_order.last().is_some_and(|latest| time < latest.0);
        if is_late { &mut self.late } else { &mut self.in_order }.push((time, record));
    }

    /// Moves what was pushed into the store. The more there is, the fewer blocks overlap in time.
    pub fn pack(&mut self, store: &mut Store) {
        self.late.sort_by_key(|record| record.0);
        for fresh in [&mut self.in_order, &mut self.late] {
            for records in fresh.chunks_mut(BLOCK_RECORDS) {
                let first = records[0].0;
                let mut previous = first;
                for (time, _) in records.iter_mut() {
                    (*time, previous) = (*time - previous, *time);
                }
                self.blocks.push((first, store.put(records)));
            }
            // The next batch is probably as large, unless the process has ended.
            let used = fresh.len();
            fresh.clear();
            fresh.shrink_to(2 * used);
        }
    }

    /// Reads what was packed. Records of one time come in the order in which they were pushed.
    pub fn cursor<'a>(&'a self, store: &'a Store) -> Cursor<'a, T> {
        let heads = self.blocks.iter().enumerate().map(|(at, block)| Reverse((block.0, at)));
        let open = self.blocks.iter().map(|_| Vec::new().into_iter()).collect();
        Cursor { blocks: &self.blocks, store, heads: heads.collect(), open }
    }
}

/// A place in a [`Series`]. Only blocks that span the current time are unpacked.
pub struct Cursor<'a, T> {
    blocks: &'a [(u64, Block)],
    store: &'a Store,
    /// The next time of each block that has records left.
    heads: BinaryHeap<Reverse<(u64, usize)>>,
    open: Vec<std::vec::IntoIter<(u64, T)>>,
}

impl<T: DeserializeOwned> Cursor<'_, T> {
    pub fn next_time(&self) -> Option<u64> {
        self.heads.peek().map(|head| head.0.0)
    }

    pub fn pop(&mut self) -> io::Result<Option<(u64, T)>> {
        let Some(mut head) = self.heads.peek_mut() else { return Ok(None) };
        let (time, at) = head.0;
        let records = &mut self.open[at];
        if records.as_slice().is_empty() {
            *records = self.store.get(&self.blocks[at].1)?.into_iter();
        }
        let (_, record) = records.next().ok_or(io::ErrorKind::UnexpectedEof)?;
        match records.as_slice().first() {
            Some((later_by, _)) => head.0.0 += later_by,
            None => {
                *records = Vec::new().into_iter();
                PeekMut::pop(head);
            }
        }
        Ok(Some((time, record)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn records_come_back_in_time_order_from_memory_and_file() {
        let (mut store, mut series) = (Store::new(10_000), Series::default());
        let mut pushed: Vec<(u64, u64)> = (0..20_000).map(|n| (n * 7919 % 5003, n)).collect();
        for run in pushed.chunks(3000) {
            run.iter().for_each(|&(time, record)| series.push(time, record));
            series.pack(&mut store);
        }
        assert!(store.file_bytes > 0);
        let mut cursor = series.cursor(&store);
        let read: Vec<_> = std::iter::from_fn(|| cursor.pop().unwrap()).collect();
        pushed.sort();
        assert_eq!(read, pushed);
    }
}
