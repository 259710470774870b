//! Every command but a kernel launch: what it is, and what it moves.

use super::enqueue::{Enqueue, forward_with_event, moves};
use super::{hooks, memory};
use crate::api::{self, Call, Word, raw};
use clprof_format::schema::Direction::{self, *};
use clprof_format::schema::ObjectType;
use clprof_spool::record::CommandType::*;
use opencl_sys::*;

/// A row is `function: Type`, then `blocks if FLAG`, `after |arguments, call, result| EFFECT` for
/// what follows from success even while nothing is recorded, and for a transfer
/// `moves |arguments, call| (BYTES, DIRECTION)`.
macro_rules! commands {
    ($($($function:ident)|+: $kind:ident
        $(, blocks if $blocking:ident)?
        $(, after |$aa:ident, $acall:ident, $result:pat_param| $after:expr)?
        $(, moves |$a:ident, $call:pat_param| $moves:expr)?;
    )*) => {$(hooks! { $($function),+ => {
        #[inline]
        pub fn before(&mut self, call: &Call) -> Enqueue {
            Enqueue::new(call, self.command_queue, $kind).with_event(call, &mut self.event)
        }

        forward_with_event!(Enqueue, |enqueue| enqueue);

        pub fn after(&self, call: &Call, enqueue: Enqueue, _result: impl Word) {
            let waits = (self.num_events_in_wait_list, self.event_wait_list);
            let is_blocking = false $(|| self.$blocking != CL_FALSE)?;
            // SAFETY: these are the call's own arguments, and they are read only if it succeeded.
            unsafe {
                enqueue.finish(call, waits, self.event, is_blocking, |_command, _| {
                    $(let ($a, $call) = (self, call);
                    let (bytes, direction): (usize, Option<Direction>) = $moves;
                    moves(_command, bytes as u64, direction);)?
                });
                $(if call.succeeded() { let ($aa, $acall, $result) = (self, call, _result.word() as usize); $after; })?
            }
        }
    }})*};
}

const UP: Option<Direction> = Some(HostToDevice);
const DOWN: Option<Direction> = Some(DeviceToHost);
const ACROSS: Option<Direction> = Some(DeviceToDevice);

commands! {
    clEnqueueReadBuffer: ReadBuffer, blocks if blocking_read, moves |a, _| (a.size, DOWN);
    clEnqueueWriteBuffer: WriteBuffer, blocks if blocking_write, moves |a, _| (a.size, UP);
    clEnqueueCopyBuffer: CopyBuffer, moves |a, _| (a.size, ACROSS);
    clEnqueueFillBuffer: FillBuffer, moves |a, _| (a.size, None);
    clEnqueueReadBufferRect: ReadBufferRect, blocks if blocking_read, moves |a, _| (volume(a.region), DOWN);
    clEnqueueWriteBufferRect: WriteBufferRect, blocks if blocking_write, moves |a, _| (volume(a.region), UP);
    clEnqueueCopyBufferRect: CopyBufferRect, moves |a, _| (volume(a.region), ACROSS);
    clEnqueueReadImage: ReadImage, blocks if blocking_read, moves |a, call| (pixels(call, a.image, a.region), DOWN);
    clEnqueueWriteImage: WriteImage, blocks if blocking_write, moves |a, call| (pixels(call, a.image, a.region), UP);
    clEnqueueCopyImage: CopyImage, moves |a, call| (pixels(call, a.src_image, a.region), ACROSS);
    clEnqueueFillImage: FillImage, moves |a, call| (pixels(call, a.image, a.region), None);
    clEnqueueCopyImageToBuffer: CopyImageToBuffer, moves |a, call| (pixels(call, a.src_image, a.region), ACROSS);
    clEnqueueCopyBufferToImage: CopyBufferToImage, moves |a, call| (pixels(call, a.dst_image, a.region), ACROSS);
    clEnqueueMapBuffer: MapBuffer, blocks if blocking_map,
        after |a, call, pointer| call.session.regions.map(pointer, a.size),
        moves |a, _| (a.size, None);
    clEnqueueMapImage: MapImage, blocks if blocking_map,
        after |a, call, pointer| call.session.regions.map(pointer, pixels(call, a.image, a.region)),
        moves |a, call| (pixels(call, a.image, a.region), None);
    clEnqueueUnmapMemObject: UnmapMemObject,
        after |a, call, _| call.session.regions.unmap(a.mapped_ptr.addr()),
        moves |a, call| (call.session.regions.mapped_bytes(a.mapped_ptr.addr()), None);
    clEnqueueMigrateMemObjects: MigrateMemObjects,
        moves |a, _| (memory::total_size(raw::list(a.mem_objects, a.num_mem_objects)), migration(a.flags));

    clEnqueueSVMMemcpy: SvmMemcpy, blocks if blocking_copy,
        moves |a, call| (a.size, call.session.regions.direction(a.src_ptr.addr(), a.dst_ptr.addr()));
    clEnqueueSVMMemFill: SvmMemfill, moves |a, _| (a.size, None);
    clEnqueueSVMMap: SvmMap, blocks if blocking_map,
        after |a, call, _| call.session.regions.map(a.svm_ptr.addr(), a.size),
        moves |a, _| (a.size, None);
    clEnqueueSVMUnmap: SvmUnmap,
        after |a, call, _| call.session.regions.unmap(a.svm_ptr.addr()),
        moves |a, call| (call.session.regions.mapped_bytes(a.svm_ptr.addr()), None);
    clEnqueueSVMMigrateMem: SvmMigrateMem, moves |a, call| (migrated_bytes(call, a), migration(a.flags));
    clEnqueueMemcpyINTEL: MemcpyIntel, blocks if blocking,
        moves |a, call| (a.size, call.session.regions.direction(a.src_ptr.addr(), a.dst_ptr.addr()));
    clEnqueueMemFillINTEL | clEnqueueMemsetINTEL: MemfillIntel, moves |a, _| (a.size, None);
    clEnqueueMigrateMemINTEL: MigratememIntel, moves |a, _| (a.size, migration(a.flags));

    clEnqueueNativeKernel: NativeKernel;
    clEnqueueMarkerWithWaitList: Marker;
    clEnqueueBarrierWithWaitList: Barrier;
    clEnqueueMemAdviseINTEL: MemadviseIntel;
    clEnqueueWaitSemaphoresKHR: SemaphoreWait;
    clEnqueueSignalSemaphoresKHR: SemaphoreSignal;
    clEnqueueAcquireGLObjects: AcquireGl;
    clEnqueueReleaseGLObjects: ReleaseGl;
    clEnqueueAcquireEGLObjectsKHR: AcquireEgl;
    clEnqueueReleaseEGLObjectsKHR: ReleaseEgl;
    clEnqueueAcquireExternalMemObjectsKHR: AcquireExternal;
    clEnqueueReleaseExternalMemObjectsKHR: ReleaseExternal;
    clEnqueueAcquireD3D10ObjectsKHR: AcquireD3d10;
    clEnqueueReleaseD3D10ObjectsKHR: ReleaseD3d10;
    clEnqueueAcquireD3D11ObjectsKHR: AcquireD3d11;
    clEnqueueReleaseD3D11ObjectsKHR: ReleaseD3d11;
    clEnqueueAcquireDX9MediaSurfacesKHR: AcquireDx9;
    clEnqueueReleaseDX9MediaSurfacesKHR: ReleaseDx9;
}

/// # Safety
/// `region` must point to three sizes.
unsafe fn volume(region: *const usize) -> usize {
    // SAFETY: the caller vouches for it.
    unsafe { raw::items(region, 3) }.fold(1, usize::saturating_mul)
}

/// # Safety
/// The driver must have accepted the image and the region.
unsafe fn pixels(call: &Call, image: cl_mem, region: *const usize) -> usize {
    // SAFETY: the caller vouches for both.
    unsafe { volume(region).saturating_mul(memory::pixel_size(call, image)) }
}

fn migration(flags: cl_mem_migration_flags) -> Option<Direction> {
    let to = if flags & CL_MIGRATE_MEM_OBJECT_HOST != 0 { DOWN } else { UP };
    to.filter(|_| flags & CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED == 0)
}

/// A size that is zero or absent stands for the whole allocation.
///
/// # Safety
/// The driver must have accepted the arguments.
unsafe fn migrated_bytes(call: &Call, a: &api::clEnqueueSVMMigrateMem) -> usize {
    // SAFETY: the caller vouches for both lists.
    let (pointers, sizes) = unsafe {
        (raw::list(a.svm_pointers, a.num_svm_pointers), raw::list(a.sizes, a.num_svm_pointers))
    };
    let size = |(index, pointer): (usize, &*const std::ffi::c_void)| match sizes.get(index) {
        None | Some(0) => call.session.regions.allocation_bytes(pointer.addr()),
        Some(&size) => size,
    };
    pointers.iter().enumerate().map(size).fold(0, usize::saturating_add)
}

impl api::clEnqueueSVMFree {
    /// The driver may free, and hand the addresses out again, before the call returns. With a
    /// callback, the program frees them itself.
    pub fn before(&mut self, call: &Call) -> (Enqueue, Vec<(usize, u64)>) {
        let enqueue =
            Enqueue::new(call, self.command_queue, SvmFree).with_event(call, &mut self.event);
        let count = if enqueue.queue.is_some() && self.pfn_free_func.is_none() {
            self.num_svm_pointers
        } else {
            0
        };
        // SAFETY: the queue is good, so the driver is about to read the list too.
        let pointers =
            unsafe { raw::items(self.svm_pointers, count) }.map(|pointer| pointer.addr());
        let objects = &call.session.objects;
        let known = pointers.filter(|&pointer| objects.check(call, pointer, ObjectType::Svm));
        (
            enqueue,
            known.filter_map(|pointer| Some((pointer, objects.live(pointer)?.key().0))).collect(),
        )
    }

    forward_with_event!((Enqueue, Vec<(usize, u64)>), |state| state.0);

    pub fn after(&self, call: &Call, (enqueue, freed): (Enqueue, Vec<(usize, u64)>), _: cl_int) {
        // SAFETY: these are the call's own arguments.
        unsafe {
            enqueue.finish(
                call,
                (self.num_events_in_wait_list, self.event_wait_list),
                self.event,
                false,
                |_, _| (),
            )
        };
        for (pointer, key) in freed.into_iter().filter(|_| call.succeeded()) {
            if call.session.objects.live(pointer).is_some_and(|object| object.key().0 == key) {
                memory::free(call, pointer);
            }
        }
    }
}

/// The commands of OpenCL 1.1, which take no wait list or no event.
macro_rules! old_commands {
    ($($function:ident: $kind:ident, |$a:pat_param| $waits:expr, $event:expr;)*) => {$(
        impl api::$function {
            pub fn before(&mut self, call: &Call) -> Enqueue {
                Enqueue::new(call, self.command_queue, $kind).without_event(call)
            }

            pub fn after(&self, call: &Call, enqueue: Enqueue, _: cl_int) {
                let $a = self;
                // SAFETY: these are the call's own arguments.
                unsafe { enqueue.finish(call, $waits, $event, false, |_, _| ()) };
            }
        }
    )*};
}

const NO_WAITS: (cl_uint, *const cl_event) = (0, std::ptr::null());

old_commands! {
    clEnqueueMarker: Marker, |a| NO_WAITS, a.event;
    clEnqueueBarrier: Barrier, |_| NO_WAITS, std::ptr::null_mut();
    clEnqueueWaitForEvents: WaitForEvents, |a| (a.num_events, a.event_list), std::ptr::null_mut();
}
