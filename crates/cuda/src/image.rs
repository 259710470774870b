//! OpenCL's images as CUDA's arrays, textures and surfaces.

use crate::api::*;
use crate::context::Context;
use anyhow::{Result, bail, ensure};
use clprof_capture::Image;
use clprof_nvidia::ptx::{Query, Sampler};
use opencl_sys::*;
use std::ffi::c_int;
use std::ptr::{null, null_mut};

#[derive(Clone, Copy)]
pub struct Array {
    context: Context,
    handle: Handle,
    image: Image,
    /// Its width, height and depth as CUDA counts them: 0 where it has none, and layers as depth.
    size: [usize; 3],
    holds_integers: bool,
}

impl Array {
    pub fn new(context: Context, image: Image) -> Result<Self> {
        let [width, second, third] = image.region.map(|size| size as usize);
        let (size, layered) = match image.r#type {
            CL_MEM_OBJECT_IMAGE1D => ([width, 0, 0], 0),
            CL_MEM_OBJECT_IMAGE1D_ARRAY => ([width, 0, second], CUDA_ARRAY3D_LAYERED),
            CL_MEM_OBJECT_IMAGE2D => ([width, second, 0], 0),
            CL_MEM_OBJECT_IMAGE2D_ARRAY => ([width, second, third], CUDA_ARRAY3D_LAYERED),
            _ => ([width, second, third], 0),
        };
        let channels: u32 = match image.channel_order {
            CL_R => 1,
            CL_RG => 2,
            CL_RGBA => 4,
            _ => bail!("an image has a channel order other than R, RG and RGBA, which CUDA lacks"),
        };
        // The normalised formats come in threes, for one, two and four channels.
        let wider = channels.ilog2() as c_int;
        let (format, channel_bytes, holds_integers) = match image.channel_type {
            CL_UNORM_INT8 => (CU_AD_FORMAT_UNORM_INT8X1 + wider, 1, false),
            CL_UNORM_INT16 => (CU_AD_FORMAT_UNORM_INT16X1 + wider, 2, false),
            CL_SNORM_INT8 => (CU_AD_FORMAT_SNORM_INT8X1 + wider, 1, false),
            CL_SNORM_INT16 => (CU_AD_FORMAT_SNORM_INT16X1 + wider, 2, false),
            CL_UNSIGNED_INT8 => (CU_AD_FORMAT_UNSIGNED_INT8, 1, true),
            CL_UNSIGNED_INT16 => (CU_AD_FORMAT_UNSIGNED_INT16, 2, true),
            CL_UNSIGNED_INT32 => (CU_AD_FORMAT_UNSIGNED_INT32, 4, true),
            CL_SIGNED_INT8 => (CU_AD_FORMAT_SIGNED_INT8, 1, true),
            CL_SIGNED_INT16 => (CU_AD_FORMAT_SIGNED_INT16, 2, true),
            CL_SIGNED_INT32 => (CU_AD_FORMAT_SIGNED_INT32, 4, true),
            CL_HALF_FLOAT => (CU_AD_FORMAT_HALF, 2, false),
            CL_FLOAT => (CU_AD_FORMAT_FLOAT, 4, false),
            _ => bail!("an image has a packed channel type, which CUDA lacks"),
        };
        ensure!(
            u64::from(channels * channel_bytes) == image.pixel_bytes,
            "an image's pixels have another size here"
        );
        let description =
            ArrayDescription { size, format, channels, flags: layered | CUDA_ARRAY3D_SURFACE_LDST };
        let mut handle = null_mut();
        // SAFETY: the call reads the description and writes one handle.
        unsafe { context.api.cuArray3DCreate_v2(&mut handle, &description) }?;
        Ok(Self { context, handle, image, size, holds_integers })
    }

    pub fn write(&self, pixels: &[u8]) -> Result<()> {
        let (host, array, size) = self.ends(pixels.as_ptr().cast_mut(), pixels.len())?;
        // SAFETY: `ends` has checked that the pixels have the array's size, and they are only read.
        unsafe { self.context.api.cuMemcpy3D_v2(&Copy3D { from: host, to: array, size }) }
    }

    pub fn read(&self, pixels: &mut [u8]) -> Result<()> {
        let (host, array, size) = self.ends(pixels.as_mut_ptr(), pixels.len())?;
        // SAFETY: `ends` has checked that the pixels have the array's size.
        unsafe { self.context.api.cuMemcpy3D_v2(&Copy3D { from: array, to: host, size }) }
    }

    /// The host's and the array's end of a copy of all pixels, and its size.
    fn ends(&self, host: *mut u8, bytes: usize) -> Result<(End, End, [usize; 3])> {
        let [width, rows, slices] = self.size.map(|size| size.max(1));
        let row_bytes = width * self.image.pixel_bytes as usize;
        ensure!(bytes == row_bytes * rows * slices, "an image's size differs from its memory's");
        Ok((
            End { kind: CU_MEMORYTYPE_HOST, host, row_bytes, rows, ..End::default() },
            End { kind: CU_MEMORYTYPE_ARRAY, array: self.handle, ..End::default() },
            [row_bytes, rows, slices],
        ))
    }

    pub fn texture(&self, sampler: Sampler) -> Result<u64> {
        let flag = |is_set, flag| if is_set { flag } else { 0 };
        let texture = Texture {
            address_modes: [sampler.address_mode as c_int; 3],
            filter_mode: (sampler.is_linear && !self.holds_integers).into(),
            flags: flag(self.holds_integers, CU_TRSF_READ_AS_INTEGER)
                | flag(sampler.is_normalized, CU_TRSF_NORMALIZED_COORDINATES),
            ..Texture::default()
        };
        let mut object = 0;
        // SAFETY: the call reads both descriptions and writes one handle.
        unsafe {
            self.context.api.cuTexObjectCreate(&mut object, &self.resource(), &texture, null())
        }?;
        Ok(object)
    }

    pub fn surface(&self) -> Result<u64> {
        let mut object = 0;
        // SAFETY: the call reads the description and writes one handle.
        unsafe { self.context.api.cuSurfObjectCreate(&mut object, &self.resource()) }?;
        Ok(object)
    }

    fn resource(&self) -> Resource {
        Resource { array: self.handle, ..Resource::default() }
    }

    pub fn answer(&self, query: Query) -> u64 {
        match query {
            Query::Width => self.size[0] as u64,
            Query::Height => self.size[1] as u64,
            Query::Depth | Query::ArraySize => self.size[2] as u64,
            Query::ChannelOrder => self.image.channel_order.into(),
            Query::ChannelType => self.image.channel_type.into(),
        }
    }
}

/// The settings of a sampler that was passed as an argument.
pub fn sampler(is_normalized: bool, addressing: u32, filter: u32) -> Sampler {
    let address_mode = match addressing {
        CL_ADDRESS_CLAMP_TO_EDGE => CU_TR_ADDRESS_MODE_CLAMP,
        CL_ADDRESS_CLAMP => CU_TR_ADDRESS_MODE_BORDER,
        CL_ADDRESS_MIRRORED_REPEAT => CU_TR_ADDRESS_MODE_MIRROR,
        _ => CU_TR_ADDRESS_MODE_WRAP,
    };
    Sampler {
        is_normalized,
        is_linear: filter == CL_FILTER_LINEAR,
        address_mode: address_mode as u32,
    }
}
