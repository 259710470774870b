// leaks WAY: leaks objects, or only seems to. Tests find a line by the word in its comment.
#include "common.h"
#include <signal.h>

static struct cl cl;
static cl_mem until_destructor;

__attribute__((noinline)) static void forget_buffer(size_t bytes) {
    MAKE(clCreateBuffer, cl.context, 0, bytes, NULL);  // @buffer
}

__attribute__((noinline)) static void forget_view(void) {
    cl_mem parent = MAKE(clCreateBuffer, cl.context, 0, 1 << 20, NULL);
    MAKE(clCreateSubBuffer, parent, 0, CL_BUFFER_CREATE_TYPE_REGION, &(cl_buffer_region){0, 512});  // @view
    CHECK(clReleaseMemObject(parent));
}

__attribute__((noinline)) static void forget_event(void) {
    cl_command_queue queue = new_queue(&cl, 0);
    cl_event event;
    CHECK(clEnqueueMarkerWithWaitList(queue, 0, NULL, &event));  // @event
    CHECK(clFinish(queue) || clReleaseCommandQueue(queue));
}

// The bound is not known to the compiler, which would unroll the loop into three stacks.
__attribute__((noinline)) static void culprits(volatile int times) {
    for (int i = 0; i < times; i++) forget_buffer(1001);  // @thrice
    forget_buffer(77);  // @once
    forget_view();
    forget_event();
    close_cl(&cl);
}

static void close_at_exit(void) { close_cl(&cl); }

__attribute__((destructor)) static void release_last_of_all(void) {
    if (until_destructor) CHECK(clReleaseMemObject(until_destructor));
}

// Each object is released while a child holds it, and then got back from that child.
static void regain_sub_device(void) {
    cl_device_id parts[64];
    cl_uint count;
    if (clCreateSubDevices(cl.device, (cl_device_partition_property[]){CL_DEVICE_PARTITION_EQUALLY, 1, 0}, COUNT(parts), parts, &count)) return;
    cl_context context = MAKE(clCreateContext, NULL, 1, parts, NULL, NULL);
    while (count--) CHECK(clReleaseDevice(parts[count]));
    cl_device_id part = INFO(cl_device_id, clGetContextInfo, context, CL_CONTEXT_DEVICES);
    CHECK(clRetainDevice(part) || clReleaseDevice(part) || clReleaseContext(context));
}

static void regained(void) {
    regain_sub_device();
    cl_mem view = MAKE(clCreateSubBuffer, cl.buffer, 0, CL_BUFFER_CREATE_TYPE_REGION, &(cl_buffer_region){0, 512});
    cl_event event;
    launch_on(cl.queue, cl.kernel, NULL, &event);
    CHECK(clFinish(cl.queue) || clReleaseContext(cl.context) || clReleaseProgram(cl.program));
    CHECK(clReleaseMemObject(cl.buffer));
    cl.context = INFO(cl_context, clGetEventInfo, event, CL_EVENT_CONTEXT);
    cl.program = INFO(cl_program, clGetKernelInfo, cl.kernel, CL_KERNEL_PROGRAM);
    cl.buffer = INFO(cl_mem, clGetMemObjectInfo, view, CL_MEM_ASSOCIATED_MEMOBJECT);
    printf("%zu bytes\n", INFO(size_t, clGetMemObjectInfo, cl.buffer, CL_MEM_SIZE));
    CHECK(clRetainContext(cl.context) || clRetainProgram(cl.program) || clRetainMemObject(cl.buffer));
    CHECK(clReleaseEvent(event) || clReleaseMemObject(view));
    close_cl(&cl);
}

// Only the mock survives this.
static void misuse(void) {
    cl_mem gone = MAKE(clCreateBuffer, cl.context, 0, 64, NULL);
    cl_event event;
    launch_on(cl.queue, cl.kernel, NULL, &event);
    CHECK(clFinish(cl.queue) || clReleaseEvent(event) || clReleaseMemObject(gone));
    printf("%d\n", clRetainMemObject(gone));  // @retain
    printf("%d\n", clReleaseMemObject(gone));  // @release
    printf("%d\n", clEnqueueFillBuffer(cl.queue, gone, "", 1, 0, 64, 0, NULL, NULL));  // @fill
    printf("%d\n", clSetKernelArg(cl.kernel, 0, sizeof gone, &gone));  // @argument
    printf("%d\n", clWaitForEvents(1, &event));  // @wait
    printf("%d\n", clReleaseSampler((cl_sampler)cl.program));  // @unknown
    close_cl(&cl);
}

static void own_handler(int number) { CHECK(write(1, "handled\n", 8) != 8); }

int main(int argc, char **argv) {
    const char *way = argv[1];
    // Registered before the first call, it runs after the handlers of the layer and the driver.
    if (is(way, "at_exit")) atexit(close_at_exit);
    if (is(way, "own_handler")) signal(SIGUSR1, own_handler);
    cl = open_cl();
    if (is(way, "culprits")) culprits(3);
    if (is(way, "at_exit")) until_destructor = MAKE(clCreateBuffer, cl.context, 0, 64, NULL);
    if (is(way, "regained")) regained();
    if (is(way, "misuse")) misuse();
    if (is(way, "crash")) printf("%d\n", clReleaseKernel((cl_kernel)16));  // @crash
    if (is(way, "waiting") || is(way, "own_handler")) {
        wait_for_test("ready");
        close_cl(&cl);
    }
    return 0;
}
