//! Keeps samplers out of a vendor's library once the process has begun to exit.
//!
//! With the bare layer the writer outlives every library's exit handlers and destructors, and a call
//! into a library after those could crash the program.

use std::ffi::c_void;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};
use std::time::{Duration, Instant};

/// How long exit waits for a call that is under way. Starting a library is the slowest.
const LONGEST_WAIT: Duration = Duration::from_secs(2);

static IS_EXITING: AtomicBool = AtomicBool::new(false);
static CALLERS: AtomicU32 = AtomicU32::new(0);

/// Registers the exit handler. Handlers run in reverse order, so this must be called again after
/// loading a library that may have registered its own.
pub fn watch() {
    extern "C" fn stop(_: *mut c_void) {
        if !IS_EXITING.swap(true, SeqCst) {
            let since = Instant::now();
            while CALLERS.load(SeqCst) > 0 && since.elapsed() < LONGEST_WAIT {
                std::thread::sleep(Duration::from_micros(200));
            }
        }
    }
    // A forked child has none of its parent's samplers.
    extern "C" fn forget_callers() {
        CALLERS.store(0, SeqCst);
    }
    clprof_os::process::in_forked_child(forget_callers);
    clprof_os::process::at_exit(stop);
}

/// Runs `call`, unless the process is exiting.
pub fn unless_exiting<T>(call: impl FnOnce() -> T) -> Option<T> {
    CALLERS.fetch_add(1, SeqCst);
    let result = (!IS_EXITING.load(SeqCst)).then(call);
    CALLERS.fetch_sub(1, SeqCst);
    result
}
