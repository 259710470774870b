//! `--sample`: which launches get an event.
//!
//! The choice is by chance, because a fixed stride keeps meeting the same launch of a loop, such as
//! the slow first one after a wait.

use crate::session::Thread;
use clprof_options::Sample;
use rustc_hash::FxBuildHasher;
use std::hash::BuildHasher;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// This many launches of each kernel and shape are always timed.
const FIRST_FEW: u64 = 8;
/// About what an event costs on the drivers where it costs most, and the share that `auto` allows.
const EVENT_COST_NS: u64 = 6000;
const BUDGET: u64 = 100;
const RAREST: u64 = 256;

/// The recent shapes of one kernel. A shape that loses its place starts afresh, which times more
/// launches than needed and biases nothing.
#[derive(Default)]
pub struct Shapes([[Shape; 4]; 16]);

#[derive(Default)]
pub struct Shape {
    hash: AtomicU64,
    launches: AtomicU64,
    /// A running mean of its durations; zero until one is known.
    typical_ns: AtomicU64,
}

impl Shapes {
    #[inline]
    pub fn find(&self, global: [u64; 3], local: [u64; 3]) -> &Shape {
        let hash = FxBuildHasher.hash_one((global, local)) | 1;
        let set = &self.0[(hash >> 1) as usize % self.0.len()];
        set.iter().find(|shape| shape.hash.load(Relaxed) == hash).unwrap_or_else(|| {
            let shape =
                set.iter().min_by_key(|shape| shape.launches.load(Relaxed)).unwrap_or(&set[0]);
            shape.hash.store(hash, Relaxed);
            shape.launches.store(0, Relaxed);
            shape.typical_ns.store(0, Relaxed);
            shape
        })
    }
}

impl Shape {
    /// The weight of this launch if it is to be timed: it had a chance of one in that many.
    #[inline]
    pub fn draw(&self, thread: &Thread, sample: Sample) -> Option<u32> {
        // Threads that race here lose a count, which only times one more launch.
        let launches = self.launches.load(Relaxed);
        self.launches.store(launches + 1, Relaxed);
        let weight = match (sample, self.typical_ns.load(Relaxed)) {
            _ if launches < FIRST_FEW => 1,
            (Sample::OneIn(n), _) => n,
            (Sample::Auto, 0) => 1,
            // A shape that has been rare so far is thinned less, so that its estimate rests on enough.
            (Sample::Auto, ns) => {
                (EVENT_COST_NS * BUDGET / ns).min(launches / FIRST_FEW).clamp(1, RAREST) as u32
            }
        };
        thread.one_in(weight).then_some(weight)
    }

    /// Whether `auto` is timing every launch only because none has been seen to end.
    #[inline]
    pub fn awaits_news(&self) -> bool {
        self.typical_ns.load(Relaxed) == 0
            && self.launches.load(Relaxed).is_multiple_of(2 * FIRST_FEW)
    }

    pub fn learn(&self, ns: u64) {
        let typical = match self.typical_ns.load(Relaxed) {
            0 => ns,
            before => before - before / 8 + ns / 8,
        };
        self.typical_ns.store(typical.max(1), Relaxed);
    }
}
