// Uses every annotation. annotated.py and the Rust example do the same.
#include "common.h"
#include <clprof.h>

static void *stop(void *range) {
    clprofRangeStop(*(uint64_t *)range);
    return NULL;
}

int main(void) {
    clprofMark("before OpenCL");
    struct cl cl = open_cl();
    clprofNameObject(cl.queue, "compute");
    clprofNameObject(cl.buffer, "counts");
    uint64_t job = clprofRangeStart("job");
    clprofRangePush("outer");
    launch(&cl, 1);
    for (int step = 0; step < 3; step++) {
#ifdef __cplusplus
        clprof::Range range("step");
        launch(&cl, 2);
#else
        clprofRangePush("step");
        launch(&cl, 2);
        clprofRangePop();
#endif
    }
    clprofRangePop();
    pthread_t thread;
    pthread_create(&thread, NULL, stop, &job);
    pthread_join(thread, NULL);
    CHECK(clFinish(cl.queue));
    clprofPause();
    launch(&cl, 5);
    clprofResume();
    launch(&cl, 1);
    print_result(&cl);
    fprintf(stderr, "flushed=%d\n", clprofFlush());
    close_cl(&cl);
}
