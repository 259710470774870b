//! A queue, and the events of its commands that have not been seen to end.

use super::{Finished, Pending};
use crate::api::driver::{Event, Handle};
use crate::session::{Thread, lock};
use crossbeam_queue::SegQueue;
use std::collections::VecDeque;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64, AtomicUsize};
use std::sync::{Mutex, MutexGuard, TryLockError};
use std::time::{Duration, Instant};

/// A thread that enqueues this many commands without waiting reads the finished ones itself.
const READ_EVERY: usize = 4096;
/// How many old events of an out-of-order queue one look tries, so that blocked ones cost no more
/// however many they are.
const OUT_OF_ORDER_BUDGET: usize = 256;
/// With no more commands than this left, a wait is not worth splitting.
const SHORT_WAIT: usize = 12;
/// How long a thread waits for another that is reading the same queue.
const PATIENCE: Duration = Duration::from_millis(50);

/// Who wanted a queue to have profiling on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Profiling {
    /// Nobody, or the driver refused: commands are counted but not timed.
    Off,
    Program,
    /// Only we, which the program must not notice.
    Forced,
}

/// The state of a queue. It is reused for a new queue once the old one is gone.
#[derive(Default)]
pub struct Queue {
    id: AtomicU64,
    device_id: AtomicU64,
    device: Mutex<Option<Handle>>,
    profiling: AtomicU8,
    out_of_order: AtomicBool,
    /// It takes no event from us.
    refuses_events: AtomicBool,
    /// A command has had a wait list, so others may have ended with it, or made it fail.
    has_waited: AtomicBool,
    /// The property list that the program gave, if we changed it.
    pub given_properties: Mutex<Option<Vec<u64>>>,
    retired: AtomicBool,
    /// The collector's rounds since a thread of the program last read it.
    rounds_unread: AtomicU8,
    outstanding: AtomicUsize,
    inbox: SegQueue<Pending>,
    /// Whoever has this lock reads the queue. Nobody ever blocks on it.
    backlog: Mutex<VecDeque<Pending>>,
}

/// How thorough a look at a queue is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Look {
    /// Not at all if another thread is at it.
    Passing,
    /// The program has learnt that something ended.
    AfterWait,
    /// At every event, and after any other thread.
    Full,
}

impl Queue {
    /// Takes it for a new queue, if the old one is gone and has left nothing to read.
    pub(super) fn try_reuse(&self) -> bool {
        self.is_empty() && self.retired.compare_exchange(true, false, AcqRel, Relaxed).is_ok()
    }

    pub(super) fn reset(&self, id: u64, device: (u64, Handle)) {
        self.id.store(id, Relaxed);
        self.device_id.store(device.0, Relaxed);
        *lock(&self.device) = Some(device.1);
        *lock(&self.given_properties) = None;
        self.refuses_events.store(false, Relaxed);
        self.has_waited.store(false, Relaxed);
    }

    pub fn retire(&self) {
        self.retired.store(true, Release);
    }

    #[inline]
    pub fn id(&self) -> u64 {
        self.id.load(Relaxed)
    }

    #[inline]
    pub fn device_id(&self) -> u64 {
        self.device_id.load(Relaxed)
    }

    pub fn device(&self) -> Option<Handle> {
        *lock(&self.device)
    }

    #[inline]
    pub fn profiling(&self) -> Profiling {
        [Profiling::Off, Profiling::Program, Profiling::Forced]
            [usize::from(self.profiling.load(Relaxed))]
    }

    pub fn set_profiling(&self, profiling: Profiling) {
        self.profiling.store(profiling as u8, Relaxed);
    }

    #[inline]
    pub fn is_out_of_order(&self) -> bool {
        self.out_of_order.load(Relaxed)
    }

    pub fn set_out_of_order(&self, on: bool) {
        self.out_of_order.store(on, Relaxed);
    }

    /// Whether an event of ours would give times.
    #[inline]
    pub fn can_time(&self) -> bool {
        self.profiling() != Profiling::Off && !self.refuses_events.load(Relaxed)
    }

    pub fn stop_timing(&self) {
        self.refuses_events.store(true, Relaxed);
    }

    pub fn note_wait_list(&self) {
        self.has_waited.store(true, Relaxed);
    }

    pub fn has_waited(&self) -> bool {
        self.has_waited.load(Relaxed)
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.outstanding.load(Acquire) == 0
    }

    #[inline]
    pub fn add(&self, thread: &Thread, pending: Pending) {
        let outstanding = self.outstanding.fetch_add(1, AcqRel) + 1;
        self.inbox.push(pending);
        if outstanding.is_multiple_of(READ_EVERY) {
            self.read(thread, Look::Passing, Finished::default());
        }
    }

    /// Whether the program has left it unread for so long that the collector should step in. A second
    /// thread in the driver slows the one that launches.
    pub(super) fn is_neglected(&self) -> bool {
        let rounds = self.rounds_unread.load(Relaxed);
        self.rounds_unread.store(rounds.saturating_add(1), Relaxed);
        rounds > 0
    }

    /// Records the commands that have ended, and releases their events.
    pub fn read(&self, thread: &Thread, look: Look, known: Finished) {
        self.read_with(thread, look, known, Event::release);
    }

    /// As [`read`](Self::read), but the events that only we have go to `dispose`.
    #[inline]
    pub(super) fn read_with(
        &self,
        thread: &Thread,
        look: Look,
        known: Finished,
        dispose: impl Fn(Event),
    ) {
        if self.is_empty() {
            return;
        }
        let Some(mut backlog) = self.claim(look) else { return };
        if look != Look::Passing {
            self.rounds_unread.store(0, Relaxed);
        }
        // A wait can succeed although a command has failed through its wait list.
        let known = if self.has_waited() { Finished::default() } else { known };
        let (arrived, now, mut ended) = (self.inbox.len(), thread.now(), 0);
        let mut unfinished = |pending: Pending| {
            if !pending.read(thread, known, now) {
                return Some(pending);
            }
            pending.into_private().map(&dispose);
            ended += 1;
            None
        };
        let mut fresh = std::iter::from_fn(|| self.inbox.pop()).take(arrived);
        if self.is_out_of_order() {
            let budget = if look == Look::Full { usize::MAX } else { OUT_OF_ORDER_BUDGET };
            for _ in 0..backlog.len().min(budget) {
                let again = backlog.pop_front().and_then(&mut unfinished);
                backlog.extend(again);
            }
            backlog.extend(fresh.filter_map(&mut unfinished));
        } else {
            while let Some(pending) = backlog.pop_front().or_else(|| fresh.next()) {
                if let Some(first) = unfinished(pending) {
                    backlog.push_front(first);
                    break;
                }
            }
        }
        self.outstanding.fetch_sub(ended, AcqRel);
    }

    fn claim(&self, look: Look) -> Option<MutexGuard<'_, VecDeque<Pending>>> {
        let mut since = None;
        loop {
            match self.backlog.try_lock() {
                Ok(backlog) => return Some(backlog),
                Err(TryLockError::Poisoned(backlog)) => return Some(backlog.into_inner()),
                Err(TryLockError::WouldBlock) => {}
            }
            if look == Look::Passing || since.get_or_insert_with(Instant::now).elapsed() > PATIENCE
            {
                return None;
            }
            std::thread::yield_now();
        }
    }

    /// Whether reading events during a `clFinish` would save more than the extra waits cost.
    #[inline]
    pub fn is_long(&self) -> bool {
        self.outstanding.load(Relaxed) > SHORT_WAIT && !self.is_out_of_order()
    }

    /// The id and a new reference to the event halfway through the commands with an id `below`,
    /// unless few are left to run.
    pub fn halfway(&self, below: u64) -> Option<(u64, Event)> {
        let mut backlog = self.claim(Look::Passing)?;
        backlog.extend(std::iter::from_fn(|| self.inbox.pop()).take(self.inbox.len()));
        let count = backlog.partition_point(|pending| pending.id < below);
        let is_far_behind = backlog.get(count.checked_sub(SHORT_WAIT)?)?.is_running();
        let middle = backlog.get(count / 2).filter(|middle| is_far_behind && middle.id < below)?;
        Some((middle.id, middle.event.handle().retain_event()?))
    }
}
