//! Turns packets into events.

use super::processes::Processes;
use super::run::Run;
use super::sequence::{Sequence, nested, number};
use super::tracks::{Stop, Time, Tracks};
use super::{AnyFact, Arguments, Error, Event, Kind, Packets, Tail};
use crate::field::{Fields, Malformed, Wire};
use crate::perfetto::{self, packet, track};
use crate::schema::{Fact, Lost, TAG_SHIFT};
use rustc_hash::FxHashMap;
use std::io::Read;

#[cfg(test)]
mod tests;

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
    tracks: Tracks,
    processes: Processes,
}

impl Reader {
    /// Passes each event of a file to `visit`, up to its end or to the first damage, and returns
    /// how the file ended. Packets and events of other producers are skipped.
    pub fn read(&mut self, source: impl Read, visit: impl FnMut(&Event)) -> Result<Tail, Error> {
        let mut stream = Stream::new(source)?;
        stream.file.scope.processes.count = self.processes;
        let tail = stream.read_available(visit)?;
        self.processes = stream.file.scope.processes.count;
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
        loop {
            let File { sequences, scope: Scope { tracks, processes } } = &self.file;
            let length =
                Run::new(sequences, tracks, processes).read(self.packets.ahead(), &mut visit);
            self.packets.skip(length);
            let Some(packet) = self.packets.next_packet()? else { break };
            match self.file.packet(packet, &mut visit) {
                Ok(()) => {}
                Err(Stop::Malformed | Stop::MalformedIfOurs { .. }) => self.packets.reject(),
                Err(Stop::Newer(format)) => return Err(Error::Newer(format)),
            }
        }
        if self.file.scope.processes.is_empty() {
            return Err(Error::NotOurs);
        }
        Ok(self.packets.tail())
    }

    /// Forgets the tracks and sequences so far, so that memory does not grow with every thread and queue
    /// that a program ever had. What is read next must describe its own tracks and intern its strings.
    pub fn forget_tracks(&mut self) {
        self.file.scope.tracks.clear();
        self.file.sequences.clear();
    }
}

impl File {
    /// Reads a packet of any kind. A [`Run`] reads the usual ones faster.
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
                (packet::TRACK_DESCRIPTOR, Wire::Bytes(message)) => {
                    self.scope.tracks.describe(message)?
                }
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
        let now = sequence.clock.get_mut().advance(timestamp, clock);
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
                    self.scope.event(sequence, &sequence.begin, Time::slice(start, now), visit)?;
                }
            }
            Some(perfetto::event::INSTANT) => {
                self.scope.event(sequence, event, Time::instant(now), visit)?
            }
            _ => {}
        }
        Ok(())
    }
}

impl Scope {
    /// Gives an event to `visit`, unless it is another producer's or repeats a process's first fact.
    fn event(
        &mut self,
        sequence: &Sequence,
        message: &[u8],
        time: Time,
        visit: &mut dyn FnMut(&Event),
    ) -> Result<(), Stop> {
        let decoded = self.tracks.decode(sequence, message, time, |tag, event| {
            let process = match event.kind {
                Kind::Fact(AnyFact::Process(process)) => self.processes.begin(tag, process),
                _ => self.processes.index(tag),
            };
            if let Some(process) = process {
                event.process = process;
                visit(event);
            }
        });
        match decoded {
            // In a system trace, another producer's events may lack their interned strings.
            Err(Stop::MalformedIfOurs { tag }) if self.processes.index(tag).is_none() => Ok(()),
            decoded => decoded,
        }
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
        if let Some(process) = self.processes.index(uuid >> TAG_SHIFT) {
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
}
