//! A doorbell that works between processes and from signal handlers.

use std::ptr;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

/// Wakes one sleeping listener. Ringing costs a system call only while it sleeps.
#[derive(Debug, Default)]
#[repr(transparent)]
pub struct Bell(AtomicU32);

const QUIET: u32 = 0;
const RUNG: u32 = 1;
const LISTENING: u32 = 2;

impl Bell {
    /// Ends the current or next [`wait`](Self::wait).
    pub fn ring(&self) {
        if self.0.swap(RUNG, Ordering::AcqRel) == LISTENING {
            self.futex(libc::FUTEX_WAKE, 1, ptr::null());
        }
    }

    /// Sleeps until it rings, for `timeout` at most, and says whether it rang.
    pub fn wait(&self, timeout: Duration) -> bool {
        if self.0.compare_exchange(QUIET, LISTENING, Ordering::AcqRel, Ordering::Acquire).is_ok() {
            self.futex(libc::FUTEX_WAIT, LISTENING, &crate::timespec(timeout));
        }
        self.0.swap(QUIET, Ordering::AcqRel) == RUNG
    }

    fn futex(&self, operation: libc::c_int, value: u32, timeout: *const libc::timespec) {
        // SAFETY: the word lives as long as `self`, and `timeout` is null or the caller's local.
        unsafe { libc::syscall(libc::SYS_futex, self.0.as_ptr(), operation, value, timeout) };
    }
}
