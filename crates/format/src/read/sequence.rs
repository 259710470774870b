//! What the packets of one sequence share: interned strings, defaults and a clock.

use super::track_event::EventName;
use crate::field::{Fields, Malformed, Wire};
use crate::perfetto::{clock, defaults, interned, packet};
use crate::schema::Category;
use crate::schema::arguments::ArgumentStrings;
use rustc_hash::FxHashMap;
use std::cell::Cell;

/// The strings that a sequence has interned, by their ids.
#[derive(Debug, Default)]
pub(super) struct Interned {
    /// The value is `None` for a category that is not in the schema, such as `clkp`.
    pub categories: FxHashMap<u64, Option<Category>>,
    pub names: FxHashMap<u64, EventName<'static>>,
    pub arguments: ArgumentStrings,
}

#[derive(Debug, Default)]
pub(super) struct Sequence {
    pub interned: Interned,
    pub default_track: u64,
    pub clock: Cell<Clock>,
    /// The start time of the slice whose first event is in `begin`, until its end arrives.
    pub begun_at: Option<u64>,
    pub begin: Vec<u8>,
}

/// How a sequence tells the time.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Clock {
    /// The id of the clock of the packets that name none.
    default: u64,
    /// The incremental clock, in `CLOCK_BOOTTIME`.
    now: u64,
}

impl Clock {
    /// Takes a packet's timestamp, and returns its time in `CLOCK_BOOTTIME`.
    #[inline]
    pub fn advance(&mut self, timestamp: u64, clock: Option<u64>) -> u64 {
        if clock.unwrap_or(self.default) != clock::OF_SEQUENCE {
            return timestamp;
        }
        self.now = self.now.saturating_add(timestamp);
        self.now
    }
}

impl Sequence {
    /// Applies the clock snapshot, interned strings and defaults that a packet carries.
    pub fn update(&mut self, packet: &[u8]) -> Result<(), Malformed> {
        for field in Fields::new(packet) {
            let field = field?;
            match (field.number, field.value) {
                (packet::CLOCK_SNAPSHOT, Wire::Bytes(message)) => self.set_clock(message)?,
                (packet::INTERNED_DATA, Wire::Bytes(message)) => self.intern(message)?,
                (packet::DEFAULTS, Wire::Bytes(message)) => self.set_defaults(message)?,
                _ => {}
            }
        }
        Ok(())
    }

    /// Reads an `InternedData`.
    fn intern(&mut self, message: &[u8]) -> Result<(), Malformed> {
        for table in Fields::new(message) {
            let table = table?;
            let (
                interned::CATEGORY
                | interned::EVENT_NAME
                | interned::ANNOTATION_NAME
                | interned::STRING_VALUE,
                Wire::Bytes(entry),
            ) = (table.number, table.value)
            else {
                continue;
            };
            let id = number(entry, interned::IID)?.unwrap_or(0);
            let bytes = nested(entry, interned::TEXT)?.unwrap_or(&[]);
            let text = || String::from_utf8_lossy(bytes).into_owned();
            let to = &mut self.interned;
            match table.number {
                interned::CATEGORY => drop(to.categories.insert(id, Category::from_name(&text()))),
                interned::EVENT_NAME => drop(to.names.insert(id, EventName::new(text().into()))),
                interned::ANNOTATION_NAME => to.arguments.add_name(id, text()),
                _ => drop(to.arguments.values.insert(id, bytes.to_vec())),
            }
        }
        Ok(())
    }

    /// Reads a `TracePacketDefaults`.
    fn set_defaults(&mut self, message: &[u8]) -> Result<(), Malformed> {
        self.clock.get_mut().default =
            number(message, defaults::CLOCK_ID)?.unwrap_or(clock::BOOTTIME);
        let of_events = nested(message, defaults::TRACK_EVENT)?.unwrap_or(&[]);
        self.default_track = number(of_events, defaults::TRACK_UUID)?.unwrap_or(0);
        Ok(())
    }

    /// Reads a `ClockSnapshot`.
    fn set_clock(&mut self, message: &[u8]) -> Result<(), Malformed> {
        let (mut boottime, mut incremental) = (None, false);
        for field in Fields::new(message) {
            let field = field?;
            let (clock::CLOCKS, Wire::Bytes(reading)) = (field.number, field.value) else {
                continue;
            };
            match number(reading, clock::ID)? {
                Some(clock::BOOTTIME) => boottime = number(reading, clock::TIMESTAMP)?,
                Some(clock::OF_SEQUENCE) => incremental = true,
                _ => {}
            }
        }
        let now = &mut self.clock.get_mut().now;
        *now = boottime.filter(|_| incremental).unwrap_or(*now);
        Ok(())
    }
}

/// The integer in field `wanted` of a message.
#[inline(always)]
pub(super) fn number(message: &[u8], wanted: u32) -> Result<Option<u64>, Malformed> {
    if let Some(first) = Fields::new(message).next_if_varint(wanted) {
        return Ok(Some(first));
    }
    Ok(match find(message, wanted)? {
        Some(Wire::Varint(number)) => Some(number),
        _ => None,
    })
}

/// The string or message in field `wanted` of a message.
pub(super) fn nested(message: &[u8], wanted: u32) -> Result<Option<&[u8]>, Malformed> {
    Ok(match find(message, wanted)? {
        Some(Wire::Bytes(bytes)) => Some(bytes),
        _ => None,
    })
}

fn find(message: &[u8], wanted: u32) -> Result<Option<Wire<'_>>, Malformed> {
    let field = Fields::new(message)
        .find(|field| field.is_err() || field.is_ok_and(|f| f.number == wanted));
    Ok(field.transpose()?.map(|field| field.value))
}
