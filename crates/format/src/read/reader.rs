//! Turns packets into events.

use super::sequence::{Sequence, nested, number};
use super::track_event::{Place, TrackEvent};
use super::{AnyFact, Arguments, Command, Error, Event, Kind, Packets, Tail};
use crate::field::{Fields, Malformed, Wire};
use crate::perfetto::{self, packet, track};
use crate::schema::{Category, FORMAT, Fact, Lost, Process, TAG_SHIFT};
use rustc_hash::FxHashMap;
use std::io::Read;

/// Reads the events of one trace, or of several in turn.
#[derive(Debug, Default)]
pub struct Reader {
    processes: usize,
}

/// The reader's state for one file.
#[derive(Default)]
struct File {
    sequences: FxHashMap<u64, Sequence>,
    scope: Scope,
}

/// What all sequences of a file share.
#[derive(Default)]
struct Scope {
    tracks: FxHashMap<u64, Track>,
    /// The processes, by the tag in their tracks' uuids.
    processes: FxHashMap<u64, KnownProcess>,
    next_process: usize,
}

struct KnownProcess {
    /// What [`Event::process`] is for its events.
    index: usize,
    /// The process's first fact, to recognise it when it is stated again.
    fact: Process,
}

#[derive(Clone, Copy, Default)]
struct Track {
    parent: u64,
    rank: u64,
    thread: Option<u64>,
}

/// Why a packet ends the reading.
enum Stop {
    Malformed,
    Newer(u64),
}

impl From<Malformed> for Stop {
    fn from(_: Malformed) -> Self {
        Self::Malformed
    }
}

impl Reader {
    /// Passes each event of a file to `visit`, up to its end or to the first damage, and returns
    /// how the file ended. Packets and events of other producers are skipped.
    pub fn read(&mut self, source: impl Read, visit: impl FnMut(&Event)) -> Result<Tail, Error> {
        let mut stream = Stream::new(source)?;
        stream.file.scope.next_process = self.processes;
        let tail = stream.read_available(visit)?;
        self.processes = stream.file.scope.next_process;
        Ok(tail)
    }
}

/// Reads one trace that may still be growing.
pub struct Stream<'a> {
    packets: Packets<'a>,
    file: File,
}

impl<'a> Stream<'a> {
    /// Starts at the beginning of `source`.
    pub fn new(source: impl Read + 'a) -> Result<Self, Error> {
        Ok(Self { packets: Packets::new(source)?, file: File::default() })
    }

    /// Gives `visit` each event that has come since the last call, and says how the file ends now.
    /// An event that is only partly there is kept for the next call.
    pub fn read_available(&mut self, mut visit: impl FnMut(&Event)) -> Result<Tail, Error> {
        self.packets.resume();
        while let Some(packet) = self.packets.next_packet()? {
            match self.file.packet(packet, &mut visit) {
                Ok(()) => {}
                Err(Stop::Malformed) => self.packets.reject(),
                Err(Stop::Newer(format)) => return Err(Error::Newer(format)),
            }
        }
        if self.file.scope.processes.is_empty() {
            return Err(Error::NotOurs);
        }
        Ok(self.packets.tail())
    }

    /// Forgets the tracks that have been described, so that memory does not grow with every thread and
    /// queue that a program ever had. What is read next must describe its own tracks.
    pub fn forget_tracks(&mut self) {
        self.file.scope.tracks.clear();
    }
}

impl File {
    fn packet(&mut self, packet: &[u8], visit: &mut dyn FnMut(&Event)) -> Result<(), Stop> {
        // Nearly every packet has just these three fields, in this order.
        let mut fields = Fields::new(packet);
        let mut timestamp = fields.next_if_varint(packet::TIMESTAMP).unwrap_or(0);
        let mut id = fields.next_if_varint(packet::SEQUENCE_ID).unwrap_or(0);
        let mut event = fields.next_if_bytes(packet::TRACK_EVENT);
        let (mut clock, mut cleared, mut has_state, mut follows_gap) = (None, false, false, false);
        for field in fields {
            let field = field?;
            match (field.number, field.value) {
                (packet::TIMESTAMP, Wire::Varint(time)) => timestamp = time,
                (packet::SEQUENCE_ID, Wire::Varint(sequence)) => id = sequence,
                (packet::TRACK_EVENT, Wire::Bytes(message)) => event = Some(message),
                (packet::SEQUENCE_FLAGS, Wire::Varint(flags)) => {
                    cleared |= flags & packet::STATE_CLEARED != 0
                }
                (packet::INCREMENTAL_STATE_CLEARED, Wire::Varint(on)) => cleared |= on != 0,
                (packet::PREVIOUS_PACKET_DROPPED, Wire::Varint(on)) => follows_gap = on != 0,
                (packet::CLOCK_ID, Wire::Varint(named)) => clock = Some(named),
                (packet::TRACK_DESCRIPTOR, Wire::Bytes(message)) => self.scope.describe(message)?,
                (packet::CLOCK_SNAPSHOT | packet::INTERNED_DATA | packet::DEFAULTS, _) => {
                    has_state = true
                }
                (packet::COMPRESSED_PACKETS, _) => return Err(Stop::Malformed),
                _ => {}
            }
        }
        // `traced` also sets the flag on the first packet of every sequence, where nothing was
        // dropped.
        follows_gap = follows_gap && self.sequences.contains_key(&id);
        let sequence = self.sequences.entry(id).or_default();
        if cleared {
            *sequence = Sequence::default();
        }
        if has_state {
            sequence.update(packet)?;
        }
        let now = sequence.time(timestamp, clock);
        if follows_gap {
            sequence.begun_at = None;
            self.scope.gap_before(sequence, packet, now, visit)?;
        }
        let Some(event) = event else { return Ok(()) };
        match number(event, perfetto::event::TYPE)? {
            Some(perfetto::event::BEGIN) => {
                sequence.begun_at = Some(now);
                event.clone_into(&mut sequence.begin);
            }
            Some(perfetto::event::END) => {
                if let Some(start) = sequence.begun_at.take() {
                    let duration = Some(now.saturating_sub(start));
                    self.scope.event(sequence, &sequence.begin, start, duration, visit)?;
                }
            }
            Some(perfetto::event::INSTANT) => {
                self.scope.event(sequence, event, now, None, visit)?
            }
            _ => {}
        }
        Ok(())
    }
}

impl Scope {
    /// Reads a `TrackDescriptor`.
    fn describe(&mut self, message: &[u8]) -> Result<(), Malformed> {
        let track = Track {
            parent: number(message, track::PARENT_UUID)?.unwrap_or(0),
            rank: number(message, track::SIBLING_RANK)?.unwrap_or(0),
            thread: number(nested(message, track::THREAD)?.unwrap_or(&[]), track::TID)?,
        };
        self.tracks.insert(number(message, track::UUID)?.unwrap_or(0), track);
        Ok(())
    }

    fn event(
        &mut self,
        sequence: &Sequence,
        message: &[u8],
        start_ns: u64,
        duration_ns: Option<u64>,
        visit: &mut dyn FnMut(&Event),
    ) -> Result<(), Stop> {
        let arguments = Arguments::of_event(message, &sequence.interned.arguments);
        let mut fields = TrackEvent::default();
        let fact;
        // A command is large, so its arguments are decoded straight into the event that is lent out.
        let mut event = Event {
            process: 0,
            start_ns,
            duration_ns: duration_ns.unwrap_or(0),
            name: "",
            arguments,
            device_track: 0,
            kind: Kind::Command(Command::default()),
        };
        let Kind::Command(command) = &mut event.kind else { unreachable!("it was just made") };
        let decoded = fields.decode(message, &sequence.interned, command);
        let uuid = fields.track.unwrap_or(sequence.default_track);
        let tag = uuid >> TAG_SHIFT;
        let Some(category) = fields.category else {
            // In a system trace, another producer's events may lack their interned strings.
            return if self.processes.contains_key(&tag) { Ok(decoded?) } else { Ok(()) };
        };
        decoded?;
        event.name = fields.name(category, command);
        if category == Process::CATEGORY && event.name == Process::NAME {
            check_format(arguments)?;
        }
        match category {
            Category::Meta
            | Category::Memory
            | Category::Objects
            | Category::Counters
            | Category::Samples => {
                let Some(known) = AnyFact::decode(category, event.name, arguments)? else {
                    return Ok(());
                };
                if let AnyFact::Process(process) = &known
                    && !self.begin_process(tag, process)
                {
                    return Ok(());
                }
                fact = known;
                event.kind = Kind::Fact(&fact);
            }
            _ => {
                let track = self.track(uuid);
                let thread = track.thread;
                let place =
                    || Place { thread, queue: track.rank, device: self.track(track.parent).rank };
                if fields.is_call(category) {
                    event.kind = Kind::Call(fields.call(category, command, thread));
                } else if category == Category::User {
                    event.kind = fields.annotation(place());
                } else if category == Category::Program {
                    let Some(kind) = fields.program(command) else { return Ok(()) };
                    event.kind = kind;
                } else {
                    fields.complete(command, category, place(), duration_ns.is_some())?;
                    event.device_track = track.parent;
                }
            }
        }
        if let Some(known) = self.processes.get(&tag) {
            event.process = known.index;
            visit(&event);
        }
        Ok(())
    }

    /// Reports that `traced` dropped packets of the process that `packet` belongs to. It does not
    /// say how many, so they count as one lost record.
    #[cold]
    fn gap_before(
        &self,
        sequence: &Sequence,
        packet: &[u8],
        start_ns: u64,
        visit: &mut dyn FnMut(&Event),
    ) -> Result<(), Malformed> {
        let event = nested(packet, packet::TRACK_EVENT)?.unwrap_or(&[]);
        let descriptor = nested(packet, packet::TRACK_DESCRIPTOR)?.unwrap_or(&[]);
        let uuid = number(event, perfetto::event::TRACK_UUID)?
            .or(number(descriptor, track::UUID)?)
            .unwrap_or(0);
        if let Some(&KnownProcess { index: process, .. }) = self.processes.get(&(uuid >> TAG_SHIFT))
        {
            let kind = Kind::Fact(&AnyFact::Lost(Lost { records: 1 }));
            let arguments = Arguments::of_event(&[], &sequence.interned.arguments);
            visit(&Event {
                process,
                start_ns,
                duration_ns: 0,
                name: Lost::NAME,
                arguments,
                device_track: 0,
                kind,
            });
        }
        Ok(())
    }

    /// Registers a process, and returns whether it is new. A process whose fact is repeated is not.
    fn begin_process(&mut self, tag: u64, process: &Process) -> bool {
        let is_new = self.processes.get(&tag).is_none_or(|known| known.fact != *process);
        if is_new {
            self.processes
                .insert(tag, KnownProcess { index: self.next_process, fact: process.clone() });
            self.next_process += 1;
        }
        is_new
    }

    fn track(&self, uuid: u64) -> Track {
        self.tracks.get(&uuid).copied().unwrap_or_default()
    }
}

/// Looks at the version alone, because a newer format may have changed the other fields.
fn check_format(process: Arguments) -> Result<(), Stop> {
    match process.iter().find(|field| field.name == "format").and_then(|f| f.value.number()) {
        Some(format) if format > u64::from(FORMAT) => Err(Stop::Newer(format)),
        _ => Ok(()),
    }
}
