//! The path of every call: check its handles, run its hooks around the driver, and record it.

use super::arguments::{Logged, Returned};
use super::plan::{Check, Plan, Word};
use super::{Arguments, raw};
use crate::session::{Session, Thread, guard};
use clprof_api::Function;
use clprof_api::constants::NULL_RESULT;
use clprof_spool::record::{self, Note, Record};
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
    /// The call that this one is inside, by way of a callback.
    outer: Cell<(u64, u64)>,
    logged: Cell<Option<Box<Logged>>>,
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
}

/// The steps of every wrapper. All but those of the most frequent functions share one copy of each.
impl Call {
    #[inline(never)]
    fn inspect_shared(&self, plan: &Plan, words: &[u64]) {
        self.inspect(plan, words);
    }

    #[inline(never)]
    fn begin_shared(&self) {
        self.begin();
    }

    #[inline(never)]
    fn record_shared(&self, result: Returned) {
        self.record(result);
    }

    #[inline(always)]
    fn check(&self, check: Option<Check>, words: &[u64]) -> bool {
        let Some(Check { argument, length, kind }) = check else { return true };
        let is_good = |handle: usize| self.session.objects.check(self, handle, kind);
        let Some(length) = length else { return is_good(words[argument] as usize) };
        let list = std::ptr::with_exposed_provenance(words[argument] as usize);
        // SAFETY: the driver is about to read the list too, and it also stops at the first bad
        // handle, of this list or of an argument before it.
        unsafe { raw::items(list, words[length] as u32) }.all(is_good)
    }

    #[inline(always)]
    fn inspect(&self, &Plan { checks: [a, b, c, d], .. }: &Plan, words: &[u64]) {
        if !self.is_recorded() {
            self.session.pass_over(self.thread, self.function);
        }
        let _ = self.check(a, words)
            && self.check(b, words)
            && self.check(c, words)
            && self.check(d, words);
        if self.session.options.call_args && self.is_recorded() {
            self.logged.set(Some(Logged::new(self, words)));
        }
    }

    #[inline(always)]
    fn begin(&self) {
        if self.is_recorded() || self.timed.get() {
            self.start.set(self.thread.now());
        }
        if self.is_recorded() {
            self.outer
                .set(self.thread.ring.show_call((self.function.index() as u64 + 1, self.start())));
        }
    }

    #[inline]
    fn returned(&self) {
        if self.start() != 0 {
            self.end.set(self.thread.now());
        }
    }

    #[inline(always)]
    fn record(&self, result: Returned) {
        if let Some(logged) = self.logged.take() {
            self.add_details(|| logged.describe(self, result));
        }
        if self.is_recorded() {
            let function = self.function.index() as u32;
            let record = record::Call { start: self.start(), function, status: self.status() };
            self.thread.ring.push_independent(record::Call::KIND, self.end.get(), record.words());
            self.thread.ring.show_call(self.outer.get());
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

/// Ends a call that an exception, or the cancelling of its thread, leaves without a result.
struct OnUnwind<'a> {
    call: &'a Call,
    was_in_call: bool,
}

impl Drop for OnUnwind<'_> {
    #[cold]
    #[inline(never)]
    fn drop(&mut self) {
        self.call.returned();
        self.call.session.collector.note_unwind();
        // Its outputs were never written, so they must not be read.
        self.call.logged.take();
        guard(|| self.call.record_shared(Returned::Nothing));
        self.call.thread.set_in_call(self.was_in_call);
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
    let (session, was_in_call) = (thread.session, thread.set_in_call(true));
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
        outer: Cell::default(),
        logged: Cell::default(),
    };
    let (mut arguments, own_error) = (given, Cell::new(CL_SUCCESS));
    if let Some(error) = arguments.error_out().filter(|error| error.is_null()) {
        *error = own_error.as_ptr();
    }
    let prepared = guard(|| {
        let words = given.words();
        if A::PLAN.is_frequent {
            call.inspect(&A::PLAN, words.as_ref())
        } else {
            call.inspect_shared(&A::PLAN, words.as_ref())
        }
        before(&mut arguments, call)
    });
    let Some(mut state) = prepared else { return driver(given) };
    if A::PLAN.is_frequent {
        call.begin()
    } else {
        call.begin_shared()
    }
    let on_unwind = OnUnwind { call, was_in_call };
    let result = forward(arguments, call, &mut state, &Driver(driver));
    std::mem::forget(on_unwind);
    call.returned();
    call.status.set(status_of(arguments, result));
    guard(|| {
        after(&arguments, call, state, result);
        let result = Returned::of(result);
        if A::PLAN.is_frequent { call.record(result) } else { call.record_shared(result) }
    });
    thread.set_in_call(was_in_call);
    result
}
