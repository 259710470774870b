//! Marks, ranges and names for OpenCL programs that are profiled with clprof.
//!
//! The crate works beside any OpenCL binding and links to nothing. Without the layer, every
//! function does nothing.
//!
//! ```
//! clprof_annotate::mark("loaded");
//! for _ in 0..3 {
//!     let _step = clprof_annotate::range("step");
//!     // Commands enqueued here belong to the range.
//! }
//! ```

#[cfg(target_os = "linux")]
mod loader;

use std::ffi::{CString, c_char, c_int, c_void};
use std::marker::PhantomData;
use std::sync::LazyLock;

/// The layer's extension functions.
struct Layer {
    mark: unsafe extern "C" fn(*const c_char),
    push: unsafe extern "C" fn(*const c_char),
    pop: extern "C" fn(),
    start: unsafe extern "C" fn(*const c_char) -> u64,
    stop: extern "C" fn(u64),
    name: unsafe extern "C" fn(*mut c_void, *const c_char),
    pause: extern "C" fn(),
    resume: extern "C" fn(),
    /// The first release of the layer lacks this one.
    flush: Option<extern "C" fn() -> c_int>,
}

#[cfg(target_os = "linux")]
static LAYER: LazyLock<Option<Layer>> = LazyLock::new(loader::find_layer);
#[cfg(not(target_os = "linux"))]
static LAYER: LazyLock<Option<Layer>> = LazyLock::new(|| None);

/// Puts an instant on this thread's track.
pub fn mark(name: &str) {
    if let Some(layer) = &*LAYER {
        // SAFETY: `clprofMark` takes a C string, and copies it before it returns.
        unsafe { (layer.mark)(c_string(name).as_ptr()) }
    }
}

/// Opens a range on this thread, until the result is dropped. Such ranges nest; for one that
/// crosses threads or an `await`, use [`start_range`].
pub fn range(name: &str) -> Range {
    if let Some(layer) = &*LAYER {
        // SAFETY: `clprofRangePush` takes a C string, and copies it before it returns.
        unsafe { (layer.push)(c_string(name).as_ptr()) }
    }
    Range(PhantomData)
}

/// An open [`range`]. It cannot leave its thread.
#[must_use = "the range ends when this is dropped"]
#[derive(Debug)]
pub struct Range(PhantomData<*const ()>);

impl Drop for Range {
    fn drop(&mut self) {
        if let Some(layer) = &*LAYER {
            (layer.pop)()
        }
    }
}

/// Opens a range that may overlap others, until the result is dropped on any thread.
pub fn start_range(name: &str) -> StartedRange {
    // SAFETY: `clprofRangeStart` takes a C string, and copies it before it returns.
    let start = |layer: &Layer| unsafe { (layer.start)(c_string(name).as_ptr()) };
    StartedRange(LAYER.as_ref().map_or(0, start))
}

/// An open range from [`start_range`].
#[must_use = "the range ends when this is dropped"]
#[derive(Debug)]
pub struct StartedRange(u64);

impl Drop for StartedRange {
    fn drop(&mut self) {
        if let Some(layer) = &*LAYER {
            (layer.stop)(self.0)
        }
    }
}

/// Names a queue, a buffer or another OpenCL object, given its raw handle.
#[allow(clippy::not_unsafe_ptr_arg_deref)]
pub fn name_object(handle: *mut c_void, name: &str) {
    if let Some(layer) = &*LAYER {
        // SAFETY: `clprofNameObject` copies the C string, and only looks the handle up without
        // dereferencing it.
        unsafe { (layer.name)(handle, c_string(name).as_ptr()) }
    }
}

/// Stops recording in this process.
pub fn pause() {
    if let Some(layer) = &*LAYER {
        (layer.pause)()
    }
}

/// Resumes recording after [`pause`], or starts it in a run with `--paused`.
pub fn resume() {
    if let Some(layer) = &*LAYER {
        (layer.resume)()
    }
}

/// Puts the calls so far, and every command that has ended, in the trace's file. It does not wait for
/// the device. Returns whether they are there, which is never so without the layer.
pub fn flush() -> bool {
    LAYER.as_ref().and_then(|layer| layer.flush).is_some_and(|flush| flush() != 0)
}

/// Converts a name to a C string, cutting it at its first zero byte as C would.
fn c_string(name: &str) -> CString {
    CString::new(name.split('\0').next().unwrap_or_default()).unwrap_or_default()
}
