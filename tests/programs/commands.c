// Enqueues every kind of command that the device has, and prints what the trace must say of each:
// category, name, call and bytes.
#include "common.h"

#define RUN(category, name, bytes, function, ...)    \
    CHECK(function(queue, __VA_ARGS__, 0, NULL, NULL)); \
    expect(category, name, #function, bytes)
#define MOVE(...) RUN("transfer", __VA_ARGS__)

static struct cl cl;
static cl_command_queue queue;
static char host[4096];
static const size_t ORIGIN[3] = {0};

static void expect(const char *category, const char *name, const char *call, int bytes) {
    printf("opencl.%s %s %s %d\n", category, name, call, bytes);
    CHECK(clFinish(queue));
}

static void CL_CALLBACK native(void *arguments) {}

static void kernels(void) {
    RUN("kernel", "inc", 0, clEnqueueNDRangeKernel, cl.kernel, 3, NULL, (size_t[]){8, 4, 2}, (size_t[]){4, 2, 1});
    RUN("kernel", "inc", 0, clEnqueueNDRangeKernel, cl.kernel, 2, (size_t[]){1, 1}, (size_t[]){6, 5}, NULL);
    RUN("kernel", "inc", 0, clEnqueueTask, cl.kernel);
    if (!(INFO(cl_bitfield, clGetDeviceInfo, cl.device, CL_DEVICE_EXECUTION_CAPABILITIES) & CL_EXEC_NATIVE_KERNEL)) return;
    RUN("kernel", "native_kernel", 0, clEnqueueNativeKernel, native, host, 8, 0, NULL, NULL);
}

static void buffers(cl_mem a, cl_mem b) {
    const size_t box[3] = {8, 3, 2};
    MOVE("write_buffer", 100, clEnqueueWriteBuffer, a, CL_FALSE, 4, 100, host);
    MOVE("read_buffer", 200, clEnqueueReadBuffer, a, CL_TRUE, 4, 200, host);
    MOVE("copy_buffer", 300, clEnqueueCopyBuffer, a, b, 4, 8, 300);
    MOVE("fill_buffer", 400, clEnqueueFillBuffer, a, host, 4, 8, 400);
    MOVE("write_buffer_rect", 48, clEnqueueWriteBufferRect, a, CL_TRUE, ORIGIN, ORIGIN, box, 16, 64, 0, 0, host);
    MOVE("read_buffer_rect", 48, clEnqueueReadBufferRect, a, CL_FALSE, ORIGIN, ORIGIN, box, 16, 64, 0, 0, host);
    MOVE("copy_buffer_rect", 48, clEnqueueCopyBufferRect, a, b, ORIGIN, ORIGIN, box, 16, 64, 0, 0);
    void *mapped = MAKE(clEnqueueMapBuffer, queue, a, CL_TRUE, CL_MAP_WRITE, 16, 500, 0, NULL, NULL);
    expect("transfer", "map_buffer", "clEnqueueMapBuffer", 500);
    MOVE("unmap_mem_object", 500, clEnqueueUnmapMemObject, a, mapped);
    MOVE("migrate_mem_objects", 1024 + 2048, clEnqueueMigrateMemObjects, 2, (cl_mem[]){a, b}, 0);
}

static void images(cl_mem buffer) {
    cl_image_format format = {CL_RGBA, CL_FLOAT};
    cl_image_desc shape = {.image_type = CL_MEM_OBJECT_IMAGE2D, .image_width = 16, .image_height = 8};
    cl_mem a = MAKE(clCreateImage, cl.context, 0, &format, &shape, NULL);
    cl_mem b = MAKE(clCreateImage2D, cl.context, CL_MEM_READ_WRITE, &format, 16, 8, 0, NULL);
    const size_t box[3] = {5, 3, 1};
    size_t row;
    MOVE("write_image", 240, clEnqueueWriteImage, a, CL_TRUE, ORIGIN, box, 0, 0, host);
    MOVE("read_image", 240, clEnqueueReadImage, b, CL_TRUE, ORIGIN, box, 0, 0, host);
    MOVE("copy_image", 240, clEnqueueCopyImage, a, b, ORIGIN, ORIGIN, box);
    MOVE("fill_image", 240, clEnqueueFillImage, a, host, ORIGIN, box);
    MOVE("copy_image_to_buffer", 240, clEnqueueCopyImageToBuffer, a, buffer, ORIGIN, box, 0);
    MOVE("copy_buffer_to_image", 240, clEnqueueCopyBufferToImage, buffer, b, 0, ORIGIN, box);
    void *mapped = MAKE(clEnqueueMapImage, queue, a, CL_TRUE, CL_MAP_READ, ORIGIN, box, &row, NULL, 0, NULL, NULL);
    expect("transfer", "map_image", "clEnqueueMapImage", 240);
    MOVE("unmap_mem_object", 240, clEnqueueUnmapMemObject, a, mapped);
    CHECK(clReleaseMemObject(a) || clReleaseMemObject(b));
}

static void shared_memory(void) {
    void *a = clSVMAlloc(cl.context, CL_MEM_READ_WRITE, 1024, 0), *b = clSVMAlloc(cl.context, CL_MEM_READ_WRITE, 512, 0);
    MOVE("svm_memfill", 600, clEnqueueSVMMemFill, a, host, 4, 600);
    MOVE("svm_memcpy", 128, clEnqueueSVMMemcpy, CL_TRUE, b, a, 128);
    MOVE("svm_map", 700, clEnqueueSVMMap, CL_TRUE, CL_MAP_WRITE, a, 700);
    MOVE("svm_unmap", 700, clEnqueueSVMUnmap, a);
    // A size of zero stands for the whole allocation.
    MOVE("svm_migrate_mem", 64 + 512, clEnqueueSVMMigrateMem, 2, (const void *[]){a, b}, (size_t[]){64, 0}, 0);
    RUN("sync", "svm_free", 0, clEnqueueSVMFree, 1, &a, NULL, NULL);
    clSVMFree(cl.context, b);
}

static void fences(bool can_wait) {
    cl_event event;
    CHECK(clEnqueueMarkerWithWaitList(queue, 0, NULL, NULL));
    expect("sync", "marker", "clEnqueueMarkerWithWaitList", 0);
    CHECK(clEnqueueBarrierWithWaitList(queue, 0, NULL, NULL));
    expect("sync", "barrier", "clEnqueueBarrierWithWaitList", 0);
    CHECK(clEnqueueMarker(queue, &event));
    expect("sync", "marker", "clEnqueueMarker", 0);
    CHECK(clEnqueueBarrier(queue));
    expect("sync", "barrier", "clEnqueueBarrier", 0);
    if (can_wait) {
        CHECK(clEnqueueWaitForEvents(queue, 1, &event));
        expect("sync", "wait_for_events", "clEnqueueWaitForEvents", 0);
    }
    CHECK(clReleaseEvent(event));
}

int main(void) {
    cl = open_cl();
    queue = cl.queue;
    char version[256];
    CHECK(clGetPlatformInfo(cl.platform, CL_PLATFORM_VERSION, sizeof version, version, NULL));
    // PoCL ends the program on a call that it has not implemented.
    bool is_pocl = strstr(version, "PoCL");
    cl_mem other = MAKE(clCreateBuffer, cl.context, 0, 2048, NULL);
    kernels();
    buffers(cl.buffer, other);
    if (INFO(cl_bool, clGetDeviceInfo, cl.device, CL_DEVICE_IMAGE_SUPPORT)) images(other);
    if (version[strlen("OpenCL ")] > '1' && INFO(cl_bitfield, clGetDeviceInfo, cl.device, CL_DEVICE_SVM_CAPABILITIES))
        shared_memory();
    fences(!is_pocl);
    CHECK(clReleaseMemObject(other));
    close_cl(&cl);
}
