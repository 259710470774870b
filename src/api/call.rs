//! The path of every call: check its handles, run its hooks around the driver, and record it.

use super::plan::{Check, Word};
use super::{Arguments, arguments, raw};
use crate::session::{Session, Thread, guard};
use clprof_trace::api::Function;
use clprof_trace::api::constants::NULL_RESULT;
use clprof_trace::record::{self, Note, Record};
use opencl_sys::{CL_SUCCESS, cl_event, cl_int};
use std::cell::Cell;

const LINK: Function = Function::of_row("clLinkProgram");
const SVM_ALLOC: Function = Function::of_row("clSVMAlloc");

/// A call in progress.
pub struct Call {
    pub session: &'static Session,
    pub thread: &'static Thread,
    pub function: Function,
    /// A place for an event that the program did not ask for.
    pub event: Cell<cl_event>,
    recorded: Cell<bool>,
    timed: Cell<bool>,
    start: Cell<u64>,
    end: Cell<u64>,
    status: Cell<cl_int>,
}

impl Call {
    /// Whether the call will be a slice.
    pub fn is_recorded(&self) -> bool {
        self.recorded.get()
    }

    /// In `before`: leaves the call out of the trace.
    pub fn hide(&self) {
        self.recorded.set(false);
    }

    /// In `before`: takes the call's start and end even if it is not recorded.
    pub fn time(&self) {
        self.timed.set(true);
    }

    pub fn start(&self) -> u64 {
        self.start.get()
    }

    /// In `after`: when the driver returned, if the call was timed, or else now.
    #[inline]
    pub fn end(&self) -> u64 {
        if self.end.get() == 0 { self.thread.now() } else { self.end.get() }
    }

    /// In `after`: the error code.
    pub fn status(&self) -> cl_int {
        self.status.get()
    }

    pub fn succeeded(&self) -> bool {
        self.status() == CL_SUCCESS
    }

    /// In `after`: adds arguments to the call's slice.
    pub fn add_details(&self, details: impl FnOnce() -> Vec<(String, Vec<u8>)>) {
        if self.is_recorded() {
            self.thread.note(&Note::CallDetails { call_start: self.start(), details: details() });
        }
    }

    #[inline(always)]
    fn check(&self, check: Option<Check>, words: &[u64]) -> bool {
        let Some(Check { argument, length, kind }) = check else { return true };
        let is_good = |handle: usize| self.session.objects.check(self, handle, kind);
        match length {
            None => is_good(words[argument] as usize),
            Some(length) => {
                let list = std::ptr::with_exposed_provenance(words[argument] as usize);
                // SAFETY: the driver is about to read the list too, and it also stops at the first
                // bad handle, of this list or of an argument before it.
                unsafe { raw::items(list, words[length] as u32) }.all(is_good)
            }
        }
    }
}

/// The error code of a call that the driver has answered. Its `errcode_ret` must not have been null.
#[inline(always)]
pub fn status_of<A: Arguments>(mut arguments: A, result: A::Result) -> cl_int {
    match arguments.error_out() {
        _ if A::Result::IS_STATUS => result.word() as cl_int,
        // SAFETY: it is ours, or the program's that the driver has just written.
        Some(error) if result.word() == 0 || A::FUNCTION == LINK => unsafe { **error },
        None if result.word() == 0 && A::FUNCTION == SVM_ALLOC => NULL_RESULT,
        _ => CL_SUCCESS,
    }
}

/// The next layer's function, as a hook may call it.
pub struct Driver<F>(F);

impl<F> Driver<F> {
    #[inline(always)]
    pub fn call<A: Arguments>(&self, arguments: A) -> A::Result
    where
        F: Fn(A) -> A::Result,
    {
        self.0(arguments)
    }
}

#[inline(always)]
pub fn intercept<A: Arguments, S, F: Fn(A) -> A::Result>(
    given: A,
    driver: F,
    before: impl FnOnce(&mut A, &Call) -> S,
    forward: impl FnOnce(A, &Call, &mut S, &Driver<F>) -> A::Result,
    after: impl FnOnce(&A, &Call, S, A::Result),
) -> A::Result {
    let Some(thread) = Thread::current() else { return driver(given) };
    let session = thread.session;
    let call = &Call {
        session,
        thread,
        function: A::FUNCTION,
        event: Cell::new(std::ptr::null_mut()),
        recorded: Cell::new(session.records_call(A::FUNCTION)),
        timed: Cell::new(false),
        start: Cell::new(0),
        end: Cell::new(0),
        status: Cell::new(CL_SUCCESS),
    };
    let (mut arguments, own_error) = (given, Cell::new(CL_SUCCESS));
    if let Some(error) = arguments.error_out().filter(|error| error.is_null()) {
        *error = own_error.as_ptr();
    }
    let prepared = guard(|| {
        let ([a, b, c, d], words) = (A::PLAN.checks, &given.words());
        let _ = call.check(a, words)
            && call.check(b, words)
            && call.check(c, words)
            && call.check(d, words);
        let details = (session.options.call_args && call.is_recorded())
            .then(|| arguments::handles(call, words));
        (before(&mut arguments, call), details)
    });
    let Some((mut state, details)) = prepared else { return driver(given) };

    let (recorded, timed) = (call.is_recorded(), call.is_recorded() || call.timed.get());
    if timed {
        call.start.set(thread.now());
    }
    let outer =
        recorded.then(|| thread.ring.show_call((A::FUNCTION.index() as u64 + 1, call.start())));
    let result = forward(arguments, call, &mut state, &Driver(driver));
    if timed {
        call.end.set(thread.now());
    }

    call.status.set(status_of(arguments, result));
    guard(|| {
        after(&arguments, call, state, result);
        if let Some(handles) = details {
            call.add_details(|| arguments::describe(call, &given.words(), handles, result));
        }
        if let Some(outer) = outer {
            let function = A::FUNCTION.index() as u32;
            let record = record::Call { start: call.start(), function, status: call.status() };
            thread.ring.push_independent(record::Call::KIND, call.end.get(), record.words());
            thread.ring.show_call(outer);
        }
    });
    result
}
