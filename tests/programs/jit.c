// jit launches|binaries: makes PoCL compile outside a build, if its cache is empty. With "launches" a kernel
// gets two local sizes. With "binaries" the host asks for those of another program while a kernel runs.
#include "common.h"

static const char SHORT[] = "kernel void brief(global int *x) { for (int i = 0; i < 3000000; i++) x[0] = x[0] * x[1] + i; }";

static void launch_with_local_sizes(const struct cl *cl) {
    for (size_t items = ITEMS, local = 16; local <= 32; local *= 2)
        for (int i = 0; i < 3; i++)
            CHECK(clEnqueueNDRangeKernel(cl->queue, cl->kernel, 1, NULL, &items, &local, 0, NULL, NULL) || clFinish(cl->queue));
}

// The query has to begin before the kernel ends. A busy machine can prevent that, so there are three tries.
static void ask_for_binaries(const struct cl *cl) {
    cl_program own = build(cl, SHORT);
    cl_kernel kernel = kernel_of(cl, own, "brief");
    CHECK(clEnqueueTask(cl->queue, kernel, 0, NULL, NULL) || clFinish(cl->queue));
    for (int attempt = 0; attempt < 3; attempt++) {
        char source[128];
        snprintf(source, sizeof source, "kernel void other(global float *x) { x[0] = tan(sin(x[1]) + %d); }", attempt);
        cl_program other = build(cl, source);
        cl_event event;
        CHECK(clEnqueueTask(cl->queue, kernel, 0, NULL, &event) || clFlush(cl->queue));
        while (status_of(event) > CL_RUNNING) usleep(100);
        INFO(size_t, clGetProgramInfo, other, CL_PROGRAM_BINARY_SIZES);
        CHECK(clFinish(cl->queue));
        CHECK(clReleaseEvent(event) || clReleaseProgram(other));
    }
    CHECK(clReleaseKernel(kernel) || clReleaseProgram(own));
}

int main(int argc, char **argv) {
    struct cl cl = open_cl();
    if (is(argv[1], "launches")) launch_with_local_sizes(&cl);
    else ask_for_binaries(&cl);
    close_cl(&cl);
}
