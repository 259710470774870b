// reused_stderr HOW: before its first OpenCL call, opens a file of its own as descriptor 2.
#include "common.h"
#include <fcntl.h>

int main(int argc, char **argv) {
    if (is(argv[1], "fclose")) fclose(stderr);
    else close(2);
    CHECK(open("data", O_WRONLY | O_CREAT | (is(argv[1], "cloexec") ? O_CLOEXEC : 0), 0600) != 2);
    struct cl cl = open_cl();
    launch(&cl, 1);
    print_result(&cl);
    close_cl(&cl);
    CHECK(write(2, "data", 4) != 4);
}
