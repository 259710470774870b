// The program that `make demo` profiles: finds the outline of a disc in each frame of a short film.
// One queue moves frames and another computes, so that the next frame travels while this one is worked on.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <clprof.h>
#include <stdio.h>
#include <stdlib.h>

enum { SIDE = 2048, PIXELS = SIDE * SIDE, FRAMES = 6 };

static const char *SOURCE =
    "#define HERE (get_global_id(1) * SIDE + get_global_id(0))\n"
    "#define AT(dx, dy) in[HERE + (dy) * SIDE + (dx)]\n"
    "\n"
    "kernel void blur(global const float *in, global float *out) {\n"
    "    out[HERE] = (AT(-1, -1) + AT(0, -1) + AT(1, -1) + AT(-1, 0) + AT(0, 0) + AT(1, 0) +\n"
    "                 AT(-1, 1) + AT(0, 1) + AT(1, 1)) / 9;\n"
    "}\n"
    "kernel void gradient(global const float *in, global float *out) {\n"
    "    out[HERE] = fabs(AT(1, 0) - AT(-1, 0)) + fabs(AT(0, 1) - AT(0, -1));\n"
    "}\n"
    "kernel void threshold(global const float *in, global float *out) {\n"
    "    out[HERE] = in[HERE] > 0.6f;\n"
    "}\n";
static const char *STAGES[] = {"blur", "gradient", "threshold"};
enum { STAGE_COUNT = sizeof STAGES / sizeof *STAGES };

static cl_int status;

static void check(const char *what) {
    if (status == CL_SUCCESS) return;
    fprintf(stderr, "edges: %s failed with error %d\n", what, status);
    exit(1);
}

#define CALL(function, ...) (status = function(__VA_ARGS__), check(#function))
#define MAKE(variable, function, ...) (variable = function(__VA_ARGS__, &status), check(#function))

// The first device of the first platform.
static cl_device_id choose_device(void) {
    cl_platform_id platform;
    cl_device_id device;
    CALL(clGetPlatformIDs, 1, &platform, NULL);
    CALL(clGetDeviceIDs, platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL);
    return device;
}

static float *draw_disc(int radius) {
    float *frame = malloc(PIXELS * sizeof *frame);
    for (int i = 0; i < PIXELS; i++) {
        int x = i % SIDE - SIDE / 2, y = i / SIDE - SIDE / 2;
        frame[i] = x * x + y * y < radius * radius;
    }
    return frame;
}

int main(void) {
    const size_t bytes = PIXELS * sizeof(float);
    float *frames[FRAMES];
    for (int i = 0; i < FRAMES; i++) frames[i] = draw_disc(100 * (i + 1));

    cl_device_id device = choose_device();
    cl_context context;
    cl_command_queue transfers, compute;
    cl_program program;
    cl_kernel kernels[STAGE_COUNT];
    cl_mem slots[2], scratch[2];
    char options[32];
    MAKE(context, clCreateContext, NULL, 1, &device, NULL, NULL);
    MAKE(transfers, clCreateCommandQueue, context, device, 0);
    MAKE(compute, clCreateCommandQueue, context, device, 0);
    clprofNameObject(transfers, "transfers");
    clprofNameObject(compute, "compute");
    MAKE(program, clCreateProgramWithSource, context, 1, &SOURCE, NULL);
    snprintf(options, sizeof options, "-w -D SIDE=%d", SIDE);
    CALL(clBuildProgram, program, 1, &device, options, NULL, NULL);
    for (int i = 0; i < STAGE_COUNT; i++) MAKE(kernels[i], clCreateKernel, program, STAGES[i]);
    for (int i = 0; i < 2; i++) {
        MAKE(slots[i], clCreateBuffer, context, CL_MEM_READ_WRITE, bytes, NULL);
        MAKE(scratch[i], clCreateBuffer, context, CL_MEM_READ_WRITE, bytes, NULL);
    }

    cl_event uploaded, computed;
    CALL(clEnqueueWriteBuffer, transfers, slots[0], CL_FALSE, 0, bytes, frames[0], 0, NULL, &uploaded);
    for (int i = 0; i < FRAMES; i++) {
        char range[32];
        snprintf(range, sizeof range, "frame %d", i);
        clprofRangePush(range);
        cl_mem path[] = {slots[i % 2], scratch[0], scratch[1], slots[i % 2]};
        for (int stage = 0; stage < STAGE_COUNT; stage++) {
            int first = stage == 0, last = stage == STAGE_COUNT - 1;
            // Each stage keeps clear of the border that the one before left unwritten.
            size_t margin = 32 * (stage + 1), offset[] = {margin, margin}, shape[] = {SIDE - 2 * margin, SIDE - 2 * margin};
            CALL(clSetKernelArg, kernels[stage], 0, sizeof(cl_mem), &path[stage]);
            CALL(clSetKernelArg, kernels[stage], 1, sizeof(cl_mem), &path[stage + 1]);
            CALL(clEnqueueNDRangeKernel, compute, kernels[stage], 2, offset, shape, NULL, first,
                 first ? &uploaded : NULL, last ? &computed : NULL);
        }
        CALL(clFlush, compute);
        CALL(clReleaseEvent, uploaded);
        if (i + 1 < FRAMES)
            CALL(clEnqueueWriteBuffer, transfers, slots[(i + 1) % 2], CL_FALSE, 0, bytes, frames[i + 1], 0, NULL, &uploaded);
        CALL(clEnqueueReadBuffer, transfers, slots[i % 2], CL_TRUE, 0, bytes, frames[i], 1, &computed, NULL);
        CALL(clReleaseEvent, computed);
        clprofRangePop();
    }

    for (int i = 0; i < 2; i++) {
        CALL(clReleaseMemObject, slots[i]);
        CALL(clReleaseMemObject, scratch[i]);
    }
    for (int i = 0; i < STAGE_COUNT; i++) CALL(clReleaseKernel, kernels[i]);
    CALL(clReleaseProgram, program);
    CALL(clReleaseCommandQueue, compute);
    CALL(clReleaseCommandQueue, transfers);
    CALL(clReleaseContext, context);

    for (int i = 0; i < FRAMES; i++) {
        int outline = 0;
        for (int pixel = 0; pixel < PIXELS; pixel++) outline += frames[i][pixel] > 0;
        printf("frame %d: %d pixels of outline\n", i, outline);
        free(frames[i]);
    }
}
