// Launches a kernel that is linked from two sources. Their loops cost 3 to 1.
#include "common.h"

int main(void) {
    struct cl cl = open_cl();
    const char *sources[] = {
        "uint stir(uint v) {\n"
        "    for (int j = 0; j < 3000; j++) v = (v ^ v >> 7) * 2246822519u;\n"
        "    return v;\n"
        "}",
        "uint stir(uint v);\n"
        "kernel void linked(global uint *out) {\n"
        "    uint v = get_global_id(0);\n"
        "    for (int j = 0; j < 1000; j++) v = (v ^ v >> 7) * 2654435761u;\n"
        "    out[get_global_id(0)] = stir(v);\n"
        "}"};
    cl_program parts[2];
    for (int i = 0; i < 2; i++) {
        parts[i] = MAKE(clCreateProgramWithSource, cl.context, 1, &sources[i], NULL);
        CHECK(clCompileProgram(parts[i], 0, NULL, "", 0, NULL, NULL, NULL, NULL));
    }
    cl_program program = MAKE(clLinkProgram, cl.context, 0, NULL, "", 2, parts, NULL, NULL);
    cl_kernel kernel = MAKE(clCreateKernel, program, "linked");
    size_t global = 4096, local = 64;
    cl_mem out = MAKE(clCreateBuffer, cl.context, 0, global * sizeof(cl_uint), NULL);
    CHECK(clSetKernelArg(kernel, 0, sizeof out, &out));
    CHECK(clEnqueueNDRangeKernel(cl.queue, kernel, 1, NULL, &global, &local, 0, NULL, NULL));
    CHECK(clFinish(cl.queue));
}
