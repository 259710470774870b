// telemetry MILLISECONDS MIB [hold]: fills a buffer of MIB on the last device, and keeps that device
// busy for so long in the range "long", and once in the range "short". With "hold" it idles for a
// second first, and keeps its memory until standard input closes.
#include "common.h"
#include <clprof.h>

static const char *SOURCE =
    "kernel void burn_10ms(global float *x) {"
    "    float y = x[get_global_id(0)];"
    "    for (int i = 0; i < 20000; i++) y = fma(y, 0.999f, 0.5f);"
    "    x[get_global_id(0)] = y; }\n";

static void burn(cl_command_queue queue, cl_kernel kernel, size_t items, const char *range, long long ns) {
    long long start = now_ns();
    clprofRangePush(range);
    do {
        CHECK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, NULL, 0, NULL, NULL));
        CHECK(clFinish(queue));
    } while (now_ns() - start < ns);
    clprofRangePop();
    fprintf(stderr, "%s=%lld\n%s=%lld\n", range, start, range, now_ns());
}

int main(int argc, char **argv) {
    size_t bytes = atol(argv[2]) << 20;
    cl_platform_id platform;
    cl_device_id devices[16];
    cl_uint count;
    FILE *pid = fopen("pid", "w");
    fprintf(pid, "%d\n", getpid());
    fclose(pid);

    CHECK(clGetPlatformIDs(1, &platform, NULL));
    CHECK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, COUNT(devices), devices, &count));
    struct cl cl = {.device = devices[count - 1]};
    cl.context = MAKE(clCreateContext, NULL, 1, &cl.device, NULL, NULL);
    cl.queue = new_queue(&cl, 0);
    cl.buffer = MAKE(clCreateBuffer, cl.context, 0, bytes, NULL);
    cl.program = build(&cl, SOURCE);
    cl.kernel = kernel_of(&cl, cl.program, "burn_10ms");
    CHECK(clEnqueueFillBuffer(cl.queue, cl.buffer, "abc", 4, 0, bytes, 0, NULL, NULL));
    if (argc > 3) sleep(1);
    burn(cl.queue, cl.kernel, bytes / 256, "short", 300000000);
    burn(cl.queue, cl.kernel, bytes / 256, "long", atoll(argv[1]) * 1000000);
    if (argc > 3) wait_for_test("holding");
    close_cl(&cl);
    return 0;
}
