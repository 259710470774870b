//! The collector makes sure that the end of every command is recorded. To read a command means to
//! get its timestamps from its event, record them and release the event.
//!
//! The program's threads read most commands, right after they have waited for them. A background
//! thread polls the queues that the program does not wait for, in rounds. It never waits for an
//! event or calls `clFlush`, but on some drivers its status queries flush the queue.

use super::pool::Pool;
use super::{Dependency, Finished, Object, Queue, Session, Thread, guard, lifecycle, lock};
use crate::driver::{Event, Handle, kind};
use clprof_format::schema;
use clprof_options::Completion;
use clprof_os::sync::Notifier;
use clprof_os::thread::Uncancellable;
use clprof_spool::record::Note;
use crossbeam_queue::ArrayQueue;
use rustc_hash::FxHashMap;
use std::ffi::c_void;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64, Ordering::Relaxed, Ordering::SeqCst};
use std::time::{Duration, Instant};

/// How long exit waits for a background thread that makes no progress.
const LONGEST_WAIT_AT_EXIT: Duration = Duration::from_millis(300);
/// How long a call of the program waits for a background thread that makes no progress.
const LONGEST_WAIT_IN_CALL: Duration = Duration::from_millis(20);
/// How long a detach waits for a background thread that makes no progress.
const LONGEST_WAIT_AT_DETACH: Duration = Duration::from_secs(1);
/// The time between rounds on standby, which only read what an attacher has left unfinished.
const STANDBY_INTERVAL: Duration = Duration::from_millis(500);
/// How long a flush that the program has asked for waits for a background thread that makes no progress.
const LONGEST_WAIT_IN_FLUSH: Duration = Duration::from_secs(1);
/// How many events may wait in `Collector::unreleased`.
const MOST_UNRELEASED: usize = 16;

pub struct Collector {
    pool: Pool<Queue>,
    /// The queues that are alive, by id.
    live: Mutex<FxHashMap<u64, &'static Queue>>,
    /// Every queue that has unread commands, and some that recently had.
    listed: Mutex<Vec<&'static Queue>>,
    /// Events that were read at the end of a `clFinish` and still have to be released. The next
    /// `clFinish` releases them while the device works, when that costs the program nothing.
    unreleased: ArrayQueue<Event>,
    /// The number of the program's waits, counted up to 2.
    waits: AtomicU8,
    has_queue: AtomicBool,
    has_device_queue: AtomicBool,
    wake_up: Notifier,
    /// How many thorough rounds other threads have asked for, and how many are done. A thorough
    /// round polls every unread command of every queue.
    rounds_asked: AtomicU64,
    rounds_done: AtomicU64,
    /// Counts the background thread's status queries, so that other threads can see that it is not
    /// blocked.
    progress: AtomicU64,
    is_stopped: AtomicBool,
    is_in_driver: AtomicBool,
    /// Set once an exception or a cancellation has unwound a call. The driver may then never
    /// release its locks.
    saw_unwind: AtomicBool,
}

impl Default for Collector {
    fn default() -> Self {
        Self {
            pool: Pool::default(),
            live: Mutex::default(),
            listed: Mutex::default(),
            unreleased: ArrayQueue::new(MOST_UNRELEASED),
            waits: AtomicU8::new(0),
            has_queue: AtomicBool::new(false),
            has_device_queue: AtomicBool::new(false),
            wake_up: Notifier::default(),
            rounds_asked: AtomicU64::new(0),
            rounds_done: AtomicU64::new(0),
            progress: AtomicU64::new(0),
            is_stopped: AtomicBool::new(false),
            is_in_driver: AtomicBool::new(false),
            saw_unwind: AtomicBool::new(false),
        }
    }
}

/// Queues.
impl Collector {
    /// Gives a queue's object its state, and describes the queue and its device in the trace.
    pub fn add_queue(
        &self,
        thread: &Thread,
        object: &Object,
        device: Handle<kind::Device>,
        out_of_order: bool,
    ) -> &'static Queue {
        let (id, device) = (object.key().id(), thread.session.devices.id(thread, device));
        if !self.has_queue.swap(true, Relaxed) {
            lifecycle::read_events_early_at_exit();
        }
        // A queue that the program has released may still have commands to read.
        let queue = self.pool.take(Queue::is_empty);
        queue.reset(id, object.handle(), device);
        queue.set_out_of_order(out_of_order);
        thread.define(&Note::Queue(schema::Queue { queue: id, device, out_of_order, name: None }));
        object.queue.set(Some(queue));
        lock(&self.live).insert(id, queue);
        queue
    }

    pub(super) fn remove_queue(&self, queue: &'static Queue) {
        lock(&self.live).remove(&queue.id());
        self.pool.give_back(queue);
    }

    /// On standby, whether any command may be running.
    pub(super) fn may_be_busy(&self) -> bool {
        lock(&self.live).values().any(|queue| queue.unrecorded.may_be_running())
    }

    #[cold]
    pub(super) fn list(&self, queue: &'static Queue) {
        let mut listed = lock(&self.listed);
        if !queue.is_listed.swap(true, SeqCst) {
            listed.push(queue);
        }
    }

    /// The queues that have unread commands. The others are taken off the list.
    fn busy_queues(&self) -> Vec<&'static Queue> {
        let mut listed = lock(&self.listed);
        listed.retain(|queue| {
            // `Queue::add` counts its command before it looks at the flag, and this does the reverse.
            // So either this sees the command, or `add` sees that it must list the queue again.
            queue.is_listed.store(false, SeqCst);
            let is_busy = !queue.is_empty();
            queue.is_listed.store(is_busy, SeqCst);
            is_busy
        });
        listed.clone()
    }

    /// Notes that the program has created a device-side queue, so kernels may now enqueue other
    /// kernels.
    pub fn note_device_queue(&self) {
        self.has_device_queue.store(true, Relaxed);
    }

    #[inline]
    pub(super) fn has_device_queue(&self) -> bool {
        self.has_device_queue.load(Relaxed)
    }
}

/// What the program's threads do.
impl Collector {
    /// Records commands that the program has learnt to have ended by the time `seen`, and those that
    /// they waited for.
    #[inline]
    pub fn read(&self, thread: &Thread, queue: &Queue, finished: Finished, seen: u64) {
        self.follow_up(thread, queue.read(thread, finished, seen, Event::release), seen);
    }

    /// As [`read`](Self::read), but leaves some events for the next `clFinish` to release.
    #[inline]
    pub fn read_after_finish(&self, thread: &Thread, queue: &Queue, below: u64, seen: u64) {
        let keep = |event| self.unreleased.push(event).unwrap_or_else(Event::release);
        self.follow_up(thread, queue.read(thread, Finished::below(below), seen, keep), seen);
    }

    #[inline]
    fn follow_up(&self, thread: &Thread, mut dependencies: Vec<Dependency>, seen: u64) {
        while let Some(Dependency { queue, commands }) = dependencies.pop() {
            dependencies.append(&mut queue.read(thread, commands, seen, Event::release));
        }
        // By the time of the first two waits a driver has registered all its exit handlers. The
        // layer's is registered again now, so that it runs before them.
        if self.waits.load(Relaxed) < 2 {
            self.waits.fetch_add(1, Relaxed);
            lifecycle::read_events_early_at_exit();
        }
    }

    #[inline]
    pub fn release_deferred(&self) {
        while let Some(event) = self.unreleased.pop() {
            event.release();
        }
    }

    /// Releases the events of the commands of `queue` that callbacks have told the program about.
    pub fn release_known(&self, thread: &Thread, queue: &Queue) {
        if !self.is_stopped.load(Relaxed) {
            self.read(thread, queue, queue.called_back(), thread.now());
            self.release_deferred();
        }
    }

    /// Has the background thread record every command that has ended, and waits briefly for that. It
    /// serves the rare calls after which the program could notice that the layer still holds events,
    /// and failed waits, which do not tell what has ended.
    #[cold]
    pub fn catch_up(&self) {
        if !self.is_stopped.load(Relaxed) {
            self.release_deferred();
            if !self.busy_queues().is_empty() {
                self.wait_for_round(LONGEST_WAIT_IN_CALL);
            }
        }
    }

    /// Has the background thread record every command that has ended, and says whether it did. This is
    /// for a program that has asked for it, and so may wait longer than [`catch_up`](Self::catch_up).
    pub fn record_ended(&self) -> bool {
        self.is_stopped.load(Relaxed)
            || self.busy_queues().is_empty()
            || self.wait_for_round(LONGEST_WAIT_IN_FLUSH)
    }

    /// Flushes the queues that have commands with an id `below` still to end, and says whether there
    /// were any.
    pub fn submit(&self, thread: &Thread, below: u64) -> bool {
        let _uncancellable = Uncancellable::begin();
        self.record_ended();
        !self.is_stopped.load(Relaxed)
            && self.busy_queues().iter().filter(|queue| queue.submit_unread(thread, below)).count()
                > 0
    }

    /// Polls every queue on the calling thread. Only a thread that means to wait for the device anyway
    /// may do so.
    pub fn poll_all(&self, thread: &Thread) {
        let may_go_on = || !self.is_stopped.load(Relaxed);
        self.busy_queues().iter().for_each(|queue| queue.poll(thread, false, may_go_on));
    }

    /// Asks for a thorough round, and says whether it was done before the background thread had made
    /// no progress for `timeout`.
    fn wait_for_round(&self, timeout: Duration) -> bool {
        self.wait_for_round_and(timeout, &mut || ())
    }

    /// Has every command that has ended recorded for an attacher that leaves, and keeps calling
    /// `meanwhile` until that is done.
    pub(super) fn catch_up_for_attacher(&self, meanwhile: &mut dyn FnMut()) {
        if !self.busy_queues().is_empty() {
            self.wait_for_round_and(LONGEST_WAIT_AT_DETACH, meanwhile);
        }
    }

    fn wait_for_round_and(&self, timeout: Duration, meanwhile: &mut dyn FnMut()) -> bool {
        let _uncancellable = Uncancellable::begin();
        let round = self.rounds_asked.fetch_add(1, SeqCst) + 1;
        self.wake();
        let (mut progress, mut since) = (self.progress.load(Relaxed), Instant::now());
        while self.rounds_done.load(SeqCst) < round {
            if std::mem::replace(&mut progress, self.progress.load(Relaxed)) != progress {
                since = Instant::now();
            } else if since.elapsed() > timeout {
                return false;
            }
            meanwhile();
            std::thread::sleep(Duration::from_micros(50));
        }
        true
    }

    /// Reads every queue a last time, and keeps the background thread out of the driver after that.
    pub(super) fn stop(&self) {
        if self.is_stopped.load(SeqCst) {
            return;
        }
        // If exit was called from inside an OpenCL call, or a call was unwound, that call may still
        // hold the driver's locks or the layer's.
        let may_deadlock = Thread::is_in_call() || self.saw_unwind.load(Relaxed);
        let is_read = !may_deadlock && self.busy_queues().is_empty()
            || self.wait_for_round(LONGEST_WAIT_AT_EXIT);
        self.is_stopped.store(true, SeqCst);
        let since = Instant::now();
        while self.is_in_driver.load(SeqCst) && since.elapsed() < LONGEST_WAIT_AT_EXIT {
            std::thread::yield_now();
        }
        if may_deadlock || self.is_in_driver.load(SeqCst) {
            return;
        }
        // The queues are read here if the background thread did not respond. It may not exist, or
        // may be waiting for a lock of the dynamic linker that this thread holds.
        if !is_read && let Some(thread) = Thread::current() {
            self.busy_queues().iter().for_each(|queue| queue.poll(thread, true, || true));
        }
        self.release_deferred();
    }

    pub(super) fn resume(&self) {
        self.is_stopped.store(false, SeqCst);
    }

    pub fn note_unwind(&self) {
        self.saw_unwind.store(true, Relaxed);
    }

    /// Starts a round of the background thread now. A signal handler may call it.
    pub fn wake(&self) {
        self.wake_up.notify();
    }

    /// The program may exit as soon as a callback of its own has run, so the command is read soon.
    /// That is not needed once it has waited twice, as exit then reads events before the driver ends.
    /// OpenCV has a callback for every launch, and a round for each would slow its thread.
    pub fn note_callback(&self) {
        if self.waits.load(Relaxed) < 2 {
            self.wake();
        }
    }

    /// With `--completion callback`, starts a round when `event` ends.
    pub fn wake_on(event: &Event) {
        extern "C" fn ended(_: *mut c_void, _: i32, _: *mut c_void) {
            Session::existing().inspect(|session| session.collector.wake());
        }
        event.on_completion(ended);
    }
}

/// What the background thread does.
impl Collector {
    pub(super) fn run(&self, session: &Session) -> ! {
        let options = &session.options;
        // A queue is read within two rounds, which leaves half of the flush interval to the writer.
        let interval = || match session.window.is_on_standby() {
            true => STANDBY_INTERVAL,
            false => (session.options_now().flush_interval / 4)
                .clamp(Duration::from_millis(1), Duration::from_secs(1)),
        };
        let (mut until_change, mut next_check) = (Duration::ZERO, Instant::now());
        loop {
            let was_woken = self.wake_up.wait(interval().min(until_change));
            until_change = session.window.follow_schedule(options);
            let asked = self.rounds_asked.load(SeqCst);
            guard(|| {
                session.send_pending();
                self.round(was_woken, asked > self.rounds_done.load(Relaxed));
                if was_woken && options.completion == Completion::Callback {
                    session.spool.control().wake();
                }
            });
            self.rounds_done.store(asked, SeqCst);
            if Instant::now() >= next_check {
                next_check = Instant::now() + Duration::from_millis(500);
                clprof_os::last_thread::exit_for_older_glibc();
            }
        }
    }

    fn round(&self, was_woken: bool, is_thorough: bool) {
        // A queue that the program keeps reading stays listed, which spares its launches the lock.
        let mut due = lock(&self.listed).clone();
        let listed = due.len();
        due.retain(|queue| queue.is_left_unread() || was_woken || is_thorough);
        let is_program_idle = due.len() == listed;
        if due.iter().any(|queue| queue.is_empty()) && !was_woken {
            self.busy_queues();
        }
        due.retain(|queue| !queue.is_empty());
        if due.is_empty() && (!is_program_idle || self.unreleased.is_empty()) {
            return;
        }
        let Some(thread) = Thread::current() else { return };
        self.is_in_driver.store(true, SeqCst);
        guard(|| {
            let may_go_on = || {
                self.progress.fetch_add(1, Relaxed);
                !self.is_stopped.load(SeqCst)
            };
            due.iter().for_each(|queue| queue.poll(thread, is_thorough, may_go_on));
            if may_go_on() {
                self.release_deferred();
            }
        });
        self.is_in_driver.store(false, SeqCst);
    }
}
