//! The clprof layer: an OpenCL loader calls it in place of each function of the driver.
//!
//! Each folder imports only those below it in this list:
//!
//! - `intercept` wraps every function, and has the hooks that keep the state up to date.
//! - `features` has what options turn on, each behind the one interface `state::Observer`.
//! - `state` has what the layer knows of the process: its objects, commands in flight and threads.
//! - `driver` makes the layer's own calls into the driver.

// Some distributions build Rust with `-C panic=abort`.
#[cfg(panic = "abort")]
compile_error!("the layer must be built to unwind, or a fault in it would end the traced program");

mod driver;
mod features;
mod intercept;
mod state;

use opencl_sys::cl_icd::cl_icd_dispatch;
use opencl_sys::cl_layer::*;
use opencl_sys::{CL_INVALID_OPERATION, CL_INVALID_VALUE, CL_SUCCESS, cl_int, cl_uint};
use std::ffi::c_void;

/// Tells the loader the layer's interface version or name.
///
/// # Safety
/// The pointers must be null or valid, as `cl_loader_layers` says.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clGetLayerInfo(
    name: cl_layer_info,
    size: usize,
    value: *mut c_void,
    size_out: *mut usize,
) -> cl_int {
    let version = CL_LAYER_API_VERSION_100.to_ne_bytes();
    let answer: &[u8] = match name {
        CL_LAYER_API_VERSION => &version,
        CL_LAYER_NAME => concat!("clprof ", env!("CARGO_PKG_VERSION"), "\0").as_bytes(),
        _ => return CL_INVALID_VALUE,
    };
    // SAFETY: the caller guarantees that `value` is null or has room for `size` bytes, and that
    // `size_out` is null or writable.
    unsafe { driver::raw::answer(answer, size, value, size_out) }
}

/// Receives the next layer's dispatch table and returns this layer's. It calls no driver and
/// creates no file or thread, because the loader is not ready yet, and because `cllayerinfo` calls
/// it too.
///
/// # Safety
/// `target` must have `entries` slots, and the other pointers must be null or valid.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clInitLayer(
    entries: cl_uint,
    target: *const cl_icd_dispatch,
    entries_out: *mut cl_uint,
    table_out: *mut *const cl_icd_dispatch,
) -> cl_int {
    if target.is_null() || entries_out.is_null() || table_out.is_null() {
        return CL_INVALID_VALUE;
    }
    // The layer stays off in a setuid program, because its environment variables name files to
    // write, which must not happen with another user's rights.
    if clprof_os::process::is_privileged() {
        #[cfg(target_os = "android")]
        clprof_os::file::say(
            "this process runs in secure mode (AT_SECURE), where the layer stays off",
        );
        return CL_INVALID_OPERATION;
    }
    clprof_os::sanitizers::find();
    state::Session::set_features(features::all);
    // SAFETY: the caller guarantees that `target` has `entries` slots.
    let target = unsafe { driver::raw::list(target.cast(), entries) };
    // SAFETY: `target` is a loader's dispatch table, so each slot is null or the function of that
    // slot.
    let Some(table) = state::guard(|| unsafe { intercept::table::install(target) }) else {
        return CL_INVALID_OPERATION;
    };
    state::lifecycle::loader_arrived();
    // SAFETY: both pointers were checked not to be null, so the caller guarantees that they are
    // writable.
    unsafe { (*entries_out, *table_out) = (table.len() as cl_uint, table.as_ptr().cast()) };
    CL_SUCCESS
}

/// As [`clInitLayer`]. No property is defined yet.
///
/// # Safety
/// As for [`clInitLayer`].
#[unsafe(no_mangle)]
pub unsafe extern "C" fn clInitLayerWithProperties(
    entries: cl_uint,
    target: *const cl_icd_dispatch,
    entries_out: *mut cl_uint,
    table_out: *mut *const cl_icd_dispatch,
    _properties: *const cl_layer_properties,
) -> cl_int {
    // SAFETY: `clInitLayer` has the same preconditions as this function.
    unsafe { clInitLayer(entries, target, entries_out, table_out) }
}

/// Reads the events that have ended. After that the layer calls no driver until it is initialised again.
#[unsafe(no_mangle)]
pub extern "C" fn clDeinitLayer() -> cl_int {
    state::guard(|| {
        state::lifecycle::driver_is_leaving();
        driver::next::stop_own_calls();
    });
    CL_SUCCESS
}
