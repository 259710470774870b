// The least that timing a real program takes: a layer that turns profiling on in every queue, and asks
// for an event with each launch, read and write. It releases the event at once and records nothing.
//
//   cc -O2 -shared -fPIC events_layer.c -o libevents_layer.so
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_layer.h>
#include <string.h>

static cl_icd_dispatch next, own;

static cl_command_queue create_queue(cl_context context, cl_device_id device, cl_command_queue_properties flags,
                                     cl_int *status) {
    return next.clCreateCommandQueue(context, device, flags | CL_QUEUE_PROFILING_ENABLE, status);
}

// Any property but the flags is dropped.
static cl_command_queue create_queue_with_properties(cl_context context, cl_device_id device,
                                                     const cl_queue_properties *properties, cl_int *status) {
    cl_command_queue_properties flags = 0;
    for (; properties && properties[0]; properties += 2)
        if (properties[0] == CL_QUEUE_PROPERTIES) flags = properties[1];
    return create_queue(context, device, flags, status);
}

#define ENQUEUE(function, ...)                                                          \
    cl_event unread = NULL;                                                             \
    cl_int status = next.function(__VA_ARGS__, waits, list, event ? event : &unread);   \
    if (unread) next.clReleaseEvent(unread);                                            \
    return status

static cl_int launch(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions, const size_t *offset,
                     const size_t *global, const size_t *local, cl_uint waits, const cl_event *list, cl_event *event) {
    ENQUEUE(clEnqueueNDRangeKernel, queue, kernel, dimensions, offset, global, local);
}

static cl_int read_buffer(cl_command_queue queue, cl_mem buffer, cl_bool blocking, size_t offset, size_t size,
                          void *to, cl_uint waits, const cl_event *list, cl_event *event) {
    ENQUEUE(clEnqueueReadBuffer, queue, buffer, blocking, offset, size, to);
}

static cl_int write_buffer(cl_command_queue queue, cl_mem buffer, cl_bool blocking, size_t offset, size_t size,
                           const void *from, cl_uint waits, const cl_event *list, cl_event *event) {
    ENQUEUE(clEnqueueWriteBuffer, queue, buffer, blocking, offset, size, from);
}

cl_int clGetLayerInfo(cl_layer_info name, size_t size, void *value, size_t *size_out) {
    cl_layer_api_version version = CL_LAYER_API_VERSION_100;
    if (name != CL_LAYER_API_VERSION || (value && size < sizeof version)) return CL_INVALID_VALUE;
    if (value) memcpy(value, &version, sizeof version);
    if (size_out) *size_out = sizeof version;
    return CL_SUCCESS;
}

cl_int clInitLayer(cl_uint entries, const cl_icd_dispatch *target, cl_uint *entries_out,
                   const cl_icd_dispatch **dispatch) {
    cl_uint known = sizeof own / sizeof(void *);
    *entries_out = entries < known ? entries : known;
    memcpy(&next, target, *entries_out * sizeof(void *));
    own = next;
    own.clCreateCommandQueue = create_queue;
    own.clCreateCommandQueueWithProperties = create_queue_with_properties;
    own.clEnqueueNDRangeKernel = launch;
    own.clEnqueueReadBuffer = read_buffer;
    own.clEnqueueWriteBuffer = write_buffer;
    *dispatch = &own;
    return CL_SUCCESS;
}
