// launches [N [pause]]: the simplest program. Launches "inc" N times, reads the result and cleans up.
#include "common.h"

int main(int argc, char **argv) {
    struct cl cl = open_cl();
    launch(&cl, argc > 1 ? atol(argv[1]) : 10);
    print_result(&cl);
    if (argc > 2) wait_for_test("paused");
    close_cl(&cl);
}
