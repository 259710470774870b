// Launches three kernels, and has a race and a leak of its own for a sanitizer to find.
#include "common.h"

static volatile int shared;

static void *race_and_leak(void *unused) {
    void *volatile lost = malloc(4321);
    shared++;
    lost = NULL;
    return lost;
}

int main(void) {
    struct cl cl = open_cl();
    launch(&cl, 3);
    print_result(&cl);
    pthread_t other = start_thread(race_and_leak, NULL);
    usleep(50000);
    shared++;
    pthread_join(other, NULL);
    close_cl(&cl);
}
