// Prints what a careless layer would disturb in its process: signal handlers and masks, errno, children.
#include "common.h"
#include <errno.h>
#include <signal.h>
#include <sys/wait.h>

int main(void) {
    struct cl cl = open_cl();
    launch(&cl, 3);
    print_result(&cl);

    sigset_t mask;
    pthread_sigmask(SIG_SETMASK, NULL, &mask);
    for (int signal = 1; signal < NSIG; signal++) {
        struct sigaction action;
        if (sigaction(signal, NULL, &action)) continue;
        const char *handler = action.sa_handler == SIG_DFL ? "default" : action.sa_handler == SIG_IGN ? "ignored" : "handled";
        printf("signal %d: %s, blocked %d\n", signal, handler, sigismember(&mask, signal));
    }

    // A thread of the layer that left it unblocked would take this signal, and die of it with everyone.
    sigemptyset(&mask);
    sigaddset(&mask, SIGUSR1);
    pthread_sigmask(SIG_BLOCK, &mask, NULL);
    kill(getpid(), SIGUSR1);
    usleep(50000);
    printf("took signal %d\n", sigwaitinfo(&mask, NULL));

    int changed = 0;
    for (int i = 0; i < 200000; i++) {
        errno = EDOM;
        CHECK(clSetKernelArg(cl.kernel, 0, sizeof cl.buffer, &cl.buffer));
        changed += errno != EDOM;
    }
    printf("errno changed %d times\n", changed);
    printf("children: %d\n", waitpid(-1, NULL, WNOHANG));
    close_cl(&cl);
}
