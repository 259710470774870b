// fork CHILD: forks 12 children that `exit`, `_exit`, `exec` or `launch`, while another thread launches.
// With `first`, 3 children and the parent each open OpenCL after the fork, as real drivers demand.
#include "common.h"
#include <stdatomic.h>
#include <sys/wait.h>

static struct cl cl;
static atomic_bool stop;
static long launches;

static void *keep_launching(void *unused) {
    for (; !stop; launches += 10) {
        launch(&cl, 10);
        CHECK(clFinish(cl.queue));
    }
    return NULL;
}

static void use_own_objects(void) {
    struct cl own = open_cl();
    launch_on(own.queue, kernel_of(&own, build(&own, "kernel void child(global int *x) {}"), "child"), NULL, NULL);
    CHECK(clFinish(own.queue));
}

static void reap(pid_t child) {
    int status;
    waitpid(child, &status, 0);
    printf("child status %d\n", status);
}

int main(int argc, char **argv) {
    const char *how = argv[1];
    for (int i = 0; is(how, "first") && i < 3; i++) {
        pid_t child = fork();
        if (!child) return use_own_objects(), 0;
        fflush(stdout), reap(child), fflush(stdout);
    }
    cl = open_cl();
    launch(&cl, launches = 1);
    CHECK(clFinish(cl.queue));
    pthread_t launcher = start_thread(keep_launching, NULL);
    for (int i = 0; !is(how, "first") && i < 12; i++) {
        usleep(2000);
        pid_t child = fork();
        if (child) {
            reap(child);
            continue;
        }
        if (is(how, "launch")) use_own_objects();
        if (is(how, "exec")) execlp("true", "true", NULL);
        if (is(how, "_exit")) _exit(0);
        exit(0);
    }
    stop = true;
    pthread_join(launcher, NULL);
    fprintf(stderr, "launches=%ld\n", launches);
    close_cl(&cl);
}
