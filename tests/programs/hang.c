// Deadlocks: one thread in clFinish and one in clWaitForEvents, behind a user event that nobody sets.
#include "common.h"
#include <stdatomic.h>

static struct cl cl;
static cl_event last;
static atomic_int waiters;

static void *wait_for(void *event) {
    waiters++;
    CHECK(event ? clWaitForEvents(1, event) : clFinish(cl.queue));
    return NULL;
}

int main(void) {
    cl = open_cl();
    launch(&cl, 3);
    CHECK(clFinish(cl.queue));
    launch_on(cl.queue, cl.kernel, MAKE(clCreateUserEvent, cl.context), NULL);
    launch_on(cl.queue, cl.kernel, NULL, &last);
    start_thread(wait_for, &last);
    pthread_t finisher = start_thread(wait_for, NULL);
    while (waiters < 2) usleep(1000);
    usleep(200000);
    printf("%d hangs\n", getpid());
    pthread_join(finisher, NULL);
}
