//! Where a process on standby keeps its rings: in System V segments, which another process can map.
//!
//! A machine has only a few thousand segments, so each one holds twice as many rings as the last.

use crate::{Control, RING_WORDS, Word};
use clprof_os::memory::Shared;
use clprof_os::segment::SegmentId;
use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

const RINGS_IN_FIRST: usize = 4;
pub(crate) const MOST_SEGMENTS: usize = 13;
pub(crate) const MOST_RINGS: usize = RINGS_IN_FIRST * ((1 << MOST_SEGMENTS) - 1);

/// The memory of one ring, which may be a part of a larger mapping.
#[derive(Clone, Debug)]
pub(crate) struct RingMemory {
    mapping: Arc<Shared>,
    first_word: usize,
}

impl RingMemory {
    pub fn whole(mapping: Shared) -> Self {
        Self { mapping: Arc::new(mapping), first_word: 0 }
    }

    #[inline]
    pub fn words(&self) -> &[AtomicU64] {
        &self.mapping.words()[self.first_word..][..RING_WORDS]
    }
}

/// The segments that one side has mapped. Each side asks for the rings in the order of their numbers.
#[derive(Debug, Default)]
pub(crate) struct Segments(Vec<Arc<Shared>>);

impl Segments {
    /// For the producer: the memory of a new ring.
    pub fn create_ring(&mut self, control: &Control, ring: usize) -> io::Result<RingMemory> {
        self.ring(control, ring, |id_word, words| {
            let (id, memory) = SegmentId::create(words)?;
            id_word.store(id.0.into(), Relaxed);
            Ok(memory)
        })
    }

    /// For a consumer: the memory of a ring that the producer has announced.
    pub fn open_ring(&mut self, control: &Control, ring: usize) -> io::Result<RingMemory> {
        self.ring(control, ring, |id_word, words| {
            SegmentId(id_word.load(Relaxed) as u32).open(words)
        })
    }

    fn ring(
        &mut self,
        control: &Control,
        ring: usize,
        map: impl FnOnce(&AtomicU64, usize) -> io::Result<Shared>,
    ) -> io::Result<RingMemory> {
        if ring >= MOST_RINGS {
            return Err(io::Error::other("there are too many threads"));
        }
        let segment = (ring / RINGS_IN_FIRST + 1).ilog2() as usize;
        let rings = RINGS_IN_FIRST << segment;
        if segment == self.0.len() {
            let id_word = &control.0.words()[Word::Segments as usize + segment];
            self.0.push(Arc::new(map(id_word, rings * RING_WORDS)?));
        }
        let first_ring = rings - RINGS_IN_FIRST;
        let first_word = (ring - first_ring) * RING_WORDS;
        Ok(RingMemory { mapping: self.0[segment].clone(), first_word })
    }
}
