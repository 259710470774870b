// program_forms [SPIR-V FILE]: makes a program from source, from IL if the driver takes it, and from a
// binary. It saves what it gave the driver in the folder "given", under the names that dumps must have.
#include "common.h"
#include <sys/stat.h>

static void save(int program, const char *ending, const void *bytes, size_t size) {
    char path[64];
    snprintf(path, sizeof path, "given/clkp_p%d%s", program, ending);
    FILE *file = fopen(path, "a");
    CHECK(fwrite(bytes, 1, size, file) != size || fclose(file));
}

static void build_with(cl_program program, int id, const char *ending, const char *options) {
    CHECK(clBuildProgram(program, 0, NULL, options, NULL, NULL));
    save(id, ending, options, strlen(options));
}

int main(int argc, char **argv) {
    struct cl cl;
    int id = 0;
    mkdir("given", 0777);
    CHECK(clGetPlatformIDs(1, &cl.platform, NULL) || clGetDeviceIDs(cl.platform, CL_DEVICE_TYPE_ALL, 1, &cl.device, NULL));
    cl.context = MAKE(clCreateContext, NULL, 1, &cl.device, NULL, NULL);

    // Latin-1 and CRLF; a length that ends a string early; no final newline.
    const char *strings[] = {"// caf\xe9\r\n", "kernel void first() {}NOT PART OF IT", "\t// end"};
    size_t lengths[] = {0, 22, 0};
    cl_program program = MAKE(clCreateProgramWithSource, cl.context, 3, strings, lengths);
    for (int i = 0; i < 3; i++) save(id, ".cl", strings[i], lengths[i] ?: strlen(strings[i]));
    build_with(program, id, ".options", "-DN=1  -cl-mad-enable");
    build_with(program, id, "-2.options", "-DN=2");
    size_t size = INFO(size_t, clGetProgramInfo, program, CL_PROGRAM_BINARY_SIZES);
    const unsigned char *binary = malloc(size);
    CHECK(clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof binary, &binary, NULL) || clReleaseProgram(program));

    if (argc > 1) {
        static char module[4096];
        size_t length = fread(module, 1, sizeof module, fopen(argv[1], "r"));
        program = MAKE(clCreateProgramWithIL, cl.context, module, length);
        save(++id, ".spv", module, length);
        CHECK(clReleaseProgram(program));
    }
    program = MAKE(clCreateProgramWithBinary, cl.context, 1, &cl.device, &size, &binary, NULL);
    save(++id, "-0.bin", binary, size);
    build_with(program, id, ".options", "");
    CHECK(clReleaseProgram(program) || clReleaseContext(cl.context));
}
