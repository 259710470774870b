//! Look-ups of extension functions. A driver's answer would bypass every layer, so it is wrapped.

use super::annotations;
use crate::driver::{Handle, kind, raw};
use crate::intercept::{self as api, table, untraced};
use crate::state::{Call, guard};
use clprof_api::Function;
use opencl_sys::{CL_DEVICE_EXTENSIONS_WITH_VERSION, cl_platform_id};
use std::ffi::{c_char, c_void};

/// Revision 0.9.5 of `cl_khr_command_buffer` gave most of its commands another parameter.
const NEW_SIGNATURES: u32 = 9 << 12 | 5;

/// If `name` begins with `clprof`, returns the layer's function of that name, or null if there is
/// none. Such look-ups come from clprof's bindings and not from the program, so they are left out
/// of the trace.
///
/// # Safety
/// `name` must be null or terminated.
unsafe fn own_function(call: &Call, name: *const c_char) -> Option<*mut c_void> {
    // SAFETY: the caller guarantees that `name` is null or a C string.
    let name = unsafe { raw::text(name) }.strip_prefix(b"clprof")?;
    call.hide();
    Some(annotations::find(name).cast_mut())
}

/// The row of the API table for the function of this name. `platform` decides between signatures.
fn function_named(name: &str, platform: Option<Handle<kind::Platform>>) -> Option<Function> {
    let mut rows = Function::all().filter(|function| function.name() == name);
    match (rows.next()?, rows.next()) {
        (only, None) => Some(only),
        (new, _) if command_buffer_version(platform?)? >= NEW_SIGNATURES => Some(new),
        (_, old) => old,
    }
}

/// What the program gets in place of `real`, the driver's answer to a look-up.
///
/// # Safety
/// If `real` is not null, the driver must have accepted `name`, and `platform` unless it is null.
unsafe fn wrapped(
    call: &Call,
    platform: cl_platform_id,
    name: *const c_char,
    real: *mut c_void,
) -> *mut c_void {
    // SAFETY: the caller guarantees that the driver accepted `name` and `platform`, and `real` is
    // the driver's function of that name.
    let wrap = || unsafe {
        let name = str::from_utf8(raw::text(name)).ok()?;
        match function_named(name, (!platform.is_null()).then(|| Handle::new(platform))) {
            None => untraced::wrap(call, name, real),
            // Programs may not look up core functions. Only loaders do, to find their drivers, and
            // they must get the real one.
            Some(function) if !function.is_extension() => None,
            Some(function) => table::wrap(function, real).or_else(|| {
                call.thread.notice(format!("{name} is not traced: too many drivers have it"));
                untraced::wrap(call, name, real)
            }),
        }
    };
    let wrapper = (!real.is_null()).then(|| guard(wrap)).flatten().flatten();
    wrapper.map_or(real, <*const c_void>::cast_mut)
}

fn command_buffer_version(platform: Handle<kind::Platform>) -> Option<u32> {
    platform.devices().into_iter().find_map(|device| {
        // Each `cl_name_version` is a version and 64 bytes of name.
        let list: Vec<u8> = device.info().list(CL_DEVICE_EXTENSIONS_WITH_VERSION).ok()?;
        let entry = list
            .chunks_exact(68)
            .find(|entry| entry[4..].starts_with(b"cl_khr_command_buffer\0"))?;
        Some(u32::from_ne_bytes(*entry.first_chunk()?))
    })
}

macro_rules! look_ups {
    ($($function:ident: |$a:pat_param| $platform:expr;)*) => {$(
        impl api::$function {
            pub unsafe fn before(&mut self, call: &Call) -> Option<*mut c_void> {
                // SAFETY: `func_name` is a C string, because the loader is about to read it as one.
                unsafe { own_function(call, self.func_name) }
            }

            pub unsafe fn forward(self, call: &Call, own: &mut Option<*mut c_void>, driver: impl Fn(Self) -> *mut c_void) -> *mut c_void {
                let $a = self;
                // SAFETY: `wrapped` is given the driver's answer together with the arguments that
                // produced it.
                own.unwrap_or_else(|| unsafe { wrapped(call, $platform, self.func_name, driver(self)) })
            }
        }
    )*};
}

look_ups! {
    clGetExtensionFunctionAddress: |_| std::ptr::null_mut();
    clGetExtensionFunctionAddressForPlatform: |a| a.platform;
}
