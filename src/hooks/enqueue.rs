//! What every call that enqueues a command does.

use super::{memory, queues};
use crate::api::driver::{Event, Handle};
use crate::api::{Call, raw};
use crate::counters::{Dispatch, Ticket};
use crate::device::{Collector, Finished, Pending, Queue, Shape};
use crate::objects::{New, Object};
use clprof_format::schema::{Category, Direction, ObjectType};
use clprof_options::{Completion, Domain};
use clprof_spool::record::{Command, CommandType, ObjectKey};
use opencl_sys::*;

/// A command on its way to the driver.
pub struct Enqueue {
    /// Its queue's handle, and its state unless its making was not seen.
    pub handle: cl_command_queue,
    pub queue: Option<&'static Queue>,
    pub kind: CommandType,
    /// It will be in the trace.
    pub is_wanted: bool,
    /// It is timed, with a chance of one in this many.
    pub weight: Option<u32>,
    pub shape: Option<&'static Shape>,
    /// The event is ours: the program asked for none.
    is_injected: bool,
    /// With `--counters`, which need its times even if the trace does not.
    ticket: Option<Box<Ticket>>,
}

impl Enqueue {
    /// A command that is timed if its domain is being recorded.
    #[inline]
    pub fn new(call: &Call, handle: cl_command_queue, kind: CommandType) -> Self {
        let domain = match kind.category() {
            Category::Kernel => Domain::Kernels,
            Category::Transfer => Domain::Transfers,
            _ => Domain::Sync,
        };
        let queue = queues::find(call, handle);
        let is_wanted = call.session.records(domain);
        Self {
            handle,
            queue,
            kind,
            is_wanted,
            weight: Some(1),
            shape: None,
            is_injected: false,
            ticket: None,
        }
    }

    #[inline]
    fn is_timed(&self) -> bool {
        self.is_wanted && self.weight.is_some() && self.queue.is_none_or(Queue::can_time)
    }

    #[inline]
    fn needs_times(&self) -> bool {
        self.is_timed() || self.ticket.is_some()
    }

    /// Asks for an event if one is needed and the program has not.
    #[inline]
    pub fn with_event(self, call: &Call, event: &mut *mut cl_event) -> Self {
        self.with_event_for(call, event, || None)
    }

    /// The same for a launch, which `dispatch` describes to the counters.
    #[inline]
    pub fn with_event_for(
        mut self,
        call: &Call,
        event: &mut *mut cl_event,
        dispatch: impl FnOnce() -> Option<Dispatch<'static>>,
    ) -> Self {
        if let Some(counters) = &call.session.counters
            && let Some(queue) = self.queue.filter(|queue| queue.can_time())
            && self.kind.category() != Category::Sync
        {
            let is_kernel = self.kind.category() == Category::Kernel;
            let dispatch = self.is_timed().then(dispatch).flatten();
            self.ticket = counters.enqueuing(call, (queue, self.handle), is_kernel, dispatch);
        }
        if self.needs_times() && event.is_null() {
            *event = call.event.as_ptr();
            self.is_injected = true;
        }
        self.without_event(call)
    }

    /// For a call that must keep the event that it has, or has none.
    #[inline]
    pub fn without_event(self, call: &Call) -> Self {
        if self.is_wanted {
            call.time();
        }
        self
    }

    /// Whether the call must be made again without our event, as on some restricted queues.
    #[inline]
    pub fn event_was_refused(&mut self, status: cl_int) -> bool {
        let was_refused = self.is_injected && status == CL_INVALID_EVENT;
        self.is_injected &= !was_refused;
        self.weight = self.weight.filter(|_| !was_refused);
        was_refused
    }

    /// Records the command that `describe` fills in, and keeps its event until it ends.
    ///
    /// # Safety
    /// `waits` and `event` must be the wait list and the event that the driver got.
    #[inline(always)]
    pub unsafe fn finish(
        self,
        call: &Call,
        waits: (cl_uint, *const cl_event),
        event: *mut cl_event,
        is_blocking: bool,
        describe: impl Fn(&mut Command, &'static Queue),
    ) {
        let leaves_nothing = !self.is_wanted && event.is_null() && waits.0 == 0 && !is_blocking;
        if !(leaves_nothing && call.succeeded()) {
            // SAFETY: the caller's promise is the same.
            unsafe { self.follow(call, waits, event, is_blocking, &describe) };
        }
    }

    #[inline(never)]
    unsafe fn follow(
        mut self,
        call: &Call,
        waits: (cl_uint, *const cl_event),
        event: *mut cl_event,
        is_blocking: bool,
        describe: &dyn Fn(&mut Command, &'static Queue),
    ) {
        let (session, thread) = (call.session, call.thread);
        if !call.succeeded() {
            self.tell_counters(None);
            memory::note_if_out_of_memory(call, None);
            self.queue
                .filter(|_| is_blocking)
                .inspect(|queue| session.collector.after_wait(thread, queue, Finished::default()));
            return;
        }
        // SAFETY: the driver has accepted the queue.
        let Some(queue) =
            self.queue.or_else(|| queues::adopt(call, unsafe { Handle::new(self.handle) }))
        else {
            return;
        };
        self.queue = Some(queue);
        let is_ours = event == call.event.as_ptr();
        if is_ours && !self.is_injected {
            queue.stop_timing();
        }
        // SAFETY: the driver has accepted the list, and written the event.
        let (waits, event) =
            unsafe { (raw::list(waits.1, waits.0), raw::read(event).filter(|e| !e.is_null())) };
        if !waits.is_empty() {
            queue.note_wait_list();
        }
        let mut known = Finished::default();
        if self.is_wanted || event.is_some() {
            let key = session.objects.new_key(ObjectType::Event);
            let shared = event.filter(|_| !is_ours).map(|event| self.share(call, key, event));
            let held = event.filter(|_| self.is_injected || self.needs_times()).and_then(|event| {
                // SAFETY: the driver has just made the event, with one reference for whoever asked.
                unsafe {
                    if is_ours {
                        Some(Event::own(event))
                    } else {
                        Handle::new(event).retain_event()
                    }
                }
            });
            if self.is_wanted {
                let flags = [
                    (held.is_some() && self.weight.is_some(), Command::TIMED),
                    (shared.is_some(), Command::SHARED),
                    (is_blocking, Command::BLOCKING),
                ];
                let mut command = Command {
                    id: key.id(),
                    call_start: call.start(),
                    queue: queue.id(),
                    kind: self.kind as u8,
                    flags: flags.iter().filter(|flag| flag.0).map(|flag| flag.1).sum(),
                    weight: self.weight.unwrap_or(0),
                    ..Command::default()
                };
                describe(&mut command, queue);
                record(call, &command, waits);
            }
            if let Some(event) = held {
                self.tell_counters(Some(key.id()));
                if session.options.completion == Completion::Callback {
                    Collector::wake_on(&event);
                }
                queue.add(thread, Pending::new(key.id(), event, shared, self.shape));
            }
            if !queue.is_out_of_order() {
                known = Finished { below: key.id() + 1, by: call.end() };
            }
        }
        self.tell_counters(None);
        if is_blocking {
            session.collector.after_wait(thread, queue, known);
        }
    }

    /// Gives the counters the id under which the command's end will be read, if it will. Only the
    /// first call counts.
    #[inline]
    fn tell_counters(&mut self, id: Option<u64>) {
        if let Some(ticket) = self.ticket.take() {
            ticket.answered(self.queue, id);
        }
    }

    /// The event is an object of the program.
    fn share(&self, call: &Call, key: ObjectKey, event: cl_event) -> &'static Object {
        let new = New { key, handle: event.addr(), parent: self.handle.addr(), bytes: 0, flags: 0 };
        let object = call.session.objects.create(call, new);
        object.queue.set(self.queue);
        object
    }
}

#[inline]
fn record(call: &Call, command: &Command, waits: &[cl_event]) {
    const ON_STACK: usize = 16;
    if waits.is_empty() {
        return call.thread.record(call.end(), command, &[]);
    }
    let mut ids = waits.iter().filter_map(|event| {
        let event = call.session.objects.get(event.addr(), ObjectType::Event)?;
        Some(event.key().id() | if event.is(Object::USER_EVENT) { Command::USER_EVENT } else { 0 })
    });
    if waits.len() > ON_STACK {
        return call.thread.record(call.end(), command, &ids.collect::<Vec<_>>());
    }
    let mut few = [0; ON_STACK];
    let count = few.iter_mut().zip(&mut ids).map(|(slot, id)| *slot = id).count();
    call.thread.record(call.end(), command, &few[..count]);
}

/// What a transfer moves.
pub fn moves(command: &mut Command, bytes: u64, direction: Option<Direction>) {
    command.bytes = bytes;
    command.direction = direction.map_or(0, |direction| direction as u8 + 1);
}

/// The `forward` of a function that takes an event.
macro_rules! forward_with_event {
    ($state:ty, |$from:ident| $enqueue:expr) => {
        #[inline(always)]
        pub fn forward<R: Copy>(self, _: &Call, $from: &mut $state, driver: impl Fn(Self) -> R) -> R
        where
            Self: crate::api::Arguments<Result = R>,
        {
            let result = driver(self);
            if $enqueue.event_was_refused(crate::api::status_of(self, result)) {
                return driver(Self { event: std::ptr::null_mut(), ..self });
            }
            result
        }
    };
}
pub(super) use forward_with_event;
