// gate ROUNDS: 40 launches of a kernel whose time is in proportion to ROUNDS. benches/gate.py runs it.
#include "../tests/programs/common.h"

static const char SOURCE[] = "kernel void spin(global int *x, int rounds) {"
                             "    float v = x[get_global_id(0)];"
                             "    for (int i = 0; i < rounds; i++) v = v * 1.0001f + 1;"
                             "    x[get_global_id(0)] = v > 0;"
                             "}";

int main(int argc, char **argv) {
    int rounds = atoi(argv[1]), zeros[ITEMS] = {0};
    struct cl cl;
    CHECK(clGetPlatformIDs(1, &cl.platform, NULL));
    CHECK(clGetDeviceIDs(cl.platform, CL_DEVICE_TYPE_ALL, 1, &cl.device, NULL));
    cl.context = MAKE(clCreateContext, NULL, 1, &cl.device, NULL, NULL);
    cl.queue = new_queue(&cl, 0);
    cl.buffer = MAKE(clCreateBuffer, cl.context, CL_MEM_COPY_HOST_PTR, sizeof zeros, zeros);
    cl.program = build(&cl, SOURCE);
    cl.kernel = kernel_of(&cl, cl.program, "spin");
    CHECK(clSetKernelArg(cl.kernel, 1, sizeof rounds, &rounds));
    for (int i = 0; i < 40; i++) {
        launch(&cl, 1);
        CHECK(clFinish(cl.queue));
    }
    close_cl(&cl);
}
