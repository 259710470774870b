//! Handles of objects that are known to be alive, and the queries that each type allows.

use super::{call, function, next};
use clprof_api::Function;
use opencl_sys::cl_function_types::*;
use opencl_sys::*;
use std::ffi::{CStr, c_void};
use std::marker::PhantomData;
use std::ptr::null_mut;

/// The types of object that a [`Handle`] can stand for.
pub mod kind {
    use clprof_api::Function;

    pub trait Kind: Copy {
        /// The type's `clGet...Info` function.
        const INFO: Function;
    }

    macro_rules! kinds {
        ($($kind:ident: $info:ident;)*) => {$(
            #[derive(Clone, Copy, Debug, PartialEq, Eq)]
            pub enum $kind {}

            impl Kind for $kind {
                const INFO: Function = Function::of_row(stringify!($info));
            }
        )*};
    }

    kinds! {
        Platform: clGetPlatformInfo;
        Device: clGetDeviceInfo;
        Context: clGetContextInfo;
        Queue: clGetCommandQueueInfo;
        Memory: clGetMemObjectInfo;
        Sampler: clGetSamplerInfo;
        Program: clGetProgramInfo;
        Kernel: clGetKernelInfo;
        Event: clGetEventInfo;
    }
}

/// An object of type `K` that stays alive for `'a`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Handle<'a, K>(*mut c_void, PhantomData<(&'a (), K)>);

// SAFETY: OpenCL's objects may be queried, retained and released from any thread.
unsafe impl<K> Send for Handle<'_, K> {}
// SAFETY: OpenCL's objects may be queried from several threads at once.
unsafe impl<K> Sync for Handle<'_, K> {}

impl<'a, K: kind::Kind> Handle<'a, K> {
    /// # Safety
    /// `handle` must be an object of type `K` that stays alive for `'a`. An argument that the
    /// driver has accepted stays alive until the call returns to the program.
    #[inline]
    pub unsafe fn new(handle: *mut c_void) -> Self {
        Self(handle, PhantomData)
    }

    #[inline]
    pub fn raw(self) -> *mut c_void {
        self.0
    }

    #[inline]
    pub fn address(self) -> usize {
        self.0.addr()
    }

    /// The queries of the type's `clGet...Info` function.
    #[inline]
    pub fn info(self) -> Info<'a> {
        self.queries(K::INFO, None)
    }

    #[inline]
    fn queries(self, function: Function, device: Option<Handle<'a, kind::Device>>) -> Info<'a> {
        Info { function, object: self.0, device }
    }

    /// The objects that the query `name` answers with.
    ///
    /// # Safety
    /// The answer must be handles of type `R` that this object keeps alive.
    unsafe fn related<R>(self, name: cl_uint) -> Vec<Handle<'a, R>> {
        let addresses: Vec<usize> = self.info().list(name).unwrap_or_default();
        let handle = |address| Handle(std::ptr::with_exposed_provenance_mut(address), PhantomData);
        addresses.into_iter().filter(|&address| address != 0).map(handle).collect()
    }
}

/// Defines a method for each query that answers with one other object.
macro_rules! relations {
    ($($kind:ident.$method:ident: $name:ident gives $related:ident;)*) => {$(
        impl<'a> Handle<'a, kind::$kind> {
            pub fn $method(self) -> Option<Handle<'a, kind::$related>> {
                // SAFETY: OpenCL defines each of these queries to return a handle of the related
                // type, and an object keeps alive the object that it was made from.
                unsafe { self.related($name) }.pop()
            }
        }
    )*};
}

relations! {
    Device.platform: CL_DEVICE_PLATFORM gives Platform;
    Queue.context: CL_QUEUE_CONTEXT gives Context;
    Queue.device: CL_QUEUE_DEVICE gives Device;
    Program.context: CL_PROGRAM_CONTEXT gives Context;
    Kernel.program: CL_KERNEL_PROGRAM gives Program;
    Event.queue: CL_EVENT_COMMAND_QUEUE gives Queue;
}

/// A type for which every bit pattern is a valid value.
///
/// # Safety
/// The driver may fill a value of the type with any bytes.
pub unsafe trait Plain: Copy + Default {}

macro_rules! plain {
    ($($type:ty),*) => {$(
        // SAFETY: the type consists of integers.
        unsafe impl Plain for $type {}
    )*};
}
plain!(u8, i32, u32, u64, usize, [usize; 3]);

/// One `clGet...Info` function, bound to the objects that it is asked about.
#[derive(Clone, Copy)]
pub struct Info<'a> {
    function: Function,
    object: *mut c_void,
    /// The second handle of the functions that take one.
    device: Option<Handle<'a, kind::Device>>,
}

impl Info<'_> {
    /// # Safety
    /// `value` must be null or have room for `size` bytes, and `size_out` must be null or writable.
    #[inline]
    unsafe fn ask(
        self,
        name: cl_uint,
        size: usize,
        value: *mut c_void,
        size_out: *mut usize,
    ) -> cl_int {
        use std::mem::transmute;
        let function = next::for_own_call(self.function);
        // SAFETY: all `clGet...Info` functions have one of these two types, and the handles are alive.
        let status = unsafe {
            match self.device {
                None => transmute::<next::Pointer, clGetEventInfo_t>(function)
                    .map(|ask| ask(self.object, name, size, value, size_out)),
                Some(device) => transmute::<next::Pointer, clGetProgramBuildInfo_t>(function)
                    .map(|ask| ask(self.object, device.0, name, size, value, size_out)),
            }
        };
        status.unwrap_or(CL_INVALID_OPERATION)
    }

    /// A value of fixed size, or the error code.
    #[inline]
    pub fn get<T: Plain>(self, name: cl_uint) -> Result<T, cl_int> {
        let mut value = T::default();
        // SAFETY: `value` has room for the `size_of::<T>()` bytes that the driver may write, and
        // any bytes are a valid `T`.
        let status = unsafe { self.ask(name, size_of::<T>(), (&raw mut value).cast(), null_mut()) };
        succeeded(status).map(|()| value)
    }

    /// A list, or the error code.
    pub fn list<T: Plain>(self, name: cl_uint) -> Result<Vec<T>, cl_int> {
        let mut size = 0;
        // SAFETY: with a null `value` the driver writes only `size`.
        succeeded(unsafe { self.ask(name, 0, null_mut(), &mut size) })?;
        let mut list = vec![T::default(); size.div_ceil(size_of::<T>())];
        if size > 0 {
            // SAFETY: the list has room for `size` bytes.
            succeeded(unsafe { self.ask(name, size, list.as_mut_ptr().cast(), null_mut()) })?;
        }
        Ok(list)
    }

    /// A string, which is empty after an error.
    pub fn text(self, name: cl_uint) -> String {
        let bytes: Vec<u8> = self.list(name).unwrap_or_default();
        String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next().unwrap_or_default())
            .into_owned()
    }
}

#[inline]
fn succeeded(status: cl_int) -> Result<(), cl_int> {
    if status == CL_SUCCESS { Ok(()) } else { Err(status) }
}

impl<'a> Handle<'a, kind::Platform> {
    pub fn devices(self) -> Vec<Handle<'a, kind::Device>> {
        const MOST: cl_uint = 64;
        let (mut devices, mut count) = ([null_mut(); MOST as usize], 0);
        let list = devices.as_mut_ptr();
        // SAFETY: the platform is alive, and the list has room for `MOST`.
        unsafe {
            call!(
                clGetDeviceIDs as clGetDeviceIDs_t,
                self.0,
                CL_DEVICE_TYPE_ALL,
                MOST,
                list,
                &mut count
            )
        };
        devices.into_iter().take(count as usize).map(|device| Handle(device, PhantomData)).collect()
    }
}

impl Handle<'_, kind::Context> {
    /// Builds a temporary program from a binary, and gives its build log.
    pub fn log_of_building(
        self,
        device: Handle<kind::Device>,
        binary: &[u8],
        options: &CStr,
    ) -> Option<String> {
        let (length, mut bytes, options) = (binary.len(), binary.as_ptr(), options.as_ptr());
        // SAFETY: the context and the device are alive, each list has one entry, and the new program
        // is ours until it is released.
        unsafe {
            let create = function!(clCreateProgramWithBinary as clCreateProgramWithBinary_t)?;
            let program = create(self.0, 1, &device.0, &length, &mut bytes, null_mut(), null_mut());
            if program.is_null() {
                return None;
            }
            call!(
                clBuildProgram as clBuildProgram_t,
                program,
                1,
                &device.0,
                options,
                None,
                null_mut()
            );
            let log = Handle::new(program).build_info(device).text(CL_PROGRAM_BUILD_LOG);
            call!(clReleaseProgram as clReleaseProgram_t, program);
            Some(log)
        }
    }
}

impl Handle<'_, kind::Queue> {
    /// Runs `ask` on a temporary queue of the same context and device, made from a property list that
    /// holds only its terminator.
    ///
    /// # Safety
    /// The driver must implement OpenCL 2.0 or later: the loader does not check an older one's slot.
    pub unsafe fn with_temporary_queue<T>(
        self,
        ask: impl FnOnce(cl_command_queue) -> T,
    ) -> Option<T> {
        let (context, device) = (self.context()?, self.device()?);
        // SAFETY: the queue keeps its context and device alive, and the new queue is released once.
        unsafe {
            let create = function!(
                clCreateCommandQueueWithProperties as clCreateCommandQueueWithProperties_t
            )?;
            let queue = create(context.0, device.0, [0].as_ptr(), null_mut());
            let answer = (!queue.is_null()).then(|| ask(queue))?;
            call!(clReleaseCommandQueue as clReleaseCommandQueue_t, queue);
            Some(answer)
        }
    }

    /// Sends the queue's commands to its device, and says whether that worked.
    pub fn flush(self) -> bool {
        // SAFETY: a `Handle` is alive, and `clFlush` takes no other argument.
        unsafe { call!(clFlush as clFlush_t, self.0) == CL_SUCCESS }
    }
}

impl<'a> Handle<'a, kind::Memory> {
    /// The queries of `clGetImageInfo`, which fail for a buffer.
    pub fn image_info(self) -> Info<'a> {
        self.queries(const { Function::of_row("clGetImageInfo") }, None)
    }

    /// `CL_MEM_SIZE`, or 0 if the driver does not tell.
    pub fn size(self) -> usize {
        self.info().get(CL_MEM_SIZE).unwrap_or(0)
    }
}

impl<'a> Handle<'a, kind::Program> {
    pub fn build_info(self, device: Handle<'a, kind::Device>) -> Info<'a> {
        self.queries(const { Function::of_row("clGetProgramBuildInfo") }, Some(device))
    }

    pub fn devices(self) -> Vec<Handle<'a, kind::Device>> {
        // SAFETY: `CL_PROGRAM_DEVICES` returns devices, and a program keeps its devices alive.
        unsafe { self.related(CL_PROGRAM_DEVICES) }
    }

    /// The program's binary for one of its devices.
    pub fn binary(self, device: Handle<kind::Device>) -> Option<Vec<u8>> {
        let index = self.devices().iter().position(|own| own.0 == device.0)?;
        let sizes: Vec<usize> = self.info().list(CL_PROGRAM_BINARY_SIZES).ok()?;
        let mut binaries: Vec<_> = sizes.into_iter().map(|size| vec![0u8; size]).collect();
        let mut places: Vec<_> = binaries.iter_mut().map(Vec::as_mut_ptr).collect();
        let (size, places) = (size_of_val(&places[..]), places.as_mut_ptr().cast());
        // SAFETY: each pointer in `places` has room for the size that `CL_PROGRAM_BINARY_SIZES` has
        // just given.
        let status = unsafe { self.info().ask(CL_PROGRAM_BINARIES, size, places, null_mut()) };
        binaries.into_iter().nth(index).filter(|_| status == CL_SUCCESS)
    }

    /// The build logs of the program's devices, without empty or repeated ones.
    pub fn build_log(self) -> String {
        let log = |device| self.build_info(device).text(CL_PROGRAM_BUILD_LOG);
        let mut logs: Vec<_> = self.devices().into_iter().map(log).collect();
        logs.retain(|log| !log.trim().is_empty());
        logs.dedup();
        logs.join("\n")
    }

    /// Whether the last build failed on any device.
    pub fn has_failed_build(self) -> bool {
        let status = |device| self.build_info(device).get(CL_PROGRAM_BUILD_STATUS);
        self.devices().into_iter().any(|device| status(device) == Ok(CL_BUILD_ERROR))
    }
}

impl<'a> Handle<'a, kind::Kernel> {
    pub fn work_group_info(self, device: Handle<'a, kind::Device>) -> Info<'a> {
        self.queries(const { Function::of_row("clGetKernelWorkGroupInfo") }, Some(device))
    }
}

impl<'a> Handle<'a, kind::Event> {
    #[inline]
    pub fn profiling_info(self) -> Info<'a> {
        self.queries(const { Function::of_row("clGetEventProfilingInfo") }, None)
    }
}
