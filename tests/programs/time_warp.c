// Preloaded, it lets a program live through hours at once: a usleep of a second or more moves
// CLOCK_BOOTTIME on, which is the clock of both the layer and the mock driver.
#include "common.h"
#include <stdatomic.h>
#include <sys/syscall.h>

static atomic_long skipped_seconds;

int usleep(useconds_t microseconds) {
    skipped_seconds += microseconds / 1000000;
    return nanosleep(&(struct timespec){.tv_nsec = microseconds % 1000000 * 1000}, NULL);
}

int clock_gettime(clockid_t clock, struct timespec *time) {
    int status = syscall(SYS_clock_gettime, clock, time);
    if (clock == CLOCK_BOOTTIME) time->tv_sec += skipped_seconds;
    return status;
}
