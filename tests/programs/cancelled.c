// Threads are cancelled inside calls. Another makes many calls while its cancellation is pending.
#include "common.h"

static struct cl cl;

static void CL_CALLBACK cancel_now(cl_program program, void *unused) { pthread_testcancel(); }

static void *inside_a_call(void *program) {
    pthread_cancel(pthread_self());
    clBuildProgram(program, 0, NULL, "", cancel_now, NULL);
    return NULL;
}

// The driver stays locked after this.
static void *while_blocked(void *kernel) {
    for (int i = 0; i < 100; i++) launch_on(cl.queue, kernel, NULL, NULL);
    pthread_cancel(pthread_self());
    clFinish(cl.queue);
    return NULL;
}

static void *between_calls(void *done) {
    pthread_cancel(pthread_self());
    const char *source = "kernel void other() {}";
    cl_program program = MAKE(clCreateProgramWithSource, cl.context, 1, &source, NULL);
    for (int i = 0; i < 300000; i++) CHECK(clRetainProgram(program) || clReleaseProgram(program));
    CHECK(clReleaseProgram(program));
    *(bool *)done = clReleaseProgram(program) != CL_SUCCESS;
    pthread_testcancel();
    return NULL;
}

static bool is_cancelled(void *(*work)(void *), void *argument) {
    pthread_t thread;
    void *result;
    CHECK(pthread_create(&thread, NULL, work, argument) || pthread_join(thread, &result));
    return result == PTHREAD_CANCELED;
}

int main(void) {
    cl = open_cl();
    bool done = false;
    int between = is_cancelled(between_calls, &done);
    int inside = is_cancelled(inside_a_call, build(&cl, "kernel void idle() {}"));
    cl_kernel hangs = kernel_of(&cl, build(&cl, "kernel void hangs(global int *x) {}"), "hangs");
    printf("%d %d %d %d\n", between, done, inside, is_cancelled(while_blocked, hangs));
}
