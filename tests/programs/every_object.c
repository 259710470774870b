// every_object leak|release: makes an object of each kind that the driver has, and prints the type and
// the bytes of each.
#include "common.h"

#define FIND(result, name, ...) result (*name)(__VA_ARGS__) = clGetExtensionFunctionAddressForPlatform(cl.platform, #name)
// A second reference comes and goes, so that only counting them gives the right answer.
#define COUNTED(type, bytes, Kind, handle) ({                                   \
    __typeof__(handle) handle_ = handle;                                        \
    printf("%s %d\n", type, bytes);                                             \
    CHECK(clRetain##Kind(handle_) || clRelease##Kind(handle_));                 \
    if (releases) CHECK(clRelease##Kind(handle_));                              \
})

int main(int argc, char **argv) {
    bool releases = is(argv[1], "release");
    struct cl cl = open_cl();
    cl_event event, user = MAKE(clCreateUserEvent, cl.context);
    cl_kernel kernel;
    cl_device_id parts[1024];
    cl_uint count = 0;

    launch(&cl, 20);  // The layer's own events.
    launch_on(cl.queue, cl.kernel, NULL, &event);
    CHECK(clSetUserEventStatus(user, CL_COMPLETE) || clFinish(cl.queue));
    COUNTED("event", 0, Event, event);
    COUNTED("event", 0, Event, user);
    CHECK(clCreateKernelsInProgram(cl.program, 1, &kernel, NULL));
    COUNTED("kernel", 0, Kernel, kernel);
    COUNTED("sub_buffer", 0, MemObject,
            MAKE(clCreateSubBuffer, cl.buffer, 0, CL_BUFFER_CREATE_TYPE_REGION, &(cl_buffer_region){0, 512}));
    if (INFO(cl_bool, clGetDeviceInfo, cl.device, CL_DEVICE_IMAGE_SUPPORT)) {
        cl_image_format format = {CL_RGBA, CL_FLOAT};
        COUNTED("image", 16 * 10 * 3, MemObject, MAKE(clCreateImage2D, cl.context, 0, &format, 10, 3, 0, NULL));
        COUNTED("sampler", 0, Sampler, MAKE(clCreateSampler, cl.context, CL_FALSE, CL_ADDRESS_NONE, CL_FILTER_NEAREST));
    }
    cl_mem pipe = clCreatePipe(cl.context, 0, 12, 100, NULL, NULL);
    if (pipe) COUNTED("pipe", 1200, MemObject, pipe);
    clCreateSubDevices(cl.device, (cl_device_partition_property[]){CL_DEVICE_PARTITION_EQUALLY, 1, 0}, COUNT(parts), parts, &count);
    while (count--) COUNTED("sub_device", 0, Device, parts[count]);

    void *svm = clSVMAlloc(cl.context, CL_MEM_READ_WRITE, 3001, 0);
    if (svm) puts("svm 3001");
    if (svm && releases) CHECK(clEnqueueSVMFree(cl.queue, 1, &svm, NULL, NULL, 0, NULL, NULL) || clFinish(cl.queue));
    if (has_extension(&cl, "cl_intel_unified_shared_memory")) {
        FIND(void *, clDeviceMemAllocINTEL, cl_context, cl_device_id, void *, size_t, cl_uint, cl_int *);
        FIND(cl_int, clMemBlockingFreeINTEL, cl_context, void *);
        void *usm = MAKE(clDeviceMemAllocINTEL, cl.context, cl.device, NULL, 70001, 0);
        puts("usm 70001");
        if (releases) CHECK(clMemBlockingFreeINTEL(cl.context, usm));
    }
    if (has_extension(&cl, "cl_khr_command_buffer")) {
        FIND(void *, clCreateCommandBufferKHR, cl_uint, cl_command_queue *, void *, cl_int *);
        FIND(cl_int, clRetainCommandBufferKHR, void *);
        FIND(cl_int, clReleaseCommandBufferKHR, void *);
        COUNTED("command_buffer", 0, CommandBufferKHR, MAKE(clCreateCommandBufferKHR, 1, &cl.queue, NULL));
    }
    COUNTED("kernel", 0, Kernel, cl.kernel);
    COUNTED("program", 0, Program, cl.program);
    COUNTED("buffer", 4 * ITEMS, MemObject, cl.buffer);
    COUNTED("queue", 0, CommandQueue, cl.queue);
    COUNTED("context", 0, Context, cl.context);
}
