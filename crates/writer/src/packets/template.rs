//! The fast way to write an event that is much like an earlier one: copy the bytes that they share.

use super::strings::Text;
use super::{Event, Lane, Packets};
use clprof_format::perfetto::{self as field, annotation, event, packet};
use clprof_format::schema::Argument;
use rustc_hash::FxHashMap;
use std::hash::Hash;

const LONGEST: usize = 96;
const MOST: usize = 1024;

/// The beginnings of events that have been written, by whatever decides their content.
pub struct Templates<K>(FxHashMap<K, Template>);

struct Template {
    /// The sequence and generation whose interned strings it uses.
    state: (u32, u64),
    length: u8,
    bytes: [u8; LONGEST],
}

/// The part of an event that no template holds. Events of one key must have the same arguments here.
#[derive(Clone, Copy, Default)]
pub struct Particulars {
    pub flow: Option<u64>,
    pub numbers: [Option<(Argument, u64)>; 2],
}

impl<K> Default for Templates<K> {
    fn default() -> Self {
        Self(FxHashMap::default())
    }
}

impl<K: Hash + Eq> Templates<K> {
    /// Keeps what `event` holds so far.
    pub fn learn(&mut self, key: K, event: &Event) {
        let (written, mut bytes) = (event.so_far(), [0; LONGEST]);
        if let (Some(state), Some(start)) = (event.state, bytes.get_mut(..written.len())) {
            start.copy_from_slice(written);
            if self.0.len() >= MOST {
                self.0.clear();
            }
            self.0.insert(key, Template { state, length: written.len() as u8, bytes });
        }
    }
}

impl Event<'_> {
    pub fn particulars(&mut self, particulars: Particulars) {
        particulars.flow.inspect(|&flow| self.flow(flow));
        particulars.numbers.into_iter().flatten().for_each(|(key, value)| self.number(key, value));
    }
}

impl Packets {
    /// Writes a slice, or an instant if it has no `end`, and says whether there was a template for it.
    #[inline(always)]
    pub fn repeat<K: Hash + Eq>(
        &mut self,
        (templates, key): (&Templates<K>, &K),
        lane: &mut Lane,
        (start, end): (u64, Option<u64>),
        particulars: Particulars,
    ) -> bool {
        let stream = &mut self.streams[0];
        let is_current =
            |template: &&Template| template.state == (lane.sequence, stream.generation);
        let Some(template) = templates.0.get(key).filter(is_current) else { return false };
        let Some(delta) = start.checked_sub(lane.last_ns) else { return false };
        let before = stream.bytes.len();
        stream.bytes.extend_from_slice(&[0; 256]);
        let Some(bytes) = stream.bytes.last_chunk_mut() else { return false };
        let mut out = Cursor { bytes, at: 0 };
        let mut fits = out.packet(lane.sequence, delta, |out| {
            out.bytes[out.at..][..LONGEST].copy_from_slice(&template.bytes);
            out.at += usize::from(template.length);
            particulars.flow.inspect(|&flow| out.fixed(event::FLOW_ID, flow));
            for &(key, value) in particulars.numbers.iter().flatten() {
                let Text::Known(key) = key.into() else { continue };
                out.nested(event::ANNOTATION, |out| {
                    out.number(annotation::NAME_IID, key.into());
                    out.number(annotation::UINT, value);
                });
            }
        });
        if let Some(end) = end {
            fits &=
                out.packet(lane.sequence, end - start, |out| out.number(event::TYPE, event::END));
        }
        let length = if fits { out.at } else { 0 };
        stream.bytes.truncate(before + length);
        if fits {
            lane.last_ns = end.unwrap_or(start);
            self.latest_ns = self.latest_ns.max(lane.last_ns);
        }
        fits
    }
}

/// Writes into room that two packets cannot fill, with no check of capacity. That makes it several
/// times as fast as pushing onto a `Vec`.
struct Cursor<'a> {
    bytes: &'a mut [u8; 256],
    at: usize,
}

impl Cursor<'_> {
    #[inline(always)]
    fn byte(&mut self, byte: u8) {
        self.bytes[self.at % 256] = byte;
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
    fn number(&mut self, field: u32, value: u64) {
        self.varint(u64::from(field) << 3);
        self.varint(value);
    }

    #[inline(always)]
    fn fixed(&mut self, field: u32, bits: u64) {
        self.varint(u64::from(field) << 3 | 1);
        self.bytes[self.at..][..8].copy_from_slice(&bits.to_le_bytes());
        self.at += 8;
    }

    /// Says whether the message's length fits its one byte.
    #[inline(always)]
    fn nested(&mut self, field: u32, fill: impl FnOnce(&mut Self)) -> bool {
        self.varint(u64::from(field) << 3 | 2);
        let length_at = self.at;
        self.at += 1;
        fill(self);
        let length = self.at - length_at - 1;
        self.bytes[length_at % 256] = length as u8;
        length < 0x80
    }

    #[inline(always)]
    fn packet(&mut self, sequence: u32, delta: u64, event: impl FnOnce(&mut Self)) -> bool {
        self.nested(
            field::PACKET,
            #[inline(always)]
            |out| {
                out.number(packet::TIMESTAMP, delta);
                out.number(packet::SEQUENCE_ID, sequence.into());
                out.nested(packet::TRACK_EVENT, event);
            },
        )
    }
}
