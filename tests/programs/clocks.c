// clocks ROUNDS PAUSE_US: on each device in turn, 3 launches and a clFinish, with a pause between rounds.
// Prints the duration of each launch, in order.
#include "common.h"

int main(int argc, char **argv) {
    struct cl first = open_cl(), devices[4];
    cl_device_id ids[COUNT(devices)];
    cl_uint count;
    CHECK(clGetDeviceIDs(first.platform, CL_DEVICE_TYPE_ALL, COUNT(ids), ids, &count));
    if (count > COUNT(ids)) count = COUNT(ids);
    for (cl_uint i = 0; i < count; i++) {
        struct cl *cl = &devices[i];
        cl->device = ids[i];
        cl->context = MAKE(clCreateContext, NULL, 1, &cl->device, NULL, NULL);
        cl->queue = new_queue(cl, CL_QUEUE_PROFILING_ENABLE);
        cl->buffer = MAKE(clCreateBuffer, cl->context, 0, ITEMS * sizeof(int), NULL);
        cl->kernel = kernel_of(cl, cl->program = build(cl, INC_SOURCE), "inc");
    }
    for (int round = 0; round < atoi(argv[1]); round++) {
        struct cl *cl = &devices[round % count];
        cl_event events[3];
        for (int i = 0; i < 3; i++) launch_on(cl->queue, cl->kernel, NULL, &events[i]);
        CHECK(clFinish(cl->queue));
        for (int i = 0; i < 3; i++) print_duration(events[i]), clReleaseEvent(events[i]);
        usleep(atoi(argv[2]));
    }
}
