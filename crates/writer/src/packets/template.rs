//! The fast way to write an event that is much like an earlier one: copy the bytes that they share.

use super::strings::Text;
use super::{Event, Lane, Packets};
use clprof_format::perfetto::{self as field, annotation, event, packet};
use clprof_format::schema::codec::Encoder;
use clprof_format::schema::{Argument, Ids, Names};
use rustc_hash::FxHashMap;
use std::borrow::Borrow;
use std::hash::Hash;

/// The size of the scratch buffer for an event's packets. A longer event is written field by field.
const ROOM: usize = 512;
/// The longest template, which leaves half of the buffer for the varying fields.
const LONGEST: usize = ROOM / 2;
/// Past this many templates for one track, all are forgotten, so that memory stays bounded.
const MOST: usize = 1024;

/// When an event happened, in trace time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    pub start: u64,
    pub end: u64,
}

/// The encoded beginnings of earlier events, by a key that determines their content.
pub struct Templates<K>(FxHashMap<K, Template>);

#[derive(Clone)]
pub struct Template {
    /// The epoch of the lane whose interned strings `bytes` refers to.
    epoch: u64,
    bytes: Box<[u8]>,
}

impl<K> Default for Templates<K> {
    fn default() -> Self {
        Self(FxHashMap::default())
    }
}

impl<K: Hash + Eq> Templates<K> {
    /// Stores the bytes that `event` has so far as the template for `key`.
    pub fn store(&mut self, key: K, event: &Event) {
        if let Some(epoch) = event.epoch.filter(|_| event.so_far().len() <= LONGEST) {
            self.insert(key, Template { epoch, bytes: event.so_far().into() });
        }
    }

    pub fn insert(&mut self, key: K, template: Template) {
        if self.0.len() >= MOST {
            self.0.clear();
        }
        self.0.insert(key, template);
    }

    #[inline(always)]
    pub fn get<Q: Hash + Eq + ?Sized>(&self, key: &Q) -> Option<&Template>
    where
        K: Borrow<Q>,
    {
        self.0.get(key)
    }
}

impl Packets {
    /// Writes a slice from a template, or an instant if there is no `end`. Returns `false`, having
    /// written nothing, if the template is out of date or the event does not fit.
    ///
    /// The event is the template, its `flow`, and the arguments that `vary` adds. The event that the
    /// template was made from must have had those arguments too, so that their names are interned.
    #[inline(always)]
    pub fn repeat(
        &mut self,
        template: &Template,
        lane: &mut Lane,
        start: u64,
        end: Option<u64>,
        flow: Option<u64>,
        vary: impl FnOnce(&mut Cursor),
    ) -> bool {
        let stream = &mut self.streams[super::EVENTS];
        let is_current = template.epoch == lane.epoch && lane.generation == stream.generation;
        let Some(delta) = start.checked_sub(lane.last_ns).filter(|_| is_current) else {
            return false;
        };
        let mut out = Cursor { bytes: &mut self.scratch.0, at: 0, fits: true };
        out.packet(
            lane.sequence,
            delta,
            #[inline(always)]
            |out| {
                out.bytes[out.at..][..template.bytes.len()].copy_from_slice(&template.bytes);
                out.at += template.bytes.len();
                flow.inspect(|&flow| out.fixed(event::FLOW_ID, flow));
                vary(out);
            },
        );
        if let Some(end) = end {
            out.packet(
                lane.sequence,
                end - start,
                #[inline(always)]
                |out| out.varint_field(event::TYPE, event::END),
            );
        }
        let Some(written) = out.bytes.get(..out.at).filter(|_| out.fits) else { return false };
        stream.bytes.extend_from_slice(written);
        lane.last_ns = end.unwrap_or(start);
        self.latest_ns = self.latest_ns.max(lane.last_ns);
        true
    }
}

/// Where a [`Cursor`] writes.
pub(super) struct Scratch([u8; ROOM]);

impl Default for Scratch {
    fn default() -> Self {
        Self([0; ROOM])
    }
}

/// Writes fields with no check of capacity, which is several times as fast as pushing onto a `Vec`.
/// Past the end of its room it wraps around, and the result is then thrown away. All its methods
/// and their closures are inlined, so that its position stays in a register.
pub struct Cursor<'a> {
    bytes: &'a mut [u8; ROOM],
    at: usize,
    /// Cleared when the cursor is given something that it cannot write.
    fits: bool,
}

impl Cursor<'_> {
    #[inline(always)]
    fn byte(&mut self, byte: u8) {
        self.bytes[self.at % ROOM] = byte;
        self.at += 1;
    }

    #[inline(always)]
    fn varint(&mut self, mut value: u64) {
        while value >= 0x80 {
            self.byte(value as u8 | 0x80);
            value >>= 7;
        }
        self.byte(value as u8);
    }

    #[inline(always)]
    fn varint_field(&mut self, field: u32, value: u64) {
        self.varint(u64::from(field) << 3);
        self.varint(value);
    }

    /// Writes a fixed 64-bit field. It is called only straight after a template, where there is
    /// always room.
    #[inline(always)]
    fn fixed(&mut self, field: u32, bits: u64) {
        self.varint(u64::from(field) << 3 | 1);
        self.bytes[self.at..][..8].copy_from_slice(&bits.to_le_bytes());
        self.at += 8;
    }

    #[inline(always)]
    fn nested(&mut self, field: u32, fill: impl FnOnce(&mut Self)) {
        self.varint(u64::from(field) << 3 | 2);
        self.at += 1;
        let start = self.at;
        fill(self);
        match self.at - start {
            length @ ..0x80 => self.bytes[(start - 1) % ROOM] = length as u8,
            length => {
                widen(self.bytes, start, length);
                self.at += 1;
            }
        }
    }

    #[inline(always)]
    fn packet(&mut self, sequence: u32, delta: u64, event: impl FnOnce(&mut Self)) {
        self.nested(
            field::PACKET,
            #[inline(always)]
            |out| {
                out.varint_field(packet::TIMESTAMP, delta);
                out.varint_field(packet::SEQUENCE_ID, sequence.into());
                out.nested(packet::TRACK_EVENT, event);
            },
        );
    }

    #[inline(always)]
    fn annotate(&mut self, key: Argument, value: impl FnOnce(&mut Self)) {
        self.nested(
            event::ANNOTATION,
            #[inline(always)]
            |out| {
                out.varint_field(annotation::NAME_IID, Text::number_of(key).into());
                value(out);
            },
        );
    }
}

/// Moves a message up by one byte, to make room for the second byte of its length.
#[inline(never)]
fn widen(bytes: &mut [u8; ROOM], start: usize, length: usize) {
    if start + length < ROOM {
        bytes.copy_within(start..start + length, start + 1);
        (bytes[start - 1], bytes[start]) = (length as u8 | 0x80, (length >> 7) as u8);
    }
}

/// A cursor cannot intern strings, so an event with a name among its varying fields does not fit.
impl Encoder for Cursor<'_> {
    #[inline(always)]
    fn number(&mut self, key: Argument, value: u64) {
        self.annotate(
            key,
            #[inline(always)]
            |out| out.varint_field(annotation::UINT, value),
        );
    }

    #[inline(always)]
    fn flag(&mut self, key: Argument) {
        self.annotate(key, |out| out.varint_field(annotation::BOOL, 1));
    }

    #[inline(always)]
    fn numbers(&mut self, key: Argument, numbers: Ids) {
        // The writer's own lists are all in memory.
        let Ids::Given(numbers) = numbers else { return self.fits = false };
        self.annotate(
            key,
            #[inline(always)]
            |out| {
                for &number in numbers {
                    out.nested(
                        annotation::ARRAY_VALUE,
                        #[inline(always)]
                        |item| item.varint_field(annotation::UINT, number),
                    );
                }
            },
        );
    }

    #[inline(always)]
    fn text(&mut self, key: Argument, text: &str) {
        self.annotate(
            key,
            #[inline(always)]
            |out| {
                out.nested(
                    annotation::STRING,
                    #[inline(always)]
                    |out| {
                        for byte in text.bytes() {
                            out.byte(byte)
                        }
                    },
                );
            },
        );
    }

    #[inline(always)]
    fn name(&mut self, _: Argument, _: &str) {
        self.fits = false;
    }

    #[inline(always)]
    fn names(&mut self, _: Argument, _: Names) {
        self.fits = false;
    }
}
