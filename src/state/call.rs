//! A call in progress, as hooks and features see it.

use super::{Session, Thread};
use clprof_api::Function;
use clprof_spool::record::Note;
use opencl_sys::{CL_SUCCESS, cl_event, cl_int};
use std::cell::Cell;

pub struct Call {
    pub session: &'static Session,
    pub thread: &'static Thread,
    pub function: Function,
    /// Where the driver writes an event that only the layer asked for.
    pub own_event: Cell<cl_event>,
    is_recorded: Cell<bool>,
    is_timed: Cell<bool>,
    /// Set for a call that is not recorded, but that its ring shows for the sake of a later attacher.
    pub is_shown_on_standby: Cell<bool>,
    /// The start and end in ticks. Each is 0 until it has been taken.
    start: Cell<u64>,
    end: Cell<u64>,
    status: Cell<cl_int>,
    /// The id of the call's stack, and the same if the call's records are to name it. Each is 0 for none.
    stack: Cell<u16>,
    site: Cell<u16>,
}

impl Call {
    #[inline(always)]
    pub fn new(thread: &'static Thread, function: Function) -> Self {
        Self {
            session: thread.session,
            thread,
            function,
            own_event: Cell::new(std::ptr::null_mut()),
            is_recorded: Cell::new(thread.session.records_call(function)),
            is_timed: Cell::new(false),
            is_shown_on_standby: Cell::new(false),
            start: Cell::new(0),
            end: Cell::new(0),
            status: Cell::new(CL_SUCCESS),
            stack: Cell::new(0),
            site: Cell::new(0),
        }
    }

    /// Whether the call will be a slice in the trace.
    #[inline]
    pub fn is_recorded(&self) -> bool {
        self.is_recorded.get()
    }

    /// Leaves the call out of the trace. This must be called before the driver is.
    pub fn hide(&self) {
        self.is_recorded.set(false);
    }

    /// Makes the wrapper read the clock around the call even if it is not recorded. This must be
    /// called before the driver is.
    #[inline]
    pub fn time(&self) {
        self.is_timed.set(true);
    }

    /// Takes the call's start, unless it has one or needs none. The wrapper does so just before it
    /// calls the driver. A hook that is about to wait or call the driver itself does so earlier, so
    /// that the trace shows that time as part of the call.
    #[inline(always)]
    pub fn start_clock(&self) {
        if self.start.get() == 0 && (self.is_recorded() || self.is_timed.get()) {
            self.start.set(self.thread.now());
        }
    }

    /// Takes the call's end, if it has a start. The wrapper does so when the driver returns. A hook
    /// that then reads events does so again, so that the trace shows that time as part of the call.
    #[inline(always)]
    pub fn stop_clock(&self) {
        if self.start.get() != 0 {
            self.end.set(self.thread.now());
        }
    }

    #[inline]
    pub fn start(&self) -> u64 {
        self.start.get()
    }

    /// When the call ended, or the present time if its end has not been taken.
    #[inline]
    pub fn end(&self) -> u64 {
        if self.end.get() == 0 { self.thread.now() } else { self.end.get() }
    }

    #[inline]
    pub fn set_status(&self, status: cl_int) {
        self.status.set(status);
    }

    /// The call's error code, once the driver has returned.
    #[inline]
    pub fn status(&self) -> cl_int {
        self.status.get()
    }

    #[inline]
    pub fn succeeded(&self) -> bool {
        self.status() == CL_SUCCESS
    }

    /// The id of the call's stack, if a feature takes stacks. It is taken at most once for each call.
    #[inline]
    pub fn stack(&self) -> Option<u32> {
        if self.stack.get() == 0 {
            self.stack.set(
                self.session
                    .observers
                    .iter()
                    .find_map(|observer| observer.stack(self))
                    .unwrap_or(0),
            );
        }
        Some(self.stack.get().into()).filter(|&id| id != 0)
    }

    /// With `--stacks`, the id of the stack that the call and its command are charged to; otherwise 0.
    #[inline(always)]
    pub fn site(&self) -> u16 {
        self.site.get()
    }

    /// Charges the call and its command to a stack.
    pub fn set_site(&self, stack: Option<u16>) {
        self.stack.set(stack.unwrap_or(0));
        self.site.set(self.stack.get());
    }

    /// With `--stacks`, charges a call that has failed to its stack, whatever its function.
    #[cold]
    pub fn take_site_of_failure(&self) {
        if self.session.options_now().takes_sites() && self.stack().is_some() {
            self.site.set(self.stack.get());
        }
    }

    /// Adds arguments to the call's slice. Use it after the driver has returned.
    pub fn add_details(&self, details: impl FnOnce() -> Vec<(String, Vec<u8>)>) {
        if self.is_recorded() {
            self.thread.note(&Note::CallDetails { call_start: self.start(), details: details() });
        }
    }
}

/// The arguments of a call in progress as the program passed them, each widened to 64 bits. Their
/// pointers are valid as OpenCL demands if the driver has accepted them.
#[derive(Clone, Copy)]
pub struct CallArguments<'a> {
    function: Function,
    words: &'a [u64],
}

impl<'a> CallArguments<'a> {
    /// # Safety
    /// `words` must be the arguments of a call of `function` that does not return to the program
    /// during `'a`, and the `Call` that is passed along with them must be that call.
    pub unsafe fn new(function: Function, words: &'a [u64]) -> Self {
        Self { function, words }
    }

    /// The arguments in the order of the function's signature.
    pub fn words(self) -> &'a [u64] {
        self.words
    }

    /// The argument for the parameter of this name in the API table, if the function has one.
    pub fn get(self, name: &str) -> Option<u64> {
        self.function.parameter_index(name).map(|index| self.words[index])
    }
}

/// What a call returned to the program.
#[derive(Clone, Copy)]
pub enum Returned {
    Nothing,
    /// The result is [`Call::status`].
    Status,
    /// The result is a handle or an address.
    Pointer(u64),
}
