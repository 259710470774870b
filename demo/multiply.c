// Multiplies two matrices with CLBlast, 200 times. docs/tuning.md tunes its kernel.
//
//   cc -O2 multiply.c -o multiply -lclblast -lOpenCL
//   multiply [NAME=VALUE...]
//
// The arguments replace the parameters of CLBlast's direct kernel. CLBlast takes all ten or none.
#define CL_TARGET_OPENCL_VERSION 120
#include <clblast_c.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SIZE = 256, ROUNDS = 200, PARAMETERS = 10 };

static void check(int status, const char *step) {
    if (status == 0) return;
    fprintf(stderr, "%s failed with %d\n", step, status);
    exit(1);
}

static void set_parameters(cl_device_id device, int count, char **settings) {
    const char *names[PARAMETERS];
    size_t values[PARAMETERS];
    check(count != PARAMETERS, "reading ten parameters");
    for (int i = 0; i < count; i++) {
        char *equals = strchr(settings[i], '=');
        check(!equals, "reading NAME=VALUE");
        *equals = '\0';
        names[i] = settings[i];
        values[i] = strtoul(equals + 1, NULL, 10);
    }
    check(CLBlastOverrideParameters(device, "XgemmDirect", CLBlastPrecisionSingle, count, names, values),
          "CLBlastOverrideParameters");
}

int main(int argc, char **argv) {
    cl_platform_id platform;
    cl_device_id device;
    cl_int status;
    check(clGetPlatformIDs(1, &platform, NULL), "clGetPlatformIDs");
    check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL), "clGetDeviceIDs");
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, &status);
    check(status, "clCreateContext");
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, &status);
    check(status, "clCreateCommandQueue");
    if (argc > 1) set_parameters(device, argc - 1, argv + 1);

    static float host[SIZE * SIZE];
    cl_mem matrices[3];
    for (int m = 0; m < 3; m++) {
        for (int i = 0; i < SIZE * SIZE; i++) host[i] = drand48();
        matrices[m] = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof host, host, &status);
        check(status, "clCreateBuffer");
    }
    for (int round = 0; round < ROUNDS; round++)
        check(CLBlastSgemm(CLBlastLayoutRowMajor, CLBlastTransposeNo, CLBlastTransposeNo, SIZE, SIZE, SIZE, 1,
                           matrices[0], 0, SIZE, matrices[1], 0, SIZE, 0, matrices[2], 0, SIZE, &queue, NULL),
              "CLBlastSgemm");
    check(clEnqueueReadBuffer(queue, matrices[2], CL_TRUE, 0, sizeof host, host, 0, NULL, NULL), "reading");
    double sum = 0;
    for (int i = 0; i < SIZE * SIZE; i++) sum += host[i];
    printf("sum %.1f\n", sum);

    for (int m = 0; m < 3; m++) clReleaseMemObject(matrices[m]);
    CLBlastClearCache();
    clReleaseCommandQueue(queue);
    clReleaseContext(context);
}
