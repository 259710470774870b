// timing TOPIC: work whose times some drivers get wrong, or in which they punish a status query.
#include "common.h"

static struct cl cl;

static cl_kernel kernel_named(const char *name) {
    char source[128];
    snprintf(source, sizeof source, "kernel void %s(global int *x) {}", name);
    return kernel_of(&cl, build(&cl, source), name);
}

// Thirty launches with one wait for all, or with one wait for each once all are enqueued.
static void thirty(bool waits_for_each) {
    cl_kernel kernel = kernel_named("step_1ms");
    cl_event events[30];
    for (size_t i = 0; i < COUNT(events); i++) launch_on(cl.queue, kernel, NULL, &events[i]);
    for (size_t i = 0; waits_for_each && i < COUNT(events); i++) {
        CHECK(clWaitForEvents(1, &events[i]));
        usleep(5000);
    }
    CHECK(clFinish(cl.queue));
}

// The first launch of all is held back by a user event, so no earlier one has tied the clocks together.
static void gated(void) {
    cl_event gate = MAKE(clCreateUserEvent, cl.context);
    launch_on(cl.queue, cl.kernel, gate, NULL);
    launch(&cl, 1);
    usleep(100000);
    CHECK(clSetUserEventStatus(gate, CL_COMPLETE) || clFinish(cl.queue));
}

// The launch on the second queue is held back only by way of the first, and is waited for first.
static void gated_indirectly(void) {
    cl_command_queue second = new_queue(&cl, 0);
    cl_event gate = MAKE(clCreateUserEvent, cl.context), first;
    launch_on(cl.queue, cl.kernel, gate, &first);
    launch_on(second, cl.kernel, first, NULL);
    usleep(100000);
    CHECK(clSetUserEventStatus(gate, CL_COMPLETE) || clFinish(second) || clFinish(cl.queue));
}

// A kernel that leaves its work to another, which it enqueues on the device. Prints the time of both.
static void parent(void) {
    require(INFO(cl_uint, clGetDeviceInfo, cl.device, CL_DEVICE_MAX_ON_DEVICE_QUEUES), "queues on the device");
    cl_queue_properties flags = CL_QUEUE_ON_DEVICE | CL_QUEUE_ON_DEVICE_DEFAULT | CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE;
    MAKE(clCreateCommandQueueWithProperties, cl.context, cl.device, (cl_queue_properties[]){CL_QUEUE_PROPERTIES, flags, 0});
    const char *source = "kernel void spawns_5ms(global int *x) { if (get_global_id(0) == 0) "
                         "enqueue_kernel(get_default_queue(), CLK_ENQUEUE_FLAGS_WAIT_KERNEL, ndrange_1D(1), "
                         "^{ for (volatile int i = 0; i < 1000000; i++) {} x[0] = 1; }); }";
    cl_program program = MAKE(clCreateProgramWithSource, cl.context, 1, &source, NULL);
    CHECK(clBuildProgram(program, 0, NULL, "-cl-std=CL2.0", NULL, NULL));
    cl_kernel kernel = kernel_of(&cl, program, "spawns_5ms");
    cl_command_queue queue = new_queue(&cl, CL_QUEUE_PROFILING_ENABLE);
    for (int i = 0; i < 2; i++) {
        cl_event event;
        launch_on(queue, kernel, NULL, &event);
        CHECK(clFinish(queue));
        cl_ulong start = INFO(cl_ulong, clGetEventProfilingInfo, event, CL_PROFILING_COMMAND_START);
        cl_ulong complete = INFO(cl_ulong, clGetEventProfilingInfo, event, CL_PROFILING_COMMAND_COMPLETE);
        fprintf(stderr, "duration=%llu\n", (unsigned long long)(complete - start));
    }
}

// Makes every call after which the layer reads events, each while a launch that it does not wait for
// is running.
static void beside_a_running_launch(void) {
    cl_command_queue other = new_queue(&cl, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    cl_kernel endless = kernel_named("hangs");
    cl_event ended, unordered;
    launch_on(cl.queue, cl.kernel, NULL, &ended);
    launch_on(cl.queue, endless, NULL, NULL);
    launch_on(other, endless, NULL, NULL);
    launch_on(other, cl.kernel, ended, &unordered);
    CHECK(clWaitForEvents(1, &ended) || clWaitForEvents(1, &unordered) || status_of(ended));
    CHECK(clEnqueueReadBuffer(other, cl.buffer, CL_TRUE, 0, sizeof(int), &(int){0}, 0, NULL, NULL));
    // The background thread now has time to ask about the endless launches, and to be blocked for good.
    usleep(200000);
    CHECK(clRetainCommandQueue(cl.queue) || clReleaseCommandQueue(cl.queue) || clWaitForEvents(1, &ended));
    INFO(cl_uint, clGetContextInfo, cl.context, CL_CONTEXT_REFERENCE_COUNT);
    cl_command_queue third = new_queue(&cl, 0);
    launch_on(third, cl.kernel, NULL, NULL);
    CHECK(clFinish(third) || clReleaseCommandQueue(third) || clReleaseEvent(ended) || clReleaseEvent(unordered));
    close_cl(&cl);
}

static void *read_behind(void *gate) {
    cl_event event;
    CHECK(clEnqueueReadBuffer(cl.queue, cl.buffer, CL_TRUE, 0, sizeof(int), &(int){0}, 1, (cl_event *)gate, &event));
    CHECK(clWaitForEvents(1, &event));
    return NULL;
}

// The launch comes after the read in the queue, but its call returns first.
static void during_a_blocking_read(void) {
    cl_kernel slow = kernel_named("slow_200ms");
    cl_event gate = MAKE(clCreateUserEvent, cl.context);
    pthread_t reader = start_thread(read_behind, &gate);
    usleep(50000);
    launch_on(cl.queue, slow, NULL, NULL);
    CHECK(clSetUserEventStatus(gate, CL_COMPLETE) || pthread_join(reader, NULL) || clFinish(cl.queue));
}

int main(int argc, char **argv) {
    cl = open_cl();
    if (is(argv[1], "one_wait") || is(argv[1], "many_waits")) thirty(is(argv[1], "many_waits"));
    if (is(argv[1], "during_a_blocking_read")) during_a_blocking_read();
    if (is(argv[1], "gated")) gated();
    if (is(argv[1], "gated_indirectly")) gated_indirectly();
    if (is(argv[1], "parent")) parent();
    if (is(argv[1], "beside_a_running_launch")) beside_a_running_launch();
}
