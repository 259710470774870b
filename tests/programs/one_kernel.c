// one_kernel NAME SOURCE GLOBAL LOCAL [OPTIONS]: launches a kernel that takes an output and an input,
// each of GLOBAL floats. The output starts as zeros, and the input counts from 1.
#include "common.h"

int main(int argc, char **argv) {
    struct cl cl = open_cl();
    size_t global = atol(argv[3]), local = atol(argv[4]);
    float *values = calloc(global, sizeof(float));
    cl_mem out = MAKE(clCreateBuffer, cl.context, CL_MEM_COPY_HOST_PTR, global * sizeof(float), values);
    for (size_t i = 0; i < global; i++) values[i] = i + 1;
    cl_mem in = MAKE(clCreateBuffer, cl.context, CL_MEM_COPY_HOST_PTR, global * sizeof(float), values);
    cl_program program = MAKE(clCreateProgramWithSource, cl.context, 1, (const char **)&argv[2], NULL);
    CHECK(clBuildProgram(program, 0, NULL, argc > 5 ? argv[5] : "", NULL, NULL));
    cl_kernel kernel = MAKE(clCreateKernel, program, argv[1]);
    CHECK(clSetKernelArg(kernel, 0, sizeof out, &out) || clSetKernelArg(kernel, 1, sizeof in, &in));
    CHECK(clEnqueueNDRangeKernel(cl.queue, kernel, 1, NULL, &global, &local, 0, NULL, NULL));
    CHECK(clFinish(cl.queue));
}
