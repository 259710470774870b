//! Signal masks and handlers.

use crate::thread::Uncancellable;
use libc::c_int;
use std::mem::MaybeUninit;
use std::ptr;

/// A set of signals.
#[derive(Clone, Copy)]
pub(crate) struct Set(pub libc::sigset_t);

impl Set {
    pub fn of(signals: impl IntoIterator<Item = c_int>) -> Self {
        let mut set = MaybeUninit::uninit();
        // SAFETY: `sigemptyset` initialises the set, and `sigaddset` refuses a bad number.
        unsafe {
            libc::sigemptyset(set.as_mut_ptr());
            for signal in signals {
                libc::sigaddset(set.as_mut_ptr(), signal);
            }
            Self(set.assume_init())
        }
    }

    /// Changes this thread's mask, and gives the one it had.
    pub fn mask(&self, how: c_int) -> Self {
        let mut before = Self::of([]);
        // SAFETY: both sets are valid.
        unsafe { libc::pthread_sigmask(how, &self.0, &mut before.0) };
        before
    }

    /// Takes a pending signal of the set, waiting for `timeout` at most.
    pub fn take(&self, timeout: std::time::Duration) -> Option<libc::siginfo_t> {
        let mut info = MaybeUninit::uninit();
        // SAFETY: the pointers are to locals, and `info` is read only after success.
        unsafe {
            let signal = libc::sigtimedwait(&self.0, info.as_mut_ptr(), &crate::timespec(timeout));
            (signal > 0).then(|| info.assume_init())
        }
    }

    fn pending() -> Self {
        let mut pending = Self::of([]);
        // SAFETY: the set is valid.
        unsafe { libc::sigpending(&mut pending.0) };
        pending
    }

    fn has(&self, signal: c_int) -> bool {
        // SAFETY: the set is valid.
        unsafe { libc::sigismember(&self.0, signal) == 1 }
    }
}

/// Runs `write` so that a closed pipe or a limit on file size is an error, and not a signal that
/// ends the program.
pub fn without_write_signals<T>(write: impl FnOnce() -> T) -> T {
    const SIGNALS: [c_int; 2] = [libc::SIGPIPE, libc::SIGXFSZ];
    let _uncancellable = Uncancellable::begin();
    let mask = Set::of(SIGNALS).mask(libc::SIG_BLOCK);
    let programs = Set::pending();
    let result = write();
    let ours = Set::of(SIGNALS.into_iter().filter(|&signal| !programs.has(signal)));
    while ours.take(std::time::Duration::ZERO).is_some() {}
    mask.mask(libc::SIG_SETMASK);
    result
}

/// Installs `handler` unless the program handles or ignores the signal, and says whether it is now
/// in place. The handler may only touch atomics and ring bells.
pub fn handle_if_free(signal: c_int, handler: extern "C" fn(c_int)) -> bool {
    // SAFETY: all zeros is a valid `sigaction`, and the handler has the type that it takes.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, ptr::null(), &mut action);
        if action.sa_sigaction != libc::SIG_DFL {
            return action.sa_sigaction == handler as usize;
        }
        action.sa_sigaction = handler as usize;
        action.sa_flags = libc::SA_RESTART;
        libc::sigaction(signal, &action, ptr::null_mut()) == 0
    }
}

/// Sends a signal to a process.
pub fn send(pid: u32, signal: c_int) {
    // SAFETY: it only takes numbers.
    unsafe { libc::kill(pid as libc::pid_t, signal) };
}
