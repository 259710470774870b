//! A thread's ring.

use super::{Session, guard, lock};
use clprof_os::clock::Ticks;
use clprof_os::file::say;
use clprof_os::thread::{AtThreadExit, Uncancellable};
use clprof_spool::RingWriter;
use clprof_spool::record::{Note, Record};
use std::cell::Cell;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

/// It aligns all our thread-locals. GCC 12's LeakSanitizer crashes on a library's block of them that
/// begins 16 bytes into a page.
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
    /// It has no destructor, so it works while the thread is ending.
    static CURRENT: Current = const { Current(Cell::new(None)) };
}

static HAND_BACK: AtThreadExit = AtThreadExit::new(hand_back);

/// What one thread records with. When the thread ends, the next new one gets it.
#[repr(align(128))]
pub struct Thread {
    pub session: &'static Session,
    pub ring: RingWriter,
    ticks: Ticks,
    random: AtomicU64,
    is_in_call: AtomicBool,
}

impl Thread {
    /// This thread's, unless nothing can be recorded.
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
            ticks: control.ticks(),
            random,
            is_in_call: false.into(),
        })))
    }

    /// Notes whether this thread is in a wrapper, and says whether it was.
    #[inline(always)]
    pub fn set_in_call(&self, is_in_call: bool) -> bool {
        let was = self.is_in_call.load(Relaxed);
        self.is_in_call.store(is_in_call, Relaxed);
        was
    }

    /// Whether the caller is inside a call, as a signal handler or a callback can be.
    pub fn interrupts_call() -> bool {
        Current::get().is_some_and(|thread| thread.is_in_call.load(Relaxed))
    }

    /// In a forked child, lets go of the parent's ring.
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

    /// True with a chance of one in `n`, by SplitMix64.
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
        // A `longjmp` may have taken it out of a call.
        thread.ring.show_call((0, 0));
        thread.set_in_call(false);
        guard(|| lock(&thread.session.idle_threads).push(thread));
    }
}
