//! `--sample`: which launches get an event.
//!
//! The choice is random, because a fixed stride could always hit the same launch in a loop, such as
//! the slow first one after a wait.

use crate::state::observer::{CommandFollower, Enqueuing, Launch, Timing};
use crate::state::{Call, Observer, Session, Thread};
use clprof_options::{Options, Sample};
use clprof_spool::record::Done;
use rustc_hash::FxBuildHasher;
use std::hash::BuildHasher;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// This many launches of each variant and shape are always timed.
const FIRST_FEW: u64 = 8;
/// About what an event costs on the drivers where it costs most.
const EVENT_COST_NS: u64 = 6000;
/// `auto` lets events cost one part in this many of the kernels' time.
const BUDGET: u64 = 100;
/// `auto` times at least one launch in this many.
const RAREST: u64 = 256;

/// The table of shapes has this many sets, of this many shapes each.
const SETS: usize = 4096;
const WAYS: usize = 4;

pub struct Sampling {
    sample: Sample,
    /// A set-associative cache of the recent shapes of all variants. A shape that is evicted starts
    /// again from zero, which times more launches than needed but does not bias the estimate.
    shapes: Box<[Shape]>,
}

/// The launches of one variant with one global and local size.
#[derive(Default)]
struct Shape {
    hash: AtomicU64,
    launches: AtomicU64,
    /// A running mean of their durations, which is 0 until one is known.
    typical_ns: AtomicU64,
}

impl Sampling {
    pub fn new(options: &Options) -> Option<Self> {
        let sample = options.sample?;
        Some(Self { sample, shapes: (0..SETS * WAYS).map(|_| Shape::default()).collect() })
    }

    /// The index of a launch's shape. A new shape replaces the least used one of its set.
    #[inline]
    fn find(&self, Launch { identity, range, .. }: &Launch) -> usize {
        let hash = FxBuildHasher.hash_one((identity.variant, range.global, range.local)) | 1;
        let first = (hash >> 1) as usize % SETS * WAYS;
        let set = first..first + WAYS;
        set.clone().find(|&index| self.shapes[index].hash.load(Relaxed) == hash).unwrap_or_else(
            || {
                let index =
                    set.min_by_key(|&it| self.shapes[it].launches.load(Relaxed)).unwrap_or(first);
                let shape = &self.shapes[index];
                shape.hash.store(hash, Relaxed);
                shape.launches.store(0, Relaxed);
                shape.typical_ns.store(0, Relaxed);
                index
            },
        )
    }
}

impl Observer for Sampling {
    /// Each attachment times the first few launches of every shape.
    fn attached(&self, _: &'static Session) {
        self.shapes.iter().for_each(|shape| shape.launches.store(0, Relaxed));
    }

    fn enqueuing(&self, call: &Call, command: &mut Enqueuing) -> Option<Box<dyn CommandFollower>> {
        let index = self.find(command.launch.as_ref().filter(|_| command.is_recorded)?);
        let shape = &self.shapes[index];
        if self.sample == Sample::Auto && shape.needs_a_duration() {
            call.session.collector.wake();
        }
        let weight = shape.draw(call.thread, self.sample);
        command.timing = Timing { weight, shape: Some(index as u32) };
        None
    }

    fn command_ended(&self, done: &Done, shape: Option<u32>) {
        if let (Some(shape), [_, _, start @ (1..), end]) = (shape, done.stamps) {
            self.shapes[shape as usize].learn(end.saturating_sub(start));
        }
    }
}

impl Shape {
    /// Decides whether a launch is timed. If so, gives its weight: it had a chance of one in that many.
    #[inline]
    fn draw(&self, thread: &Thread, sample: Sample) -> Option<u32> {
        // Threads that race here lose a count, which only times one more launch.
        let launches = self.launches.load(Relaxed);
        self.launches.store(launches + 1, Relaxed);
        let weight = match (sample, self.typical_ns.load(Relaxed)) {
            _ if launches < FIRST_FEW => 1,
            (Sample::OneIn(n), _) => n,
            (Sample::Auto, 0) => 1,
            // A shape with few launches so far is timed more often, so that its estimate has enough
            // samples.
            (Sample::Auto, ns) => {
                (EVENT_COST_NS * BUDGET / ns).min(launches / FIRST_FEW).clamp(1, RAREST) as u32
            }
        };
        thread.one_in(weight).then_some(weight)
    }

    /// Whether it is time to look for ended launches, because `auto` times every launch until it knows
    /// a duration.
    #[inline]
    fn needs_a_duration(&self) -> bool {
        self.typical_ns.load(Relaxed) == 0
            && self.launches.load(Relaxed).is_multiple_of(2 * FIRST_FEW)
    }

    fn learn(&self, ns: u64) {
        let typical = match self.typical_ns.load(Relaxed) {
            0 => ns,
            before => before - before / 8 + ns / 8,
        };
        self.typical_ns.store(typical.max(1), Relaxed);
    }
}
