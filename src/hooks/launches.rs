//! Kernel launches: alone, or recorded in a command buffer.

use super::enqueue::{Enqueue, forward_with_event};
use super::kernels;
use crate::api::driver::Handle;
use crate::api::{self, Call, raw};
use crate::counters::Dispatch;
use crate::device::{Finished, KernelName, Look};
use crate::objects::Object;
use clprof_format::schema::ObjectType;
use clprof_options::Sample;
use clprof_spool::record::{Command, CommandType, Note};
use opencl_sys::*;
use std::sync::atomic::Ordering::Relaxed;

/// A launch on its way to the driver.
pub struct Launch {
    enqueue: Enqueue,
    /// Its kernel and dispatch number, unless the kernel's making was not seen.
    numbered: Option<(&'static Object, &'static KernelName, u64)>,
}

/// The global and local size; the local one is zeros if it was not given.
type Sizes = ([u64; 3], [u64; 3]);

impl Launch {
    #[inline(always)]
    fn new(
        call: &Call,
        queue: cl_command_queue,
        kernel: cl_kernel,
        event: &mut *mut cl_event,
        sizes: impl Fn() -> Option<Sizes>,
    ) -> Self {
        let mut launch =
            Self { enqueue: Enqueue::new(call, queue, CommandType::Kernel), numbered: None };
        if let Some(kernel) = call.session.objects.get(kernel.addr(), ObjectType::Kernel) {
            launch.number(call, kernel);
        }
        if let (Some(sample), Some((_, name, _))) = (call.session.options.sample, launch.numbered)
            && let (true, Some(shapes), Some(queue)) =
                (launch.enqueue.is_wanted, &name.shapes, launch.enqueue.queue)
            && let Some((global, local)) = sizes()
        {
            let shape = shapes.find(global, local);
            if sample == Sample::Auto && shape.awaits_news() {
                queue.read(call.thread, Look::Passing, Finished::default());
            }
            launch.enqueue.weight = shape.draw(call.thread, sample);
            launch.enqueue.shape = Some(shape);
        }
        if launch.enqueue.is_wanted || call.session.counters.is_some() {
            let dispatch =
                || Some(Dispatch { name: &launch.numbered?.1.name, kernel, shape: sizes()? });
            launch.enqueue = launch.enqueue.with_event_for(call, event, dispatch);
        }
        launch
    }

    /// Counts the launch, and applies the filters.
    #[inline]
    fn number(&mut self, call: &Call, kernel: &'static Object) {
        let Some(name) = kernel.name.get() else { return };
        let dispatch = if name.is_wanted { name.dispatches.fetch_add(1, Relaxed) + 1 } else { 0 };
        let dispatches = &call.session.options.dispatches;
        self.enqueue.is_wanted &=
            name.is_wanted && dispatches.as_ref().is_none_or(|set| set.contains(dispatch));
        self.numbered = Some((kernel, name, dispatch));
    }

    /// # Safety
    /// The arguments must be the ones that the driver got.
    #[inline(always)]
    unsafe fn finish(
        mut self,
        call: &Call,
        kernel: cl_kernel,
        waits: (cl_uint, *const cl_event),
        event: *mut cl_event,
        sizes: impl Fn() -> Option<Sizes>,
    ) {
        // SAFETY: it is only used after the driver has accepted it.
        let handle = unsafe { Handle::new(kernel) };
        match self.numbered {
            None if call.succeeded() => self.number(call, kernels::adopt(call, handle)),
            // A launch that was refused gives its number back, unless another thread has gone on.
            Some((_, name, dispatch @ 1..)) if !call.succeeded() => {
                let _ = name.dispatches.compare_exchange(dispatch, dispatch - 1, Relaxed, Relaxed);
            }
            _ => {}
        }
        let describe = |command: &mut Command, queue| {
            let Some((kernel, name, dispatch)) = self.numbered else { return };
            let program =
                kernel.parent.get().map_or(Command::UNKNOWN_PROGRAM, |program| program.key().id());
            (command.global, command.local) = sizes().unwrap_or_default();
            (command.object, command.name) = (kernel.key().id(), name.index);
            (command.program, command.dispatch) = (program, dispatch);
            name.describe(call.thread, (kernel, handle), program, queue);
        };
        // SAFETY: the caller vouches for them.
        unsafe { self.enqueue.finish(call, waits, event, false, describe) };
    }
}

impl api::clEnqueueNDRangeKernel {
    #[inline]
    fn sizes(&self) -> Option<Sizes> {
        let dimensions = Some(self.work_dim).filter(|count| (1..=3).contains(count))?;
        let read = |sizes: *const usize| {
            let mut all = [u64::from(!sizes.is_null()); 3];
            // SAFETY: the kernel and the queue are good, so the driver reads these too.
            all.iter_mut()
                .zip(unsafe { raw::items(sizes, dimensions) })
                .for_each(|(to, size)| *to = size as u64);
            all
        };
        Some((read(self.global_work_size), read(self.local_work_size)))
    }

    #[inline]
    pub fn before(&mut self, call: &Call) -> Launch {
        let given = *self;
        Launch::new(call, self.command_queue, self.kernel, &mut self.event, || given.sizes())
    }

    forward_with_event!(Launch, |launch| launch.enqueue);

    #[inline]
    pub fn after(&self, call: &Call, launch: Launch, _: cl_int) {
        let waits = (self.num_events_in_wait_list, self.event_wait_list);
        // SAFETY: these are the call's own arguments.
        unsafe { launch.finish(call, self.kernel, waits, self.event, || self.sizes()) };
    }
}

impl api::clEnqueueTask {
    const SIZES: Option<Sizes> = Some(([1; 3], [1; 3]));

    pub fn before(&mut self, call: &Call) -> Launch {
        Launch::new(call, self.command_queue, self.kernel, &mut self.event, || Self::SIZES)
    }

    forward_with_event!(Launch, |launch| launch.enqueue);

    pub fn after(&self, call: &Call, launch: Launch, _: cl_int) {
        let waits = (self.num_events_in_wait_list, self.event_wait_list);
        // SAFETY: these are the call's own arguments.
        unsafe { launch.finish(call, self.kernel, waits, self.event, || Self::SIZES) };
    }
}

impl api::clCreateCommandBufferKHR {
    pub fn after(&self, call: &Call, (): (), buffer: cl_command_buffer_khr) {
        // SAFETY: the driver has accepted the list.
        if let Some(queue) = call.succeeded().then(|| unsafe { raw::read(self.queues) }).flatten() {
            let objects = &call.session.objects;
            let object =
                objects.create(call, objects.describe(ObjectType::CommandBuffer, buffer, queue));
            object.detail.store(queue.expose_provenance() as u64, Relaxed);
        }
    }
}

impl api::clCommandNDRangeKernelKHR {
    pub fn after(&self, call: &Call, (): (), _: cl_int) {
        if call.succeeded()
            && let Some(buffer) = call.session.objects.get(self.command_buffer.addr(), ObjectType::CommandBuffer)
            // SAFETY: the driver has accepted the kernel.
            && let Some(name) = kernels::adopt(call, unsafe { Handle::new(self.kernel) }).name.get()
        {
            call.thread.note(&Note::BufferedLaunch { buffer: buffer.key().id(), name: name.index });
        }
    }
}

impl api::clEnqueueCommandBufferKHR {
    pub fn before(&mut self, call: &Call) -> (Enqueue, u64) {
        let buffer =
            call.session.objects.get(self.command_buffer.addr(), ObjectType::CommandBuffer);
        let own_queue = buffer.map_or(0, |buffer| buffer.detail.load(Relaxed) as usize);
        // SAFETY: the buffer is good, so the driver is about to read the list too.
        let given = buffer.and_then(|_| unsafe { raw::items(self.queues, self.num_queues) }.next());
        let queue = given.unwrap_or(std::ptr::with_exposed_provenance_mut(own_queue));
        let mut enqueue = Enqueue::new(call, queue, CommandType::CommandBuffer);
        enqueue.is_wanted &= enqueue.queue.is_some();
        (
            enqueue.with_event(call, &mut self.event),
            buffer.map_or(u64::MAX, |buffer| buffer.key().id()),
        )
    }

    forward_with_event!((Enqueue, u64), |state| state.0);

    pub fn after(&self, call: &Call, (enqueue, buffer): (Enqueue, u64), _: cl_int) {
        if enqueue.queue.is_none() {
            // A buffer from a function that we do not know has no queue to show it on.
            if call.succeeded() {
                call.session.spool.control().count_lost();
            }
            return;
        }
        let waits = (self.num_events_in_wait_list, self.event_wait_list);
        // SAFETY: these are the call's own arguments.
        unsafe {
            enqueue.finish(call, waits, self.event, false, |command, _| command.object = buffer)
        };
    }
}
