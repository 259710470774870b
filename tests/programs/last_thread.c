// last_thread WORKERS: a forked child calls OpenCL and ends its main thread. Without workers it then exits
// with 0; a worker goes on for a second and exits with 7. Prints how the child ended.
#include "common.h"
#include <sys/wait.h>

static void *work(void *unused) {
    usleep(1200000);
    exit(7);
}

static pthread_t main_thread;

static void say_who_exits(void) { printf("the main thread exits: %d\n", pthread_equal(pthread_self(), main_thread) != 0); }

int main(int argc, char **argv) {
    struct cl cl = open_cl();
    if (fork() == 0) {
        main_thread = pthread_self();
        atexit(say_who_exits);
        launch(&cl, 1);
        print_result(&cl);
        if (atoi(argv[1])) start_thread(work, NULL);
        pthread_exit(NULL);
    }
    int status;
    wait(&status);
    printf("status %d\n", status);
}
