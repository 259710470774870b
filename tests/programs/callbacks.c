// Calls OpenCL from inside callbacks of every kind, some of which run inside the call that sets them.
#include "common.h"
#include <stdatomic.h>

enum { CHAIN = 50 };
static struct cl cl;
static atomic_int links, others;

static void CL_CALLBACK on_built(cl_program program, void *unused) {
    INFO(cl_uint, clGetProgramInfo, program, CL_PROGRAM_NUM_DEVICES);
    others++;
}

static void CL_CALLBACK on_buffer_gone(cl_mem buffer, void *other_buffer) {
    CHECK(clReleaseMemObject(other_buffer));
    others++;
}

static void CL_CALLBACK on_complete(cl_event event, cl_int status, void *gate) {
    CHECK(status_of(event));
    CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
    links++;
}

static void CL_CALLBACK launch_another(cl_event event, cl_int status, void *unused) {
    launch(&cl, 1);
    CHECK(clReleaseEvent(event));
    others++;
}

int main(void) {
    cl = open_cl();
    const char *source = INC_SOURCE;
    cl_program program = MAKE(clCreateProgramWithSource, cl.context, 1, &source, NULL);
    CHECK(clBuildProgram(program, 0, NULL, NULL, on_built, NULL));

    cl_mem first = MAKE(clCreateBuffer, cl.context, 0, 64, NULL), second = MAKE(clCreateBuffer, cl.context, 0, 64, NULL);
    CHECK(clSetMemObjectDestructorCallback(first, on_buffer_gone, second));
    CHECK(clReleaseMemObject(first));

    cl_event ended;
    launch_on(cl.queue, cl.kernel, NULL, &ended);
    CHECK(clFinish(cl.queue));
    CHECK(clSetEventCallback(ended, CL_COMPLETE, launch_another, NULL));
    while (others < 3) usleep(100);

    // Each launch is let go by the callback of the one before, while the main thread is in clFinish.
    cl_event gates[CHAIN + 1], events[CHAIN];
    for (int i = 0; i <= CHAIN; i++) gates[i] = MAKE(clCreateUserEvent, cl.context);
    for (int i = 0; i < CHAIN; i++) {
        launch_on(cl.queue, cl.kernel, gates[i], &events[i]);
        CHECK(clSetEventCallback(events[i], CL_COMPLETE, on_complete, gates[i + 1]));
    }
    CHECK(clSetUserEventStatus(gates[0], CL_COMPLETE));
    CHECK(clFinish(cl.queue));
    while (links < CHAIN) usleep(100);
    print_result(&cl);
    for (int i = 0; i < CHAIN; i++) CHECK(clReleaseEvent(events[i]));
    for (int i = 0; i <= CHAIN; i++) CHECK(clReleaseEvent(gates[i]));
    CHECK(clReleaseProgram(program));
    close_cl(&cl);
}
