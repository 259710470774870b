//! Finds the layer through the program's own OpenCL loader, however that was linked or opened.

use crate::Layer;
use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::mem::transmute;
use std::{env, fs};

#[allow(clippy::missing_transmute_annotations)]
pub fn find_layer() -> Option<Layer> {
    // A look-up makes the loader start its drivers. Without a layer, that is left to the program.
    if !layers_are_wanted() {
        return None;
    }
    let path = loaded_loader().unwrap_or_else(|| c"libOpenCL.so.1".into());
    // SAFETY: `path` is a C string, each function is given the type that OpenCL or `clprof.h`
    // declares for it, and the loader is never closed.
    unsafe {
        let loader = libc::dlopen(path.as_ptr(), libc::RTLD_NOW).as_mut()?;
        let look_up = libc::dlsym(loader, c"clGetExtensionFunctionAddress".as_ptr());
        let look_up: Option<unsafe extern "C" fn(*const c_char) -> *mut c_void> =
            transmute(look_up);
        let find = |name: &CStr| Some(look_up?(name.as_ptr())).filter(|found| !found.is_null());
        Some(Layer {
            mark: transmute(find(c"clprofMark")?),
            push: transmute(find(c"clprofRangePush")?),
            pop: transmute(find(c"clprofRangePop")?),
            start: transmute(find(c"clprofRangeStart")?),
            stop: transmute(find(c"clprofRangeStop")?),
            name: transmute(find(c"clprofNameObject")?),
            pause: transmute(find(c"clprofPause")?),
            resume: transmute(find(c"clprofResume")?),
            flush: find(c"clprofFlush").map(|flush| transmute(flush)),
        })
    }
}

fn layers_are_wanted() -> bool {
    let installed = env::var_os("OPENCL_LAYER_PATH").unwrap_or("/etc/OpenCL/layers".into());
    env::var_os("OPENCL_LAYERS").is_some_and(|layers| !layers.is_empty())
        || fs::read_dir(installed).is_ok_and(|mut files| files.next().is_some())
}

fn loaded_loader() -> Option<CString> {
    unsafe extern "C" fn visit(it: *mut libc::dl_phdr_info, _: usize, found: *mut c_void) -> c_int {
        // SAFETY: the dynamic linker sets `dlpi_name` to a C string, and `found` points to the
        // `Option<CString>` that was passed to `dl_iterate_phdr`.
        let (path, found) = unsafe { (CStr::from_ptr((*it).dlpi_name), &mut *found.cast()) };
        let file = path.to_bytes().rsplit(|&byte| byte == b'/').next().unwrap_or_default();
        *found = file.starts_with(b"libOpenCL").then(|| CString::from(path));
        Option::is_some(found).into()
    }
    let mut found: Option<CString> = None;
    // SAFETY: `visit` casts its data back to the type of `found`, which outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut found).cast()) };
    found
}
