// report_sample: a little of everything that a report shows, with sizes known to the byte. It
// peaks at 7 MiB + 1 KiB, and leaks one buffer of 4 MiB from an inlined function.
#include "common.h"

#define MIB ((size_t)1 << 20)

static const char *source =
    "// </pre><img src=x><script>alert(1)</script>\n"
    "kernel void short_20us(global int *x) { x[0] = 1; }\n"
    "kernel void long_250us(global int *x) { x[0] = 2; }";

static inline __attribute__((always_inline)) cl_mem make_table(const struct cl *cl) {
    return MAKE(clCreateBuffer, cl->context, 0, 4 * MIB, NULL);  // The leak.
}

int main(void) {
    struct cl cl = open_cl();
    cl_program program = build(&cl, source);
    cl_kernel kernels[] = {kernel_of(&cl, program, "short_20us"), kernel_of(&cl, program, "long_250us")};
    make_table(&cl);
    void *shared[] = {clSVMAlloc(cl.context, 0, MIB, 0), clSVMAlloc(cl.context, 0, 2 * MIB, 0)};
    for (int round = 0; round < 12; round++) launch_on(cl.queue, kernels[round % 3 == 0], NULL, NULL);
    print_result(&cl);
    for (size_t i = 0; i < COUNT(kernels); i++) {
        clSVMFree(cl.context, shared[i]);
        CHECK(clReleaseKernel(kernels[i]));
    }
    CHECK(clReleaseProgram(program));
    close_cl(&cl);
}
