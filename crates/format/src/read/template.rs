//! The fast way to read an event that is much like an earlier one. The writer copies such an event's
//! first bytes from a template, so they are decoded only once.

use super::processes::Processes;
use super::sequence::Sequence;
use super::tracks::{Time, Tracks};
use super::{Argument, Arguments, Event, Kind};
use crate::field::{Fields, Wire};
use crate::perfetto::event::{ANNOTATION, FLOW_ID, TERMINATING_FLOW_ID};
use crate::schema::TAG_SHIFT;

/// The bytes that an event has before its flow, and what they decode to.
pub(super) struct Template<'a> {
    sequence: &'a Sequence,
    bytes: &'a [u8],
    event: Event<'a>,
}

impl<'a> Template<'a> {
    /// The template of a `TrackEvent`, unless [`repeat`](Self::repeat) could not be trusted with it.
    #[inline(never)]
    pub fn of(
        message: &'a [u8],
        time: Time,
        sequence: &'a Sequence,
        tracks: &Tracks,
        processes: &Processes,
    ) -> Option<Self> {
        let bytes = before_flow(message);
        let (tag, mut event) = tracks.decode_to_keep(sequence, bytes, time)?;
        event.process = processes.index(tag)?;
        let lacks_what_varies = match &event.kind {
            Kind::Call(call) => call.command.is_none(),
            Kind::Command(command) => command.id == 0 && !command.has_varying(),
            _ => true,
        };
        lacks_what_varies.then_some(Self { sequence, bytes, event })
    }

    /// Whether `message` begins with the template's bytes. They hold its type, so a slice's template
    /// never fits an instant.
    #[inline(always)]
    pub fn fits(&self, sequence: &Sequence, message: &[u8]) -> bool {
        std::ptr::eq(self.sequence, sequence) && message.starts_with(self.bytes)
    }

    /// The event of a message that [`fits`](Self::fits). There is none if the rest of the message
    /// holds more than flows and a command's varying arguments.
    #[inline(always)]
    pub fn repeat(&mut self, message: &'a [u8], time: Time) -> Option<&Event<'a>> {
        let strings = &self.sequence.interned.arguments;
        let mut rest = Fields::new(message.get(self.bytes.len()..)?);
        let flow = rest.next_if_fixed64(FLOW_ID).map(|flow| flow & ((1 << TAG_SHIFT) - 1));
        match &mut self.event.kind {
            Kind::Call(call) => call.command = flow,
            Kind::Command(command) => {
                command.id = flow.unwrap_or(0);
                command.clear_varying();
                while let Some(argument) = rest.next_if_bytes(ANNOTATION) {
                    let Argument { known, value, .. } = Argument::decode(argument, strings).ok()?;
                    if known.is_some_and(|known| !command.decode_varying(known, value)) {
                        return None;
                    }
                }
                // A wait would make an instant a timed command.
                if time.duration_ns.is_none() && command.wait_ns.is_some() {
                    return None;
                }
            }
            _ => {}
        }
        // Only an event's first flow counts.
        for field in rest {
            let field = field.ok().filter(|_| flow.is_some())?;
            let (FLOW_ID | TERMINATING_FLOW_ID, Wire::Fixed64(_)) = (field.number, field.value)
            else {
                return None;
            };
        }
        (self.event.start_ns, self.event.duration_ns) =
            (time.start_ns, time.duration_ns.unwrap_or(0));
        self.event.arguments = Arguments::of_event(message, strings);
        Some(&self.event)
    }
}

fn before_flow(message: &[u8]) -> &[u8] {
    let mut fields = Fields::new(message);
    loop {
        while fields.next_if_bytes(ANNOTATION).is_some() {}
        let length = message.len() - fields.rest().len();
        if !matches!(fields.next(), Some(Ok(field)) if field.number != FLOW_ID) {
            return &message[..length];
        }
    }
}
