//! The commands that copy a launch's memory to the host. None of them blocks.

use crate::driver::{Event, Handle, call, function, kind};
use memmap2::MmapMut;
use opencl_sys::cl_function_types::*;
use opencl_sys::*;
use std::mem::ManuallyDrop;
use std::ptr::{null, null_mut, with_exposed_provenance};

type Queue<'a> = Handle<'a, kind::Queue>;

/// Where one memory is read from. It is valid only during the call that enqueues the launch.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Source {
    Buffer { handle: Handle<'static, kind::Memory>, offset: usize },
    Image { handle: Handle<'static, kind::Memory>, region: [usize; 3] },
    Svm(usize),
    Usm(usize),
}

/// Host memory that the driver writes at some later time. Dropping it does not free it, since that
/// may still be to come. It is mapped apart from the program's heap, which it would fragment.
pub struct Snapshot(ManuallyDrop<MmapMut>);

impl Snapshot {
    pub fn new(bytes: usize) -> std::io::Result<Self> {
        let memory = MmapMut::map_anon(bytes)?;
        // Faulting in small pages takes longer than the copy itself. A kernel may refuse the advice.
        #[cfg(target_os = "linux")]
        let _ = memory.advise(memmap2::Advice::HugePage);
        Ok(Self(ManuallyDrop::new(memory)))
    }

    /// # Safety
    /// Any read into it must have ended.
    pub unsafe fn into_bytes(self) -> MmapMut {
        ManuallyDrop::into_inner(self.0)
    }
}

/// Enqueues a command by `enqueue`, which takes a wait list and a place for the event.
fn command(
    waits: &[cl_event],
    enqueue: impl FnOnce(u32, *const cl_event, *mut cl_event) -> cl_int,
) -> Result<Event, cl_int> {
    let (list, mut event) = (if waits.is_empty() { null() } else { waits.as_ptr() }, null_mut());
    match enqueue(waits.len() as u32, list, &raw mut event) {
        // SAFETY: the driver has just made the event for us.
        CL_SUCCESS if !event.is_null() => Ok(unsafe { Event::own(event) }),
        error => Err(error),
    }
}

/// Enqueues a marker that ends once all of `waits` have.
pub fn marker(queue: Queue, waits: &[cl_event]) -> Option<Event> {
    // SAFETY: the queue and the events are alive, and the device has OpenCL 1.2.
    let enqueue = |count, list, event| unsafe {
        call!(
            clEnqueueMarkerWithWaitList as clEnqueueMarkerWithWaitList_t,
            queue.raw(),
            count,
            list,
            event
        )
    };
    command(waits, enqueue).ok()
}

impl Source {
    /// Enqueues a read of as many bytes as the snapshot holds, after `waits`.
    pub fn read(
        self,
        queue: Queue,
        waits: &[cl_event],
        into: &mut Snapshot,
    ) -> Result<Event, cl_int> {
        if let Self::Buffer { handle, .. } | Self::Image { handle, .. } = self
            && handle.info().get::<u64>(CL_MEM_FLAGS).unwrap_or(0)
                & (CL_MEM_HOST_NO_ACCESS | CL_MEM_HOST_WRITE_ONLY)
                != 0
        {
            return self.read_through_buffer(queue, waits, into);
        }
        let (q, to, bytes) = (queue.raw(), into.0.as_mut_ptr().cast(), into.0.len());
        // SAFETY: the objects are alive during this call, and the driver keeps them so for its command.
        // The snapshot has the source's size, and is not freed before the command has ended.
        command(waits, |count, list, event| unsafe {
            match self {
                Self::Buffer { handle, offset } => {
                    call!(
                        clEnqueueReadBuffer as clEnqueueReadBuffer_t,
                        q,
                        handle.raw(),
                        CL_FALSE,
                        offset,
                        bytes,
                        to,
                        count,
                        list,
                        event
                    )
                }
                Self::Image { handle, region } => call!(
                    clEnqueueReadImage as clEnqueueReadImage_t,
                    q,
                    handle.raw(),
                    CL_FALSE,
                    [0; 3].as_ptr(),
                    region.as_ptr(),
                    0,
                    0,
                    to,
                    count,
                    list,
                    event
                ),
                Self::Svm(from) => call!(
                    clEnqueueSVMMemcpy as clEnqueueSVMMemcpy_t,
                    q,
                    CL_FALSE,
                    to,
                    with_exposed_provenance(from),
                    bytes,
                    count,
                    list,
                    event
                ),
                Self::Usm(from) => usm_copy(queue).map_or(CL_INVALID_OPERATION, |copy| {
                    copy(q, CL_FALSE, to, with_exposed_provenance(from), bytes, count, list, event)
                }),
            }
        })
    }

    /// Reads an object that the host may not, by way of a buffer that the driver frees afterwards.
    fn read_through_buffer(
        self,
        queue: Queue,
        waits: &[cl_event],
        into: &mut Snapshot,
    ) -> Result<Event, cl_int> {
        let (q, bytes, context) =
            (queue.raw(), into.0.len(), queue.context().ok_or(CL_INVALID_CONTEXT)?);
        // SAFETY: the objects are alive during this call. The new buffer has the source's size, and is
        // released once.
        unsafe {
            let (create, mut status) = (
                function!(clCreateBuffer as clCreateBuffer_t).ok_or(CL_INVALID_OPERATION)?,
                CL_SUCCESS,
            );
            let staging =
                create(context.raw(), CL_MEM_READ_WRITE, bytes, null_mut(), &raw mut status);
            if staging.is_null() {
                return Err(status);
            }
            let copied = command(waits, |count, list, event| match self {
                Self::Buffer { handle, offset } => {
                    call!(
                        clEnqueueCopyBuffer as clEnqueueCopyBuffer_t,
                        q,
                        handle.raw(),
                        staging,
                        offset,
                        0,
                        bytes,
                        count,
                        list,
                        event
                    )
                }
                Self::Image { handle, region } => call!(
                    clEnqueueCopyImageToBuffer as clEnqueueCopyImageToBuffer_t,
                    q,
                    handle.raw(),
                    staging,
                    [0; 3].as_ptr(),
                    region.as_ptr(),
                    0,
                    count,
                    list,
                    event
                ),
                Self::Svm(_) | Self::Usm(_) => CL_INVALID_MEM_OBJECT,
            });
            let read = copied.and_then(|copied| {
                let read = Self::Buffer { handle: Handle::new(staging), offset: 0 }.read(
                    queue,
                    &[copied.handle().raw()],
                    into,
                );
                copied.release();
                read
            });
            call!(clReleaseMemObject as clReleaseMemObject_t, staging);
            read
        }
    }
}

/// The driver's `clEnqueueMemcpyINTEL`.
fn usm_copy(queue: Queue) -> clEnqueueMemcpyINTEL_t {
    let platform = queue.device()?.platform()?;
    // SAFETY: the platform is alive, and each function has the type that it is given.
    unsafe {
        let look_up = function!(
            clGetExtensionFunctionAddressForPlatform as clGetExtensionFunctionAddressForPlatform_t
        )?;
        std::mem::transmute::<*mut std::ffi::c_void, clEnqueueMemcpyINTEL_t>(look_up(
            platform.raw(),
            c"clEnqueueMemcpyINTEL".as_ptr(),
        ))
    }
}
