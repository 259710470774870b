// Prints reference counts and the moments of destruction, which an event held by a layer would change.
#include "common.h"

static void CL_CALLBACK on_buffer_gone(cl_mem buffer, void *unused) { puts("buffer gone"); }
static void CL_CALLBACK on_context_gone(cl_context context, void *unused) { puts("context gone"); }

int main(void) {
    struct cl cl = open_cl();
    CHECK(clSetMemObjectDestructorCallback(cl.buffer, on_buffer_gone, NULL));
    CHECK(clSetContextDestructorCallback(cl.context, on_context_gone, NULL));
    cl_event gate = MAKE(clCreateUserEvent, cl.context), event;
    launch_on(cl.queue, cl.kernel, gate, &event);
    for (int step = 0; step < 3; step++) {
        printf("references: event %u, user event %u, queue %u, context %u, kernel %u\n",
               INFO(cl_uint, clGetEventInfo, event, CL_EVENT_REFERENCE_COUNT),
               INFO(cl_uint, clGetEventInfo, gate, CL_EVENT_REFERENCE_COUNT),
               INFO(cl_uint, clGetCommandQueueInfo, cl.queue, CL_QUEUE_REFERENCE_COUNT),
               INFO(cl_uint, clGetContextInfo, cl.context, CL_CONTEXT_REFERENCE_COUNT),
               INFO(cl_uint, clGetKernelInfo, cl.kernel, CL_KERNEL_REFERENCE_COUNT));
        if (step == 0) CHECK(clRetainEvent(event));
        if (step == 1) CHECK(clSetUserEventStatus(gate, CL_COMPLETE) || clFinish(cl.queue));
    }
    // These end unseen: nothing waits for them.
    launch(&cl, 3);
    usleep(2000);
    CHECK(clReleaseEvent(event) || clReleaseEvent(event) || clReleaseEvent(gate));
    close_cl(&cl);
    puts("released everything");
}
