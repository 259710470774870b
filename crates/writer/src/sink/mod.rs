//! The destinations of encoded packets: a trace file, memory, or Perfetto's system service.

mod file;
mod kept;
mod memory;
pub mod system;

pub use crate::chunks::{Keep, Layout, Sink};
pub use file::{FileSink, OpenError};
pub use memory::{Excerpt, MemorySink};

use clprof_format::schema::TAG_SHIFT;
use std::hash::{BuildHasher, RandomState};

/// A random first tag, with room to count up from it. A tag is the part of a track's uuid that is
/// unique to its process. It is small enough for uuids to stay positive in SQL.
pub fn random_tag() -> u32 {
    let bits = RandomState::new().hash_one((std::process::id(), clprof_os::clock::now_ns()));
    1 + (bits >> (TAG_SHIFT + 2)) as u32
}
