// advice RULE slow|fixed: a program for each rule of the advice, and its fixed twin.
// Prints on stderr how many nanoseconds the work took, without the set-up.
#include "common.h"

enum { FLOATS = 1 << 16 };

static const char *SOURCE = "kernel void spin(global float *x, int rounds, int each) {\n"
                            "    for (int k = 0; k < each; k++) {\n"
                            "        size_t i = get_global_id(0) * each + k;\n"
                            "        float v = x[i];\n"
                            "        for (int r = 0; r < rounds; r++) v = v * 0.5f + 1.0f;\n"
                            "        x[i] = v;\n"
                            "    }\n"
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

static void allocation_in_loop(bool fixed) {
    for (int i = 0; i < 400; i++) {
        cl_mem scratch = fixed ? cl.buffer : allocate();
        CHECK(clEnqueueReadBuffer(cl.queue, scratch, CL_TRUE, 0, sizeof host, host, 0, NULL, NULL));
        if (!fixed) CHECK(clReleaseMemObject(scratch));
    }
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
