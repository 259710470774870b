// Launches kernels that came from every call that makes one, each with its own size. Every kernel and
// program is released before its launch runs, so that its handle may serve the next.
#include "common.h"

static struct cl cl;
static cl_event gate;

static void launch_and_release(cl_kernel kernel, size_t items) {
    CHECK(clSetKernelArg(kernel, 0, sizeof cl.buffer, &cl.buffer));
    CHECK(clEnqueueNDRangeKernel(cl.queue, kernel, 1, NULL, &items, NULL, 1, &gate, NULL));
    CHECK(clReleaseKernel(kernel));
}

static void launch_from(cl_program program, const char *name, size_t items) {
    launch_and_release(MAKE(clCreateKernel, program, name), items);
    CHECK(clReleaseProgram(program));
}

static cl_program from_binary_of(cl_program original) {
    size_t size = INFO(size_t, clGetProgramInfo, original, CL_PROGRAM_BINARY_SIZES);
    const unsigned char *binary = malloc(size);
    CHECK(clGetProgramInfo(original, CL_PROGRAM_BINARIES, sizeof binary, &binary, NULL));
    CHECK(clReleaseProgram(original));
    cl_program program = MAKE(clCreateProgramWithBinary, cl.context, 1, &cl.device, &size, &binary, NULL);
    CHECK(clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
    free((void *)binary);
    return program;
}

static cl_program linked(const char *source) {
    cl_program part = MAKE(clCreateProgramWithSource, cl.context, 1, &source, NULL);
    CHECK(clCompileProgram(part, 0, NULL, "-D COMPILED", 0, NULL, NULL, NULL, NULL));
    cl_program program = MAKE(clLinkProgram, cl.context, 0, NULL, NULL, 1, &part, NULL, NULL);
    CHECK(clReleaseProgram(part));
    return program;
}

#define KERNEL(name) "kernel void " #name "(global int *x) { x[get_global_id(0)] += 1; }\n"

int main(void) {
    cl = open_cl();
    gate = MAKE(clCreateUserEvent, cl.context);
    launch_from(build(&cl, KERNEL(first)), "first", 1);
    launch_from(build(&cl, KERNEL(second)), "second", 2);

    cl_program program = build(&cl, KERNEL(listed));
    cl_kernel kernel;
    CHECK(clCreateKernelsInProgram(program, 1, &kernel, NULL));
    CHECK(clReleaseProgram(program));
    cl_kernel clone = MAKE(clCloneKernel, kernel);
    launch_and_release(kernel, 3);
    launch_and_release(clone, 4);

    launch_from(from_binary_of(build(&cl, KERNEL(binary))), "binary", 5);
    launch_from(linked(KERNEL(linked)), "linked", 6);
    CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
    print_result(&cl);
    CHECK(clReleaseEvent(gate));
    close_cl(&cl);
}
