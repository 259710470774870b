// allocations peak|images|exhaust: memory whose sizes are known to the byte.
#include "common.h"
#include <clprof.h>

static struct cl cl;

static cl_mem buffer(cl_context context, size_t bytes) { return MAKE(clCreateBuffer, context, 0, bytes, NULL); }

// Live bytes: 1024, 101024, 121024, 124024, 127324, 27324, 7324, 4324, 1024, 0.
static void peak(void) {
    static char host[1 << 20];
    cl_context other = MAKE(clCreateContext, NULL, 1, &cl.device, NULL, NULL);
    cl_mem borrowed = MAKE(clCreateBuffer, cl.context, CL_MEM_USE_HOST_PTR, sizeof host, host);
    cl_mem parent = buffer(cl.context, 100000);
    clprofNameObject(parent, "weights");
    cl_mem view = MAKE(clCreateSubBuffer, parent, 0, CL_BUFFER_CREATE_TYPE_REGION, &(cl_buffer_region){0, 50000});
    CHECK(clReleaseMemObject(parent));
    cl_mem elsewhere = buffer(other, 20000);
    void *svm = clSVMAlloc(cl.context, CL_MEM_READ_WRITE, 3000, 0);
    require(svm, "SVM");
    fprintf(stderr, "address=%zu\nbefore_peak=%lld\n", (size_t)svm, now_ns());
    cl_mem last = buffer(cl.context, 3300);
    fprintf(stderr, "after_peak=%lld\n", now_ns());
    CHECK(clReleaseMemObject(view) || clReleaseMemObject(elsewhere));
    clSVMFree(cl.context, svm);
    CHECK(clReleaseMemObject(last) || clReleaseMemObject(borrowed) || clReleaseContext(other));
}

static void image(cl_channel_type type, cl_image_desc shape, void *host) {
    cl_mem_flags flags = host ? CL_MEM_USE_HOST_PTR : 0;
    CHECK(clReleaseMemObject(MAKE(clCreateImage, cl.context, flags, &(cl_image_format){CL_RGBA, type}, &shape, host)));
}

static void images(void) {
    static char host[4096] __attribute__((aligned(4096)));
    require(INFO(cl_bool, clGetDeviceInfo, cl.device, CL_DEVICE_IMAGE_SUPPORT), "images");
    image(CL_UNORM_INT8, (cl_image_desc){CL_MEM_OBJECT_IMAGE1D, 7}, NULL);
    image(CL_FLOAT, (cl_image_desc){CL_MEM_OBJECT_IMAGE2D, 7, 5}, NULL);
    image(CL_UNSIGNED_INT16, (cl_image_desc){CL_MEM_OBJECT_IMAGE3D, 7, 5, 3}, NULL);
    image(CL_UNORM_INT8, (cl_image_desc){CL_MEM_OBJECT_IMAGE1D_ARRAY, 7, .image_array_size = 11}, NULL);
    image(CL_UNORM_INT8, (cl_image_desc){CL_MEM_OBJECT_IMAGE2D_ARRAY, 7, 5, .image_array_size = 11}, NULL);
    image(CL_UNORM_INT8, (cl_image_desc){CL_MEM_OBJECT_IMAGE1D_BUFFER, 200, .buffer = cl.buffer}, NULL);
    image(CL_UNORM_INT8, (cl_image_desc){CL_MEM_OBJECT_IMAGE2D, 32, 32}, host);
}

// Holds 600,000 bytes more, and then asks for as many as the test says.
static void exhaust(size_t bytes) {
    cl_mem held[] = {buffer(cl.context, 400000), buffer(cl.context, 200000)};
    cl_int error;
    require(!clCreateBuffer(cl.context, 0, bytes, NULL, &error), "a limit on memory");
    printf("%d\n", error);
    CHECK(clReleaseMemObject(held[0]) || clReleaseMemObject(held[1]));
}

// NVIDIA's driver allocates late, and so accepts any size.
static void vast(void) {
    cl_mem held[3];
    for (int i = 0; i < 3; i++) held[i] = buffer(cl.context, INT64_MAX);
    for (int i = 0; i < 3; i++) CHECK(clReleaseMemObject(held[i]));
}

int main(int argc, char **argv) {
    cl = open_cl();
    if (is(argv[1], "peak")) peak();
    if (is(argv[1], "images")) images();
    if (is(argv[1], "exhaust")) exhaust(atol(argv[2]));
    if (is(argv[1], "vast")) vast();
    close_cl(&cl);
}
