// sites costs|host|confined|hang|recursion N|libraries FILE...: makes its calls from lines that the tests find by their
// comments, `// <name>`.
#include "common.h"
#include <dlfcn.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#define APART __attribute__((noinline))

static struct cl cl;
static const size_t items = ITEMS;
static volatile long sink;

APART static void launch_slow(cl_kernel kernel) {
    CHECK(clEnqueueNDRangeKernel(cl.queue, kernel, 1, NULL, &items, NULL, 0, NULL, NULL));  // <slow>
}

APART static void costs(void) {
    enum { ROUNDS = 60 };
    cl_program program = build(&cl, "kernel void slow_100us(global int *x) {} kernel void quick_30us(global int *x) {}");
    cl_kernel slow = kernel_of(&cl, program, "slow_100us"), quick = kernel_of(&cl, program, "quick_30us");
    cl_mem history[ROUNDS];
    for (int round = 0, value; round < ROUNDS; round++) {
        launch_slow(slow);  // <calls slow>
        CHECK(clEnqueueNDRangeKernel(cl.queue, quick, 1, NULL, &items, NULL, 0, NULL, NULL));  // <quick>
        CHECK(clEnqueueReadBuffer(cl.queue, cl.buffer, CL_TRUE, 0, 4, &value, 0, NULL, NULL));  // <read>
        CHECK(clReleaseMemObject(MAKE(clCreateBuffer, cl.context, 0, 4096, NULL)));  // <scratch>
        history[round] = MAKE(clCreateBuffer, cl.context, 0, 1 << 20, NULL);  // <history>
    }
    CHECK(clFinish(cl.queue));  // <finish>
    clCreateKernel(program, "absent", NULL);  // <failure>
    for (int round = 0; round < ROUNDS; round++) CHECK(clReleaseMemObject(history[round]));
    CHECK(clReleaseKernel(slow) || clReleaseKernel(quick) || clReleaseProgram(program));
}

static long long cpu_ns(void) {
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return used.tv_sec * 1000000000LL + used.tv_nsec;
}

APART static void compute(long long ns) {
    for (long long until = cpu_ns() + ns; cpu_ns() < until;)
        for (int i = 0; i < 100000; i++) sink += i;  // <compute>
}

// Gives 1 if the sleep was interrupted.
APART static int rest(long ns) {
    int status = nanosleep(&(struct timespec){0, ns}, NULL);  // <rest>
    return status != 0 && errno == EINTR;
}

// Sleeps and computes while the device is idle, and sleeps again while a kernel runs.
APART static void host(void) {
    cl_program program = build(&cl, "kernel void long_900ms(global int *x) {}");
    cl_kernel kernel = kernel_of(&cl, program, "long_900ms");
    launch(&cl, 1);
    CHECK(clFinish(cl.queue));
    int interrupted = rest(300000000);  // <calls rest>
    compute(300000000);
    launch_on(cl.queue, kernel, NULL, NULL);
    CHECK(clFlush(cl.queue));
    usleep(200000);  // <overlapped>
    CHECK(clFinish(cl.queue));
    printf("interrupted %d\n", interrupted);
    CHECK(clReleaseKernel(kernel) || clReleaseProgram(program));
}

// Refuses perf events to this process, as a container does.
static void confine(void) {
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_perf_event_open, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {COUNT(steps), steps};
    require(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) && !prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter), "seccomp");
}

APART static void hang(void) {
    cl_event never = MAKE(clCreateUserEvent, cl.context);
    CHECK(clEnqueueNDRangeKernel(cl.queue, cl.kernel, 1, NULL, &items, NULL, 1, &never, NULL));  // <stuck>
    alarm(1);
    CHECK(clFinish(cl.queue));  // <hang>
}

// Each `path` below `1 << depth` has a stack of its own.
APART static void descend(long path, int depth) {
    if (depth == 0) {
        CHECK(clReleaseMemObject(MAKE(clCreateBuffer, cl.context, 0, 16, NULL)));  // <deep buffer>
        CHECK(clEnqueueNDRangeKernel(cl.queue, cl.kernel, 1, NULL, &items, NULL, 0, NULL, NULL));  // <deep launch>
    } else if (path & 1) {
        descend(path >> 1, depth - 1);
        sink += 1;
    } else {
        descend(path >> 1, depth - 1);
        sink ^= 2;
    }
}

// Each library is unloaded before the next is loaded, which then mostly gets its addresses.
APART static void libraries(char **paths) {
    for (size_t bytes = 1000; *paths; paths++, bytes += 1000) {
        void *library = dlopen(*paths, RTLD_NOW);
        void (*leak)(cl_context, size_t) = dlsym(library, "exported");
        leak(cl.context, bytes);  // <library>
        dlclose(library);
    }
}

int main(int argc, char **argv) {
    if (is(argv[1], "confined")) confine();
    cl = open_cl();
    if (is(argv[1], "costs")) costs();
    if (is(argv[1], "host") || is(argv[1], "confined")) host();
    if (is(argv[1], "hang")) hang();
    if (is(argv[1], "libraries")) libraries(argv + 2);
    for (long path = 0; is(argv[1], "recursion") && path < atol(argv[2]); path++) {
        descend(path, 24);
        if (path % 1000 == 999) CHECK(clFinish(cl.queue));
    }
    CHECK(clFinish(cl.queue));
    close_cl(&cl);
}
