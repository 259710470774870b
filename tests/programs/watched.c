// Runs until it reads the line "exit" or the end of its input, and answers any other line.
// Each round has one long launch, five short ones with a hostile label, an upload and a small leak.
#include "common.h"
#include <clprof.h>
#include <stdatomic.h>

static atomic_bool is_over;

static void *answer(void *unused) {
    for (char line[256]; fgets(line, sizeof line, stdin) && !is(line, "exit\n");) {
        printf("got %s", line);
    }
    is_over = true;
    return unused;
}

int main(void) {
    static char data[1 << 20];
    struct cl cl = open_cl();
    cl_program program = build(&cl, "kernel void long_20ms(global int *x) {}\nkernel void short_1ms(global int *x) {}\n");
    cl_kernel slow = kernel_of(&cl, program, "long_20ms"), quick = kernel_of(&cl, program, "short_1ms");
    cl_mem big = MAKE(clCreateBuffer, cl.context, 0, sizeof data, NULL);
    clprofNameObject(quick, "\033]0;evil\007");
    printf("pid %d, terminals %d%d%d\n", getpid(), isatty(0), isatty(1), isatty(2));
    pthread_t reader = start_thread(answer, NULL);
    for (int round = 1; !is_over; round++) {
        CHECK(clEnqueueWriteBuffer(cl.queue, big, CL_FALSE, 0, sizeof data, data, 0, NULL, NULL));
        launch_on(cl.queue, slow, NULL, NULL);
        for (int i = 0; i < 5; i++) launch_on(cl.queue, quick, NULL, NULL);
        MAKE(clCreateBuffer, cl.context, 0, 1024, NULL);
        // Each line is written in two parts, with time for the view to come between them.
        if (round % 4 == 0) printf("line %d", round / 4), fflush(stdout);
        CHECK(clFinish(cl.queue));
        usleep(25000);
        if (round % 4 == 0) puts(" whole");
    }
    pthread_join(reader, NULL);
    puts("goodbye");
    return 3;
}
