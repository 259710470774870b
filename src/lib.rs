//! The clprof layer: an OpenCL loader calls it in place of each function of the driver.
//!
//! `api` wraps every function, `hooks` holds what some of them do besides, `objects` and `device`
//! keep the state that needs, and `session` ties it to the process and its writer.

mod api;
mod atomic_ref;
mod counters;
mod device;
mod hooks;
mod objects;
mod session;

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
    // SAFETY: the caller vouches for the pointers.
    unsafe { api::raw::answer(answer, size, value, size_out) }
}

/// Takes the next layer's table and gives ours. It makes no call, file or thread: that waits for the
/// program's first call.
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
    // Our variables name files to write, which must not happen with another user's rights.
    if clprof_os::process::is_privileged() {
        return CL_INVALID_OPERATION;
    }
    clprof_os::sanitizers::find();
    // SAFETY: the caller vouches for the table.
    let target = unsafe { api::raw::list(target.cast(), entries) };
    let Some(table) = session::guard(|| api::table::install(target)) else {
        return CL_INVALID_OPERATION;
    };
    session::lifecycle::loader_arrived();
    // SAFETY: the caller vouches for the pointers, which are not null.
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
    // SAFETY: the caller's promises are the same.
    unsafe { clInitLayer(entries, target, entries_out, table_out) }
}

/// Reads what the driver still has for us. The layer makes no call after it, until the next init.
#[unsafe(no_mangle)]
pub extern "C" fn clDeinitLayer() -> cl_int {
    session::guard(|| {
        session::lifecycle::driver_is_leaving();
        api::table::uninstall();
    });
    CL_SUCCESS
}
