// One-item kernels that keep a CPU device busy for a while: `spin`, and `spin_more` for twice as long.
//
//   alone     `spin` four times, waiting for each, while a thread of the program spins too
//   chained   `spin` and `spin_more` in turn, four times; the last three back to back, for which
//             it prints the process's CPU time to stderr
//   shapes    `spin` on one item and on two in turn, twice over
//   overlap   `spin` and `spin_more` on two queues: in turn, then at once
//   gated     `spin` three times behind a user event
//   brief     `inc`, which takes next to no time
#include "common.h"

static const char *SOURCE =
    "void work(global int *x, int n) { uint y = *x; while (n--) y = y * y + 3; *x = y; }\n"
    "kernel void spin(global int *x) { work(x + get_global_id(0), 30000000); }\n"
    "kernel void spin_more(global int *x) { work(x + 9, 60000000); }\n";

static void run(cl_command_queue queue, cl_kernel kernel, size_t items, cl_event after) {
    CHECK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, NULL, after ? 1 : 0, after ? &after : NULL, NULL));
}

static void *keep_busy(void *stop) {
    while (!__atomic_load_n((bool *)stop, __ATOMIC_RELAXED)) {}
    return NULL;
}

int main(int argc, char **argv) {
    struct cl cl = open_cl();
    const char *mode = argc > 1 ? argv[1] : "alone";
    cl_program program = build(&cl, SOURCE);
    cl_kernel spin = kernel_of(&cl, program, "spin"), more = kernel_of(&cl, program, "spin_more");

    if (is(mode, "alone")) {
        pthread_t thread;
        bool stop = false;
        pthread_create(&thread, NULL, keep_busy, &stop);
        for (int i = 0; i < 4; i++) {
            run(cl.queue, spin, 1, NULL);
            CHECK(clFinish(cl.queue));
        }
        __atomic_store_n(&stop, true, __ATOMIC_RELAXED);
        pthread_join(thread, NULL);
    } else if (is(mode, "chained")) {
        clock_t compiled = 0;
        for (int i = 0; i < 8; i++) {
            run(cl.queue, i % 2 ? more : spin, 1, NULL);
            if (i == 1 || i == 7) CHECK(clFinish(cl.queue));
            if (i == 1) compiled = clock();
        }
        fprintf(stderr, "cpu_us=%ld\n", (long)(clock() - compiled));
    } else if (is(mode, "shapes")) {
        for (int i = 0; i < 4; i++) run(cl.queue, spin, 1 + i % 2, NULL);
    } else if (is(mode, "overlap")) {
        // A buffer of its own keeps the driver from ordering the two.
        cl_command_queue other = new_queue(&cl, 0);
        cl_mem own = MAKE(clCreateBuffer, cl.context, 0, 64, NULL);
        cl_event gate = MAKE(clCreateUserEvent, cl.context);
        CHECK(clSetKernelArg(more, 0, sizeof own, &own));
        run(other, more, 1, NULL);
        CHECK(clFinish(other));
        run(cl.queue, spin, 1, NULL);
        CHECK(clFinish(cl.queue));
        run(other, more, 1, gate);
        run(cl.queue, spin, 1, gate);
        CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
        CHECK(clFinish(other));
    } else if (is(mode, "gated")) {
        cl_event gate = MAKE(clCreateUserEvent, cl.context);
        for (int i = 0; i < 3; i++) run(cl.queue, spin, 1, gate);
        CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
    } else {
        launch(&cl, 5);
    }
    CHECK(clFinish(cl.queue));
    print_result(&cl);
    return 0;
}
