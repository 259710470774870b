// Launches each kernel of a file in tests/kernels once, for capturing.
//
//   inspected FOLDER faults|blame|features
#include "common.h"

enum { SIDE = 2048 };
static struct cl cl;
static cl_program program;
static cl_mem in;
static float *values;

#define SET(kernel, index, value) ({                               \
    __typeof__(value) value_ = value;                              \
    CHECK(clSetKernelArg(kernel, index, sizeof value_, &value_)); \
})
#define SIZES(...) ((size_t[]){__VA_ARGS__})

static cl_mem buffer(size_t bytes, void *contents) {
    return MAKE(clCreateBuffer, cl.context, CL_MEM_COPY_HOST_PTR, bytes, contents);
}

// A kernel whose first two arguments are the input and an output of its own.
static cl_kernel kernel(const char *name) {
    cl_kernel made = MAKE(clCreateKernel, program, name);
    SET(made, 0, in);
    SET(made, 1, buffer(SIDE * SIDE * sizeof(float), values));
    return made;
}

static void run(cl_kernel kernel, cl_uint dimensions, size_t *offset, size_t *global, size_t *local) {
    CHECK(clEnqueueNDRangeKernel(cl.queue, kernel, dimensions, offset, global, local, 0, NULL, NULL));
    CHECK(clFinish(cl.queue));
}

static void faults(void) {
    size_t *all = SIZES(SIDE, SIDE);
    cl_kernel divergent = kernel("divergent"), doubled = kernel("doubled");
    SET(divergent, 2, 200);
    SET(doubled, 2, 100);
    run(kernel("scattered"), 2, NULL, all, SIZES(256, 1));
    run(kernel("conflicting"), 2, NULL, all, SIZES(32, 8));
    run(divergent, 2, NULL, all, SIZES(256, 1));
    run(kernel("spilling"), 2, NULL, all, SIZES(256, 1));
    run(kernel("crowded"), 2, NULL, all, SIZES(64, 1));
    run(doubled, 2, NULL, all, SIZES(256, 1));
}

static void blame(void) {
    cl_kernel it = kernel("blame");
    CHECK(clSetKernelArg(it, 2, 256 * sizeof(float), NULL));
    SET(it, 3, 0);
    run(it, 2, SIZES(0, 7), SIZES(SIDE, SIDE), SIZES(256, 1));
}

static cl_mem image(cl_mem_flags access, cl_channel_order order, cl_channel_type type, size_t depth) {
    cl_image_desc size = {depth ? CL_MEM_OBJECT_IMAGE3D : CL_MEM_OBJECT_IMAGE2D, 128, 64, depth};
    return MAKE(clCreateImage, cl.context, access | CL_MEM_COPY_HOST_PTR, &(cl_image_format){order, type}, &size, values);
}

static void features(void) {
    size_t *all = SIZES(1024, 512), *row = SIZES(64, 1);
    run(kernel("shapes"), 3, SIZES(5, 6, 7), SIZES(256, 64, 32), SIZES(16, 4, 2));
    run(kernel("any_size"), 2, NULL, SIZES(1000, 600), NULL);
    run(kernel("tall"), 2, NULL, SIZES(32, 70000), SIZES(32, 1));
    run(kernel("prints"), 2, NULL, all, row);
    run(kernel("inlined"), 2, NULL, all, row);

    cl_kernel it = kernel("locals");
    CHECK(clSetKernelArg(it, 2, 65, NULL));
    CHECK(clSetKernelArg(it, 3, 64 * sizeof(cl_float4), NULL));
    run(it, 2, NULL, all, row);

    it = kernel("constants");
    SET(it, 2, buffer(8 * sizeof(float), values + 5));
    SET(it, 3, buffer(8 * sizeof(int), ((int[]){3, 1, 4, 1, 5, 9, 2, 6})));
    run(it, 2, NULL, all, row);

    struct { cl_char tag; cl_float scale; cl_long shift; cl_int picks[3]; } settings;
    memset(&settings, 0, sizeof settings);
    settings.tag = 9, settings.scale = 1.5f, settings.shift = 100, settings.picks[1] = 2, settings.picks[2] = 4;
    it = kernel("structs");
    SET(it, 2, (cl_char)-3);
    SET(it, 3, settings);
    SET(it, 4, ((cl_float3){{1, 2, 3}}));
    SET(it, 5, (cl_short)700);
    CHECK(clSetKernelArg(it, 6, sizeof(cl_mem), NULL));
    run(it, 2, NULL, all, row);

    it = kernel("atomics");
    CHECK(clSetKernelArg(it, 2, 64 * sizeof(float), NULL));
    run(it, 2, NULL, all, row);

    it = kernel("reads_images");
    SET(it, 2, image(CL_MEM_READ_ONLY, CL_RGBA, CL_UNORM_INT8, 0));
    SET(it, 3, image(CL_MEM_READ_ONLY, CL_R, CL_SIGNED_INT16, 8));
    SET(it, 4, MAKE(clCreateSampler, cl.context, CL_FALSE, CL_ADDRESS_CLAMP, CL_FILTER_NEAREST));
    run(it, 2, NULL, all, row);

    it = kernel("writes_images");
    SET(it, 2, image(CL_MEM_WRITE_ONLY, CL_RGBA, CL_UNORM_INT8, 0));
    SET(it, 3, image(CL_MEM_WRITE_ONLY, CL_R, CL_UNSIGNED_INT32, 0));
    run(it, 2, NULL, SIZES(128, 64), row);
}

int main(int argc, char **argv) {
    if (argc != 3) return 2;
    static char path[4096], options[4096], source[1 << 16];
    snprintf(path, sizeof path, "%s/%s.cl", argv[1], argv[2]);
    snprintf(options, sizeof options, "-I %s", argv[1]);
    FILE *file = fopen(path, "r");
    if (!file || !fread(source, 1, sizeof source - 1, file)) return 2;

    cl = open_cl();
    program = MAKE(clCreateProgramWithSource, cl.context, 1, &(const char *){source}, NULL);
    CHECK(clBuildProgram(program, 0, NULL, options, NULL, NULL));
    values = malloc(SIDE * SIDE * sizeof *values);
    for (int i = 0; i < SIDE * SIDE; i++) values[i] = i % 997 / 1000.0f;
    in = buffer(SIDE * SIDE * sizeof *values, values);
    is(argv[2], "faults") ? faults() : is(argv[2], "blame") ? blame() : features();
}
