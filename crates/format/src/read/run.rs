//! Reads a run of packets that hold nothing but events, as nearly all of a trace does.
//!
//! Such packets change no string, track or process, so what was decoded for one of them stays valid for
//! the rest of the run. The run ends before any packet that is unusual in any way, and leaves that one
//! to the general reader.

use super::processes::Processes;
use super::sequence::Sequence;
use super::template::Template;
use super::tracks::{Time, Tracks};
use super::{AnyFact, Event, Kind};
use crate::field::Fields;
use crate::perfetto::{self, event, packet};
use rustc_hash::FxHashMap;

/// Templates are cached in this many sets, by their sequence and name. Each set holds this many.
const SETS: usize = 256;
const WAYS: usize = 4;

pub(super) struct Run<'a> {
    sequences: &'a FxHashMap<u64, Sequence>,
    tracks: &'a Tracks,
    processes: &'a Processes,
    templates: Vec<Template<'a>>,
    /// The places in `templates` of each set, newest first. A place that is out of range is empty.
    sets: [[u16; WAYS]; SETS],
}

/// A packet that has a time, a sequence and an event, in this order and with nothing else.
struct EventPacket<'a> {
    timestamp: u64,
    sequence: u64,
    event: &'a [u8],
}

impl<'a> EventPacket<'a> {
    #[inline(always)]
    fn take(packets: &mut Fields<'a>) -> Option<Self> {
        let mut fields = Fields::new(packets.next_if_bytes(perfetto::PACKET)?);
        let timestamp = fields.next_if_varint(packet::TIMESTAMP)?;
        let sequence = fields.next_if_varint(packet::SEQUENCE_ID)?;
        let event = fields.next_if_bytes(packet::TRACK_EVENT)?;
        fields.rest().is_empty().then_some(Self { timestamp, sequence, event })
    }

    /// The event's type, which the track of an event that is on no lane precedes.
    #[inline(always)]
    fn event_type(&self) -> Option<(u64, Fields<'a>)> {
        let mut fields = Fields::new(self.event);
        let r#type = fields.next_if_varint(event::TYPE).or_else(|| {
            fields.next_if_varint(event::TRACK_UUID)?;
            fields.next_if_varint(event::TYPE)
        })?;
        Some((r#type, fields))
    }
}

impl<'a> Run<'a> {
    pub fn new(
        sequences: &'a FxHashMap<u64, Sequence>,
        tracks: &'a Tracks,
        processes: &'a Processes,
    ) -> Self {
        Self { sequences, tracks, processes, templates: Vec::new(), sets: [[u16::MAX; _]; _] }
    }

    /// Gives `visit` the events at the start of `packets`, and returns how many bytes they took.
    pub fn read(&mut self, packets: &'a [u8], visit: &mut dyn FnMut(&Event)) -> usize {
        let mut rest = Fields::new(packets);
        loop {
            let length = packets.len() - rest.rest().len();
            if self.event(&mut rest, visit).is_none() {
                return length;
            }
        }
    }

    /// Reads an instant, a counter's value or both ends of a slice. If it cannot, it changes nothing.
    #[inline(always)]
    fn event(&mut self, packets: &mut Fields<'a>, visit: &mut dyn FnMut(&Event)) -> Option<()> {
        let first = EventPacket::take(packets)?;
        let sequence = self.sequences.get(&first.sequence).filter(|it| it.begun_at.is_none())?;
        let (r#type, mut fields) = first.event_type()?;
        let mut clock = sequence.clock.get();
        let start_ns = clock.advance(first.timestamp, None);
        let time = match r#type {
            event::BEGIN => {
                let last = EventPacket::take(packets).filter(|it| it.sequence == first.sequence)?;
                last.event_type().filter(|&(r#type, _)| r#type == event::END)?;
                Some(Time::slice(start_ns, clock.advance(last.timestamp, None)))
            }
            event::INSTANT => Some(Time::instant(start_ns)),
            _ => None,
        };
        if let Some(time) = time {
            let set = fields
                .next_if_varint(event::NAME_IID)
                .map(|name| name.wrapping_add(first.sequence.wrapping_mul(97)) as usize % SETS);
            let template = set.and_then(|set| self.template(set, sequence, first.event, time));
            match template.and_then(|template| template.repeat(first.event, time)) {
                Some(event) => visit(event),
                None => self.event_in_full(sequence, first.event, time, visit)?,
            }
        }
        sequence.clock.set(clock);
        Some(())
    }

    /// The template that fits `message`, which is made if there is none.
    #[inline(always)]
    fn template(
        &mut self,
        set: usize,
        sequence: &'a Sequence,
        message: &'a [u8],
        time: Time,
    ) -> Option<&mut Template<'a>> {
        for place in self.sets[set].map(usize::from) {
            if self.templates.get(place).is_some_and(|it| it.fits(sequence, message)) {
                return self.templates.get_mut(place);
            }
        }
        let place = self.add_template(set, sequence, message, time)?;
        self.templates.get_mut(usize::from(place))
    }

    /// Adds a template in place of the oldest of its set, and returns its place.
    #[inline(never)]
    fn add_template(
        &mut self,
        set: usize,
        sequence: &'a Sequence,
        message: &'a [u8],
        time: Time,
    ) -> Option<u16> {
        let template = Template::of(message, time, sequence, self.tracks, self.processes)?;
        self.sets[set].rotate_right(1);
        let place = &mut self.sets[set][0];
        match self.templates.get_mut(usize::from(*place)) {
            Some(oldest) => *oldest = template,
            None => {
                *place = self.templates.len() as u16;
                self.templates.push(template);
            }
        }
        Some(*place)
    }

    /// Reads an event field by field, unless it is malformed or begins a process.
    #[inline(never)]
    fn event_in_full(
        &self,
        sequence: &Sequence,
        message: &[u8],
        time: Time,
        visit: &mut dyn FnMut(&Event),
    ) -> Option<()> {
        let mut begins_process = false;
        let decoded = self.tracks.decode(sequence, message, time, |tag, event| {
            begins_process = matches!(event.kind, Kind::Fact(AnyFact::Process(_)));
            if let Some(process) = self.processes.index(tag).filter(|_| !begins_process) {
                event.process = process;
                visit(event);
            }
        });
        decoded.ok().filter(|()| !begins_process)
    }
}
