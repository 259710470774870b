// Lets several processes of a benchmark take turns, so that all of them meet the same state of the machine.
#include <stdio.h>
#include <stdlib.h>

// Says whether to do the timed work again. Without BENCH_TURNS that is done once. With it, the program
// prints "ready" and then does it once for each line of its input.
static inline int take_turn(void) {
    static int turns;
    if (!getenv("BENCH_TURNS")) return turns++ == 0;
    puts("ready");
    fflush(stdout);
    return getchar() == '\n';
}
