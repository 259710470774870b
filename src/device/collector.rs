//! Makes sure that every queue is read. Threads of the program do most of it when they wait; a
//! background thread does the rest. It never waits for an event and never flushes a queue.

use super::{Finished, Look, Queue, describe};
use crate::api::driver::{Event, Handle};
use crate::objects::Object;
use crate::session::{Session, Thread, guard, lifecycle, lock};
use clprof_format::schema::{self, ObjectType};
use clprof_options::Completion;
use clprof_os::sync::Bell;
use clprof_os::thread::Uncancellable;
use clprof_spool::record::Note;
use crossbeam_queue::ArrayQueue;
use rustc_hash::FxHashMap;
use std::ffi::c_void;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU64, Ordering::Relaxed, Ordering::SeqCst};
use std::time::{Duration, Instant};

/// How long another thread waits for the background one to come out of the driver.
const PATIENCE: Duration = Duration::from_millis(300);
/// How many events may wait to be released.
const MOST_SPENT: usize = 16;

pub struct Collector {
    queues: Mutex<Vec<&'static Queue>>,
    /// The id of each device: by its handle, and by the key of a sub-device, whose handle is reused.
    devices: Mutex<FxHashMap<(usize, Option<u64>), u64>>,
    /// Events that were read at the end of a wait. The next wait releases them, when that is free.
    spent: ArrayQueue<Event>,
    waits: AtomicU8,
    /// How many rounds the background thread has finished.
    rounds: AtomicU64,
    bell: Bell,
    is_stopped: AtomicBool,
    is_in_driver: AtomicBool,
    saw_unwind: AtomicBool,
}

impl Default for Collector {
    fn default() -> Self {
        Self {
            queues: Mutex::default(),
            devices: Mutex::default(),
            spent: ArrayQueue::new(MOST_SPENT),
            waits: AtomicU8::new(0),
            rounds: AtomicU64::new(0),
            bell: Bell::default(),
            is_stopped: AtomicBool::new(false),
            is_in_driver: AtomicBool::new(false),
            saw_unwind: AtomicBool::new(false),
        }
    }
}

impl Collector {
    /// Gives a queue's object its state, and puts the queue and its device in the trace.
    pub fn add_queue(
        &self,
        thread: &Thread,
        object: &Object,
        device: Handle,
        out_of_order: bool,
    ) -> &'static Queue {
        let (id, device_id) = (object.key().id(), self.device_id(thread, device));
        let mut queues = lock(&self.queues);
        let is_first = queues.is_empty();
        let queue = queues.iter().copied().find(|queue| queue.try_reuse()).unwrap_or_else(|| {
            let queue = &*Box::leak(Box::default());
            queues.push(queue);
            queue
        });
        drop(queues);
        if is_first {
            lifecycle::read_events_early_at_exit();
        }
        queue.reset(id, (device_id, device));
        queue.set_out_of_order(out_of_order);
        thread.note(&Note::Queue(schema::Queue {
            queue: id,
            device: device_id,
            out_of_order,
            name: None,
        }));
        object.queue.set(Some(queue));
        queue
    }

    fn device_id(&self, thread: &Thread, device: Handle) -> u64 {
        let object = thread.session.objects.get(device.address(), ObjectType::SubDevice);
        let key = (device.address(), object.map(|object| object.key().0));
        if let Some(&id) = lock(&self.devices).get(&key) {
            return id;
        }
        let description = describe::device(0, device);
        let mut devices = lock(&self.devices);
        let id = devices.len() as u64;
        *devices.entry(key).or_insert_with(|| {
            thread.note(&Note::Device(schema::Device { device: id, ..description }));
            id
        })
    }

    /// The program has learnt that commands of `queue` ended.
    #[inline]
    pub fn after_wait(&self, thread: &Thread, queue: &Queue, known: Finished) {
        let look = if known.below > 0 { Look::Full } else { Look::AfterWait };
        queue.read(thread, look, known);
        self.follow_up(thread, queue);
    }

    /// As [`after_wait`](Self::after_wait), for `clFinish`, which tends to come again soon.
    #[inline]
    pub fn after_finish(&self, thread: &Thread, queue: &Queue, known: Finished) {
        let keep = |event| self.spent.push(event).unwrap_or_else(Event::release);
        queue.read_with(thread, Look::Full, known, keep);
        self.follow_up(thread, queue);
    }

    #[inline]
    fn follow_up(&self, thread: &Thread, queue: &Queue) {
        if queue.has_waited() {
            self.busy_queues()
                .iter()
                .for_each(|other| other.read(thread, Look::AfterWait, Finished::default()));
        }
        // By its first waits a driver has started all that it will take down at exit.
        if self.waits.load(Relaxed) < 2 {
            self.waits.fetch_add(1, Relaxed);
            lifecycle::read_events_early_at_exit();
        }
    }

    #[inline]
    pub fn release_spent(&self) {
        while let Some(event) = self.spent.pop() {
            event.release();
        }
    }

    /// Lets go of every event that has ended. They keep queues and contexts alive, which shows in
    /// reference counts and in when destructor callbacks run.
    pub fn let_go_of_finished(&self, thread: &Thread) {
        self.read_all(thread);
        self.release_spent();
        self.wait_for_background();
    }

    /// Records the commands that have ended, on every queue.
    pub fn read_all(&self, thread: &Thread) {
        if !self.is_stopped.load(Relaxed) {
            self.busy_queues()
                .iter()
                .for_each(|queue| queue.read(thread, Look::AfterWait, Finished::default()));
        }
    }

    fn busy_queues(&self) -> Vec<&'static Queue> {
        lock(&self.queues).iter().copied().filter(|queue| !queue.is_empty()).collect()
    }

    fn wait_for_background(&self) {
        let since = Instant::now();
        while self.is_in_driver.load(SeqCst) && since.elapsed() < PATIENCE {
            std::thread::yield_now();
        }
    }

    /// Reads every queue a last time, and keeps the background thread out of the driver.
    pub fn stop(&self) {
        if Thread::interrupts_call() || self.saw_unwind.load(Relaxed) {
            return self.stop_from_afar();
        }
        if self.is_stopped.swap(true, SeqCst) {
            return;
        }
        self.wait_for_background();
        for queue in self.busy_queues() {
            Thread::current().inspect(|thread| queue.read(thread, Look::Full, Finished::default()));
        }
        self.release_spent();
    }

    /// A call was left by unwinding, which a driver's locks do not expect.
    pub fn note_unwind(&self) {
        self.saw_unwind.store(true, Relaxed);
    }

    /// A call that will never return may hold the driver's locks or ours. So this leaves the last
    /// look to the background thread, and does not wait long for it.
    fn stop_from_afar(&self) {
        if self.is_stopped.load(SeqCst) {
            return;
        }
        let _uncancellable = Uncancellable::begin();
        // The round that is under way may have begun too early.
        let (since, first) = (Instant::now(), self.rounds.load(SeqCst));
        while self.rounds.load(SeqCst) < first + 2 && since.elapsed() < PATIENCE {
            self.wake();
            std::thread::sleep(Duration::from_micros(100));
        }
        self.is_stopped.store(true, SeqCst);
        self.wait_for_background();
    }

    pub fn resume(&self) {
        self.is_stopped.store(false, SeqCst);
    }

    /// Starts a round now. A signal handler may call it.
    pub fn wake(&self) {
        self.bell.ring();
    }

    /// With `--completion callback`, starts a round when `event` ends.
    pub fn wake_on(event: &Event) {
        extern "C" fn ended(_: *mut c_void, _: i32, _: *mut c_void) {
            Session::existing().inspect(|session| session.collector.wake());
        }
        event.on_completion(ended);
    }

    /// The background thread.
    pub fn run(&self, session: &Session) -> ! {
        let options = &session.options;
        // A queue is read within two rounds, which leaves the writer half of the interval.
        let round =
            (options.flush_interval / 4).clamp(Duration::from_millis(1), Duration::from_secs(1));
        let (mut until_change, mut next_check) = (Duration::ZERO, Instant::now());
        loop {
            let was_woken = self.bell.wait(round.min(until_change));
            until_change = session.window.follow_schedule(options);
            guard(|| {
                if session.window.has_news() {
                    Thread::current().inspect(|thread| session.window.announce(thread));
                }
                self.round(was_woken);
                self.rounds.fetch_add(1, SeqCst);
                if was_woken && options.completion == Completion::Callback {
                    session.spool.control().wake();
                }
            });
            if Instant::now() >= next_check {
                next_check = Instant::now() + Duration::from_millis(500);
                clprof_os::process::exit_if_only_ours_remain();
            }
        }
    }

    fn round(&self, was_woken: bool) {
        let all = lock(&self.queues).clone();
        let neglected: Vec<_> =
            all.iter().filter(|queue| queue.is_neglected() || was_woken).collect();
        let is_idle = neglected.len() == all.len();
        let due: Vec<_> = neglected.into_iter().filter(|queue| !queue.is_empty()).collect();
        if due.is_empty() && (!is_idle || self.spent.is_empty()) {
            return;
        }
        let Some(thread) = Thread::current() else { return };
        self.is_in_driver.store(true, SeqCst);
        guard(|| {
            let may_go_on = || !self.is_stopped.load(SeqCst);
            for queue in due.iter().take_while(|_| may_go_on()) {
                queue.read(thread, Look::Passing, Finished::default());
            }
            if may_go_on() {
                self.release_spent();
            }
        });
        self.is_in_driver.store(false, SeqCst);
    }
}
