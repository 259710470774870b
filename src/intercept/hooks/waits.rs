//! Reads events right after the program has waited. That is the cheapest moment, and the last safe
//! one before a crash or an exit.

use super::enqueue::id_in_wait_list;
use crate::driver::{Handle, kind, raw};
use crate::intercept::{self as api, Shortcut};
use crate::state::{Call, Finished, Queue, Session, guard};
use clprof_api::smallvec::SmallVec;
use clprof_format::schema::ObjectType;
use clprof_spool::record::{ObjectKey, Waited};
use opencl_sys::*;

/// The unread commands that a `clFinish` waits for.
#[derive(Clone, Copy)]
pub struct Finish {
    queue: &'static Queue,
    /// An id greater than that of each of them.
    below: u64,
}

#[inline]
fn tell_observers(call: &Call, is_waiting: bool) {
    call.session.observers.iter().for_each(|observer| observer.waiting(is_waiting));
}

/// Names the queue that the call has waited for or flushed.
#[inline]
fn record_queue(call: &Call, queue: cl_command_queue) {
    if call.is_recorded()
        && let Some(queue) = call.session.objects.get(queue.addr(), ObjectType::Queue)
    {
        call.thread.record(
            call.end(),
            &Waited { call_start: call.start(), queue: queue.key() },
            &[],
        );
    }
}

impl api::clFlush {
    #[inline]
    pub unsafe fn after(&self, call: &Call, (): (), _: cl_int) {
        record_queue(call, self.command_queue);
    }
}

impl api::clFinish {
    #[inline(always)]
    pub fn shortcut(&self, session: &Session) -> Option<Shortcut> {
        Shortcut::finish(session, self.command_queue)
    }

    #[inline]
    pub unsafe fn before(&mut self, call: &Call) -> Option<Finish> {
        tell_observers(call, true);
        let session = call.session;
        let queue = session.objects.queue(self.command_queue.addr())?;
        queue.unrecorded.wait_begins();
        if queue.is_empty() {
            return None;
        }
        call.start_clock();
        session.collector.release_deferred();
        Some(Finish { queue, below: session.objects.next_command() })
    }

    #[inline]
    pub unsafe fn forward(
        self,
        call: &Call,
        finish: &mut Option<Finish>,
        driver: impl Fn(Self) -> cl_int,
    ) -> cl_int {
        if let Some(finish) = finish.filter(|finish| finish.queue.has_long_backlog()) {
            // SAFETY: the program has a reference to the queue.
            read_while_waiting(call, finish, unsafe { Handle::new(self.command_queue) });
        }
        driver(self)
    }

    #[inline]
    pub unsafe fn after(&self, call: &Call, finish: Option<Finish>, _: cl_int) {
        tell_observers(call, false);
        record_queue(call, self.command_queue);
        if call.session.options.standby
            && call.succeeded()
            && let Some(queue) = call.session.objects.queue(self.command_queue.addr())
        {
            queue.unrecorded.wait_succeeded();
        }
        let Some(Finish { queue, below }) = finish else { return };
        if call.succeeded() {
            call.session.collector.read_after_finish(call.thread, queue, below, call.end());
        } else {
            call.session.collector.catch_up();
        }
        call.stop_clock();
    }
}

/// Waits for half of the commands and reads them while the device runs the other half, again and
/// again. It only waits for commands that `clFinish` is about to wait for anyway.
fn read_while_waiting(call: &Call, Finish { queue, below }: Finish, handle: Handle<kind::Queue>) {
    let mut reached = 0;
    while let Some((id, event)) = guard(|| queue.halfway(below)).flatten() {
        // The first round flushes the later commands too, or the device would stand idle meanwhile.
        let has_ended = id != reached && (reached != 0 || handle.flush()) && event.wait();
        reached = id;
        event.release();
        if !has_ended {
            return;
        }
        let (collector, thread) = (&call.session.collector, call.thread);
        guard(|| collector.read(thread, queue, Finished::below(id + 1), thread.now()));
    }
}

/// Reads the commands that must have ended, given that the program has learnt of the end of these.
/// A command that may have failed says nothing about those before it.
pub fn read_ended(call: &Call, events: impl Iterator<Item = cl_event>, have_succeeded: bool) {
    let (session, mut seen) = (call.session, None);
    for event in events.filter_map(|event| session.objects.get(event.addr(), ObjectType::Event)) {
        let Some(queue) = event.queue.get() else { continue };
        if have_succeeded {
            queue.unrecorded.event_succeeded(event.key().id());
        }
        if !queue.is_empty() {
            let command = event.position();
            let finished = if have_succeeded {
                queue.finished_with(command)
            } else {
                Finished::only(command.id)
            };
            session.collector.read(
                call.thread,
                queue,
                finished,
                *seen.get_or_insert_with(|| call.end()),
            );
        }
    }
    if seen.is_some() {
        if !have_succeeded {
            session.collector.catch_up();
        }
        call.stop_clock();
    }
}

impl api::clWaitForEvents {
    pub unsafe fn before(&mut self, call: &Call) {
        tell_observers(call, true);
    }

    pub unsafe fn after(&self, call: &Call, (): (), status: cl_int) {
        tell_observers(call, false);
        if ![CL_SUCCESS, CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST].contains(&status) {
            return;
        }
        // SAFETY: the driver has accepted the list.
        let events = unsafe { raw::list(self.event_list, self.num_events) }.iter().copied();
        if call.is_recorded() {
            let ids: SmallVec<[u64; 16]> =
                events.clone().filter_map(|it| id_in_wait_list(call, it)).collect();
            let waited = Waited { call_start: call.start(), queue: ObjectKey::NONE };
            call.thread.record(call.end(), &waited, &ids);
        }
        read_ended(call, events, status == CL_SUCCESS);
    }
}
