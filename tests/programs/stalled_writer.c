// Stops its parent, which must be `clprof run`, as a stalled disk would. Once its ring is full it makes
// a queue and a kernel, frees a buffer and changes its range. After the stall it launches 100 times.
#include "common.h"
#include <clprof.h>
#include <signal.h>

int main(void) {
    struct cl cl = open_cl();
    cl_mem freed = MAKE(clCreateBuffer, cl.context, 0, 64, NULL);
    clprofRangePush("before");
    CHECK(kill(getppid(), SIGSTOP));
    for (int i = 0; i < 100000; i++) clSetKernelArg(cl.kernel, 0, sizeof cl.buffer, &cl.buffer);
    clprofRangePop();
    clprofRangePush("after");
    cl_program program = build(&cl, "kernel void late(global int *x) {}");
    cl_kernel kernel = kernel_of(&cl, program, "late");
    cl_command_queue queue = new_queue(&cl, 0);
    CHECK(clReleaseMemObject(freed) || kill(getppid(), SIGCONT));
    wait_for_test("resumed");
    for (int i = 0; i < 100; i++) launch_on(queue, kernel, NULL, NULL);
    CHECK(clFinish(queue));
    clprofRangePop();
    CHECK(clReleaseCommandQueue(queue) || clReleaseKernel(kernel) || clReleaseProgram(program));
    close_cl(&cl);
}
