//! Where packets go.

mod file;
mod kept;
pub mod system;

pub use file::{FileSink, OpenError};

use clprof_format::schema::TAG_SHIFT;
use std::hash::{BuildHasher, RandomState};

/// Takes chunks of whole packets, from the writers of any number of processes.
pub trait Sink: Send + Sync {
    /// How it wants them.
    fn layout(&self) -> Layout;
    /// A tag that no other process in the trace has.
    fn new_tag(&self) -> u32;
    /// A sequence id that is not yet in the trace.
    fn new_sequence(&self) -> u32;
    /// Takes a chunk: a run of `Trace.packet` fields.
    fn write(&self, chunk: &[u8], keep: Keep);
}

/// How a sink wants its chunks.
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    /// The size at which a chunk is handed over.
    pub chunk_bytes: usize,
    /// It heeds [`Keep`]. A chunk that it may drop then holds nothing that another one needs.
    pub sorts_chunks: bool,
    /// It puts all packets on a sequence of its own, so they name none and share no state.
    pub one_sequence: bool,
}

/// How long a chunk is needed.
#[derive(Clone, Copy, Debug)]
pub enum Keep {
    /// For good: it begins a process.
    Header,
    /// For good: names, sources and the like.
    Always,
    /// Until newer ones need the room.
    Newest {
        /// Its process.
        tag: u32,
        /// The time of the latest event of that process so far.
        until_ns: u64,
    },
    /// Until the next snapshot of its process.
    Snapshot {
        /// Its process.
        tag: u32,
    },
}

/// A tag by chance, with room to count up from it. Uuids stay positive in SQL.
pub fn random_tag() -> u32 {
    let bits = RandomState::new().hash_one((std::process::id(), clprof_os::clock::now_ns()));
    1 + (bits >> (TAG_SHIFT + 2)) as u32
}
