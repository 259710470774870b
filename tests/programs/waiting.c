// waiting STYLE: 10 launches, learns in one way that they ended, and returns at once.
#include "common.h"
#include <stdatomic.h>

static atomic_bool called;
static void CL_CALLBACK on_complete(cl_event event, cl_int status, void *unused) { called = true; }

int main(int argc, char **argv) {
    const char *style = argv[1];
    struct cl cl = open_cl();
    cl_command_queue other = new_queue(&cl, 0);
    if (is(style, "poll_times")) cl.queue = new_queue(&cl, CL_QUEUE_PROFILING_ENABLE);
    cl_event last, next;
    cl_ulong end;
    int first;
    launch(&cl, 9);
    launch_on(cl.queue, cl.kernel, NULL, &last);
    CHECK(clFlush(cl.queue));

    if (is(style, "finish")) CHECK(clFinish(cl.queue));
    if (is(style, "wait")) CHECK(clWaitForEvents(1, &last));
    if (is(style, "blocking_read")) print_result(&cl);
    if (is(style, "blocking_map")) MAKE(clEnqueueMapBuffer, cl.queue, cl.buffer, CL_TRUE, CL_MAP_READ, 0, 4, 0, NULL, NULL);
    if (is(style, "poll_status"))
        while (status_of(last) > CL_COMPLETE) usleep(100);
    if (is(style, "poll_times"))
        while (clGetEventProfilingInfo(last, CL_PROFILING_COMMAND_END, sizeof end, &end, NULL)) usleep(100);
    if (is(style, "callback")) {
        CHECK(clSetEventCallback(last, CL_COMPLETE, on_complete, NULL));
        while (!called) usleep(100);
    }
    if (is(style, "marker")) {
        CHECK(clEnqueueMarker(cl.queue, &next));
        CHECK(clWaitForEvents(1, &next));
    }
    if (is(style, "other_queue")) CHECK(clEnqueueReadBuffer(other, cl.buffer, CL_TRUE, 0, sizeof first, &first, 1, &last, NULL));
    if (is(style, "released_queue")) {
        CHECK(clReleaseCommandQueue(cl.queue));
        CHECK(clWaitForEvents(1, &last));
    }
}
