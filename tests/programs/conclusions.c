// conclusions CASE: small programs from which it is easy to draw a wrong conclusion.
#include "common.h"
#include <clprof.h>

static struct cl cl;

static cl_kernel built_with(const char *source, const char *options, const char *name) {
    cl_program program = MAKE(clCreateProgramWithSource, cl.context, 1, &source, NULL);
    CHECK(clBuildProgram(program, 0, NULL, options, NULL, NULL));
    cl_kernel kernel = kernel_of(&cl, program, name);
    CHECK(clReleaseProgram(program));
    return kernel;
}

// On the mock, the kernel `by_offset` takes as many nanoseconds as its global offset.
#define BY_OFFSET "kernel void by_offset(global int *x) {}"

static void launch_for(cl_command_queue queue, cl_kernel kernel, size_t ns) {
    size_t items = 1 << 20;
    CHECK(clEnqueueNDRangeKernel(queue, kernel, 1, &ns, &items, NULL, 0, NULL, NULL));
}

static void same_name(void) {
    cl_kernel small = built_with(BY_OFFSET, "-w -DTILE=8", "by_offset"), large = built_with(BY_OFFSET, "-w -DTILE=64", "by_offset");
    for (int i = 0; i < 10; i++) {
        launch_for(cl.queue, small, 100000);
        launch_for(cl.queue, large, 2000000);
    }
}

static void named_kernels(void) {
    cl_kernel rows = built_with(BY_OFFSET, "", "by_offset"), columns = built_with(BY_OFFSET, "", "by_offset");
    clprofNameObject(rows, "rows");
    clprofNameObject(columns, "columns");
    launch_for(cl.queue, rows, 100000);
    launch_for(cl.queue, columns, 2000000);
}

static void two_devices(void) {
    cl_device_id devices[2];
    CHECK(clGetDeviceIDs(cl.platform, CL_DEVICE_TYPE_ALL, 2, devices, NULL));
    cl.context = MAKE(clCreateContext, NULL, 2, devices, NULL, NULL);
    cl.buffer = MAKE(clCreateBuffer, cl.context, 0, 64, NULL);
    cl_kernel kernel = built_with(BY_OFFSET, "", "by_offset");
    for (int device = 0; device < 2; device++) {
        cl_command_queue queue = MAKE(clCreateCommandQueue, cl.context, devices[device], 0);
        for (int i = 0; i < 10; i++) launch_for(queue, kernel, device ? 2000000 : 100000);
        CHECK(clFinish(queue));
    }
}

// Two pairs of SYCL kernels, whose names differ only in the middle.
static void long_names(void) {
#define STENCIL(tile)                                                                            \
    "_ZTSN4sycl3_V16detail19__pf_kernel_wrapperIN6solver7stencil13ApplyOperatorINS4_10TileConfigILi" tile \
    "ELi8EEEfNS4_16PeriodicBoundaryENS4_14SeventhOrderFDEEEEE"
    const char *names[] = {STENCIL("32"), STENCIL("64"), "_ZTSZZ4mainENKUlRN4sycl3_V17handlerEE_clES2_EUlNS0_2idILi1EEEE_",
                           "_ZTSZZ4mainENKUlRN4sycl3_V17handlerEE0_clES2_EUlNS0_2idILi1EEEE_"};
    for (size_t i = 0; i < COUNT(names); i++) {
        char source[400];
        snprintf(source, sizeof source, "kernel void %s(global int *x) {}", names[i]);
        launch_on(cl.queue, built_with(source, "", names[i]), NULL, NULL);
    }
}

static void failed_build(void) {
    const char *source = "#include \"missing.h\"\n";
    clBuildProgram(MAKE(clCreateProgramWithSource, cl.context, 1, &source, NULL), 0, NULL, NULL, NULL, NULL);
}

static void linked(void) {
    const char *source = "kernel void blur(global int *x) { x[0] = 12345; }";
    cl_program object = MAKE(clCreateProgramWithSource, cl.context, 1, &source, NULL);
    CHECK(clCompileProgram(object, 0, NULL, "", 0, NULL, NULL, NULL, NULL));
    cl_program program = MAKE(clLinkProgram, cl.context, 0, NULL, "", 1, &object, NULL, NULL);
    launch_on(cl.queue, kernel_of(&cl, program, "blur"), NULL, NULL);
}

// The kernel fills the vector lanes by itself, so a larger local size is no faster.
static void vector_lanes(void) {
    size_t items = 512, local = 1;
    cl.buffer = MAKE(clCreateBuffer, cl.context, 0, items * sizeof(cl_float16), NULL);
    cl_kernel kernel = built_with("kernel void k(global float16 *a) {\n"
                                  "    float16 x = get_global_id(0);\n"
                                  "    for (int i = 0; i < 5000; i++) x = x * 0.999f + 1;\n"
                                  "    a[get_global_id(0)] = x;\n"
                                  "}", "", "k");
    for (int i = 0; i < 20; i++) CHECK(clEnqueueNDRangeKernel(cl.queue, kernel, 1, NULL, &items, &local, 0, NULL, NULL));
}

// The host waits with one launch in flight, but for a value that it needs.
static void wait_for_read(void) {
    cl_event previous = NULL;
    for (int step = 0; step < 1000; step++) {
        cl_int value;
        cl_event read;
        launch(&cl, 3);
        CHECK(clEnqueueReadBuffer(cl.queue, cl.buffer, CL_FALSE, 0, sizeof value, &value, 0, NULL, &read));
        // PyOpenCL waits for an event once more when it drops it.
        if (previous) CHECK(clWaitForEvents(1, &previous));
        if (previous) CHECK(clReleaseEvent(previous));
        launch(&cl, 1);
        CHECK(clWaitForEvents(1, &read));
        previous = read;
    }
    CHECK(clReleaseEvent(previous));
}

static const struct {
    const char *name;
    void (*run)(void);
} CASES[] = {
    {"same-name", same_name},       {"named-kernels", named_kernels}, {"two-devices", two_devices},
    {"long-names", long_names},     {"failed-build", failed_build},   {"linked", linked},
    {"vector-lanes", vector_lanes}, {"wait-for-read", wait_for_read},
};

int main(int argc, char **argv) {
    for (size_t i = 0; argc == 2 && i < COUNT(CASES); i++) {
        if (!is(argv[1], CASES[i].name)) continue;
        cl = open_cl();
        CASES[i].run();
        CHECK(clFinish(cl.queue));
        return 0;
    }
    fputs("usage: conclusions CASE\n", stderr);
    return 2;
}
