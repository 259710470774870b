// stacks launches N | host N | distinct N: the loops of stacks.py, for the mock driver. Each prints its nanoseconds
// of wall time per round.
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

int main(int argc, char **argv) {
    if (argc != 3) return 2;
    cl = open_cl();
    long rounds = atol(argv[2]);
    long long start = now_ns();
    if (is(argv[1], "launches")) nested(DEPTH, rounds);
    for (long round = 0; is(argv[1], "host") && round < rounds; round++) {
        for (long i = 0; i < 1000000; i++) sink += i;
        launch(&cl, 1);
        CHECK(clFinish(cl.queue));
    }
    for (long path = 0; is(argv[1], "distinct") && path < rounds; path++) {
        descend(path, PATH_BITS);
        if (path % 1000 == 999) CHECK(clFinish(cl.queue));
    }
    CHECK(clFinish(cl.queue));
    printf("%f\n", (double)(now_ns() - start) / rounds);
    close_cl(&cl);
}
