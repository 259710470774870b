//! Ends the sampler when the process begins to exit.
//!
//! With the bare layer the writer outlives every library's exit handlers and destructors, and a call
//! into a vendor's library after those could crash the program. Such a process has one sampler.
//! `clprof` has one for each process that it records, but stops them all before it exits.

use crate::sampler::Request;
use std::ffi::c_void;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};
use std::sync::mpsc::Sender;
use std::time::{Duration, Instant};

/// How long exit waits for the last readings, or for a library that is still starting.
const LONGEST_WAIT: Duration = Duration::from_secs(2);

static IS_EXITING: AtomicBool = AtomicBool::new(false);
static SAMPLERS: AtomicU32 = AtomicU32::new(0);
/// Nobody waits for this lock, because a fork may have left it taken.
static LATEST: Mutex<Option<Sender<Request>>> = Mutex::new(None);

/// While this lives, exit waits for the sampler that holds it.
pub struct Guard(());

impl Guard {
    /// Exit will send [`Request::Stop`] to `requests`.
    pub fn new(requests: Sender<Request>) -> Self {
        // A forked child has none of its parent's samplers.
        extern "C" fn forget_samplers() {
            SAMPLERS.store(0, SeqCst);
        }
        SAMPLERS.fetch_add(1, SeqCst);
        if let Ok(mut latest) = LATEST.try_lock() {
            *latest = Some(requests);
        }
        clprof_os::process::in_forked_child(forget_samplers);
        let guard = Self(());
        guard.renew();
        guard
    }

    /// Registers the exit handler again. Handlers run in reverse order, so this must follow the loading
    /// of a library that may have registered its own.
    pub fn renew(&self) {
        clprof_os::process::at_exit(stop_sampler);
    }

    /// Whether the process has begun to exit, so that nothing new may be started.
    pub fn is_exiting(&self) -> bool {
        IS_EXITING.load(SeqCst)
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        SAMPLERS.fetch_sub(1, SeqCst);
    }
}

extern "C" fn stop_sampler(_: *mut c_void) {
    if IS_EXITING.swap(true, SeqCst) || SAMPLERS.load(SeqCst) == 0 {
        return;
    }
    let _uncancellable = clprof_os::thread::Uncancellable::begin();
    if let Ok(Some(requests)) = LATEST.try_lock().as_deref() {
        let _ = requests.send(Request::Stop);
    }
    let since = Instant::now();
    while SAMPLERS.load(SeqCst) > 0 && since.elapsed() < LONGEST_WAIT {
        std::thread::sleep(Duration::from_micros(200));
    }
}
