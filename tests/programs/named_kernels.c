// named_kernels NAME...: launches an empty kernel of each name, which on the mock scripts its fate.
#include "common.h"

int main(int argc, char **argv) {
    struct cl cl = open_cl();
    for (int i = 1; i < argc; i++) {
        char source[256];
        snprintf(source, sizeof source, "kernel void %s(global int *x) {}", argv[i]);
        cl_program program = build(&cl, source);
        cl_kernel kernel = kernel_of(&cl, program, argv[i]);
        launch_on(cl.queue, kernel, NULL, NULL);
        if (!is(argv[i], "hangs")) CHECK(clFinish(cl.queue));
        CHECK(clReleaseKernel(kernel) || clReleaseProgram(program));
    }
    close_cl(&cl);
}
