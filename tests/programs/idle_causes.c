// For the mock with two devices: each is left idle for a known reason, and the wait lists form a
// diamond.
#include "common.h"

int main(void) {
    struct cl cl = open_cl();
    cl_device_id devices[2];
    CHECK(clGetDeviceIDs(cl.platform, CL_DEVICE_TYPE_ALL, 2, devices, NULL));
    close_cl(&cl);
    cl.context = MAKE(clCreateContext, NULL, 2, devices, NULL, NULL);
    cl.buffer = MAKE(clCreateBuffer, cl.context, 0, 1 << 20, NULL);
    cl.queue = new_queue(&cl, 0);
    cl_command_queue other = MAKE(clCreateCommandQueue, cl.context, devices[1], 0);
    cl.program = build(&cl, "kernel void fork_20ms(global int *x) {} kernel void short_1ms(global int *x) {}"
                            "kernel void long_5ms(global int *x) {} kernel void join_2ms(global int *x) {}");

    static char host[1 << 20];
    CHECK(clEnqueueWriteBuffer(cl.queue, cl.buffer, CL_TRUE, 0, sizeof host, host, 0, NULL, NULL));
    usleep(30000);
    cl_event gate = MAKE(clCreateUserEvent, cl.context), forked, longer;
    launch_on(cl.queue, kernel_of(&cl, cl.program, "fork_20ms"), gate, &forked);
    launch_on(cl.queue, kernel_of(&cl, cl.program, "short_1ms"), NULL, NULL);
    launch_on(other, kernel_of(&cl, cl.program, "long_5ms"), forked, &longer);
    launch_on(cl.queue, kernel_of(&cl, cl.program, "join_2ms"), longer, NULL);
    usleep(40000);
    CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
    CHECK(clFinish(cl.queue));
}
