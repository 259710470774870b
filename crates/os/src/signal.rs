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

    /// Applies the set to this thread's mask as `how` says, and returns the previous mask.
    pub fn mask(&self, how: c_int) -> Self {
        let mut before = Self::of([]);
        // SAFETY: `pthread_sigmask` reads one initialised set and writes another.
        unsafe { libc::pthread_sigmask(how, &self.0, &mut before.0) };
        before
    }

    /// Takes a pending signal of the set, waiting for `timeout` at most.
    pub fn take(&self, timeout: std::time::Duration) -> Option<libc::siginfo_t> {
        let mut info = MaybeUninit::uninit();
        // SAFETY: `sigtimedwait` is given references to live values, and `info` is read only if the
        // call has filled it in.
        unsafe {
            let signal = libc::sigtimedwait(&self.0, info.as_mut_ptr(), &crate::timespec(timeout));
            (signal > 0).then(|| info.assume_init())
        }
    }

    fn pending() -> Self {
        let mut pending = Self::of([]);
        // SAFETY: `sigpending` writes one set to `pending`.
        unsafe { libc::sigpending(&mut pending.0) };
        pending
    }

    fn has(&self, signal: c_int) -> bool {
        // SAFETY: `sigismember` only reads the set, which is initialised.
        unsafe { libc::sigismember(&self.0, signal) == 1 }
    }
}

/// Runs `write` so that a closed pipe or a limit on file size is an error, and not a signal that
/// ends the program.
pub fn without_write_signals<T>(write: impl FnOnce() -> T) -> T {
    const SIGNALS: [c_int; 2] = [libc::SIGPIPE, libc::SIGXFSZ];
    let _uncancellable = Uncancellable::begin();
    let mask = Set::of(SIGNALS).mask(libc::SIG_BLOCK);
    let already_pending = Set::pending();
    let result = write();
    let caused_by_write =
        Set::of(SIGNALS.into_iter().filter(|&signal| !already_pending.has(signal)));
    while caused_by_write.take(std::time::Duration::ZERO).is_some() {}
    mask.mask(libc::SIG_SETMASK);
    result
}

/// Installs `handler` unless the program handles or ignores the signal, and returns whether
/// `handler` is now in place. It must be async-signal-safe, so it may only use atomics and
/// [`Notifier`](crate::sync::Notifier)s.
pub fn handle_if_free(signal: c_int, handler: extern "C" fn(c_int)) -> bool {
    // SAFETY: all zeros is a valid `sigaction` struct, and without `SA_SIGINFO` a handler has the
    // type of `handler`.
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

/// Whether this process ignores a signal, as it does `SIGHUP` under `nohup`.
pub fn is_ignored(signal: c_int) -> bool {
    // SAFETY: all zeros is a valid `sigaction` struct, and a null action changes nothing.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, ptr::null(), &mut action);
        action.sa_sigaction == libc::SIG_IGN
    }
}

/// Sends a signal to a process.
pub fn send(pid: u32, signal: c_int) {
    // SAFETY: `kill` takes no pointer.
    unsafe { libc::kill(pid as libc::pid_t, signal) };
}
