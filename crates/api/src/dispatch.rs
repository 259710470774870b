//! The functions of the ICD dispatch table.

/// Hands `$expand!` one row for each of the 150 dispatch slots, in the table's order.
///
/// A row is `name(parameter: type = role, ...) -> type = role;`. The types are those of
/// `opencl_sys::cl_icd`, and the roles, which are optional, those of [`Role`](crate::Role).
#[macro_export]
macro_rules! dispatch_functions {
    ($expand:ident) => {
        $expand! {
            clGetPlatformIDs(num_entries: cl_uint, platforms: *mut cl_platform_id = Address,
                num_platforms: *mut cl_uint = CountOut) -> cl_int;
            clGetPlatformInfo(platform: cl_platform_id = Platform, param_name: cl_platform_info = Constant,
                param_value_size: usize, param_value: *mut c_void = Address,
                param_value_size_ret: *mut usize = SizeOut) -> cl_int;
            clGetDeviceIDs(platform: cl_platform_id = Platform,
                device_type: cl_device_type = Flags(DEVICE_TYPES), num_entries: cl_uint,
                devices: *mut cl_device_id = Address, num_devices: *mut cl_uint = CountOut) -> cl_int;
            clGetDeviceInfo(device: cl_device_id = Handle(SubDevice), param_name: cl_device_info = Constant,
                param_value_size: usize, param_value: *mut c_void = Address,
                param_value_size_ret: *mut usize = SizeOut) -> cl_int;
            clCreateContext(properties: *const cl_context_properties = Properties, num_devices: cl_uint,
                devices: *const cl_device_id = Handles(SubDevice, "num_devices"),
                pfn_notify: Option<unsafe extern "C" fn(*const c_char, *const c_void, usize, *mut c_void)> = Address,
                user_data: *mut c_void = Address,
                errcode_ret: *mut cl_int = ErrorOut) -> cl_context = Handle(Context);
            clCreateContextFromType(properties: *const cl_context_properties = Properties,
                device_type: cl_device_type = Flags(DEVICE_TYPES),
                pfn_notify: Option<unsafe extern "C" fn(*const c_char, *const c_void, usize, *mut c_void)> = Address,
                user_data: *mut c_void = Address,
                errcode_ret: *mut cl_int = ErrorOut) -> cl_context = Handle(Context);
            clRetainContext(context: cl_context = Handle(Context)) -> cl_int;
            clReleaseContext(context: cl_context = Handle(Context)) -> cl_int;
            clGetContextInfo(context: cl_context = Handle(Context), param_name: cl_context_info = Constant,
                param_value_size: usize, param_value: *mut c_void = Address,
                param_value_size_ret: *mut usize = SizeOut) -> cl_int;
            clCreateCommandQueue(context: cl_context = Handle(Context),
                device: cl_device_id = Handle(SubDevice),
                properties: cl_command_queue_properties = Flags(QUEUE_FLAGS),
                errcode_ret: *mut cl_int = ErrorOut) -> cl_command_queue = Handle(Queue);
            clRetainCommandQueue(command_queue: cl_command_queue = Handle(Queue)) -> cl_int;
            clReleaseCommandQueue(command_queue: cl_command_queue = Handle(Queue)) -> cl_int;
            clGetCommandQueueInfo(command_queue: cl_command_queue = Handle(Queue),
                param_name: cl_command_queue_info = Constant, param_value_size: usize,
                param_value: *mut c_void = Address, param_value_size_ret: *mut usize = SizeOut) -> cl_int;
            clSetCommandQueueProperty(command_queue: cl_command_queue = Handle(Queue),
                properties: cl_command_queue_properties = Flags(QUEUE_FLAGS), enable: cl_bool = Bool,
                old_properties: *mut cl_command_queue_properties = Address) -> cl_int;
            clCreateBuffer(context: cl_context = Handle(Context), flags: cl_mem_flags = Flags(MEM_FLAGS),
                size: usize, host_ptr: *mut c_void = Address,
                errcode_ret: *mut cl_int = ErrorOut) -> cl_mem = Handle(Buffer);
            clCreateImage2D(context: cl_context = Handle(Context), flags: cl_mem_flags = Flags(MEM_FLAGS),
                image_format: *const cl_image_format = ImageFormat, image_width: usize, image_height: usize,
                image_row_pitch: usize, host_ptr: *mut c_void = Address,
                errcode_ret: *mut cl_int = ErrorOut) -> cl_mem = Handle(Buffer);
            clCreateImage3D(context: cl_context = Handle(Context), flags: cl_mem_flags = Flags(MEM_FLAGS),
                image_format: *const cl_image_format = ImageFormat, image_width: usize, image_height: usize,
                image_depth: usize, image_row_pitch: usize, image_slice_pitch: usize,
                host_ptr: *mut c_void = Address,
                errcode_ret: *mut cl_int = ErrorOut) -> cl_mem = Handle(Buffer);
            clRetainMemObject(memobj: cl_mem = Handle(Buffer)) -> cl_int;
            clReleaseMemObject(memobj: cl_mem = Handle(Buffer)) -> cl_int;
            clGetSupportedImageFormats(context: cl_context = Handle(Context),
                flags: cl_mem_flags = Flags(MEM_FLAGS), image_type: cl_mem_object_type = Constant,
                num_entries: cl_uint, image_formats: *mut cl_image_format = Address,
                num_image_formats: *mut cl_uint = CountOut) -> cl_int;
            clGetMemObjectInfo(memobj: cl_mem = Handle(Buffer), param_name: cl_mem_info = Constant,
                param_value_size: usize, param_value: *mut c_void = Address,
                param_value_size_ret: *mut usize = SizeOut) -> cl_int;
            clGetImageInfo(image: cl_mem = Handle(Buffer), param_name: cl_image_info = Constant,
                param_value_size: usize, param_value: *mut c_void = Address,
                param_value_size_ret: *mut usize = SizeOut) -> cl_int;
            clCreateSampler(context: cl_context = Handle(Context), normalized_coords: cl_bool = Bool,
                addressing_mode: cl_addressing_mode = Constant, filter_mode: cl_filter_mode = Constant,
                errcode_ret: *mut cl_int = ErrorOut) -> cl_sampler = Handle(Sampler);
            clRetainSampler(sampler: cl_sampler = Handle(Sampler)) -> cl_int;
            clReleaseSampler(sampler: cl_sampler = Handle(Sampler)) -> cl_int;
            clGetSamplerInfo(sampler: cl_sampler = Handle(Sampler), param_name: cl_sampler_info = Constant,
                param_value_size: usize, param_value: *mut c_void = Address,
                param_value_size_ret: *mut usize = SizeOut) -> cl_int;
            clCreateProgramWithSource(context: cl_context = Handle(Context), count: cl_uint,
                strings: *mut *const c_char = Address, lengths: *const usize = Address,
                errcode_ret: *mut cl_int = ErrorOut) -> cl_program = Handle(Program);
            clCreateProgramWithBinary(context: cl_context = Handle(Context), num_devices: cl_uint,
                device_list: *const cl_device_id = Handles(SubDevice, "num_devices"),
                lengths: *const usize = Address, binaries: *mut *const ::core::ffi::c_uchar = Address,
                binary_status: *mut cl_int = Address,
                errcode_ret: *mut cl_int = ErrorOut) -> cl_program = Handle(Program);
            clRetainProgram(program: cl_program = Handle(Program)) -> cl_int;
            clReleaseProgram(program: cl_program = Handle(Program)) -> cl_int;
            clBuildProgram(program: cl_program = Handle(Program), num_devices: cl_uint,
                device_list: *const cl_device_id = Handles(SubDevice, "num_devices"),
                options: *const c_char = Text,
                pfn_notify: Option<unsafe extern "C" fn(cl_program, *mut c_void)> = Address,
                user_data: *mut c_void = Address) -> cl_int;
            clUnloadCompiler() -> cl_int;
            clGetProgramInfo(program: cl_program = Handle(Program), param_name: cl_program_info = Constant,
                param_value_size: usize, param_value: *mut c_void = Address,
                param_value_size_ret: *mut usize = SizeOut) -> cl_int;
            clGetProgramBuildInfo(program: cl_program = Handle(Program),
                device: cl_device_id = Handle(SubDevice), param_name: cl_program_build_info = Constant,
                param_value_size: usize, param_value: *mut c_void = Address,
                param_value_size_ret: *mut usize = SizeOut) -> cl_int;
            clCreateKernel(program: cl_program = Handle(Program), kernel_name: *const c_char = Text,
                errcode_ret: *mut cl_int = ErrorOut) -> cl_kernel = Handle(Kernel);
            clCreateKernelsInProgram(program: cl_program = Handle(Program), num_kernels: cl_uint,
                kernels: *mut cl_kernel = Address, num_kernels_ret: *mut cl_uint = CountOut) -> cl_int;
            clRetainKernel(kernel: cl_kernel = Handle(Kernel)) -> cl_int;
            clReleaseKernel(kernel: cl_kernel = Handle(Kernel)) -> cl_int;
            clSetKernelArg(kernel: cl_kernel = Handle(Kernel), arg_index: cl_uint, arg_size: usize,
                arg_value: *const c_void = Address) -> cl_int;
            clGetKernelInfo(kernel: cl_kernel = Handle(Kernel), param_name: cl_kernel_info = Constant,
                param_value_size: usize, param_value: *mut c_void = Address,
                param_value_size_ret: *mut usize = SizeOut) -> cl_int;
            clGetKernelWorkGroupInfo(kernel: cl_kernel = Handle(Kernel),
                device: cl_device_id = Handle(SubDevice), param_name: cl_kernel_work_group_info = Constant,
                param_value_size: usize, param_value: *mut c_void = Address,
                param_value_size_ret: *mut usize = SizeOut) -> cl_int;
            clWaitForEvents(num_events: cl_uint,
                event_list: *const cl_event = Handles(Event, "num_events")) -> cl_int;
            clGetEventInfo(event: cl_event = Handle(Event), param_name: cl_event_info = Constant,
                param_value_size: usize, param_value: *mut c_void = Address,
                param_value_size_ret: *mut usize = SizeOut) -> cl_int;
            clRetainEvent(event: cl_event = Handle(Event)) -> cl_int;
            clReleaseEvent(event: cl_event = Handle(Event)) -> cl_int;
            clGetEventProfilingInfo(event: cl_event = Handle(Event),
                param_name: cl_profiling_info = Constant, param_value_size: usize,
                param_value: *mut c_void = Address, param_value_size_ret: *mut usize = SizeOut) -> cl_int;
            clFlush(command_queue: cl_command_queue = Handle(Queue)) -> cl_int;
            clFinish(command_queue: cl_command_queue = Handle(Queue)) -> cl_int;
            clEnqueueReadBuffer(command_queue: cl_command_queue = Handle(Queue),
                buffer: cl_mem = Handle(Buffer), blocking_read: cl_bool = Bool, offset: usize, size: usize,
                ptr: *mut c_void = Address, num_events_in_wait_list: cl_uint,
                event_wait_list: *const cl_event = Handles(Event, "num_events_in_wait_list"),
                event: *mut cl_event = EventOut) -> cl_int;
            clEnqueueWriteBuffer(command_queue: cl_command_queue = Handle(Queue),
                buffer: cl_mem = Handle(Buffer), blocking_write: cl_bool = Bool, offset: usize, size: usize,
                ptr: *const c_void = Address, num_events_in_wait_list: cl_uint,
                event_wait_list: *const cl_event = Handles(Event, "num_events_in_wait_list"),
                event: *mut cl_event = EventOut) -> cl_int;
            clEnqueueCopyBuffer(command_queue: cl_command_queue = Handle(Queue),
                src_buffer: cl_mem = Handle(Buffer), dst_buffer: cl_mem = Handle(Buffer), src_offset: usize,
                dst_offset: usize, size: usize, num_events_in_wait_list: cl_uint,
                event_wait_list: *const cl_event = Handles(Event, "num_events_in_wait_list"),
                event: *mut cl_event = EventOut) -> cl_int;
            clEnqueueReadImage(command_queue: cl_command_queue = Handle(Queue),
                image: cl_mem = Handle(Buffer), blocking_read: cl_bool = Bool,
                origin: *const usize = Triple, region: *const usize = Triple, row_pitch: usize,
                slice_pitch: usize, ptr: *mut c_void = Address, num_events_in_wait_list: cl_uint,
                event_wait_list: *const cl_event = Handles(Event, "num_events_in_wait_list"),
                event: *mut cl_event = EventOut) -> cl_int;
            clEnqueueWriteImage(command_queue: cl_command_queue = Handle(Queue),
                image: cl_mem = Handle(Buffer), blocking_write: cl_bool = Bool,
                origin: *const usize = Triple, region: *const usize = Triple, input_row_pitch: usize,
                input_slice_pitch: usize, ptr: *const c_void = Address, num_events_in_wait_list: cl_uint,
                event_wait_list: *const cl_event = Handles(Event, "num_events_in_wait_list"),
                event: *mut cl_event = EventOut) -> cl_int;
            clEnqueueCopyImage(command_queue: cl_command_queue = Handle(Queue),
                src_image: cl_mem = Handle(Buffer), dst_image: cl_mem = Handle(Buffer),
                src_origin: *const usize = Triple, dst_origin: *const usize = Triple,
                region: *const usize = Triple, num_events_in_wait_list: cl_uint,
                event_wait_list: *const cl_event = Handles(Event, "num_events_in_wait_list"),
                event: *mut cl_event = EventOut) -> cl_int;
            clEnqueueCopyImageToBuffer(command_queue: cl_command_queue = Handle(Queue),
                src_image: cl_mem = Handle(Buffer), dst_buffer: cl_mem = Handle(Buffer),
                src_origin: *const usize = Triple, region: *const usize = Triple, dst_offset: usize,
                num_events_in_wait_list: cl_uint,
                event_wait_list: *const cl_event = Handles(Event, "num_events_in_wait_list"),
                event: *mut cl_event = EventOut) -> cl_int;
            clEnqueueCopyBufferToImage(command_queue: cl_command_queue = Handle(Queue),
                src_buffer: cl_mem = Handle(Buffer), dst_image: cl_mem = Handle(Buffer), src_offset: usize,
                dst_origin: *const usize = Triple, region: *const usize = Triple,
                num_events_in_wait_list: cl_uint,
                event_wait_list: *const cl_event = Handles(Event, "num_events_in_wait_list"),
                event: *mut cl_event = EventOut) -> cl_int;
            clEnqueueMapBuffer(command_queue: cl_command_queue = Handle(Queue),
                buffer: cl_mem = Handle(Buffer), blocking_map: cl_bool = Bool,
                map_flags: cl_map_flags = Flags(MAP_FLAGS), offset: usize, size: usize,
                num_events_in_wait_list: cl_uint,
                event_wait_list: *const cl_event = Handles(Event, "num_events_in_wait_list"),
                event: *mut cl_event = EventOut, errcode_ret: *mut cl_int = ErrorOut) -> *mut c_void;
            clEnqueueMapImage(command_queue: cl_command_queue = Handle(Queue),
                image: cl_mem = Handle(Buffer), blocking_map: cl_bool = Bool,
                map_flags: cl_map_flags = Flags(MAP_FLAGS), origin: *const usize = Triple,
                region: *const usize = Triple, image_row_pitch: *mut usize = SizeOut,
                image_slice_pitch: *mut usize = SizeOut, num_events_in_wait_list: cl_uint,
                event_wait_list: *const cl_event = Handles(Event, "num_events_in_wait_list"),
                event: *mut cl_event = EventOut, errcode_ret: *mut cl_int = ErrorOut) -> *mut c_void;
            clEnqueueUnmapMemObject(command_queue: cl_command_queue = Handle(Queue),
                memobj: cl_mem = Handle(Buffer), mapped_ptr: *mut c_void = Address,
                num_events_in_wait_list: cl_uint,
                event_wait_list: *const cl_event = Handles(Event, "num_events_in_wait_list"),
                event: *mut cl_event = EventOut) -> cl_int;
            clEnqueueNDRangeKernel(command_queue: cl_command_queue = Handle(Queue),
                kernel: cl_kernel = Handle(Kernel), work_dim: cl_uint,
                global_work_offset: *const usize = Sizes("work_dim"),
                global_work_size: *const usize = Sizes("work_dim"),
                local_work_size: *const usize = Sizes("work_dim"), num_events_in_wait_list: cl_uint,
                event_wait_list: *const cl_event = Handles(Event, "num_events_in_wait_list"),
                event: *mut cl_event = EventOut) -> cl_int;
            clEnqueueTask(command_queue: cl_command_queue = Handle(Queue),
                kernel: cl_kernel = Handle(Kernel), num_events_in_wait_list: cl_uint,
                event_wait_list: *const cl_event = Handles(Event, "num_events_in_wait_list"),
                event: *mut cl_event = EventOut) -> cl_int;
            clEnqueueNativeKernel(command_queue: cl_command_queue = Handle(Queue),
                user_func: Option<unsafe extern "C" fn(*mut c_void)> = Address, args: *mut c_void = Address,
                cb_args: usize, num_mem_objects: cl_uint,
                mem_list: *const cl_mem = Handles(Buffer, "num_mem_objects"),
                args_mem_loc: *mut *const c_void = Address, num_events_in_wait_list: cl_uint,
                event_wait_list: *const cl_event = Handles(Event, "num_events_in_wait_list"),
                event: *mut cl_event = EventOut) -> cl_int;
            clEnqueueMarker(command_queue: cl_command_queue = Handle(Queue),
                event: *mut cl_event = EventOut) -> cl_int;
            clEnqueueWaitForEvents(command_queue: cl_command_queue = Handle(Queue), num_events: cl_uint,
                event_list: *const cl_event = Handles(Event, "num_events")) -> cl_int;
            clEnqueueBarrier(command_queue: cl_command_queue = Handle(Queue)) -> cl_int;
            clGetExtensionFunctionAddress(func_name: *const c_char = Text) -> *mut c_void;
            clCreateFromGLBuffer(context: cl_context = Handle(Context),
                flags: cl_mem_flags = Flags(MEM_FLAGS), bufobj: cl_GLuint,
                errcode_ret: *mut cl_int = ErrorOut) -> cl_mem = Handle(Buffer);
            clCreateFromGLTexture2D(context: cl_context = Handle(Context),
                flags: cl_mem_flags = Flags(MEM_FLAGS), target: cl_GLenum, miplevel: cl_GLint = Signed,
                texture: cl_GLuint, errcode_ret: *mut cl_int = ErrorOut) -> cl_mem = Handle(Buffer);
            clCreateFromGLTexture3D(context: cl_context = Handle(Context),
                flags: cl_mem_flags = Flags(MEM_FLAGS), target: cl_GLenum, miplevel: cl_GLint = Signed,
                texture: cl_GLuint, errcode_ret: *mut cl_int = ErrorOut) -> cl_mem = Handle(Buffer);
            clCreateFromGLRenderbuffer(context: cl_context = Handle(Context),
                flags: cl_mem_flags = Flags(MEM_FLAGS), renderbuffer: cl_GLuint,
                errcode_ret: *mut cl_int = ErrorOut) -> cl_mem = Handle(Buffer);
            clGetGLObjectInfo(memobj: cl_mem = Handle(Buffer),
                gl_object_type: *mut cl_gl_object_type = Address,
                gl_object_name: *mut cl_GLuint = Address) -> cl_int;
            clGetGLTextureInfo(memobj: cl_mem = Handle(Buffer), param_name: cl_gl_texture_info = Constant,
                param_value_size: usize, param_value: *mut c_void = Address,
                param_value_size_ret: *mut usize = SizeOut) -> cl_int;
            clEnqueueAcquireGLObjects(command_queue: cl_command_queue = Handle(Queue), num_objects: cl_uint,
                mem_objects: *const cl_mem = Handles(Buffer, "num_objects"),
                num_events_in_wait_list: cl_uint,
                event_wait_list: *const cl_event = Handles(Event, "num_events_in_wait_list"),
                event: *mut cl_event = EventOut) -> cl_int;
            clEnqueueReleaseGLObjects(command_queue: cl_command_queue = Handle(Queue), num_objects: cl_uint,
                mem_objects: *const cl_mem = Handles(Buffer, "num_objects"),
                num_events_in_wait_list: cl_uint,
                event_wait_list: *const cl_event = Handles(Event, "num_events_in_wait_list"),
                event: *mut cl_event = EventOut) -> cl_int;
            clGetGLContextInfoKHR(properties: *const cl_context_properties = Properties,
                param_name: cl_gl_context_info = Constant, param_value_size: usize,
                param_value: *mut c_void = Address, param_value_size_ret: *mut usize = SizeOut) -> cl_int;
            clGetDeviceIDsFromD3D10KHR(platform: cl_platform_id = Platform,
                d3d_device_source: cl_d3d10_device_source_khr, d3d_object: *mut c_void = Address,
                d3d_device_set: cl_d3d10_device_set_khr, num_entries: cl_uint,
                devices: *mut cl_device_id = Address, num_devices: *mut cl_uint = CountOut) -> cl_int;
            clCreateFromD3D10BufferKHR(context: cl_context = Handle(Context),
                flags: cl_mem_flags = Flags(MEM_FLAGS), resource: ID3D10Buffer_ptr = Address,
                errcode_ret: *mut cl_int = ErrorOut) -> cl_mem = Handle(Buffer);
            clCreateFromD3D10Texture2DKHR(context: cl_context = Handle(Context),
                flags: cl_mem_flags = Flags(MEM_FLAGS), resource: ID3D10Texture2D_ptr = Address,
                subresource: cl_uint, errcode_ret: *mut cl_int = ErrorOut) -> cl_mem = Handle(Buffer);
            clCreateFromD3D10Texture3DKHR(context: cl_context = Handle(Context),
                flags: cl_mem_flags = Flags(MEM_FLAGS), resource: ID3D10Texture3D_ptr = Address,
                subresource: cl_uint, errcode_ret: *mut cl_int = ErrorOut) -> cl_mem = Handle(Buffer);
            clEnqueueAcquireD3D10ObjectsKHR(command_queue: cl_command_queue = Handle(Queue),
                num_objects: cl_uint, mem_objects: *const cl_mem = Handles(Buffer, "num_objects"),
                num_events_in_wait_list: cl_uint,
                event_wait_list: *const cl_event = Handles(Event, "num_events_in_wait_list"),
                event: *mut cl_event = EventOut) -> cl_int;
            clEnqueueReleaseD3D10ObjectsKHR(command_queue: cl_command_queue = Handle(Queue),
                num_objects: cl_uint, mem_objects: *const cl_mem = Handles(Buffer, "num_objects"),
                num_events_in_wait_list: cl_uint,
                event_wait_list: *const cl_event = Handles(Event, "num_events_in_wait_list"),
                event: *mut cl_event = EventOut) -> cl_int;
            clSetEventCallback(event: cl_event = Handle(Event), command_exec_callback_type: cl_int = Status,
                pfn_notify: Option<unsafe extern "C" fn(cl_event, cl_int, *mut c_void)> = Address,
                user_data: *mut c_void = Address) -> cl_int;
            clCreateSubBuffer(buffer: cl_mem = Handle(Buffer), flags: cl_mem_flags = Flags(MEM_FLAGS),
                buffer_create_type: cl_buffer_create_type = Constant,
                buffer_create_info: *const c_void = Address,
                errcode_ret: *mut cl_int = ErrorOut) -> cl_mem = Handle(Buffer);
            clSetMemObjectDestructorCallback(memobj: cl_mem = Handle(Buffer),
                pfn_notify: Option<unsafe extern "C" fn(cl_mem, *mut c_void)> = Address,
                user_data: *mut c_void = Address) -> cl_int;
            clCreateUserEvent(context: cl_context = Handle(Context),
                errcode_ret: *mut cl_int = ErrorOut) -> cl_event = Handle(Event);
            clSetUserEventStatus(event: cl_event = Handle(Event),
                execution_status: cl_int = Status) -> cl_int;
            clEnqueueReadBufferRect(command_queue: cl_command_queue = Handle(Queue),
                buffer: cl_mem = Handle(Buffer), blocking_read: cl_bool = Bool,
                buffer_origin: *const usize = Triple, host_origin: *const usize = Triple,
                region: *const usize = Triple, buffer_row_pitch: usize, buffer_slice_pitch: usize,
                host_row_pitch: usize, host_slice_pitch: usize, ptr: *mut c_void = Address,
                num_events_in_wait_list: cl_uint,
                event_wait_list: *const cl_event = Handles(Event, "num_events_in_wait_list"),
                event: *mut cl_event = EventOut) -> cl_int;
            clEnqueueWriteBufferRect(command_queue: cl_command_queue = Handle(Queue),
                buffer: cl_mem = Handle(Buffer), blocking_write: cl_bool = Bool,
                buffer_origin: *const usize = Triple, host_origin: *const usize = Triple,
                region: *const usize = Triple, buffer_row_pitch: usize, buffer_slice_pitch: usize,
                host_row_pitch: usize, host_slice_pitch: usize, ptr: *const c_void = Address,
                num_events_in_wait_list: cl_uint,
                event_wait_list: *const cl_event = Handles(Event, "num_events_in_wait_list"),
                event: *mut cl_event = EventOut) -> cl_int;
            clEnqueueCopyBufferRect(command_queue: cl_command_queue = Handle(Queue),
                src_buffer: cl_mem = Handle(Buffer), dst_buffer: cl_mem = Handle(Buffer),
                src_origin: *const usize = Triple, dst_origin: *const usize = Triple,
                region: *const usize = Triple, src_row_pitch: usize, src_slice_pitch: usize,
                dst_row_pitch: usize, dst_slice_pitch: usize, num_events_in_wait_list: cl_uint,
                event_wait_list: *const cl_event = Handles(Event, "num_events_in_wait_list"),
                event: *mut cl_event = EventOut) -> cl_int;
            clCreateSubDevicesEXT(in_device: cl_device_id = Handle(SubDevice),
                properties: *const cl_device_partition_property_ext = Address, num_entries: cl_uint,
                out_devices: *mut cl_device_id = Address, num_devices: *mut cl_uint = CountOut) -> cl_int;
            clRetainDeviceEXT(device: cl_device_id = Handle(SubDevice)) -> cl_int;
            clReleaseDeviceEXT(device: cl_device_id = Handle(SubDevice)) -> cl_int;
            clCreateEventFromGLsyncKHR(context: cl_context = Handle(Context), sync: cl_GLsync = Address,
                errcode_ret: *mut cl_int = ErrorOut) -> cl_event = Handle(Event);
            clCreateSubDevices(in_device: cl_device_id = Handle(SubDevice),
                properties: *const cl_device_partition_property = Address, num_devices: cl_uint,
                out_devices: *mut cl_device_id = Address,
                num_devices_ret: *mut cl_uint = CountOut) -> cl_int;
            clRetainDevice(device: cl_device_id = Handle(SubDevice)) -> cl_int;
            clReleaseDevice(device: cl_device_id = Handle(SubDevice)) -> cl_int;
            clCreateImage(context: cl_context = Handle(Context), flags: cl_mem_flags = Flags(MEM_FLAGS),
                image_format: *const cl_image_format = ImageFormat,
                image_desc: *const cl_image_desc = ImageDesc, host_ptr: *mut c_void = Address,
                errcode_ret: *mut cl_int = ErrorOut) -> cl_mem = Handle(Buffer);
            clCreateProgramWithBuiltInKernels(context: cl_context = Handle(Context), num_devices: cl_uint,
                device_list: *const cl_device_id = Handles(SubDevice, "num_devices"),
                kernel_names: *const c_char = Text,
                errcode_ret: *mut cl_int = ErrorOut) -> cl_program = Handle(Program);
            clCompileProgram(program: cl_program = Handle(Program), num_devices: cl_uint,
                device_list: *const cl_device_id = Handles(SubDevice, "num_devices"),
                options: *const c_char = Text, num_input_headers: cl_uint,
                input_headers: *const cl_program = Handles(Program, "num_input_headers"),
                header_include_names: *mut *const c_char = Address,
                pfn_notify: Option<unsafe extern "C" fn(cl_program, *mut c_void)> = Address,
                user_data: *mut c_void = Address) -> cl_int;
            clLinkProgram(context: cl_context = Handle(Context), num_devices: cl_uint,
                device_list: *const cl_device_id = Handles(SubDevice, "num_devices"),
                options: *const c_char = Text, num_input_programs: cl_uint,
                input_programs: *const cl_program = Handles(Program, "num_input_programs"),
                pfn_notify: Option<unsafe extern "C" fn(cl_program, *mut c_void)> = Address,
                user_data: *mut c_void = Address,
                errcode_ret: *mut cl_int = ErrorOut) -> cl_program = Handle(Program);
            clUnloadPlatformCompiler(platform: cl_platform_id = Platform) -> cl_int;
            clGetKernelArgInfo(kernel: cl_kernel = Handle(Kernel), arg_index: cl_uint,
                param_name: cl_kernel_arg_info = Constant, param_value_size: usize,
                param_value: *mut c_void = Address, param_value_size_ret: *mut usize = SizeOut) -> cl_int;
            clEnqueueFillBuffer(command_queue: cl_command_queue = Handle(Queue),
                buffer: cl_mem = Handle(Buffer), pattern: *const c_void = Address, pattern_size: usize,
                offset: usize, size: usize, num_events_in_wait_list: cl_uint,
                event_wait_list: *const cl_event = Handles(Event, "num_events_in_wait_list"),
                event: *mut cl_event = EventOut) -> cl_int;
            clEnqueueFillImage(command_queue: cl_command_queue = Handle(Queue),
                image: cl_mem = Handle(Buffer), fill_color: *const c_void = Address,
                origin: *const usize = Triple, region: *const usize = Triple,
                num_events_in_wait_list: cl_uint,
                event_wait_list: *const cl_event = Handles(Event, "num_events_in_wait_list"),
                event: *mut cl_event = EventOut) -> cl_int;
            clEnqueueMigrateMemObjects(command_queue: cl_command_queue = Handle(Queue),
                num_mem_objects: cl_uint, mem_objects: *const cl_mem = Handles(Buffer, "num_mem_objects"),
                flags: cl_mem_migration_flags = Flags(MIGRATION_FLAGS), num_events_in_wait_list: cl_uint,
                event_wait_list: *const cl_event = Handles(Event, "num_events_in_wait_list"),
                event: *mut cl_event = EventOut) -> cl_int;
            clEnqueueMarkerWithWaitList(command_queue: cl_command_queue = Handle(Queue),
                num_events_in_wait_list: cl_uint,
                event_wait_list: *const cl_event = Handles(Event, "num_events_in_wait_list"),
                event: *mut cl_event = EventOut) -> cl_int;
            clEnqueueBarrierWithWaitList(command_queue: cl_command_queue = Handle(Queue),
                num_events_in_wait_list: cl_uint,
                event_wait_list: *const cl_event = Handles(Event, "num_events_in_wait_list"),
                event: *mut cl_event = EventOut) -> cl_int;
            clGetExtensionFunctionAddressForPlatform(platform: cl_platform_id = Platform,
                func_name: *const c_char = Text) -> *mut c_void;
            clCreateFromGLTexture(context: cl_context = Handle(Context),
                flags: cl_mem_flags = Flags(MEM_FLAGS), target: cl_GLenum, miplevel: cl_GLint = Signed,
                texture: cl_GLuint, errcode_ret: *mut cl_int = ErrorOut) -> cl_mem = Handle(Buffer);
            clGetDeviceIDsFromD3D11KHR(platform: cl_platform_id = Platform,
                d3d_device_source: cl_d3d11_device_source_khr, d3d_object: *mut c_void = Address,
                d3d_device_set: cl_d3d11_device_set_khr, num_entries: cl_uint,
                devices: *mut cl_device_id = Address, num_devices: *mut cl_uint = CountOut) -> cl_int;
            clCreateFromD3D11BufferKHR(context: cl_context = Handle(Context),
                flags: cl_mem_flags = Flags(MEM_FLAGS), resource: ID3D11Buffer_ptr = Address,
                errcode_ret: *mut cl_int = ErrorOut) -> cl_mem = Handle(Buffer);
            clCreateFromD3D11Texture2DKHR(context: cl_context = Handle(Context),
                flags: cl_mem_flags = Flags(MEM_FLAGS), resource: ID3D11Texture2D_ptr = Address,
                subresource: cl_uint, errcode_ret: *mut cl_int = ErrorOut) -> cl_mem = Handle(Buffer);
            clCreateFromD3D11Texture3DKHR(context: cl_context = Handle(Context),
                flags: cl_mem_flags = Flags(MEM_FLAGS), resource: ID3D11Texture3D_ptr = Address,
                subresource: cl_uint, errcode_ret: *mut cl_int = ErrorOut) -> cl_mem = Handle(Buffer);
            clCreateFromDX9MediaSurfaceKHR(context: cl_context = Handle(Context),
                flags: cl_mem_flags = Flags(MEM_FLAGS), adapter_type: cl_dx9_media_adapter_type_khr,
                surface_info: *mut c_void = Address, plane: cl_uint,
                errcode_ret: *mut cl_int = ErrorOut) -> cl_mem = Handle(Buffer);
            clEnqueueAcquireD3D11ObjectsKHR(command_queue: cl_command_queue = Handle(Queue),
                num_objects: cl_uint, mem_objects: *const cl_mem = Handles(Buffer, "num_objects"),
                num_events_in_wait_list: cl_uint,
                event_wait_list: *const cl_event = Handles(Event, "num_events_in_wait_list"),
                event: *mut cl_event = EventOut) -> cl_int;
            clEnqueueReleaseD3D11ObjectsKHR(command_queue: cl_command_queue = Handle(Queue),
                num_objects: cl_uint, mem_objects: *const cl_mem = Handles(Buffer, "num_objects"),
                num_events_in_wait_list: cl_uint,
                event_wait_list: *const cl_event = Handles(Event, "num_events_in_wait_list"),
                event: *mut cl_event = EventOut) -> cl_int;
            clGetDeviceIDsFromDX9MediaAdapterKHR(platform: cl_platform_id = Platform,
                num_media_adapters: cl_uint,
                media_adapter_type: *mut cl_dx9_media_adapter_type_khr = Address,
                media_adapters: *mut c_void = Address, media_adapter_set: cl_dx9_media_adapter_set_khr,
                num_entries: cl_uint, devices: *mut cl_device_id = Address,
                num_devices: *mut cl_uint = CountOut) -> cl_int;
            clEnqueueAcquireDX9MediaSurfacesKHR(command_queue: cl_command_queue = Handle(Queue),
                num_objects: cl_uint, mem_objects: *const cl_mem = Handles(Buffer, "num_objects"),
                num_events_in_wait_list: cl_uint,
                event_wait_list: *const cl_event = Handles(Event, "num_events_in_wait_list"),
                event: *mut cl_event = EventOut) -> cl_int;
            clEnqueueReleaseDX9MediaSurfacesKHR(command_queue: cl_command_queue = Handle(Queue),
                num_objects: cl_uint, mem_objects: *const cl_mem = Handles(Buffer, "num_objects"),
                num_events_in_wait_list: cl_uint,
                event_wait_list: *const cl_event = Handles(Event, "num_events_in_wait_list"),
                event: *mut cl_event = EventOut) -> cl_int;
            clCreateFromEGLImageKHR(context: cl_context = Handle(Context),
                egldisplay: CLeglDisplayKHR = Address, eglimage: CLeglImageKHR = Address,
                flags: cl_mem_flags = Flags(MEM_FLAGS),
                properties: *const cl_egl_image_properties_khr = Properties,
                errcode_ret: *mut cl_int = ErrorOut) -> cl_mem = Handle(Buffer);
            clEnqueueAcquireEGLObjectsKHR(command_queue: cl_command_queue = Handle(Queue),
                num_objects: cl_uint, mem_objects: *const cl_mem = Handles(Buffer, "num_objects"),
                num_events_in_wait_list: cl_uint,
                event_wait_list: *const cl_event = Handles(Event, "num_events_in_wait_list"),
                event: *mut cl_event = EventOut) -> cl_int;
            clEnqueueReleaseEGLObjectsKHR(command_queue: cl_command_queue = Handle(Queue),
                num_objects: cl_uint, mem_objects: *const cl_mem = Handles(Buffer, "num_objects"),
                num_events_in_wait_list: cl_uint,
                event_wait_list: *const cl_event = Handles(Event, "num_events_in_wait_list"),
                event: *mut cl_event = EventOut) -> cl_int;
            clCreateEventFromEGLSyncKHR(context: cl_context = Handle(Context), sync: CLeglSyncKHR = Address,
                display: CLeglDisplayKHR = Address,
                errcode_ret: *mut cl_int = ErrorOut) -> cl_event = Handle(Event);
            clCreateCommandQueueWithProperties(context: cl_context = Handle(Context),
                device: cl_device_id = Handle(SubDevice),
                properties: *const cl_queue_properties = Properties,
                errcode_ret: *mut cl_int = ErrorOut) -> cl_command_queue = Handle(Queue);
            clCreatePipe(context: cl_context = Handle(Context), flags: cl_mem_flags = Flags(MEM_FLAGS),
                pipe_packet_size: cl_uint, pipe_max_packets: cl_uint,
                properties: *const cl_pipe_properties = Properties,
                errcode_ret: *mut cl_int = ErrorOut) -> cl_mem = Handle(Buffer);
            clGetPipeInfo(pipe: cl_mem = Handle(Buffer), param_name: cl_pipe_info = Constant,
                param_value_size: usize, param_value: *mut c_void = Address,
                param_value_size_ret: *mut usize = SizeOut) -> cl_int;
            clSVMAlloc(context: cl_context = Handle(Context), flags: cl_svm_mem_flags = Flags(MEM_FLAGS),
                size: usize, alignment: cl_uint) -> *mut c_void;
            clSVMFree(context: cl_context = Handle(Context), svm_pointer: *mut c_void = Address) -> ();
            clEnqueueSVMFree(command_queue: cl_command_queue = Handle(Queue), num_svm_pointers: cl_uint,
                svm_pointers: *mut *mut c_void = Address,
                pfn_free_func: Option<unsafe extern "C" fn(cl_command_queue, cl_uint, *mut *mut c_void, *mut c_void)> = Address,
                user_data: *mut c_void = Address, num_events_in_wait_list: cl_uint,
                event_wait_list: *const cl_event = Handles(Event, "num_events_in_wait_list"),
                event: *mut cl_event = EventOut) -> cl_int;
            clEnqueueSVMMemcpy(command_queue: cl_command_queue = Handle(Queue),
                blocking_copy: cl_bool = Bool, dst_ptr: *mut c_void = Address,
                src_ptr: *const c_void = Address, size: usize, num_events_in_wait_list: cl_uint,
                event_wait_list: *const cl_event = Handles(Event, "num_events_in_wait_list"),
                event: *mut cl_event = EventOut) -> cl_int;
            clEnqueueSVMMemFill(command_queue: cl_command_queue = Handle(Queue),
                svm_ptr: *mut c_void = Address, pattern: *const c_void = Address, pattern_size: usize,
                size: usize, num_events_in_wait_list: cl_uint,
                event_wait_list: *const cl_event = Handles(Event, "num_events_in_wait_list"),
                event: *mut cl_event = EventOut) -> cl_int;
            clEnqueueSVMMap(command_queue: cl_command_queue = Handle(Queue), blocking_map: cl_bool = Bool,
                flags: cl_map_flags = Flags(MAP_FLAGS), svm_ptr: *mut c_void = Address, size: usize,
                num_events_in_wait_list: cl_uint,
                event_wait_list: *const cl_event = Handles(Event, "num_events_in_wait_list"),
                event: *mut cl_event = EventOut) -> cl_int;
            clEnqueueSVMUnmap(command_queue: cl_command_queue = Handle(Queue),
                svm_ptr: *mut c_void = Address, num_events_in_wait_list: cl_uint,
                event_wait_list: *const cl_event = Handles(Event, "num_events_in_wait_list"),
                event: *mut cl_event = EventOut) -> cl_int;
            clCreateSamplerWithProperties(context: cl_context = Handle(Context),
                sampler_properties: *const cl_sampler_properties = Address,
                errcode_ret: *mut cl_int = ErrorOut) -> cl_sampler = Handle(Sampler);
            clSetKernelArgSVMPointer(kernel: cl_kernel = Handle(Kernel), arg_index: cl_uint,
                arg_value: *const c_void = Address) -> cl_int;
            clSetKernelExecInfo(kernel: cl_kernel = Handle(Kernel),
                param_name: cl_kernel_exec_info = Constant, param_value_size: usize,
                param_value: *const c_void = Address) -> cl_int;
            clGetKernelSubGroupInfoKHR(in_kernel: cl_kernel = Handle(Kernel),
                in_device: cl_device_id = Handle(SubDevice),
                param_name: cl_kernel_sub_group_info = Constant, input_value_size: usize,
                input_value: *const c_void = Address, param_value_size: usize,
                param_value: *mut c_void = Address, param_value_size_ret: *mut usize = SizeOut) -> cl_int;
            clCloneKernel(source_kernel: cl_kernel = Handle(Kernel),
                errcode_ret: *mut cl_int = ErrorOut) -> cl_kernel = Handle(Kernel);
            clCreateProgramWithIL(context: cl_context = Handle(Context), il: *const c_void = Address,
                length: usize, errcode_ret: *mut cl_int = ErrorOut) -> cl_program = Handle(Program);
            clEnqueueSVMMigrateMem(command_queue: cl_command_queue = Handle(Queue),
                num_svm_pointers: cl_uint, svm_pointers: *mut *const c_void = Address,
                sizes: *const usize = Address, flags: cl_mem_migration_flags = Flags(MIGRATION_FLAGS),
                num_events_in_wait_list: cl_uint,
                event_wait_list: *const cl_event = Handles(Event, "num_events_in_wait_list"),
                event: *mut cl_event = EventOut) -> cl_int;
            clGetDeviceAndHostTimer(device: cl_device_id = Handle(SubDevice),
                device_timestamp: *mut cl_ulong = Address,
                host_timestamp: *mut cl_ulong = Address) -> cl_int;
            clGetHostTimer(device: cl_device_id = Handle(SubDevice),
                host_timestamp: *mut cl_ulong = Address) -> cl_int;
            clGetKernelSubGroupInfo(kernel: cl_kernel = Handle(Kernel),
                device: cl_device_id = Handle(SubDevice), param_name: cl_kernel_sub_group_info = Constant,
                input_value_size: usize, input_value: *const c_void = Address, param_value_size: usize,
                param_value: *mut c_void = Address, param_value_size_ret: *mut usize = SizeOut) -> cl_int;
            clSetDefaultDeviceCommandQueue(context: cl_context = Handle(Context),
                device: cl_device_id = Handle(SubDevice),
                command_queue: cl_command_queue = Handle(Queue)) -> cl_int;
            clSetProgramReleaseCallback(program: cl_program = Handle(Program),
                pfn_notify: Option<unsafe extern "C" fn(cl_program, *mut c_void)> = Address,
                user_data: *mut c_void = Address) -> cl_int;
            clSetProgramSpecializationConstant(program: cl_program = Handle(Program), spec_id: cl_uint,
                spec_size: usize, spec_value: *const c_void = Address) -> cl_int;
            clCreateBufferWithProperties(context: cl_context = Handle(Context),
                properties: *const cl_mem_properties = Properties, flags: cl_mem_flags = Flags(MEM_FLAGS),
                size: usize, host_ptr: *mut c_void = Address,
                errcode_ret: *mut cl_int = ErrorOut) -> cl_mem = Handle(Buffer);
            clCreateImageWithProperties(context: cl_context = Handle(Context),
                properties: *const cl_mem_properties = Properties, flags: cl_mem_flags = Flags(MEM_FLAGS),
                image_format: *const cl_image_format = ImageFormat,
                image_desc: *const cl_image_desc = ImageDesc, host_ptr: *mut c_void = Address,
                errcode_ret: *mut cl_int = ErrorOut) -> cl_mem = Handle(Buffer);
            clSetContextDestructorCallback(context: cl_context = Handle(Context),
                pfn_notify: Option<unsafe extern "C" fn(cl_context, *mut c_void)> = Address,
                user_data: *mut c_void = Address) -> cl_int;
            clGetKernelSuggestedLocalWorkSize(command_queue: cl_command_queue = Handle(Queue),
                kernel: cl_kernel = Handle(Kernel), work_dim: cl_uint,
                global_work_offset: *const usize = Sizes("work_dim"),
                global_work_size: *const usize = Sizes("work_dim"),
                suggested_local_work_size: *mut usize = Address) -> cl_int;
        }
    };
}
