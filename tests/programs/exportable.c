// For the mock: one of everything that `clprof export` writes, with awkward text. It saves what it
// gave the driver under given/, by the names that the export must use.
#include "common.h"
#include <sys/stat.h>

static void save(const char *name, const void *bytes, size_t length) {
    char path[64];
    snprintf(path, sizeof path, "given/%s", name);
    FILE *file = fopen(path, "w");
    if (!file || fwrite(bytes, 1, length, file) != length || fclose(file)) exit(1);
}

int main(void) {
    struct cl cl = open_cl();
    mkdir("given", 0777);
    save("clkp_p0.cl", INC_SOURCE, strlen(INC_SOURCE));
    save("clkp_p0.options", "", 0);

    const char source[] = "kernel void k(global int *x) {}\r\n// \xff\0 \"quoted\", and more", *text = source;
    size_t length = sizeof source - 1;
    cl_program program = MAKE(clCreateProgramWithSource, cl.context, 1, &text, &length);
    save("clkp_p1.cl", source, length);
    const char *options[] = {"-DA=\"1,2\"\n-DB", "-DC=\xfe"};
    for (int i = 0; i < 2; i++) CHECK(clBuildProgram(program, 0, NULL, options[i], NULL, NULL));
    save("clkp_p1.options", options[0], strlen(options[0]));
    save("clkp_p1-2.options", options[1], strlen(options[1]));

    // A header, and OpCapability Kernel.
    const cl_uint spirv[] = {0x07230203, 0x00010000, 0, 1, 0, 0x00020011, 6};
    MAKE(clCreateProgramWithIL, cl.context, spirv, sizeof spirv);
    save("clkp_p2.spv", spirv, sizeof spirv);
    MAKE(clCreateProgramWithIL, cl.context, source, length);
    save("clkp_p3.il", source, length);
    MAKE(clCreateProgramWithBinary, cl.context, 1, &cl.device, &length, (const unsigned char **)&text, NULL);
    save("clkp_p4-0.bin", source, length);

    void *svm = clSVMAlloc(cl.context, CL_MEM_READ_WRITE, 4096, 0);
    printf("%p\n", svm);
    cl_event first;
    launch_on(cl.queue, cl.kernel, NULL, &first);
    launch_on(cl.queue, cl.kernel, first, NULL);
    int value;
    clEnqueueReadBuffer(cl.queue, NULL, CL_TRUE, 0, sizeof value, &value, 0, NULL, NULL);
    CHECK(clEnqueueReadBuffer(cl.queue, cl.buffer, CL_TRUE, 0, sizeof value, &value, 0, NULL, NULL));
    CHECK(clReleaseMemObject(cl.buffer));
}
