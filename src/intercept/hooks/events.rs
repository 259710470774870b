//! Events: user events, callbacks, and queries that must not show what the layer has changed.

use super::{hooks, lifetimes, queues, waits};
use crate::driver::{Handle, kind, raw};
use crate::intercept as api;
use crate::state::{Call, NewObject, Object, Session, Thread, guard};
use clprof_format::schema::ObjectType::{self, Event};
use clprof_spool::record::{Created, Note};
use opencl_sys::*;
use std::ffi::c_void;
use std::mem::transmute;

impl api::clCreateUserEvent {
    pub unsafe fn after(&self, call: &Call, (): (), event: cl_event) {
        if call.succeeded() {
            let objects = &call.session.objects;
            let new = objects.describe(Event, event.addr(), self.context.addr());
            objects.create(call, NewObject { flags: Created::USER_EVENT, ..new });
            call.session.observers.iter().for_each(|it| it.user_event(new.key.id(), false));
        }
    }
}

impl api::clSetUserEventStatus {
    /// Gives the event's id now, because a callback may release the event before the call returns.
    pub unsafe fn before(&mut self, call: &Call) -> Option<u64> {
        call.time();
        call.session.objects.get(self.event.addr(), Event).map(|event| event.key().id())
    }

    pub unsafe fn after(&self, call: &Call, event: Option<u64>, _: cl_int) {
        if let Some(event) = event.filter(|_| call.succeeded()) {
            // The time is the call's start, because the commands that waited can start during the call.
            let note = Note::UserEvent { event, status: self.execution_status };
            call.thread.define_at(call.start(), &note);
            call.session.observers.iter().for_each(|it| it.user_event(event, true));
        }
    }
}

impl api::clGetEventInfo {
    pub unsafe fn forward(
        self,
        call: &Call,
        (): &mut (),
        driver: impl Fn(Self) -> cl_int,
    ) -> cl_int {
        let event = (self.param_name == CL_EVENT_REFERENCE_COUNT)
            .then(|| call.session.objects.get(self.event.addr(), Event));
        let Some(event) = event.flatten() else { return driver(self) };
        let (status, includes_ours) = event.layer_reference.during(|| driver(self));
        if status == CL_SUCCESS && includes_ours {
            // SAFETY: the driver has written the reference count, a `cl_uint`, to `param_value`
            // unless that is null.
            unsafe {
                raw::amend(self.param_value.cast::<cl_uint>(), |count| count.saturating_sub(1))
            };
        }
        status
    }

    pub unsafe fn after(&self, call: &Call, (): (), _: cl_int) {
        // SAFETY: each arm reads what the driver has written for that query.
        unsafe {
            match self.param_name {
                _ if !call.succeeded() => {}
                CL_EVENT_CONTEXT => lifetimes::lend(call, self.param_value, ObjectType::Context),
                CL_EVENT_COMMAND_QUEUE => {
                    lifetimes::lend(call, self.param_value, ObjectType::Queue)
                }
                CL_EVENT_COMMAND_EXECUTION_STATUS => {
                    if let Some(status @ ..=CL_COMPLETE) = raw::read(self.param_value.cast()) {
                        waits::read_ended(call, [self.event].into_iter(), status == CL_COMPLETE);
                    }
                }
                _ => {}
            }
        }
    }
}

impl api::clGetEventProfilingInfo {
    /// Says whether the event's queue has profiling on only for the layer's sake.
    pub unsafe fn before(&mut self, call: &Call) -> bool {
        let known = call.session.objects.get(self.event.addr(), Event);
        if known.is_none_or(|event| event.is(Object::FOREIGN))
            && call.session.objects.expects_foreign()
            && !self.event.is_null()
        {
            // SAFETY: the program is about to pass `self.event` to the driver as an event, so it
            // must be a live one.
            let queue = unsafe { Handle::<kind::Event>::new(self.event) }.queue();
            return queue.is_some_and(|queue| {
                queues::forced(call, queue.address(), ObjectType::Queue).is_some()
            });
        }
        queues::forced(call, self.event.addr(), Event).is_some()
    }

    pub unsafe fn forward(
        self,
        _: &Call,
        is_hidden: &mut bool,
        driver: impl Fn(Self) -> cl_int,
    ) -> cl_int {
        if *is_hidden { CL_PROFILING_INFO_NOT_AVAILABLE } else { driver(self) }
    }

    pub unsafe fn after(&self, call: &Call, _: bool, _: cl_int) {
        if call.succeeded() && self.param_name == CL_PROFILING_COMMAND_END {
            waits::read_ended(call, [self.event].into_iter(), true);
        }
    }
}

/// A callback's type as OpenCL declares it.
type Notify = unsafe extern "C" fn(cl_event, cl_int, *mut c_void);
/// The type of a callback that may throw, as those of C++ programs can.
type Throwing = unsafe extern "C-unwind" fn(cl_event, cl_int, *mut c_void);

/// A callback of the program. The event lives until it has run, so it may use the handle even if
/// the program has released it.
pub struct Callback {
    function: Throwing,
    data: *mut c_void,
    event: &'static Object,
    /// Whether the callback is for the command's end, and not for an earlier state.
    is_for_end: bool,
    /// The session that holds the event. A forked child has another.
    session: &'static Session,
}

impl Callback {
    unsafe extern "C-unwind" fn run(event: cl_event, status: cl_int, callback: *mut c_void) {
        // SAFETY: `callback` comes from the `Box::into_raw` in `before`, and a driver calls back at
        // most once.
        let callback = *unsafe { Box::from_raw(callback.cast::<Self>()) };
        if callback.is_for_end && status == CL_COMPLETE {
            callback.event.queue.get().inspect(|it| it.note_called_back(callback.event.position()));
        }
        if !callback.session.window.is_on_standby() {
            callback.session.collector.note_callback();
        }
        // SAFETY: the program's own callback is called with the arguments that the driver would
        // have passed.
        unsafe { (callback.function)(event, status, callback.data) };
        guard(|| callback.drop_hold());
    }

    fn drop_hold(self) {
        if let Some(thread) =
            Thread::current().filter(|thread| std::ptr::eq(thread.session, self.session))
        {
            self.session.objects.drop_hold(thread, self.event);
        }
    }
}

impl api::clSetEventCallback {
    pub unsafe fn before(&mut self, call: &Call) -> Option<*mut Callback> {
        // SAFETY: `extern "C"` and `extern "C-unwind"` have the same calling convention, and the
        // driver is not Rust code, so it does not distinguish them.
        let (function, ours) = unsafe {
            (
                transmute::<Notify, Throwing>(self.pfn_notify?),
                transmute::<Throwing, Notify>(Callback::run),
            )
        };
        let event =
            call.session.objects.get(self.event.addr(), Event).filter(|event| event.add_hold())?;
        event.mark(Object::LENT);
        let callback = Box::into_raw(Box::new(Callback {
            function,
            data: self.user_data,
            event,
            is_for_end: self.command_exec_callback_type == CL_COMPLETE,
            session: call.session,
        }));
        self.pfn_notify = Some(ours);
        self.user_data = callback.cast();
        Some(callback)
    }

    pub unsafe fn after(&self, call: &Call, callback: Option<*mut Callback>, _: cl_int) {
        if let Some(callback) = callback.filter(|_| !call.succeeded()) {
            // SAFETY: the driver has refused the callback and will never call it, so nothing else
            // owns the box.
            unsafe { Box::from_raw(callback) }.drop_hold();
        }
    }
}

hooks! { clCreateEventFromGLsyncKHR, clCreateEventFromEGLSyncKHR => {
    pub unsafe fn after(&self, call: &Call, (): (), event: cl_event) {
        lifetimes::create(call, Event, event, self.context);
    }
}}
