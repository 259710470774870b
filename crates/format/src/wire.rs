//! Writes protobuf fields straight into a buffer, with no message built first.

use crate::perfetto;
use flate2::{Compression, write::ZlibEncoder};
use std::io::Write;

/// A buffer that fields are appended to.
pub trait Message {
    /// Appends a bare varint.
    fn varint(&mut self, value: u64);
    /// Appends a varint field.
    fn number(&mut self, field: u32, value: u64);
    /// Appends a `fixed64` or `double` field.
    fn fixed(&mut self, field: u32, bits: u64);
    /// Appends a string, bytes or an encoded message.
    fn bytes(&mut self, field: u32, bytes: &[u8]);
    /// Begins a nested message, which [`close`](Self::close) ends.
    fn open(&mut self, field: u32) -> Open;
    /// Ends a nested message.
    fn close(&mut self, open: Open);

    /// Appends the nested message that `fill` writes.
    #[inline]
    fn nested(&mut self, field: u32, fill: impl FnOnce(&mut Self)) {
        let open = self.open(field);
        fill(self);
        self.close(open);
    }
}

/// Where the content of an unfinished message begins.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Open(pub usize);

impl Message for Vec<u8> {
    #[inline]
    fn varint(&mut self, mut value: u64) {
        while value >= 0x80 {
            self.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.push(value as u8);
    }

    #[inline]
    fn number(&mut self, field: u32, value: u64) {
        self.varint(u64::from(field) << 3);
        self.varint(value);
    }

    #[inline]
    fn fixed(&mut self, field: u32, bits: u64) {
        self.varint(u64::from(field) << 3 | 1);
        self.extend_from_slice(&bits.to_le_bytes());
    }

    #[inline]
    fn bytes(&mut self, field: u32, bytes: &[u8]) {
        self.varint(u64::from(field) << 3 | 2);
        self.varint(bytes.len() as u64);
        self.extend_from_slice(bytes);
    }

    #[inline]
    fn open(&mut self, field: u32) -> Open {
        self.varint(u64::from(field) << 3 | 2);
        self.push(0);
        Open(self.len())
    }

    /// `open` reserved one byte for the length, which is enough for nearly every message.
    #[inline]
    fn close(&mut self, Open(start): Open) {
        match self.len() - start {
            length @ ..0x80 => self[start - 1] = length as u8,
            length => widen(self, start, length),
        }
    }
}

#[cold]
fn widen(buffer: &mut Vec<u8>, start: usize, length: usize) {
    let end = buffer.len();
    buffer.varint(length as u64);
    let width = buffer.len() - end;
    let mut prefix = [0; 10];
    prefix[..width].copy_from_slice(&buffer[end..]);
    buffer.copy_within(start..end, start - 1 + width);
    buffer[start - 1..][..width].copy_from_slice(&prefix[..width]);
    buffer.pop();
}

/// A chunk as one packet of `compressed_packets`.
pub fn compressed(chunk: &[u8]) -> Option<Vec<u8>> {
    let mut zlib = ZlibEncoder::new(Vec::with_capacity(chunk.len() / 4), Compression::new(2));
    zlib.write_all(chunk).ok()?;
    let (packed, mut packet) = (zlib.finish().ok()?, Vec::new());
    packet.nested(perfetto::PACKET, |out| out.bytes(perfetto::packet::COMPRESSED_PACKETS, &packed));
    Some(packet)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_nested_message_of_any_length_equals_its_bytes() {
        for length in [0, 127, 128, 16_383, 16_384] {
            let content: Vec<u8> = (0..length).map(|n| n as u8).collect();
            let (mut nested, mut whole) = (vec![9], vec![9]);
            nested.nested(300, |message| message.extend(&content));
            whole.bytes(300, &content);
            assert_eq!(nested, whole);
        }
    }
}
