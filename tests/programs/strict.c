// strict traps|small_stack: works with floating-point exceptions fatal, or on a thread with a small stack.
#include "common.h"
#include <fenv.h>

static void *work(void *unused) {
    struct cl cl = open_cl();
    cl_program program = build(&cl, "kernel void take(global int *x, int n, long m) {}");
    cl_kernel kernel = kernel_of(&cl, program, "take");
    feclearexcept(FE_ALL_EXCEPT);
    // Read as floating point, these are signalling NaNs, quiet NaNs and subnormal numbers.
    const cl_int narrow[] = {-5000000, -1, 1};
    const cl_long wide[] = {-3000000000000000, -1, 1};
    for (int i = 0; i < 3; i++) {
        CHECK(clSetKernelArg(kernel, 1, 4, &narrow[i]) || clSetKernelArg(kernel, 2, 8, &wide[i]));
        launch_on(cl.queue, kernel, NULL, NULL);
    }
    CHECK(clFinish(cl.queue));
    printf("raised %d\n", fetestexcept(FE_ALL_EXCEPT & ~FE_INEXACT));
    CHECK(clReleaseKernel(kernel) || clReleaseProgram(program));
    close_cl(&cl);
    return unused;
}

int main(int argc, char **argv) {
    if (is(argv[1], "traps")) {
        feenableexcept(FE_ALL_EXCEPT & ~FE_INEXACT);
        work(NULL);
    } else {
        pthread_attr_t small;
        pthread_t thread;
        pthread_attr_init(&small);
        pthread_attr_setstacksize(&small, 32 << 10);
        CHECK(pthread_create(&thread, &small, work, NULL) || pthread_join(thread, NULL));
    }
}
