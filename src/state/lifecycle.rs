//! Signals, forks and the two steps of an exit.
//!
//! Events must be read before a driver's exit handlers shut it down, but the trace must stay open
//! until the program's own exit handlers have released their objects. So one handler runs as early
//! as can be arranged, and one as late. The layer specification forbids `atexit` because a loader
//! may unload a layer, but this library is never unloaded.

use super::session::CURRENT;
use super::{Session, Thread, guard};
use clprof_os::file::say;
use clprof_os::{process, signal};
use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// Installs the handlers that a forked child inherits, and so must not install again.
pub(super) fn install_once() {
    static INSTALLED: AtomicBool = AtomicBool::new(false);
    if !INSTALLED.swap(true, Relaxed) {
        // The layer has its own copy of `std`, so a Rust program's hook stays as it is.
        std::panic::set_hook(Box::new(|panic| {
            static SAID: AtomicBool = AtomicBool::new(false);
            if !SAID.swap(true, Relaxed) {
                say(&format!("internal error; the program runs on: {panic}"));
            }
        }));
        process::in_forked_child(in_forked_child);
        #[cfg(target_os = "android")]
        clprof_os::android::after_exit_handlers(last_of_all);
    }
}

pub(super) fn begin(session: &'static Session) {
    if let Some(toggle) = session.options.toggle_signal
        && !signal::handle_if_free(toggle, on_toggle_signal)
    {
        say(&format!(
            "the program handles or ignores signal {toggle}, so it cannot toggle recording"
        ));
    }
    session.observers.iter().for_each(|observer| observer.session_began(session));
    read_events_early_at_exit();
    if let Err(error) =
        clprof_os::thread::spawn("clprof-collect", || session.collector.run(session))
    {
        say(&format!(
            "cannot start a thread, so commands are read only when the program waits: {error}"
        ));
    }
}

/// Registers an exit handler that reads the last events. Exit handlers run in reverse order of
/// registration, and drivers keep registering theirs as they start up. This is therefore called
/// several times, so that the latest copy runs before them.
pub fn read_events_early_at_exit() {
    extern "C" fn early(_: *mut c_void) {
        guard(|| {
            driver_is_leaving();
            // A later handler may end the process, as LeakSanitizer's does when it finds something.
            let own_writer = Session::existing().filter(|session| session.writer.is_some());
            own_writer.inspect(|session| session.spool.control().flush_now());
        });
    }
    process::at_exit(early);
}

/// A loader has initialised the layer, so the layer may call the driver again.
pub fn loader_arrived() {
    Session::existing().inspect(|session| session.collector.resume());
}

/// Reads the events that have ended, and keeps the collector out of the driver from now on.
pub fn driver_is_leaving() {
    let Some(session) = Session::existing() else { return };
    session.collector.stop();
    session.observers.iter().for_each(|observer| observer.driver_is_leaving());
}

/// The dynamic linker runs this after every ordinary exit handler. Android's does not.
#[cfg(not(target_os = "android"))]
#[used]
#[unsafe(link_section = ".fini_array")]
static FINALISE: extern "C" fn() = {
    extern "C" fn finalise() {
        // Other libraries may be finalised after this one, and release objects then.
        process::at_exit(last_of_all);
    }
    finalise
};

extern "C" fn last_of_all(_: *mut c_void) {
    let Some(session) = Session::existing() else { return };
    guard(|| {
        session.send_pending();
        session.unsent.give_up(session.spool.control());
        session.spool.control().announce_exit();
        session.writer.as_ref().inspect(|writer| writer.finish());
    });
}

extern "C" fn in_forked_child() {
    CURRENT.set(None);
    Thread::forget();
}

extern "C" fn on_toggle_signal(_: c_int) {
    if let Some(session) = Session::existing() {
        session.window.toggle();
        session.collector.wake();
    }
}
