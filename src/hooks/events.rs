//! Events: user events, callbacks, and queries that must not show our part in them.

use super::{hooks, lifetimes, queues, waits};
use crate::api::driver::{Handle, Query};
use crate::api::{self, Call, raw};
use crate::device::without_our_reference;
use crate::objects::{New, Object};
use crate::session::{Thread, guard};
use clprof_format::schema::ObjectType::{self, Event};
use clprof_spool::record::{Created, Note};
use opencl_sys::*;
use std::ffi::c_void;
use std::mem::transmute;

impl api::clCreateUserEvent {
    pub fn after(&self, call: &Call, (): (), event: cl_event) {
        if call.succeeded() {
            let objects = &call.session.objects;
            let new =
                New { flags: Created::USER_EVENT, ..objects.describe(Event, event, self.context) };
            objects.create(call, new);
            call.session.counters.as_ref().inspect(|it| it.user_event(new.key.id(), false));
        }
    }
}

impl api::clSetUserEventStatus {
    /// A callback may release the event before the call returns.
    pub fn before(&mut self, call: &Call) -> Option<u64> {
        call.session.objects.get(self.event.addr(), Event).map(|event| event.key().id())
    }

    pub fn after(&self, call: &Call, event: Option<u64>, _: cl_int) {
        if let Some(event) = event.filter(|_| call.succeeded()) {
            call.thread.note(&Note::UserEvent { event, status: self.execution_status });
            call.session.counters.as_ref().inspect(|it| it.user_event(event, true));
        }
    }
}

impl api::clGetEventInfo {
    pub fn forward(self, call: &Call, (): &mut (), driver: impl Fn(Self) -> cl_int) -> cl_int {
        let event = (self.param_name == CL_EVENT_REFERENCE_COUNT)
            .then(|| call.session.objects.get(self.event.addr(), Event));
        let Some(event) = event.flatten() else { return driver(self) };
        let (status, includes_ours) = without_our_reference(event, || driver(self));
        if status == CL_SUCCESS && includes_ours {
            // SAFETY: the driver has written the count there.
            unsafe {
                raw::amend(self.param_value.cast::<cl_uint>(), |count| count.saturating_sub(1))
            };
        }
        status
    }

    pub fn after(&self, call: &Call, (): (), _: cl_int) {
        // SAFETY: each arm reads what the driver has written for that query.
        unsafe {
            match self.param_name {
                _ if !call.succeeded() => {}
                CL_EVENT_CONTEXT => lifetimes::lend(call, self.param_value, ObjectType::Context),
                CL_EVENT_COMMAND_QUEUE => {
                    lifetimes::lend(call, self.param_value, ObjectType::Queue)
                }
                CL_EVENT_COMMAND_EXECUTION_STATUS
                    if raw::read(self.param_value.cast::<cl_int>())
                        .is_some_and(|status| status <= CL_COMPLETE) =>
                {
                    waits::ended(call, self.event);
                }
                _ => {}
            }
        }
    }
}

impl api::clGetEventProfilingInfo {
    /// Whether the program's queue would have had no profiling.
    pub fn before(&mut self, call: &Call) -> bool {
        let known = call.session.objects.get(self.event.addr(), Event);
        if known.is_none_or(|event| event.is(Object::FOREIGN))
            && call.session.objects.expects_foreign()
            && !self.event.is_null()
        {
            // SAFETY: the program says that it is an event, and is about to pass it to the driver.
            let queue = unsafe { Handle::new(self.event) }
                .related(Query::Event, CL_EVENT_COMMAND_QUEUE)
                .pop();
            return queue.is_some_and(|queue| {
                queues::forced(call, queue.address(), ObjectType::Queue).is_some()
            });
        }
        queues::forced(call, self.event.addr(), Event).is_some()
    }

    pub fn forward(
        self,
        _: &Call,
        is_hidden: &mut bool,
        driver: impl Fn(Self) -> cl_int,
    ) -> cl_int {
        if *is_hidden { CL_PROFILING_INFO_NOT_AVAILABLE } else { driver(self) }
    }

    pub fn after(&self, call: &Call, _: bool, _: cl_int) {
        if call.succeeded() && self.param_name == CL_PROFILING_COMMAND_END {
            waits::ended(call, self.event);
        }
    }
}

/// A callback's type, as OpenCL has it and as C++ programs use it.
type Notify = unsafe extern "C" fn(cl_event, cl_int, *mut c_void);
type Throwing = unsafe extern "C-unwind" fn(cl_event, cl_int, *mut c_void);

/// A callback of the program. The event lives until it has run, so it may use the handle even if
/// the program has released it.
pub struct Callback {
    function: Throwing,
    data: *mut c_void,
    event: &'static Object,
    /// The process that holds the event.
    session: &'static crate::session::Session,
}

impl Callback {
    unsafe extern "C-unwind" fn run(event: cl_event, status: cl_int, callback: *mut c_void) {
        // SAFETY: it is the box made in `before`, and a driver calls back at most once.
        let callback = *unsafe { Box::from_raw(callback.cast::<Self>()) };
        // The program may exit as soon as it hears of this.
        callback.session.collector.wake();
        // SAFETY: this is the call that the program asked for.
        unsafe { (callback.function)(event, status, callback.data) };
        guard(|| callback.let_go());
    }

    fn let_go(self) {
        if let Some(thread) =
            Thread::current().filter(|thread| std::ptr::eq(thread.session, self.session))
        {
            self.session.objects.let_go(thread, self.event);
        }
    }
}

impl api::clSetEventCallback {
    pub fn before(&mut self, call: &Call) -> Option<*mut Callback> {
        // SAFETY: the two types are called alike, and the driver, which is not Rust, knows no difference.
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
            session: call.session,
        }));
        self.pfn_notify = Some(ours);
        self.user_data = callback.cast();
        Some(callback)
    }

    pub fn after(&self, call: &Call, callback: Option<*mut Callback>, _: cl_int) {
        if let Some(callback) = callback.filter(|_| !call.succeeded()) {
            // SAFETY: the driver has refused it, so the box is still ours.
            unsafe { Box::from_raw(callback) }.let_go();
        }
    }
}

hooks! { clCreateEventFromGLsyncKHR, clCreateEventFromEGLSyncKHR => {
    pub fn after(&self, call: &Call, (): (), event: cl_event) {
        lifetimes::create(call, Event, event, self.context);
    }
}}
