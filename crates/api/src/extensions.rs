//! The extension functions that are traced. A program looks them up by name, and calls them without
//! the dispatch table.

/// Hands `$expand!` one row for each extension function, in the form of
/// [`dispatch_functions!`](crate::dispatch_functions).
///
/// A name that ends in `_v0` is the signature before revision 0.9.5 of `cl_khr_command_buffer`.
#[macro_export]
macro_rules! extension_functions {
    ($expand:ident) => {
        $expand! {
            clCreateCommandQueueWithPropertiesKHR(context: cl_context = Handle(Context),
                device: cl_device_id = Handle(SubDevice),
                properties: *const cl_queue_properties = Properties,
                errcode_ret: *mut cl_int = ErrorOut) -> cl_command_queue = Handle(Queue);
            clCreateProgramWithILKHR(context: cl_context = Handle(Context), il: *const c_void = Address,
                length: usize, errcode_ret: *mut cl_int = ErrorOut) -> cl_program = Handle(Program);
            clGetKernelSuggestedLocalWorkSizeKHR(command_queue: cl_command_queue = Handle(Queue),
                kernel: cl_kernel = Handle(Kernel), work_dim: cl_uint,
                global_work_offset: *const usize = Sizes("work_dim"),
                global_work_size: *const usize = Sizes("work_dim"),
                suggested_local_work_size: *mut usize = Address) -> cl_int;
            clCreateBufferNV(context: cl_context = Handle(Context), flags: cl_mem_flags = Flags(MEM_FLAGS),
                flags_nv: cl_bitfield, size: usize, host_ptr: *mut c_void = Address,
                errcode_ret: *mut cl_int = ErrorOut) -> cl_mem = Handle(Buffer);
            clCreateBufferWithPropertiesINTEL(context: cl_context = Handle(Context),
                properties: *const cl_mem_properties_intel = Properties,
                flags: cl_mem_flags = Flags(MEM_FLAGS), size: usize, host_ptr: *mut c_void = Address,
                errcode_ret: *mut cl_int = ErrorOut) -> cl_mem = Handle(Buffer);
            clImportMemoryARM(context: cl_context = Handle(Context), flags: cl_mem_flags = Flags(MEM_FLAGS),
                properties: *const cl_import_properties_arm = Properties, memory: *mut c_void = Address,
                size: usize, errcode_ret: *mut cl_int = ErrorOut) -> cl_mem = Handle(Buffer);
            clHostMemAllocINTEL(context: cl_context = Handle(Context),
                properties: *const cl_mem_properties_intel = Properties, size: usize, alignment: cl_uint,
                errcode_ret: *mut cl_int = ErrorOut) -> *mut c_void;
            clDeviceMemAllocINTEL(context: cl_context = Handle(Context),
                device: cl_device_id = Handle(SubDevice),
                properties: *const cl_mem_properties_intel = Properties, size: usize, alignment: cl_uint,
                errcode_ret: *mut cl_int = ErrorOut) -> *mut c_void;
            clSharedMemAllocINTEL(context: cl_context = Handle(Context),
                device: cl_device_id = Handle(SubDevice),
                properties: *const cl_mem_properties_intel = Properties, size: usize, alignment: cl_uint,
                errcode_ret: *mut cl_int = ErrorOut) -> *mut c_void;
            clMemFreeINTEL(context: cl_context = Handle(Context), ptr: *mut c_void = Address) -> cl_int;
            clMemBlockingFreeINTEL(context: cl_context = Handle(Context),
                ptr: *mut c_void = Address) -> cl_int;
            clGetMemAllocInfoINTEL(context: cl_context = Handle(Context), ptr: *const c_void = Address,
                param_name: cl_mem_info_intel = Constant, param_value_size: usize,
                param_value: *mut c_void = Address, param_value_size_ret: *mut usize = SizeOut) -> cl_int;
            clSetKernelArgMemPointerINTEL(kernel: cl_kernel = Handle(Kernel), arg_index: cl_uint,
                arg_value: *const c_void = Address) -> cl_int;
            clEnqueueMemFillINTEL(command_queue: cl_command_queue = Handle(Queue),
                dst_ptr: *mut c_void = Address, pattern: *const c_void = Address, pattern_size: usize,
                size: usize, num_events_in_wait_list: cl_uint,
                event_wait_list: *const cl_event = Handles(Event, "num_events_in_wait_list"),
                event: *mut cl_event = EventOut) -> cl_int;
            clEnqueueMemcpyINTEL(command_queue: cl_command_queue = Handle(Queue), blocking: cl_bool = Bool,
                dst_ptr: *mut c_void = Address, src_ptr: *const c_void = Address, size: usize,
                num_events_in_wait_list: cl_uint,
                event_wait_list: *const cl_event = Handles(Event, "num_events_in_wait_list"),
                event: *mut cl_event = EventOut) -> cl_int;
            clEnqueueMemAdviseINTEL(command_queue: cl_command_queue = Handle(Queue),
                ptr: *const c_void = Address, size: usize, advice: cl_mem_advice_intel,
                num_events_in_wait_list: cl_uint,
                event_wait_list: *const cl_event = Handles(Event, "num_events_in_wait_list"),
                event: *mut cl_event = EventOut) -> cl_int;
            clEnqueueMigrateMemINTEL(command_queue: cl_command_queue = Handle(Queue),
                ptr: *const c_void = Address, size: usize,
                flags: cl_mem_migration_flags = Flags(MIGRATION_FLAGS), num_events_in_wait_list: cl_uint,
                event_wait_list: *const cl_event = Handles(Event, "num_events_in_wait_list"),
                event: *mut cl_event = EventOut) -> cl_int;
            clEnqueueMemsetINTEL(command_queue: cl_command_queue = Handle(Queue),
                dst_ptr: *mut c_void = Address, value: cl_int = Signed, size: usize,
                num_events_in_wait_list: cl_uint,
                event_wait_list: *const cl_event = Handles(Event, "num_events_in_wait_list"),
                event: *mut cl_event = EventOut) -> cl_int;
            clCreateSemaphoreWithPropertiesKHR(context: cl_context = Handle(Context),
                sema_props: *const cl_semaphore_properties_khr = Address,
                errcode_ret: *mut cl_int = ErrorOut) -> cl_semaphore_khr = Handle(Semaphore);
            clEnqueueWaitSemaphoresKHR(command_queue: cl_command_queue = Handle(Queue),
                num_sema_objects: cl_uint,
                sema_objects: *const cl_semaphore_khr = Handles(Semaphore, "num_sema_objects"),
                sema_payload_list: *const cl_semaphore_payload_khr = Address,
                num_events_in_wait_list: cl_uint,
                event_wait_list: *const cl_event = Handles(Event, "num_events_in_wait_list"),
                event: *mut cl_event = EventOut) -> cl_int;
            clEnqueueSignalSemaphoresKHR(command_queue: cl_command_queue = Handle(Queue),
                num_sema_objects: cl_uint,
                sema_objects: *const cl_semaphore_khr = Handles(Semaphore, "num_sema_objects"),
                sema_payload_list: *const cl_semaphore_payload_khr = Address,
                num_events_in_wait_list: cl_uint,
                event_wait_list: *const cl_event = Handles(Event, "num_events_in_wait_list"),
                event: *mut cl_event = EventOut) -> cl_int;
            clGetSemaphoreInfoKHR(sema_object: cl_semaphore_khr = Handle(Semaphore),
                param_name: cl_semaphore_info_khr = Constant, param_value_size: usize,
                param_value: *mut c_void = Address, param_value_size_ret: *mut usize = SizeOut) -> cl_int;
            clReleaseSemaphoreKHR(sema_object: cl_semaphore_khr = Handle(Semaphore)) -> cl_int;
            clRetainSemaphoreKHR(sema_object: cl_semaphore_khr = Handle(Semaphore)) -> cl_int;
            clEnqueueAcquireExternalMemObjectsKHR(command_queue: cl_command_queue = Handle(Queue),
                num_mem_objects: cl_uint, mem_objects: *const cl_mem = Handles(Buffer, "num_mem_objects"),
                num_events_in_wait_list: cl_uint,
                event_wait_list: *const cl_event = Handles(Event, "num_events_in_wait_list"),
                event: *mut cl_event = EventOut) -> cl_int;
            clEnqueueReleaseExternalMemObjectsKHR(command_queue: cl_command_queue = Handle(Queue),
                num_mem_objects: cl_uint, mem_objects: *const cl_mem = Handles(Buffer, "num_mem_objects"),
                num_events_in_wait_list: cl_uint,
                event_wait_list: *const cl_event = Handles(Event, "num_events_in_wait_list"),
                event: *mut cl_event = EventOut) -> cl_int;
            clCreateCommandBufferKHR(num_queues: cl_uint,
                queues: *const cl_command_queue = Handles(Queue, "num_queues"),
                properties: *const cl_command_buffer_properties_khr = Properties,
                errcode_ret: *mut cl_int = ErrorOut) -> cl_command_buffer_khr = Handle(CommandBuffer);
            clFinalizeCommandBufferKHR(command_buffer: cl_command_buffer_khr = Handle(CommandBuffer)) -> cl_int;
            clRetainCommandBufferKHR(command_buffer: cl_command_buffer_khr = Handle(CommandBuffer)) -> cl_int;
            clReleaseCommandBufferKHR(command_buffer: cl_command_buffer_khr = Handle(CommandBuffer)) -> cl_int;
            clEnqueueCommandBufferKHR(num_queues: cl_uint,
                queues: *mut cl_command_queue = Handles(Queue, "num_queues"),
                command_buffer: cl_command_buffer_khr = Handle(CommandBuffer),
                num_events_in_wait_list: cl_uint,
                event_wait_list: *const cl_event = Handles(Event, "num_events_in_wait_list"),
                event: *mut cl_event = EventOut) -> cl_int;
            clGetCommandBufferInfoKHR(command_buffer: cl_command_buffer_khr = Handle(CommandBuffer),
                param_name: cl_command_buffer_info_khr = Constant, param_value_size: usize,
                param_value: *mut c_void = Address, param_value_size_ret: *mut usize = SizeOut) -> cl_int;
            clCommandNDRangeKernelKHR(command_buffer: cl_command_buffer_khr = Handle(CommandBuffer),
                command_queue: cl_command_queue = Handle(Queue),
                properties: *const cl_command_properties_khr = Properties,
                kernel: cl_kernel = Handle(Kernel), work_dim: cl_uint,
                global_work_offset: *const usize = Sizes("work_dim"),
                global_work_size: *const usize = Sizes("work_dim"),
                local_work_size: *const usize = Sizes("work_dim"), num_sync_points_in_wait_list: cl_uint,
                sync_point_wait_list: *const cl_sync_point_khr = Address,
                sync_point: *mut cl_sync_point_khr = Address,
                mutable_handle: *mut cl_mutable_command_khr = Address) -> cl_int;
            clCommandBarrierWithWaitListKHR(command_buffer: cl_command_buffer_khr = Handle(CommandBuffer),
                command_queue: cl_command_queue = Handle(Queue),
                properties: *const cl_command_properties_khr = Properties,
                num_sync_points_in_wait_list: cl_uint,
                sync_point_wait_list: *const cl_sync_point_khr = Address,
                sync_point: *mut cl_sync_point_khr = Address,
                mutable_handle: *mut cl_mutable_command_khr = Address) -> cl_int;
            clCommandCopyBufferKHR(command_buffer: cl_command_buffer_khr = Handle(CommandBuffer),
                command_queue: cl_command_queue = Handle(Queue),
                properties: *const cl_command_properties_khr = Properties,
                src_buffer: cl_mem = Handle(Buffer), dst_buffer: cl_mem = Handle(Buffer), src_offset: usize,
                dst_offset: usize, size: usize, num_sync_points_in_wait_list: cl_uint,
                sync_point_wait_list: *const cl_sync_point_khr = Address,
                sync_point: *mut cl_sync_point_khr = Address,
                mutable_handle: *mut cl_mutable_command_khr = Address) -> cl_int;
            clCommandCopyBufferRectKHR(command_buffer: cl_command_buffer_khr = Handle(CommandBuffer),
                command_queue: cl_command_queue = Handle(Queue),
                properties: *const cl_command_properties_khr = Properties,
                src_buffer: cl_mem = Handle(Buffer), dst_buffer: cl_mem = Handle(Buffer),
                src_origin: *const usize = Triple, dst_origin: *const usize = Triple,
                region: *const usize = Triple, src_row_pitch: usize, src_slice_pitch: usize,
                dst_row_pitch: usize, dst_slice_pitch: usize, num_sync_points_in_wait_list: cl_uint,
                sync_point_wait_list: *const cl_sync_point_khr = Address,
                sync_point: *mut cl_sync_point_khr = Address,
                mutable_handle: *mut cl_mutable_command_khr = Address) -> cl_int;
            clCommandCopyBufferToImageKHR(command_buffer: cl_command_buffer_khr = Handle(CommandBuffer),
                command_queue: cl_command_queue = Handle(Queue),
                properties: *const cl_command_properties_khr = Properties,
                src_buffer: cl_mem = Handle(Buffer), dst_image: cl_mem = Handle(Buffer), src_offset: usize,
                dst_origin: *const usize = Triple, region: *const usize = Triple,
                num_sync_points_in_wait_list: cl_uint,
                sync_point_wait_list: *const cl_sync_point_khr = Address,
                sync_point: *mut cl_sync_point_khr = Address,
                mutable_handle: *mut cl_mutable_command_khr = Address) -> cl_int;
            clCommandCopyImageKHR(command_buffer: cl_command_buffer_khr = Handle(CommandBuffer),
                command_queue: cl_command_queue = Handle(Queue),
                properties: *const cl_command_properties_khr = Properties,
                src_image: cl_mem = Handle(Buffer), dst_image: cl_mem = Handle(Buffer),
                src_origin: *const usize = Triple, dst_origin: *const usize = Triple,
                region: *const usize = Triple, num_sync_points_in_wait_list: cl_uint,
                sync_point_wait_list: *const cl_sync_point_khr = Address,
                sync_point: *mut cl_sync_point_khr = Address,
                mutable_handle: *mut cl_mutable_command_khr = Address) -> cl_int;
            clCommandCopyImageToBufferKHR(command_buffer: cl_command_buffer_khr = Handle(CommandBuffer),
                command_queue: cl_command_queue = Handle(Queue),
                properties: *const cl_command_properties_khr = Properties,
                src_image: cl_mem = Handle(Buffer), dst_buffer: cl_mem = Handle(Buffer),
                src_origin: *const usize = Triple, region: *const usize = Triple, dst_offset: usize,
                num_sync_points_in_wait_list: cl_uint,
                sync_point_wait_list: *const cl_sync_point_khr = Address,
                sync_point: *mut cl_sync_point_khr = Address,
                mutable_handle: *mut cl_mutable_command_khr = Address) -> cl_int;
            clCommandFillBufferKHR(command_buffer: cl_command_buffer_khr = Handle(CommandBuffer),
                command_queue: cl_command_queue = Handle(Queue),
                properties: *const cl_command_properties_khr = Properties, buffer: cl_mem = Handle(Buffer),
                pattern: *const c_void = Address, pattern_size: usize, offset: usize, size: usize,
                num_sync_points_in_wait_list: cl_uint,
                sync_point_wait_list: *const cl_sync_point_khr = Address,
                sync_point: *mut cl_sync_point_khr = Address,
                mutable_handle: *mut cl_mutable_command_khr = Address) -> cl_int;
            clCommandFillImageKHR(command_buffer: cl_command_buffer_khr = Handle(CommandBuffer),
                command_queue: cl_command_queue = Handle(Queue),
                properties: *const cl_command_properties_khr = Properties, image: cl_mem = Handle(Buffer),
                fill_color: *const c_void = Address, origin: *const usize = Triple,
                region: *const usize = Triple, num_sync_points_in_wait_list: cl_uint,
                sync_point_wait_list: *const cl_sync_point_khr = Address,
                sync_point: *mut cl_sync_point_khr = Address,
                mutable_handle: *mut cl_mutable_command_khr = Address) -> cl_int;
            clCommandSVMMemcpyKHR(command_buffer: cl_command_buffer_khr = Handle(CommandBuffer),
                command_queue: cl_command_queue = Handle(Queue),
                properties: *const cl_command_properties_khr = Properties, dst_ptr: *mut c_void = Address,
                src_ptr: *const c_void = Address, size: usize, num_sync_points_in_wait_list: cl_uint,
                sync_point_wait_list: *const cl_sync_point_khr = Address,
                sync_point: *mut cl_sync_point_khr = Address,
                mutable_handle: *mut cl_mutable_command_khr = Address) -> cl_int;
            clCommandSVMMemFillKHR(command_buffer: cl_command_buffer_khr = Handle(CommandBuffer),
                command_queue: cl_command_queue = Handle(Queue),
                properties: *const cl_command_properties_khr = Properties, svm_ptr: *mut c_void = Address,
                pattern: *const c_void = Address, pattern_size: usize, size: usize,
                num_sync_points_in_wait_list: cl_uint,
                sync_point_wait_list: *const cl_sync_point_khr = Address,
                sync_point: *mut cl_sync_point_khr = Address,
                mutable_handle: *mut cl_mutable_command_khr = Address) -> cl_int;
            clRemapCommandBufferKHR(command_buffer: cl_command_buffer_khr = Handle(CommandBuffer),
                automatic: cl_bool = Bool, num_queues: cl_uint,
                queues: *const cl_command_queue = Handles(Queue, "num_queues"), num_handles: cl_uint,
                handles: *const cl_mutable_command_khr = Address,
                handles_ret: *mut cl_mutable_command_khr = Address,
                errcode_ret: *mut cl_int = ErrorOut) -> cl_command_buffer_khr = Handle(CommandBuffer);
            clSVMAllocWithPropertiesKHR(context: cl_context = Handle(Context),
                properties: *const cl_properties = Properties, svm_type_index: cl_uint, size: usize,
                errcode_ret: *mut cl_int = ErrorOut) -> *mut c_void;
            clSVMFreeWithPropertiesKHR(context: cl_context = Handle(Context),
                properties: *const cl_properties = Properties, flags: cl_bitfield,
                ptr: *mut c_void = Address) -> cl_int;
            clSetKernelArgDevicePointerEXT(kernel: cl_kernel = Handle(Kernel), arg_index: cl_uint,
                arg_value: cl_ulong = Address) -> cl_int;
            clEnqueueMigrateMemObjectEXT(command_queue: cl_command_queue = Handle(Queue),
                num_mem_objects: cl_uint, mem_objects: *const cl_mem = Handles(Buffer, "num_mem_objects"),
                flags: cl_mem_migration_flags = Flags(MIGRATION_FLAGS), num_events_in_wait_list: cl_uint,
                event_wait_list: *const cl_event = Handles(Event, "num_events_in_wait_list"),
                event: *mut cl_event = EventOut) -> cl_int;
            clSVMAllocARM(context: cl_context = Handle(Context), flags: cl_mem_flags = Flags(MEM_FLAGS),
                size: usize, alignment: cl_uint) -> *mut c_void;
            clSVMFreeARM(context: cl_context = Handle(Context), svm_pointer: *mut c_void = Address) -> ();
            clEnqueueSVMFreeARM(command_queue: cl_command_queue = Handle(Queue), num_svm_pointers: cl_uint,
                svm_pointers: *mut *mut c_void = Address,
                pfn_free_func: Option<unsafe extern "C" fn(cl_command_queue, cl_uint, *mut *mut c_void, *mut c_void)> = Address,
                user_data: *mut c_void = Address, num_events_in_wait_list: cl_uint,
                event_wait_list: *const cl_event = Handles(Event, "num_events_in_wait_list"),
                event: *mut cl_event = EventOut) -> cl_int;
            clEnqueueSVMMemcpyARM(command_queue: cl_command_queue = Handle(Queue),
                blocking_copy: cl_bool = Bool, dst_ptr: *mut c_void = Address,
                src_ptr: *const c_void = Address, size: usize, num_events_in_wait_list: cl_uint,
                event_wait_list: *const cl_event = Handles(Event, "num_events_in_wait_list"),
                event: *mut cl_event = EventOut) -> cl_int;
            clEnqueueSVMMemFillARM(command_queue: cl_command_queue = Handle(Queue),
                svm_ptr: *mut c_void = Address, pattern: *const c_void = Address, pattern_size: usize,
                size: usize, num_events_in_wait_list: cl_uint,
                event_wait_list: *const cl_event = Handles(Event, "num_events_in_wait_list"),
                event: *mut cl_event = EventOut) -> cl_int;
            clEnqueueSVMMapARM(command_queue: cl_command_queue = Handle(Queue),
                blocking_map: cl_bool = Bool, flags: cl_map_flags = Flags(MAP_FLAGS),
                svm_ptr: *mut c_void = Address, size: usize, num_events_in_wait_list: cl_uint,
                event_wait_list: *const cl_event = Handles(Event, "num_events_in_wait_list"),
                event: *mut cl_event = EventOut) -> cl_int;
            clEnqueueSVMUnmapARM(command_queue: cl_command_queue = Handle(Queue),
                svm_ptr: *mut c_void = Address, num_events_in_wait_list: cl_uint,
                event_wait_list: *const cl_event = Handles(Event, "num_events_in_wait_list"),
                event: *mut cl_event = EventOut) -> cl_int;
            clSetKernelArgSVMPointerARM(kernel: cl_kernel = Handle(Kernel), arg_index: cl_uint,
                arg_value: *const c_void = Address) -> cl_int;
            clSetKernelExecInfoARM(kernel: cl_kernel = Handle(Kernel),
                param_name: cl_kernel_exec_info = Constant, param_value_size: usize,
                param_value: *const c_void = Address) -> cl_int;
            clCreateFromVA_APIMediaSurfaceINTEL(context: cl_context = Handle(Context),
                flags: cl_mem_flags = Flags(MEM_FLAGS), surface: *mut c_void = Address, plane: cl_uint,
                errcode_ret: *mut cl_int = ErrorOut) -> cl_mem = Handle(Buffer);
            clEnqueueAcquireVA_APIMediaSurfacesINTEL(command_queue: cl_command_queue = Handle(Queue),
                num_objects: cl_uint, mem_objects: *const cl_mem = Handles(Buffer, "num_objects"),
                num_events_in_wait_list: cl_uint,
                event_wait_list: *const cl_event = Handles(Event, "num_events_in_wait_list"),
                event: *mut cl_event = EventOut) -> cl_int;
            clEnqueueReleaseVA_APIMediaSurfacesINTEL(command_queue: cl_command_queue = Handle(Queue),
                num_objects: cl_uint, mem_objects: *const cl_mem = Handles(Buffer, "num_objects"),
                num_events_in_wait_list: cl_uint,
                event_wait_list: *const cl_event = Handles(Event, "num_events_in_wait_list"),
                event: *mut cl_event = EventOut) -> cl_int;
            clCreateFromDX9MediaSurfaceINTEL(context: cl_context = Handle(Context),
                flags: cl_mem_flags = Flags(MEM_FLAGS), resource: *mut c_void = Address,
                shared_handle: *mut c_void = Address, plane: cl_uint,
                errcode_ret: *mut cl_int = ErrorOut) -> cl_mem = Handle(Buffer);
            clEnqueueAcquireDX9ObjectsINTEL(command_queue: cl_command_queue = Handle(Queue),
                num_objects: cl_uint, mem_objects: *const cl_mem = Handles(Buffer, "num_objects"),
                num_events_in_wait_list: cl_uint,
                event_wait_list: *const cl_event = Handles(Event, "num_events_in_wait_list"),
                event: *mut cl_event = EventOut) -> cl_int;
            clEnqueueReleaseDX9ObjectsINTEL(command_queue: cl_command_queue = Handle(Queue),
                num_objects: cl_uint, mem_objects: *const cl_mem = Handles(Buffer, "num_objects"),
                num_events_in_wait_list: cl_uint,
                event_wait_list: *const cl_event = Handles(Event, "num_events_in_wait_list"),
                event: *mut cl_event = EventOut) -> cl_int;
            clCreateAcceleratorINTEL(context: cl_context = Handle(Context), accelerator_type: cl_uint,
                descriptor_size: usize, descriptor: *const c_void = Address,
                errcode_ret: *mut cl_int = ErrorOut) -> *mut c_void = Handle(Accelerator);
            clRetainAcceleratorINTEL(accelerator: *mut c_void = Handle(Accelerator)) -> cl_int;
            clReleaseAcceleratorINTEL(accelerator: *mut c_void = Handle(Accelerator)) -> cl_int;
            clEnqueueReadHostPipeINTEL(command_queue: cl_command_queue = Handle(Queue),
                program: cl_program = Handle(Program), pipe_symbol: *const c_char = Text,
                blocking_read: cl_bool = Bool, ptr: *mut c_void = Address, size: usize,
                num_events_in_wait_list: cl_uint,
                event_wait_list: *const cl_event = Handles(Event, "num_events_in_wait_list"),
                event: *mut cl_event = EventOut) -> cl_int;
            clEnqueueWriteHostPipeINTEL(command_queue: cl_command_queue = Handle(Queue),
                program: cl_program = Handle(Program), pipe_symbol: *const c_char = Text,
                blocking_write: cl_bool = Bool, ptr: *const c_void = Address, size: usize,
                num_events_in_wait_list: cl_uint,
                event_wait_list: *const cl_event = Handles(Event, "num_events_in_wait_list"),
                event: *mut cl_event = EventOut) -> cl_int;
            clEnqueueAcquireGrallocObjectsIMG(command_queue: cl_command_queue = Handle(Queue),
                num_objects: cl_uint, mem_objects: *const cl_mem = Handles(Buffer, "num_objects"),
                num_events_in_wait_list: cl_uint,
                event_wait_list: *const cl_event = Handles(Event, "num_events_in_wait_list"),
                event: *mut cl_event = EventOut) -> cl_int;
            clEnqueueReleaseGrallocObjectsIMG(command_queue: cl_command_queue = Handle(Queue),
                num_objects: cl_uint, mem_objects: *const cl_mem = Handles(Buffer, "num_objects"),
                num_events_in_wait_list: cl_uint,
                event_wait_list: *const cl_event = Handles(Event, "num_events_in_wait_list"),
                event: *mut cl_event = EventOut) -> cl_int;
            clEnqueueGenerateMipmapIMG(command_queue: cl_command_queue = Handle(Queue),
                src_image: cl_mem = Handle(Buffer), dst_image: cl_mem = Handle(Buffer),
                mipmap_filter_mode: cl_uint, array_region: *const usize = Address,
                mip_region: *const usize = Address, num_events_in_wait_list: cl_uint,
                event_wait_list: *const cl_event = Handles(Event, "num_events_in_wait_list"),
                event: *mut cl_event = EventOut) -> cl_int;
            clCommandBarrierWithWaitListKHR_v0(command_buffer: cl_command_buffer_khr = Handle(CommandBuffer),
                command_queue: cl_command_queue = Handle(Queue), num_sync_points_in_wait_list: cl_uint,
                sync_point_wait_list: *const cl_sync_point_khr = Address,
                sync_point: *mut cl_sync_point_khr = Address,
                mutable_handle: *mut cl_mutable_command_khr = Address) -> cl_int;
            clCommandCopyBufferKHR_v0(command_buffer: cl_command_buffer_khr = Handle(CommandBuffer),
                command_queue: cl_command_queue = Handle(Queue), src_buffer: cl_mem = Handle(Buffer),
                dst_buffer: cl_mem = Handle(Buffer), src_offset: usize, dst_offset: usize, size: usize,
                num_sync_points_in_wait_list: cl_uint,
                sync_point_wait_list: *const cl_sync_point_khr = Address,
                sync_point: *mut cl_sync_point_khr = Address,
                mutable_handle: *mut cl_mutable_command_khr = Address) -> cl_int;
            clCommandCopyBufferRectKHR_v0(command_buffer: cl_command_buffer_khr = Handle(CommandBuffer),
                command_queue: cl_command_queue = Handle(Queue), src_buffer: cl_mem = Handle(Buffer),
                dst_buffer: cl_mem = Handle(Buffer), src_origin: *const usize = Triple,
                dst_origin: *const usize = Triple, region: *const usize = Triple, src_row_pitch: usize,
                src_slice_pitch: usize, dst_row_pitch: usize, dst_slice_pitch: usize,
                num_sync_points_in_wait_list: cl_uint,
                sync_point_wait_list: *const cl_sync_point_khr = Address,
                sync_point: *mut cl_sync_point_khr = Address,
                mutable_handle: *mut cl_mutable_command_khr = Address) -> cl_int;
            clCommandCopyBufferToImageKHR_v0(command_buffer: cl_command_buffer_khr = Handle(CommandBuffer),
                command_queue: cl_command_queue = Handle(Queue), src_buffer: cl_mem = Handle(Buffer),
                dst_image: cl_mem = Handle(Buffer), src_offset: usize, dst_origin: *const usize = Triple,
                region: *const usize = Triple, num_sync_points_in_wait_list: cl_uint,
                sync_point_wait_list: *const cl_sync_point_khr = Address,
                sync_point: *mut cl_sync_point_khr = Address,
                mutable_handle: *mut cl_mutable_command_khr = Address) -> cl_int;
            clCommandCopyImageKHR_v0(command_buffer: cl_command_buffer_khr = Handle(CommandBuffer),
                command_queue: cl_command_queue = Handle(Queue), src_image: cl_mem = Handle(Buffer),
                dst_image: cl_mem = Handle(Buffer), src_origin: *const usize = Triple,
                dst_origin: *const usize = Triple, region: *const usize = Triple,
                num_sync_points_in_wait_list: cl_uint,
                sync_point_wait_list: *const cl_sync_point_khr = Address,
                sync_point: *mut cl_sync_point_khr = Address,
                mutable_handle: *mut cl_mutable_command_khr = Address) -> cl_int;
            clCommandCopyImageToBufferKHR_v0(command_buffer: cl_command_buffer_khr = Handle(CommandBuffer),
                command_queue: cl_command_queue = Handle(Queue), src_image: cl_mem = Handle(Buffer),
                dst_buffer: cl_mem = Handle(Buffer), src_origin: *const usize = Triple,
                region: *const usize = Triple, dst_offset: usize, num_sync_points_in_wait_list: cl_uint,
                sync_point_wait_list: *const cl_sync_point_khr = Address,
                sync_point: *mut cl_sync_point_khr = Address,
                mutable_handle: *mut cl_mutable_command_khr = Address) -> cl_int;
            clCommandFillBufferKHR_v0(command_buffer: cl_command_buffer_khr = Handle(CommandBuffer),
                command_queue: cl_command_queue = Handle(Queue), buffer: cl_mem = Handle(Buffer),
                pattern: *const c_void = Address, pattern_size: usize, offset: usize, size: usize,
                num_sync_points_in_wait_list: cl_uint,
                sync_point_wait_list: *const cl_sync_point_khr = Address,
                sync_point: *mut cl_sync_point_khr = Address,
                mutable_handle: *mut cl_mutable_command_khr = Address) -> cl_int;
            clCommandFillImageKHR_v0(command_buffer: cl_command_buffer_khr = Handle(CommandBuffer),
                command_queue: cl_command_queue = Handle(Queue), image: cl_mem = Handle(Buffer),
                fill_color: *const c_void = Address, origin: *const usize = Triple,
                region: *const usize = Triple, num_sync_points_in_wait_list: cl_uint,
                sync_point_wait_list: *const cl_sync_point_khr = Address,
                sync_point: *mut cl_sync_point_khr = Address,
                mutable_handle: *mut cl_mutable_command_khr = Address) -> cl_int;
            clCommandSVMMemcpyKHR_v0(command_buffer: cl_command_buffer_khr = Handle(CommandBuffer),
                command_queue: cl_command_queue = Handle(Queue), dst_ptr: *mut c_void = Address,
                src_ptr: *const c_void = Address, size: usize, num_sync_points_in_wait_list: cl_uint,
                sync_point_wait_list: *const cl_sync_point_khr = Address,
                sync_point: *mut cl_sync_point_khr = Address,
                mutable_handle: *mut cl_mutable_command_khr = Address) -> cl_int;
            clCommandSVMMemFillKHR_v0(command_buffer: cl_command_buffer_khr = Handle(CommandBuffer),
                command_queue: cl_command_queue = Handle(Queue), svm_ptr: *mut c_void = Address,
                pattern: *const c_void = Address, pattern_size: usize, size: usize,
                num_sync_points_in_wait_list: cl_uint,
                sync_point_wait_list: *const cl_sync_point_khr = Address,
                sync_point: *mut cl_sync_point_khr = Address,
                mutable_handle: *mut cl_mutable_command_khr = Address) -> cl_int;
        }
    };
}
