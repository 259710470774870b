// advice RULE slow|fixed: a program for each rule of the advice, and its fixed twin.
// Prints on stderr how many nanoseconds the work took, without the set-up.
#include "common.h"

enum { FLOATS = 1 << 16, MIB = 1 << 20 };

static const char *SOURCE = "kernel void spin(global float *x, int rounds, int each) {\n"
                            "    for (int k = 0; k < each; k++) {\n"
                            "        size_t i = get_global_id(0) * each + k;\n"
                            "        float v = x[i];\n"
                            "        for (int r = 0; r < rounds; r++) v = v * 0.5f + 1.0f;\n"
                            "        x[i] = v;\n"
                            "    }\n"
                            "}\n"
                            "kernel void scale(global float *x, global const float *by, float factor) {\n"
                            "    size_t i = get_global_id(0) + 1;\n"
                            "    x[i] = x[i] * (by ? by[0] : factor);\n"
                            "}\n";

static struct cl cl;
static float host[FLOATS];

static cl_mem allocate(void) { return MAKE(clCreateBuffer, cl.context, CL_MEM_COPY_HOST_PTR, sizeof host, host); }

static void build_spin(void) {
    CHECK(clReleaseKernel(cl.kernel));
    CHECK(clReleaseProgram(cl.program));
    cl.program = build(&cl, SOURCE);
    cl.kernel = kernel_of(&cl, cl.program, "spin");
}

// Each work-item takes `each` floats through `rounds` steps. A `local` of 0 is the driver's choice.
static void spin(size_t global, size_t local, cl_int rounds, cl_int each) {
    CHECK(clSetKernelArg(cl.kernel, 1, sizeof rounds, &rounds));
    CHECK(clSetKernelArg(cl.kernel, 2, sizeof each, &each));
    CHECK(clEnqueueNDRangeKernel(cl.queue, cl.kernel, 1, NULL, &global, local ? &local : NULL, 0, NULL, NULL));
}

static void small_blocking_transfers(bool fixed) {
    size_t piece = fixed ? sizeof host : 64;
    for (size_t at = 0; at < sizeof host; at += piece)
        CHECK(clEnqueueWriteBuffer(cl.queue, cl.buffer, CL_TRUE, at, piece, (char *)host + at, 0, NULL, NULL));
}

// Each launch needs a value that lies in the buffer: the slow one takes it through the host.
static void read_back_in_loop(bool fixed) {
    cl_kernel scale = kernel_of(&cl, cl.program, "scale");
    CHECK(clSetKernelArg(scale, 1, sizeof cl.buffer, fixed ? &cl.buffer : NULL));
    for (int i = 0; i < 4000; i++) {
        float factor = 0;
        if (!fixed) CHECK(clEnqueueReadBuffer(cl.queue, cl.buffer, CL_TRUE, 0, sizeof factor, &factor, 0, NULL, NULL));
        CHECK(clSetKernelArg(scale, 2, sizeof factor, &factor));
        launch_on(cl.queue, scale, NULL, NULL);
    }
    CHECK(clReleaseKernel(scale));
}

// A buffer that becomes the kernel's argument.
static cl_mem argument_of_size(size_t bytes) {
    cl_mem buffer = MAKE(clCreateBuffer, cl.context, 0, bytes, NULL);
    CHECK(clSetKernelArg(cl.kernel, 0, sizeof buffer, &buffer));
    return buffer;
}

static void upload(cl_mem buffer, const void *from, size_t bytes) {
    CHECK(clEnqueueWriteBuffer(cl.queue, buffer, CL_TRUE, 0, bytes, from, 0, NULL, NULL));
}

// Only a GPU with memory of its own gains by the fix.
static void pageable_transfers(bool fixed) {
    enum { BYTES = 24 * MIB };
    cl_mem frame = argument_of_size(BYTES);
    cl_mem pinned = fixed ? MAKE(clCreateBuffer, cl.context, CL_MEM_ALLOC_HOST_PTR, BYTES, NULL) : NULL;
    void *pixels = fixed ? MAKE(clEnqueueMapBuffer, cl.queue, pinned, CL_TRUE, CL_MAP_WRITE, 0, BYTES, 0, NULL, NULL) : malloc(BYTES);
    memset(pixels, 0, BYTES);
    for (int i = 0; i < 40; i++) {
        upload(frame, pixels, BYTES);
        spin(FLOATS, 0, 1, 1);
    }
    if (fixed) CHECK(clEnqueueUnmapMemObject(cl.queue, pinned, pixels, 0, NULL, NULL));
    if (fixed) CHECK(clReleaseMemObject(pinned));
    else free(pixels);
    CHECK(clReleaseMemObject(frame));
}

static void unused_transfers(bool fixed) {
    enum { BYTES = 16 * MIB };
    void *zeros = memset(malloc(BYTES), 0, BYTES);
    cl_mem forgotten = MAKE(clCreateBuffer, cl.context, 0, BYTES, NULL);
    for (int i = 0; i < 30; i++) {
        if (!fixed) upload(forgotten, zeros, BYTES);
        spin(FLOATS, 0, 20, 1);
    }
    CHECK(clReleaseMemObject(forgotten));
    free(zeros);
}

static void unused_allocations(bool fixed) {
    cl_mem spare = fixed ? NULL : MAKE(clCreateBuffer, cl.context, 0, 64 * MIB, NULL);
    spin(FLOATS, 0, 20, 1);
    if (spare) CHECK(clReleaseMemObject(spare));
}

// Both free everything in the end, so neither leaks.
static void memory_growth(bool fixed) {
    cl_mem results[64];
    for (size_t i = 0; i < COUNT(results); i++) {
        results[i] = argument_of_size(MIB);
        upload(results[i], host, sizeof host);
        spin(FLOATS, 0, 20, 1);
        if (fixed) CHECK(clReleaseMemObject(results[i]));
    }
    for (size_t i = 0; !fixed && i < COUNT(results); i++) CHECK(clReleaseMemObject(results[i]));
}

// A constant in the source makes every program new to every cache.
static void compilation(bool fixed) {
    long long start = now_ns();
    for (int i = 0; i < 4 || (!fixed && now_ns() - start < 1500000000); i++) {
        if (fixed) {
            spin(ITEMS, 0, i, 1);
            continue;
        }
        char source[200];
        snprintf(source, sizeof source, "kernel void add(global float *x) { x[get_global_id(0)] += %lld; }", now_ns());
        cl_program program = build(&cl, source);
        cl_kernel add = kernel_of(&cl, program, "add");
        launch_on(cl.queue, add, NULL, NULL);
        CHECK(clFinish(cl.queue));
        CHECK(clReleaseKernel(add));
        CHECK(clReleaseProgram(program));
    }
}

static void allocation_in_loop(bool fixed) {
    enum { BYTES = 36 * MIB };
    void *frame = memset(malloc(BYTES), 0, BYTES);
    cl_mem kept = fixed ? MAKE(clCreateBuffer, cl.context, 0, BYTES, NULL) : NULL;
    for (int i = 0; i < 25; i++) {
        cl_mem scratch = fixed ? kept : MAKE(clCreateBuffer, cl.context, CL_MEM_COPY_HOST_PTR, BYTES, frame);
        if (fixed) upload(kept, frame, BYTES);
        CHECK(clEnqueueReadBuffer(cl.queue, scratch, CL_TRUE, 0, sizeof host, host, 0, NULL, NULL));
        if (!fixed) CHECK(clReleaseMemObject(scratch));
    }
    if (kept) CHECK(clReleaseMemObject(kept));
    free(frame);
}

static void finish_after_every_launch(bool fixed) {
    for (int i = 0; i < 5000; i++) {
        spin(1024, 0, 1, 1);
        if (!fixed) CHECK(clFinish(cl.queue));
    }
}

static void repeated_build(bool fixed) {
    for (int i = 0; i < 6; i++) {
        if (!fixed) build_spin();
        spin(FLOATS, 0, 20, 1);
    }
}

static void poor_local_size(bool fixed) {
    for (int i = 0; i < 100; i++) spin(FLOATS, fixed ? 128 : 1, 20, 1);
}

static void too_few_work_items(bool fixed) {
    require(INFO(cl_uint, clGetDeviceInfo, cl.device, CL_DEVICE_MAX_COMPUTE_UNITS) > 1, "a second compute unit");
    for (int i = 0; i < 20; i++) spin(fixed ? FLOATS : 1, 0, 100, fixed ? 1 : FLOATS);
}

static void launch_bound(bool fixed) {
    enum { STEPS = 20000 };
    // PoCL compiles at the first launch, which would hide the cost of enqueueing the others.
    spin(256, 0, 1, 1);
    CHECK(clFinish(cl.queue));
    for (int i = 0; i < (fixed ? 1 : STEPS); i++) spin(256, 0, fixed ? STEPS : 1, 1);
}

static void failed_calls(bool fixed) {
    // The buffer is the first argument of three, and nobody looks at the result.
    clSetKernelArg(cl.kernel, fixed ? 0 : 3, sizeof cl.buffer, &cl.buffer);
    spin(FLOATS, 0, 20, 1);
}

// A little of what each rule looks for, where it does no harm. The slow one does thrice the work.
static void healthy(bool fixed) {
    cl_device_id other;
    clGetDeviceIDs(cl.platform, CL_DEVICE_TYPE_ACCELERATOR, 1, &other, NULL);
    spin(1, 1, 1, 1);
    for (int i = 0; i < 24; i++) {
        if (i % 8 == 0) CHECK(clReleaseMemObject(allocate()));
        spin(FLOATS, 0, fixed ? 60 : 180, 1);
        if (i % 2) CHECK(clEnqueueReadBuffer(cl.queue, cl.buffer, CL_TRUE, 0, sizeof *host, host, 0, NULL, NULL));
        else CHECK(clFinish(cl.queue));
    }
}

static const struct {
    const char *rule;
    void (*work)(bool fixed);
} PROGRAMS[] = {
    {"small-blocking-transfers", small_blocking_transfers},
    {"read-back-in-loop", read_back_in_loop},
    {"pageable-transfers", pageable_transfers},
    {"unused-transfers", unused_transfers},
    {"unused-allocations", unused_allocations},
    {"memory-growth", memory_growth},
    {"compilation", compilation},
    {"allocation-in-loop", allocation_in_loop},
    {"finish-after-every-launch", finish_after_every_launch},
    {"repeated-build", repeated_build},
    {"poor-local-size", poor_local_size},
    {"too-few-work-items", too_few_work_items},
    {"launch-bound", launch_bound},
    {"failed-calls", failed_calls},
    {"healthy", healthy},
};

int main(int argc, char **argv) {
    for (size_t i = 0; argc == 3 && i < COUNT(PROGRAMS); i++) {
        if (!is(argv[1], PROGRAMS[i].rule)) continue;
        cl = open_cl();
        CHECK(clReleaseMemObject(cl.buffer));
        cl.buffer = allocate();
        build_spin();
        long long start = now_ns();
        PROGRAMS[i].work(is(argv[2], "fixed"));
        CHECK(clFinish(cl.queue));
        fprintf(stderr, "work: %lld ns\n", now_ns() - start);
        close_cl(&cl);
        return 0;
    }
    fputs("usage: advice RULE slow|fixed\n", stderr);
    return 2;
}
