// output_trouble TROUBLE: 20 launches, a pause for the test, trouble for the trace's file, and 20,000 more.
#include "common.h"
#include <fcntl.h>
#include <linux/capability.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>

int main(int argc, char **argv) {
    const char *trouble = argv[1];
    if (is(trouble, "read_only")) {
        // Without capabilities, even root heeds permissions.
        struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
        CHECK(mkdir("locked", 0555) || syscall(SYS_capset, &header, (struct __user_cap_data_struct[2]){0}));
    }
    if (is(trouble, "closed_stdin")) close(0);
    struct cl cl = open_cl();
    launch(&cl, 20);
    print_result(&cl);
    // Its next file must get the number that it has just set free.
    if (is(trouble, "closed_stdin")) usleep(300000), printf("descriptor %d\n", open("/dev/null", O_RDONLY));
    wait_for_test("paused");

    int own[32] = {0};
    if (is(trouble, "close_all")) {
        for (int descriptor = 3; descriptor < 4096; descriptor++) close(descriptor);
        for (size_t i = 0; i < COUNT(own); i++) own[i] = open("own", O_WRONLY | O_CREAT | O_APPEND, 0600);
    }
    if (is(trouble, "chdir")) CHECK(mkdir("elsewhere", 0700) || chdir("elsewhere"));
    // A disk that fills up. Beyond this size a write also raises SIGXFSZ, which kills.
    if (is(trouble, "size_limit")) CHECK(setrlimit(RLIMIT_FSIZE, &(struct rlimit){100001, 100001}));
    for (int i = 0; i < 100; i++) {
        launch(&cl, 200);
        CHECK(clFinish(cl.queue));
    }
    print_result(&cl);
    close_cl(&cl);
    if (!own[0]) return 0;
    usleep(300000);
    for (size_t i = 0; i < COUNT(own); i++) CHECK(write(own[i], "x", 1) != 1);
}
