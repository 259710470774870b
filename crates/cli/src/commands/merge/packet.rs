//! Rewrites a packet so that it can stand among those of other traces.
//!
//! Field numbers are those of Perfetto's `trace_packet.proto` and the messages that it holds.

use super::message::{Edit, Message, find};
use super::numbers::Numbers;
use clprof_trace::read::{Fields, Malformed, Wire};
use clprof_trace::schema::{Fact, Process, TAG_SHIFT};
use rustc_hash::FxHashMap;

const BOOTTIME: u64 = 6;
const INCREMENTAL: u64 = 64;
const STATE_CLEARED: u64 = 1;
const SLICE_BEGIN: u64 = 1;

/// Above the highest pid that Linux gives.
const PID_STEP: u64 = 10_000_000;

/// What a packet turned out to be.
#[derive(PartialEq)]
pub enum Packet {
    /// The first half of a slice.
    Begin,
    /// Any other of ours.
    Whole,
    /// Nothing was written: it is from another producer, such as the kernel's scheduler data.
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
    /// Pids and tids, which are one kind of number.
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
                (6, Wire::Bytes(snapshot)) => header.snapshot = Some(snapshot),
                (8, Wire::Varint(time)) => header.timestamp = Some(time),
                (10, Wire::Varint(id)) => header.sequence = id,
                (11, Wire::Bytes(event)) => header.event = Some(event),
                (13, Wire::Varint(flags)) => header.cleared |= flags & STATE_CLEARED != 0,
                (58, Wire::Varint(clock)) => header.clock = Some(clock),
                (59, Wire::Bytes(defaults)) => header.defaults = Some(defaults),
                (12 | 60, _) => {}
                (_, Wire::Bytes(_)) => header.foreign = true,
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
            tags: Numbers::new(1, 1 << (u64::BITS - TAG_SHIFT)),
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
    pub fn rewrite(&mut self, packet: &[u8], out: &mut Message) -> Result<Packet, Malformed> {
        let header = Header::of(packet)?;
        let base_ns = header.snapshot.and_then(incremental_base);
        if header.foreign || (header.snapshot.is_some() && base_ns.is_none()) {
            return Ok(Packet::Foreign);
        }
        self.write_header(&header, base_ns, out);
        out.copy(packet, |out, field, value| match (field, value) {
            (8 | 10, _) => Ok(Edit::Done),
            (6, Wire::Bytes(snapshot)) => zero_snapshot(snapshot, out),
            (11, Wire::Bytes(event)) => self.event(event, out),
            (59, Wire::Bytes(defaults)) => out.nested(59, defaults, |out, field, value| {
                let (11, Wire::Bytes(of_events)) = (field, value) else { return Ok(Edit::Keep) };
                self.event(of_events, out)
            }),
            (60, Wire::Bytes(track)) => self.track(track, out),
            _ => Ok(Edit::Keep),
        })?;
        let begins = header.event.and_then(|e| find(e, 9)) == Some(Wire::Varint(SLICE_BEGIN));
        Ok(if begins { Packet::Begin } else { Packet::Whole })
    }

    /// Writes the sequence id and the time.
    fn write_header(&mut self, header: &Header, base_ns: Option<u64>, out: &mut Message) {
        let sequence = self.sequences.entry(header.sequence).or_insert_with(|| {
            self.last_sequence += 1;
            Sequence { id: self.last_sequence, ..Sequence::default() }
        });
        if header.cleared {
            sequence.default_clock = None;
        }
        if let Some(Wire::Varint(clock)) = header.defaults.and_then(|fields| find(fields, 58)) {
            sequence.default_clock = Some(clock);
        }
        if let Some(base_ns) = base_ns {
            sequence.carry_ns = base_ns.saturating_add(self.clock.shift_ns);
        }
        out.varint(10, sequence.id);
        if let Some(time) = header.timestamp.or(header.event.map(|_| 0)) {
            let later = match header.clock.or(sequence.default_clock) {
                Some(INCREMENTAL) => std::mem::take(&mut sequence.carry_ns),
                _ => self.clock.shift_ns,
            };
            out.varint(8, time.saturating_add(later));
        }
    }

    /// A `TrackEvent`, or the defaults for one, which share their field numbers.
    fn event(&mut self, event: &[u8], out: &mut Message) -> Result<Edit, Malformed> {
        let restates_clock = self.clock.boot_id.is_some()
            && find(event, 23) == Some(Wire::Bytes(Process::NAME.as_bytes()));
        out.nested(11, event, |out, field, value| match (field, value) {
            (11 | 31 | 45 | 36 | 42, Wire::Varint(id)) => Ok(out.varint(field, self.tagged(id))),
            (47 | 48, Wire::Fixed64(flow)) => Ok(out.fixed64(field, self.tagged(flow))),
            (6, Wire::Bytes(legacy)) => out.nested(6, legacy, |out, field, value| {
                let (6 | 8 | 10 | 11, Wire::Varint(id)) = (field, value) else {
                    return Ok(Edit::Keep);
                };
                Ok(out.varint(field, self.tagged(id)))
            }),
            (4, Wire::Bytes(argument)) if restates_clock => self.process_argument(argument, out),
            _ => Ok(Edit::Keep),
        })
    }

    /// Makes a moved process say which clock it now has, so that the output can be merged again.
    fn process_argument(&self, argument: &[u8], out: &mut Message) -> Result<Edit, Malformed> {
        let Some(Wire::Bytes(name)) = find(argument, 10) else { return Ok(Edit::Keep) };
        let Clock { shift_ns, boot_id } = &self.clock;
        out.nested(4, argument, |out, field, value| {
            Ok(match (name, field, value, boot_id) {
                (b"boot_id", 6, _, Some(boot_id)) => out.bytes(6, boot_id.as_bytes()),
                (b"realtime_offset_ns", 3 | 4, Wire::Varint(offset), _) => {
                    out.varint(4, offset.wrapping_sub(*shift_ns))
                }
                _ => Edit::Keep,
            })
        })
    }

    /// A `TrackDescriptor`.
    fn track(&mut self, track: &[u8], out: &mut Message) -> Result<Edit, Malformed> {
        out.nested(60, track, |out, field, value| match (field, value) {
            (1 | 5, Wire::Varint(uuid)) => Ok(out.varint(field, self.tagged(uuid))),
            (3 | 4, Wire::Bytes(owner)) => out.nested(field, owner, |out, field, value| {
                let (1 | 2, Wire::Varint(task)) = (field, value) else { return Ok(Edit::Keep) };
                Ok(out.varint(field, self.tasks.get(task)))
            }),
            _ => Ok(Edit::Keep),
        })
    }

    fn tagged(&mut self, id: u64) -> u64 {
        self.tags.get(id >> TAG_SHIFT) << TAG_SHIFT | id & ((1 << TAG_SHIFT) - 1)
    }
}

/// The time at which a snapshot starts the incremental clock, if it does.
fn incremental_base(snapshot: &[u8]) -> Option<u64> {
    let reading = |wanted| {
        Fields::new(snapshot).map_while(Result::ok).find_map(|field| match field.value {
            Wire::Bytes(clock) if find(clock, 1) == Some(Wire::Varint(wanted)) => {
                Some(if let Some(Wire::Varint(time)) = find(clock, 2) { time } else { 0 })
            }
            _ => None,
        })
    };
    reading(INCREMENTAL).and(reading(BOOTTIME))
}

/// Perfetto rejects a snapshot that is earlier than one before it in the file. So every snapshot
/// is taken at zero, and the sequence's next packet carries the difference.
fn zero_snapshot(snapshot: &[u8], out: &mut Message) -> Result<Edit, Malformed> {
    out.nested(6, snapshot, |out, field, value| {
        let (1, Wire::Bytes(clock)) = (field, value) else { return Ok(Edit::Keep) };
        out.nested(1, clock, |out, field, _| {
            Ok(if field == 2 { out.varint(2, 0) } else { Edit::Keep })
        })
    })
}
