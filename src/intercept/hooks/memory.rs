//! Allocations: their sizes, and where they live.

use super::hooks;
use crate::driver::{Handle, kind, raw};
use crate::intercept as api;
use crate::state::{Allocation, Call, ImageLayout, NewObject, Object};
use clprof_api::constants::NULL_RESULT;
use clprof_format::schema::ObjectType::{self, *};
use clprof_spool::record::{Created, Note};
use opencl_sys::*;
use std::ffi::c_void;
use std::ops::RangeInclusive;

/// The flags of memory that another API or process has allocated. It is not counted as the device's.
const IMPORTED: u32 = Created::HOST_POINTER;
/// The properties of `cl_khr_external_memory` and related extensions that name the memory to import.
const EXTERNAL_HANDLES: RangeInclusive<u64> = 0x2060..=0x2070;
/// The channel order of `cl_intel_planar_yuv`: a plane of luma, and one of chroma with half as many bytes.
const NV12: cl_channel_order = 0x410E;

/// Puts the live objects in the trace if the call failed for want of memory. `bytes` is what an
/// allocation asked for.
pub fn note_if_out_of_memory(call: &Call, bytes: Option<usize>) {
    let status = call.status();
    let is_clear = [CL_MEM_OBJECT_ALLOCATION_FAILURE, CL_OUT_OF_HOST_MEMORY].contains(&status);
    // These codes have other causes too, so they count only for an allocation.
    let is_vague =
        [CL_OUT_OF_RESOURCES, CL_INVALID_BUFFER_SIZE, CL_INVALID_IMAGE_SIZE, NULL_RESULT]
            .contains(&status);
    if is_clear || is_vague && bytes > Some(0) {
        let bytes = bytes.map(|bytes| bytes as u64);
        call.thread.note(&Note::FailedAlloc { function: call.function, status, bytes });
    }
}

/// Notes memory that a call has made, or failed to make. `flags` are those of [`Created`].
#[inline]
fn create(
    call: &Call,
    kind: ObjectType,
    handle: *mut c_void,
    parent: *mut c_void,
    bytes: usize,
    flags: u32,
) -> Option<&'static Object> {
    if handle.is_null() {
        note_if_out_of_memory(call, Some(bytes));
        return None;
    }
    let objects = &call.session.objects;
    let new = objects.describe(kind, handle.addr(), parent.addr());
    Some(objects.create(call, NewObject { bytes: bytes as u64, flags, ..new }))
}

/// The flags of [`Created`] for a `cl_mem` that was made with these flags.
fn placement(flags: cl_mem_flags) -> u32 {
    if flags & CL_MEM_USE_HOST_PTR != 0 {
        Created::HOST_POINTER | Created::ON_HOST
    } else if flags & CL_MEM_ALLOC_HOST_PTR != 0 {
        Created::ON_HOST
    } else {
        0
    }
}

/// As [`placement`], for a `cl_mem` that was made with a property list too.
///
/// # Safety
/// `properties` must be the argument of `call`.
unsafe fn placement_with(call: &Call, properties: *const u64, flags: cl_mem_flags) -> u32 {
    const DEVICE_LIST: u64 = 0x2051;
    // SAFETY: the driver has accepted the list. It is read no further than a list of devices, which is
    // no pair, and which only imported memory may have.
    let mut names = unsafe { raw::items(properties, if call.succeeded() { 512 } else { 0 }) }
        .step_by(2)
        .take_while(|&name| name != 0);
    let is_imported = names.any(|name| name == DEVICE_LIST || EXTERNAL_HANDLES.contains(&name));
    if is_imported { IMPORTED } else { placement(flags) }
}

/// The flags of [`Created`] for an object whose memory is that of `parent`.
fn view_of(call: &Call, parent: cl_mem) -> u32 {
    let parent = call.session.objects.get(parent.addr(), Buffer);
    let is_on_host = parent.is_some_and(|parent| parent.memory.is_on_host());
    Created::VIEW | if is_on_host { Created::ON_HOST } else { 0 }
}

hooks! { clCreateBuffer, clCreateBufferWithPropertiesINTEL => {
    #[inline]
    pub unsafe fn after(&self, call: &Call, (): (), buffer: cl_mem) {
        create(call, Buffer, buffer, self.context, self.size, placement(self.flags));
    }
}}

impl api::clCreateBufferNV {
    pub unsafe fn after(&self, call: &Call, (): (), buffer: cl_mem) {
        const LOCATION_HOST: cl_bitfield = 1;
        let on_host = if self.flags_nv & LOCATION_HOST != 0 { Created::ON_HOST } else { 0 };
        create(call, Buffer, buffer, self.context, self.size, placement(self.flags) | on_host);
    }
}

impl api::clCreateBufferWithProperties {
    pub unsafe fn after(&self, call: &Call, (): (), buffer: cl_mem) {
        // SAFETY: `placement_with` requires the call's own property list, which `self.properties`
        // is.
        let flags = unsafe { placement_with(call, self.properties, self.flags) };
        create(call, Buffer, buffer, self.context, self.size, flags);
    }
}

impl api::clCreateSubBuffer {
    pub unsafe fn after(&self, call: &Call, (): (), buffer: cl_mem) {
        // SAFETY: the driver has made the buffer.
        let bytes = if buffer.is_null() { 0 } else { unsafe { Handle::new(buffer) }.size() };
        create(call, SubBuffer, buffer, self.buffer, bytes, view_of(call, self.buffer));
    }
}

impl api::clCreatePipe {
    pub unsafe fn after(&self, call: &Call, (): (), pipe: cl_mem) {
        let bytes = self.pipe_packet_size as usize * self.pipe_max_packets as usize;
        create(call, Pipe, pipe, self.context, bytes, 0);
    }
}

/// The extent of an image's first mip level.
pub struct ImageShape {
    pub layout: ImageLayout,
    depth: usize,
    /// The number of images in an array.
    layers: usize,
}

pub fn image_shape(image: Handle<kind::Memory>) -> ImageShape {
    let kind = image.info().get::<u32>(CL_MEM_TYPE).unwrap_or(0);
    // A query that does not apply to the image's type could reach the program's error callback.
    let size = |name, applies: bool| match applies {
        true => image.image_info().get::<usize>(name).unwrap_or(0).max(1),
        false => 1,
    };
    let is_array = [CL_MEM_OBJECT_IMAGE1D_ARRAY, CL_MEM_OBJECT_IMAGE2D_ARRAY].contains(&kind);
    let has_rows =
        [CL_MEM_OBJECT_IMAGE2D, CL_MEM_OBJECT_IMAGE2D_ARRAY, CL_MEM_OBJECT_IMAGE3D].contains(&kind);
    ImageShape {
        layout: ImageLayout {
            pixel_bytes: size(CL_IMAGE_ELEMENT_SIZE, true) as u32,
            width: size(CL_IMAGE_WIDTH, true) as u32,
            height: size(CL_IMAGE_HEIGHT, has_rows) as u32,
        },
        depth: size(CL_IMAGE_DEPTH, kind == CL_MEM_OBJECT_IMAGE3D),
        layers: size(CL_IMAGE_ARRAY_SIZE, is_array),
    }
}

impl ImageShape {
    /// The bytes of all pixels. This stands in for `CL_MEM_SIZE`, which some drivers pad and others
    /// give as zero.
    fn bytes(&self, mip_levels: u32, order: cl_channel_order) -> usize {
        let ImageLayout { pixel_bytes, width, height } = self.layout;
        let level = |level: u32| {
            let sides = [width as usize, height as usize, self.depth];
            sides
                .into_iter()
                .map(|side| (side >> level).max(1))
                .fold(self.layers, usize::saturating_mul)
        };
        let pixels = (0..mip_levels.clamp(1, u32::BITS)).map(level).fold(0, usize::saturating_add);
        match order {
            NV12 => pixels.saturating_add(pixels / 2),
            _ => pixels.saturating_mul(pixel_bytes as usize),
        }
    }
}

/// Notes an image that a call has made, or failed to make. `flags` are those of [`Created`].
///
/// # Safety
/// `image` must be the call's result, and `format` and `description` its arguments or null.
unsafe fn create_image(
    call: &Call,
    image: cl_mem,
    context: cl_context,
    flags: u32,
    format: *const cl_image_format,
    description: *const cl_image_desc,
) {
    if image.is_null() {
        return note_if_out_of_memory(call, None);
    }
    // SAFETY: the driver has created `image`, and so has accepted `format` and `description`.
    let (shape, format, description) =
        unsafe { (image_shape(Handle::new(image)), raw::read(format), raw::read(description)) };
    let order = format.map_or(0, |format| format.image_channel_order);
    let bytes = shape.bytes(description.map_or(0, |it| it.num_mip_levels), order);
    let (parent, flags) = match description.map(|it| it.buffer).filter(|it| !it.is_null()) {
        Some(viewed) => (viewed, view_of(call, viewed)),
        None => (context, flags),
    };
    create(call, Image, image, parent, bytes, flags)
        .inspect(|it| it.memory.set_layout(shape.layout));
}

hooks! { clCreateImage2D, clCreateImage3D => {
    pub unsafe fn after(&self, call: &Call, (): (), image: cl_mem) {
        // SAFETY: `create_image` is given this call's result and this call's own arguments.
        unsafe { create_image(call, image, self.context, placement(self.flags), self.image_format, std::ptr::null()) };
    }
}}

impl api::clCreateImage {
    pub unsafe fn after(&self, call: &Call, (): (), image: cl_mem) {
        let flags = placement(self.flags);
        // SAFETY: `create_image` is given this call's result and this call's own arguments.
        unsafe {
            create_image(call, image, self.context, flags, self.image_format, self.image_desc)
        };
    }
}

impl api::clCreateImageWithProperties {
    pub unsafe fn after(&self, call: &Call, (): (), image: cl_mem) {
        // SAFETY: `create_image` is given this call's result and this call's own arguments.
        unsafe {
            let flags = placement_with(call, self.properties, self.flags);
            create_image(call, image, self.context, flags, self.image_format, self.image_desc);
        }
    }
}

hooks! {
    clCreateFromGLBuffer, clCreateFromGLTexture, clCreateFromGLTexture2D, clCreateFromGLTexture3D,
    clCreateFromGLRenderbuffer, clCreateFromEGLImageKHR, clImportMemoryARM,
    clCreateFromD3D10BufferKHR, clCreateFromD3D10Texture2DKHR, clCreateFromD3D10Texture3DKHR,
    clCreateFromD3D11BufferKHR, clCreateFromD3D11Texture2DKHR, clCreateFromD3D11Texture3DKHR,
    clCreateFromDX9MediaSurfaceKHR, clCreateFromDX9MediaSurfaceINTEL,
    clCreateFromVA_APIMediaSurfaceINTEL => {
        pub unsafe fn after(&self, call: &Call, (): (), memory: cl_mem) {
            if !memory.is_null() {
                // SAFETY: the driver has made the object.
                let handle = unsafe { Handle::<kind::Memory>::new(memory) };
                let is_buffer = handle.info().get(CL_MEM_TYPE) == Ok(CL_MEM_OBJECT_BUFFER);
                create(call, if is_buffer { Buffer } else { Image }, memory, self.context, handle.size(), IMPORTED);
            }
        }
    }
}

/// A row is `function: ObjectType with FLAGS`, where the flags are those of [`Created`]. A last
/// word names the argument that holds the program's own flags.
macro_rules! allocators {
    ($($function:ident: $kind:ident with $flags:expr $(, $given:ident)?;)*) => {$(
        impl api::$function {
            pub unsafe fn after(&self, call: &Call, (): (), pointer: *mut c_void) {
                if let Some(object) = create(call, $kind, pointer, self.context, self.size, $flags) {
                    call.session.addresses.allocate(Allocation {
                        key: object.key(),
                        address: pointer.addr(),
                        bytes: self.size,
                        is_on_host: matches!($flags, Created::ON_HOST),
                        function: call.function,
                        flags: 0 $(| self.$given)?,
                    });
                }
            }
        }
    )*};
}

allocators! {
    clSVMAlloc: Svm with Created::SHARED, flags;
    clSVMAllocARM: Svm with Created::SHARED;
    clSVMAllocWithPropertiesKHR: Svm with Created::SHARED;
    clHostMemAllocINTEL: Usm with Created::ON_HOST;
    clDeviceMemAllocINTEL: Usm with 0;
    clSharedMemAllocINTEL: Usm with Created::SHARED;
}

/// Ends an SVM or USM allocation.
pub fn free(call: &Call, address: usize) {
    call.session.addresses.free(address);
    call.session.objects.release(call, address, Svm);
}

/// A row is `function: the argument that it frees`.
macro_rules! frees {
    ($($function:ident: $pointer:ident;)*) => {$(
        impl api::$function {
            pub unsafe fn before(&mut self, call: &Call) {
                if call.session.objects.check(call, self.$pointer.addr(), Svm) {
                    free(call, self.$pointer.addr());
                }
            }
        }
    )*};
}

frees! {
    clSVMFree: svm_pointer;
    clSVMFreeARM: svm_pointer;
    clSVMFreeWithPropertiesKHR: ptr;
    clMemFreeINTEL: ptr;
    clMemBlockingFreeINTEL: ptr;
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_image_counts_its_mip_levels_and_planes() {
        let shape = |pixel_bytes, layers| ImageShape {
            layout: ImageLayout { pixel_bytes, width: 8, height: 2 },
            depth: 1,
            layers,
        };
        assert_eq!(shape(4, 1).bytes(0, CL_RGBA), 64);
        assert_eq!(shape(4, 3).bytes(4, CL_RGBA), (16 + 4 + 2 + 1) * 4 * 3);
        assert_eq!(shape(1, 1).bytes(0, NV12), 24);
    }
}
