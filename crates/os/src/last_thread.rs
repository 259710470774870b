//! Keeps our threads from holding up a process whose `main` has left by `pthread_exit`.
//!
//! Such a process ends when glibc's count of threads reaches zero: the last thread then calls `exit`.
//! Our threads are taken out of that count, so the program's own last thread does so, as it would without
//! us. They cannot simply end instead, because the program's exit handlers still have calls to record.
//!
//! glibc exports the count, for debuggers, from version 2.34 on. [`exit_for_older_glibc`] serves the
//! versions before, and Android.

use crate::process::{in_forked_child, status_field};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};

/// How many of our threads are in glibc's count, because it could not be changed.
static COUNTED: AtomicU32 = AtomicU32::new(0);

/// glibc's count of threads. In a forked child, glibc resets it and we reset ours.
fn glibc_count() -> Option<&'static AtomicU32> {
    extern "C" fn reset() {
        COUNTED.store(0, SeqCst);
    }
    static COUNT: OnceLock<Option<&AtomicU32>> = OnceLock::new();
    *COUNT.get_or_init(|| {
        in_forked_child(reset);
        // SAFETY: `__nptl_nthreads` is an `unsigned int` that lasts as long as the process, and
        // glibc changes it only atomically.
        crate::symbol(c"__nptl_nthreads").map(|count| unsafe { AtomicU32::from_ptr(count.cast()) })
    })
}

/// Takes a thread that clprof has just started out of glibc's count.
pub(crate) fn thread_began() {
    match glibc_count() {
        Some(count) => count.fetch_sub(1, SeqCst),
        None => COUNTED.fetch_add(1, SeqCst),
    };
}

/// Puts the calling thread of clprof's back into glibc's count, because glibc lowers the count when
/// the thread ends.
pub(crate) fn thread_ends() {
    let Some(count) = glibc_count() else {
        COUNTED.fetch_sub(1, SeqCst);
        return;
    };
    // At zero the program is exiting, and the end of this thread would call `exit` a second time.
    while count.fetch_update(SeqCst, SeqCst, |count| (count > 0).then(|| count + 1)).is_err() {
        std::thread::park();
    }
}

/// Where our threads could not be taken out of glibc's count, calls `exit` as glibc would have, once
/// every thread of the program has ended. Anywhere else it does nothing.
pub fn exit_for_older_glibc() {
    let ours = COUNTED.load(SeqCst);
    // The kernel's count includes the main thread, which stays as a zombie.
    if ours > 0
        && status_field(3).is_some_and(|state| state == "Z")
        && status_field(20).and_then(|threads| threads.parse().ok()) == ours.checked_add(1)
        && COUNTED.load(SeqCst) == ours
    {
        if cfg!(target_os = "android") {
            // SAFETY: `_exit` has no preconditions. bionic runs no exit handler at this ending.
            unsafe { libc::_exit(0) };
        }
        std::process::exit(0);
    }
}
