//! What a transfer touches: its memory objects, its size and its direction.

use super::enqueue::Description;
use super::memory;
use crate::driver::{Handle, raw};
use crate::state::{Call, ImageLayout, Location, Operand};
use clprof_format::schema::{Direction, ObjectType};
use opencl_sys::*;

/// A part of a memory object, or of the host's memory.
#[derive(Clone, Copy)]
pub struct Region {
    pub start: Operand,
    pub bytes: usize,
}

impl Description<'_> {
    pub fn copies(&mut self, source: Region, destination: Operand) {
        self.touches(source);
        destination.location.inspect(|&location| self.uses(1, location));
        self.set_direction(match (source.start.is_on_host, destination.is_on_host) {
            (true, true) => Direction::HostToHost,
            (true, false) => Direction::HostToDevice,
            (false, true) => Direction::DeviceToHost,
            (false, false) => Direction::DeviceToDevice,
        });
    }

    /// Describes a fill, map or unmap, which has no direction.
    pub fn touches(&mut self, region: Region) {
        self.command.bytes = region.bytes as u64;
        region.start.location.inspect(|&location| self.uses(0, location));
    }

    pub fn migrates(
        &mut self,
        regions: impl Iterator<Item = Region>,
        flags: cl_mem_migration_flags,
    ) {
        for (position, region) in (0..).zip(regions) {
            self.command.bytes = self.command.bytes.saturating_add(region.bytes as u64);
            region.start.location.inspect(|&location| self.uses(position, location));
        }
        if flags & CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED == 0 {
            self.set_direction(match flags & CL_MIGRATE_MEM_OBJECT_HOST {
                0 => Direction::HostToDevice,
                _ => Direction::DeviceToHost,
            });
        }
    }

    /// Describes a command that takes a list of memory objects and moves nothing.
    pub fn lists(&mut self, call: &Call, objects: &[cl_mem]) {
        for (position, &object) in (0..).zip(objects) {
            buffer(call, object, 0).location.inspect(|&location| self.uses(position, location));
        }
    }

    fn set_direction(&mut self, direction: Direction) {
        self.command.direction = direction as u8 + 1;
    }
}

pub fn region(start: Operand, bytes: usize) -> Region {
    Region { start, bytes }
}

/// The place `offset` bytes into a `cl_mem`. One whose creation was not seen counts as the device's.
pub fn buffer(call: &Call, buffer: cl_mem, offset: usize) -> Operand {
    let object = call.session.objects.get(buffer.addr(), ObjectType::Buffer);
    Operand {
        location: object.map(|object| Location { object: object.key(), offset: offset as u64 }),
        is_on_host: object.is_some_and(|object| object.memory.is_on_host()),
    }
}

pub fn pointer<T>(call: &Call, pointer: *const T) -> Operand {
    call.session.addresses.operand(call.session, pointer.addr())
}

/// A box in a buffer or in the host's memory, as the `clEnqueue...BufferRect` functions give it.
#[derive(Clone, Copy)]
pub struct Rect {
    /// The offset of the first byte.
    pub offset: usize,
    pub bytes: usize,
}

/// # Safety
/// `origin` and `size` must each point to three numbers.
pub unsafe fn rect(
    origin: *const usize,
    size: *const usize,
    row_pitch: usize,
    slice_pitch: usize,
) -> Rect {
    // SAFETY: the caller guarantees that `origin` and `size` each point to three numbers.
    let ([x, y, z], size @ [width, height, _]) = unsafe { (triple(origin), triple(size)) };
    let row_pitch = if row_pitch == 0 { width } else { row_pitch };
    let slice_pitch = if slice_pitch == 0 { row_pitch.saturating_mul(height) } else { slice_pitch };
    let offset = [x, y.saturating_mul(row_pitch), z.saturating_mul(slice_pitch)];
    Rect {
        offset: offset.into_iter().fold(0, usize::saturating_add),
        bytes: size.into_iter().fold(1, usize::saturating_mul),
    }
}

/// A box of pixels. Its offset is the one that it would have if the image had no padding.
///
/// # Safety
/// The driver must have accepted the image, the origin and the size.
pub unsafe fn pixels(
    call: &Call,
    image: cl_mem,
    origin: *const usize,
    size: *const usize,
) -> Region {
    let object = call.session.objects.get(image.addr(), ObjectType::Buffer);
    // SAFETY: the caller guarantees that the driver has accepted the image, the origin and the
    // size.
    let (ImageLayout { pixel_bytes, width, height }, rect) = unsafe {
        let known = object.and_then(|object| object.memory.layout());
        let layout = known.unwrap_or_else(|| memory::image_shape(Handle::new(image)).layout);
        let row = layout.width as usize;
        (layout, rect(origin, size, row, row.saturating_mul(layout.height as usize)))
    };
    object.inspect(|object| object.memory.set_layout(ImageLayout { pixel_bytes, width, height }));
    let in_bytes = |pixels: usize| pixels.saturating_mul(pixel_bytes as usize);
    region(buffer(call, image, in_bytes(rect.offset)), in_bytes(rect.bytes))
}

/// # Safety
/// The driver must have accepted the object.
pub unsafe fn whole(call: &Call, object: cl_mem) -> Region {
    let known = call.session.objects.get(object.addr(), ObjectType::Buffer);
    let bytes = match known.map_or(0, |known| known.memory.bytes()) {
        // SAFETY: the caller guarantees that the driver has accepted `object`, so it is alive.
        0 => unsafe { Handle::new(object) }.size(),
        bytes => bytes as usize,
    };
    region(buffer(call, object, 0), bytes)
}

/// # Safety
/// `numbers` must be null or point to three numbers.
unsafe fn triple(numbers: *const usize) -> [usize; 3] {
    // SAFETY: the caller guarantees that `numbers` is null or points to three numbers.
    unsafe { raw::read(numbers.cast()) }.unwrap_or_default()
}
