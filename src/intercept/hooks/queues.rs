//! Turns profiling on in every queue, and hides that from the program.

use super::hooks;
use crate::driver::{Handle, kind, raw};
use crate::intercept as api;
use crate::state::{Call, Profiling, Queue, guard, lock};
use clprof_format::schema::ObjectType;
use clprof_options::Domain;
use opencl_sys::*;

const PROFILING: u64 = CL_QUEUE_PROFILING_ENABLE;
const OUT_OF_ORDER: u64 = CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE;

/// Gives a state to a queue that an unknown extension has made, or that was made before a fork.
#[cold]
pub fn adopt(call: &Call, handle: Handle<kind::Queue>) -> Option<&'static Queue> {
    let device = handle.device()?;
    let flags: u64 = handle.info().get(CL_QUEUE_PROPERTIES).ok()?;
    let object = call.session.objects.adopt(call.thread, handle.address(), ObjectType::Queue);
    let queue =
        call.session.collector.add_queue(call.thread, object, device, flags & OUT_OF_ORDER != 0);
    let own = if flags & PROFILING != 0 { Profiling::Program } else { Profiling::Off };
    queue.set_profiling(
        inherited(call, handle.address(), ObjectType::Queue).map_or(own, Queue::profiling),
    );
    Some(queue)
}

fn inherited(call: &Call, handle: usize, kind: ObjectType) -> Option<&'static Queue> {
    call.session.ancestors().find_map(|session| session.objects.get(handle, kind))?.queue.get()
}

/// The queue with this handle, or the queue of the event with this handle, if only the layer turned
/// its profiling on.
pub fn forced(call: &Call, handle: usize, kind: ObjectType) -> Option<&'static Queue> {
    let own = call.session.objects.get(handle, kind).and_then(|object| object.queue.get());
    own.or_else(|| inherited(call, handle, kind))
        .filter(|queue| queue.profiling() == Profiling::Forced)
}

/// A call that creates a queue, before the driver has answered.
#[derive(Default)]
pub struct Request {
    /// The flags that the program asked for.
    flags: u64,
    is_forced: bool,
    /// The program's property list, if the function takes one.
    given: Option<Vec<u64>>,
    /// The same list with profiling on.
    ours: Vec<u64>,
}

impl Request {
    /// Queues on the device take no commands from the host, and are left alone.
    fn new(call: &Call, flags: u64) -> Self {
        let domains = [Domain::Kernels, Domain::Transfers, Domain::Sync];
        let times_commands = domains.iter().any(|&domain| call.session.options.records(domain));
        let is_forced = times_commands && flags & (PROFILING | CL_QUEUE_ON_DEVICE) == 0;
        Self { flags, is_forced, ..Self::default() }
    }

    /// Calls the driver with our arguments, and if it refuses those, with the ones that the program gave.
    fn make<A>(
        &mut self,
        ours: A,
        gave: A,
        driver: impl Fn(A) -> cl_command_queue,
    ) -> cl_command_queue {
        let queue = self.is_forced.then(|| driver(ours)).filter(|queue| !queue.is_null());
        self.is_forced = queue.is_some();
        queue.unwrap_or_else(|| driver(gave))
    }

    /// # Safety
    /// `device` must be the argument of `call`.
    unsafe fn finish(
        self,
        call: &Call,
        handle: cl_command_queue,
        context: cl_context,
        device: cl_device_id,
    ) {
        let objects = &call.session.objects;
        if !call.succeeded() {
            return;
        }
        if self.flags & CL_QUEUE_ON_DEVICE != 0 {
            call.session.collector.note_device_queue();
        }
        // Asking for the default queue on a device again gives the same one, retained.
        if self.flags & CL_QUEUE_ON_DEVICE_DEFAULT != 0
            && objects.get(handle.addr(), ObjectType::Queue).is_some()
        {
            return objects.retain(call, handle.addr(), ObjectType::Queue);
        }
        let object = objects
            .create(call, objects.describe(ObjectType::Queue, handle.addr(), context.addr()));
        // SAFETY: the driver has accepted the device, and the queue keeps it alive.
        let device = unsafe { Handle::new(device) };
        let queue = call.session.collector.add_queue(
            call.thread,
            object,
            device,
            self.flags & OUT_OF_ORDER != 0,
        );
        queue.set_profiling(match (self.is_forced, self.flags & PROFILING) {
            (true, _) => Profiling::Forced,
            (_, 0) => Profiling::Off,
            _ => Profiling::Program,
        });
        *lock(&queue.given_properties) = self.given.filter(|_| self.is_forced);
    }
}

impl api::clCreateCommandQueue {
    pub unsafe fn before(&mut self, call: &Call) -> Request {
        Request::new(call, self.properties)
    }

    pub unsafe fn forward(
        self,
        _: &Call,
        request: &mut Request,
        driver: impl Fn(Self) -> cl_command_queue,
    ) -> cl_command_queue {
        request.make(Self { properties: self.properties | PROFILING, ..self }, self, driver)
    }

    pub unsafe fn after(&self, call: &Call, request: Request, queue: cl_command_queue) {
        // SAFETY: `finish` requires the device to be the call's argument, which `self.device` is.
        unsafe { request.finish(call, queue, self.context, self.device) };
    }
}

hooks! { clCreateCommandQueueWithProperties, clCreateCommandQueueWithPropertiesKHR => {
    pub unsafe fn before(&mut self, call: &Call) -> Request {
        // SAFETY: `properties` is null or ends with a zero, because the driver is about to read it
        // in that way.
        let mut pairs = unsafe { raw::properties(self.properties) };
        let list = |pairs: &[[u64; 2]]| [pairs.as_flattened(), &[0]].concat();
        let given = if self.properties.is_null() { Vec::new() } else { list(&pairs) };
        let at = pairs.iter().position(|pair| pair[0] == u64::from(CL_QUEUE_PROPERTIES)).unwrap_or_else(|| {
            pairs.push([CL_QUEUE_PROPERTIES.into(), 0]);
            pairs.len() - 1
        });
        let request = Request::new(call, pairs[at][1]);
        pairs[at][1] |= PROFILING;
        Request { given: Some(given), ours: list(&pairs), ..request }
    }

    pub unsafe fn forward(self, _: &Call, request: &mut Request, driver: impl Fn(Self) -> cl_command_queue) -> cl_command_queue {
        request.make(Self { properties: request.ours.as_ptr(), ..self }, self, driver)
    }

    pub unsafe fn after(&self, call: &Call, request: Request, queue: cl_command_queue) {
        // SAFETY: `finish` requires the device to be the call's argument, which `self.device` is.
        unsafe { request.finish(call, queue, self.context, self.device) };
    }
}}

impl api::clGetCommandQueueInfo {
    pub unsafe fn forward(
        self,
        call: &Call,
        (): &mut (),
        driver: impl Fn(Self) -> cl_int,
    ) -> cl_int {
        let queue = guard(|| forced(call, self.command_queue.addr(), ObjectType::Queue)).flatten();
        let Some(queue) = queue else { return driver(self) };
        if self.param_name == CL_QUEUE_PROPERTIES_ARRAY {
            // SAFETY: `self` is the call in progress, and `queue` is the state of its queue.
            return unsafe { self.answer_with_given_list(queue, driver) };
        }
        let status = driver(self);
        if self.param_name == CL_QUEUE_PROPERTIES && status == CL_SUCCESS {
            // SAFETY: the driver has just written the queue's flags through this pointer, unless it is null.
            unsafe { raw::amend(self.param_value.cast::<u64>(), |flags| flags & !PROFILING) };
        }
        status
    }

    /// Answers `CL_QUEUE_PROPERTIES_ARRAY` as the driver would for the list that the program gave.
    ///
    /// # Safety
    /// As for a hook, and `queue` must be the state of the call's queue.
    unsafe fn answer_with_given_list(
        self,
        queue: &Queue,
        driver: impl Fn(Self) -> cl_int,
    ) -> cl_int {
        // The driver is asked first, because it decides whether the query exists, and what it gives for
        // a queue that was made without a list.
        let (mut list, mut size) = ([0u64; 520], 0);
        let (param_value, param_value_size) = (list.as_mut_ptr().cast(), size_of_val(&list));
        let own_query =
            Self { param_value, param_value_size, param_value_size_ret: &mut size, ..self };
        if driver(own_query) != CL_SUCCESS {
            return driver(self);
        }
        let given = queue.given_properties.try_lock().ok().and_then(|given| given.clone());
        // For a list of only a terminator, NVIDIA's driver answers with nothing and others with the
        // terminator. So the driver is asked about a queue that was really made in that way.
        if given.as_deref() == Some(&[0]) {
            let ask = |command_queue| driver(Self { command_queue, ..self });
            // SAFETY: the driver has just accepted the queue, and a query of OpenCL 3.0.
            let status = unsafe { Handle::new(self.command_queue).with_temporary_queue(ask) };
            if let Some(status) = status {
                return status;
            }
        }
        let list = given.unwrap_or_else(|| match list.get(..size / 8) {
            Some(&[name, flags, 0]) if flags != PROFILING => vec![name, flags & !PROFILING, 0],
            _ => Vec::new(),
        });
        let bytes: Vec<u8> = list.iter().flat_map(|word| word.to_ne_bytes()).collect();
        // SAFETY: the program passed these pointers and this size to receive the answer.
        unsafe {
            raw::answer(&bytes, self.param_value_size, self.param_value, self.param_value_size_ret)
        }
    }
}

impl api::clSetCommandQueueProperty {
    pub unsafe fn forward(
        self,
        call: &Call,
        (): &mut (),
        driver: impl Fn(Self) -> cl_int,
    ) -> cl_int {
        let Some(queue) = guard(|| call.session.objects.queue(self.command_queue.addr())).flatten()
        else {
            return driver(self);
        };
        let (before, enable) = (queue.profiling(), self.enable != CL_FALSE);
        let properties = if enable { self.properties } else { self.properties & !PROFILING };
        let status = driver(Self { properties, ..self });
        if status != CL_SUCCESS {
            return status;
        }
        if before == Profiling::Forced {
            // SAFETY: the driver has just written the queue's flags through this pointer, unless it is null.
            unsafe { raw::amend(self.old_properties, |flags| flags & !PROFILING) };
        }
        if self.properties & PROFILING != 0 && (enable || before != Profiling::Off) {
            queue.set_profiling(if enable { Profiling::Program } else { Profiling::Forced });
        }
        if self.properties & OUT_OF_ORDER != 0 {
            queue.set_out_of_order(enable);
        }
        status
    }
}
