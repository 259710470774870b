// captured CASE: launches that are hard to capture. Each prints a sum of what its kernel wrote, and
// every kernel is named after its case.
#include "common.h"
#include <sys/stat.h>
#include <sys/wait.h>

static struct cl cl;
static int numbers[4 * ITEMS];

static cl_kernel kernel_named(const char *name, const char *source, const char *options) {
    cl_program program = MAKE(clCreateProgramWithSource, cl.context, 1, &source, NULL);
    CHECK(clBuildProgram(program, 0, NULL, options, NULL, NULL));
    return MAKE(clCreateKernel, program, name);
}

static cl_mem numbered(cl_mem_flags flags) {
    return MAKE(clCreateBuffer, cl.context, flags | CL_MEM_COPY_HOST_PTR, sizeof numbers, numbers);
}

static cl_mem part_of(cl_mem buffer, size_t first, size_t count) {
    cl_buffer_region region = {first * sizeof(int), count * sizeof(int)};
    return MAKE(clCreateSubBuffer, buffer, 0, CL_BUFFER_CREATE_TYPE_REGION, &region);
}

#define SET(kernel, index, value) CHECK(clSetKernelArg(kernel, index, sizeof(value), &(value)))

static void print_sum_of(const int *values, int count) {
    long sum = 0;
    for (int i = 0; i < count; i++) sum += (long)values[i] * (i + 1);
    printf("sum %ld\n", sum);
}

static void print_sum(cl_mem buffer) {
    int values[ITEMS];
    CHECK(clEnqueueReadBuffer(cl.queue, buffer, CL_TRUE, 0, sizeof values, values, 0, NULL, NULL));
    print_sum_of(values, ITEMS);
}

static void launch_and_print(cl_kernel kernel) {
    SET(kernel, 0, cl.buffer);
    launch_on(cl.queue, kernel, NULL, NULL);
    print_sum(cl.buffer);
}

// The kernel reads through `high` what it has just written through `low`.
static void buffers(void) {
    cl_kernel kernel = kernel_named("buffers",
        "typedef struct { long terms[5]; char last; } Terms;\n"
        "kernel void buffers(global int *out, volatile global int *low, volatile global int *high, constant int *far,\n"
        "                    global int *hidden, global int *none, local int *shared, Terms terms, short4 vector) {\n"
        "    int i = get_global_id(0) - 1000, l = get_local_id(0);\n"
        "    low[256 + i] = 7 * i;\n"
        "    shared[l] = high[i] + far[i] + hidden[i]++;\n"
        "    barrier(CLK_LOCAL_MEM_FENCE);\n"
        "    out[i] = shared[15 - l] + terms.terms[4] + terms.last + vector.w + (none ? 1 : 2);\n"
        "}", "");
    cl_mem pool = MAKE(clCreateBuffer, cl.context, 0, 64 << 20, NULL), none = NULL;
    CHECK(clEnqueueWriteBuffer(cl.queue, pool, CL_TRUE, 0, sizeof numbers, numbers, 0, NULL, NULL));
    cl_mem low = part_of(pool, ITEMS, 2 * ITEMS), high = part_of(pool, 2 * ITEMS, 2 * ITEMS), far = part_of(pool, 0, ITEMS);
    cl_mem memory[] = {cl.buffer, low, high, far, numbered(CL_MEM_HOST_NO_ACCESS), none};
    struct { cl_long terms[5]; cl_char last; } terms = {{1, 2, 3, 4, 5}, 6};
    cl_short4 vector = {{1, 2, 3, 40}};
    for (cl_uint i = 0; i < COUNT(memory); i++) SET(kernel, i, memory[i]);
    CHECK(clSetKernelArg(kernel, 6, 16 * sizeof(int), NULL));
    SET(kernel, 7, terms);
    SET(kernel, 8, vector);
    CHECK(clEnqueueNDRangeKernel(cl.queue, kernel, 1, &(size_t){1000}, &(size_t){ITEMS}, &(size_t){16}, 0, NULL, NULL));
    print_sum(cl.buffer);
}

static cl_mem image(cl_mem_flags flags, cl_image_desc description) {
    cl_image_format format = {CL_RGBA, CL_SIGNED_INT32};
    if (description.buffer) return MAKE(clCreateImage, cl.context, flags, &format, &description, NULL);
    return MAKE(clCreateImage, cl.context, flags | CL_MEM_COPY_HOST_PTR, &format, &description, numbers);
}

static void images(void) {
    require(INFO(cl_bool, clGetDeviceInfo, cl.device, CL_DEVICE_IMAGE_SUPPORT), "images");
    cl_kernel kernel = kernel_named("images",
        "kernel void images(global int *out, read_only image1d_t a, read_only image1d_array_t b, read_only image2d_t c,\n"
        "                   read_only image2d_array_t d, read_only image3d_t e, read_only image1d_buffer_t f,\n"
        "                   write_only image2d_t written, sampler_t s) {\n"
        "    int i = get_global_id(0);\n"
        "    int4 sum = read_imagei(a, s, i) + read_imagei(b, s, (int2)(i, 2)) + read_imagei(c, s, (int2)(i, 3))\n"
        "        + read_imagei(d, s, (int4)(i, 1, 2, 0)) + read_imagei(e, s, (int4)(i, 2, 1, 0)) + read_imagei(f, i);\n"
        "    write_imagei(written, (int2)(i % 16, i / 16), sum);\n"
        "    out[i] = sum.x + sum.w;\n"
        "}", "");
    cl_mem_flags in = CL_MEM_READ_ONLY;
    cl_mem all[] = {
        image(in, (cl_image_desc){CL_MEM_OBJECT_IMAGE1D, 100}),
        image(in, (cl_image_desc){CL_MEM_OBJECT_IMAGE1D_ARRAY, 50, .image_array_size = 3}),
        image(in | CL_MEM_HOST_NO_ACCESS, (cl_image_desc){CL_MEM_OBJECT_IMAGE2D, 7, 5}),
        image(in, (cl_image_desc){CL_MEM_OBJECT_IMAGE2D_ARRAY, 5, 4, .image_array_size = 3}),
        image(in, (cl_image_desc){CL_MEM_OBJECT_IMAGE3D, 5, 4, 3}),
        image(in, (cl_image_desc){CL_MEM_OBJECT_IMAGE1D_BUFFER, ITEMS, .buffer = numbered(0)}),
        image(CL_MEM_WRITE_ONLY, (cl_image_desc){CL_MEM_OBJECT_IMAGE2D, 16, 16}),
    };
    cl_sampler sampler = MAKE(clCreateSampler, cl.context, CL_FALSE, CL_ADDRESS_CLAMP_TO_EDGE, CL_FILTER_NEAREST);
    for (cl_uint i = 0; i < COUNT(all); i++) SET(kernel, i + 1, all[i]);
    SET(kernel, 8, sampler);
    launch_and_print(kernel);
}

// The image's rows lie apart in a buffer, which the kernel also gets.
static void pitched(void) {
    require(has_extension(&cl, "cl_khr_image2d_from_buffer"), "images over buffers");
    cl_kernel kernel = kernel_named("pitched",
        "kernel void pitched(global int *out, read_only image2d_t image, global const int *pixels) {\n"
        "    int i = get_global_id(0); out[i] = read_imagei(image, (int2)(i % 5, i % 3)).y + 3 * pixels[i]; }", "");
    cl_mem pixels = numbered(0);
    cl_mem over = image(CL_MEM_READ_ONLY, (cl_image_desc){CL_MEM_OBJECT_IMAGE2D, 5, 4, .image_row_pitch = 1024, .buffer = pixels});
    SET(kernel, 1, over);
    SET(kernel, 2, pixels);
    launch_and_print(kernel);
}

#define POINTERS(name) "kernel void " name "(global int *out, global int *a, global int *b) {\n" \
    "    int i = get_global_id(0); a[i] += 5; out[i] = a[i] + b[i - 10]; }"

static int *new_svm(void) {
    require(INFO(cl_bitfield, clGetDeviceInfo, cl.device, CL_DEVICE_SVM_CAPABILITIES), "SVM");
    int *svm = clSVMAlloc(cl.context, CL_MEM_READ_WRITE, 1 << 20, 0);
    CHECK(clEnqueueSVMMemFill(cl.queue, svm, &(int){0}, sizeof(int), 1 << 20, 0, NULL, NULL));
    CHECK(clEnqueueSVMMemcpy(cl.queue, CL_TRUE, svm, numbers, sizeof numbers, 0, NULL, NULL));
    return svm;
}

// The memory is freed as soon as the kernel's event allows.
static void svm(void) {
    int *svm = new_svm();
    cl_kernel kernel = kernel_named("svm", POINTERS("svm"), "");
    cl_event done;
    SET(kernel, 0, cl.buffer);
    CHECK(clSetKernelArgSVMPointer(kernel, 1, svm + 3) || clSetKernelArgSVMPointer(kernel, 2, svm + 500));
    launch_on(cl.queue, kernel, NULL, &done);
    CHECK(clWaitForEvents(1, &done));
    clSVMFree(cl.context, svm);
    print_sum(cl.buffer);
}

static void usm(void) {
    require(has_extension(&cl, "cl_intel_unified_shared_memory"), "USM");
    void *(*allocate)(cl_context, cl_device_id, void *, size_t, cl_uint, cl_int *) =
        clGetExtensionFunctionAddressForPlatform(cl.platform, "clSharedMemAllocINTEL");
    cl_int (*set)(cl_kernel, cl_uint, void *) = clGetExtensionFunctionAddressForPlatform(cl.platform, "clSetKernelArgMemPointerINTEL");
    int *usm = memcpy(MAKE(allocate, cl.context, cl.device, NULL, sizeof numbers, 0), numbers, sizeof numbers);
    allocate = clGetExtensionFunctionAddressForPlatform(cl.platform, "clDeviceMemAllocINTEL");
    cl_int (*copy)(cl_command_queue, cl_bool, void *, void *, size_t, cl_uint, void *, void *) =
        clGetExtensionFunctionAddressForPlatform(cl.platform, "clEnqueueMemcpyINTEL");
    int *on_device = MAKE(allocate, cl.context, cl.device, NULL, sizeof numbers, 0);
    CHECK(copy(cl.queue, CL_TRUE, on_device, numbers, sizeof numbers, 0, NULL, NULL));
    cl_kernel kernel = kernel_named("usm", POINTERS("usm"), "");
    CHECK(set(kernel, 1, usm + 3) || set(kernel, 2, on_device + 500));
    launch_and_print(kernel);
}

// The input is written behind a user event, and another queue overwrites the output as soon as the
// kernel's event allows.
static void gated(void) {
    cl_command_queue queue = new_queue(&cl, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE | CL_QUEUE_PROFILING_ENABLE);
    cl_kernel kernel = kernel_named("gated", "kernel void gated(global int *x) { x[get_global_id(0)] *= 3; }", "");
    cl_event gate = MAKE(clCreateUserEvent, cl.context), written, done;
    int values[ITEMS];
    SET(kernel, 0, cl.buffer);
    CHECK(clEnqueueWriteBuffer(queue, cl.buffer, CL_FALSE, 0, sizeof values, numbers, 1, &gate, &written));
    launch_on(queue, kernel, written, &done);
    CHECK(clEnqueueReadBuffer(cl.queue, cl.buffer, CL_FALSE, 0, sizeof values, values, 1, &done, NULL));
    CHECK(clEnqueueFillBuffer(cl.queue, cl.buffer, &(int){-1}, sizeof(int), 0, sizeof values, 0, NULL, NULL));
    CHECK(clFlush(queue) || clFlush(cl.queue));
    printf("waiting %d\n", status_of(done) > CL_RUNNING);
    CHECK(clSetUserEventStatus(gate, CL_COMPLETE) || clFinish(cl.queue) || clWaitForEvents(1, &done));
    printf("type %x\n", INFO(cl_uint, clGetEventInfo, done, CL_EVENT_COMMAND_TYPE));
    print_duration(done);
    print_sum_of(values, ITEMS);
    CHECK(clReleaseEvent(done));
}

// The gate is never opened.
static void blocked(void) {
    launch_on(cl.queue, cl.kernel, MAKE(clCreateUserEvent, cl.context), NULL);
}

static void *launch_five(void *kernel) {
    for (int i = 0; i < 5; i++) launch_on(cl.queue, kernel, NULL, NULL);
    return NULL;
}

// Four threads change one buffer through one queue.
static void threads(void) {
    pthread_t all[4];
    for (int i = 0; i < 4; i++) all[i] = start_thread(launch_five, kernel_of(&cl, cl.program, "inc"));
    for (int i = 0; i < 4; i++) pthread_join(all[i], NULL);
    print_sum(cl.buffer);
}

// The process ends without its exit handlers, as a worker of Python's multiprocessing does.
static void abrupt(void) {
    launch(&cl, 1);
    CHECK(clFinish(cl.queue));
    _exit(0);
}

// Two programs have a kernel of one name, and a third is the first again.
static void variants(void) {
    const char *options[] = {"-D N=1", "-D N=2", "-D N=1"};
    for (int i = 0; i < 6; i++)
        launch_and_print(kernel_named("variants", "kernel void variants(global int *x) { x[get_global_id(0)] += N; }", options[i / 2]));
}

static void save(const char *path, const void *bytes, size_t size) {
    FILE *file = fopen(path, "w");
    CHECK(fwrite(bytes, 1, size, file) != size || fclose(file));
}

// The headers include each other, and are gone by the time of the launch.
static void headers(void) {
    const char *outer = "#ifndef OUTER\n#define OUTER 3\n#include \"inner.h\"\n#endif\n";
    const char *inner = "#pragma once\n#include <sub/outer.h>\nconstant int inner = 4;\n";
    CHECK(mkdir("include", 0777) || mkdir("include/sub", 0777));
    save("include/sub/outer.h", outer, strlen(outer));
    save("include/sub/inner.h", inner, strlen(inner));
    char options[4200] = "-I ";
    CHECK(!realpath("include", options + 3));
    cl_kernel kernel = kernel_named("headers", "// caf\xe9\n#include \"sub/outer.h\"\n#if 0\n#include \"missing.h\"\n#endif\n"
        "kernel void headers(global int *x) { x[get_global_id(0)] = OUTER * inner; }", options);
    CHECK(unlink("include/sub/outer.h") || unlink("include/sub/inner.h"));
    launch_and_print(kernel);
}

static void linked(void) {
    const char *sources[] = {"int twice(int x) { return N * x; }",
        "#include \"twice.h\"\nkernel void linked(global int *x) { int i = get_global_id(0); x[i] = twice(i); }",
        "int twice(int x);"};
    cl_program parts[3];
    for (int i = 0; i < 3; i++) parts[i] = MAKE(clCreateProgramWithSource, cl.context, 1, &sources[i], NULL);
    CHECK(clCompileProgram(parts[0], 0, NULL, "-D N=2", 0, NULL, NULL, NULL, NULL));
    CHECK(clCompileProgram(parts[1], 0, NULL, "", 1, &parts[2], &(const char *){"twice.h"}, NULL, NULL));
    cl_program program = MAKE(clLinkProgram, cl.context, 0, NULL, "", 2, parts, NULL, NULL);
    for (int i = 0; i < 3; i++) CHECK(clReleaseProgram(parts[i]));
    launch_and_print(MAKE(clCreateKernel, program, "linked"));
}

// As a library does, it runs a binary: that of its own build the first time, and then the cached one.
static void cached(void) {
    static unsigned char binary[1 << 22];
    FILE *cache = fopen("cache.bin", "r");
    size_t size = cache ? fread(binary, 1, sizeof binary, cache) : INFO(size_t, clGetProgramInfo, cl.program, CL_PROGRAM_BINARY_SIZES);
    const unsigned char *bytes = binary;
    if (!cache) {
        CHECK(size > sizeof binary || clGetProgramInfo(cl.program, CL_PROGRAM_BINARIES, sizeof bytes, &bytes, NULL));
        save("cache.bin", binary, size);
    }
    cl_program program = MAKE(clCreateProgramWithBinary, cl.context, 1, &cl.device, &size, &bytes, NULL);
    CHECK(clBuildProgram(program, 0, NULL, "", NULL, NULL));
    launch_and_print(MAKE(clCreateKernel, program, "inc"));
}

// The module is in "module.spv".
static void specialised(void) {
    static char module[4096];
    size_t size = fread(module, 1, sizeof module, fopen("module.spv", "r"));
    cl_program program = MAKE(clCreateProgramWithIL, cl.context, module, size);
    CHECK(clSetProgramSpecializationConstant(program, 7, sizeof(int), &(int){42}));
    CHECK(clBuildProgram(program, 0, NULL, "", NULL, NULL));
    cl_kernel kernel = MAKE(clCreateKernel, program, "specialised");
    SET(kernel, 0, cl.buffer);
    CHECK(clEnqueueTask(cl.queue, kernel, 0, NULL, NULL));
    print_sum(cl.buffer);
}

static void stored_pointer(void) {
    int *svm = new_svm(), *inside = svm + 100;
    cl_kernel kernel = kernel_named("stored_pointer",
        "kernel void stored_pointer(global int *x, global ulong *p) { x[get_global_id(0)] = *(global int *)*p; }", "");
    CHECK(clEnqueueSVMMemcpy(cl.queue, CL_TRUE, svm, &inside, sizeof inside, 0, NULL, NULL));
    CHECK(clSetKernelArgSVMPointer(kernel, 1, svm));
    launch_and_print(kernel);
}

static void piped(void) {
    require(INFO(cl_bool, clGetDeviceInfo, cl.device, CL_DEVICE_PIPE_SUPPORT), "pipes");
    cl_kernel kernel = kernel_named("piped", "kernel void piped(global int *x, write_only pipe int p) { write_pipe(p, x); }", "-cl-std=CL2.0");
    cl_mem pipe = MAKE(clCreatePipe, cl.context, 0, sizeof(int), ITEMS, NULL);
    SET(kernel, 1, pipe);
    launch_and_print(kernel);
}

static void stateful(void) {
    launch_and_print(kernel_named("stateful", "global int count = 5; kernel void stateful(global int *x) { if (!get_global_id(0)) *x = count++; }", "-cl-std=CL2.0"));
}

int main(int argc, char **argv) {
#define CASE(name) {#name, name}
    struct { const char *name; void (*run)(void); } cases[] = {
        CASE(buffers), CASE(images), CASE(svm), CASE(usm), CASE(gated), CASE(blocked), CASE(threads), CASE(abrupt), CASE(variants),
        CASE(pitched), CASE(headers), CASE(linked), CASE(cached), CASE(specialised), CASE(stored_pointer), CASE(piped), CASE(stateful),
    };
    for (size_t i = 0; i < COUNT(numbers); i++) numbers[i] = i + 1;
    cl = open_cl();
    for (size_t i = 0; i < COUNT(cases); i++)
        if (argc > 1 && is(argv[1], cases[i].name)) return cases[i].run(), 0;
    return 2;
}
