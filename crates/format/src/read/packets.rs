//! The packets of a file, whether it is plain, gzipped or holds compressed packets.

use super::Error;
use crate::field::{Field, Fields, MAX_VARINT, Wire, varint};
use crate::perfetto::PACKET;
use crate::perfetto::packet::{COMPRESSED_PACKETS, TIMESTAMP};
use flate2::read::{MultiGzDecoder, ZlibDecoder};
use std::cell::Cell;
use std::io::{self, ErrorKind, Read};
use std::ops::Range;
use std::rc::Rc;

/// The largest packet, and the most that one compressed packet may hold.
pub const MAX_PACKET: usize = 128 << 20;

/// Past its first [`MAX_PACKET`] bytes, a file may expand to this many times its size.
pub const MAX_EXPANSION: u64 = 200;

/// The first byte of every packet: its field number, and the wire type of a message.
const PACKET_KEY: u8 = (PACKET << 3 | 2) as u8;
const TIMESTAMP_KEY: u8 = (TIMESTAMP << 3) as u8;
const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];
const READ_SIZE: usize = 256 << 10;

/// How a file ends.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Tail {
    /// The file ends after a complete packet.
    #[default]
    Whole,
    /// The file ends inside a packet, because it was cut or is still being written.
    Cut,
    /// The file is malformed from this offset on. In a gzipped file the offset is that after
    /// decompression.
    Damaged(u64),
}

/// Yields each `TracePacket` of a file, with compressed ones replaced by what they hold.
pub struct Packets<'a> {
    source: Box<dyn Read + 'a>,
    file: Buffer,
    inflated: Buffer,
    /// Where in the file the latest packet began, and where the next one begins.
    offsets: Range<u64>,
    stored_bytes: Rc<Cell<u64>>,
    expanded_bytes: u64,
    /// Why the source has no more bytes.
    source_end: Option<Tail>,
    tail: Option<Tail>,
}

#[derive(Default)]
struct Buffer {
    bytes: Vec<u8>,
    read: usize,
}

enum Frame {
    Packet(Range<usize>),
    Partial,
    Junk,
}

/// A source that counts the bytes read from it.
struct Counted<R> {
    source: R,
    bytes: Rc<Cell<u64>>,
}

impl<'a> Packets<'a> {
    /// Starts reading `source`, which needs no buffering.
    pub fn new(mut source: impl Read + 'a) -> Result<Self, Error> {
        let mut magic = Vec::new();
        source.by_ref().take(2).read_to_end(&mut magic)?;
        if magic.is_empty() {
            return Err(Error::Empty);
        }
        let (gzipped, stored_bytes) = (magic == GZIP_MAGIC, Rc::new(Cell::new(0)));
        let source = Counted {
            source: io::Cursor::new(magic).chain(source),
            bytes: Rc::clone(&stored_bytes),
        };
        Ok(Self {
            source: if gzipped { Box::new(MultiGzDecoder::new(source)) } else { Box::new(source) },
            file: Buffer::default(),
            inflated: Buffer::default(),
            offsets: 0..0,
            stored_bytes,
            expanded_bytes: 0,
            source_end: None,
            tail: None,
        })
    }

    /// The next packet's fields, without its framing; none once the file ends, is cut or is damaged.
    #[inline]
    pub fn next_packet(&mut self) -> Result<Option<&[u8]>, Error> {
        while self.tail.is_none() {
            if !self.inflated.is_spent() {
                let Frame::Packet(packet) = self.inflated.frame()? else {
                    self.reject();
                    break;
                };
                if compressed(&self.inflated.bytes[packet.clone()]).is_some() {
                    return Err(Error::NestedCompression);
                }
                return Ok(Some(&self.inflated.bytes[packet]));
            }
            let start = self.file.read;
            match self.file.frame()? {
                Frame::Packet(packet) => {
                    self.offsets = self.offsets.end..self.offsets.end + (packet.end - start) as u64;
                    if !self.inflate(packet.clone())? {
                        return Ok(Some(&self.file.bytes[packet]));
                    }
                }
                Frame::Partial => self.refill()?,
                Frame::Junk => self.tail = Some(Tail::Damaged(self.offsets.end)),
            }
        }
        Ok(None)
    }

    /// The next packets as they are stored, as far as they are in memory. The last may be cut.
    pub(super) fn ahead(&self) -> &[u8] {
        match self.tail {
            Some(_) => &[],
            None if self.inflated.is_spent() => self.file.unread(),
            None => self.inflated.unread(),
        }
    }

    /// Passes over whole packets of this length, which the caller has read from [`Self::ahead`].
    pub(super) fn skip(&mut self, length: usize) {
        if self.inflated.is_spent() {
            self.file.read += length;
            self.offsets.end += length as u64;
        } else {
            self.inflated.read += length;
        }
    }

    /// Allows reading on after the end of the file, which may have grown since. Reading a damaged
    /// file does not resume.
    pub fn resume(&mut self) {
        if matches!(self.tail, Some(Tail::Whole | Tail::Cut)) {
            (self.tail, self.source_end) = (None, None);
        }
    }

    /// Stops reading, because the caller found the latest packet to be malformed.
    pub fn reject(&mut self) {
        self.tail = Some(Tail::Damaged(self.offsets.start));
    }

    /// How the file ended, once [`Self::next_packet`] has given none.
    pub fn tail(&self) -> Tail {
        self.tail.unwrap_or_default()
    }

    /// Unpacks the packet if it is a compressed one, and says whether it was.
    #[inline]
    fn inflate(&mut self, packet: Range<usize>) -> Result<bool, Error> {
        let Some(deflated) = compressed(&self.file.bytes[packet]) else { return Ok(false) };
        self.inflated.bytes.clear();
        self.inflated.read = 0;
        let most = MAX_PACKET + 1 + MAX_VARINT;
        match ZlibDecoder::new(deflated).take(most as u64 + 1).read_to_end(&mut self.inflated.bytes)
        {
            Ok(length) if length > most => return Err(Error::PacketTooLarge),
            Ok(length) => self.expand(length)?,
            Err(_) => self.reject(),
        }
        Ok(true)
    }

    fn refill(&mut self) -> Result<(), Error> {
        if let Some(end) = self.source_end {
            self.tail = Some(match end {
                Tail::Whole if !self.file.is_spent() => Tail::Cut,
                Tail::Damaged(_) => Tail::Damaged(self.offsets.end),
                end => end,
            });
            return Ok(());
        }
        let before = self.file.unread().len();
        let result = self.file.fill(&mut self.source);
        self.source_end = match result {
            Ok(length) => (length < READ_SIZE).then_some(Tail::Whole),
            Err(error) if error.raw_os_error().is_some() => return Err(error.into()),
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => Some(Tail::Cut),
            Err(_) => Some(Tail::Damaged(0)),
        };
        self.expand(self.file.bytes.len() - before)
    }

    fn expand(&mut self, bytes: usize) -> Result<(), Error> {
        self.expanded_bytes += bytes as u64;
        let allowed = self.stored_bytes.get().saturating_mul(MAX_EXPANSION);
        if self.expanded_bytes.saturating_sub(MAX_PACKET as u64) > allowed {
            return Err(Error::ExpandsTooMuch);
        }
        Ok(())
    }
}

impl Buffer {
    fn is_spent(&self) -> bool {
        self.read == self.bytes.len()
    }

    fn unread(&self) -> &[u8] {
        &self.bytes[self.read..]
    }

    /// Drops what has been read, and appends up to [`READ_SIZE`] bytes. They overwrite the old ones,
    /// which saves clearing the memory first.
    fn fill(&mut self, source: &mut dyn Read) -> io::Result<usize> {
        let kept = self.unread().len();
        if self.read > 0 {
            self.bytes.copy_within(std::mem::take(&mut self.read).., 0);
        }
        self.bytes.resize(kept + READ_SIZE, 0);
        let mut length = 0;
        let result = loop {
            match source.read(&mut self.bytes[kept + length..]) {
                Ok(more) if more > 0 && length + more < READ_SIZE => length += more,
                Ok(more) => {
                    length += more;
                    break Ok(length);
                }
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => break Err(error),
            }
        };
        self.bytes.truncate(kept + length);
        result
    }

    /// Takes the next packet, if all of it is here.
    #[inline]
    fn frame(&mut self) -> Result<Frame, Error> {
        let mut rest = match self.unread() {
            [] => return Ok(Frame::Partial),
            [PACKET_KEY, rest @ ..] => rest,
            _ => return Ok(Frame::Junk),
        };
        match varint(&mut rest) {
            None if rest.len() < MAX_VARINT => Ok(Frame::Partial),
            None => Ok(Frame::Junk),
            Some(length) if length > MAX_PACKET as u64 => Err(Error::PacketTooLarge),
            Some(length) if length > rest.len() as u64 => Ok(Frame::Partial),
            Some(length) => {
                let start = self.bytes.len() - rest.len();
                self.read = start + length as usize;
                Ok(Frame::Packet(start..self.read))
            }
        }
    }
}

#[inline]
fn compressed(packet: &[u8]) -> Option<&[u8]> {
    // Nearly every packet is an event that begins with its time, and needs no further look.
    if packet.first() == Some(&TIMESTAMP_KEY) {
        return None;
    }
    let mut fields = Fields::new(packet).map_while(Result::ok);
    match fields.find(|field| matches!(field.number, TIMESTAMP | COMPRESSED_PACKETS))? {
        Field { number: COMPRESSED_PACKETS, value: Wire::Bytes(deflated) } => Some(deflated),
        _ => None,
    }
}

impl<R: Read> Read for Counted<R> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        self.source.read(into).inspect(|&length| self.bytes.update(|bytes| bytes + length as u64))
    }
}
