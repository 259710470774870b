//! The contents of CPython's strings and bytes.

use super::layout::{BYTES_DATA, LENGTH, Layout, STRING_STATE};
use crate::hash::mix;
use crate::memory::Memory;

/// No name or line table is longer, so a greater length was read from freed memory.
const LONGEST: usize = 16 << 20;

/// Where an object keeps its characters or bytes.
#[derive(Clone, Copy)]
pub struct Contents {
    address: usize,
    bytes: usize,
    /// The bytes of each character.
    width: usize,
}

impl Contents {
    #[inline(always)]
    pub fn of_bytes(object: usize, memory: &impl Memory) -> Option<Self> {
        let bytes = memory.word(object.wrapping_add(LENGTH)).filter(|&bytes| bytes < LONGEST)?;
        Some(Self { address: object + BYTES_DATA, bytes, width: 1 })
    }

    #[inline(always)]
    pub fn of_string(object: usize, layout: &Layout, memory: &impl Memory) -> Option<Self> {
        const COMPACT: u8 = 0x20;
        const ASCII: u8 = 0x40;
        let length = memory.word(object.wrapping_add(LENGTH)).filter(|&length| length < LONGEST)?;
        let [state] = memory.array(object + STRING_STATE)?;
        let address = if state & COMPACT == 0 {
            // An instance of a subclass has a pointer where the others have their characters.
            memory.word(object + layout.compact_data)?
        } else if state & ASCII == 0 {
            object + layout.compact_data
        } else {
            object + layout.ascii_data
        };
        let width = usize::from(state >> 2 & 7);
        matches!(width, 1 | 2 | 4).then_some(Self { address, bytes: length * width, width })
    }

    /// A hash of the length and of the first and last 24 bytes, which costs the same for any length.
    #[inline(always)]
    pub fn digest(self, memory: &impl Memory) -> Option<u64> {
        let mut digest = self.bytes as u64;
        let Some(last_word) = self.bytes.checked_sub(8) else {
            for offset in 0..self.bytes {
                digest = digest << 8 | u64::from(memory.array::<1>(self.address + offset)?[0]);
            }
            return Some(digest);
        };
        for step in [0, 8, 16].map(|step| last_word.min(step)) {
            let front = memory.word(self.address + step)? as u64;
            let back = memory.word(self.address + last_word - step)? as u64;
            digest = mix(digest, front.wrapping_add(back.rotate_left(29)));
        }
        Some(digest)
    }

    pub fn bytes(self, memory: &impl Memory) -> Option<Vec<u8>> {
        memory.bytes(self.address, self.bytes)
    }

    pub fn text(self, memory: &impl Memory) -> Option<String> {
        let character = |unit: &[u8]| match *unit {
            [a, b, c, d] => char::from_u32(u32::from_ne_bytes([a, b, c, d])),
            [a, b] => char::from_u32(u16::from_ne_bytes([a, b]).into()),
            _ => Some(unit[0].into()),
        };
        let bytes = self.bytes(memory)?;
        let characters = bytes.chunks_exact(self.width).map(character);
        Some(characters.map(|it| it.unwrap_or(char::REPLACEMENT_CHARACTER)).collect())
    }
}
