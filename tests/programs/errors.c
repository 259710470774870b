// errors [all]: calls that must fail. Prints each one's function and code, and whether it wrote to its outputs.
// Some real drivers crash by themselves on those that `all` adds.
#include "common.h"

#define UNTOUCHED ((cl_event)0x1234)
static cl_event event = UNTOUCHED;
static size_t size = 77;
static cl_int error;

static void print(const char *function, cl_int code) {
    printf("%s %d, event %s, size %zu\n", function, code, event == UNTOUCHED ? "untouched" : "written", size);
    event = UNTOUCHED, size = 77;
}

#define TRY(function, ...) print(#function, function(__VA_ARGS__))
// With and without `errcode_ret`.
#define TRY_MAKE(function, ...)                                           \
    for (int again = 0; again < 2; again++) {                             \
        bool made = function(__VA_ARGS__, again ? NULL : &error) != NULL; \
        print(#function, made ? CL_SUCCESS : error);                      \
    }

int main(int argc, char **argv) {
    struct cl cl = open_cl();
    cl_command_queue queue = cl.queue;
    size_t items = ITEMS, seven = 7, origin[3] = {0};
    char host[16];
    const char *no_string = NULL;
    cl_event no_event = NULL;
    cl_image_format format = {CL_RGBA, CL_FLOAT};

    TRY(clGetPlatformIDs, 0, NULL, NULL);
    TRY(clGetDeviceInfo, cl.device, 0xdead, sizeof host, host, &size);
    TRY(clGetCommandQueueInfo, NULL, CL_QUEUE_PROPERTIES, sizeof host, host, &size);
    TRY(clGetCommandQueueInfo, queue, CL_QUEUE_PROPERTIES, 1, host, &size);
    TRY(clGetEventProfilingInfo, NULL, CL_PROFILING_COMMAND_END, sizeof host, host, &size);
    TRY(clGetEventInfo, NULL, CL_EVENT_REFERENCE_COUNT, sizeof host, host, &size);
    TRY_MAKE(clCreateContext, NULL, 0, NULL, NULL, NULL);
    TRY_MAKE(clCreateCommandQueue, NULL, cl.device, 0);
    TRY_MAKE(clCreateCommandQueue, cl.context, NULL, 0);
    TRY_MAKE(clCreateCommandQueueWithProperties, cl.context, cl.device, (cl_queue_properties[]){0xdead, 1, 0});
    TRY_MAKE(clCreateBuffer, cl.context, 0, 0, NULL);
    TRY_MAKE(clCreateBuffer, cl.context, 0, (size_t)-1, NULL);
    TRY_MAKE(clCreateBuffer, cl.context, CL_MEM_USE_HOST_PTR, 16, NULL);
    TRY_MAKE(clCreateSubBuffer, cl.buffer, 0, CL_BUFFER_CREATE_TYPE_REGION, NULL);
    TRY_MAKE(clCreateProgramWithSource, cl.context, 1, &no_string, NULL);
    TRY_MAKE(clCreateProgramWithBinary, cl.context, 1, &cl.device, NULL, NULL, NULL);
    TRY_MAKE(clCreateKernel, cl.program, NULL);
    TRY_MAKE(clCreateKernel, cl.program, "absent");
    TRY_MAKE(clCreateUserEvent, NULL);
    TRY_MAKE(clEnqueueMapBuffer, queue, cl.buffer, CL_TRUE, CL_MAP_READ, 1 << 20, 4, 0, NULL, &event);
    TRY(clBuildProgram, NULL, 0, NULL, NULL, NULL, NULL);
    TRY(clCreateKernelsInProgram, NULL, 1, NULL, NULL);
    TRY(clSetKernelArg, cl.kernel, 1000, sizeof(cl_mem), NULL);
    TRY(clSetKernelArg, NULL, 0, 1 << 30, NULL);
    TRY(clEnqueueNDRangeKernel, NULL, cl.kernel, 1, NULL, &items, NULL, 0, NULL, &event);
    TRY(clEnqueueNDRangeKernel, queue, cl.kernel, 0, NULL, &items, NULL, 0, NULL, &event);
    TRY(clEnqueueNDRangeKernel, queue, cl.kernel, 1, NULL, &items, &seven, 0, NULL, &event);
    TRY(clEnqueueReadBuffer, queue, cl.buffer, CL_TRUE, 0, 1 << 20, host, 0, NULL, &event);
    TRY(clEnqueueReadBuffer, queue, cl.buffer, CL_TRUE, 0, 4, NULL, 0, NULL, NULL);
    TRY(clEnqueueWriteBuffer, queue, NULL, CL_FALSE, 0, 4, host, 0, NULL, &event);
    TRY(clEnqueueMarker, queue, NULL);
    TRY(clWaitForEvents, 0, NULL);
    TRY(clWaitForEvents, 2, NULL);
    TRY(clSetUserEventStatus, NULL, CL_COMPLETE);
    TRY(clSetEventCallback, NULL, CL_COMPLETE, NULL, NULL);
    TRY(clFinish, NULL);
    TRY(clRetainEvent, NULL);
    TRY(clReleaseEvent, NULL);
    TRY(clReleaseMemObject, NULL);
    TRY(clReleaseKernel, NULL);
    TRY(clReleaseCommandQueue, NULL);
    TRY(clReleaseContext, NULL);
    if (argc > 1) {
        TRY(clEnqueueNDRangeKernel, queue, cl.kernel, 1, NULL, &items, NULL, 3, NULL, &event);
        TRY(clEnqueueNDRangeKernel, queue, NULL, 1, NULL, &items, NULL, 0, NULL, &event);
        TRY(clEnqueueNDRangeKernel, queue, cl.kernel, 1 << 30, NULL, &items, &items, 0, NULL, &event);
        TRY(clEnqueueMarkerWithWaitList, queue, 1, &no_event, &event);
        TRY(clEnqueueReadBufferRect, queue, cl.buffer, CL_TRUE, NULL, NULL, NULL, 0, 0, 0, 0, host, 0, NULL, &event);
        TRY(clEnqueueReadImage, queue, NULL, CL_TRUE, origin, NULL, 0, 0, host, 0, NULL, &event);
        TRY(clEnqueueUnmapMemObject, queue, cl.buffer, NULL, 0, NULL, &event);
        TRY(clEnqueueFillBuffer, queue, cl.buffer, NULL, 4, 0, 4, 0, NULL, &event);
        TRY(clEnqueueMigrateMemObjects, queue, 2, NULL, 0, 0, NULL, &event);
        TRY(clEnqueueSVMFree, queue, 2, NULL, NULL, NULL, 0, NULL, &event);
        TRY(clEnqueueSVMMigrateMem, queue, 2, NULL, NULL, 0, 0, NULL, &event);
        TRY(clEnqueueWaitForEvents, queue, 1, NULL);
        TRY(clCreateSubDevices, cl.device, NULL, 0, NULL, NULL);
        TRY_MAKE(clCreateImage, cl.context, 0, NULL, NULL, NULL);
        TRY_MAKE(clCreateImage, cl.context, 0, &format, NULL, NULL);
        TRY_MAKE(clCreateProgramWithIL, cl.context, NULL, 100);
        TRY_MAKE(clLinkProgram, cl.context, 0, NULL, NULL, 2, NULL, NULL, NULL);
        TRY_MAKE(clCloneKernel, NULL);
        TRY_MAKE(clCreateProgramWithSource, cl.context, 1, NULL, NULL);
    }
    launch(&cl, 1);
    print_result(&cl);
    close_cl(&cl);
}
