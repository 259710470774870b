//! Events that the layer holds a reference to.

use super::{Handle, call, kind};
use opencl_sys::cl_function_types::*;
use opencl_sys::*;
use std::ffi::c_void;

/// The layer's own reference to an event. Dropping it does not release the event, because the driver
/// may be gone by then.
#[derive(Debug)]
pub struct Event(Handle<'static, kind::Event>);

impl Event {
    /// Takes over a reference that the driver has given out.
    ///
    /// # Safety
    /// `event` must be an event, and nobody else may release this reference to it.
    pub unsafe fn own(event: cl_event) -> Self {
        // SAFETY: the caller passes a reference that keeps the event alive until `release`, and
        // `handle` lends the event only while `self` exists.
        Self(unsafe { Handle::new(event) })
    }

    /// Takes a new reference to an event.
    pub fn retain(event: Handle<kind::Event>) -> Option<Self> {
        // SAFETY: a `Handle` is alive, and the reference that `clRetainEvent` adds belongs to the
        // result alone.
        unsafe {
            let status = call!(clRetainEvent as clRetainEvent_t, event.raw());
            (status == CL_SUCCESS).then(|| Self::own(event.raw()))
        }
    }

    #[inline]
    pub fn handle(&self) -> Handle<'_, kind::Event> {
        self.0
    }

    /// The command's execution status, or the error of asking for it. While the command runs, some
    /// drivers block in this query and others flush the queue.
    pub fn status(&self) -> cl_int {
        self.0.info().get(CL_EVENT_COMMAND_EXECUTION_STATUS).unwrap_or_else(|error| error)
    }

    /// Blocks until the command has ended, and says whether it succeeded.
    pub fn wait(&self) -> bool {
        /// The function is `C-unwind`, because `pthread_cancel` may unwind the thread while it
        /// waits.
        type Wait = Option<unsafe extern "C-unwind" fn(cl_uint, *const cl_event) -> cl_int>;
        // SAFETY: `self` holds a reference, so `clWaitForEvents` is given a list of one live event.
        unsafe { call!(clWaitForEvents as Wait, 1, &self.0.raw()) == CL_SUCCESS }
    }

    /// Asks the driver to call `callback` when the command ends.
    pub fn on_completion(&self, callback: extern "C" fn(cl_event, cl_int, *mut c_void)) {
        let (event, data) = (self.0.raw(), std::ptr::null_mut());
        // SAFETY: `self` holds a reference to the event, and `callback` is a safe function in a
        // library that is never unloaded.
        unsafe {
            call!(
                clSetEventCallback as clSetEventCallback_t,
                event,
                CL_COMPLETE,
                Some(callback),
                data
            )
        };
    }

    #[inline]
    pub fn release(self) {
        // SAFETY: `self` holds a reference, and is consumed here, so that reference is released
        // only once.
        unsafe { call!(clReleaseEvent as clReleaseEvent_t, self.0.raw()) };
    }
}
