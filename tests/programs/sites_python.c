// Poses as a CPython whose frames nobody can know yet.
#include "common.h"

const char *Py_GetVersion(void) { return "3.99.0 (main)"; }

int main(void) {
    struct cl cl = open_cl();
    launch(&cl, 3);
    CHECK(clFinish(cl.queue));
    close_cl(&cl);
}
