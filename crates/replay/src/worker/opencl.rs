//! The worker's calls into OpenCL. They go straight to the loader's functions, because the wrappers
//! of `cl3` take no source that is not UTF-8, and lose the log of a failed link and the pointer of
//! a USM allocation.

use anyhow::Result;
use clprof_client::{Checked, Device};
use opencl_sys::*;
use std::ffi::{CString, c_void};

/// Calls a function of the loader, and gives its result. Every argument must be fit for it.
macro_rules! raw {
    ($function:ident($($argument:expr),*)) => {{
        use anyhow::Context as _;
        let loader = clprof_client::cl3::load_library().as_ref().ok();
        let result = loader.and_then(|loader| loader.$function($($argument),*));
        result.context(concat!("the OpenCL loader lacks ", stringify!($function)))?
    }};
}

/// Calls a function that gives a status, and gives a `Result`.
macro_rules! call {
    ($function:ident($($argument:expr),*)) => {
        $crate::worker::opencl::succeeded(
            $crate::worker::opencl::raw!($function($($argument),*)),
            stringify!($function),
        )
    };
}

/// Calls a function whose last parameter, which is left out here, takes the status.
macro_rules! create {
    ($function:ident($($argument:expr),*)) => {{
        let mut status = opencl_sys::CL_SUCCESS;
        let object = $crate::worker::opencl::raw!($function($($argument,)* &raw mut status));
        $crate::worker::opencl::succeeded(status, stringify!($function)).map(|()| object)
    }};
}

pub(super) use {call, create, raw};

pub fn succeeded(status: cl_int, function: &str) -> Result<()> {
    if status == CL_SUCCESS { Ok(()) } else { Err(status).checked(function) }
}

/// A reference to an OpenCL object, which is released when this is dropped.
pub struct Owned {
    pub handle: *mut c_void,
    release: unsafe fn(*mut c_void) -> Result<(), cl_int>,
}

impl Owned {
    pub fn program(handle: cl_program) -> Self {
        Self { handle, release: clprof_client::cl3::program::release_program }
    }

    pub fn kernel(handle: cl_kernel) -> Self {
        Self { handle, release: clprof_client::cl3::kernel::release_kernel }
    }

    pub fn event(handle: cl_event) -> Self {
        Self { handle, release: clprof_client::cl3::event::release_event }
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        // SAFETY: the reference is ours, and its constructor chose the function for its type.
        let _ = unsafe { (self.release)(self.handle) };
    }
}

/// A device with its context and an in-order queue. They last as long as the worker, as does all
/// memory that is made in them.
#[derive(Clone, Copy)]
pub struct Queue {
    pub device: Device,
    pub context: cl_context,
    pub handle: cl_command_queue,
}

impl Queue {
    pub fn open(device: Device) -> Result<Self> {
        let (id, nothing) = (device.id(), std::ptr::null_mut());
        let context = create!(clCreateContext(std::ptr::null(), 1, &id, None, nothing))?;
        let handle = create!(clCreateCommandQueue(context, id, CL_QUEUE_PROFILING_ENABLE))?;
        Ok(Self { device, context, handle })
    }

    pub fn is_cpu(self) -> bool {
        self.device.number(CL_DEVICE_TYPE).is_some_and(|kind| kind & CL_DEVICE_TYPE_CPU != 0)
    }

    pub fn has_extension(self, name: &str) -> bool {
        self.device.text(CL_DEVICE_EXTENSIONS).split_whitespace().any(|it| it == name)
    }

    /// A function of an extension.
    ///
    /// # Safety
    /// `F` must be its type.
    pub unsafe fn extension<F>(self, name: &str) -> Result<Option<F>> {
        let name = CString::new(name)?;
        let address =
            raw!(clGetExtensionFunctionAddressForPlatform(self.device.platform(), name.as_ptr()));
        // SAFETY: the caller guarantees that the type is an `Option` of this function, for which
        // null is `None`.
        Ok(unsafe { std::mem::transmute_copy(&address) })
    }
}

/// Calls a function of an extension, and gives its result. Use it inside `unsafe`.
macro_rules! extension {
    ($queue:expr, $function:ident as $type:ty, $($argument:expr),*) => {{
        let function: $type = $queue.extension(stringify!($function))?;
        anyhow::Context::context(function, concat!("the driver lacks ", stringify!($function)))?($($argument),*)
    }};
}
pub(super) use extension;

/// An answer to a query, as sizes.
pub fn sizes(answer: &[u8]) -> Vec<u64> {
    answer.as_chunks().0.iter().map(|&size| usize::from_ne_bytes(size) as u64).collect()
}

/// An answer to a query, as text.
pub fn text(answer: &[u8]) -> String {
    String::from_utf8_lossy(answer).trim_end_matches('\0').trim().to_owned()
}
