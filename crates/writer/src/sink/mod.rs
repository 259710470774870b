//! Where packets go.

mod file;
mod kept;
pub mod system;

pub use file::{FileSink, OpenError};

use clprof_format::schema::TAG_SHIFT;
use std::hash::{BuildHasher, RandomState};

/// Takes chunks of whole packets, from the writers of any number of processes.
pub trait Sink: Send + Sync {
    /// How the sink wants its chunks.
    fn layout(&self) -> Layout;
    /// A tag that no other process in the trace has.
    fn new_tag(&self) -> u32;
    /// A sequence id that is not yet in the trace.
    fn new_sequence(&self) -> u32;
    /// Takes a chunk: a run of `Trace.packet` fields.
    fn write(&self, chunk: &[u8], keep: Keep);
    /// Hears that these [definitions](Keep::Definition) of a process will be needed by no later event.
    fn retire(&self, tag: u32, definitions: &[u64]);
    /// What the user should be told, since this was last asked.
    fn take_warnings(&self) -> Vec<String>;
}

/// How a sink wants its chunks.
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    /// The size at which a chunk is handed over.
    pub chunk_bytes: usize,
    /// Whether the sink heeds [`Keep`]. A chunk that it may drop then holds nothing that another one needs.
    pub sorts_chunks: bool,
    /// Whether the sink puts all packets on a sequence of its own, so they name none and share no state.
    pub one_sequence: bool,
}

/// How long a chunk is needed.
#[derive(Clone, Copy, Debug)]
pub enum Keep {
    /// For good: it begins a process.
    Header {
        /// That process.
        tag: u32,
    },
    /// For good: devices, leaks and the like.
    Always,
    /// Until it is retired and the events from before then have gone: the name of an object, the
    /// source of a program and the like.
    Definition {
        /// Its process.
        tag: u32,
        /// What it is retired by. Several chunks may share it.
        id: u64,
    },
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
        /// Whether the process has ended, so that this one stays.
        is_last: bool,
    },
}

/// A random tag, with room to count up from it. It is small enough that uuids stay positive in SQL.
pub fn random_tag() -> u32 {
    let bits = RandomState::new().hash_one((std::process::id(), clprof_os::clock::now_ns()));
    1 + (bits >> (TAG_SHIFT + 2)) as u32
}
