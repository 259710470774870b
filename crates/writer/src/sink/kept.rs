//! What a file that is rewritten, for `--max-size` or `--summary-only`, must hold.

use super::Keep;
use crate::packets::fact_of_sink;
use clprof_format::schema::Trimmed;
use std::collections::{BTreeMap, VecDeque};
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;

/// The sequence of the sink's own packets.
pub const OWN_SEQUENCE: u32 = 2;

/// The chunks that stay, and where the newest of the others lie in the file.
#[derive(Debug, Default)]
pub struct Kept {
    pub clkp: bool,
    always: Vec<u8>,
    snapshots: BTreeMap<u32, Vec<u8>>,
    newest: VecDeque<Span>,
    /// For each process: up to when its events were removed, and their size.
    trimmed: BTreeMap<u32, (u64, Trimmed)>,
}

#[derive(Debug)]
struct Span {
    offset: u64,
    length: u64,
    tag: u32,
    until_ns: u64,
}

impl Kept {
    /// Notes a chunk that is, or will be, at `offset`.
    pub fn add(&mut self, chunk: &[u8], keep: Keep, offset: u64) {
        match keep {
            Keep::Header | Keep::Always => self.always.extend(chunk),
            Keep::Snapshot { tag } => drop(self.snapshots.insert(tag, chunk.to_vec())),
            Keep::Newest { tag, until_ns } => {
                self.newest.push_back(Span { offset, length: chunk.len() as u64, tag, until_ns });
            }
        }
    }

    /// The size of what can never be removed.
    pub fn lasting_bytes(&self) -> u64 {
        (self.always.len() + self.snapshots.values().map(Vec::len).sum::<usize>()) as u64
    }

    /// Forgets the oldest events until the rest take at most `room` bytes.
    pub fn trim(&mut self, room: u64) {
        let mut bytes: u64 = self.newest.iter().map(|span| span.length).sum();
        while bytes > room
            && let Some(span) = self.newest.pop_front()
        {
            bytes -= span.length;
            let (until_ns, trimmed) = self.trimmed.entry(span.tag).or_default();
            *until_ns = span.until_ns;
            trimmed.bytes += span.length;
        }
    }

    /// Writes all that is kept into the empty file `to`, and gives its length.
    pub fn rewrite(&mut self, from: &File, mut to: &File) -> io::Result<u64> {
        let mut start = self.always.clone();
        for (&tag, (until_ns, trimmed)) in &self.trimmed {
            start.extend(fact_of_sink(tag, Some(OWN_SEQUENCE), self.clkp, *until_ns, trimmed));
        }
        start.extend(self.snapshots.values().flatten());
        to.write_all(&start)?;
        let (mut length, mut chunk) = (start.len() as u64, start);
        for span in &mut self.newest {
            chunk.resize(span.length as usize, 0);
            from.read_exact_at(&mut chunk, span.offset)?;
            to.write_all(&chunk)?;
            span.offset = length;
            length += span.length;
        }
        Ok(length)
    }
}
