//! What the packets of one sequence share: interned strings, defaults and a clock.

use super::field::{Fields, Malformed, Wire};
use crate::schema::{Argument, Category};
use rustc_hash::FxHashMap;

const BOOTTIME: u64 = 6;
const INCREMENTAL: u64 = 64;

/// Strings by their interning id.
#[derive(Debug, Default)]
pub(super) struct Interned {
    /// None for a category that is not in the schema, such as `clkp`.
    pub categories: FxHashMap<u64, Option<Category>>,
    pub names: FxHashMap<u64, String>,
    pub argument_names: FxHashMap<u64, (String, Option<Argument>)>,
    pub strings: FxHashMap<u64, Vec<u8>>,
}

#[derive(Debug, Default)]
pub(super) struct Sequence {
    pub interned: Interned,
    pub default_track: u64,
    default_clock: u64,
    /// The incremental clock, in `CLOCK_BOOTTIME`.
    now: u64,
    /// When the slice in `begin` began, while it waits for its end.
    pub begun_at: Option<u64>,
    pub begin: Vec<u8>,
}

impl Sequence {
    /// Takes in whatever state a packet carries.
    pub fn update(&mut self, packet: &[u8]) -> Result<(), Malformed> {
        for field in Fields::new(packet) {
            let field = field?;
            match (field.number, field.value) {
                (6, Wire::Bytes(message)) => self.set_clock(message)?,
                (12, Wire::Bytes(message)) => self.intern(message)?,
                (59, Wire::Bytes(message)) => self.set_defaults(message)?,
                _ => {}
            }
        }
        Ok(())
    }

    /// Reads an `InternedData`.
    fn intern(&mut self, message: &[u8]) -> Result<(), Malformed> {
        for table in Fields::new(message) {
            let table = table?;
            let (1..=3 | 29, Wire::Bytes(entry)) = (table.number, table.value) else { continue };
            let (id, bytes) = (number(entry, 1)?.unwrap_or(0), nested(entry, 2)?.unwrap_or(&[]));
            let text = || String::from_utf8_lossy(bytes).into_owned();
            let to = &mut self.interned;
            match table.number {
                1 => drop(to.categories.insert(id, Category::from_name(&text()))),
                2 => drop(to.names.insert(id, text())),
                3 => drop(to.argument_names.insert(id, (text(), Argument::from_name(&text())))),
                _ => drop(to.strings.insert(id, bytes.to_vec())),
            }
        }
        Ok(())
    }

    /// Reads a `TracePacketDefaults`.
    fn set_defaults(&mut self, message: &[u8]) -> Result<(), Malformed> {
        self.default_clock = number(message, 58)?.unwrap_or(BOOTTIME);
        self.default_track = number(nested(message, 11)?.unwrap_or(&[]), 11)?.unwrap_or(0);
        Ok(())
    }

    /// Reads a `ClockSnapshot`.
    fn set_clock(&mut self, message: &[u8]) -> Result<(), Malformed> {
        let (mut boottime, mut incremental) = (None, false);
        for field in Fields::new(message) {
            let field = field?;
            let (1, Wire::Bytes(clock)) = (field.number, field.value) else { continue };
            match number(clock, 1)? {
                Some(BOOTTIME) => boottime = number(clock, 2)?,
                Some(INCREMENTAL) => incremental = true,
                _ => {}
            }
        }
        self.now = boottime.filter(|_| incremental).unwrap_or(self.now);
        Ok(())
    }

    /// A packet's time in `CLOCK_BOOTTIME`.
    pub fn time(&mut self, timestamp: u64, clock: Option<u64>) -> u64 {
        if clock.unwrap_or(self.default_clock) != INCREMENTAL {
            return timestamp;
        }
        self.now = self.now.saturating_add(timestamp);
        self.now
    }
}

/// The integer in field `wanted` of a message.
pub(super) fn number(message: &[u8], wanted: u32) -> Result<Option<u64>, Malformed> {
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
