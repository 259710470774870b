//! A queue, and the events of its commands that have not been seen to end.
//!
//! The program's threads [`read`](Queue::read) only commands that are known to have ended, because a
//! status query of any other blocks on rusticl, and flushes the queue on AMD's and Intel's GPUs. The
//! background thread [`poll`](Queue::poll)s the rest.

use super::standby::UnrecordedWork;
use super::{Dependency, Finished, Pending, Position, Thread, lock};
use crate::driver::{Event, Handle};
use clprof_spool::record::Done;
use crossbeam_queue::SegQueue;
use opencl_sys::CL_COMPLETE;
use std::collections::VecDeque;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64, AtomicUsize};
use std::sync::{Mutex, MutexGuard, TryLockError};
use std::time::{Duration, Instant};

/// Each time that this many more commands are unread, the background thread is woken to read them.
const WAKE_EVERY: usize = 4096;
/// How many commands that are still to end one poll of an out-of-order queue asks about. Blocked
/// commands thus cost the same, however many there are.
const OUT_OF_ORDER_BUDGET: usize = 256;
/// A `clFinish` for no more commands than this is not worth splitting into several waits.
const SHORT_WAIT: usize = 12;
/// How long a thread waits for another that is reading the same queue.
const LONGEST_LOCK_WAIT: Duration = Duration::from_millis(50);
/// A status query that takes longer than this is taken to be blocked until its command ends.
const LONGEST_QUERY: Duration = Duration::from_millis(1);

/// Who wanted a queue to have profiling on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Profiling {
    /// Profiling is off, so commands are counted but not timed.
    Off,
    /// The program asked for it.
    Program,
    /// Only the layer wanted it, which the program must not notice.
    Forced,
}

/// The state of a queue. It lives in a [`Pool`](super::pool::Pool).
#[derive(Default)]
pub struct Queue {
    id: AtomicU64,
    handle: AtomicUsize,
    device_id: AtomicU64,
    profiling: AtomicU8,
    is_out_of_order: AtomicBool,
    /// Set once the driver has accepted a command only without our event. Later commands on this
    /// queue go untimed.
    refuses_events: AtomicBool,
    /// Set once a command on this queue has had a wait list. A wait can then succeed although a
    /// command has failed, so each command's status must be queried.
    has_wait_lists: AtomicBool,
    /// The property list that the program gave, if the layer changed it.
    pub given_properties: Mutex<Option<Vec<u64>>>,
    /// Whether the queue is in the collector's list of queues that may have unread commands.
    pub(super) is_listed: AtomicBool,
    /// How many rounds of the background thread have passed since the program last read the queue.
    rounds_unread: AtomicU8,
    /// Every command with a smaller id than this is known, from the program's event callbacks, to
    /// have ended.
    called_back_below: AtomicU64,
    /// The id of the command whose status a poll is asking for at this moment, or 0.
    polled: AtomicU64,
    /// Whether commands that the layer has no events of may be running.
    pub unrecorded: UnrecordedWork,
    /// The number of commands in `inbox` and `backlog`.
    unread: AtomicUsize,
    /// New commands. Adding one takes no lock.
    inbox: SegQueue<Pending>,
    /// The thread that has this lock is reading the queue. No thread blocks on it.
    backlog: Mutex<Backlog>,
}

#[derive(Default)]
struct Backlog {
    /// The commands that were taken from the inbox, in the order of their ids.
    commands: VecDeque<Pending>,
    /// The id at which the next poll of an out-of-order queue goes on.
    next_to_poll: u64,
}

impl Backlog {
    fn take_from(&mut self, inbox: &SegQueue<Pending>) {
        for pending in std::iter::from_fn(|| inbox.pop()).take(inbox.len()) {
            match self.commands.back() {
                // Two threads can add their commands in another order than they took their ids.
                Some(last) if last.id > pending.id => {
                    self.commands.insert(self.index_of(pending.id), pending);
                }
                _ => self.commands.push_back(pending),
            }
        }
    }

    /// The index of the first command whose id is at least `id`.
    fn index_of(&self, id: u64) -> usize {
        self.commands.partition_point(|pending| pending.id < id)
    }
}

impl Queue {
    pub(super) fn reset(&self, id: u64, handle: usize, device_id: u64) {
        self.id.store(id, Relaxed);
        self.handle.store(handle, Relaxed);
        self.device_id.store(device_id, Relaxed);
        *lock(&self.given_properties) = None;
        self.refuses_events.store(false, Relaxed);
        self.has_wait_lists.store(false, Relaxed);
        self.unrecorded.reset();
    }

    #[inline]
    pub fn id(&self) -> u64 {
        self.id.load(Relaxed)
    }

    pub fn handle(&self) -> usize {
        self.handle.load(Relaxed)
    }

    #[inline]
    pub fn device_id(&self) -> u64 {
        self.device_id.load(Relaxed)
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
        self.is_out_of_order.load(Relaxed)
    }

    pub fn set_out_of_order(&self, on: bool) {
        self.is_out_of_order.store(on, Relaxed);
    }

    /// Whether an event that the layer asks for would have timestamps.
    #[inline]
    pub fn can_time(&self) -> bool {
        self.profiling() != Profiling::Off && !self.refuses_events.load(Relaxed)
    }

    pub fn stop_timing(&self) {
        self.refuses_events.store(true, Relaxed);
    }

    pub fn note_wait_list(&self) {
        self.has_wait_lists.store(true, Relaxed);
    }

    /// Whether every command has been read.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.unread.load(SeqCst) == 0
    }

    /// The commands that are known to have ended once this one has succeeded.
    #[inline]
    pub fn finished_with(&self, Position { id, follows_below }: Position) -> Finished {
        Finished { below: if self.is_out_of_order() { 0 } else { follows_below }, also: id }
    }

    /// Notes that an event callback has reported this command's success. Nothing is read during the
    /// callback, because a driver may hold its locks then.
    pub fn note_called_back(&self, command: Position) {
        let Finished { below, also } = self.finished_with(command);
        self.called_back_below.fetch_max(below + u64::from(also == below), Relaxed);
    }

    /// The commands that are known from event callbacks to have ended.
    pub(super) fn called_back(&self) -> Finished {
        Finished::below(self.called_back_below.load(Relaxed))
    }

    /// Holds a command's event until the command has ended.
    #[inline]
    pub fn add(&'static self, thread: &Thread, pending: Pending) {
        pending.shared.inspect(|object| object.layer_reference.take(pending.id));
        let unread = self.unread.fetch_add(1, SeqCst) + 1;
        self.inbox.push(pending);
        if !self.is_listed.load(SeqCst) {
            thread.session.collector.list(self);
        }
        if unread.is_multiple_of(WAKE_EVERY) {
            thread.session.collector.wake();
        }
    }

    /// Counts a round of the background thread, and returns whether the program has not read the
    /// queue since the previous round. The background thread leaves other queues alone, because a
    /// second thread in the driver slows down the one that launches.
    pub(super) fn is_left_unread(&self) -> bool {
        let rounds = self.rounds_unread.load(Relaxed);
        self.rounds_unread.store(rounds.saturating_add(1), Relaxed);
        rounds > 0
    }

    /// Records the `finished` commands, which had ended by the time `seen`. Their events go to
    /// `dispose` unless the program has them too. Gives what the successful ones had waited for.
    #[inline]
    pub(super) fn read(
        &self,
        thread: &Thread,
        finished: Finished,
        seen: u64,
        dispose: impl Fn(Event),
    ) -> Vec<Dependency> {
        let mut dependencies = Vec::new();
        if self.is_empty() {
            return dependencies;
        }
        let Some(mut backlog) = self.lock_to_read(finished) else {
            thread.session.collector.wake();
            return dependencies;
        };
        self.rounds_unread.store(0, Relaxed);
        backlog.take_from(&self.inbox);
        let has_succeeded = finished.below > 0 && !self.has_wait_lists.load(Relaxed);
        let (now, mut count, mut index) = (thread.now(), 0, 0);
        while let Some(pending) = backlog.commands.get(index) {
            if !finished.includes(pending.id) {
                if pending.id > finished.also {
                    break;
                }
                index = backlog.index_of(finished.also);
                continue;
            }
            let done = has_succeeded.then(|| pending.read_success(thread, seen)).flatten();
            let done = done.or_else(|| pending.read_with_status(thread, pending.event.status()));
            let Some(done) = done else { break };
            if done.status == CL_COMPLETE {
                dependencies.extend_from_slice(&pending.dependencies);
            }
            record(thread, now, pending, &done);
            let event = backlog.commands.remove(index).and_then(Pending::into_private_event);
            event.into_iter().for_each(&dispose);
            count += 1;
        }
        self.unread.fetch_sub(count, AcqRel);
        dependencies
    }

    /// Asks the driver which commands have ended, and records those. It stops when `may_go_on` says so.
    /// Unless `is_thorough`, it asks about a bounded number of commands that are still to end.
    pub(super) fn poll(&self, thread: &Thread, is_thorough: bool, may_go_on: impl Fn() -> bool) {
        let Some(mut backlog) = self.try_lock() else { return };
        backlog.take_from(&self.inbox);
        let (now, mut budget) = (
            thread.now(),
            match (self.is_out_of_order(), is_thorough) {
                (false, _) => 1,
                (true, false) => OUT_OF_ORDER_BUDGET,
                (true, true) => usize::MAX,
            },
        );
        let is_continued = self.is_out_of_order() && !is_thorough;
        let mut index = if is_continued { backlog.index_of(backlog.next_to_poll) } else { 0 };
        while budget > 0
            && may_go_on()
            && let Some(pending) = backlog.commands.get(index)
        {
            self.polled.store(pending.id, Release);
            let status = pending.event.status();
            self.polled.store(0, Release);
            let Some(done) = pending.read_with_status(thread, status) else {
                (index, budget) = (index + 1, budget - 1);
                continue;
            };
            record(thread, now, pending, &done);
            let event = backlog.commands.remove(index).and_then(Pending::into_private_event);
            event.into_iter().for_each(Event::release);
            self.unread.fetch_sub(1, AcqRel);
        }
        backlog.next_to_poll = backlog.commands.get(index).map_or(0, |pending| pending.id);
    }

    fn try_lock(&self) -> Option<MutexGuard<'_, Backlog>> {
        match self.backlog.try_lock() {
            Ok(backlog) => Some(backlog),
            Err(TryLockError::Poisoned(backlog)) => Some(backlog.into_inner()),
            Err(TryLockError::WouldBlock) => None,
        }
    }

    /// Waits briefly for another thread that is reading the queue, but not for a poll that the driver
    /// may block until a running command ends.
    fn lock_to_read(&self, finished: Finished) -> Option<MutexGuard<'_, Backlog>> {
        if let Some(backlog) = self.try_lock() {
            return Some(backlog);
        }
        let since = Instant::now();
        let (mut last_polled, mut polled_since) = (0, since);
        while since.elapsed() < LONGEST_LOCK_WAIT {
            let polled = self.polled.load(Acquire);
            if std::mem::replace(&mut last_polled, polled) != polled {
                polled_since = Instant::now();
            }
            // A poll of an in-order queue has already recorded every command before the polled one.
            let is_pointless = !self.is_out_of_order() || polled_since.elapsed() > LONGEST_QUERY;
            if polled != 0 && !finished.includes(polled) && is_pointless {
                return None;
            }
            std::thread::yield_now();
            if let Some(backlog) = self.try_lock() {
                return Some(backlog);
            }
        }
        None
    }

    /// Whether reading events during a `clFinish` would save more time than the extra waits cost.
    #[inline]
    pub fn has_long_backlog(&self) -> bool {
        self.unread.load(Relaxed) > SHORT_WAIT && !self.is_out_of_order()
    }

    /// Whether a command with an id `below` may still be unread. If one is, the driver is told to start
    /// it, because some drivers start nothing until the program flushes or waits.
    pub(super) fn submit_unread(&self, thread: &Thread, below: u64) -> bool {
        let Some(mut backlog) = self.try_lock() else { return true };
        backlog.take_from(&self.inbox);
        let Some(first) = backlog.commands.front().filter(|first| first.id < below) else {
            return false;
        };
        // Releasing a queue has flushed it.
        let is_held = thread.session.objects.queue(self.handle()).is_some();
        let event = is_held.then(|| Event::retain(first.event.handle())).flatten();
        drop(backlog);
        if let Some(event) = event {
            event.handle().queue().map(Handle::flush);
            event.release();
        }
        true
    }

    /// The command halfway through those with an id `below`, unless they are few. Gives its id and a
    /// new reference to its event.
    pub fn halfway(&self, below: u64) -> Option<(u64, Event)> {
        let mut backlog = self.try_lock()?;
        backlog.take_from(&self.inbox);
        let count = Some(backlog.index_of(below)).filter(|&count| count > SHORT_WAIT)?;
        let middle = &backlog.commands[count / 2];
        Some((middle.id, Event::retain(middle.event.handle())?))
    }
}

/// Records a command's end. `now` must be later than the command's own record, which another thread
/// may have made.
#[inline]
fn record(thread: &Thread, now: u64, pending: &Pending, done: &Done) {
    thread.record(now, done, &[]);
    for observer in thread.session.observers.iter() {
        observer.command_ended(done, pending.shape);
    }
}
