// blocked error|never: 3 launches that end, and 2 behind a user event that is set to an error, or never.
#include "common.h"

int main(int argc, char **argv) {
    struct cl cl = open_cl();
    launch(&cl, 3);
    print_result(&cl);
    cl_event gate = MAKE(clCreateUserEvent, cl.context), first, second;
    launch_on(cl.queue, cl.kernel, gate, &first);
    launch_on(cl.queue, cl.kernel, first, &second);
    if (is(argv[1], "error")) {
        CHECK(clSetUserEventStatus(gate, CL_OUT_OF_RESOURCES));
        printf("wait %d\n", clWaitForEvents(1, &second));
        printf("failed %d %d\n", status_of(first) < 0, status_of(second) < 0);
    }
    puts("leaving");
}
