//! Reads events when the program waits: it is the cheapest moment, and the last safe one before a
//! crash or an exit.

use super::queues;
use crate::api::driver::Handle;
use crate::api::{self, Call, raw};
use crate::device::{Finished, Look, Queue};
use crate::session::guard;
use clprof_format::schema::ObjectType;
use opencl_sys::*;

/// The queue, and a bound on the ids of the commands that the wait covers.
type Finish = Option<(&'static Queue, u64)>;

/// A CPU runtime may run kernels on a thread that waits, so counters include it for that time.
#[inline]
fn waiting(call: &Call, is_waiting: bool) {
    if let Some(counters) = &call.session.counters {
        counters.waiting(is_waiting);
    }
}

impl api::clFinish {
    #[inline]
    pub fn before(&mut self, call: &Call) -> Finish {
        waiting(call, true);
        let queue = queues::find(call, self.command_queue).filter(|queue| !queue.is_empty())?;
        call.session.collector.release_spent();
        Some((queue, call.session.objects.next_command()))
    }

    #[inline]
    pub fn forward(
        self,
        call: &Call,
        finish: &mut Finish,
        driver: impl Fn(Self) -> cl_int,
    ) -> cl_int {
        if let Some((queue, below)) = *finish
            && queue.is_long()
        {
            // SAFETY: the program has a reference to the queue.
            read_while_waiting(call, (queue, unsafe { Handle::new(self.command_queue) }), below);
        }
        driver(self)
    }

    #[inline]
    pub fn after(&self, call: &Call, finish: Finish, _: cl_int) {
        waiting(call, false);
        if let Some((queue, below)) = finish {
            let known = if call.succeeded() {
                Finished { below, by: call.end() }
            } else {
                Finished::default()
            };
            call.session.collector.after_finish(call.thread, queue, known);
        }
    }
}

/// Waits for half of the commands and reads them while the device runs the other half, again and
/// again. It only waits for what `clFinish` is about to wait for anyway.
fn read_while_waiting(call: &Call, (queue, handle): (&Queue, Handle), below: u64) {
    let mut reached = 0;
    while let Some((id, event)) = guard(|| queue.halfway(below)).flatten() {
        // The later commands must be on their way too, or the device would stand idle meanwhile.
        let goes_on = id != reached && (reached != 0 || handle.flush()) && event.wait();
        reached = id;
        event.release();
        if !goes_on {
            return;
        }
        guard(|| {
            queue.read(
                call.thread,
                Look::AfterWait,
                Finished { below: id + 1, by: call.thread.now() },
            )
        });
    }
}

/// The program has learnt that this event ended.
pub fn ended(call: &Call, event: cl_event) {
    let event = call.session.objects.get(event.addr(), ObjectType::Event);
    if let Some(queue) = event.and_then(|event| event.queue.get()) {
        call.session.collector.after_wait(call.thread, queue, Finished::default());
    }
}

impl api::clWaitForEvents {
    pub fn before(&mut self, call: &Call) {
        waiting(call, true);
    }

    pub fn after(&self, call: &Call, (): (), status: cl_int) {
        waiting(call, false);
        if [CL_SUCCESS, CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST].contains(&status) {
            let mut last = None;
            // SAFETY: the driver has accepted the list.
            for event in unsafe { raw::items(self.event_list, self.num_events) } {
                let queue =
                    call.session.objects.live(event.addr()).and_then(|event| event.queue.get());
                let queue = queue.map(std::ptr::from_ref);
                if std::mem::replace(&mut last, queue) != queue {
                    ended(call, event);
                }
            }
        }
    }
}
