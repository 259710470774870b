//! The layer's own calls into the driver. They go to the next layer, so they are never recorded.

use super::{Arguments, table};
use crate::api;
use opencl_sys::cl_function_types::*;
use opencl_sys::*;
use std::ffi::{CStr, c_void};
use std::ptr::null_mut;

/// Calls a function of the next layer, or fails if it has none. Use it inside `unsafe`.
macro_rules! call {
    ($name:ident as $type:ty, $($argument:expr),*) => {
        match std::mem::transmute::<*const c_void, $type>(table::target(api::$name::FUNCTION)) {
            Some(function) => function($($argument),*),
            None => CL_INVALID_OPERATION,
        }
    };
}

/// An object that the driver can be asked about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Handle(*mut c_void);

// SAFETY: OpenCL's objects may be queried, retained and released from any thread.
unsafe impl Send for Handle {}
// SAFETY: as above.
unsafe impl Sync for Handle {}

/// One of the `clGet...Info` functions, with its other handle if it takes two.
#[derive(Clone, Copy)]
pub enum Query {
    Platform,
    Device,
    Queue,
    Memory,
    Image,
    Program,
    Build(Handle),
    Kernel,
    WorkGroup(Handle),
    Event,
    Profiling,
}

/// A value for which any bits are valid.
pub trait Plain: Copy + Default {}
impl Plain for u8 {}
impl Plain for i32 {}
impl Plain for u32 {}
impl Plain for u64 {}
impl Plain for usize {}
impl Plain for [usize; 3] {}

impl Handle {
    /// # Safety
    /// The object must stay alive while this is used, and be used only as its type allows. That
    /// holds during a call that the driver has accepted it in, and while we have a reference.
    pub unsafe fn new(handle: *mut c_void) -> Self {
        Self(handle)
    }

    pub fn address(self) -> usize {
        self.0.addr()
    }

    #[inline]
    fn ask(
        self,
        query: Query,
        name: cl_uint,
        size: usize,
        value: *mut c_void,
        size_out: *mut usize,
    ) -> cl_int {
        let it = self.0;
        // SAFETY: the handles are alive, and the callers below pass buffers of the size that they say.
        unsafe {
            match query {
                Query::Platform => {
                    call!(clGetPlatformInfo as clGetPlatformInfo_t, it, name, size, value, size_out)
                }
                Query::Device => {
                    call!(clGetDeviceInfo as clGetDeviceInfo_t, it, name, size, value, size_out)
                }
                Query::Queue => call!(
                    clGetCommandQueueInfo as clGetCommandQueueInfo_t,
                    it,
                    name,
                    size,
                    value,
                    size_out
                ),
                Query::Memory => call!(
                    clGetMemObjectInfo as clGetMemObjectInfo_t,
                    it,
                    name,
                    size,
                    value,
                    size_out
                ),
                Query::Image => {
                    call!(clGetImageInfo as clGetImageInfo_t, it, name, size, value, size_out)
                }
                Query::Program => {
                    call!(clGetProgramInfo as clGetProgramInfo_t, it, name, size, value, size_out)
                }
                Query::Build(device) => call!(
                    clGetProgramBuildInfo as clGetProgramBuildInfo_t,
                    it,
                    device.0,
                    name,
                    size,
                    value,
                    size_out
                ),
                Query::Kernel => {
                    call!(clGetKernelInfo as clGetKernelInfo_t, it, name, size, value, size_out)
                }
                Query::WorkGroup(device) => call!(
                    clGetKernelWorkGroupInfo as clGetKernelWorkGroupInfo_t,
                    it,
                    device.0,
                    name,
                    size,
                    value,
                    size_out
                ),
                Query::Event => {
                    call!(clGetEventInfo as clGetEventInfo_t, it, name, size, value, size_out)
                }
                Query::Profiling => call!(
                    clGetEventProfilingInfo as clGetEventProfilingInfo_t,
                    it,
                    name,
                    size,
                    value,
                    size_out
                ),
            }
        }
    }

    /// A value of fixed size, or the error code.
    #[inline]
    pub fn get<T: Plain>(self, query: Query, name: cl_uint) -> Result<T, cl_int> {
        let mut value = T::default();
        match self.ask(query, name, size_of::<T>(), (&raw mut value).cast(), null_mut()) {
            CL_SUCCESS => Ok(value),
            error => Err(error),
        }
    }

    /// A list, or the error code.
    pub fn list<T: Plain>(self, query: Query, name: cl_uint) -> Result<Vec<T>, cl_int> {
        let succeeded = |status| if status == CL_SUCCESS { Ok(()) } else { Err(status) };
        let mut size = 0;
        succeeded(self.ask(query, name, 0, null_mut(), &mut size))?;
        let mut list = vec![T::default(); size.div_ceil(size_of::<T>())];
        if size > 0 {
            succeeded(self.ask(query, name, size, list.as_mut_ptr().cast(), null_mut()))?;
        }
        Ok(list)
    }

    /// A string, which is empty after an error.
    pub fn text(self, query: Query, name: cl_uint) -> String {
        let bytes: Vec<u8> = self.list(query, name).unwrap_or_default();
        String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next().unwrap_or_default())
            .into_owned()
    }

    /// Objects that this one refers to, and so keeps alive.
    pub fn related(self, query: Query, name: cl_uint) -> Vec<Self> {
        let addresses = self.list(query, name).unwrap_or_default().into_iter();
        addresses.map(std::ptr::with_exposed_provenance_mut).map(Self).collect()
    }

    /// The devices of a platform.
    pub fn devices(self) -> Vec<Self> {
        let (mut devices, mut count) = ([null_mut(); 64], 0);
        // SAFETY: the platform is alive, and the list has room for 64.
        unsafe {
            call!(
                clGetDeviceIDs as clGetDeviceIDs_t,
                self.0,
                CL_DEVICE_TYPE_ALL,
                64,
                devices.as_mut_ptr(),
                &mut count
            )
        };
        devices.into_iter().take(count as usize).map(Self).collect()
    }

    /// A program's binary for one of its devices.
    pub fn binary(self, device: Self) -> Option<Vec<u8>> {
        let index =
            self.related(Query::Program, CL_PROGRAM_DEVICES).iter().position(|&it| it == device)?;
        let sizes: Vec<usize> = self.list(Query::Program, CL_PROGRAM_BINARY_SIZES).ok()?;
        let mut binaries: Vec<_> = sizes.into_iter().map(|size| vec![0u8; size]).collect();
        let mut places: Vec<_> = binaries.iter_mut().map(Vec::as_mut_ptr).collect();
        let (size, places) = (size_of_val(&places[..]), places.as_mut_ptr().cast());
        let status = self.ask(Query::Program, CL_PROGRAM_BINARIES, size, places, null_mut());
        binaries.into_iter().nth(index).filter(|_| status == CL_SUCCESS)
    }

    /// Builds a binary in this context, and keeps only the log.
    pub fn log_of_building(self, device: Self, binary: &[u8], options: &CStr) -> Option<String> {
        let create = table::target(api::clCreateProgramWithBinary::FUNCTION);
        // SAFETY: that is the function's type. The context and the device are alive, each list has one
        // entry, and the new program is ours until it is released.
        unsafe {
            let create = std::mem::transmute::<*const c_void, clCreateProgramWithBinary_t>(create)?;
            let program = create(
                self.0,
                1,
                &device.0,
                &binary.len(),
                &mut binary.as_ptr(),
                null_mut(),
                null_mut(),
            );
            if program.is_null() {
                return None;
            }
            let options = options.as_ptr();
            call!(
                clBuildProgram as clBuildProgram_t,
                program,
                1,
                &device.0,
                options,
                None,
                null_mut()
            );
            let log = Self(program).text(Query::Build(device), CL_PROGRAM_BUILD_LOG);
            call!(clReleaseProgram as clReleaseProgram_t, program);
            Some(log)
        }
    }

    /// Runs `ask` on a short-lived queue of this one's context and device, made from `properties`.
    /// The driver must be of OpenCL 2.0 or later.
    pub fn with_twin_queue<T>(
        self,
        properties: &[u64],
        ask: impl FnOnce(cl_command_queue) -> T,
    ) -> Option<T> {
        let [context, device] =
            [CL_QUEUE_CONTEXT, CL_QUEUE_DEVICE].map(|name| self.related(Query::Queue, name).pop());
        let create = table::target(api::clCreateCommandQueueWithProperties::FUNCTION);
        // SAFETY: the slot has this type, and the queue keeps its context and device alive. The twin is
        // released once.
        unsafe {
            let create =
                std::mem::transmute::<*const c_void, clCreateCommandQueueWithProperties_t>(create)?;
            let twin = create(context?.0, device?.0, properties.as_ptr(), null_mut());
            let answer = (!twin.is_null()).then(|| ask(twin))?;
            call!(clReleaseCommandQueue as clReleaseCommandQueue_t, twin);
            Some(answer)
        }
    }

    /// Sends a queue's commands to its device.
    pub fn flush(self) -> bool {
        // SAFETY: the queue is alive.
        unsafe { call!(clFlush as clFlush_t, self.0) == CL_SUCCESS }
    }

    /// Takes a reference to an event.
    pub fn retain_event(self) -> Option<Event> {
        // SAFETY: the event is alive.
        (unsafe { call!(clRetainEvent as clRetainEvent_t, self.0) } == CL_SUCCESS)
            .then_some(Event(self))
    }
}

/// A reference of our own to an event. Dropping it does not release it, as the driver may be gone.
#[derive(Debug)]
pub struct Event(Handle);

impl Event {
    /// # Safety
    /// The reference to `event` must be ours.
    pub unsafe fn own(event: cl_event) -> Self {
        Self(Handle(event))
    }

    #[inline]
    pub fn handle(&self) -> Handle {
        self.0
    }

    /// Blocks until it has ended, and says whether it succeeded.
    pub fn wait(&self) -> bool {
        /// The thread may be cancelled meanwhile.
        type Wait = Option<unsafe extern "C-unwind" fn(cl_uint, *const cl_event) -> cl_int>;
        // SAFETY: we have a reference.
        unsafe { call!(clWaitForEvents as Wait, 1, &self.0.0) == CL_SUCCESS }
    }

    /// Has the driver call `callback` when it ends.
    pub fn on_completion(&self, callback: extern "C" fn(cl_event, cl_int, *mut c_void)) {
        // SAFETY: we have a reference, and the callback is a safe function that stays loaded.
        unsafe {
            call!(
                clSetEventCallback as clSetEventCallback_t,
                self.0.0,
                CL_COMPLETE,
                Some(callback),
                null_mut()
            )
        };
    }

    #[inline]
    pub fn release(self) {
        // SAFETY: we have a reference, and this ends it.
        unsafe { call!(clReleaseEvent as clReleaseEvent_t, self.0.0) };
    }
}
