//! The forwarding library: gives `OPENCL_LAYERS` to OpenCL loaders that lack it.
//!
//! `clprof run` preloads it into every process of the tree, so it defines no OpenCL symbol and
//! replaces no function of the C library. It only looks at each library that is loaded. When one is
//! a loader without layers, that loader's symbols are pointed at stubs which lead through the layers
//! and back to it. The dynamic linker still chooses the loader, and the loader the platforms.
//!
//! Two simpler ways harm programs. Under `LD_AUDIT`, glibc cannot load libraries with large static
//! thread-local storage, such as jemalloc. Exported `cl*` functions would satisfy weak references,
//! shadow variables of the same names, and still miss `dlsym` on a handle.

// The `forward` profile aborts on panic. Without `std` the library then needs no libgcc_s, whose
// early load would keep a program from getting its own.
#![cfg_attr(panic = "abort", no_std)]

mod chain;
mod image;
mod loaders;
mod stderr;
mod stubs;

use core::ffi::c_char;
use stderr::warn;

#[link(name = "c")]
#[link(name = "dl")]
#[link(name = "pthread")]
unsafe extern "C" {
    fn secure_getenv(name: *const c_char) -> *const c_char;
}

/// The start-up code of every library calls this function if some object defines it: after the
/// libraries of a `dlopen` are relocated, and before their constructors run.
#[unsafe(no_mangle)]
pub extern "C" fn __gmon_start__() {
    loaders::attach_new();
}

/// A program built for gprof has a `__gmon_start__` of its own, which hides ours.
#[used]
#[unsafe(link_section = ".init_array")]
static CONSTRUCTOR: extern "C" fn() = loaders::attach_new;

/// AddressSanitizer ends a program in which any library comes before it, unless told not to.
#[unsafe(no_mangle)]
pub extern "C" fn __asan_default_options() -> *const c_char {
    c"verify_asan_link_order=0".as_ptr()
}

#[cfg(panic = "abort")]
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    // SAFETY: abort has no preconditions.
    unsafe { libc::abort() }
}
