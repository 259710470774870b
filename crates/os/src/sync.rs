//! A way to wake a thread that works across processes and from signal handlers.

use std::ptr;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

/// An auto-reset event for one waiting thread, built on a futex. Notifying costs a system call only
/// while that thread is asleep.
#[derive(Debug, Default)]
#[repr(transparent)]
pub struct Notifier(AtomicU32);

const IDLE: u32 = 0;
const NOTIFIED: u32 = 1;
const WAITING: u32 = 2;

impl Notifier {
    /// Wakes the thread in [`wait`](Self::wait), or makes its next wait return at once.
    pub fn notify(&self) {
        if self.0.swap(NOTIFIED, Ordering::AcqRel) == WAITING {
            self.futex(libc::FUTEX_WAKE, 1, ptr::null());
        }
    }

    /// Sleeps until [`notify`](Self::notify) is called or `timeout` has passed, and returns whether
    /// it was notified.
    pub fn wait(&self, timeout: Duration) -> bool {
        if self.0.compare_exchange(IDLE, WAITING, Ordering::AcqRel, Ordering::Acquire).is_ok() {
            self.futex(libc::FUTEX_WAIT, WAITING, &crate::timespec(timeout));
        }
        self.0.swap(IDLE, Ordering::AcqRel) == NOTIFIED
    }

    fn futex(&self, operation: libc::c_int, value: u32, timeout: *const libc::timespec) {
        // SAFETY: the futex word lives as long as `self`, and `timeout` is null or points to a
        // `timespec` that outlives the call.
        unsafe { libc::syscall(libc::SYS_futex, self.0.as_ptr(), operation, value, timeout) };
    }
}
