// endings HOW: 20 launches, a pause for the test, 5 more launches and 1,000 calls, and then an ending.
#include "common.h"
#include <signal.h>
#include <sys/resource.h>

static struct cl cl;
static const char *how;

static void last_work(void) {
    launch(&cl, 5);
    CHECK(clFinish(cl.queue));
    for (int i = 0; i < 1000; i++) CHECK(clFlush(cl.queue));
}

static void work_and_clean_up(void) {
    last_work();
    close_cl(&cl);
}

__attribute__((destructor)) static void destructor(void) {
    if (is(how, "destructor")) work_and_clean_up();
}

static void *exit_now(void *unused) { exit(4); }

static void *call_for_ever(void *unused) {
    cl_command_queue queue = new_queue(&cl, 0);
    for (cl_event event; clEnqueueMarkerWithWaitList(queue, 0, NULL, &event) == CL_SUCCESS;) {
        clWaitForEvents(1, &event);
        clReleaseEvent(event);
    }
    return NULL;
}

int main(int argc, char **argv) {
    how = argv[1];
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    // Exit handlers run in reverse, so this one follows the layer's and the driver's.
    if (is(how, "early_atexit")) atexit(work_and_clean_up);
    cl = open_cl();
    launch(&cl, 20);
    print_result(&cl);
    if (is(how, "late_atexit")) atexit(work_and_clean_up);
    wait_for_test("paused");
    if (strstr(how, "atexit") || is(how, "destructor")) return 0;

    last_work();
    if (is(how, "exit_from_thread")) pthread_join(start_thread(exit_now, NULL), NULL);
    if (is(how, "pthread_exit")) pthread_exit(NULL);
    if (is(how, "_exit")) _exit(5);
    if (is(how, "exec")) execlp("sh", "sh", "-c", "ls /proc/$$/fd; exit 6", NULL);
    if (is(how, "exec_self")) execl(argv[0], argv[0], "return", NULL);
    if (is(how, "abort")) abort();
    if (is(how, "sigsegv")) *(volatile int *)8 = 0;
    if (is(how, "sigterm")) kill(getpid(), SIGTERM), sleep(60);
    if (is(how, "sigkill")) kill(getpid(), SIGKILL);
    if (is(how, "busy_threads")) {
        for (int i = 0; i < 4; i++) start_thread(call_for_ever, NULL);
        usleep(20000);
        return 7;
    }
    close_cl(&cl);
    return 3;
}
