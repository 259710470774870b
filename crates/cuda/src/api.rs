//! The functions and structs of CUDA's driver that clprof uses.

use anyhow::{Context, Result, bail};
use libloading::Library;
use std::ffi::{CStr, c_char, c_int, c_uint, c_void};

/// A context, module, function, event, stream or array.
pub type Handle = *mut c_void;
/// An address on the device.
pub type Address = u64;
pub type HostFunction = extern "C" fn(*mut c_void);

macro_rules! functions {
    ($($name:ident($($argument:ident: $type:ty),*);)*) => {
        /// A loaded `libcuda`. Each method is the function of its name, and is unsafe as that is.
        #[allow(non_snake_case)]
        pub struct Api {
            $($name: unsafe extern "C" fn($($type),*) -> c_int,)*
            error_name: unsafe extern "C" fn(c_int, *mut *const c_char) -> c_int,
        }

        #[allow(non_snake_case, clippy::too_many_arguments)]
        impl Api {
            pub fn load() -> Result<&'static Self> {
                // SAFETY: the library is NVIDIA's driver, which is made to be loaded at run time and
                // is never unloaded. Each symbol is given the type that `cuda.h` declares.
                unsafe {
                    let library = Library::new("libcuda.so.1").context("cannot load CUDA's driver")?;
                    let library = Box::leak(Box::new(library));
                    Ok(Box::leak(Box::new(Self {
                        $($name: *library.get(stringify!($name))
                            .context(concat!("NVIDIA's driver lacks ", stringify!($name)))?,)*
                        error_name: *library.get("cuGetErrorName")?,
                    })))
                }
            }

            $(pub unsafe fn $name(&self, $($argument: $type),*) -> Result<()> {
                // SAFETY: the caller guarantees what the function asks of its arguments.
                self.check(stringify!($name), unsafe { (self.$name)($($argument),*) })
            })*
        }

        /// The size of each argument of each function.
        #[cfg(test)]
        const SIGNATURES: &[(&str, &[usize])] = &[$((stringify!($name), &[$(size_of::<$type>()),*])),*];
    };
}

functions! {
    cuDeviceGetAttribute(value: *mut c_int, attribute: c_int, device: c_int);
    cuDevicePrimaryCtxRetain(context: *mut Handle, device: c_int);
    cuCtxSetCurrent(context: Handle);
    cuCtxSynchronize();
    cuModuleLoadDataEx(module: *mut Handle, text: *const c_char, count: c_uint, options: *const c_int, values: *mut usize);
    cuModuleGetFunction(function: *mut Handle, module: Handle, name: *const c_char);
    cuModuleGetGlobal_v2(address: *mut Address, bytes: *mut usize, module: Handle, name: *const c_char);
    cuFuncGetAttribute(value: *mut c_int, attribute: c_int, function: Handle);
    cuOccupancyMaxActiveBlocksPerMultiprocessor(groups: *mut c_int, function: Handle, items: c_int, local_bytes: usize);
    cuMemAlloc_v2(address: *mut Address, bytes: usize);
    cuMemcpyHtoD_v2(to: Address, from: *const u8, bytes: usize);
    cuMemcpyDtoH_v2(to: *mut u8, from: Address, bytes: usize);
    cuMemcpyDtoD_v2(to: Address, from: Address, bytes: usize);
    cuMemcpy3D_v2(copy: *const Copy3D);
    cuArray3DCreate_v2(array: *mut Handle, description: *const ArrayDescription);
    cuTexObjectCreate(object: *mut u64, resource: *const Resource, texture: *const Texture, view: *const c_void);
    cuSurfObjectCreate(object: *mut u64, resource: *const Resource);
    cuEventCreate(event: *mut Handle, flags: c_uint);
    cuEventRecord(event: Handle, stream: Handle);
    cuEventElapsedTime(milliseconds: *mut f32, start: Handle, end: Handle);
    cuLaunchHostFunc(stream: Handle, function: HostFunction, data: *mut c_void);
    cuLaunchKernel(function: Handle, groups_x: c_uint, groups_y: c_uint, groups_z: c_uint, items_x: c_uint,
        items_y: c_uint, items_z: c_uint, local_bytes: c_uint, stream: Handle, arguments: *const *const u8, extra: *mut Handle);
}

impl Api {
    fn check(&self, function: &str, status: c_int) -> Result<()> {
        if status == 0 {
            return Ok(());
        }
        let mut name = std::ptr::null();
        // SAFETY: the function writes a pointer to a static C string if it succeeds.
        if unsafe { (self.error_name)(status, &mut name) } != 0 {
            bail!("{function} gave {status}");
        }
        // SAFETY: it has succeeded.
        bail!("{function} gave {}", unsafe { CStr::from_ptr(name) }.to_string_lossy())
    }
}

macro_rules! constants {
    ($($name:ident = $value:literal;)*) => {
        $(pub const $name: c_int = $value;)*
        #[cfg(test)]
        const CONSTANTS: &[(&str, c_int)] = &[$((stringify!($name), $name)),*];
    };
}

constants! {
    CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X = 5;
    CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y = 6;
    CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z = 7;
    CU_DEVICE_ATTRIBUTE_CLOCK_RATE = 13;
    CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT = 16;
    CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE = 36;
    CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH = 37;
    CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE = 38;
    CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR = 39;
    CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR = 75;
    CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR = 76;
    CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR = 81;
    CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR = 82;
    CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO = 87;
    CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR = 106;
    CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK = 111;
    CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES = 1;
    CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES = 3;
    CU_FUNC_ATTRIBUTE_NUM_REGS = 4;
    CU_JIT_MAX_REGISTERS = 0;
    CU_JIT_ERROR_LOG_BUFFER = 5;
    CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES = 6;
    CU_JIT_OPTIMIZATION_LEVEL = 7;
    CU_JIT_GENERATE_LINE_INFO = 13;
    CU_MEMORYTYPE_HOST = 1;
    CU_MEMORYTYPE_ARRAY = 3;
    CUDA_ARRAY3D_LAYERED = 1;
    CUDA_ARRAY3D_SURFACE_LDST = 2;
    CU_TRSF_READ_AS_INTEGER = 1;
    CU_TRSF_NORMALIZED_COORDINATES = 2;
    CU_TR_ADDRESS_MODE_WRAP = 0;
    CU_TR_ADDRESS_MODE_CLAMP = 1;
    CU_TR_ADDRESS_MODE_MIRROR = 2;
    CU_TR_ADDRESS_MODE_BORDER = 3;
    CU_AD_FORMAT_UNSIGNED_INT8 = 0x01;
    CU_AD_FORMAT_UNSIGNED_INT16 = 0x02;
    CU_AD_FORMAT_UNSIGNED_INT32 = 0x03;
    CU_AD_FORMAT_SIGNED_INT8 = 0x08;
    CU_AD_FORMAT_SIGNED_INT16 = 0x09;
    CU_AD_FORMAT_SIGNED_INT32 = 0x0a;
    CU_AD_FORMAT_HALF = 0x10;
    CU_AD_FORMAT_FLOAT = 0x20;
    CU_AD_FORMAT_UNORM_INT8X1 = 0xc0;
    CU_AD_FORMAT_UNORM_INT16X1 = 0xc3;
    CU_AD_FORMAT_SNORM_INT8X1 = 0xc6;
    CU_AD_FORMAT_SNORM_INT16X1 = 0xc9;
}

/// One end of a [`Copy3D`].
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct End {
    pub origin: [usize; 4],
    pub kind: c_int,
    pub host: *mut u8,
    pub address: Address,
    pub array: Handle,
    pub reserved: usize,
    pub row_bytes: usize,
    pub rows: usize,
}

#[repr(C)]
pub struct Copy3D {
    pub from: End,
    pub to: End,
    /// The bytes of a row, the rows and the slices.
    pub size: [usize; 3],
}

#[repr(C)]
pub struct ArrayDescription {
    pub size: [usize; 3],
    pub format: c_int,
    pub channels: c_uint,
    pub flags: c_int,
}

/// A resource of the first kind, which is an array.
#[repr(C)]
#[derive(Default)]
pub struct Resource {
    pub kind: c_int,
    pub array: Handle,
    pub reserved: [usize; 16],
}

#[repr(C)]
#[derive(Default)]
pub struct Texture {
    pub address_modes: [c_int; 3],
    pub filter_mode: c_int,
    pub flags: c_int,
    pub reserved: [c_int; 21],
}

#[cfg(test)]
mod headers {
    use super::*;
    use std::fmt::Write;
    use std::mem::offset_of;
    use std::path::{Path, PathBuf};
    use std::{env, fs};

    const PRELUDE: &str = "#include <cuda.h>\n#include <cstddef>\n#include <utility>\n\
        template <typename... A> auto sizes(CUresult (*)(A...)) -> std::index_sequence<sizeof(A)...>;\n";

    #[test]
    #[ignore = "it needs NVIDIA's wheels; 'make test' installs them and runs it"]
    fn the_declarations_are_those_of_cuda_h() {
        let mut facts: Vec<_> =
            CONSTANTS.iter().map(|&(name, value)| (name, value as usize)).collect();
        facts.extend([
            ("sizeof(CUDA_MEMCPY3D)", size_of::<Copy3D>()),
            ("offsetof(CUDA_MEMCPY3D, srcMemoryType)", offset_of!(Copy3D, from.kind)),
            ("offsetof(CUDA_MEMCPY3D, srcHost)", offset_of!(Copy3D, from.host)),
            ("offsetof(CUDA_MEMCPY3D, dstArray)", offset_of!(Copy3D, to.array)),
            ("offsetof(CUDA_MEMCPY3D, dstPitch)", offset_of!(Copy3D, to.row_bytes)),
            ("offsetof(CUDA_MEMCPY3D, WidthInBytes)", offset_of!(Copy3D, size)),
            ("sizeof(CUDA_ARRAY3D_DESCRIPTOR)", size_of::<ArrayDescription>()),
            ("offsetof(CUDA_ARRAY3D_DESCRIPTOR, Flags)", offset_of!(ArrayDescription, flags)),
            ("sizeof(CUDA_RESOURCE_DESC)", size_of::<Resource>()),
            ("offsetof(CUDA_RESOURCE_DESC, res.array.hArray)", offset_of!(Resource, array)),
            ("sizeof(CUDA_TEXTURE_DESC)", size_of::<Texture>()),
            ("offsetof(CUDA_TEXTURE_DESC, flags)", offset_of!(Texture, flags)),
        ]);
        let mut code = PRELUDE.to_owned();
        for (fact, value) in facts {
            writeln!(code, "static_assert({fact} == {value});").unwrap();
        }
        for (name, sizes) in SIGNATURES {
            let sizes = sizes.iter().map(usize::to_string).collect::<Vec<_>>().join(", ");
            let same =
                format!("std::is_same_v<decltype(sizes({name})), std::index_sequence<{sizes}>>");
            writeln!(code, "static_assert({same});").unwrap();
        }
        let source = tempfile::Builder::new().suffix(".cpp").tempfile().unwrap();
        fs::write(&source, code).unwrap();
        let home = || Path::new(&env::var_os("HOME").unwrap_or_default()).join(".cache");
        let cache = env::var_os("XDG_CACHE_HOME").map_or_else(home, PathBuf::from);
        let mut compiler = std::process::Command::new("c++");
        compiler.args(["-std=c++17", "-fsyntax-only"]).arg(source.path());
        compiler.arg("-I").arg(cache.join("clprof-tests/cupti/newest/nvidia/cu13/include"));
        let output = compiler.output().expect("a C++ compiler is installed");
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }
}
