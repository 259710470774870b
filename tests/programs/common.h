// What every test program needs. A program prints on stdout only what must be the same with and
// without the layer, and exits with 77 if the driver lacks what it is about.
#pragma once
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_0_APIS
#define CL_USE_DEPRECATED_OPENCL_1_1_APIS
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define ITEMS 256  // The ints in `cl.buffer`, and the size of a launch.

static inline void check_at(cl_int status, const char *call, int line) {
    if (status == CL_SUCCESS) return;
    fprintf(stderr, "line %d: %s gave %d\n", line, call, status);
    exit(1);
}

// Ends the program unless the call succeeds.
#define CHECK(call) check_at(call, #call, __LINE__)
// The same for a function whose last parameter, left out here, is `errcode_ret`.
#define MAKE(function, ...) ({                                 \
    cl_int error_;                                             \
    __typeof__(function(__VA_ARGS__, NULL)) made_ = function(__VA_ARGS__, &error_); \
    check_at(error_, #function, __LINE__);                     \
    made_;                                                     \
})
// The answer to a query, or zero if it fails: INFO(cl_uint, clGetEventInfo, event, CL_EVENT_...).
#define INFO(type, function, ...) ({                    \
    type answer_ = 0;                                   \
    function(__VA_ARGS__, sizeof answer_, &answer_, NULL); \
    answer_;                                            \
})

static inline void require(bool present, const char *feature) {
    if (present) return;
    printf("the driver lacks %s\n", feature);
    exit(77);
}

static inline bool is(const char *text, const char *other) { return strcmp(text, other) == 0; }

static inline long long now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_BOOTTIME, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

// Prints a line for the test to wait for, and goes on when the test closes standard input.
static inline void wait_for_test(const char *line) {
    puts(line);
    fflush(stdout);
    for (char byte; read(0, &byte, 1) != 0;) {}
}

// A device with one of everything. The kernel, "inc", adds 1 to each int of the buffer.
struct cl {
    cl_platform_id platform;
    cl_device_id device;
    cl_context context;
    cl_command_queue queue;
    cl_program program;
    cl_kernel kernel;
    cl_mem buffer;
};

#define INC_SOURCE "kernel void inc(global int *x) { x[get_global_id(0)] += 1; }\n"

static inline cl_program build(const struct cl *cl, const char *source) {
    cl_program program = MAKE(clCreateProgramWithSource, cl->context, 1, &source, NULL);
    CHECK(clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
    return program;
}

// A kernel whose first argument is `cl.buffer`.
static inline cl_kernel kernel_of(const struct cl *cl, cl_program program, const char *name) {
    cl_kernel kernel = MAKE(clCreateKernel, program, name);
    CHECK(clSetKernelArg(kernel, 0, sizeof cl->buffer, &cl->buffer));
    return kernel;
}

static inline cl_command_queue new_queue(const struct cl *cl, cl_command_queue_properties flags) {
    return MAKE(clCreateCommandQueue, cl->context, cl->device, flags);
}

static inline struct cl open_platform(cl_platform_id platform) {
    struct cl cl;
    int zeros[ITEMS] = {0};
    cl.platform = platform;
    CHECK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &cl.device, NULL));
    cl.context = MAKE(clCreateContext, NULL, 1, &cl.device, NULL, NULL);
    cl.queue = new_queue(&cl, 0);
    cl.buffer = MAKE(clCreateBuffer, cl.context, CL_MEM_COPY_HOST_PTR, sizeof zeros, zeros);
    cl.program = build(&cl, INC_SOURCE);
    cl.kernel = kernel_of(&cl, cl.program, "inc");
    return cl;
}

// Opens the first device. It enqueues nothing.
static inline struct cl open_cl(void) {
    cl_platform_id platform;
    setvbuf(stdout, NULL, _IOLBF, 0);
    CHECK(clGetPlatformIDs(1, &platform, NULL));
    return open_platform(platform);
}

static inline void close_cl(const struct cl *cl) {
    CHECK(clReleaseKernel(cl->kernel));
    CHECK(clReleaseProgram(cl->program));
    CHECK(clReleaseMemObject(cl->buffer));
    CHECK(clReleaseCommandQueue(cl->queue));
    CHECK(clReleaseContext(cl->context));
}

// Launches a kernel on ITEMS work-items. `after` and `event` may be NULL.
static inline void launch_on(cl_command_queue queue, cl_kernel kernel, cl_event after, cl_event *event) {
    size_t items = ITEMS;
    CHECK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, NULL, after ? 1 : 0, after ? &after : NULL, event));
}

static inline void launch(const struct cl *cl, long times) {
    while (times--) launch_on(cl->queue, cl->kernel, NULL, NULL);
}

// Prints the buffer's first int, by a blocking read. On the mock it is always 0.
static inline void print_result(const struct cl *cl) {
    int first = 0;
    CHECK(clEnqueueReadBuffer(cl->queue, cl->buffer, CL_TRUE, 0, sizeof first, &first, 0, NULL, NULL));
    printf("result %d\n", first);
}

static inline bool has_extension(const struct cl *cl, const char *name) {
    static char names[16384];
    CHECK(clGetDeviceInfo(cl->device, CL_DEVICE_EXTENSIONS, sizeof names, names, NULL));
    return strstr(names, name) != NULL;
}

static inline cl_int status_of(cl_event event) {
    return INFO(cl_int, clGetEventInfo, event, CL_EVENT_COMMAND_EXECUTION_STATUS);
}

// Prints, for the test alone, how long the driver says that a command took.
static inline void print_duration(cl_event event) {
    cl_ulong start = INFO(cl_ulong, clGetEventProfilingInfo, event, CL_PROFILING_COMMAND_START);
    cl_ulong end = INFO(cl_ulong, clGetEventProfilingInfo, event, CL_PROFILING_COMMAND_END);
    fprintf(stderr, "duration=%llu\n", (unsigned long long)(end - start));
}

static inline pthread_t start_thread(void *(*function)(void *), void *argument) {
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, function, argument));
    return thread;
}
