//! A small OpenCL client. The loader is opened at run time, so `clprof` works where there is none.

use anyhow::{Context, Result, bail};
use clprof_api::constants::error_name;
use opencl_sys::{cl_icd::*, *};
use std::ffi::{CStr, OsStr, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::ptr::{null, null_mut};

/// Calls the loader's function `$name`, whose type is `$type`.
macro_rules! call {
    ($client:expr, $name:ident: $type:ty, $($argument:expr),*) => {
        $client.function::<$type>(stringify!($name))?.context("a null function")?($($argument),*)
    };
}

/// An OpenCL loader. It is never closed: drivers do not survive that.
#[derive(Clone, Copy)]
pub struct Client(&'static libloading::Library);

/// One device of one platform.
#[derive(Clone, Copy)]
pub struct Device {
    client: Client,
    platform: cl_platform_id,
    id: cl_device_id,
}

impl Client {
    /// Opens the loader that a program without a search path of its own would get.
    pub fn open() -> Result<Self> {
        Self::open_at("libOpenCL.so.1".as_ref())
    }

    /// Opens this loader.
    pub fn open_at(loader: &OsStr) -> Result<Self> {
        // SAFETY: loaders do nothing when they are opened.
        let library = unsafe { libloading::Library::new(loader) };
        Ok(Self(Box::leak(Box::new(library.context("cannot open the OpenCL loader")?))))
    }

    /// The file that the loader came from.
    pub fn path(self) -> Result<PathBuf> {
        let address = self.function::<*const c_void>("clGetPlatformIDs")?;
        let file = clprof_os::process::library_of(address.addr());
        Ok(OsStr::from_bytes(file.context("the loader has no file")?.as_bytes()).into())
    }

    /// Every device of every platform, in the loader's order.
    pub fn devices(self) -> Result<Vec<Device>> {
        let mut devices = Vec::new();
        // SAFETY: `list` passes room for as many entries as it says.
        let platforms = list(|room, ids, count| unsafe {
            Ok(call!(self, clGetPlatformIDs: clGetPlatformIDs_t, room, ids, count))
        });
        for platform in platforms.context("clGetPlatformIDs")? {
            // SAFETY: as above.
            let ids = list(|room, ids, count| unsafe {
                let all = CL_DEVICE_TYPE_ALL;
                Ok(call!(self, clGetDeviceIDs: clGetDeviceIDs_t, platform, all, room, ids, count))
            });
            let ids = ids.context("clGetDeviceIDs")?;
            devices.extend(ids.into_iter().map(|id| Device { client: self, platform, id }));
        }
        Ok(devices)
    }

    fn function<T: Copy>(self, name: &str) -> Result<T> {
        // SAFETY: each caller names the function's own type, and the library stays loaded.
        unsafe { self.0.get::<T>(name).map(|symbol| *symbol) }
            .with_context(|| format!("the loader lacks {name}"))
    }
}

impl Device {
    /// The answer to a `clGetDeviceInfo` query, if the device knows it.
    pub fn bytes(self, query: cl_device_info) -> Option<Vec<u8>> {
        // SAFETY: `answer` passes as much room as it says.
        answer(|room, value, size| unsafe {
            Ok(
                call!(self.client, clGetDeviceInfo: clGetDeviceInfo_t, self.id, query, room, value, size),
            )
        })
    }

    /// The same for a query that gives text; empty if the device does not know it.
    pub fn text(self, query: cl_device_info) -> String {
        text(self.bytes(query))
    }

    /// The same for a query that gives an integer of any size.
    pub fn number(self, query: cl_device_info) -> Option<u64> {
        let bytes = self.bytes(query)?;
        let narrow = || Some(u32::from_ne_bytes(bytes[..].try_into().ok()?).into());
        bytes[..].try_into().ok().map(u64::from_ne_bytes).or_else(narrow)
    }

    /// The answer to a `clGetPlatformInfo` query that gives text.
    pub fn platform_text(self, query: cl_platform_info) -> String {
        // SAFETY: `answer` passes as much room as it says.
        text(answer(|room, value, size| unsafe {
            Ok(
                call!(self.client, clGetPlatformInfo: clGetPlatformInfo_t, self.platform, query, room, value, size),
            )
        }))
    }

    /// Builds `source`, and runs its `kernel`, which takes a buffer of `items` integers, over
    /// `items` work-items, `launches` times. The objects are left to the end of the process.
    pub fn run(self, source: &CStr, kernel: &CStr, items: usize, launches: u32) -> Result<()> {
        let (client, mut values, mut status) = (self.client, vec![0u32; items], CL_SUCCESS);
        let (size, host) = (size_of_val(&values[..]), values.as_mut_ptr().cast());
        macro_rules! checked {
            ($name:ident: $type:ty, $($argument:expr),*) => {
                check(call!(client, $name: $type, $($argument),*)).context(stringify!($name))?
            };
        }
        macro_rules! made {
            ($name:ident: $type:ty, $($argument:expr),*) => {{
                let object = call!(client, $name: $type, $($argument,)* &mut status);
                check(status).context(stringify!($name))?;
                object
            }};
        }
        // SAFETY: each call gets live objects, and pointers to as much as it is told.
        unsafe {
            let context =
                made!(clCreateContext: clCreateContext_t, null(), 1, &self.id, None, null_mut());
            let queue = made!(clCreateCommandQueue: clCreateCommandQueue_t, context, self.id, 0);
            let program = made!(clCreateProgramWithSource: clCreateProgramWithSource_t, context, 1, &mut source.as_ptr(), null());
            checked!(clBuildProgram: clBuildProgram_t, program, 0, null(), null(), None, null_mut());
            let kernel = made!(clCreateKernel: clCreateKernel_t, program, kernel.as_ptr());
            let buffer =
                made!(clCreateBuffer: clCreateBuffer_t, context, CL_MEM_COPY_HOST_PTR, size, host);
            checked!(clSetKernelArg: clSetKernelArg_t, kernel, 0, size_of_val(&buffer), (&raw const buffer).cast());
            for _ in 0..launches {
                checked!(clEnqueueNDRangeKernel: clEnqueueNDRangeKernel_t, queue, kernel, 1, null(), &items, null(), 0, null(), null_mut());
                checked!(clFinish: clFinish_t, queue);
            }
        }
        Ok(())
    }
}

fn check(status: cl_int) -> Result<()> {
    if status != CL_SUCCESS {
        bail!("{}", error_name(status));
    }
    Ok(())
}

/// Asks for the number of handles, then for the handles.
fn list(
    get: impl Fn(cl_uint, *mut *mut c_void, *mut cl_uint) -> Result<cl_int>,
) -> Result<Vec<*mut c_void>> {
    let mut count = 0;
    match get(0, null_mut(), &mut count)? {
        CL_PLATFORM_NOT_FOUND_KHR | CL_DEVICE_NOT_FOUND => return Ok(Vec::new()),
        status => check(status)?,
    }
    let mut handles = vec![null_mut(); count as usize];
    if count > 0 {
        check(get(count, handles.as_mut_ptr(), null_mut())?)?;
    }
    Ok(handles)
}

/// Asks for the size of a value, then for the value.
fn answer(get: impl Fn(usize, *mut c_void, *mut usize) -> Result<cl_int>) -> Option<Vec<u8>> {
    let mut size = 0;
    get(0, null_mut(), &mut size).and_then(check).ok()?;
    let mut value = vec![0; size];
    get(size, value.as_mut_ptr().cast(), null_mut()).and_then(check).ok()?;
    Some(value)
}

fn text(bytes: Option<Vec<u8>>) -> String {
    String::from_utf8_lossy(&bytes.unwrap_or_default()).trim_end_matches('\0').trim().into()
}
