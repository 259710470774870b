// relations TOPIC: calls whose relations tests/e2e/relations.rs knows. Memory gets its ids in the order
// in which it is made, and `cl.buffer` has 0.
#include "look_up.h"
#include <clprof.h>

#define NO_EVENTS 0, NULL, NULL
#define XYZ(...) ((size_t[3]){__VA_ARGS__})
enum { SIZE = 8192 };
static _Alignas(4096) char host[SIZE];

static cl_mem new_buffer(cl_mem_flags flags) {
    return MAKE(clCreateBuffer, cl.context, flags, SIZE, flags & CL_MEM_USE_HOST_PTR ? host : NULL);
}

static cl_mem view_of(cl_mem buffer) {
    return MAKE(clCreateSubBuffer, buffer, 0, CL_BUFFER_CREATE_TYPE_REGION, &(cl_buffer_region){4096, 1024});
}

static char *new_svm(void) {
    require(INFO(cl_bitfield, clGetDeviceInfo, cl.device, CL_DEVICE_SVM_CAPABILITIES), "SVM");
    return clSVMAlloc(cl.context, CL_MEM_READ_WRITE, SIZE, 0);
}

static void transfers(void) {
    cl_mem a = new_buffer(0), b = new_buffer(0), view = view_of(b);
    cl_image_format format = {CL_RGBA, CL_UNORM_INT8};
    cl_mem image = MAKE(clCreateImage, cl.context, 0, &format, &(cl_image_desc){CL_MEM_OBJECT_IMAGE2D, 16, 16}, NULL);
    CHECK(clEnqueueWriteBuffer(cl.queue, a, CL_FALSE, 8, 100, host, NO_EVENTS));
    CHECK(clEnqueueReadBuffer(cl.queue, view, CL_TRUE, 16, 200, host, NO_EVENTS));
    CHECK(clEnqueueCopyBuffer(cl.queue, b, a, 24, 32, 300, NO_EVENTS));
    CHECK(clEnqueueFillBuffer(cl.queue, b, "", 1, 40, 400, NO_EVENTS));
    CHECK(clEnqueueCopyBufferRect(cl.queue, a, b, XYZ(1, 2, 0), XYZ(0, 0, 1), XYZ(8, 4, 1), 64, 0, 16, 256, NO_EVENTS));
    CHECK(clEnqueueCopyBufferToImage(cl.queue, a, image, 48, XYZ(2, 1, 0), XYZ(4, 4, 1), NO_EVENTS));
    void *mapped = MAKE(clEnqueueMapBuffer, cl.queue, b, CL_TRUE, CL_MAP_READ, 128, 500, NO_EVENTS);
    CHECK(clEnqueueWriteBuffer(cl.queue, a, CL_TRUE, 0, 50, (char *)mapped + 10, NO_EVENTS));
    CHECK(clEnqueueUnmapMemObject(cl.queue, b, mapped, NO_EVENTS));
    CHECK(clEnqueueMigrateMemObjects(cl.queue, 2, (cl_mem[]){b, a}, CL_MIGRATE_MEM_OBJECT_HOST, NO_EVENTS));
    CHECK(clFinish(cl.queue));
    CHECK(clReleaseMemObject(image) || clReleaseMemObject(view) || clReleaseMemObject(b) || clReleaseMemObject(a));
}

static void pointers(void) {
    char *a = new_svm(), *b = new_svm();
    CHECK(clEnqueueSVMMemcpy(cl.queue, CL_TRUE, a + 64, host, 100, NO_EVENTS));
    CHECK(clEnqueueSVMMemcpy(cl.queue, CL_TRUE, a, b + 128, 200, NO_EVENTS));
    CHECK(clEnqueueSVMMemFill(cl.queue, b + 256, "", 1, 300, NO_EVENTS));
    CHECK(clEnqueueSVMMap(cl.queue, CL_TRUE, CL_MAP_READ, b + 512, 400, NO_EVENTS));
    CHECK(clEnqueueSVMUnmap(cl.queue, b + 512, NO_EVENTS));
    CHECK(clSetKernelArgSVMPointer(cl.kernel, 0, b + 1024));
    launch(&cl, 1);
    CHECK(clFinish(cl.queue));
    clSVMFree(cl.context, a);
    clSVMFree(cl.context, b);
}

static cl_kernel blend_kernel(const char *options) {
    const char *source = "kernel void blend(int n, global int *x, local int *y, global int *z) { z[0] = x[0] + n + N; }";
    cl_program program = MAKE(clCreateProgramWithSource, cl.context, 1, &source, NULL);
    CHECK(clBuildProgram(program, 0, NULL, options, NULL, NULL));
    cl_kernel kernel = MAKE(clCreateKernel, program, "blend");
    CHECK(clSetKernelArg(kernel, 0, sizeof(int), &(int){1}) || clSetKernelArg(kernel, 2, 64, NULL));
    CHECK(clSetKernelArg(kernel, 1, sizeof cl.buffer, &cl.buffer) || clSetKernelArg(kernel, 3, sizeof cl.buffer, &cl.buffer));
    CHECK(clReleaseProgram(program));
    return kernel;
}

static void launches(void) {
    cl_mem a = new_buffer(0), b = new_buffer(0);
    cl_kernel one = blend_kernel("-DN=1"), two = blend_kernel("-DN=2");
    CHECK(clSetKernelArg(one, 3, sizeof a, &a));
    CHECK(clEnqueueNDRangeKernel(cl.queue, one, 2, XYZ(5, 6), XYZ(4, 2), XYZ(2, 1), NO_EVENTS));
    // Only an argument differs from the launch before, and then only the offset.
    CHECK(clSetKernelArg(one, 1, sizeof b, &b));
    CHECK(clEnqueueNDRangeKernel(cl.queue, one, 2, XYZ(5, 6), XYZ(4, 2), XYZ(2, 1), NO_EVENTS));
    CHECK(clEnqueueNDRangeKernel(cl.queue, one, 2, XYZ(7, 6), XYZ(4, 2), XYZ(2, 1), NO_EVENTS));
    CHECK(clEnqueueNDRangeKernel(cl.queue, two, 3, NULL, XYZ(2, 1, 1), NULL, NO_EVENTS));
    CHECK(clFinish(cl.queue));
    CHECK(clReleaseKernel(one) || clReleaseKernel(two) || clReleaseMemObject(a) || clReleaseMemObject(b));
}

static void waits(void) {
    cl_command_queue other = new_queue(&cl, 0);
    cl_event events[3] = {MAKE(clCreateUserEvent, cl.context)};
    launch_on(cl.queue, cl.kernel, events[0], &events[1]);
    launch_on(other, cl.kernel, events[1], &events[2]);
    CHECK(clFlush(cl.queue) || clSetUserEventStatus(events[0], CL_COMPLETE));
    CHECK(clWaitForEvents(3, events) || clFinish(other));
    for (int i = 0; i < 3; i++) CHECK(clReleaseEvent(events[i]));
    CHECK(clReleaseCommandQueue(other));
}

static void linked(void) {
    const char *sources[] = {"int seven(void) { return 7; }\n", "int seven(void); kernel void set(global int *x) { *x = seven(); }\n"};
    cl_program parts[2];
    for (int i = 0; i < 2; i++) {
        parts[i] = MAKE(clCreateProgramWithSource, cl.context, 1, &sources[i], NULL);
        CHECK(clCompileProgram(parts[i], 0, NULL, NULL, 0, NULL, NULL, NULL, NULL));
    }
    cl_program program = MAKE(clLinkProgram, cl.context, 0, NULL, NULL, 2, (cl_program[]){parts[1], parts[0]}, NULL, NULL);
    cl_kernel kernel = kernel_of(&cl, program, "set");
    launch_on(cl.queue, kernel, NULL, NULL);
    print_result(&cl);
    CHECK(clReleaseKernel(kernel) || clReleaseProgram(program) || clReleaseProgram(parts[0]) || clReleaseProgram(parts[1]));
}

static void ranges(void) {
    clprofRangePush("outer");
    launch(&cl, 1);
    uint64_t started = clprofRangeStart("started");
    clprofRangePush("inner");
    launch(&cl, 1);
    clprofRangePop();
    clprofRangePop();
    launch(&cl, 1);
    clprofRangeStop(started);
    launch(&cl, 1);
    CHECK(clFinish(cl.queue));
}

static void placement(void) {
    cl_mem device = new_buffer(0), pinned = new_buffer(CL_MEM_ALLOC_HOST_PTR), own = new_buffer(CL_MEM_USE_HOST_PTR);
    cl_mem view = view_of(pinned);
    char *shared = new_svm();
    CHECK(clEnqueueCopyBuffer(cl.queue, pinned, device, 0, 0, 1, NO_EVENTS));
    CHECK(clEnqueueCopyBuffer(cl.queue, device, own, 0, 0, 2, NO_EVENTS));
    CHECK(clEnqueueCopyBuffer(cl.queue, view, own, 0, 0, 3, NO_EVENTS));
    CHECK(clEnqueueCopyBuffer(cl.queue, device, cl.buffer, 0, 0, 4, NO_EVENTS));
    CHECK(clEnqueueMigrateMemObjects(cl.queue, 1, &device, CL_MIGRATE_MEM_OBJECT_CONTENT_UNDEFINED, NO_EVENTS));
    CHECK(clFinish(cl.queue));
    printf("%s\n", INFO(cl_bool, clGetDeviceInfo, cl.device, CL_DEVICE_HOST_UNIFIED_MEMORY) ? "unified" : "discrete");
    clSVMFree(cl.context, shared);
    CHECK(clReleaseMemObject(view) || clReleaseMemObject(own) || clReleaseMemObject(pinned) || clReleaseMemObject(device));
}

static void usm(void) {
    FIND(char *, clHostMemAllocINTEL, cl_context, void *, size_t, cl_uint, cl_int *);
    FIND(char *, clDeviceMemAllocINTEL, cl_context, cl_device_id, void *, size_t, cl_uint, cl_int *);
    FIND(cl_int, clMemBlockingFreeINTEL, cl_context, void *);
    FIND(cl_int, clEnqueueMemcpyINTEL, cl_command_queue, cl_bool, void *, const void *, size_t, WAIT_LIST);
    char *pinned = MAKE(clHostMemAllocINTEL, cl.context, NULL, SIZE, 0);
    char *device = MAKE(clDeviceMemAllocINTEL, cl.context, cl.device, NULL, SIZE, 0);
    CHECK(clEnqueueMemcpyINTEL(cl.queue, CL_TRUE, device + 64, pinned + 32, 1, NO_EVENTS));
    CHECK(clEnqueueMemcpyINTEL(cl.queue, CL_TRUE, pinned, device + 64, 2, NO_EVENTS));
    CHECK(clEnqueueMemcpyINTEL(cl.queue, CL_TRUE, device + 64, device, 3, NO_EVENTS));
    CHECK(clEnqueueMemcpyINTEL(cl.queue, CL_TRUE, pinned, host, 4, NO_EVENTS));
    CHECK(clMemBlockingFreeINTEL(cl.context, pinned) || clMemBlockingFreeINTEL(cl.context, device));
}

// Maps one address twice and another once, and undoes only one mapping.
static void mappings(void) {
    void *mapped = NULL;
    for (int i = 0; i < 3; i++) mapped = MAKE(clEnqueueMapBuffer, cl.queue, cl.buffer, CL_TRUE, CL_MAP_READ, i ? 128 : 0, 64, NO_EVENTS);
    CHECK(clEnqueueUnmapMemObject(cl.queue, cl.buffer, mapped, NO_EVENTS) || clFinish(cl.queue));
}

// Launches "inc" through short-lived kernel objects with these names, and that of another, named program.
static void names(void) {
    const char *labels[] = {"blur", "sharpen", "blur"};
    for (size_t i = 0; i < COUNT(labels); i++) {
        cl_kernel kernel = kernel_of(&cl, cl.program, "inc");
        clprofNameObject(kernel, labels[i]);
        launch_on(cl.queue, kernel, NULL, NULL);
        CHECK(clFinish(cl.queue) || clReleaseKernel(kernel));
    }
    cl_program program = build(&cl, INC_SOURCE "// another\n");
    clprofNameObject(program, "filters");
    cl_kernel kernel = kernel_of(&cl, program, "inc");
    launch_on(cl.queue, kernel, NULL, NULL);
    CHECK(clFinish(cl.queue) || clReleaseKernel(kernel) || clReleaseProgram(program));
}

int main(int argc, char **argv) {
    cl = open_cl();
#define TOPIC(function) if (is(argv[1], #function)) function()
    TOPIC(transfers); TOPIC(pointers); TOPIC(launches); TOPIC(waits); TOPIC(linked); TOPIC(ranges);
    TOPIC(placement); TOPIC(usm); TOPIC(mappings); TOPIC(names);
    close_cl(&cl);
}
