// Lets several processes of a benchmark take turns, so that all of them meet the same state of the machine.
#include <sched.h>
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

// With turns, ties the calling thread to the core that the other processes use too, because cores differ
// in speed by more than is to be measured. Call it once the driver and any tracer have started their threads.
static inline void move_to_shared_core(void) {
    cpu_set_t cores;
    if (!getenv("BENCH_TURNS") || sched_getaffinity(0, sizeof cores, &cores)) return;
    for (int core = 0; CPU_COUNT(&cores) > 1; core++) CPU_CLR(core, &cores);
    sched_setaffinity(0, sizeof cores, &cores);
}
