//! Keeps other threads' commands from coming between a captured launch and the reads around it. On a
//! queue that threads share, such a command could change the memory unseen.
//!
//! It is a reader-writer lock on which nobody waits for long. A command that has its turn may be a
//! blocking one, whose end can depend on the very thread that wants to capture. A command that is not
//! captured writes only to its own thread's [`Reader`], and its turn ends when its call returns.

use crate::state::{Call, InCall, Thread, lock};
use clprof_api::Function;
use std::cell::Cell;
use std::sync::Mutex;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::{Duration, Instant};

/// How long to wait for what should take microseconds, on a machine that may be overloaded.
const LONG_WAIT: Duration = Duration::from_secs(2);
/// A command that has been in the driver for this long is in its queue, and blocks.
const SHORT_WAIT: Duration = Duration::from_millis(50);
/// No function has this index.
const NO_FUNCTION: usize = usize::MAX;

#[derive(Default)]
pub struct Turns {
    /// The address of the thread that is enqueuing a capture, or 0.
    owner: AtomicUsize,
    /// One for each thread that has enqueued a command.
    readers: Mutex<Vec<&'static Reader>>,
    /// How many commands have gone ahead though a capture had the turn.
    intrusions: AtomicUsize,
}

/// The last command that a thread was let through with.
#[repr(align(128))]
struct Reader {
    thread: &'static Thread,
    /// The index of the command's function.
    function: AtomicUsize,
    is_launch: AtomicBool,
}

thread_local! {
    /// This has no destructor, so it still works while the thread is ending.
    static READER: Cell<Option<&'static Reader>> = const { Cell::new(None) };
}

impl Reader {
    /// Whether the command may still be on its way into its queue.
    fn is_enqueuing(&self) -> bool {
        let function = Function::from_index(self.function.load(SeqCst));
        function.is_some_and(|function| self.thread.in_call() == InCall::of(function))
    }
}

/// The turn of a captured launch.
pub struct ExclusiveTurn {
    turns: &'static Turns,
    is_owner: bool,
    /// The intrusions before it, or none if it could not get the queue to itself.
    intrusions: Option<usize>,
}

/// Says whether `is_done` came true in time.
pub fn wait_until(limit: Duration, mut is_done: impl FnMut() -> bool) -> bool {
    let _uncancellable = clprof_os::thread::Uncancellable::begin();
    let started = Instant::now();
    while !is_done() {
        if started.elapsed() > limit {
            return false;
        }
        std::thread::sleep(Duration::from_micros(50));
    }
    true
}

impl Turns {
    /// Lets a command that is not captured through, once no capture has the turn.
    #[inline]
    pub fn share(&self, call: &Call, is_launch: bool) {
        let reader = self.reader(call.thread);
        reader.is_launch.store(is_launch, Relaxed);
        loop {
            reader.function.store(call.function.index(), SeqCst);
            let owner = self.owner.load(SeqCst);
            if owner == 0 || !self.wait_for(owner, reader) {
                return;
            }
        }
    }

    /// Says whether `owner` ended its turn. If not, the reader's command counts as an intrusion.
    #[cold]
    fn wait_for(&self, owner: usize, reader: &Reader) -> bool {
        let function = reader.function.swap(NO_FUNCTION, SeqCst);
        // A callback may run inside the owner's own call.
        let has_ended = owner != address(reader.thread)
            && wait_until(LONG_WAIT, || self.owner.load(SeqCst) != owner);
        if !has_ended {
            self.intrusions.fetch_add(1, SeqCst);
            reader.function.store(function, SeqCst);
        }
        has_ended
    }

    /// Ends the thread's shared turn ahead of its call, before work that may take long.
    pub fn leave(&self, thread: &'static Thread) {
        self.reader(thread).function.store(NO_FUNCTION, SeqCst);
    }

    /// Waits for the commands that are on their way into a queue, and holds later ones back.
    pub fn take(&'static self, thread: &Thread) -> ExclusiveTurn {
        let is_owner = wait_until(LONG_WAIT, || {
            self.owner.compare_exchange(0, address(thread), SeqCst, SeqCst).is_ok()
        });
        let intrusions = self.intrusions.fetch_add(usize::from(!is_owner), SeqCst);
        let readers = lock(&self.readers).clone();
        let enqueuing = || readers.iter().filter(|reader| reader.is_enqueuing());
        // A launch never blocks, so one that is still there has not reached its queue.
        let is_alone =
            is_owner && wait_until(LONG_WAIT, || !enqueuing().any(|it| it.is_launch.load(Relaxed)));
        wait_until(SHORT_WAIT, || enqueuing().next().is_none());
        ExclusiveTurn { turns: self, is_owner, intrusions: is_alone.then_some(intrusions) }
    }

    #[inline]
    fn reader(&self, thread: &'static Thread) -> &'static Reader {
        // A forked child finds the reader of its parent's thread here.
        let known = READER.get().filter(|reader| std::ptr::eq(reader.thread, thread));
        known.unwrap_or_else(|| self.register(thread))
    }

    /// A new thread takes over the state of one that has ended, and so its reader too.
    #[cold]
    fn register(&self, thread: &'static Thread) -> &'static Reader {
        let mut readers = lock(&self.readers);
        let known = readers.iter().copied().find(|reader| std::ptr::eq(reader.thread, thread));
        let reader = known.unwrap_or_else(|| {
            let (function, is_launch) = (NO_FUNCTION.into(), false.into());
            let reader: &Reader = Box::leak(Box::new(Reader { thread, function, is_launch }));
            readers.push(reader);
            reader
        });
        READER.set(Some(reader));
        reader
    }
}

fn address(thread: &Thread) -> usize {
    std::ptr::from_ref(thread).addr()
}

impl ExclusiveTurn {
    /// Whether another command may have been enqueued during the turn.
    pub fn was_disturbed(&self) -> bool {
        self.intrusions != Some(self.turns.intrusions.load(SeqCst))
    }
}

impl Drop for ExclusiveTurn {
    fn drop(&mut self) {
        if self.is_owner {
            self.turns.owner.store(0, SeqCst);
        }
    }
}
