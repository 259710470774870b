//! The tracks of a file, which turn a `TrackEvent` into an event on a thread or a queue.

use super::sequence::{Sequence, nested, number};
use super::track_event::{Place, TrackEvent};
use super::{AnyFact, Arguments, Command, Event, Kind};
use crate::field::Malformed;
use crate::perfetto::track;
use crate::schema::{Category, FORMAT, Fact, Process, TAG_SHIFT};
use rustc_hash::FxHashMap;

#[derive(Default)]
pub(super) struct Tracks {
    by_uuid: FxHashMap<u64, Track>,
}

#[derive(Clone, Copy, Default)]
struct Track {
    parent: u64,
    rank: u64,
    thread: Option<u64>,
}

/// When an event happened.
#[derive(Clone, Copy)]
pub(super) struct Time {
    pub start_ns: u64,
    /// `None` for an instant.
    pub duration_ns: Option<u64>,
}

impl Time {
    #[inline]
    pub fn instant(start_ns: u64) -> Self {
        Self { start_ns, duration_ns: None }
    }

    #[inline]
    pub fn slice(start_ns: u64, end_ns: u64) -> Self {
        Self { start_ns, duration_ns: Some(end_ns.saturating_sub(start_ns)) }
    }
}

/// Why a packet ends the reading.
pub(super) enum Stop {
    Malformed,
    /// The event is malformed and has none of clprof's categories, so only its tag says whose it is.
    MalformedIfOurs {
        tag: u64,
    },
    Newer(u64),
}

impl From<Malformed> for Stop {
    fn from(_: Malformed) -> Self {
        Self::Malformed
    }
}

impl Tracks {
    /// Reads a `TrackDescriptor`.
    pub fn describe(&mut self, message: &[u8]) -> Result<(), Malformed> {
        let track = Track {
            parent: number(message, track::PARENT_UUID)?.unwrap_or(0),
            rank: number(message, track::SIBLING_RANK)?.unwrap_or(0),
            thread: number(nested(message, track::THREAD)?.unwrap_or(&[]), track::TID)?,
        };
        self.by_uuid.insert(number(message, track::UUID)?.unwrap_or(0), track);
        Ok(())
    }

    pub fn clear(&mut self) {
        self.by_uuid.clear();
    }

    /// Decodes a `TrackEvent`. If the schema knows it, `deliver` gets its process's tag and the
    /// event, whose `process` is still to be set.
    pub fn decode(
        &self,
        sequence: &Sequence,
        message: &[u8],
        time: Time,
        deliver: impl FnOnce(u64, &mut Event),
    ) -> Result<(), Stop> {
        let mut fields = TrackEvent::default();
        let fact;
        let mut event = blank_event(sequence, message, time);
        let decoded = fields.decode(message, &sequence.interned, command_of(&mut event));
        let uuid = fields.track.unwrap_or(sequence.default_track);
        let tag = uuid >> TAG_SHIFT;
        let Some(category) = fields.category else {
            return decoded.map_err(|_| Stop::MalformedIfOurs { tag });
        };
        decoded?;
        event.name = fields.name(category, command_of(&mut event));
        if category == Process::CATEGORY && event.name == Process::NAME {
            check_format(event.arguments)?;
        }
        if holds_facts(category) {
            let Some(known) = AnyFact::decode(category, event.name, event.arguments)? else {
                return Ok(());
            };
            fact = known;
            event.kind = Kind::Fact(&fact);
        } else if !self.complete(&mut event, &fields, category, uuid, time)? {
            return Ok(());
        }
        deliver(tag, &mut event);
        Ok(())
    }

    /// As [`decode`](Self::decode), but the event may be kept. There is none for a fact, for an
    /// event whose name is not interned, or after an error.
    pub fn decode_to_keep<'a>(
        &self,
        sequence: &'a Sequence,
        message: &'a [u8],
        time: Time,
    ) -> Option<(u64, Event<'a>)> {
        let mut fields = TrackEvent::default();
        let mut event = blank_event(sequence, message, time);
        fields.decode(message, &sequence.interned, command_of(&mut event)).ok()?;
        let uuid = fields.track.unwrap_or(sequence.default_track);
        let category = fields.category.filter(|&category| !holds_facts(category))?;
        event.name = fields.name_to_keep(category, command_of(&mut event))?;
        let is_known = self.complete(&mut event, &fields, category, uuid, time).ok()?;
        is_known.then_some((uuid >> TAG_SHIFT, event))
    }

    /// Gives an event that is no fact its kind, and says whether the schema knows it.
    fn complete<'a: 'e, 'e>(
        &self,
        event: &mut Event<'e>,
        fields: &TrackEvent<'a>,
        category: Category,
        uuid: u64,
        time: Time,
    ) -> Result<bool, Malformed> {
        let (track, command) = (self.track(uuid), command_of(event));
        let thread = track.thread;
        let place = || Place { thread, queue: track.rank, device: self.track(track.parent).rank };
        if fields.is_call(category) {
            event.kind = Kind::Call(fields.call(category, command, thread));
        } else if category == Category::User {
            event.kind = fields.annotation(place());
        } else if category == Category::Program {
            let Some(kind) = fields.program(command) else { return Ok(false) };
            event.kind = kind;
        } else {
            fields.complete(command, category, place(), time.duration_ns.is_some())?;
            event.device_track = track.parent;
        }
        Ok(true)
    }

    fn track(&self, uuid: u64) -> Track {
        self.by_uuid.get(&uuid).copied().unwrap_or_default()
    }
}

/// A command is large, so every event begins as one, and its arguments are decoded in place.
#[inline(always)]
fn blank_event<'a>(sequence: &'a Sequence, message: &'a [u8], time: Time) -> Event<'a> {
    Event {
        process: 0,
        start_ns: time.start_ns,
        duration_ns: time.duration_ns.unwrap_or(0),
        name: "",
        arguments: Arguments::of_event(message, &sequence.interned.arguments),
        device_track: 0,
        kind: Kind::Command(Command::default()),
    }
}

#[inline(always)]
fn command_of<'e, 'a>(blank: &'e mut Event<'a>) -> &'e mut Command<'a> {
    let Kind::Command(command) = &mut blank.kind else {
        unreachable!("a blank event is a command")
    };
    command
}

fn holds_facts(category: Category) -> bool {
    use Category::{Counters, Memory, Meta, Objects, Samples, Telemetry};
    matches!(category, Meta | Memory | Objects | Counters | Samples | Telemetry)
}

/// Looks at the version alone, because a newer format may have changed the other fields.
fn check_format(process: Arguments) -> Result<(), Stop> {
    match process.iter().find(|field| field.name == "format").and_then(|f| f.value.number()) {
        Some(format) if format > u64::from(FORMAT) => Err(Stop::Newer(format)),
        _ => Ok(()),
    }
}
