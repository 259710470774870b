//! Reads a trace as a stream, in memory that does not grow with its length.
//!
//! [`Packets`] undoes the framing and compression, [`Fields`] walks a protobuf message, and
//! [`Reader`] turns packets into the [`Event`]s that `docs/trace-schema.md` describes. A [`Stream`]
//! does the same for a file that is still growing.

mod event;
mod fact;
mod packets;
mod processes;
mod reader;
mod run;
mod sequence;
mod template;
mod track_event;
mod tracks;

pub use crate::field::{Field, Fields, Malformed, Wire};
pub use crate::schema::arguments::{Argument, Arguments, Value};
pub use crate::schema::{Class, Command, Ids, State};
pub use event::{Call, Event, Kind, Range, RangeSpan};
pub use fact::AnyFact;
pub use packets::{MAX_EXPANSION, MAX_PACKET, Packets, Tail};
pub use reader::{Reader, Stream};

use crate::schema::FORMAT;
use clprof_text::bytes;
use std::fmt;

/// Why a file cannot be read at all. One that is only cut or damaged has a [`Tail`] instead.
#[derive(Debug)]
pub enum Error {
    /// The system could not read it.
    Io(std::io::Error),
    /// The file is empty.
    Empty,
    /// The file holds no process recorded by clprof.
    NotOurs,
    /// The file has this format version, which is above [`FORMAT`].
    Newer(u64),
    /// A packet, or the contents of a compressed one, exceeds [`MAX_PACKET`].
    PacketTooLarge,
    /// A compressed packet holds another.
    NestedCompression,
    /// The file decompresses to more than [`MAX_EXPANSION`] times its size.
    ExpandsTooMuch,
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Io(error) => error.fmt(f),
            Self::Empty => write!(f, "the file is empty"),
            Self::NotOurs => write!(f, "not a trace recorded by clprof"),
            Self::Newer(format) => write!(
                f,
                "the trace has format {format}, and this clprof reads up to {FORMAT}; \
                 install a newer clprof"
            ),
            Self::PacketTooLarge => {
                write!(f, "a packet is larger than the limit of {}", bytes(MAX_PACKET as u64))
            }
            Self::NestedCompression => {
                write!(f, "compressed packets are nested deeper than the limit of one level")
            }
            Self::ExpandsTooMuch => {
                write!(
                    f,
                    "the file expands to more than the limit of {MAX_EXPANSION} times its size"
                )
            }
        }
    }
}

impl std::error::Error for Error {}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::Io(error)
    }
}
