// Contexts and queues.
#include "mock.h"

typedef void (*error_callback)(const char *, const void *, size_t, void *);

cl_context clCreateContext(const cl_context_properties *properties, cl_uint count, const cl_device_id *devices,
                           error_callback function, void *data, cl_int *errcode_ret) {
    LOCKED;
    REFUSE_IF(!count || count > MAX_DEVICES || !devices, CL_INVALID_VALUE);
    for (cl_uint i = 0; i < count; i++) REFUSE_IF(!is(DEVICE, devices[i]), CL_INVALID_DEVICE);
    MAY_REFUSE;
    // Registered this late, it runs before the exit handlers of a layer.
    if (script.dead_at_exit) die_at_exit();
    cl_context context = create(CONTEXT, devices[0]);
    context->o.context = context;
    context->device_count = count;
    memcpy(context->devices, devices, count * sizeof *devices);
    GIVE(context, CL_SUCCESS);
}

cl_context clCreateContextFromType(const cl_context_properties *properties, cl_device_type type, error_callback function,
                                   void *data, cl_int *errcode_ret) {
    cl_platform_id platform;
    if (properties && properties[0] == CL_CONTEXT_PLATFORM) platform = (cl_platform_id)properties[1];
    else clGetPlatformIDs(1, &platform, NULL);
    REFUSE_IF(clGetDeviceIDs(platform, type, 0, NULL, &(cl_uint){0}), CL_DEVICE_NOT_FOUND);
    return clCreateContext(properties, script.devices, platform->devices, function, data, errcode_ret);
}

COUNTED(Context, cl_context, CONTEXT, CL_INVALID_CONTEXT)

cl_int clSetContextDestructorCallback(cl_context context, void (*function)(cl_context, void *), void *data) {
    LOCKED;
    if (!is(CONTEXT, context)) return CL_INVALID_CONTEXT;
    add_callback(&context->o.destructors, function, data, 0);
    return CL_SUCCESS;
}

cl_int clGetContextInfo(cl_context context, QUERY) {
    if (!is(CONTEXT, context)) return CL_INVALID_CONTEXT;
    switch (name) {
    case CL_CONTEXT_REFERENCE_COUNT: return VALUE(cl_uint, context->o.references);
    case CL_CONTEXT_NUM_DEVICES: return VALUE(cl_uint, context->device_count);
    case CL_CONTEXT_DEVICES: return BYTES(context->devices, context->device_count * sizeof(cl_device_id));
    default: return CL_INVALID_VALUE;
    }
}

cl_command_queue clCreateCommandQueue(cl_context context, cl_device_id device, cl_command_queue_properties flags,
                                      cl_int *errcode_ret) {
    LOCKED;
    REFUSE_IF(!is(CONTEXT, context), CL_INVALID_CONTEXT);
    REFUSE_IF(!is(DEVICE, device), CL_INVALID_DEVICE);
    REFUSE_IF(flags > 15, CL_INVALID_VALUE);
    REFUSE_IF(script.refuse_profiling && flags & CL_QUEUE_PROFILING_ENABLE, CL_INVALID_QUEUE_PROPERTIES);
    MAY_REFUSE;
    cl_command_queue queue = create(QUEUE, context);
    queue->device = device;
    queue->flags = flags;
    GIVE(queue, CL_SUCCESS);
}

cl_command_queue clCreateCommandQueueWithProperties(cl_context context, cl_device_id device,
                                                    const cl_queue_properties *list, cl_int *errcode_ret) {
    cl_command_queue_properties flags = 0;
    size_t length = 0;
    for (; list && list[length]; length += 2) {
        cl_queue_properties key = list[length];
        REFUSE_IF(key != CL_QUEUE_PROPERTIES && key != CL_QUEUE_SIZE && key != CL_QUEUE_PRIORITY_KHR, CL_INVALID_VALUE);
        for (size_t i = 0; i < length; i += 2) REFUSE_IF(list[i] == key, CL_INVALID_VALUE);
        if (key == CL_QUEUE_PROPERTIES) flags = list[length + 1];
    }
    cl_command_queue queue = clCreateCommandQueue(context, device, flags, errcode_ret);
    if (queue && list) memcpy(queue->list, list, queue->list_size = (length + 1) * sizeof *list);
    return queue;
}

COUNTED(CommandQueue, cl_command_queue, QUEUE, CL_INVALID_COMMAND_QUEUE)

cl_int clSetCommandQueueProperty(cl_command_queue queue, cl_command_queue_properties flags, cl_bool enable,
                                 cl_command_queue_properties *old) {
    LOCKED;
    if (!is(QUEUE, queue)) return CL_INVALID_COMMAND_QUEUE;
    if (flags > 3) return CL_INVALID_VALUE;
    if (script.refuse_profiling && enable && flags & CL_QUEUE_PROFILING_ENABLE) return CL_INVALID_QUEUE_PROPERTIES;
    if (old) *old = queue->flags;
    queue->flags = enable ? queue->flags | flags : queue->flags & ~flags;
    return CL_SUCCESS;
}

cl_int clGetCommandQueueInfo(cl_command_queue queue, QUERY) {
    if (!is(QUEUE, queue)) return CL_INVALID_COMMAND_QUEUE;
    switch (name) {
    case CL_QUEUE_CONTEXT: return VALUE(cl_context, queue->o.context);
    case CL_QUEUE_DEVICE: return VALUE(cl_device_id, queue->device);
    case CL_QUEUE_REFERENCE_COUNT: return VALUE(cl_uint, queue->o.references);
    case CL_QUEUE_PROPERTIES: return VALUE(cl_command_queue_properties, queue->flags);
    case CL_QUEUE_PROPERTIES_ARRAY: return BYTES(queue->list, queue->list_size);
    default: return CL_INVALID_VALUE;
    }
}
