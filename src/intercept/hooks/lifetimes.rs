//! Retains and releases, the creation of simple objects, and the queries that hand objects back.

use super::hooks;
use crate::driver::raw;
use crate::intercept as api;
use crate::state::{Call, Object};
use clprof_format::schema::ObjectType::{self, *};
use opencl_sys::*;
use std::ffi::c_void;

/// Notes the object that a call has created, unless the call failed.
pub fn create(
    call: &Call,
    kind: ObjectType,
    handle: *mut c_void,
    parent: *mut c_void,
) -> Option<&'static Object> {
    let objects = &call.session.objects;
    (!handle.is_null())
        .then(|| objects.create(call, objects.describe(kind, handle.addr(), parent.addr())))
}

/// Notes the handle that a query has given to the program.
///
/// # Safety
/// `value` must be null, or hold a handle that the driver has written.
pub unsafe fn lend(call: &Call, value: *mut c_void, kind: ObjectType) {
    // SAFETY: the caller guarantees that `value` is null or holds a handle.
    if let Some(handle) = unsafe { raw::read(value.cast::<usize>()) } {
        call.session.objects.lend(call.thread, handle, kind);
    }
}

/// Counts a release. The layer's events keep other objects alive, so it first releases those that it
/// can: otherwise the program's destructor callbacks would run later than without the layer.
#[inline]
fn before_release(call: &Call, handle: usize, kind: ObjectType) {
    let session = call.session;
    match kind {
        Context
            if session
                .objects
                .get(handle, kind)
                .is_some_and(|it| it.counts().references() == 1) =>
        {
            call.start_clock();
            session.collector.catch_up();
        }
        Queue => {
            if let Some(queue) = session.objects.queue(handle) {
                call.start_clock();
                session.collector.release_known(call.thread, queue);
            }
        }
        Buffer | Kernel | Program | CommandBuffer => {
            call.start_clock();
            session.collector.release_deferred();
        }
        // Only a device that is known to be a sub-device can be misused.
        SubDevice => _ = session.objects.check_if_known(call, handle, |kind| kind == SubDevice),
        _ => {}
    }
    session.objects.release(call, handle, kind);
}

macro_rules! references {
    ($($retain:ident, $release:ident: $field:ident is $kind:ident;)*) => {$(
        impl api::$retain {
            #[inline]
            pub unsafe fn after(&self, call: &Call, (): (), _: cl_int) {
                if call.succeeded() {
                    call.session.objects.retain(call, self.$field.addr(), $kind);
                }
            }
        }

        impl api::$release {
            #[inline]
            pub unsafe fn before(&mut self, call: &Call) {
                before_release(call, self.$field.addr(), $kind);
            }
        }
    )*};
}

references! {
    clRetainContext, clReleaseContext: context is Context;
    clRetainDevice, clReleaseDevice: device is SubDevice;
    clRetainDeviceEXT, clReleaseDeviceEXT: device is SubDevice;
    clRetainCommandQueue, clReleaseCommandQueue: command_queue is Queue;
    clRetainMemObject, clReleaseMemObject: memobj is Buffer;
    clRetainSampler, clReleaseSampler: sampler is Sampler;
    clRetainProgram, clReleaseProgram: program is Program;
    clRetainKernel, clReleaseKernel: kernel is Kernel;
    clRetainEvent, clReleaseEvent: event is Event;
    clRetainCommandBufferKHR, clReleaseCommandBufferKHR: command_buffer is CommandBuffer;
    clRetainSemaphoreKHR, clReleaseSemaphoreKHR: sema_object is Semaphore;
    clRetainAcceleratorINTEL, clReleaseAcceleratorINTEL: accelerator is Accelerator;
}

hooks! { clCreateContext, clCreateContextFromType => {
    pub unsafe fn after(&self, call: &Call, (): (), context: cl_context) {
        create(call, Context, context, std::ptr::null_mut());
    }
}}

hooks! { clCreateSampler, clCreateSamplerWithProperties => {
    pub unsafe fn after(&self, call: &Call, (): (), sampler: cl_sampler) {
        create(call, Sampler, sampler, self.context);
    }
}}

impl api::clCreateSemaphoreWithPropertiesKHR {
    pub unsafe fn after(&self, call: &Call, (): (), semaphore: cl_semaphore_khr) {
        create(call, Semaphore, semaphore, self.context);
    }
}

impl api::clCreateAcceleratorINTEL {
    pub unsafe fn after(&self, call: &Call, (): (), accelerator: *mut c_void) {
        create(call, Accelerator, accelerator, self.context);
    }
}

/// The hooks ask for the number of sub-devices even if the program does not.
macro_rules! sub_devices {
    ($($function:ident: $room:ident, $count:ident;)*) => {$(
        impl api::$function {
            pub unsafe fn before(&mut self, _: &Call) -> cl_uint {
                0
            }

            pub unsafe fn forward(mut self, _: &Call, count: &mut cl_uint, driver: impl Fn(Self) -> cl_int) -> cl_int {
                if self.$count.is_null() && !self.out_devices.is_null() {
                    self.$count = count;
                }
                driver(self)
            }

            pub unsafe fn after(&self, call: &Call, count: cl_uint, _: cl_int) {
                if call.succeeded() {
                    // SAFETY: the driver has written the count, and that many devices.
                    let devices = unsafe { raw::items(self.out_devices, raw::read(self.$count).unwrap_or(count).min(self.$room)) };
                    devices.for_each(|device| _ = create(call, SubDevice, device, self.in_device));
                }
            }
        }
    )*};
}

sub_devices! {
    clCreateSubDevices: num_devices, num_devices_ret;
    clCreateSubDevicesEXT: num_entries, num_devices;
}

/// A row is `function: QUERY gives Type, ...`.
macro_rules! queries {
    ($($function:ident: $($name:ident gives $kind:ident),*;)*) => {$(
        impl api::$function {
            #[inline]
            pub unsafe fn after(&self, call: &Call, (): (), _: cl_int) {
                let kind = match self.param_name {
                    $($name if call.succeeded() => $kind,)*
                    _ => return,
                };
                // SAFETY: the driver has answered this query with a handle.
                unsafe { lend(call, self.param_value, kind) };
            }
        }
    )*};
}

queries! {
    clGetCommandQueueInfo: CL_QUEUE_CONTEXT gives Context, CL_QUEUE_DEVICE_DEFAULT gives Queue;
    clGetMemObjectInfo: CL_MEM_CONTEXT gives Context, CL_MEM_ASSOCIATED_MEMOBJECT gives Buffer;
    clGetImageInfo: CL_IMAGE_BUFFER gives Buffer;
    clGetSamplerInfo: CL_SAMPLER_CONTEXT gives Context;
    clGetKernelInfo: CL_KERNEL_CONTEXT gives Context, CL_KERNEL_PROGRAM gives Program;
    clGetSemaphoreInfoKHR: CL_SEMAPHORE_CONTEXT_KHR gives Context;
    clGetCommandBufferInfoKHR: CL_COMMAND_BUFFER_CONTEXT_KHR gives Context, CL_COMMAND_BUFFER_QUEUES_KHR gives Queue;
}

macro_rules! reference_counts {
    ($($function:ident: $name:ident;)*) => {$(
        impl api::$function {
            /// Releases the layer's events before a query of the reference count, because some
            /// drivers include the events' references to other objects in it.
            #[inline]
            pub unsafe fn before(&mut self, call: &Call) {
                if self.param_name == $name {
                    call.start_clock();
                    call.session.collector.catch_up();
                }
            }
        }
    )*};
}

reference_counts! {
    clGetContextInfo: CL_CONTEXT_REFERENCE_COUNT;
    clGetCommandQueueInfo: CL_QUEUE_REFERENCE_COUNT;
    clGetMemObjectInfo: CL_MEM_REFERENCE_COUNT;
    clGetKernelInfo: CL_KERNEL_REFERENCE_COUNT;
    clGetCommandBufferInfoKHR: CL_COMMAND_BUFFER_REFERENCE_COUNT_KHR;
}
