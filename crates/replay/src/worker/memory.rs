//! A capture's memory on the device: making it, restoring it and reading it back.

use super::opencl::{Queue, call, create, extension, raw, succeeded};
use anyhow::{Context, Result, ensure};
use clprof_capture::{Allocation, Image, Manifest, Value};
use opencl_sys::*;
use std::ffi::c_void;
use std::ptr::{null, null_mut};

/// The flags that say what kernels may do. The others concern the program's own use of the memory.
const ACCESS: u64 = CL_MEM_READ_WRITE | CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY;
const USM: &str = "cl_intel_unified_shared_memory";

pub struct Memory {
    queue: Queue,
    pub storage: Storage,
    bytes: usize,
}

#[derive(Clone, Copy)]
pub enum Storage {
    /// On a device with memory of its own, `spare` keeps the inputs there, so that restoring them
    /// does not cross the bus.
    Buffer {
        handle: cl_mem,
        spare: Option<cl_mem>,
    },
    Image {
        handle: cl_mem,
        region: [usize; 3],
    },
    Svm(*mut c_void),
    Usm(*mut c_void),
}

impl Memory {
    /// Makes one of a manifest's memories, with no contents yet.
    pub fn new(queue: Queue, manifest: &Manifest, index: usize) -> Result<Self> {
        let memory = &manifest.memories[index];
        let (context, device, bytes) = (queue.context, queue.device.id(), memory.bytes as usize);
        let largest = queue.device.number(CL_DEVICE_MAX_MEM_ALLOC_SIZE).unwrap_or(u64::MAX);
        let oversized = || {
            let [wanted, largest] = [memory.bytes, largest].map(clprof_text::bytes);
            format!("cannot allocate {wanted}; the device's largest allocation is {largest}")
        };
        let storage = match memory.allocation {
            Allocation::Buffer { flags } => {
                let flags = flags & (ACCESS | CL_MEM_ALLOC_HOST_PTR);
                let handle = create!(clCreateBuffer(context, flags, bytes, null_mut()))
                    .with_context(oversized)?;
                let wants_spare = memory.changed && !queue.is_cpu();
                let spare = match wants_spare {
                    true => {
                        create!(clCreateBuffer(context, CL_MEM_READ_WRITE, bytes, null_mut())).ok()
                    }
                    false => None,
                };
                Storage::Buffer { handle, spare }
            }
            Allocation::Image { flags } => {
                let image = manifest.arguments.iter().find_map(|argument| match argument.value {
                    Value::Image { memory, image, .. } if memory == index => Some(image),
                    _ => None,
                });
                let image = image.context("no argument describes the image")?;
                let handle = create_image(queue, flags & ACCESS, &image, null_mut())?;
                Storage::Image { handle, region: image.region.map(|size| size as usize) }
            }
            Allocation::Svm { flags } => allocate_svm(queue, flags, bytes)?,
            // To a kernel the two are the same, and most devices have only SVM.
            _ if !queue.has_extension(USM) => allocate_svm(queue, CL_MEM_READ_WRITE, bytes)?,
            kind => {
                let status = null_mut();
                // SAFETY: the types are those of the extension, and the handles are alive.
                let pointer = unsafe {
                    match kind {
                        Allocation::UsmHost => extension!(
                            queue,
                            clHostMemAllocINTEL as clHostMemAllocINTEL_t,
                            context,
                            null(),
                            bytes,
                            0,
                            status
                        ),
                        Allocation::UsmShared => extension!(
                            queue,
                            clSharedMemAllocINTEL as clSharedMemAllocINTEL_t,
                            context,
                            device,
                            null(),
                            bytes,
                            0,
                            status
                        ),
                        _ => extension!(
                            queue,
                            clDeviceMemAllocINTEL as clDeviceMemAllocINTEL_t,
                            context,
                            device,
                            null(),
                            bytes,
                            0,
                            status
                        ),
                    }
                };
                ensure!(!pointer.is_null(), oversized());
                Storage::Usm(pointer)
            }
        };
        Ok(Self { queue, storage, bytes })
    }

    /// Fills the memory and its spare from the host.
    pub fn load(&mut self, contents: &[u8]) -> Result<()> {
        assert_eq!(contents.len(), self.bytes);
        let (queue, from) = (self.queue.handle, contents.as_ptr().cast());
        match self.storage {
            Storage::Buffer { handle, spare } => {
                let write = |to| {
                    call!(clEnqueueWriteBuffer(
                        queue,
                        to,
                        CL_TRUE,
                        0,
                        contents.len(),
                        from,
                        0,
                        null(),
                        null_mut()
                    ))
                };
                write(handle)?;
                // Drivers allocate at the first use, so only now does it show if the spare fits.
                self.storage =
                    Storage::Buffer { handle, spare: spare.filter(|&spare| write(spare).is_ok()) };
                Ok(())
            }
            Storage::Image { handle, region } => call!(clEnqueueWriteImage(
                queue,
                handle,
                CL_TRUE,
                [0; 3].as_ptr(),
                region.as_ptr(),
                0,
                0,
                from,
                0,
                null(),
                null_mut()
            )),
            // SAFETY: both sides have the memory's size.
            Storage::Svm(pointer) | Storage::Usm(pointer) => unsafe { self.copy(pointer, from) },
        }
    }

    /// Puts back the contents that were last loaded, in the quickest way.
    pub fn restore(&mut self, contents: &[u8]) -> Result<()> {
        let Storage::Buffer { handle, spare: Some(spare) } = self.storage else {
            return self.load(contents);
        };
        call!(clEnqueueCopyBuffer(
            self.queue.handle,
            spare,
            handle,
            0,
            0,
            self.bytes,
            0,
            null(),
            null_mut()
        ))
    }

    /// Shows the memory's contents to `look`.
    pub fn read<T>(&self, look: impl FnOnce(&[u8]) -> T) -> Result<T> {
        let queue = self.queue.handle;
        let mut copy = Vec::new();
        let mut room = || {
            copy = vec![0_u8; self.bytes];
            copy.as_mut_ptr().cast()
        };
        match self.storage {
            Storage::Buffer { handle, .. } => {
                let mapped = create!(clEnqueueMapBuffer(
                    queue,
                    handle,
                    CL_TRUE,
                    CL_MAP_READ,
                    0,
                    self.bytes,
                    0,
                    null(),
                    null_mut()
                ))?;
                // SAFETY: the driver has mapped this many bytes, until the call below.
                let seen = look(unsafe { std::slice::from_raw_parts(mapped.cast(), self.bytes) });
                call!(clEnqueueUnmapMemObject(queue, handle, mapped, 0, null(), null_mut()))?;
                return Ok(seen);
            }
            Storage::Image { handle, region } => call!(clEnqueueReadImage(
                queue,
                handle,
                CL_TRUE,
                [0; 3].as_ptr(),
                region.as_ptr(),
                0,
                0,
                room(),
                0,
                null(),
                null_mut()
            ))?,
            // SAFETY: both sides have the memory's size.
            Storage::Svm(pointer) | Storage::Usm(pointer) => unsafe { self.copy(room(), pointer) }?,
        }
        Ok(look(&copy))
    }

    /// Copies into or out of SVM or USM, and waits for that.
    ///
    /// # Safety
    /// Both pointers must have the memory's size behind them.
    unsafe fn copy(&self, to: *mut c_void, from: *const c_void) -> Result<()> {
        let (queue, bytes) = (self.queue.handle, self.bytes);
        if let Storage::Svm(_) = self.storage {
            return call!(clEnqueueSVMMemcpy(
                queue,
                CL_TRUE,
                to,
                from,
                bytes,
                0,
                null(),
                null_mut()
            ));
        }
        // SAFETY: the function is given the type that the extension declares, and the caller
        // guarantees that the pointers are valid for this size.
        let status = unsafe {
            extension!(
                self.queue,
                clEnqueueMemcpyINTEL as clEnqueueMemcpyINTEL_t,
                queue,
                CL_TRUE,
                to,
                from,
                bytes,
                0,
                null(),
                null_mut()
            )
        };
        succeeded(status, "clEnqueueMemcpyINTEL")
    }

    /// The buffer itself, or a sub-buffer if the range is only part of it.
    pub fn part(&self, buffer: cl_mem, offset: u64, bytes: u64) -> Result<cl_mem> {
        if bytes as usize == self.bytes {
            return Ok(buffer);
        }
        let region = cl_buffer_region { origin: offset as usize, size: bytes as usize };
        create!(clCreateSubBuffer(
            buffer,
            0,
            CL_BUFFER_CREATE_TYPE_REGION,
            (&raw const region).cast()
        ))
    }
}

fn allocate_svm(queue: Queue, flags: u64, bytes: usize) -> Result<Storage> {
    let capabilities = queue.device.number(CL_DEVICE_SVM_CAPABILITIES).unwrap_or(0);
    ensure!(capabilities != 0, "the launch uses shared virtual memory, which the device lacks");
    // No host thread touches the memory during a replay, so coarse grain does where fine is missing.
    for flags in [flags, flags & ACCESS] {
        let pointer = raw!(clSVMAlloc(queue.context, flags, bytes, 0));
        if !pointer.is_null() {
            return Ok(Storage::Svm(pointer));
        }
    }
    anyhow::bail!("cannot allocate {} of shared virtual memory", clprof_text::bytes(bytes as u64))
}

/// Makes an image, over `buffer` unless that is null.
pub fn create_image(queue: Queue, flags: u64, image: &Image, buffer: cl_mem) -> Result<cl_mem> {
    let [width, second, third] = image.region.map(|size| size as usize);
    let format = cl_image_format {
        image_channel_order: image.channel_order,
        image_channel_data_type: image.channel_type,
    };
    let (image_height, image_depth, image_array_size) = match image.r#type {
        CL_MEM_OBJECT_IMAGE1D_ARRAY => (0, 0, second),
        CL_MEM_OBJECT_IMAGE2D => (second, 0, 0),
        CL_MEM_OBJECT_IMAGE2D_ARRAY => (second, 0, third),
        CL_MEM_OBJECT_IMAGE3D => (second, third, 0),
        _ => (0, 0, 0),
    };
    let description = cl_image_desc {
        image_type: image.r#type,
        image_width: width,
        image_height,
        image_depth,
        image_array_size,
        image_row_pitch: image.row_pitch as usize,
        image_slice_pitch: 0,
        num_mip_levels: 0,
        num_samples: 0,
        buffer,
    };
    let handle = create!(clCreateImage(queue.context, flags, &format, &description, null_mut()))?;
    // Copies go by the driver's size of a pixel, so a file that understates it would overrun them.
    let pixel = clprof_client::cl3::memory::get_image_data(handle, CL_IMAGE_ELEMENT_SIZE)
        .unwrap_or_default();
    ensure!(
        super::opencl::sizes(&pixel) == [image.pixel_bytes],
        "an image's pixels have another size here"
    );
    Ok(handle)
}
