//! The forwarding library, which adds support for `OPENCL_LAYERS` to OpenCL loaders that lack it.
//!
//! `clprof run` preloads this library into every process that it starts, so the library defines no
//! OpenCL symbol and replaces no function of the C library. It only inspects each library that is
//! loaded. If one is a loader without layers, that loader's symbols are redirected to stubs, which
//! call the layers and then the loader. The dynamic linker still chooses the loader, and the loader
//! still chooses the platforms.
//!
//! Two simpler designs would harm programs. Under `LD_AUDIT`, glibc cannot load libraries with
//! large static thread-local storage, such as jemalloc. Exporting `cl*` functions would satisfy
//! weak references, shadow variables of the same names, and still miss `dlsym` on a handle.

// The `forward` profile aborts on panic, which allows building without `std` and so without
// libgcc_s. Loading the system's libgcc_s this early would keep a program from getting its own.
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

/// Also checks the libraries at start-up, because a program built for gprof has a `__gmon_start__`
/// of its own, which hides the one above.
#[used]
#[unsafe(link_section = ".init_array")]
static CONSTRUCTOR: extern "C" fn() = loaders::attach_new;

/// Turns off AddressSanitizer's check of the link order, which would end a program because this
/// library is loaded before the sanitizer's.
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
