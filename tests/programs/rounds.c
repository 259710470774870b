// rounds N [blocked]: N rounds of allocate, launch and release, perhaps with another queue blocked throughout.
// Prints its peak memory and its thread's CPU time after each tenth.
#include "common.h"

static void print_usage(void) {
    char line[256];
    long peak;
    FILE *status = fopen("/proc/self/status", "r");
    while (fgets(line, sizeof line, status))
        if (sscanf(line, "VmHWM: %ld", &peak) == 1) fprintf(stderr, "peak_kib=%ld\n", peak);
    fclose(status);
    struct timespec cpu;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &cpu);
    fprintf(stderr, "cpu_us=%ld\n", cpu.tv_sec * 1000000 + cpu.tv_nsec / 1000);
}

int main(int argc, char **argv) {
    long rounds = atol(argv[1]);
    struct cl cl = open_cl();
    cl_command_queue blocked = new_queue(&cl, 0);
    cl_event gate = MAKE(clCreateUserEvent, cl.context), event;
    for (int i = 0; argc > 2 && i < 100; i++) CHECK(clEnqueueMarkerWithWaitList(blocked, 1, &gate, NULL));
    for (long i = 1; i <= rounds; i++) {
        cl_mem buffer = MAKE(clCreateBuffer, cl.context, 0, ITEMS * sizeof(int), NULL);
        CHECK(clSetKernelArg(cl.kernel, 0, sizeof buffer, &buffer));
        launch_on(cl.queue, cl.kernel, NULL, i % 2 ? &event : NULL);
        if (i % 2) CHECK(clReleaseEvent(event));
        CHECK(clReleaseMemObject(buffer));
        if (i % 200 == 0) CHECK(clFinish(cl.queue));
        if (i % (rounds / 10) == 0) print_usage();
    }
    CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
    CHECK(clFinish(blocked));
    CHECK(clReleaseEvent(gate));
    CHECK(clReleaseCommandQueue(blocked));
    close_cl(&cl);
}
