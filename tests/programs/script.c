// script STEP...: takes the steps in turn. A step is one of the words in `main`, some with `:NUMBER`, or
// else `KERNEL:TIMES[:ITEMS]`, which launches an empty kernel of that name.
#include "common.h"
#include <clprof.h>
#include <signal.h>

static struct cl cl;

static cl_kernel kernel_named(const char *name) {
    char source[256];
    snprintf(source, sizeof source, "kernel void %s(global int *x) {}", name);
    cl_program program = build(&cl, source);
    cl_kernel kernel = kernel_of(&cl, program, name);
    CHECK(clReleaseProgram(program));
    return kernel;
}

static void launch_named(const char *name, long times, size_t items) {
    cl_kernel kernel = kernel_named(name);
    for (long i = 1; i <= times; i++) {
        CHECK(clEnqueueNDRangeKernel(cl.queue, kernel, 1, NULL, &items, NULL, 0, NULL, NULL));
        if (i % 100 == 0 || i == times) CHECK(clFinish(cl.queue));
    }
    CHECK(clReleaseKernel(kernel));
}

// Launches "inc", each time after the launch before, in a range and beside a short-lived buffer.
static void chain(long times) {
    cl_event last = NULL, next;
    for (long i = 1; i <= times; i++, last = next) {
        clprofRangePush("link");
        cl_mem scratch = MAKE(clCreateBuffer, cl.context, 0, 64, NULL);
        launch_on(cl.queue, cl.kernel, last, &next);
        CHECK((last && clReleaseEvent(last)) || clReleaseMemObject(scratch));
        clprofRangePop();
        if (i % 100 == 0 || i == times) CHECK(clFinish(cl.queue));
    }
    CHECK(clReleaseEvent(last));
}

// Launches "inc" about once a millisecond.
static void tick(long milliseconds) {
    for (long long end = now_ns() + milliseconds * 1000000; now_ns() < end; usleep(1000)) {
        launch(&cl, 1);
        CHECK(clFinish(cl.queue));
    }
}

// On the mock, every fourth launch takes 25 us and the others 5 us.
static void uneven(long times) {
    cl_kernel kernel = kernel_named("by_offset");
    for (long i = 0; i < times; i++) {
        size_t ns = i % 4 ? 5000 : 25000;
        CHECK(clEnqueueNDRangeKernel(cl.queue, kernel, 1, &ns, &(size_t){ITEMS}, NULL, 0, NULL, NULL));
    }
    CHECK(clFinish(cl.queue) || clReleaseKernel(kernel));
}

int main(int argc, char **argv) {
    fprintf(stderr, "began=%lld\n", now_ns());
    cl = open_cl();
    for (int i = 1; i < argc; i++) {
        char word[128];
        long number = 1, items = ITEMS;
        sscanf(argv[i], "%127[^:]:%ld:%ld", word, &number, &items);
        if (is(word, "pause")) clprofPause();
        else if (is(word, "resume")) clprofResume();
        else if (is(word, "raise")) raise(SIGUSR2);
        else if (is(word, "wait")) wait_for_test("waiting");
        else if (is(word, "mark")) clprofMark("mark");
        else if (is(word, "name")) clprofNameObject(cl.queue, "main queue");
        else if (is(word, "push")) clprofRangePush("outer");
        else if (is(word, "pop")) clprofRangePop();
        else if (is(word, "read")) print_result(&cl);
        else if (is(word, "marker")) CHECK(clEnqueueMarkerWithWaitList(cl.queue, 0, NULL, NULL) || clFinish(cl.queue));
        else if (is(word, "leak")) MAKE(clCreateBuffer, cl.context, 0, number, NULL);
        else if (is(word, "chain")) chain(number);
        else if (is(word, "tick")) tick(number);
        else if (is(word, "uneven")) uneven(number);
        else launch_named(word, number, items);
    }
    close_cl(&cl);
}
