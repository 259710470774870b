//! Tracks what must be kept when a file is rewritten for `--max-size` or `--summary-only`.

use super::Keep;
use crate::packets::fact_of_sink;
use clprof_format::schema::Trimmed;
use rustc_hash::FxHashSet;
use std::collections::{BTreeMap, VecDeque};
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::FileExt;

/// The sequence of the sink's own packets.
pub const OWN_SEQUENCE: u32 = 2;

/// Copies of the chunks that are never trimmed, and the positions in the file of the others.
#[derive(Debug, Default)]
pub struct Kept {
    /// Whether the sink's own facts get the category of `--names clkp`.
    pub clkp: bool,
    always: Vec<u8>,
    /// The definitions that are live, or that the newest events may still need.
    definitions: BTreeMap<DefinitionKey, Vec<u8>>,
    snapshots: BTreeMap<u32, Vec<u8>>,
    /// The size of `always`, `snapshots` and the live definitions.
    lasting_bytes: u64,
    /// What may be trimmed, oldest first.
    newest: VecDeque<Trimmable>,
    /// What has been trimmed from each process.
    trimmed: BTreeMap<u32, TrimmedUntil>,
    /// The processes whose last snapshot is still to come.
    running: FxHashSet<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct DefinitionKey {
    tag: u32,
    id: u64,
}

#[derive(Debug)]
struct Trimmable {
    bytes: u64,
    content: Content,
}

#[derive(Debug)]
enum Content {
    /// A chunk of events, which is only in the file.
    Events { offset: u64, tag: u32, until_ns: u64 },
    /// A definition that was retired after the events before it in the list.
    Retired(DefinitionKey),
}

#[derive(Debug, Default)]
struct TrimmedUntil {
    until_ns: u64,
    fact: Trimmed,
}

impl Kept {
    /// Notes a chunk that is, or will be, at `offset`.
    pub fn add(&mut self, chunk: &[u8], keep: Keep, offset: u64) {
        let bytes = chunk.len() as u64;
        match keep {
            Keep::Newest { tag, until_ns } => {
                let content = Content::Events { offset, tag, until_ns };
                return self.newest.push_back(Trimmable { bytes, content });
            }
            Keep::Header { tag } => {
                self.running.insert(tag);
                self.always.extend(chunk);
            }
            Keep::Always => self.always.extend(chunk),
            Keep::Definition { tag, id } => {
                self.definitions.entry(DefinitionKey { tag, id }).or_default().extend(chunk);
            }
            Keep::Snapshot { tag, is_last } => {
                let replaced = self.snapshots.insert(tag, chunk.to_vec());
                self.lasting_bytes -= replaced.map_or(0, |old| old.len() as u64);
                if is_last {
                    self.running.remove(&tag);
                }
            }
        }
        self.lasting_bytes += bytes;
    }

    /// Allows a definition to be trimmed once the events that precede this moment have been.
    pub fn retire(&mut self, tag: u32, id: u64) {
        let key = DefinitionKey { tag, id };
        if let Some(bytes) = self.definitions.get(&key).map(|chunk| chunk.len() as u64) {
            self.lasting_bytes -= bytes;
            self.newest.push_back(Trimmable { bytes, content: Content::Retired(key) });
        }
    }

    /// Whether the process has had a snapshot.
    pub fn has_snapshot(&self, tag: u32) -> bool {
        self.snapshots.contains_key(&tag)
    }

    /// Whether another snapshot is sure to come.
    pub fn expects_snapshot(&self) -> bool {
        !self.running.is_empty()
    }

    /// The size of what cannot be removed now.
    pub fn lasting_bytes(&self) -> u64 {
        self.lasting_bytes
    }

    /// Forgets the oldest events and retired definitions until the rest take at most `room` bytes.
    pub fn trim(&mut self, room: u64) {
        let mut bytes: u64 = self.newest.iter().map(|part| part.bytes).sum();
        while bytes > room
            && let Some(part) = self.newest.pop_front()
        {
            bytes -= part.bytes;
            let tag = match part.content {
                Content::Events { tag, until_ns, .. } => {
                    self.trimmed.entry(tag).or_default().until_ns = until_ns;
                    tag
                }
                Content::Retired(key) => {
                    self.definitions.remove(&key);
                    key.tag
                }
            };
            self.trimmed.entry(tag).and_modify(|trimmed| trimmed.fact.bytes += part.bytes);
        }
    }

    /// Writes all that is kept into the empty file `to`, and gives its length.
    pub fn rewrite(&mut self, from: &File, to: &File) -> io::Result<u64> {
        let trimmed = self.trimmed.iter().flat_map(|(&tag, TrimmedUntil { until_ns, fact })| {
            fact_of_sink(tag, Some(OWN_SEQUENCE), self.clkp, *until_ns, fact)
        });
        let (trimmed, mut to, mut length) =
            (trimmed.collect(), BufWriter::with_capacity(1 << 16, to), 0);
        let definitions = self.definitions.values();
        for chunk in
            [&self.always, &trimmed].into_iter().chain(definitions).chain(self.snapshots.values())
        {
            to.write_all(chunk)?;
            length += chunk.len() as u64;
        }
        let mut chunk = Vec::new();
        for part in &mut self.newest {
            if let Content::Events { offset, .. } = &mut part.content {
                chunk.resize(part.bytes as usize, 0);
                from.read_exact_at(&mut chunk, *offset)?;
                to.write_all(&chunk)?;
                *offset = length;
                length += part.bytes;
            }
        }
        to.flush()?;
        Ok(length)
    }
}
