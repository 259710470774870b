//! The interface between the encoder of packets and the sinks: packets are passed on in chunks, and
//! each chunk says how long it must be kept.

/// Takes chunks of whole packets, from the writers of any number of processes.
pub trait Sink: Send + Sync {
    /// How the sink wants its chunks.
    fn layout(&self) -> Layout;
    /// Whether somebody follows the chunks as they come. Each process then sends its status often, as
    /// a [snapshot](Keep::Snapshot), and what is kept [always](Keep::Always) as the definition
    /// [`Keep::OF_PROCESS`].
    fn is_watched(&self) -> bool {
        false
    }
    /// A tag that no other process in the trace has.
    fn new_tag(&self) -> u32;
    /// A sequence id that is not yet in the trace.
    fn new_sequence(&self) -> u32;
    /// Takes a chunk: a run of `Trace.packet` fields.
    fn write(&self, chunk: &[u8], keep: Keep);
    /// Notes that no later event needs these [definitions](Keep::Definition) of a process.
    fn retire(&self, tag: u32, definitions: &[u64]);
    /// Notes that a process has been written to its end.
    fn retire_process(&self, _tag: u32) {}
    /// The warnings for the user that have arisen since the last call.
    fn take_warnings(&self) -> Vec<String>;
}

/// How a sink wants its chunks.
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    /// The size at which a chunk is handed over.
    pub chunk_bytes: usize,
    /// Whether the sink may drop chunks according to their [`Keep`]. A chunk that it may drop must
    /// then hold nothing that another chunk needs.
    pub sorts_chunks: bool,
    /// Whether the sink puts all packets on a sequence of its own, so they name none and share no state.
    pub one_sequence: bool,
}

/// How long a chunk is needed.
#[derive(Clone, Copy, Debug)]
pub enum Keep {
    /// Kept for ever, as the first chunk of a process.
    Header {
        /// The tag of the process.
        tag: u32,
    },
    /// Kept for ever: devices, leaks and similar facts.
    Always,
    /// Kept until it is retired and all earlier events have been trimmed: an object's name, a
    /// program's source and similar facts.
    Definition {
        /// The tag of the process.
        tag: u32,
        /// The id by which the definition is retired. Several chunks may share one.
        id: u64,
    },
    /// Kept until newer chunks need the room.
    Newest {
        /// The tag of the process.
        tag: u32,
        /// The time of the latest event of that process so far.
        until_ns: u64,
    },
    /// Kept until the next snapshot of the same process replaces it.
    Snapshot {
        /// The tag of the process.
        tag: u32,
        /// Whether the process has ended, so that this one stays.
        is_last: bool,
    },
}

impl Keep {
    /// The id of the definition that lasts as long as its process. All others count from 1.
    pub const OF_PROCESS: u64 = 0;
}
