// ownership THREADS ROUNDS: each thread launches on a queue of its own. It asks for no event, releases
// it at once, or keeps it; the main thread waits for those that were kept, after their threads are gone.
#include "common.h"

static struct cl cl;
static long rounds;

static void *work(void *kept_events) {
    cl_event *kept = kept_events, event;
    struct cl own = cl;
    own.queue = new_queue(&cl, 0);
    own.buffer = MAKE(clCreateBuffer, cl.context, 0, ITEMS * sizeof(int), NULL);
    own.kernel = kernel_of(&own, cl.program, "inc");
    for (long i = 0; i < rounds; i++) {
        launch(&own, 1);
        launch_on(own.queue, own.kernel, NULL, &event);
        CHECK(clReleaseEvent(event));
        launch_on(own.queue, own.kernel, i ? kept[i - 1] : NULL, &kept[i]);
        CHECK(clRetainEvent(kept[i]));
        CHECK(clReleaseEvent(kept[i]));
    }
    CHECK(clFlush(own.queue));
    CHECK(clWaitForEvents(1, &kept[rounds - 1]));
    CHECK(clReleaseKernel(own.kernel));
    CHECK(clReleaseMemObject(own.buffer));
    CHECK(clReleaseCommandQueue(own.queue));
    return NULL;
}

int main(int argc, char **argv) {
    int count = atoi(argv[1]);
    rounds = atol(argv[2]);
    cl = open_cl();
    pthread_t threads[count];
    cl_event *kept = calloc(count * rounds, sizeof *kept);
    for (int i = 0; i < count; i++) threads[i] = start_thread(work, kept + i * rounds);
    for (int i = 0; i < count; i++) pthread_join(threads[i], NULL);
    long complete = 0;
    for (long i = 0; i < count * rounds; i++) {
        CHECK(clWaitForEvents(1, &kept[i]));
        complete += status_of(kept[i]) == CL_COMPLETE;
        CHECK(clReleaseEvent(kept[i]));
    }
    printf("%ld complete\n", complete);
    free(kept);
    close_cl(&cl);
}
