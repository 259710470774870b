//! The functions behind `include/clprof.h`.

use crate::driver::raw;
use crate::state::{Object, Thread, guard, own_trace_file};
use clprof_format::schema::ObjectName;
use clprof_options::Domain;
use clprof_spool::record::Note;
use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

/// How long a flush waits for a writer whose disk does not answer.
const LONGEST_FLUSH: Duration = Duration::from_secs(30);

/// The function `clprofNAME`, or null.
pub fn find(name: &[u8]) -> *const c_void {
    match name {
        b"Mark" => mark as _,
        b"RangePush" => range_push as _,
        b"RangePop" => range_pop as _,
        b"RangeStart" => range_start as _,
        b"RangeStop" => range_stop as _,
        b"NameObject" => name_object as _,
        b"Pause" => pause as _,
        b"Resume" => resume as _,
        b"Flush" => flush as _,
        // These serve the Python package, and are not in the header.
        b"Submit" => submit as _,
        b"TraceFile" => trace_file as _,
        _ => std::ptr::null(),
    }
}

fn on_thread<T: Default>(work: impl FnOnce(&Thread) -> T) -> T {
    Thread::current().and_then(|thread| guard(|| work(thread))).unwrap_or_default()
}

/// Ranges are followed while recording is paused too, so that the right ones are open when it resumes.
fn in_user_domain<T: Default>(work: impl FnOnce(&Thread) -> T) -> T {
    on_thread(|thread| {
        if thread.session.options.records(Domain::User) { work(thread) } else { T::default() }
    })
}

/// # Safety
/// `name` must be null or terminated.
unsafe fn text(name: *const c_char) -> String {
    // SAFETY: the caller guarantees that `name` is null or a C string.
    String::from_utf8_lossy(unsafe { raw::text(name) }).into_owned()
}

/// # Safety
/// As for [`text`].
unsafe fn begin(name: *const c_char, nested: bool) -> u64 {
    in_user_domain(|thread| {
        let range = thread.session.next_range.fetch_add(1, Relaxed);
        // SAFETY: the caller guarantees that `name` is null or a C string.
        let note = Note::RangeBegin { range, name: unsafe { text(name) }, nested };
        if nested {
            thread.define_own(&note)
        } else {
            thread.define(&note)
        }
        range
    })
}

unsafe extern "C" fn mark(name: *const c_char) {
    on_thread(|thread| {
        // SAFETY: `clprof.h` requires the program to pass a C string as `name`.
        let name = unsafe { text(name) };
        thread.session.records(Domain::User) && thread.note(&Note::Mark(name))
    });
}

unsafe extern "C" fn range_push(name: *const c_char) {
    // SAFETY: `clprof.h` requires the program to pass a C string as `name`.
    unsafe { begin(name, true) };
}

extern "C" fn range_pop() {
    in_user_domain(|thread| thread.define_own(&Note::RangeEnd(None)));
}

unsafe extern "C" fn range_start(name: *const c_char) -> u64 {
    // SAFETY: `clprof.h` requires the program to pass a C string as `name`.
    unsafe { begin(name, false) }
}

extern "C" fn range_stop(range: u64) {
    if range != 0 {
        in_user_domain(|thread| thread.define(&Note::RangeEnd(Some(range))));
    }
}

unsafe extern "C" fn name_object(handle: *mut c_void, name: *const c_char) {
    on_thread(|thread| {
        let (session, address) = (thread.session, handle.addr());
        // A pointer may point anywhere into an SVM or USM allocation.
        let key = session.objects.live(address).map(Object::key);
        let key = key.or_else(|| Some(session.addresses.allocation(address)?.key))?;
        // SAFETY: `clprof.h` requires the program to pass a C string as `name`.
        let name = unsafe { text(name) };
        if let Some(kernel) = thread.session.objects.kernel(handle.addr()) {
            thread.session.kernels.set_label(kernel, &name);
        }
        thread.define(&Note::Name(ObjectName { r#type: key.kind(), id: key.id(), name }));
        Some(())
    });
}

fn set_paused(paused: bool) {
    on_thread(|thread| {
        thread.session.window.set_paused(paused);
        thread.session.window.announce(thread);
    });
}

extern "C" fn pause() {
    set_paused(true);
}

extern "C" fn resume() {
    set_paused(false);
}

/// Puts the calls so far, and every command that has ended, in the trace. Returns 1 if that is done.
extern "C" fn flush() -> c_int {
    on_thread(|thread| {
        let is_read = thread.session.collector.record_ended();
        thread.resend();
        (thread.session.spool.control().flush_within(LONGEST_FLUSH) && is_read).into()
    })
}

/// One step of a wait for the commands that were enqueued before the first step, which is given 0.
/// Returns 0 once they have all been recorded, and otherwise the argument for the next step.
extern "C" fn submit(below: u64) -> u64 {
    on_thread(|thread| {
        let below = if below == 0 { thread.session.objects.next_command() } else { below };
        if thread.session.collector.submit(thread, below) { below } else { 0 }
    })
}

/// The path of the trace that this process writes by itself, or null.
extern "C" fn trace_file() -> *const c_char {
    on_thread(|_| own_trace_file()).map_or(std::ptr::null(), CStr::as_ptr)
}
