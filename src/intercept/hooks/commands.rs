//! Every command but a kernel launch: its type, and the memory that it touches.

use super::enqueue::{Description, Enqueue, Events, takes_events};
use super::transfer::{Region, buffer, pixels, pointer, rect, region, whole};
use super::{hooks, memory};
use crate::driver::raw;
use crate::intercept::{self as api, Shortcut, Word};
use crate::state::{Call, Operand, Session};
use clprof_format::schema::ObjectType;
use clprof_spool::record::CommandType::*;
use clprof_spool::record::ObjectKey;
use opencl_sys::*;
use std::ffi::c_void;

/// A row is `functions: CommandType`, followed by any of these, in this order:
///
/// - `blocks if FLAG` names the argument that makes the call wait for the command.
/// - `maps |arguments, call, result| REGION` keeps track of mappings. It runs whenever the call
///   succeeds, even while nothing is recorded, and gives the region that was mapped or unmapped.
/// - `is |arguments, call, description| STATEMENT` fills in the [`Description`] of a recorded command.
///
/// Both run only after the driver has accepted the arguments, and so may follow their pointers.
macro_rules! commands {
    ($($($function:ident)|+: $kind:ident
        $(, blocks if $blocking:ident)?
        $(, maps |$ma:ident, $mcall:ident, $result:pat_param| $maps:expr)?
        $(, is |$a:ident, $call:ident, $it:ident| $describe:expr)?;
    )*) => {$(hooks! { $($function),+ => {
        takes_events!(Enqueue, |enqueue| enqueue);

        #[inline(always)]
        pub fn shortcut(&self, session: &Session) -> Option<Shortcut> {
            // A mapping is an object to keep track of.
            const MAPS: bool = false $(|| !stringify!($ma).is_empty())?;
            let is_blocking = false $(|| self.$blocking != CL_FALSE)?;
            if MAPS { None } else { Shortcut::command(session, self.command_queue, self.events(), is_blocking) }
        }

        #[inline]
        pub unsafe fn before(&mut self, call: &Call) -> Enqueue {
            let is_blocking = false $(|| self.$blocking != CL_FALSE)?;
            let mut enqueue = Enqueue::new(call, self.command_queue, $kind, is_blocking);
            let mut events = self.events();
            // SAFETY: `prepare` is given this call's own queue, wait list and event.
            unsafe { enqueue.prepare(call, &mut events, || None) };
            self.set_events(events);
            enqueue
        }

        pub unsafe fn after(&self, call: &Call, enqueue: Enqueue, _result: impl Word) {
            // SAFETY: `finish` is given this call's events, and the other pointers are dereferenced
            // only if the driver has accepted them.
            unsafe {
                let mapped: Option<Region> = None $(.or_else(|| {
                    let ($ma, $mcall, $result) = (self, call, _result.word() as usize);
                    call.succeeded().then(|| $maps)?
                }))?;
                enqueue.finish(call, self.events(), |description| {
                    mapped.inspect(|&region| description.touches(region));
                    $(let ($a, $call, $it): (_, _, &mut Description) = (self, call, description);
                    $describe;)?
                });
            }
        }
    }})*};
}

commands! {
    clEnqueueReadBuffer: ReadBuffer, blocks if blocking_read,
        is |a, call, it| it.copies(region(buffer(call, a.buffer, a.offset), a.size), pointer(call, a.ptr));
    clEnqueueWriteBuffer: WriteBuffer, blocks if blocking_write,
        is |a, call, it| it.copies(region(pointer(call, a.ptr), a.size), buffer(call, a.buffer, a.offset));
    clEnqueueCopyBuffer: CopyBuffer, is |a, call, it| {
        let source = region(buffer(call, a.src_buffer, a.src_offset), a.size);
        it.copies(source, buffer(call, a.dst_buffer, a.dst_offset))
    };
    clEnqueueFillBuffer: FillBuffer,
        is |a, call, it| it.touches(region(buffer(call, a.buffer, a.offset), a.size));
    clEnqueueReadBufferRect: ReadBufferRect, blocks if blocking_read, is |a, call, it| {
        let from = rect(a.buffer_origin, a.region, a.buffer_row_pitch, a.buffer_slice_pitch);
        let to = rect(a.host_origin, a.region, a.host_row_pitch, a.host_slice_pitch);
        let source = region(buffer(call, a.buffer, from.offset), from.bytes);
        it.copies(source, pointer(call, a.ptr.wrapping_byte_add(to.offset)))
    };
    clEnqueueWriteBufferRect: WriteBufferRect, blocks if blocking_write, is |a, call, it| {
        let from = rect(a.host_origin, a.region, a.host_row_pitch, a.host_slice_pitch);
        let to = rect(a.buffer_origin, a.region, a.buffer_row_pitch, a.buffer_slice_pitch);
        let source = region(pointer(call, a.ptr.wrapping_byte_add(from.offset)), from.bytes);
        it.copies(source, buffer(call, a.buffer, to.offset))
    };
    clEnqueueCopyBufferRect: CopyBufferRect, is |a, call, it| {
        let from = rect(a.src_origin, a.region, a.src_row_pitch, a.src_slice_pitch);
        let to = rect(a.dst_origin, a.region, a.dst_row_pitch, a.dst_slice_pitch);
        let source = region(buffer(call, a.src_buffer, from.offset), from.bytes);
        it.copies(source, buffer(call, a.dst_buffer, to.offset))
    };

    clEnqueueReadImage: ReadImage, blocks if blocking_read,
        is |a, call, it| it.copies(pixels(call, a.image, a.origin, a.region), pointer(call, a.ptr));
    clEnqueueWriteImage: WriteImage, blocks if blocking_write, is |a, call, it| {
        let to = pixels(call, a.image, a.origin, a.region);
        it.copies(region(pointer(call, a.ptr), to.bytes), to.start)
    };
    clEnqueueCopyImage: CopyImage, is |a, call, it| {
        let to = pixels(call, a.dst_image, a.dst_origin, a.region);
        it.copies(pixels(call, a.src_image, a.src_origin, a.region), to.start)
    };
    clEnqueueFillImage: FillImage, is |a, call, it| it.touches(pixels(call, a.image, a.origin, a.region));
    clEnqueueCopyImageToBuffer: CopyImageToBuffer, is |a, call, it| {
        let source = pixels(call, a.src_image, a.src_origin, a.region);
        it.copies(source, buffer(call, a.dst_buffer, a.dst_offset))
    };
    clEnqueueCopyBufferToImage: CopyBufferToImage, is |a, call, it| {
        let to = pixels(call, a.dst_image, a.dst_origin, a.region);
        it.copies(region(buffer(call, a.src_buffer, a.src_offset), to.bytes), to.start)
    };

    clEnqueueMapBuffer: MapBuffer, blocks if blocking_map,
        maps |a, call, at| map(call, at, a.buffer, region(buffer(call, a.buffer, a.offset), a.size));
    clEnqueueMapImage: MapImage, blocks if blocking_map,
        maps |a, call, at| map(call, at, a.image, pixels(call, a.image, a.origin, a.region));
    clEnqueueUnmapMemObject: UnmapMemObject, maps |a, call, _| unmap(call, a.mapped_ptr, a.memobj);
    clEnqueueMigrateMemObjects | clEnqueueMigrateMemObjectEXT: MigrateMemObjects, is |a, call, it| {
        let objects = raw::items(a.mem_objects, a.num_mem_objects);
        it.migrates(objects.map(|object| whole(call, object)), a.flags)
    };

    clEnqueueSVMMemcpy | clEnqueueSVMMemcpyARM: SvmMemcpy, blocks if blocking_copy,
        is |a, call, it| it.copies(region(pointer(call, a.src_ptr), a.size), pointer(call, a.dst_ptr));
    clEnqueueSVMMemFill | clEnqueueSVMMemFillARM: SvmMemfill,
        is |a, call, it| it.touches(region(pointer(call, a.svm_ptr), a.size));
    clEnqueueSVMMap | clEnqueueSVMMapARM: SvmMap, blocks if blocking_map,
        maps |a, call, _| map(call, a.svm_ptr.addr(), SVM, region(pointer(call, a.svm_ptr), a.size));
    clEnqueueSVMUnmap | clEnqueueSVMUnmapARM: SvmUnmap, maps |a, call, _| unmap(call, a.svm_ptr, SVM);
    clEnqueueSVMMigrateMem: SvmMigrateMem, is |a, call, it| {
        let sizes = raw::items(a.sizes, a.num_svm_pointers).chain(std::iter::repeat(0));
        let pointers = raw::items(a.svm_pointers, a.num_svm_pointers).zip(sizes);
        it.migrates(pointers.map(|(start, bytes)| migrated_region(call, start, bytes)), a.flags)
    };
    clEnqueueMemcpyINTEL: MemcpyIntel, blocks if blocking,
        is |a, call, it| it.copies(region(pointer(call, a.src_ptr), a.size), pointer(call, a.dst_ptr));
    clEnqueueMemFillINTEL | clEnqueueMemsetINTEL: MemfillIntel,
        is |a, call, it| it.touches(region(pointer(call, a.dst_ptr), a.size));
    clEnqueueMigrateMemINTEL: MigratememIntel,
        is |a, call, it| it.migrates([region(pointer(call, a.ptr), a.size)].into_iter(), a.flags);
    clEnqueueReadHostPipeINTEL: ReadHostPipe, blocks if blocking_read,
        is |a, call, it| it.copies(region(HOST_PIPE, a.size), pointer(call, a.ptr));
    clEnqueueWriteHostPipeINTEL: WriteHostPipe, blocks if blocking_write,
        is |a, call, it| it.copies(region(pointer(call, a.ptr), a.size), HOST_PIPE);

    clEnqueueGenerateMipmapIMG: GenerateMipmap, is |a, call, it| it.lists(call, &[a.src_image, a.dst_image]);
    clEnqueueNativeKernel: NativeKernel,
        is |a, call, it| it.lists(call, raw::list(a.mem_list, a.num_mem_objects));
    clEnqueueMarkerWithWaitList: Marker;
    clEnqueueBarrierWithWaitList: Barrier;
    clEnqueueMemAdviseINTEL: MemadviseIntel;
    clEnqueueWaitSemaphoresKHR: SemaphoreWait;
    clEnqueueSignalSemaphoresKHR: SemaphoreSignal;
    clEnqueueAcquireExternalMemObjectsKHR: AcquireExternal,
        is |a, call, it| it.lists(call, raw::list(a.mem_objects, a.num_mem_objects));
    clEnqueueReleaseExternalMemObjectsKHR: ReleaseExternal,
        is |a, call, it| it.lists(call, raw::list(a.mem_objects, a.num_mem_objects));
}

/// The commands that take memory objects over from another API, or hand them back.
macro_rules! sharing_commands {
    ($($function:ident: $kind:ident;)*) => {
        commands! {
            $($function: $kind, is |a, call, it| it.lists(call, raw::list(a.mem_objects, a.num_objects));)*
        }
    };
}

sharing_commands! {
    clEnqueueAcquireGLObjects: AcquireGl;
    clEnqueueReleaseGLObjects: ReleaseGl;
    clEnqueueAcquireEGLObjectsKHR: AcquireEgl;
    clEnqueueReleaseEGLObjectsKHR: ReleaseEgl;
    clEnqueueAcquireD3D10ObjectsKHR: AcquireD3d10;
    clEnqueueReleaseD3D10ObjectsKHR: ReleaseD3d10;
    clEnqueueAcquireD3D11ObjectsKHR: AcquireD3d11;
    clEnqueueReleaseD3D11ObjectsKHR: ReleaseD3d11;
    clEnqueueAcquireDX9MediaSurfacesKHR: AcquireDx9;
    clEnqueueReleaseDX9MediaSurfacesKHR: ReleaseDx9;
    clEnqueueAcquireDX9ObjectsINTEL: AcquireDx9;
    clEnqueueReleaseDX9ObjectsINTEL: ReleaseDx9;
    clEnqueueAcquireVA_APIMediaSurfacesINTEL: AcquireVaApi;
    clEnqueueReleaseVA_APIMediaSurfacesINTEL: ReleaseVaApi;
    clEnqueueAcquireGrallocObjectsIMG: AcquireGralloc;
    clEnqueueReleaseGrallocObjectsIMG: ReleaseGralloc;
}

/// The device's end of a host pipe, which is no memory object.
const HOST_PIPE: Operand = Operand { location: None, is_on_host: false };
/// Stands for the memory object of an SVM mapping, which has none.
const SVM: cl_mem = std::ptr::null_mut();

fn map(call: &Call, address: usize, object: cl_mem, region: Region) -> Option<Region> {
    call.session.addresses.map(call, address, object.addr(), region.start.location, region.bytes);
    Some(region)
}

fn unmap(call: &Call, address: *mut c_void, object: cl_mem) -> Option<Region> {
    let mapping = call.session.addresses.unmap(call, address.addr(), object.addr())?;
    Some(region(Operand { location: mapping.location, is_on_host: false }, mapping.bytes))
}

/// In `clEnqueueSVMMigrateMem`, a size of 0 stands for the whole allocation around the pointer.
fn migrated_region(call: &Call, start: *const c_void, bytes: usize) -> Region {
    match call.session.addresses.allocation(start.addr()).filter(|_| bytes == 0) {
        Some(all) => region(pointer(call, start.with_addr(all.address)), all.bytes),
        None => region(pointer(call, start), bytes),
    }
}

/// A `clEnqueueSVMFree` on its way to the driver.
pub struct Free {
    enqueue: Enqueue,
    /// The allocations that the driver will free. It may give their addresses out again before the
    /// call returns, so each is known by its key too.
    allocations: Vec<(usize, ObjectKey)>,
}

hooks! { clEnqueueSVMFree, clEnqueueSVMFreeARM => {
    takes_events!(Free, |free| free.enqueue);

    pub unsafe fn before(&mut self, call: &Call) -> Free {
        let mut enqueue = Enqueue::new(call, self.command_queue, SvmFree, false);
        let mut events = self.events();
        // A program that gives a callback frees the allocations in it, which is counted then.
        let is_freed_by_driver = enqueue.queue.is_some() && self.pfn_free_func.is_none();
        let count = if is_freed_by_driver { self.num_svm_pointers } else { 0 };
        // SAFETY: `prepare` is given this call's queue and events. The list of pointers is read
        // only if the queue is valid, in which case the driver reads it too.
        let pointers = unsafe {
            enqueue.prepare(call, &mut events, || None);
            raw::items(self.svm_pointers, count).map(|pointer| pointer.addr())
        };
        self.set_events(events);
        let objects = &call.session.objects;
        let valid = pointers.filter(|&address| objects.check(call, address, ObjectType::Svm));
        let allocations = valid.filter_map(|address| Some((address, objects.live(address)?.key())));
        Free { enqueue, allocations: allocations.collect() }
    }

    pub unsafe fn after(&self, call: &Call, free: Free, _: cl_int) {
        // SAFETY: `finish` is given the wait list and event that the driver got.
        unsafe { free.enqueue.finish(call, self.events(), |_| ()) };
        for (address, key) in free.allocations.into_iter().filter(|_| call.succeeded()) {
            if call.session.objects.live(address).is_some_and(|object| object.key() == key) {
                memory::free(call, address);
            }
        }
    }
}}

/// The commands of OpenCL 1.1, which lack a wait list or an event. They get no event of ours.
macro_rules! old_commands {
    ($($function:ident: $kind:ident, |$a:pat_param| $events:expr;)*) => {$(
        impl api::$function {
            pub unsafe fn before(&mut self, call: &Call) -> Enqueue {
                let enqueue = Enqueue::new(call, self.command_queue, $kind, false);
                enqueue.prepare_without_event(call);
                enqueue
            }

            pub unsafe fn after(&self, call: &Call, enqueue: Enqueue, _: cl_int) {
                let $a = self;
                // SAFETY: `finish` is given the wait list and event that the driver got.
                unsafe { enqueue.finish(call, $events, |_| ()) };
            }
        }
    )*};
}

old_commands! {
    clEnqueueMarker: Marker, |a| Events { event: a.event, ..Events::NONE };
    clEnqueueBarrier: Barrier, |_| Events::NONE;
    clEnqueueWaitForEvents: WaitForEvents,
        |a| Events { wait_count: a.num_events, wait_list: a.event_list, ..Events::NONE };
}
