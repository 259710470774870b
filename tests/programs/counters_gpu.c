// Kernels whose counts on a GPU are known: each `copy_*` reads and writes 1 GiB, and each `math_*`
// does 1000 multiply-adds on 2^25 work-items.
//
//   alone        each with idle time around it, then back to back
//   waited       each launched as soon as the last has been waited for
//   overlap      both at once, on two queues
//   parts        copies of a half, a quarter and so on, back to back with arithmetic
//   soak N       back to back for N seconds, printing resident memory to stderr
#include "common.h"

#define BYTES (1UL << 30)

static const char *SOURCE =
    "#define COPY(name) kernel void name(global const float4 *from, global float4 *to) {"
    "    to[get_global_id(0)] = from[get_global_id(0)]; }\n"
    "#define MATH(name) kernel void name(global float *in, global float *out) {"
    "    float y = get_global_id(0), x = get_global_size(0);"
    "    _Pragma(\"unroll\") for (int i = 0; i < 1000; i++) y = fma(y, x, x);"
    "    if (y == -1) *out = y; }\n"
    "COPY(copy_alone) COPY(copy_chained) MATH(math_alone) MATH(math_chained)\n";

static cl_program program;
static cl_mem from, to;

// Launches one part in `parts` of a kernel's work.
static void run(cl_command_queue queue, const char *name, size_t parts) {
    size_t items = (name[0] == 'c' ? BYTES / 16 : 1 << 25) / parts;
    cl_kernel kernel = MAKE(clCreateKernel, program, name);
    CHECK(clSetKernelArg(kernel, 0, sizeof from, &from));
    CHECK(clSetKernelArg(kernel, 1, sizeof to, &to));
    CHECK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, NULL, 0, NULL, NULL));
    CHECK(clReleaseKernel(kernel));
}

static void rest(cl_command_queue queue) {
    CHECK(clFinish(queue));
    usleep(2000);
}

static void chain(cl_command_queue queue, int rounds, size_t parts) {
    while (rounds--) {
        run(queue, "copy_chained", parts);
        run(queue, "copy_chained", parts);
        run(queue, "math_chained", parts);
    }
    CHECK(clFinish(queue));
}

static long resident_kib(void) {
    long pages = 0;
    FILE *file = fopen("/proc/self/statm", "r");
    if (fscanf(file, "%*d %ld", &pages) != 1) exit(1);
    fclose(file);
    return pages * (getpagesize() / 1024);
}

int main(int argc, char **argv) {
    struct cl cl = open_cl();
    const char *mode = argc > 1 ? argv[1] : "alone";
    program = build(&cl, SOURCE);
    from = MAKE(clCreateBuffer, cl.context, 0, BYTES, NULL);
    to = MAKE(clCreateBuffer, cl.context, 0, BYTES, NULL);
    CHECK(clEnqueueFillBuffer(cl.queue, from, "abcd", 4, 0, BYTES, 0, NULL, NULL));
    CHECK(clEnqueueFillBuffer(cl.queue, to, "efgh", 4, 0, BYTES, 0, NULL, NULL));
    rest(cl.queue);

    if (is(mode, "alone")) {
        for (int i = 0; i < 20; i++) {
            run(cl.queue, i % 2 ? "math_alone" : "copy_alone", 1);
            rest(cl.queue);
        }
        chain(cl.queue, 20, 1);
    } else if (is(mode, "waited")) {
        for (int i = 0; i < 600; i++) {
            run(cl.queue, i % 3 ? "copy_alone" : "math_alone", 1);
            CHECK(clFinish(cl.queue));
        }
    } else if (is(mode, "overlap")) {
        cl_command_queue other = new_queue(&cl, 0);
        for (int i = 0; i < 10; i++) {
            run(cl.queue, "math_alone", 1);
            CHECK(clFlush(cl.queue));
            run(other, "copy_alone", 1);
            rest(other);
            rest(cl.queue);
        }
    } else if (is(mode, "parts")) {
        for (size_t parts = 2; parts <= 16; parts *= 2) chain(cl.queue, 50, parts);
    } else {
        for (long long start = now_ns(), second = 1; second <= atoi(argv[2]);) {
            chain(cl.queue, 100, 1);
            if (now_ns() - start > second * 1000000000) fprintf(stderr, "%lld s: %ld KiB\n", second++, resident_kib());
        }
    }
    return 0;
}
