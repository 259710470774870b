// on_demand: each time that the test makes a link `launch`, launches "inc" as often as its target says.
// It prints a numbered line after each round, and ends on a count of 0.
#include "common.h"

int main(void) {
    struct cl cl = open_cl();
    for (int round = 0;; round++) {
        printf("round %d\n", round);
        char count[16] = {0};
        while (readlink("launch", count, sizeof count - 1) < 0) usleep(2000);
        unlink("launch");
        if (atol(count) == 0) break;
        launch(&cl, atol(count));
        CHECK(clFinish(cl.queue));
    }
    close_cl(&cl);
}
