//! Tracks, and lanes: tracks that have a packet sequence of their own, which makes their events
//! short.

use crate::chunks::Sink;
use clprof_format::perfetto::{self as field, packet, track};
use clprof_format::wire::Message;
use std::cell::{Cell, RefCell};
use std::rc::Rc;

/// Devices and queues are ranked by their ids. This puts the other tracks after them.
const LAST_RANK: u64 = i32::MAX as u64;

/// A Perfetto track. Its descriptor is written into a chunk before the first event there that needs
/// it.
#[derive(Debug)]
pub struct Track {
    pub(super) uuid: u64,
    parent: Option<Rc<Track>>,
    descriptor: Vec<u8>,
    /// For each stream, the generation in which it was last described.
    described: [Cell<u64>; 2],
}

/// What kind of track to make.
#[derive(Clone, Copy, Debug)]
pub enum TrackKind<'a> {
    Process {
        pid: u32,
        name: &'a str,
    },
    Thread {
        pid: u32,
        tid: u32,
        name: &'a str,
    },
    /// Slices, or a group of tracks, with its place among its siblings. Without one it comes last.
    Slices {
        name: &'a str,
        rank: Option<u64>,
    },
    Bytes {
        name: &'a str,
    },
    Count {
        name: &'a str,
    },
    Measure {
        name: &'a str,
        unit: &'a str,
    },
}

impl Track {
    pub(super) fn new(uuid: u64, parent: Option<&Rc<Self>>, kind: TrackKind) -> Rc<Self> {
        let mut descriptor = Vec::new();
        descriptor.number(track::UUID, uuid);
        if let Some(parent) = parent {
            descriptor.number(track::PARENT_UUID, parent.uuid);
        }
        let rank = match kind {
            TrackKind::Slices { rank, .. } => Some(rank.unwrap_or(LAST_RANK)),
            TrackKind::Measure { .. } => Some(LAST_RANK),
            _ => None,
        };
        if let Some(rank) = rank {
            descriptor.number(track::SIBLING_RANK, rank);
        }
        if let TrackKind::Process { .. } | TrackKind::Slices { .. } = kind {
            descriptor.number(track::CHILD_ORDERING, track::BY_RANK);
        }
        match kind {
            TrackKind::Process { pid, name } => descriptor.nested(track::PROCESS, |process| {
                process.number(track::PID, pid.into());
                process.bytes(track::PROCESS_NAME, name.as_bytes());
            }),
            TrackKind::Thread { pid, tid, name } => descriptor.nested(track::THREAD, |thread| {
                thread.number(track::PID, pid.into());
                thread.number(track::TID, tid.into());
                thread.bytes(track::THREAD_NAME, name.as_bytes());
            }),
            TrackKind::Slices { name, .. } => descriptor.bytes(track::NAME, name.as_bytes()),
            TrackKind::Measure { name, unit } => {
                descriptor.bytes(track::NAME, name.as_bytes());
                descriptor.nested(track::COUNTER, |counter| {
                    counter.bytes(track::UNIT_NAME, unit.as_bytes())
                });
            }
            TrackKind::Bytes { name } | TrackKind::Count { name } => {
                let bytes = matches!(kind, TrackKind::Bytes { .. });
                let unit = if bytes { track::BYTES } else { track::COUNT };
                descriptor.bytes(track::NAME, name.as_bytes());
                descriptor.nested(track::COUNTER, |counter| counter.number(track::UNIT, unit));
            }
        }
        Rc::new(Self { uuid, parent: parent.cloned(), descriptor, described: Default::default() })
    }

    /// Writes the descriptors of the track and its ancestors to `stream`, unless this generation
    /// has them.
    #[inline]
    pub(super) fn describe(&self, stream: &mut Stream) {
        if self.described[stream.index].replace(stream.generation) != stream.generation {
            self.describe_now(stream);
        }
    }

    #[cold]
    fn describe_now(&self, stream: &mut Stream) {
        if let Some(parent) = &self.parent {
            parent.describe(stream);
        }
        stream.bytes.nested(field::PACKET, |out| {
            out.bytes(packet::TRACK_DESCRIPTOR, &self.descriptor);
            if let Some(sequence) = stream.sequence {
                out.number(packet::SEQUENCE_ID, sequence.into());
            }
        });
    }
}

/// Packets on their way to the sink.
#[derive(Debug)]
pub(super) struct Stream {
    pub bytes: Vec<u8>,
    pub index: usize,
    /// Incremented whenever later packets must not depend on earlier ones, which may be trimmed.
    pub generation: u64,
    /// The sequence of packets that have no lane, unless the sink assigns it.
    pub sequence: Option<u32>,
    /// How many times a lane's sequence has been started.
    pub epochs: u64,
    pub free_sequences: FreeSequences,
}

/// The sequences of lanes that are gone. New lanes take them, so that a reader's memory follows the
/// queues and threads that are alive, and not all that ever were.
pub(super) type FreeSequences = Rc<RefCell<Vec<Sequence>>>;

#[derive(Clone, Copy, Debug)]
pub(super) struct Sequence {
    id: u32,
    /// The current time of the sequence's incremental clock.
    last_ns: u64,
}

/// A track with a sequence of its own, whose events are short: no uuid, a relative time and numbers
/// for strings.
#[derive(Debug)]
pub struct Lane {
    pub track: Rc<Track>,
    /// The id of the lane's sequence, or zero before its first event.
    pub(super) sequence: u32,
    /// Where the sequence goes when the lane is dropped.
    free_sequences: Option<FreeSequences>,
    /// The generation of the stream in which the sequence was last started.
    pub(super) generation: u64,
    /// Identifies this start of the sequence, and so the set of strings that it has interned.
    pub(super) epoch: u64,
    pub(super) last_ns: u64,
    /// For each numbered string, the tables of this sequence that hold it.
    pub(super) interned: Vec<u8>,
}

impl Lane {
    pub fn new(track: Rc<Track>) -> Self {
        Self {
            track,
            sequence: 0,
            free_sequences: None,
            generation: 0,
            epoch: 0,
            last_ns: 0,
            interned: Vec::new(),
        }
    }

    /// Restarts the sequence, which clears its interned strings. Its clock continues from its last
    /// value, because Perfetto rejects a clock that goes backwards.
    #[cold]
    pub(super) fn restart(&mut self, stream: &mut Stream, sink: &dyn Sink, ns: u64) {
        use field::{clock, defaults};
        if self.sequence == 0 {
            let free = stream.free_sequences.borrow_mut().pop();
            let sequence = free.unwrap_or_else(|| Sequence { id: sink.new_sequence(), last_ns: 0 });
            (self.sequence, self.last_ns) = (sequence.id, sequence.last_ns);
            self.free_sequences = Some(stream.free_sequences.clone());
        }
        stream.epochs += 1;
        self.epoch = stream.epochs;
        self.track.describe(stream);
        self.generation = stream.generation;
        self.last_ns = self.last_ns.max(ns);
        self.interned.clear();
        stream.bytes.nested(field::PACKET, |out| {
            out.number(packet::SEQUENCE_ID, self.sequence.into());
            out.number(packet::SEQUENCE_FLAGS, packet::STATE_CLEARED);
            out.nested(packet::DEFAULTS, |all| {
                all.number(defaults::CLOCK_ID, clock::OF_SEQUENCE);
                all.nested(defaults::TRACK_EVENT, |e| {
                    e.number(defaults::TRACK_UUID, self.track.uuid)
                });
            });
            out.nested(packet::CLOCK_SNAPSHOT, |snapshot| {
                for id in [clock::BOOTTIME, clock::OF_SEQUENCE] {
                    snapshot.nested(clock::CLOCKS, |entry| {
                        entry.number(clock::ID, id);
                        entry.number(clock::TIMESTAMP, self.last_ns);
                        entry.number(clock::IS_INCREMENTAL, (id == clock::OF_SEQUENCE).into());
                    });
                }
            });
        });
    }
}

impl Drop for Lane {
    fn drop(&mut self) {
        if let Some(free) = &self.free_sequences {
            free.borrow_mut().push(Sequence { id: self.sequence, last_ns: self.last_ns });
        }
    }
}
