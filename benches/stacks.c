// stacks launches N | host N | distinct N: the loops of stacks.py, for the mock driver. Each prints its nanoseconds
// of wall time per round, but `host` the percentage of its CPU time that went to interruptions and other threads.
#include "../tests/programs/common.h"

// With `main` and the three frames of start-up, a stack has 20 frames.
enum { DEPTH = 15, PATH_BITS = 24 };

static struct cl cl;
static volatile long sink;

__attribute__((noinline)) static void nested(int depth, long rounds) {
    if (depth > 0) nested(depth - 1, rounds);
    for (long round = 0; depth == 0 && round < rounds; round++) {
        launch(&cl, 1);
        if (round % 1000 == 999) CHECK(clFinish(cl.queue));
    }
    sink++;
}

// Each path has a stack of its own.
__attribute__((noinline)) static void descend(long path, int bits) {
    if (bits == 0) {
        launch(&cl, 1);
    } else if (path & 1) {
        descend(path >> 1, bits - 1);
        sink += 1;
    } else {
        descend(path >> 1, bits - 1);
        sink ^= 2;
    }
}

static long long cpu_ns(clockid_t clock) {
    struct timespec used;
    clock_gettime(clock, &used);
    return used.tv_sec * 1000000000LL + used.tv_nsec;
}

// Each round reads the clock for a millisecond. A short gap between two readings is an interrupt.
static double host(long rounds) {
    long long interrupted_ns = 0, start = cpu_ns(CLOCK_THREAD_CPUTIME_ID);
    long long others = cpu_ns(CLOCK_PROCESS_CPUTIME_ID) - start;
    for (long round = 0; round < rounds; round++) {
        for (long long last = now_ns(), until = last + 1000000, now; last < until; last = now) {
            now = now_ns();
            if (now - last > 1000 && now - last < 100000) interrupted_ns += now - last;
        }
        launch(&cl, 1);
        CHECK(clFinish(cl.queue));
    }
    long long own = cpu_ns(CLOCK_THREAD_CPUTIME_ID);
    return 100.0 * (cpu_ns(CLOCK_PROCESS_CPUTIME_ID) - own - others + interrupted_ns) / (own - start);
}

int main(int argc, char **argv) {
    if (argc != 3) return 2;
    cl = open_cl();
    long rounds = atol(argv[2]);
    long long start = now_ns();
    if (is(argv[1], "launches")) nested(DEPTH, rounds);
    double percent = is(argv[1], "host") ? host(rounds) : 0;
    for (long path = 0; is(argv[1], "distinct") && path < rounds; path++) {
        descend(path, PATH_BITS);
        if (path % 1000 == 999) CHECK(clFinish(cl.queue));
    }
    CHECK(clFinish(cl.queue));
    printf("%f\n", is(argv[1], "host") ? percent : (double)(now_ns() - start) / rounds);
    close_cl(&cl);
}
