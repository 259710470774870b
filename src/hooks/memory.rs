//! Allocations, and their sizes.

use super::hooks;
use crate::api::driver::{Handle, Query};
use crate::api::{self, Call, raw};
use crate::objects::New;
use clprof_api::constants::NULL_RESULT;
use clprof_format::schema::ObjectType::{self, *};
use clprof_spool::record::{Created, Note};
use opencl_sys::*;
use std::ffi::c_void;
use std::sync::atomic::Ordering::Relaxed;

/// Puts the live set in the trace if the call failed for want of memory. `bytes` is what an
/// allocation asked for.
pub fn note_if_out_of_memory(call: &Call, bytes: Option<usize>) {
    let status = call.status();
    let is_vague =
        [CL_OUT_OF_RESOURCES, CL_INVALID_BUFFER_SIZE, CL_INVALID_IMAGE_SIZE, NULL_RESULT]
            .contains(&status);
    if [CL_MEM_OBJECT_ALLOCATION_FAILURE, CL_OUT_OF_HOST_MEMORY].contains(&status)
        || is_vague && bytes > Some(0)
    {
        let bytes = bytes.map(|bytes| bytes as u64);
        call.thread.note(&Note::FailedAlloc { function: call.function, status, bytes });
    }
}

/// Notes memory that a call has made, or failed to make.
#[inline]
fn create(
    call: &Call,
    kind: ObjectType,
    handle: *mut c_void,
    parent: *mut c_void,
    bytes: usize,
    flags: u32,
) {
    if handle.is_null() {
        return note_if_out_of_memory(call, Some(bytes));
    }
    let objects = &call.session.objects;
    objects
        .create(call, New { bytes: bytes as u64, flags, ..objects.describe(kind, handle, parent) });
}

fn placement(flags: cl_mem_flags) -> u32 {
    if flags & CL_MEM_USE_HOST_PTR != 0 { Created::HOST_POINTER } else { 0 }
}

hooks! { clCreateBuffer, clCreateBufferWithProperties, clCreateBufferWithPropertiesINTEL, clCreateBufferNV => {
    #[inline]
    pub fn after(&self, call: &Call, (): (), buffer: cl_mem) {
        create(call, Buffer, buffer, self.context, self.size, placement(self.flags));
    }
}}

impl api::clCreateSubBuffer {
    pub fn after(&self, call: &Call, (): (), buffer: cl_mem) {
        // SAFETY: the driver has made the buffer.
        let bytes = if buffer.is_null() { 0 } else { unsafe { total_size(&[buffer]) } };
        create(call, SubBuffer, buffer, self.buffer, bytes, Created::VIEW);
    }
}

impl api::clCreatePipe {
    pub fn after(&self, call: &Call, (): (), pipe: cl_mem) {
        let bytes = self.pipe_packet_size as usize * self.pipe_max_packets as usize;
        create(call, Pipe, pipe, self.context, bytes, 0);
    }
}

/// An image's size is that of its pixels. Drivers disagree on `CL_MEM_SIZE`, and some give zero.
fn create_image(call: &Call, image: cl_mem, parent: *mut c_void, flags: cl_mem_flags) {
    if image.is_null() {
        return note_if_out_of_memory(call, None);
    }
    // SAFETY: the driver has made the image.
    let handle = unsafe { Handle::new(image) };
    let size = |name| handle.get::<usize>(Query::Image, name).unwrap_or(0).max(1);
    let kind = handle.get::<u32>(Query::Memory, CL_MEM_TYPE).unwrap_or(0);
    let layers = [CL_MEM_OBJECT_IMAGE1D_ARRAY, CL_MEM_OBJECT_IMAGE2D_ARRAY]
        .contains(&kind)
        .then_some(CL_IMAGE_ARRAY_SIZE);
    let rows = [CL_MEM_OBJECT_IMAGE2D, CL_MEM_OBJECT_IMAGE2D_ARRAY, CL_MEM_OBJECT_IMAGE3D]
        .contains(&kind)
        .then_some(CL_IMAGE_HEIGHT);
    let slices = (kind == CL_MEM_OBJECT_IMAGE3D).then_some(CL_IMAGE_DEPTH);
    let factors = [Some(CL_IMAGE_ELEMENT_SIZE), Some(CL_IMAGE_WIDTH), rows, slices, layers];
    let bytes = factors.into_iter().flatten().map(size).fold(1, usize::saturating_mul);
    let is_view = call.session.objects.get(parent.addr(), Buffer).is_some();
    create(
        call,
        Image,
        image,
        parent,
        bytes,
        if is_view { Created::VIEW } else { placement(flags) },
    );
}

hooks! { clCreateImage2D, clCreateImage3D => {
    pub fn after(&self, call: &Call, (): (), image: cl_mem) {
        create_image(call, image, self.context, self.flags);
    }
}}

hooks! { clCreateImage, clCreateImageWithProperties => {
    pub fn after(&self, call: &Call, (): (), image: cl_mem) {
        // SAFETY: the driver has accepted the description.
        let description = call.succeeded().then(|| unsafe { raw::read(self.image_desc) }).flatten();
        let viewed = description.map(|description| description.buffer).filter(|buffer| !buffer.is_null());
        create_image(call, image, viewed.unwrap_or(self.context), self.flags);
    }
}}

hooks! {
    clCreateFromGLBuffer, clCreateFromGLTexture, clCreateFromGLTexture2D, clCreateFromGLTexture3D,
    clCreateFromGLRenderbuffer, clCreateFromEGLImageKHR, clImportMemoryARM,
    clCreateFromD3D10BufferKHR, clCreateFromD3D10Texture2DKHR, clCreateFromD3D10Texture3DKHR,
    clCreateFromD3D11BufferKHR, clCreateFromD3D11Texture2DKHR, clCreateFromD3D11Texture3DKHR,
    clCreateFromDX9MediaSurfaceKHR => {
        pub fn after(&self, call: &Call, (): (), memory: cl_mem) {
            if !memory.is_null() {
                // SAFETY: the driver has made the object.
                let (handle, bytes) = unsafe { (Handle::new(memory), total_size(&[memory])) };
                let is_buffer = handle.get(Query::Memory, CL_MEM_TYPE) == Ok(CL_MEM_OBJECT_BUFFER);
                create(call, if is_buffer { Buffer } else { Image }, memory, self.context, bytes, Created::HOST_POINTER);
            }
        }
    }
}

macro_rules! pointers {
    ($($function:ident: $kind:ident, on host: $on_host:literal;)*) => {$(
        impl api::$function {
            pub fn after(&self, call: &Call, (): (), pointer: *mut c_void) {
                if !pointer.is_null() {
                    call.session.regions.allocate(pointer.addr(), self.size, $on_host);
                }
                create(call, $kind, pointer, self.context, self.size, 0);
            }
        }
    )*};
}

pointers! {
    clSVMAlloc: Svm, on host: false;
    clHostMemAllocINTEL: Usm, on host: true;
    clDeviceMemAllocINTEL: Usm, on host: false;
    clSharedMemAllocINTEL: Usm, on host: false;
}

/// Ends an SVM or USM allocation.
pub fn free(call: &Call, pointer: usize) {
    call.session.regions.free(pointer);
    call.session.objects.release(call, pointer, Svm);
}

impl api::clSVMFree {
    pub fn before(&mut self, call: &Call) {
        if call.session.objects.check(call, self.svm_pointer.addr(), Svm) {
            free(call, self.svm_pointer.addr());
        }
    }
}

hooks! { clMemFreeINTEL, clMemBlockingFreeINTEL => {
    pub fn before(&mut self, call: &Call) {
        if call.session.objects.check(call, self.ptr.addr(), Svm) {
            free(call, self.ptr.addr());
        }
    }
}}

/// # Safety
/// The driver must have accepted the objects.
pub unsafe fn total_size(objects: &[cl_mem]) -> usize {
    // SAFETY: the caller vouches for each.
    objects
        .iter()
        .filter_map(|&it| unsafe { Handle::new(it) }.get::<usize>(Query::Memory, CL_MEM_SIZE).ok())
        .fold(0, usize::saturating_add)
}

/// The bytes of one pixel.
///
/// # Safety
/// The driver must have accepted the image.
pub unsafe fn pixel_size(call: &Call, image: cl_mem) -> usize {
    let object = call.session.objects.get(image.addr(), Image);
    if let Some(size @ 1..) = object.map(|image| image.detail.load(Relaxed)) {
        return size as usize;
    }
    // SAFETY: the caller vouches for it.
    let size = unsafe { Handle::new(image) }.get(Query::Image, CL_IMAGE_ELEMENT_SIZE).unwrap_or(0);
    object.inspect(|image| image.detail.store(size as u64, Relaxed));
    size
}
