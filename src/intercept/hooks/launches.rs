//! Kernel launches: alone, or recorded in a command buffer.

use super::enqueue::{Description, Enqueue, Events, takes_events};
use super::kernels;
use crate::driver::{Handle, raw};
use crate::intercept::{self as api, Shortcut};
use crate::state::observer::{self, NdRange};
use crate::state::{Call, Identity, Kernel, Session};
use clprof_format::schema::ObjectType;
use clprof_options::Dispatches;
use clprof_spool::record::{Command, CommandType, Note};
use opencl_sys::*;
use std::sync::atomic::Ordering::Relaxed;

/// A launch on its way to the driver.
pub struct Launch {
    enqueue: Enqueue,
    /// `None` while the kernel is unknown, because its creation was not seen.
    numbered: Option<Numbered>,
}

#[derive(Clone, Copy)]
struct Numbered {
    kernel: &'static Kernel,
    identity: Identity,
    /// The launch's number among those of its name, or 0 if the kernel filters leave it out.
    dispatch: u64,
}

impl Launch {
    /// `range` is called only if the queue and the kernel are valid.
    ///
    /// # Safety
    /// `queue`, `kernel` and `events` must be arguments of the call.
    #[inline(always)]
    unsafe fn new(
        call: &Call,
        queue: cl_command_queue,
        kernel: cl_kernel,
        events: &mut Events,
        range: impl Fn() -> Option<NdRange>,
    ) -> Self {
        let enqueue = Enqueue::new(call, queue, CommandType::Kernel, false);
        let mut launch = Self { enqueue, numbered: None };
        if let Some(kernel) = call.session.objects.kernel(kernel.addr()) {
            launch.number(call, kernel);
        }
        let numbered = launch.numbered;
        // SAFETY: the caller guarantees that the queue, the kernel and `events` are the call's
        // arguments, and a kernel is numbered only if it is alive.
        unsafe {
            launch.enqueue.prepare(call, events, || {
                let Numbered { kernel: state, identity, dispatch } = numbered?;
                let (handle, range) = (Handle::new(kernel), range()?);
                Some(observer::Launch { kernel: state, handle, identity, dispatch, range })
            });
        }
        launch
    }

    /// Counts the launch, and applies the filters.
    #[inline]
    fn number(&mut self, call: &Call, kernel: &'static Kernel) {
        let Some(identity @ Identity { name, .. }) = kernel.identity() else { return };
        let is_wanted = name.is_wanted.load(Relaxed);
        // On standby every launch is counted, because the next attacher may have other filters.
        let is_counted = is_wanted || call.session.options.standby;
        let dispatch = if is_counted { name.dispatches.fetch_add(1, Relaxed) + 1 } else { 0 };
        let is_listed = |set: &Dispatches| {
            set.contains(dispatch.saturating_sub(name.earlier_dispatches.load(Relaxed)))
        };
        self.enqueue.is_wanted = self.enqueue.is_wanted
            && is_wanted
            && call.session.options_now().dispatches.as_ref().is_none_or(is_listed);
        self.numbered = Some(Numbered { kernel, identity, dispatch });
    }

    /// `range` is called only if the driver has accepted the launch.
    ///
    /// # Safety
    /// `kernel` and `events` must be the ones that the driver got.
    #[inline(always)]
    unsafe fn finish(
        mut self,
        call: &Call,
        kernel: cl_kernel,
        events: Events,
        range: impl Fn() -> Option<NdRange>,
    ) {
        // SAFETY: this closure is called only after the driver has accepted `kernel`.
        let handle = || unsafe { Handle::new(kernel) };
        match self.numbered {
            None if call.succeeded() => self.number(call, kernels::adopt(call, handle())),
            // A refused launch gives its number back, unless another thread has taken the next one.
            Some(Numbered { identity, dispatch: dispatch @ 1.., .. }) if !call.succeeded() => {
                let dispatches = &identity.name.dispatches;
                let _ = dispatches.compare_exchange(dispatch, dispatch - 1, Relaxed, Relaxed);
            }
            _ => {}
        }
        let describe = |description: &mut Description| {
            let Some(Numbered { kernel, identity, dispatch }) = self.numbered else { return };
            let (command, range) = (&mut description.command, range().unwrap_or_default());
            command.object = kernel.id();
            command.name = identity.name.index;
            command.program = identity.program.unwrap_or(Command::UNKNOWN_PROGRAM);
            command.variant = identity.variant;
            command.dispatch = dispatch;
            command.dimensions = range.dimensions.into();
            (command.offset, command.global, command.local) =
                (range.offset, range.global, range.local);
            kernel.arguments.for_each_memory(|index, location| description.uses(index, location));
            kernel.describe(call, handle(), description.queue, description.queue_handle);
        };
        // SAFETY: the caller guarantees that `events` is what the driver got.
        unsafe { self.enqueue.finish(call, events, describe) };
    }
}

impl api::clEnqueueNDRangeKernel {
    takes_events!(Launch, |launch| launch.enqueue);

    #[inline(always)]
    pub fn shortcut(&self, session: &Session) -> Option<Shortcut> {
        Shortcut::command(session, self.command_queue, self.events(), false)?
            .launching(session, self.kernel)
    }

    /// # Safety
    /// The queue and the kernel must be valid, so that the driver reads the sizes too.
    #[inline]
    unsafe fn range(&self) -> Option<NdRange> {
        let dimensions = Some(self.work_dim).filter(|count| (1..=3).contains(count))?;
        let read = |numbers: *const usize, unused: u64| {
            if numbers.is_null() {
                return [0; 3];
            }
            // SAFETY: the caller guarantees that the driver reads these sizes, so the list has a
            // number for each dimension.
            let number = |index| unsafe { numbers.add(index).read_unaligned() } as u64;
            std::array::from_fn(
                |index| if index < dimensions as usize { number(index) } else { unused },
            )
        };
        Some(NdRange {
            dimensions: dimensions as u8,
            offset: read(self.global_work_offset, 0),
            global: read(self.global_work_size, 1),
            local: read(self.local_work_size, 1),
        })
    }

    #[inline]
    pub unsafe fn before(&mut self, call: &Call) -> Launch {
        let mut events = self.events();
        // SAFETY: `Launch::new` is given this call's arguments, and calls `range` only if the queue
        // and the kernel are valid.
        let launch = unsafe {
            Launch::new(call, self.command_queue, self.kernel, &mut events, || self.range())
        };
        self.set_events(events);
        launch
    }

    #[inline]
    pub unsafe fn after(&self, call: &Call, launch: Launch, _: cl_int) {
        // SAFETY: `finish` is given what the driver got, and calls `range` only if the driver
        // accepted the launch.
        unsafe { launch.finish(call, self.kernel, self.events(), || self.range()) };
    }
}

impl api::clEnqueueTask {
    const RANGE: Option<NdRange> =
        Some(NdRange { dimensions: 1, offset: [0; 3], global: [1; 3], local: [1; 3] });

    takes_events!(Launch, |launch| launch.enqueue);

    pub unsafe fn before(&mut self, call: &Call) -> Launch {
        let mut events = self.events();
        // SAFETY: `Launch::new` is given this call's own queue, kernel and events.
        let launch = unsafe {
            Launch::new(call, self.command_queue, self.kernel, &mut events, || Self::RANGE)
        };
        self.set_events(events);
        launch
    }

    pub unsafe fn after(&self, call: &Call, launch: Launch, _: cl_int) {
        // SAFETY: `finish` is given the kernel and the events that the driver got.
        unsafe { launch.finish(call, self.kernel, self.events(), || Self::RANGE) };
    }
}

impl api::clCreateCommandBufferKHR {
    pub unsafe fn after(&self, call: &Call, (): (), buffer: cl_command_buffer_khr) {
        // SAFETY: the driver has accepted the list.
        if let Some(queue) = call.succeeded().then(|| unsafe { raw::read(self.queues) }).flatten() {
            super::lifetimes::create(call, ObjectType::CommandBuffer, buffer, queue);
        }
    }
}

impl api::clRemapCommandBufferKHR {
    pub unsafe fn after(&self, call: &Call, (): (), buffer: cl_command_buffer_khr) {
        let source =
            call.session.objects.get(self.command_buffer.addr(), ObjectType::CommandBuffer);
        // SAFETY: the driver has accepted the list.
        if let Some(queue) = call.succeeded().then(|| unsafe { raw::read(self.queues) }).flatten()
            && let Some(copy) =
                super::lifetimes::create(call, ObjectType::CommandBuffer, buffer, queue)
            && let Some(source) = source
        {
            call.thread
                .define(&Note::BufferCloned { from: source.key().id(), to: copy.key().id() });
        }
    }
}

impl api::clCommandNDRangeKernelKHR {
    pub unsafe fn after(&self, call: &Call, (): (), _: cl_int) {
        let objects = &call.session.objects;
        if call.succeeded()
            && let Some(buffer) = objects.get(self.command_buffer.addr(), ObjectType::CommandBuffer)
            // SAFETY: the driver has accepted the kernel.
            && let Some(kernel) = kernels::adopt(call, unsafe { Handle::new(self.kernel) }).identity()
        {
            let (buffer, name) = (buffer.key().id(), kernel.name.index);
            call.thread.define(&Note::BufferedLaunch { buffer, name });
        }
    }
}

/// A command buffer on its way to the driver.
pub struct BufferLaunch {
    enqueue: Enqueue,
    /// The buffer's id, unless its creation was not seen.
    buffer: Option<u64>,
}

impl api::clEnqueueCommandBufferKHR {
    takes_events!(BufferLaunch, |launch| launch.enqueue);

    pub unsafe fn before(&mut self, call: &Call) -> BufferLaunch {
        let buffer =
            call.session.objects.get(self.command_buffer.addr(), ObjectType::CommandBuffer);
        // SAFETY: the buffer is valid, so the driver is about to read the list too.
        let given = buffer.and_then(|_| unsafe { raw::items(self.queues, self.num_queues) }.next());
        let made_for = buffer.and_then(|buffer| buffer.parent.get()?.queue.get());
        let made_for = std::ptr::with_exposed_provenance_mut(made_for.map_or(0, |it| it.handle()));
        let mut enqueue =
            Enqueue::new(call, given.unwrap_or(made_for), CommandType::CommandBuffer, false);
        enqueue.is_wanted &= enqueue.queue.is_some();
        let mut events = self.events();
        // SAFETY: the queue is the call's own, or one that the buffer keeps alive.
        unsafe { enqueue.prepare(call, &mut events, || None) };
        self.set_events(events);
        BufferLaunch { enqueue, buffer: buffer.map(|buffer| buffer.key().id()) }
    }

    pub unsafe fn after(&self, call: &Call, launch: BufferLaunch, _: cl_int) {
        match launch.buffer.filter(|_| launch.enqueue.queue.is_some()) {
            // SAFETY: `finish` is given the events that the driver got, and the queue is the call's
            // own or one that the buffer keeps alive.
            Some(buffer) => unsafe {
                launch.enqueue.finish(call, self.events(), |it| it.command.object = buffer);
            },
            // Without its queue, the command has no track to be shown on.
            None if call.succeeded() => call.session.spool.control().count_lost(),
            None => {}
        }
    }
}
