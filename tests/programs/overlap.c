// Lets go of long and short kernels at once on an out-of-order queue. Prints each one's duration, in order.
#include "common.h"

#define SPIN(name, turns) "kernel void " #name "(global volatile int *x) { for (int i = 0; i < " #turns "; i++) x[0]++; }\n"

int main(void) {
    struct cl cl = open_cl();
    cl_command_queue_properties flags = CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE | CL_QUEUE_PROFILING_ENABLE;
    cl_command_queue queue = clCreateCommandQueue(cl.context, cl.device, flags, NULL);
    require(queue, "out-of-order queues");
    cl_program program = build(&cl, SPIN(long_9ms, 900000) SPIN(short_2ms, 200000) SPIN(middle_5ms, 500000));
    const char *names[] = {"long_9ms", "short_2ms", "middle_5ms"};
    cl_event gate = MAKE(clCreateUserEvent, cl.context), events[12];
    for (size_t i = 0; i < COUNT(events); i++) {
        cl.buffer = MAKE(clCreateBuffer, cl.context, 0, sizeof(int), NULL);
        // The later ones follow a short one, so that they straddle the ends of the others.
        cl_event after = i < 6 ? gate : events[1];
        CHECK(clEnqueueTask(queue, kernel_of(&cl, program, names[i % 3]), 1, &after, &events[i]));
    }
    CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
    CHECK(clFinish(queue));
    for (size_t i = 0; i < COUNT(events); i++) print_duration(events[i]);
}
