//! Builds that the program has given a callback. Their call may succeed at once and leave the work to
//! another thread, so only the callback tells how long that took and whether it failed.

use super::builds::{Building, Link};
use crate::driver::{Handle, kind};
use crate::state::{Call, Session, Thread, guard, lock};
use clprof_api::Function;
use clprof_api::constants::error_name;
use clprof_format::schema::AsyncBuild;
use clprof_options::Domain;
use clprof_os::clock::now_ns;
use clprof_spool::record::Note;
use opencl_sys::{cl_int, cl_program};
use std::ffi::c_void;
use std::mem::transmute;
use std::sync::Mutex;

/// A callback's type as OpenCL declares it.
type Notify = unsafe extern "C" fn(cl_program, *mut c_void);
/// The type of a callback that may throw, as those of C++ programs can.
type Throwing = unsafe extern "C-unwind" fn(cl_program, *mut c_void);

/// The program's callback, which the driver reaches through the layer's. It is never freed, because
/// drivers differ in whether they call back after an error. That costs about 100 bytes a build.
pub struct Callback {
    function: Throwing,
    data: *mut c_void,
    /// The session that made the call. A forked child has another.
    session: &'static Session,
    call: Function,
    /// The error code that stands for a failure of this kind of build.
    failure: cl_int,
    /// `None` once there is nothing more to record.
    progress: Mutex<Option<Box<Progress>>>,
}

#[derive(Default)]
struct Progress {
    /// A link whose program the layer has not seen yet.
    link: Option<Link>,
    /// The link's build, if the callback came first and has added the program.
    linked: Option<Building>,
    /// Set if the call has returned before the callback came.
    returned: Option<Returned>,
    /// Set if the callback came before the call returned, and the build has failed.
    failure_log: Option<String>,
    has_called_back: bool,
}

struct Returned {
    program: u64,
    ns: u64,
}

impl Callback {
    /// Puts the layer's callback in the place of the program's, if the program has one.
    pub fn insert(
        call: &Call,
        notify: &mut Option<Notify>,
        data: &mut *mut c_void,
        failure: cl_int,
    ) -> Option<&'static Self> {
        // SAFETY: `extern "C"` and `extern "C-unwind"` have the same calling convention, and the
        // driver is not Rust code, so it does not distinguish them.
        let (function, ours) = unsafe {
            (transmute::<Notify, Throwing>((*notify)?), transmute::<Throwing, Notify>(Self::run))
        };
        let (session, progress) = (call.session, Mutex::new(Some(Box::default())));
        let callback =
            Self { function, data: *data, session, call: call.function, failure, progress };
        let callback = &*Box::leak(Box::new(callback));
        (*notify, *data) = (Some(ours), std::ptr::from_ref(callback).cast_mut().cast());
        Some(callback)
    }

    /// Lets the callback add the linked program if it runs before the call returns, because the
    /// program's callback may already use the program.
    pub fn expect_link(&self, link: Link) {
        lock(&self.progress).get_or_insert_default().link = Some(link);
    }

    /// Adds the linked program unless the callback has, and gives its build.
    pub fn linked(&self, call: &Call, program: cl_program) -> Option<Building> {
        let mut progress = lock(&self.progress);
        let progress = progress.as_mut()?;
        progress.linked.take().or_else(|| progress.link.take()?.add_program(call, program))
    }

    /// The call that started the build of this program has returned.
    pub fn call_returned(&self, call: &Call, program: Option<u64>) {
        let mut place = lock(&self.progress);
        // A call that fails has its error in its own slice, so nothing more is recorded.
        let (Some(mut progress), Some(program), true) = (place.take(), program, call.succeeded())
        else {
            return;
        };
        if !progress.has_called_back {
            progress.returned = Some(Returned { program, ns: now_ns() });
            *place = Some(progress);
        } else if progress.failure_log.is_some() {
            self.record(call.thread, program, 0, progress.failure_log);
        }
    }

    unsafe extern "C-unwind" fn run(program: cl_program, callback: *mut c_void) {
        // SAFETY: `callback` is the pointer that `insert` gave the driver, and a `Callback` is
        // never freed.
        let callback = unsafe { &*callback.cast::<Self>() };
        let thread = Thread::current().filter(|it| std::ptr::eq(it.session, callback.session));
        if let Some(thread) = thread.filter(|_| !program.is_null()) {
            // SAFETY: the driver keeps the program alive for the callback.
            guard(|| callback.build_ended(thread, unsafe { Handle::new(program) }));
        }
        // SAFETY: the program's own callback is called with the arguments that the driver would
        // have passed.
        unsafe { (callback.function)(program, callback.data) };
    }

    fn build_ended(&self, thread: &'static Thread, program: Handle<kind::Program>) {
        let ended = now_ns();
        let failure_log = program.has_failed_build().then(|| program.build_log());
        let mut place = lock(&self.progress);
        let Some(progress) = place.as_mut() else { return };
        if let Some(Returned { program, ns }) = progress.returned {
            *place = None;
            return self.record(thread, program, ended.saturating_sub(ns), failure_log);
        }
        (progress.has_called_back, progress.failure_log) = (true, failure_log);
        if let Some(link) = progress.link.take() {
            progress.linked = link.add_program(&Call::new(thread, self.call), program.raw());
        }
    }

    fn record(&self, thread: &Thread, program: u64, duration_ns: u64, failure_log: Option<String>) {
        thread.define(&Note::AsyncBuild(AsyncBuild {
            program,
            call: self.call.name().to_owned(),
            duration_ns,
            error: failure_log.is_some().then(|| error_name(self.failure)),
            // A log quotes the source, so it is recorded only if sources are.
            log: failure_log.filter(|_| self.session.options_now().records(Domain::Programs)),
        }));
    }
}
