//! Turns packets into events.

use super::field::{Fields, Malformed, Wire};
use super::packets::COMPRESSED_PACKETS;
use super::sequence::{Sequence, nested, number};
use super::track_event::{Place, TrackEvent};
use super::{AnyFact, Arguments, Error, Event, Kind, Packets, Tail};
use crate::schema::{Category, FORMAT, Fact, Lost, Process, TAG_SHIFT};
use rustc_hash::FxHashMap;
use std::io::Read;

const SLICE_BEGIN: u64 = 1;
const SLICE_END: u64 = 2;
const INSTANT: u64 = 3;
const STATE_CLEARED: u64 = 1;

/// Reads the events of one trace, or of several in turn.
#[derive(Debug, Default)]
pub struct Reader {
    processes: usize,
}

/// What is known within one file.
#[derive(Default)]
struct File {
    sequences: FxHashMap<u64, Sequence>,
    scope: Scope,
}

#[derive(Default)]
struct Scope {
    tracks: FxHashMap<u64, Track>,
    /// By tag: the process's number, and the fact that began it.
    processes: FxHashMap<u64, (usize, Process)>,
    next_process: usize,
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
    /// Gives each event of a file to `visit`, as far as the file makes sense, and says how it ended.
    /// Packets and events of other producers are passed over.
    pub fn read(
        &mut self,
        source: impl Read,
        mut visit: impl FnMut(&Event),
    ) -> Result<Tail, Error> {
        let (mut packets, mut file) = (Packets::new(source)?, File::default());
        file.scope.next_process = self.processes;
        while let Some(packet) = packets.next_packet()? {
            match file.packet(packet, &mut visit) {
                Ok(()) => {}
                Err(Stop::Malformed) => packets.reject(),
                Err(Stop::Newer(format)) => return Err(Error::Newer(format)),
            }
        }
        if file.scope.processes.is_empty() {
            return Err(Error::NotOurs);
        }
        self.processes = file.scope.next_process;
        Ok(packets.tail())
    }
}

impl File {
    fn packet(&mut self, packet: &[u8], visit: &mut dyn FnMut(&Event)) -> Result<(), Stop> {
        let (mut id, mut timestamp, mut clock, mut cleared) = (0, 0, None, false);
        let (mut event, mut has_state, mut follows_gap) = (None, false, false);
        for field in Fields::new(packet) {
            let field = field?;
            match (field.number, field.value) {
                (8, Wire::Varint(time)) => timestamp = time,
                (10, Wire::Varint(sequence)) => id = sequence,
                (11, Wire::Bytes(message)) => event = Some(message),
                (13, Wire::Varint(flags)) => cleared |= flags & STATE_CLEARED != 0,
                (41, Wire::Varint(on)) => cleared |= on != 0,
                (42, Wire::Varint(on)) => follows_gap = on != 0,
                (58, Wire::Varint(named)) => clock = Some(named),
                (60, Wire::Bytes(message)) => self.scope.describe(message)?,
                (6 | 12 | 59, _) => has_state = true,
                (COMPRESSED_PACKETS, _) => return Err(Stop::Malformed),
                _ => {}
            }
        }
        // `traced` marks the first packet of a sequence in the same way.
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
        match number(event, 9)? {
            Some(SLICE_BEGIN) => {
                sequence.begun_at = Some(now);
                event.clone_into(&mut sequence.begin);
            }
            Some(SLICE_END) => {
                if let Some(start) = sequence.begun_at.take() {
                    let duration = Some(now.saturating_sub(start));
                    self.scope.event(sequence, &sequence.begin, start, duration, visit)?;
                }
            }
            Some(INSTANT) => self.scope.event(sequence, event, now, None, visit)?,
            _ => {}
        }
        Ok(())
    }
}

impl Scope {
    /// Reads a `TrackDescriptor`.
    fn describe(&mut self, message: &[u8]) -> Result<(), Malformed> {
        let track = Track {
            parent: number(message, 5)?.unwrap_or(0),
            rank: number(message, 12)?.unwrap_or(0),
            thread: number(nested(message, 4)?.unwrap_or(&[]), 2)?,
        };
        self.tracks.insert(number(message, 1)?.unwrap_or(0), track);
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
        let mut event = TrackEvent::default();
        let decoded = event.decode(message, &sequence.interned);
        let uuid = event.track.unwrap_or(sequence.default_track);
        let (tag, arguments) =
            (uuid >> TAG_SHIFT, Arguments::of_event(message, &sequence.interned));
        let Some(category) = event.category else {
            // In a system trace, another producer's events may lack their interned strings.
            return if self.processes.contains_key(&tag) { Ok(decoded?) } else { Ok(()) };
        };
        decoded?;
        let name = event.name();
        if category == Process::CATEGORY && name == Process::NAME {
            check_format(arguments)?;
        }
        let fact;
        let kind = match category {
            Category::Meta | Category::Memory | Category::Objects | Category::Counters => {
                let Some(known) = AnyFact::decode(category, &name, arguments)? else {
                    return Ok(());
                };
                fact = known;
                if let AnyFact::Process(process) = &fact
                    && !self.begin_process(tag, process)
                {
                    return Ok(());
                }
                Kind::Fact(&fact)
            }
            _ => event.kind(category, self.place(uuid), duration_ns.is_some())?,
        };
        if let Some(&(process, _)) = self.processes.get(&tag) {
            let duration_ns = duration_ns.unwrap_or(0);
            visit(&Event { process, start_ns, duration_ns, name: &name, arguments, kind });
        }
        Ok(())
    }

    /// `traced` dropped packets of the process that this one belongs to. It does not say how many.
    #[cold]
    fn gap_before(
        &self,
        sequence: &Sequence,
        packet: &[u8],
        start_ns: u64,
        visit: &mut dyn FnMut(&Event),
    ) -> Result<(), Malformed> {
        let of_event = number(nested(packet, 11)?.unwrap_or(&[]), 11)?;
        let uuid = of_event.or(number(nested(packet, 60)?.unwrap_or(&[]), 1)?).unwrap_or(0);
        if let Some(&(process, _)) = self.processes.get(&(uuid >> TAG_SHIFT)) {
            let kind = Kind::Fact(&AnyFact::Lost(Lost { records: 1 }));
            let arguments = Arguments::of_event(&[], &sequence.interned);
            visit(&Event { process, start_ns, duration_ns: 0, name: Lost::NAME, arguments, kind });
        }
        Ok(())
    }

    /// Says whether the process is new. One that is stated again is still the same process.
    fn begin_process(&mut self, tag: u64, process: &Process) -> bool {
        let is_new = self.processes.get(&tag).is_none_or(|known| known.1 != *process);
        if is_new {
            self.processes.insert(tag, (self.next_process, process.clone()));
            self.next_process += 1;
        }
        is_new
    }

    fn place(&self, uuid: u64) -> Place {
        let find = |uuid| self.tracks.get(&uuid).copied().unwrap_or_default();
        let track = find(uuid);
        Place { thread: track.thread, queue: track.rank, device: find(track.parent).rank }
    }
}

/// Looks at the version alone, because a newer format may have changed the other fields.
fn check_format(process: Arguments) -> Result<(), Stop> {
    match process.iter().find(|field| field.name == "format").and_then(|f| f.value.number()) {
        Some(format) if format > u64::from(FORMAT) => Err(Stop::Newer(format)),
        _ => Ok(()),
    }
}
