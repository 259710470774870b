// A real library's work: N single-precision products of square matrices by CLBlast.
//
//   gemm SIZE N
//
// Prints a line in the form of launch.c: wall and process CPU ns per product.
#define _GNU_SOURCE
#define CL_TARGET_OPENCL_VERSION 120
#include "turns.h"
#include <clblast_c.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static double now_ns(clockid_t clock) {
    struct timespec t;
    clock_gettime(clock, &t);
    return t.tv_sec * 1e9 + t.tv_nsec;
}

static void multiply(cl_command_queue queue, cl_mem *m, size_t n, long times) {
    for (long i = 0; i < times; i++)
        if (CLBlastSgemm(CLBlastLayoutRowMajor, CLBlastTransposeNo, CLBlastTransposeNo, n, n, n, 1, m[0], 0, n,
                         m[1], 0, n, 0, m[2], 0, n, &queue, NULL))
            exit(1);
    if (clFinish(queue)) exit(1);
}

int main(int argc, char **argv) {
    if (argc != 3) return fprintf(stderr, "usage: gemm SIZE N\n"), 2;
    size_t size = atol(argv[1]);
    long products = atol(argv[2]);
    cl_platform_id platform;
    cl_device_id device;
    if (clGetPlatformIDs(1, &platform, NULL) || clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL)) return 1;
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
    float *zeros = calloc(size * size, sizeof(float));
    cl_mem matrices[3];
    for (int i = 0; i < 3; i++)
        matrices[i] = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, size * size * sizeof(float), zeros, NULL);

    multiply(queue, matrices, size, 2);
    move_to_shared_core();
    while (take_turn()) {
        double wall = now_ns(CLOCK_MONOTONIC), cpu = now_ns(CLOCK_PROCESS_CPUTIME_ID);
        multiply(queue, matrices, size, products);
        wall = now_ns(CLOCK_MONOTONIC) - wall, cpu = now_ns(CLOCK_PROCESS_CPUTIME_ID) - cpu;
        printf("gemm bare %.1f %.1f\n", wall / products, cpu / products);
    }
    return 0;
}
