//! The segment by which a process shows that it is on standby.
//!
//! An attacher finds it in the process's list of mappings. No child inherits it and `exec` removes it,
//! so the process can add records for just as long as its sign exists. Its layout must never change,
//! because it is how builds of clprof tell each other apart.

use crate::LAYOUT_HASH;
use clprof_os::memory::Shared;
use clprof_os::segment::SegmentId;
use std::io;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

/// Only the first three are used. The odd size spares most of a program's own segments a visit.
const WORDS: usize = 37;
const MAGIC: u64 = u64::from_le_bytes(*b"clprofSB");

/// The sign of a process on standby.
#[derive(Clone, Copy, Debug)]
pub struct Sign {
    pub(crate) id: SegmentId,
    pub(crate) control: SegmentId,
    layout: u64,
}

fn own_layout() -> u64 {
    u64::from_str_radix(LAYOUT_HASH, 16).expect("the build script writes a hexadecimal number")
}

pub(crate) fn put_up(control: SegmentId) -> io::Result<Shared> {
    let (_, sign) = SegmentId::create(WORDS)?;
    sign.keep_from_children()?;
    sign.words()[1].store(own_layout(), Relaxed);
    sign.words()[2].store(control.0.into(), Relaxed);
    sign.words()[0].store(MAGIC, Release);
    Ok(sign)
}

impl Sign {
    /// Reads a segment of some process, if it is a sign.
    pub fn read(id: SegmentId) -> Option<Self> {
        id.status().ok().filter(|status| status.words == WORDS)?;
        let memory = id.open(WORDS).ok()?;
        let [magic, layout, control] = [0, 1, 2].map(|index| memory.words()[index].load(Acquire));
        (magic == MAGIC).then_some(Self { id, control: SegmentId(control as u32), layout })
    }

    /// Whether the process's records have the layout of this build's.
    pub(crate) fn is_of_this_build(&self) -> bool {
        self.layout == own_layout()
    }
}
