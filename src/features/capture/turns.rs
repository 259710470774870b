//! Keeps other threads' commands from coming between a captured launch and the reads around it. On a
//! queue that threads share, such a command could change the memory unseen.
//!
//! It is a reader-writer lock on which nobody waits for long. A command that has its turn may be a
//! blocking one, whose end can depend on the very thread that wants to capture.

use crate::state::Thread;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};

/// How long to wait for what should take microseconds, on a machine that may be overloaded.
const LONG_WAIT: Duration = Duration::from_secs(2);
/// A command that has been in the driver for this long is in its queue, and blocks.
const SHORT_WAIT: Duration = Duration::from_millis(50);

#[derive(Default)]
pub struct Turns {
    /// The address of the thread that is enqueuing a capture, or 0.
    owner: AtomicUsize,
    /// How many launches are on their way into a queue. A launch never blocks.
    launches: AtomicUsize,
    /// How many other commands are.
    others: AtomicUsize,
    /// How many commands have gone ahead though a capture had the turn.
    intrusions: AtomicUsize,
}

/// The turn of a command that is not captured.
pub struct SharedTurn(&'static AtomicUsize);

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
    #[inline]
    pub fn share(&'static self, thread: &Thread, is_launch: bool) -> SharedTurn {
        let count = if is_launch { &self.launches } else { &self.others };
        loop {
            count.fetch_add(1, SeqCst);
            let owner = self.owner.load(SeqCst);
            if owner == 0 {
                return SharedTurn(count);
            }
            count.fetch_sub(1, SeqCst);
            // A callback may run inside the owner's own call.
            if owner == address(thread)
                || !wait_until(LONG_WAIT, || self.owner.load(SeqCst) != owner)
            {
                self.intrusions.fetch_add(1, SeqCst);
                count.fetch_add(1, SeqCst);
                return SharedTurn(count);
            }
        }
    }

    pub fn take(&'static self, thread: &Thread) -> ExclusiveTurn {
        let is_owner = wait_until(LONG_WAIT, || {
            self.owner.compare_exchange(0, address(thread), SeqCst, SeqCst).is_ok()
        });
        let intrusions = self.intrusions.fetch_add(usize::from(!is_owner), SeqCst);
        let is_alone = is_owner && wait_until(LONG_WAIT, || self.launches.load(SeqCst) == 0);
        wait_until(SHORT_WAIT, || self.others.load(SeqCst) == 0);
        ExclusiveTurn { turns: self, is_owner, intrusions: is_alone.then_some(intrusions) }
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

impl Drop for SharedTurn {
    #[inline]
    fn drop(&mut self) {
        self.0.fetch_sub(1, SeqCst);
    }
}

impl Drop for ExclusiveTurn {
    fn drop(&mut self) {
        if self.is_owner {
            self.turns.owner.store(0, SeqCst);
        }
    }
}
