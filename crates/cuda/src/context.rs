//! A CUDA context, and what is done in it without regard to a capture.

use crate::api::*;
use anyhow::{Context as _, Result, anyhow, ensure};
use clprof_nvidia::Gpu;
use std::ffi::{CStr, CString, c_int};
use std::ptr::{null, null_mut};

/// The default stream, which all work goes to.
pub const STREAM: Handle = null_mut();

/// The primary context of a device. It is current on the thread that opened it, and stays there.
#[derive(Clone, Copy)]
pub struct Context {
    pub api: &'static Api,
    pub handle: Handle,
    pub device: usize,
}

/// A function, and the module that holds it.
#[derive(Clone, Copy)]
pub struct Function {
    pub module: Handle,
    pub handle: Handle,
}

/// The sizes of a launch.
#[derive(Clone, Copy)]
pub struct Grid {
    pub groups: [u32; 3],
    pub items: [u32; 3],
    pub local_bytes: u32,
}

impl Context {
    /// `device` is an index among CUDA's devices. The driver must have been initialised.
    pub fn open(device: usize) -> Result<Self> {
        let (api, mut handle) = (Api::load()?, null_mut());
        // SAFETY: the call writes one handle.
        unsafe { api.cuDevicePrimaryCtxRetain(&mut handle, device as c_int) }?;
        let context = Self { api, handle, device };
        context.enter().map(|()| context)
    }

    /// Makes the context current again, after OpenCL's driver may have made its own so.
    pub fn enter(self) -> Result<()> {
        // SAFETY: the context is never released.
        unsafe { self.api.cuCtxSetCurrent(self.handle) }
    }

    pub fn finish(self) -> Result<()> {
        // SAFETY: the function takes no argument.
        unsafe { self.api.cuCtxSynchronize() }
    }

    pub fn attribute(self, attribute: c_int) -> Result<u32> {
        let mut value = 0;
        // SAFETY: the call writes one number.
        unsafe { self.api.cuDeviceGetAttribute(&mut value, attribute, self.device as c_int) }?;
        Ok(value as u32)
    }

    pub fn gpu(self) -> Result<Gpu> {
        let get = |attribute| self.attribute(attribute);
        let hertz = |attribute| get(attribute).map(|kilohertz| f64::from(kilohertz) * 1e3);
        let bus_bytes = f64::from(get(CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH)?) / 8.0;
        Ok(Gpu {
            architecture: get(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)? * 10
                + get(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?,
            multiprocessors: get(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
            warps_per_multiprocessor: get(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR)? / 32,
            groups_per_multiprocessor: get(CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR)?,
            registers_per_multiprocessor: get(
                CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR,
            )?,
            local_bytes_per_multiprocessor: get(
                CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR,
            )?,
            reserved_local_bytes: get(CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK)?,
            clock_hz: hertz(CU_DEVICE_ATTRIBUTE_CLOCK_RATE)?,
            // The memory moves data on both edges of its clock.
            memory_bytes_per_second: hertz(CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE)?
                * 2.0
                * bus_bytes,
            double_slowdown: get(CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO)?,
        })
    }

    pub fn allocate(self, bytes: usize) -> Result<Address> {
        let mut address = 0;
        // SAFETY: the call writes one address.
        unsafe { self.api.cuMemAlloc_v2(&mut address, bytes.max(1)) }.map(|()| address)
    }

    pub fn write(self, to: Address, bytes: &[u8]) -> Result<()> {
        // SAFETY: the size is that of the host's bytes, and the driver checks the device's range.
        unsafe { self.api.cuMemcpyHtoD_v2(to, bytes.as_ptr(), bytes.len()) }
    }

    /// Assembles PTX with these options of the assembler, and gives one of its kernels.
    pub fn load(self, ptx: &str, kernel: &str, options: &[(c_int, usize)]) -> Result<Function> {
        let (text, name, mut log) = (CString::new(ptx)?, CString::new(kernel)?, [0_u8; 4096]);
        let logging = [
            (CU_JIT_ERROR_LOG_BUFFER, log.as_mut_ptr() as usize),
            (CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, log.len() - 1),
        ];
        let (options, mut values): (Vec<_>, Vec<_>) =
            options.iter().copied().chain(logging).unzip();
        let (count, mut module, mut handle) = (options.len() as u32, null_mut(), null_mut());
        // SAFETY: the texts are C strings, both lists have `count` entries, and the log has the room
        // that its option states.
        unsafe {
            let loaded = self.api.cuModuleLoadDataEx(
                &mut module,
                text.as_ptr(),
                count,
                options.as_ptr(),
                values.as_mut_ptr(),
            );
            let log = CStr::from_bytes_until_nul(&log)?.to_string_lossy();
            loaded
                .map_err(|error| anyhow!("{error} ({})", log.lines().next().unwrap_or("no log")))?;
            self.api.cuModuleGetFunction(&mut handle, module, name.as_ptr())?;
        }
        Ok(Function { module, handle })
    }

    /// Fills a variable of a function's module.
    pub fn set_variable(self, function: Function, name: &str, bytes: &[u8]) -> Result<()> {
        let (name, mut address, mut size) = (CString::new(name)?, 0, 0);
        // SAFETY: the module is loaded, the name is a C string, and the call writes two numbers.
        unsafe {
            self.api.cuModuleGetGlobal_v2(&mut address, &mut size, function.module, name.as_ptr())
        }?;
        ensure!(bytes.len() <= size, "a variable of the kernel is too small");
        self.write(address, bytes)
    }

    /// Enqueues a launch.
    ///
    /// # Safety
    /// There must be an argument for each of the function's parameters, of that parameter's size.
    pub unsafe fn launch(
        self,
        function: Function,
        grid: Grid,
        arguments: &[Vec<u8>],
    ) -> Result<()> {
        let mut pointers: Vec<_> = arguments.iter().map(|argument| argument.as_ptr()).collect();
        pointers.push(null());
        let Grid { groups: [x, y, z], items: [a, b, c], local_bytes } = grid;
        // SAFETY: the function is loaded, and the caller guarantees the arguments.
        unsafe {
            self.api.cuLaunchKernel(
                function.handle,
                x,
                y,
                z,
                a,
                b,
                c,
                local_bytes,
                STREAM,
                pointers.as_ptr(),
                null_mut(),
            )
        }
        .context("CUDA refuses the launch")
    }
}
