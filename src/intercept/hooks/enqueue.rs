//! What every call that enqueues a command does.

use super::{memory, queues};
use crate::driver::{Event, Handle, kind, raw};
use crate::state::observer::{CommandFollower, Enqueued, Enqueuing, Launch, Timing};
use crate::state::{
    Call, Collector, Dependency, Finished, Location, NewObject, Object, Pending, Position, Queue,
};
use clprof_api::smallvec::SmallVec;
use clprof_format::schema::{Class, ObjectType};
use clprof_options::{Completion, Domain};
use clprof_spool::record::{Command, CommandType, MemoryUse, ObjectKey};
use opencl_sys::*;
use std::sync::atomic::Ordering::Relaxed;

/// The arguments of an enqueueing call that name its wait list and its event.
#[derive(Clone, Copy)]
pub struct Events {
    pub wait_count: cl_uint,
    pub wait_list: *const cl_event,
    pub event: *mut cl_event,
}

impl Events {
    pub const NONE: Self =
        Self { wait_count: 0, wait_list: std::ptr::null(), event: std::ptr::null_mut() };
}

/// A command on its way to the driver.
pub struct Enqueue {
    handle: cl_command_queue,
    /// The state of the command's queue, unless the queue's creation was not seen.
    pub queue: Option<&'static Queue>,
    kind: CommandType,
    /// Whether the command will be in the trace.
    pub is_wanted: bool,
    timing: Timing,
    /// Whether the driver is asked for an event although the program asked for none.
    is_injected: bool,
    /// Whether the call waits for the command.
    is_blocking: bool,
    /// The command's [`Position::follows_below`], or 0 if the program cannot learn of its end.
    follows_below: u64,
    observed: Option<Box<Observed>>,
}

/// What the observers have asked for one command.
struct Observed {
    followers: Vec<Box<dyn CommandFollower>>,
    needs_event: bool,
    extra_waits: Vec<Event>,
    /// The wait list that the driver gets if there are `extra_waits`, which are at its end.
    wait_list: Vec<cl_event>,
}

/// A command's record, while its hook fills it in.
pub struct Description<'a> {
    pub command: Command,
    pub queue: &'static Queue,
    pub queue_handle: Handle<'a, kind::Queue>,
    /// The words that follow the record.
    lists: SmallVec<[u64; 64]>,
}

impl Description<'_> {
    /// Adds a memory object that the command uses. [`MemoryUse::position`] explains `position`.
    #[inline]
    pub fn uses(&mut self, position: u32, Location { object, offset }: Location) {
        let memory_use = MemoryUse { object, offset, position: position.into() };
        MemoryUse::words(&[memory_use]).iter().for_each(|&word| self.lists.push(word));
        self.command.memory_uses += 1;
    }
}

/// Before the driver is called.
impl Enqueue {
    /// A command that is timed if its class is being recorded.
    #[inline(always)]
    pub fn new(
        call: &Call,
        handle: cl_command_queue,
        kind: CommandType,
        is_blocking: bool,
    ) -> Self {
        let domain = match kind.class() {
            Class::Kernel => Domain::Kernels,
            Class::Transfer => Domain::Transfers,
            Class::Sync => Domain::Sync,
        };
        call.thread.resend();
        let queue = call.session.objects.queue(handle.addr());
        if let Some(queue) = queue.filter(|_| call.session.options.standby) {
            queue.unrecorded.add();
            if is_blocking && !queue.is_out_of_order() {
                queue.unrecorded.wait_begins();
            }
        }
        Self {
            handle,
            queue,
            kind,
            is_wanted: call.session.records(domain),
            timing: Timing { weight: Some(1), shape: None },
            is_injected: false,
            is_blocking,
            follows_below: match is_blocking || kind == CommandType::Marker {
                true => call.session.objects.next_command(),
                false => 0,
            },
            observed: None,
        }
    }

    /// A command whose event the layer cannot get at, unless `handle` is not known to be a queue.
    pub fn untimed(call: &Call, handle: cl_command_queue, kind: CommandType) -> Option<Self> {
        let command = Some(Self::new(call, handle, kind, false)).filter(|it| it.queue.is_some())?;
        command.prepare_without_event(call);
        Some(command)
    }

    /// Shows the command to the observers, and asks for an event if one is needed.
    ///
    /// # Safety
    /// The queue and `events` must be arguments of the call.
    #[inline(always)]
    pub unsafe fn prepare<'a>(
        &mut self,
        call: &Call,
        events: &mut Events,
        launch: impl FnOnce() -> Option<Launch<'a>>,
    ) {
        if !call.session.observers.is_empty()
            && let Some(queue) = self.queue
        {
            // SAFETY: the caller guarantees that `events` belongs to the call, and `queue` is the
            // state of the call's live queue.
            unsafe { self.tell_observers(call, queue, events, launch()) };
        }
        if !events.event.is_null() {
            self.follows_below = call.session.objects.next_command();
        } else if self.needs_event() {
            events.event = call.own_event.as_ptr();
            self.is_injected = true;
        }
        self.prepare_without_event(call);
    }

    /// Takes the place of [`prepare`](Self::prepare) for a call whose arguments must stay as they are.
    #[inline]
    pub fn prepare_without_event(&self, call: &Call) {
        if self.is_wanted {
            call.time();
        }
    }

    #[inline]
    fn needs_event(&self) -> bool {
        self.is_wanted && self.timing.weight.is_some() && self.queue.is_none_or(Queue::can_time)
            || self.observed.as_ref().is_some_and(|observed| observed.needs_event)
    }

    /// # Safety
    /// As for [`prepare`](Self::prepare), and `queue` must be the state of the call's queue.
    #[inline(never)]
    unsafe fn tell_observers(
        &mut self,
        call: &Call,
        queue: &'static Queue,
        events: &mut Events,
        launch: Option<Launch>,
    ) {
        // The driver will refuse a list without a length, or a length without a list.
        if events.wait_list.is_null() != (events.wait_count == 0) {
            return;
        }
        self.prepare_without_event(call);
        // SAFETY: the program has a reference to the queue, and the driver is about to read the list.
        let (queue_handle, wait_list) =
            unsafe { (Handle::new(self.handle), raw::list(events.wait_list, events.wait_count)) };
        let mut command = Enqueuing {
            kind: self.kind,
            queue,
            queue_handle,
            launch,
            wait_list,
            is_recorded: self.is_wanted,
            timing: self.timing,
            needs_event: false,
            extra_waits: Vec::new(),
        };
        let mut followers = Vec::new();
        for observer in call.session.observers.iter() {
            if let Some(follower) = observer.enqueuing(call, &mut command) {
                followers.push(follower);
            }
        }
        let Enqueuing { timing, needs_event, extra_waits, .. } = command;
        self.timing = timing;
        if followers.is_empty() && !needs_event && extra_waits.is_empty() {
            return;
        }
        let mut longer_list = Vec::new();
        if !extra_waits.is_empty() {
            longer_list.extend(wait_list);
            longer_list.extend(extra_waits.iter().map(|event| event.handle().raw()));
            (events.wait_count, events.wait_list) =
                (longer_list.len() as u32, longer_list.as_ptr());
        }
        let observed = Observed { followers, needs_event, extra_waits, wait_list: longer_list };
        self.observed = Some(Box::new(observed));
    }

    /// Whether the call must be made again without our event, which some restricted queues refuse.
    #[inline]
    pub fn event_was_refused(&mut self, status: cl_int) -> bool {
        let was_refused = self.is_injected && status == CL_INVALID_EVENT;
        if was_refused {
            (self.is_injected, self.timing.weight) = (false, None);
        }
        was_refused
    }
}

/// After the driver has returned.
impl Enqueue {
    /// Records the command that `describe` fills in, and holds its event until it ends.
    ///
    /// # Safety
    /// The queue and `events` must be the ones that the driver got.
    #[inline(always)]
    pub unsafe fn finish(self, call: &Call, events: Events, describe: impl Fn(&mut Description)) {
        let has_no_effect = !self.is_wanted
            && events.event.is_null()
            && events.wait_count == 0
            && !self.is_blocking
            && self.observed.is_none();
        if !call.succeeded() {
            self.finish_refused(call);
        } else if !has_no_effect {
            // SAFETY: the caller guarantees that the driver got `events`, and the call has
            // succeeded.
            unsafe { self.finish_accepted(call, events, &describe) };
        }
    }

    #[cold]
    fn finish_refused(mut self, call: &Call) {
        self.tell_followers(call, None);
        memory::note_if_out_of_memory(call, None);
        if self.is_blocking && self.queue.is_some_and(|queue| !queue.is_empty()) {
            call.session.collector.catch_up();
            call.stop_clock();
        }
    }

    /// # Safety
    /// The driver must have accepted the queue and `events`.
    #[inline(never)]
    unsafe fn finish_accepted(
        mut self,
        call: &Call,
        events: Events,
        describe: &dyn Fn(&mut Description),
    ) {
        let (session, thread) = (call.session, call.thread);
        // SAFETY: the driver has accepted the queue and the list, and has written the event.
        let (queue_handle, waits, event) = unsafe {
            let event = raw::read(events.event).filter(|event| !event.is_null());
            let waits = raw::list(events.wait_list, events.wait_count);
            (Handle::new(self.handle), waits, event.map(|it| Handle::<kind::Event>::new(it)))
        };
        let Some(queue) = self.queue.or_else(|| queues::adopt(call, queue_handle)) else { return };
        let program_has_event = events.event != call.own_event.as_ptr();
        if !program_has_event && !self.is_injected {
            queue.stop_timing();
        }
        if !waits.is_empty() {
            queue.note_wait_list();
        }
        let extra_waits = self.observed.as_ref().map_or(0, |it| it.extra_waits.len());
        let waits = &waits[..waits.len() - extra_waits];
        let key =
            (self.is_wanted || event.is_some()).then(|| session.objects.new_key(ObjectType::Event));
        let is_held = event.is_some() && (self.is_injected || self.needs_event());
        // The list may be the observers' own, so they are told only after its last use.
        let dependencies =
            if is_held { self.dependencies(call, queue, waits) } else { Box::default() };
        if let Some(key) = key.filter(|_| self.is_wanted) {
            let flag = |is_set: bool, flag| if is_set { flag } else { 0 };
            let command = Command {
                id: key.id(),
                call_start: call.start(),
                queue: queue.id(),
                kind: self.kind as u8,
                flags: flag(is_held && self.timing.weight.is_some(), Command::TIMED)
                    | flag(event.is_some() && program_has_event, Command::SHARED)
                    | flag(self.is_blocking, Command::BLOCKING),
                weight: self.timing.weight.unwrap_or(0),
                stack: call.site(),
                ..Command::default()
            };
            let mut description =
                Description { command, queue, queue_handle, lists: Default::default() };
            describe(&mut description);
            for id in waits.iter().filter_map(|event| id_in_wait_list(call, *event)) {
                description.lists.push(id);
            }
            thread.record(call.end(), &description.command, &description.lists);
        }
        let id = key.filter(|_| is_held).map(ObjectKey::id);
        let mut enqueued = Enqueued { id, queue: queue_handle, event, substitute: None };
        self.tell_followers(call, Some(&mut enqueued));
        let substitute = enqueued.substitute;
        if let (Some(key), Some(event)) = (key, event) {
            let (held, shared) = if !program_has_event {
                substitute.into_iter().for_each(Event::release);
                // SAFETY: the driver has made the event for us, with one reference.
                (Some(unsafe { Event::own(event.raw()) }), None)
            } else if let Some(substitute) = substitute {
                self.share(call, queue, key, substitute.handle());
                // SAFETY: the driver has written the event there. Its one reference becomes ours, and
                // our reference to the substitute becomes the program's.
                unsafe {
                    events.event.write_unaligned(substitute.handle().raw());
                    (Some(Event::own(event.raw())), None)
                }
            } else {
                let shared = self.share(call, queue, key, event);
                (is_held.then(|| Event::retain(event)).flatten(), Some(shared))
            };
            if let Some(event) = held {
                if session.options.completion == Completion::Callback {
                    Collector::wake_on(&event);
                }
                let shape = self.timing.shape;
                queue.add(thread, Pending { id: key.id(), event, shared, shape, dependencies });
            }
        } else {
            substitute.into_iter().for_each(Event::release);
        }
        if self.is_blocking && !queue.is_out_of_order() {
            queue.unrecorded.wait_succeeded();
        }
        if self.is_blocking && !queue.is_empty() {
            let (id, follows_below) = (key.map_or(0, ObjectKey::id), self.follows_below);
            let finished = queue.finished_with(Position { id, follows_below });
            session.collector.read(thread, queue, finished, call.end());
            call.stop_clock();
        }
    }

    /// The unread commands that must have ended once this command has succeeded, apart
    /// from the earlier ones of an in-order queue.
    #[inline]
    fn dependencies(
        &self,
        call: &Call,
        queue: &'static Queue,
        waits: &[cl_event],
    ) -> Box<[Dependency]> {
        if waits.is_empty() {
            let waits_for_all = matches!(self.kind, CommandType::Marker | CommandType::Barrier);
            return match waits_for_all && queue.is_out_of_order() {
                true => {
                    Box::new([Dependency { queue, commands: Finished::below(self.follows_below) }])
                }
                false => Box::default(),
            };
        }
        let dependency = |event: &cl_event| {
            let event = call.session.objects.get(event.addr(), ObjectType::Event)?;
            let other = event.queue.get().filter(|other| !other.is_empty())?;
            (!std::ptr::eq(other, queue) || queue.is_out_of_order()).then(|| Dependency {
                queue: other,
                commands: other.finished_with(event.position()),
            })
        };
        waits.iter().filter_map(dependency).collect()
    }

    #[inline]
    fn tell_followers(&mut self, call: &Call, mut command: Option<&mut Enqueued>) {
        if let Some(observed) = self.observed.take() {
            let Observed { followers, extra_waits, wait_list, .. } = *observed;
            drop(wait_list);
            followers.into_iter().for_each(|it| it.enqueued(call, command.as_deref_mut()));
            extra_waits.into_iter().for_each(Event::release);
        }
    }

    /// Adds the event that the program gets to the program's objects.
    fn share(
        &self,
        call: &Call,
        queue: &'static Queue,
        key: ObjectKey,
        event: Handle<kind::Event>,
    ) -> &'static Object {
        let (handle, parent) = (event.address(), self.handle.addr());
        let object = call
            .session
            .objects
            .create(call, NewObject { key, handle, parent, bytes: 0, flags: 0 });
        object.follows_below.store(self.follows_below, Relaxed);
        object.queue.set(Some(queue));
        if !queue.is_out_of_order() {
            queue.unrecorded.ends_with(key.id());
        }
        object
    }
}

/// How a record names an event that is waited for.
#[inline]
pub fn id_in_wait_list(call: &Call, event: cl_event) -> Option<u64> {
    let event = call.session.objects.get(event.addr(), ObjectType::Event)?;
    Some(event.key().id() | if event.is(Object::USER_EVENT) { Command::USER_EVENT } else { 0 })
}

/// Gives a function that takes a wait list and an event its `forward` hook, and methods to get and set
/// its [`Events`]. `$enqueue` finds the [`Enqueue`] in the state that its `before` hook returns.
macro_rules! takes_events {
    ($state:ty, |$from:ident| $enqueue:expr) => {
        #[inline(always)]
        fn events(&self) -> super::enqueue::Events {
            super::enqueue::Events {
                wait_count: self.num_events_in_wait_list,
                wait_list: self.event_wait_list,
                event: self.event,
            }
        }

        #[inline(always)]
        fn set_events(&mut self, events: super::enqueue::Events) {
            self.num_events_in_wait_list = events.wait_count;
            self.event_wait_list = events.wait_list;
            self.event = events.event;
        }

        #[inline(always)]
        pub unsafe fn forward<R: Copy>(
            self,
            _: &Call,
            $from: &mut $state,
            driver: impl Fn(Self) -> R,
        ) -> R
        where
            Self: crate::intercept::Arguments<Result = R>,
        {
            let result = driver(self);
            // SAFETY: the wrapper has replaced a null `errcode_ret`.
            if $enqueue.event_was_refused(unsafe { crate::intercept::status_of(self, result) }) {
                return driver(Self { event: std::ptr::null_mut(), ..self });
            }
            result
        }
    };
}
pub(super) use takes_events;
