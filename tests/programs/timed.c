// timed STEP...: launches of exact durations on the mock, for comparing runs. A step is one of the words in
// `main`, or `TAG:TIMES:NS[:EVERY:SLOW_NS[:ITEMS]]`. That launches the kernel "by_offset" of a program whose
// source holds TAG, and makes each EVERY-th launch take SLOW_NS. The tag "fails" gives a kernel that fails.
#include "common.h"
#include <clprof.h>
#include <signal.h>

static struct cl cl;

static void launch_tagged(const char *tag, long times, size_t ns, long every, size_t slow_ns, size_t items) {
    const char *name = is(tag, "fails") ? tag : "by_offset";
    char source[512];
    snprintf(source, sizeof source, "kernel void %s(global int *x) {\n%s;\n}", name, tag);
    cl_program program = build(&cl, source);
    cl_kernel kernel = kernel_of(&cl, program, name);
    for (long i = 1; i <= times; i++) {
        size_t duration = every && i % every == 0 ? slow_ns : ns;
        CHECK(clEnqueueNDRangeKernel(cl.queue, kernel, 1, &duration, &items, NULL, 0, NULL, NULL));
        if (i % 100 == 0 || i == times) clFinish(cl.queue);
    }
    CHECK(clReleaseKernel(kernel) || clReleaseProgram(program));
}

int main(int argc, char **argv) {
    cl = open_cl();
    cl_command_queue spare = NULL;
    for (int i = 1; i < argc; i++) {
        char word[128];
        long number = 1, ns = 0, every = 0, slow_ns = 0, items = ITEMS;
        sscanf(argv[i], "%127[^:]:%ld:%ld:%ld:%ld:%ld", word, &number, &ns, &every, &slow_ns, &items);
        if (is(word, "crash")) raise(SIGKILL);
        else if (is(word, "exit")) exit(number);
        else if (is(word, "refused")) clEnqueueTask(cl.queue, NULL, 0, NULL, NULL);
        else if (is(word, "sleep")) usleep(1000 * number);
        else if (is(word, "push")) clprofRangePush("step");
        else if (is(word, "pop")) clprofRangePop();
        else if (is(word, "read")) print_result(&cl);
        else if (is(word, "spare-queue")) spare = new_queue(&cl, 0);
        else launch_tagged(word, number, ns, every, slow_ns, items);
    }
    if (spare) CHECK(clReleaseCommandQueue(spare));
    close_cl(&cl);
}
