// Launches "inc" once, and prints how long the driver says that it took.
#include "common.h"

int main(void) {
    struct cl cl = open_cl();
    cl_command_queue queue = new_queue(&cl, CL_QUEUE_PROFILING_ENABLE);
    cl_event event;
    launch_on(queue, cl.kernel, NULL, &event);
    CHECK(clFinish(queue));
    print_duration(event);
    CHECK(clReleaseEvent(event));
    CHECK(clReleaseCommandQueue(queue));
    close_cl(&cl);
}
