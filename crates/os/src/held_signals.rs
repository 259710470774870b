//! Blocks signals so that a launcher can receive them one by one and pass them on to its child.

use crate::signal::Set;
use libc::c_int;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::Duration;

/// While this value lives, its signals are blocked: they stay pending until [`next`](Self::next)
/// takes them.
pub struct HeldSignals {
    held: Set,
    mask_before: Set,
}

/// A signal that was held.
#[derive(Clone, Copy, Debug)]
pub struct Signal {
    /// The signal's number.
    pub number: c_int,
    /// Whether the kernel sent it, as for Ctrl-C, rather than a process.
    pub from_kernel: bool,
}

impl HeldSignals {
    /// Blocks `signals` in this thread and in the threads and processes that it starts later. The
    /// exception is `command`, which starts with the mask that this thread had before.
    pub fn hold(signals: impl IntoIterator<Item = c_int>, command: &mut Command) -> Self {
        let held = Self::hold_here(signals);
        let mask_before = held.mask_before;
        // An ignored SIGCHLD would make Linux discard the child's status, so this process resets
        // the action and only the child keeps the inherited one.
        // SAFETY: the closure calls only `signal` and `pthread_sigmask`, which are async-signal-safe.
        unsafe {
            let on_sigchld = libc::signal(libc::SIGCHLD, libc::SIG_DFL);
            command.pre_exec(move || {
                libc::signal(libc::SIGCHLD, on_sigchld);
                mask_before.mask(libc::SIG_SETMASK);
                Ok(())
            });
        }
        held
    }

    /// Blocks `signals` in this thread and in the threads that it starts later.
    pub fn hold_here(signals: impl IntoIterator<Item = c_int>) -> Self {
        let held = Set::of(signals);
        Self { held, mask_before: held.mask(libc::SIG_BLOCK) }
    }

    /// The next signal, if one comes within `timeout`.
    pub fn next(&self, timeout: Duration) -> Option<Signal> {
        let info = self.held.take(timeout)?;
        Some(Signal { number: info.si_signo, from_kernel: info.si_code > 0 })
    }

    /// Discards every pending signal of this number.
    pub fn discard(&self, number: c_int) {
        while Set::of([number]).take(Duration::ZERO).is_some() {}
    }
}

impl Drop for HeldSignals {
    fn drop(&mut self) {
        while self.next(Duration::ZERO).is_some() {}
        self.mask_before.mask(libc::SIG_SETMASK);
    }
}
