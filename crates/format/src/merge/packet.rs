//! Rewrites a packet so that it can stand among those of other traces.

use super::message::{Edit, Edited, copy, find, nested};
use super::numbers::Numbers;
use crate::perfetto::{annotation, clock, defaults, event, packet, track};
use crate::read::Wire::{Bytes, Fixed64, Varint};
use crate::read::{Fields, Malformed};
use crate::schema::{Fact, Process, TAG_SHIFT};
use crate::wire::Message;
use rustc_hash::FxHashMap;

/// The step by which a colliding pid is raised. It is above the highest pid that Linux assigns.
const PID_STEP: u64 = 10_000_000;

/// What a packet turned out to be.
#[derive(PartialEq)]
pub enum Packet {
    /// The first half of a slice.
    Begin,
    /// Any other packet that clprof wrote.
    Whole,
    /// A packet from another producer, such as Linux's scheduler data. It is not copied.
    Foreign,
}

/// How an input's times become those of the output.
#[derive(Default)]
pub struct Clock {
    /// Added to every time.
    pub shift_ns: u64,
    /// The boot whose clock the output has, if it is not the input's.
    pub boot_id: Option<String>,
}

#[derive(Default)]
struct Sequence {
    id: u64,
    default_clock: Option<u64>,
    /// Added to the next time on the incremental clock.
    carry_ns: u64,
}

pub struct Rewriter {
    clock: Clock,
    sequences: FxHashMap<u64, Sequence>,
    last_sequence: u64,
    tags: Numbers,
    /// The pids and tids, which Linux takes from the same range.
    tasks: Numbers,
}

/// What must be known of a packet before it is copied.
#[derive(Default)]
struct Header<'a> {
    sequence: u64,
    timestamp: Option<u64>,
    clock: Option<u64>,
    cleared: bool,
    foreign: bool,
    event: Option<&'a [u8]>,
    defaults: Option<&'a [u8]>,
    snapshot: Option<&'a [u8]>,
}

impl<'a> Header<'a> {
    fn of(packet: &'a [u8]) -> Result<Self, Malformed> {
        let mut header = Self::default();
        for field in Fields::new(packet) {
            let field = field?;
            match (field.number, field.value) {
                (packet::CLOCK_SNAPSHOT, Bytes(snapshot)) => header.snapshot = Some(snapshot),
                (packet::TIMESTAMP, Varint(time)) => header.timestamp = Some(time),
                (packet::SEQUENCE_ID, Varint(id)) => header.sequence = id,
                (packet::TRACK_EVENT, Bytes(event)) => header.event = Some(event),
                (packet::SEQUENCE_FLAGS, Varint(flags)) => {
                    header.cleared = flags & packet::STATE_CLEARED != 0;
                }
                (packet::CLOCK_ID, Varint(clock)) => header.clock = Some(clock),
                (packet::DEFAULTS, Bytes(defaults)) => header.defaults = Some(defaults),
                (packet::INTERNED_DATA | packet::TRACK_DESCRIPTOR, _) => {}
                (_, Bytes(_)) => header.foreign = true,
                _ => {}
            }
        }
        Ok(header)
    }
}

impl Rewriter {
    pub fn new() -> Self {
        Self {
            clock: Clock::default(),
            sequences: FxHashMap::default(),
            // Sequence 1 is that of Perfetto's own service.
            last_sequence: 1,
            // This limit keeps uuids positive in SQL, whose integers are signed.
            tags: Numbers::new(1, 1 << (u64::BITS - 1 - TAG_SHIFT)),
            tasks: Numbers::new(PID_STEP, i32::MAX as u64),
        }
    }

    pub fn next_input(&mut self, clock: Clock) {
        self.clock = clock;
        self.sequences.clear();
        self.tags.next_input();
        self.tasks.next_input();
    }

    /// Appends the new packet to `out`, without framing.
    pub fn rewrite(&mut self, old: &[u8], out: &mut Vec<u8>) -> Result<Packet, Malformed> {
        let header = Header::of(old)?;
        let base_ns = header.snapshot.and_then(incremental_base);
        if header.foreign || (header.snapshot.is_some() && base_ns.is_none()) {
            return Ok(Packet::Foreign);
        }
        self.write_header(&header, base_ns, out);
        copy(out, old, |out, field, value| match (field, value) {
            (packet::TIMESTAMP | packet::SEQUENCE_ID, _) => Ok(Edit::Done),
            (packet::CLOCK_SNAPSHOT, Bytes(snapshot)) => zero_snapshot(snapshot, out),
            (packet::TRACK_EVENT, Bytes(event)) => self.event(event, out),
            (packet::DEFAULTS, Bytes(defaults)) => self.defaults(defaults, out),
            (packet::TRACK_DESCRIPTOR, Bytes(track)) => self.track(track, out),
            _ => Ok(Edit::Keep),
        })?;
        let kind = header.event.and_then(|fields| find(fields, event::TYPE));
        Ok(if kind == Some(Varint(event::BEGIN)) { Packet::Begin } else { Packet::Whole })
    }

    /// Writes the sequence id and the time.
    fn write_header(&mut self, header: &Header, base_ns: Option<u64>, out: &mut Vec<u8>) {
        let sequence = self.sequences.entry(header.sequence).or_insert_with(|| {
            self.last_sequence += 1;
            Sequence { id: self.last_sequence, ..Sequence::default() }
        });
        if header.cleared {
            sequence.default_clock = None;
        }
        if let Some(Varint(id)) = header.defaults.and_then(|all| find(all, defaults::CLOCK_ID)) {
            sequence.default_clock = Some(id);
        }
        if let Some(base_ns) = base_ns {
            sequence.carry_ns = base_ns.saturating_add(self.clock.shift_ns);
        }
        out.number(packet::SEQUENCE_ID, sequence.id);
        if let Some(time) = header.timestamp {
            let later = match header.clock.or(sequence.default_clock) {
                Some(clock::OF_SEQUENCE) => std::mem::take(&mut sequence.carry_ns),
                _ => self.clock.shift_ns,
            };
            out.number(packet::TIMESTAMP, time.saturating_add(later));
        }
    }

    fn event(&mut self, old: &[u8], out: &mut Vec<u8>) -> Edited {
        let restates_clock = self.clock.boot_id.is_some()
            && find(old, event::NAME) == Some(Bytes(Process::NAME.as_bytes()));
        nested(out, packet::TRACK_EVENT, old, |out, field, value| match (field, value) {
            (event::TRACK_UUID, Varint(id))
            | (event::FLOW_ID | event::TERMINATING_FLOW_ID, Fixed64(id)) => self.tagged(id),
            (event::ANNOTATION, Bytes(argument)) if restates_clock => self.restate(argument, out),
            _ => Ok(Edit::Keep),
        })
    }

    fn defaults(&mut self, old: &[u8], out: &mut Vec<u8>) -> Edited {
        nested(out, packet::DEFAULTS, old, |out, field, value| match (field, value) {
            (defaults::TRACK_EVENT, Bytes(of_events)) => {
                nested(out, field, of_events, |_, field, value| match (field, value) {
                    (defaults::TRACK_UUID, Varint(uuid)) => self.tagged(uuid),
                    _ => Ok(Edit::Keep),
                })
            }
            _ => Ok(Edit::Keep),
        })
    }

    /// Rewrites the boot id and clock offset of a process whose times were shifted, so that the
    /// output can be merged again.
    fn restate(&self, argument: &[u8], out: &mut Vec<u8>) -> Edited {
        let Some(Bytes(name)) = find(argument, annotation::NAME) else { return Ok(Edit::Keep) };
        let Clock { shift_ns, boot_id } = &self.clock;
        nested(out, event::ANNOTATION, argument, |out, field, value| {
            match (name, field, value, boot_id) {
                (b"boot_id", annotation::STRING, _, Some(id)) => out.bytes(field, id.as_bytes()),
                (b"realtime_offset_ns", annotation::UINT | annotation::INT, Varint(offset), _) => {
                    out.number(annotation::INT, offset.wrapping_sub(*shift_ns));
                }
                _ => return Ok(Edit::Keep),
            }
            Ok(Edit::Done)
        })
    }

    fn track(&mut self, old: &[u8], out: &mut Vec<u8>) -> Edited {
        nested(out, packet::TRACK_DESCRIPTOR, old, |out, field, value| match (field, value) {
            (track::UUID | track::PARENT_UUID, Varint(uuid)) => self.tagged(uuid),
            (track::PROCESS | track::THREAD, Bytes(owner)) => {
                nested(out, field, owner, |_, field, value| match (field, value) {
                    (track::PID | track::TID, Varint(id)) => Ok(Edit::Number(self.tasks.get(id))),
                    _ => Ok(Edit::Keep),
                })
            }
            _ => Ok(Edit::Keep),
        })
    }

    fn tagged(&mut self, id: u64) -> Edited {
        Ok(Edit::Number(self.tags.get(id >> TAG_SHIFT) << TAG_SHIFT | id & ((1 << TAG_SHIFT) - 1)))
    }
}

/// The time at which a snapshot starts the incremental clock, if it does.
fn incremental_base(snapshot: &[u8]) -> Option<u64> {
    let reading = |wanted| {
        Fields::new(snapshot).map_while(Result::ok).find_map(|field| match field.value {
            Bytes(entry) if find(entry, clock::ID) == Some(Varint(wanted)) => {
                Some(if let Some(Varint(time)) = find(entry, clock::TIMESTAMP) { time } else { 0 })
            }
            _ => None,
        })
    };
    reading(clock::OF_SEQUENCE).and(reading(clock::BOOTTIME))
}

/// Perfetto rejects a snapshot that is earlier than one before it in the file. So every snapshot
/// is taken at zero, and the sequence's next packet carries the difference.
fn zero_snapshot(snapshot: &[u8], out: &mut Vec<u8>) -> Edited {
    nested(out, packet::CLOCK_SNAPSHOT, snapshot, |out, field, value| {
        let (clock::CLOCKS, Bytes(entry)) = (field, value) else { return Ok(Edit::Keep) };
        nested(out, field, entry, |_, field, _| {
            Ok(if field == clock::TIMESTAMP { Edit::Number(0) } else { Edit::Keep })
        })
    })
}
