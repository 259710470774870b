// tree HOW [N]: processes that are hard for `clprof run` to follow. Each one launches "inc" once.
#include "common.h"
#include <sys/wait.h>

#define NOBODY 65534

static struct cl cl;

static void *work(void *unused) {
    launch(&cl, 1);
    CHECK(clFinish(cl.queue));
    return NULL;
}

static void *work_and_clean_up(void *unused) {
    work(NULL);
    close_cl(&cl);
    return NULL;
}

// All the children are alive at once.
static void live(int children) {
    int ready[2], go[2];
    char byte = 0;
    CHECK(pipe(ready) || pipe(go));
    for (int i = 0; i < children; i++) {
        if (fork() == 0) {
            close(go[1]);
            cl = open_cl();
            work(NULL);
            CHECK(write(ready[1], &byte, 1) != 1 || read(go[0], &byte, 1) != 0);
            close_cl(&cl);
            exit(0);
        }
        CHECK(read(ready[0], &byte, 1) != 1);
    }
    close(go[1]);
    while (wait(NULL) > 0) {}
}

// Each child ends by _exit, as a worker of Python's multiprocessing does. The children are left for
// `clprof run` to reap, because only Linux 6.15 tells it the status of one that this process reaps.
static void workers(int children, bool leak) {
    for (int i = 0; i < children; i++) {
        pid_t child = fork();
        if (child == 0) {
            cl = open_cl();
            if (leak) MAKE(clCreateBuffer, cl.context, 0, 1 << 20, NULL);
            work_and_clean_up(NULL);
            _exit(0);
        }
        siginfo_t ended;
        CHECK(waitid(P_PID, child, &ended, WEXITED | WNOWAIT));
    }
}

int main(int argc, char **argv) {
    const char *how = argv[1];
    int children = argc > 2 ? atoi(argv[2]) : 0;
    if (is(how, "live")) live(children);
    if (is(how, "clean_workers")) workers(children, false);
    if (is(how, "leaking_workers")) workers(children, true);
    if (is(how, "setuid_first")) {
        CHECK(setuid(NOBODY));
        clGetPlatformIDs(0, NULL, &(cl_uint){0});
    }
    // The new thread's records have nowhere to go, and the releases are among them.
    if (is(how, "setuid_later")) {
        cl = open_cl();
        CHECK(setuid(NOBODY));
        pthread_join(start_thread(work_and_clean_up, NULL), NULL);
    }
}
