//! On standby, most commands and waits leave nothing to keep track of. They skip the wrapper's usual
//! steps and their hooks, which would cost several times as much as a call on standby may.

use super::Arguments;
use super::hooks::enqueue::Events;
use super::plan::Word;
use super::wrapper::record_since_attach;
use crate::state::{InCall, KernelName, Queue, Session, Thread};
use clprof_spool::CurrentCall;
use clprof_spool::record;
use opencl_sys::{CL_SUCCESS, cl_command_queue, cl_int, cl_kernel};
use std::sync::atomic::Ordering::Relaxed;

/// All that the layer does for such a call.
pub struct Shortcut {
    queue: &'static Queue,
    enqueues: bool,
    /// Whether the call waits for every command of the queue.
    waits: bool,
    /// The name among whose launches the call is counted.
    kernel: Option<&'static KernelName>,
}

impl Shortcut {
    /// For `clFinish`. It takes the usual way while an earlier attachment has left events to read.
    #[inline(always)]
    pub fn finish(session: &Session, queue: cl_command_queue) -> Option<Self> {
        let queue = session.objects.queue(queue.addr()).filter(|queue| queue.is_empty())?;
        Some(Self { queue, enqueues: false, waits: true, kernel: None })
    }

    /// For a command, unless the program wants its event, which is an object to keep track of.
    #[inline(always)]
    pub fn command(
        session: &Session,
        queue: cl_command_queue,
        events: Events,
        is_blocking: bool,
    ) -> Option<Self> {
        if !events.event.is_null() {
            return None;
        }
        let Self { queue, .. } = Self::finish(session, queue)?;
        if events.wait_count != 0 {
            queue.note_wait_list();
        }
        let waits = is_blocking && !queue.is_out_of_order();
        Some(Self { queue, enqueues: true, waits, kernel: None })
    }

    /// Makes a command a launch of this kernel.
    #[inline(always)]
    pub fn launching(self, session: &Session, kernel: cl_kernel) -> Option<Self> {
        let name = session.objects.kernel(kernel.addr())?.identity()?.name;
        Some(Self { kernel: Some(name), ..self })
    }

    /// Makes the call, whose result must be an error code. Nothing in here can panic.
    #[inline(always)]
    pub(super) fn call<A: Arguments>(
        self,
        thread: &Thread,
        driver: impl FnOnce() -> A::Result,
    ) -> A::Result {
        let work = &self.queue.unrecorded;
        if self.enqueues {
            work.add();
        }
        if self.waits {
            work.wait_begins();
        }
        let shown = CurrentCall { call: record::Call::shown(A::FUNCTION, 0), start: 0 };
        let (was_in_call, outer) = (thread.in_call(), thread.ring.set_current_call(shown));
        thread.set_in_call(InCall::of(A::FUNCTION));
        let mut inside = Inside { thread, was_in_call, outer, has_returned: false };
        let result = driver();
        inside.has_returned = true;
        let status = result.word() as cl_int;
        if status == CL_SUCCESS {
            if let Some(name) = self.kernel {
                name.dispatches.fetch_add(1, Relaxed);
            }
            if self.waits {
                work.wait_succeeded();
            }
        }
        if thread.session.window.is_open() {
            record_since_attach(thread, A::FUNCTION, status);
        }
        result
    }
}

/// Takes the thread out of its call again, also when an exception or a cancellation ends that.
struct Inside<'a> {
    thread: &'a Thread,
    was_in_call: InCall,
    outer: CurrentCall,
    has_returned: bool,
}

impl Drop for Inside<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        if !self.has_returned {
            self.thread.session.collector.note_unwind();
        }
        self.thread.ring.set_current_call(self.outer);
        self.thread.set_in_call(self.was_in_call);
    }
}
