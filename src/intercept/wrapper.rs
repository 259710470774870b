//! The path of every call: check its handles, run its hooks around the driver, and record it.

use super::Arguments;
use super::plan::{Check, Plan, Word};
use crate::driver::raw;
use crate::state::observer::CallFollower;
use crate::state::{Call, CallArguments, InCall, Returned, Thread, guard};
use clprof_api::Function;
use clprof_api::constants::NULL_RESULT;
use clprof_spool::CurrentCall;
use clprof_spool::record::{self, Record};
use opencl_sys::{CL_SUCCESS, cl_int};
use std::cell::Cell;

const LINK: Function = Function::of_row("clLinkProgram");

/// What the observers keep during one call.
struct Followers(Vec<Box<dyn CallFollower>>);

/// Says whether the handles of one argument are valid, and records a misuse if not.
///
/// # Safety
/// `words` must be the arguments of `call`, and the handles of the earlier arguments must be valid.
#[inline(always)]
unsafe fn check(call: &Call, check: Option<Check>, words: &[u64]) -> bool {
    let Some(Check { argument, length, kind }) = check else { return true };
    let is_valid = |handle: usize| call.session.objects.check(call, handle, kind);
    let Some(length) = length else { return is_valid(words[argument] as usize) };
    let list = std::ptr::with_exposed_provenance(words[argument] as usize);
    // SAFETY: the driver is about to read this list too, and like this check it stops at the first
    // bad handle.
    unsafe { raw::items(list, words[length] as u32) }.all(is_valid)
}

/// Checks a call's handles, and shows the call to the observers that want it.
///
/// # Safety
/// `words` must be the arguments of `call`, and `plan` that of its function.
#[inline(always)]
unsafe fn inspect(call: &Call, plan: &Plan, words: &[u64]) -> Option<Box<Followers>> {
    if !call.is_recorded() {
        // No trace would show a misuse on standby, so the handles are not checked.
        if call.session.window.is_on_standby() && !call.session.observes_call(call.function) {
            return None;
        }
        call.session.pass_over(call.thread, call.function);
    }
    let [a, b, c, d] = plan.checks;
    // SAFETY: the caller guarantees that `words` are the call's arguments, and each check runs only
    // if the earlier ones passed.
    unsafe {
        let _ = check(call, a, words)
            && check(call, b, words)
            && check(call, c, words)
            && check(call, d, words);
        if call.session.observes_call(call.function) {
            return tell_observers(call, CallArguments::new(call.function, words));
        }
    }
    None
}

#[cold]
fn tell_observers(call: &Call, arguments: CallArguments) -> Option<Box<Followers>> {
    let observers = call.session.observers.iter().filter(|it| it.observes_call(call.function));
    let followers: Vec<_> = observers.filter_map(|it| it.call_begins(call, arguments)).collect();
    (!followers.is_empty()).then(|| Box::new(Followers(followers)))
}

#[cold]
fn tell_followers(followers: Followers, call: &Call, arguments: CallArguments, result: Returned) {
    followers.0.into_iter().for_each(|follower| follower.returned(call, arguments, result));
}

/// Starts the clock, and publishes the call in the ring so that a hang or crash can name it.
/// Returns the call that was published before, because this one may be nested inside a callback.
#[inline(always)]
fn begin(call: &Call) -> CurrentCall {
    call.start_clock();
    if !call.is_recorded() {
        if !call.session.window.is_on_standby() {
            return CurrentCall::default();
        }
        // Whoever attaches to a program that hangs wants to see the call, even without its start.
        call.is_shown_on_standby.set(true);
    }
    call.thread.ring.set_current_call(CurrentCall {
        call: record::Call::shown(call.function, call.site()),
        start: call.start(),
    })
}

#[inline(always)]
fn record(call: &Call, outer: CurrentCall) {
    if call.is_recorded() {
        if !call.succeeded() {
            call.take_site_of_failure();
        }
        let (function, stack) = (call.function.index() as u16, call.site());
        let record = record::Call { start: call.start(), function, stack, status: call.status() };
        call.thread.ring.push_independent(record::Call::KIND, call.end(), record.words());
        call.thread.ring.set_current_call(outer);
    } else if call.is_shown_on_standby.get() {
        if call.session.window.is_open() {
            record_since_attach(call.thread, call.function, call.status());
        }
        call.thread.ring.set_current_call(outer);
    }
}

/// Records a call during which somebody has attached. The attacher lets it begin at the attach.
#[cold]
pub(super) fn record_since_attach(thread: &Thread, function: Function, status: cl_int) {
    if thread.session.records_call(function) {
        let record = record::Call { start: 0, function: function.index() as u16, stack: 0, status };
        guard(|| thread.ring.push_independent(record::Call::KIND, thread.now(), record.words()));
    }
}

/// One copy of each step, which all but the most frequent functions share to keep the library small.
mod shared {
    use super::*;

    /// # Safety
    /// As for [`super::inspect`].
    #[inline(never)]
    pub(super) unsafe fn inspect(
        call: &Call,
        plan: &Plan,
        words: &[u64],
    ) -> Option<Box<Followers>> {
        // SAFETY: `super::inspect` has the same preconditions as this function.
        unsafe { super::inspect(call, plan, words) }
    }

    #[inline(never)]
    pub(super) fn begin(call: &Call) -> CurrentCall {
        super::begin(call)
    }

    #[inline(never)]
    pub(super) fn record(call: &Call, outer: CurrentCall) {
        super::record(call, outer);
    }
}

/// The error code of a call that the driver has answered with `result`.
///
/// # Safety
/// If the function has an `errcode_ret`, it must be readable. A wrapper sees to it that it is not null.
#[inline(always)]
pub unsafe fn status_of<A: Arguments>(mut arguments: A, result: A::Result) -> cl_int {
    match arguments.error_out() {
        _ if A::Result::IS_STATUS => result.word() as cl_int,
        // A link can fail and still give a program.
        // SAFETY: the caller guarantees that `errcode_ret` is readable.
        Some(error) if result.word() == 0 || A::FUNCTION == LINK => unsafe { **error },
        None if result.word() == 0 && A::PLAN.fails_with_null => NULL_RESULT,
        _ => CL_SUCCESS,
    }
}

#[inline(always)]
fn returned<R: Word>(result: R) -> Returned {
    match size_of::<R>() {
        0 => Returned::Nothing,
        _ if R::IS_STATUS => Returned::Status,
        _ => Returned::Pointer(result.word()),
    }
}

/// Ends a call that an exception, or the cancelling of its thread, leaves without a result.
struct OnUnwind<'a> {
    call: &'a Call,
    outer: CurrentCall,
    was_in_call: InCall,
}

impl Drop for OnUnwind<'_> {
    #[cold]
    #[inline(never)]
    fn drop(&mut self) {
        self.call.stop_clock();
        self.call.session.collector.note_unwind();
        guard(|| shared::record(self.call, self.outer));
        self.call.thread.set_in_call(self.was_in_call);
    }
}

/// The next layer's function, as a `forward` hook may call it.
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

/// Makes one call of the program's, on the thread whose state is `thread`.
///
/// # Safety
/// `given` must be the arguments that the program has passed to the function.
#[inline(always)]
pub unsafe fn intercept<A: Arguments, S, F: Fn(A) -> A::Result>(
    thread: Option<&'static Thread>,
    given: A,
    driver: F,
    before: impl FnOnce(&mut A, &Call) -> S,
    forward: impl FnOnce(A, &Call, &mut S, &Driver<F>) -> A::Result,
    after: impl FnOnce(&A, &Call, S, A::Result),
) -> A::Result {
    let Some(thread) = thread else { return driver(given) };
    let (was_in_call, in_call) = (thread.in_call(), InCall::of(A::FUNCTION));
    if A::PLAN.may_be_wrapped_twice && was_in_call == in_call {
        return driver(given);
    }
    thread.set_in_call(in_call);
    let call = &Call::new(thread, A::FUNCTION);
    let (mut arguments, own_error) = (given, Cell::new(CL_SUCCESS));
    if let Some(error) = arguments.error_out().filter(|error| error.is_null()) {
        *error = own_error.as_ptr();
    }
    let prepared = guard(|| {
        let words = given.words();
        // SAFETY: the caller guarantees that these are the arguments that the program passed.
        let followers = unsafe {
            match A::PLAN.is_frequent {
                true => inspect(call, &A::PLAN, words.as_ref()),
                false => shared::inspect(call, &A::PLAN, words.as_ref()),
            }
        };
        (followers, before(&mut arguments, call))
    });
    let Some((followers, mut state)) = prepared else {
        thread.set_in_call(was_in_call);
        return driver(given);
    };
    let outer = if A::PLAN.is_frequent { begin(call) } else { shared::begin(call) };
    let on_unwind = OnUnwind { call, outer, was_in_call };
    let result = forward(arguments, call, &mut state, &Driver(driver));
    std::mem::forget(on_unwind);
    call.stop_clock();
    // SAFETY: `errcode_ret` is ours, or the program's that the driver has just written.
    call.set_status(unsafe { status_of(arguments, result) });
    let ended = guard(|| {
        after(&arguments, call, state, result);
        if let Some(followers) = followers {
            let words = given.words();
            // SAFETY: the caller guarantees that these are the arguments that the program passed.
            let arguments = unsafe { CallArguments::new(A::FUNCTION, words.as_ref()) };
            tell_followers(*followers, call, arguments, returned(result));
        }
        if A::PLAN.is_frequent { record(call, outer) } else { shared::record(call, outer) }
    });
    // The call is recorded even after a panic in a hook, or the ring would show it as unfinished.
    if ended.is_none() {
        guard(|| shared::record(call, outer));
    }
    thread.set_in_call(was_in_call);
    result
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::intercept::clUnloadCompiler;

    /// Makes a call whose hooks panic as told, and gives the number of calls that were recorded.
    fn recorded_calls(before_panics: bool, after_panics: bool) -> usize {
        let (thread, mut consumer) = Thread::for_test();
        // SAFETY: the function has no arguments.
        let result = unsafe {
            intercept(
                Some(thread),
                clUnloadCompiler {},
                |_| -7,
                |_, _| assert!(!before_panics),
                |arguments, _, (), driver| driver.call(arguments),
                |_, _, (), _| assert!(!after_panics),
            )
        };
        assert_eq!(result, -7);
        assert!(thread.in_call() == InCall::NONE);
        assert_eq!(thread.ring.set_current_call(CurrentCall::default()), CurrentCall::default());
        let mut calls = 0;
        consumer.drain(|frame| calls += usize::from(frame.kind == record::Call::KIND));
        calls
    }

    #[test]
    fn a_panic_in_a_hook_reaches_the_driver_and_leaves_the_thread_outside_the_call() {
        assert_eq!(recorded_calls(false, false), 1);
        assert_eq!(recorded_calls(true, false), 0);
        assert_eq!(recorded_calls(false, true), 1);
    }
}
