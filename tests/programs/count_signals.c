// count_signals [own_group]: prints each signal that it gets, and ends at the second SIGALRM.
#include "common.h"
#include <signal.h>

int main(int argc, char **argv) {
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    if (argc > 1) setpgid(0, 0);
    struct cl cl = open_cl();
    puts("ready");
    // The time limit ends a program that has left the test's process group, should the test fail.
    for (int alarms = 0; alarms < 2;) {
        int signal = sigtimedwait(&all, NULL, &(struct timespec){60});
        if (signal < 0) return 1;
        if (signal == SIGALRM) printf("alarm %d\n", ++alarms);
        else printf("signal %d\n", signal);
    }
    close_cl(&cl);
}
