//! What each thread of the program records with.

use super::unsent::Unsent;
use super::{Session, guard, lock};
use clprof_api::Function;
use clprof_os::clock::Ticks;
use clprof_os::file::say;
use clprof_os::thread::{AtThreadExit, Uncancellable};
use clprof_spool::RingWriter;
use clprof_spool::record::{Note, Record};
use clprof_stacks::Recorder;
use std::cell::Cell;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};

/// The calling thread's state. Its alignment applies to the layer's whole block of thread-locals,
/// because GCC 12's LeakSanitizer crashes on a block that begins 16 bytes into a page.
#[repr(align(32))]
struct Current(Cell<Option<&'static Thread>>);

impl Current {
    #[inline]
    fn get() -> Option<&'static Thread> {
        CURRENT.with(|current| current.0.get())
    }

    fn replace(thread: Option<&'static Thread>) -> Option<&'static Thread> {
        CURRENT.with(|current| current.0.replace(thread))
    }
}

thread_local! {
    /// This has no destructor, so it still works while the thread is ending.
    static CURRENT: Current = const { Current(Cell::new(None)) };
}

static HAND_BACK: AtThreadExit = AtThreadExit::new(hand_back);

/// The ring and other state of one thread. When the thread ends, the next new thread takes it over.
#[repr(align(128))]
pub struct Thread {
    pub session: &'static Session,
    pub ring: RingWriter,
    /// The notes about this thread that have found no room yet.
    unsent: Unsent,
    /// What takes this thread's stacks, once it has needed one. No other thread takes the lock.
    pub recorder: Mutex<Option<Box<Recorder>>>,
    ticks: Ticks,
    random: AtomicU64,
    /// The innermost wrapper that the thread is in, as an [`InCall`].
    in_call: AtomicUsize,
}

/// The index of the function whose wrapper a thread is in, plus one, or 0 outside all wrappers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct InCall(usize);

impl InCall {
    pub const NONE: Self = Self(0);

    #[inline(always)]
    pub fn of(function: Function) -> Self {
        Self(function.index() + 1)
    }
}

impl Thread {
    /// The calling thread's state, unless nothing can be recorded.
    #[inline]
    pub fn current() -> Option<&'static Self> {
        Current::get().or_else(Self::begin)
    }

    #[cold]
    fn begin() -> Option<&'static Self> {
        let _uncancellable = Uncancellable::begin();
        let session = Session::get_or_begin()?;
        guard(|| {
            let idle = lock(&session.idle_threads).pop();
            let thread = idle.or_else(|| Self::new(session))?;
            let (tid, name) = (clprof_os::thread::id(), clprof_os::thread::name());
            // Records must not go out under the name of the ring's last owner.
            if !thread.note(&Note::Thread { tid, name }) {
                lock(&session.idle_threads).push(thread);
                return None;
            }
            HAND_BACK.arm();
            Current::replace(Some(thread));
            session.window.announce(thread);
            let notices = std::mem::take(&mut *lock(&session.notices));
            notices.into_iter().for_each(|notice| _ = thread.note(&Note::Notice(notice)));
            Some(thread)
        })?
    }

    fn new(session: &'static Session) -> Option<&'static Self> {
        let control = session.spool.control();
        let lose = |error: &std::io::Error| {
            static SAID: AtomicBool = AtomicBool::new(false);
            control.count_lost();
            if !SAID.swap(true, Relaxed) {
                say(&format!(
                    "a thread's calls are lost, as its 1 MiB ring cannot be made: {error}"
                ));
            }
        };
        let ring = session.spool.ring().inspect_err(lose).ok()?;
        let random = AtomicU64::new(clprof_os::clock::now_ns());
        Some(Box::leak(Box::new(Self {
            session,
            ring,
            unsent: Unsent::default(),
            recorder: Mutex::default(),
            ticks: control.ticks(),
            random,
            in_call: AtomicUsize::new(InCall::NONE.0),
        })))
    }

    #[inline(always)]
    pub fn in_call(&self) -> InCall {
        InCall(self.in_call.load(Relaxed))
    }

    #[inline(always)]
    pub fn set_in_call(&self, in_call: InCall) {
        self.in_call.store(in_call.0, Relaxed);
    }

    /// Whether the calling thread is inside a call, as it can be in a signal handler or a callback.
    pub fn is_in_call() -> bool {
        Current::get().is_some_and(|thread| thread.in_call() != InCall::NONE)
    }

    /// In a forked child, stops using the parent's ring.
    pub(super) fn forget() {
        Current::replace(None);
    }

    #[inline]
    pub fn now(&self) -> u64 {
        self.ticks.now()
    }

    #[inline]
    pub fn record<R: Record>(&self, time: u64, record: &R, rest: &[u64]) {
        self.ring.push(R::KIND, time, record.words(), rest);
    }

    /// Records a note, and says whether there was room.
    pub fn note(&self, note: &Note) -> bool {
        self.ring.push(Note::KIND, self.now(), &note.to_words(), &[])
    }

    /// Records something that later records depend on. If the ring has no room, it is sent later.
    #[inline]
    pub fn record_reliably<R: Record>(&self, time: u64, record: &R) {
        self.send_reliably(R::KIND, time, record.words());
    }

    /// As [`record_reliably`](Self::record_reliably), for a note. The note must not depend on which
    /// thread sends it.
    pub fn define(&self, note: &Note) {
        self.define_at(self.now(), note);
    }

    /// As [`define`](Self::define), for something that happened at an earlier time.
    pub fn define_at(&self, time: u64, note: &Note) {
        self.send_reliably(Note::KIND, time, &note.to_words());
    }

    /// As [`define`](Self::define), for a note that only this thread may send.
    pub fn define_own(&self, note: &Note) {
        let control = self.session.spool.control();
        self.unsent.send(&self.ring, control, Note::KIND, self.now(), &note.to_words());
    }

    #[inline]
    fn send_reliably(&self, kind: u8, time: u64, words: &[u64]) {
        self.session.unsent.send(&self.ring, self.session.spool.control(), kind, time, words);
    }

    /// Sends the records that had found no room, ahead of a record that may depend on them.
    #[inline]
    pub fn resend(&self) {
        self.session.unsent.resend(&self.ring);
        self.unsent.resend(&self.ring);
    }

    /// Tells the user something, through the trace and the report.
    pub fn notice(&self, message: impl Into<String>) {
        self.define(&Note::Notice(message.into()));
    }

    /// A thread of a session that is not the process's, with the consumer of its records.
    #[cfg(test)]
    pub fn for_test() -> (&'static Self, clprof_spool::Consumer) {
        let (spool, consumer) = clprof_spool::private(Ticks::Nanoseconds).unwrap();
        let session = Session::new(clprof_options::Options::default(), spool);
        (Self::new(session).unwrap(), consumer)
    }

    /// Gives true with a chance of one in `n`. The generator is SplitMix64.
    #[inline]
    pub fn one_in(&self, n: u32) -> bool {
        let state = self.random.load(Relaxed).wrapping_add(0x9E37_79B9_7F4A_7C15);
        self.random.store(state, Relaxed);
        let mixed = (state ^ state >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94D0_49BB_1331_11EB);
        ((mixed >> 32) * u64::from(n)) >> 32 == 0
    }
}

extern "C" fn hand_back(_: *mut std::ffi::c_void) {
    if let Some(thread) = Current::replace(None) {
        // A `longjmp` may have taken the thread out of a call without its wrapper noticing.
        thread.ring.set_current_call(Default::default());
        thread.set_in_call(InCall::NONE);
        guard(|| {
            thread.resend();
            thread.unsent.give_up(thread.session.spool.control());
            lock(&thread.session.idle_threads).push(thread);
        });
    }
}
