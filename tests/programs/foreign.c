// foreign TOPIC: correct uses of vendors' functions, which release all that they make.
#include "look_up.h"

static void video_surfaces(void) {
    FIND(cl_mem, clCreateFromVA_APIMediaSurfaceINTEL, cl_context, cl_mem_flags, void *, cl_uint, cl_int *);
    FIND(cl_int, clEnqueueAcquireVA_APIMediaSurfacesINTEL, cl_command_queue, cl_uint, const cl_mem *, WAIT_LIST);
    FIND(cl_int, clEnqueueReleaseVA_APIMediaSurfacesINTEL, cl_command_queue, cl_uint, const cl_mem *, WAIT_LIST);
    for (int i = 0; i < 3; i++) {
        cl_event event;
        cl_mem surface = MAKE(clCreateFromVA_APIMediaSurfaceINTEL, cl.context, 0, NULL, 0);
        CHECK(clEnqueueAcquireVA_APIMediaSurfacesINTEL(cl.queue, 1, &surface, 0, NULL, NULL));
        CHECK(clEnqueueReleaseVA_APIMediaSurfacesINTEL(cl.queue, 1, &surface, 0, NULL, &event));
        CHECK(clWaitForEvents(1, &event) || clReleaseEvent(event) || clReleaseMemObject(surface));
    }
}

static void opengl(void) {
    FIND(cl_mem, clCreateFromGLBuffer, cl_context, cl_mem_flags, cl_uint, cl_int *);
    cl_mem buffer = MAKE(clCreateFromGLBuffer, cl.context, 0, 1);
    CHECK(clEnqueueReadBuffer(cl.queue, buffer, CL_TRUE, 0, sizeof(int), &(int){0}, 0, NULL, NULL));
    CHECK(clReleaseMemObject(buffer));
}

static void svm(void) {
    FIND(void *, clSVMAllocWithPropertiesKHR, cl_context, void *, cl_uint, size_t, cl_int *);
    FIND(cl_int, clSVMFreeWithPropertiesKHR, cl_context, void *, cl_bitfield, void *);
    FIND(void *, clSVMAllocARM, cl_context, cl_mem_flags, size_t, cl_uint);
    FIND(cl_int, clEnqueueSVMFreeARM, cl_command_queue, cl_uint, void **, void *, void *, WAIT_LIST);
    CHECK(clSVMFreeWithPropertiesKHR(cl.context, NULL, 0, clSVMAlloc(cl.context, 0, 100, 0)));
    clSVMFree(cl.context, MAKE(clSVMAllocWithPropertiesKHR, cl.context, NULL, 0, 200));
    void *pointer = clSVMAllocARM(cl.context, 0, 300, 0);
    CHECK(clEnqueueSVMFreeARM(cl.queue, 1, &pointer, NULL, NULL, 0, NULL, NULL) || clFinish(cl.queue));
}

static void remap(void) {
    FIND(void *, clCreateCommandBufferKHR, cl_uint, cl_command_queue *, void *, cl_int *);
    FIND(cl_int, clCommandNDRangeKernelKHR, void *, void *, void *, cl_kernel, cl_uint, size_t *, size_t *, size_t *, SYNC_POINTS);
    FIND(cl_int, clFinalizeCommandBufferKHR, void *);
    FIND(void *, clRemapCommandBufferKHR, void *, cl_bool, cl_uint, cl_command_queue *, cl_uint, void *, void *, cl_int *);
    FIND(cl_int, clEnqueueCommandBufferKHR, cl_uint, cl_command_queue *, void *, WAIT_LIST);
    FIND(cl_int, clReleaseCommandBufferKHR, void *);
    void *first = MAKE(clCreateCommandBufferKHR, 1, &cl.queue, NULL);
    CHECK(clCommandNDRangeKernelKHR(first, NULL, NULL, cl.kernel, 1, NULL, &(size_t){ITEMS}, NULL, 0, NULL, NULL, NULL));
    CHECK(clFinalizeCommandBufferKHR(first));
    // The copy is likely to get the handle of a buffer that was just released.
    CHECK(clReleaseCommandBufferKHR(MAKE(clCreateCommandBufferKHR, 1, &cl.queue, NULL)));
    void *copy = MAKE(clRemapCommandBufferKHR, first, CL_TRUE, 1, &cl.queue, 0, NULL, NULL);
    CHECK(clEnqueueCommandBufferKHR(0, NULL, copy, 0, NULL, NULL) || clFinish(cl.queue));
    CHECK(clReleaseCommandBufferKHR(copy) || clReleaseCommandBufferKHR(first));
}

// An image of 8 by 8 pixels with 4 mip levels, one with the two planes of NV12, and memory of another API.
static void sizes(void) {
    enum { NV12 = 0x410E, OPAQUE_FD = 0x2060 };
    cl_image_desc plain = {CL_MEM_OBJECT_IMAGE2D, 8, 8}, mipmapped = {CL_MEM_OBJECT_IMAGE2D, 8, 8, .num_mip_levels = 4};
    cl_mem made[3];
    made[0] = MAKE(clCreateImage, cl.context, 0, &(cl_image_format){CL_RGBA, CL_UNORM_INT8}, &mipmapped, NULL);
    made[1] = MAKE(clCreateImage, cl.context, 0, &(cl_image_format){NV12, CL_UNORM_INT8}, &plain, NULL);
    made[2] = MAKE(clCreateBufferWithProperties, cl.context, (cl_mem_properties[]){OPAQUE_FD, 0, 0}, 0, 1 << 20, NULL);
    for (size_t i = 0; i < COUNT(made); i++) CHECK(clReleaseMemObject(made[i]));
}

// No registry has these functions, so the layer can only go by their names.
static void private_objects(void) {
    FIND(cl_mem, clCreateBufferMOCK, cl_context, cl_mem_flags, size_t, void *, cl_int *);
    FIND(cl_int, clRetainMemObjectMOCK, cl_mem);
    FIND(cl_int, clReleaseMemObjectMOCK, cl_mem);
    FIND(cl_int, clSVMFreeMOCK, cl_context, void *, cl_bitfield, void *);
    cl_mem known = MAKE(clCreateBuffer, cl.context, 0, 64, NULL);
    CHECK(clRetainMemObjectMOCK(known) || clReleaseMemObject(known) || clReleaseMemObjectMOCK(known));
    cl_mem unknown = MAKE(clCreateBufferMOCK, cl.context, 0, 64, NULL);
    CHECK(clSetKernelArg(cl.kernel, 0, sizeof unknown, &unknown));
    launch(&cl, 1);
    CHECK(clFinish(cl.queue) || clReleaseMemObject(unknown));
    CHECK(clSVMFreeMOCK(cl.context, NULL, 0, clSVMAlloc(cl.context, 0, 100, 0)));
}

// Keeps the device busy for 0.2 s between two launches.
static void private_command(void) {
    FIND(cl_int, clEnqueueSpinMOCK, cl_command_queue, double, long, long, long, long, long, long, long, WAIT_LIST);
    cl_event event;
    launch(&cl, 1);
    printf("a wrong sum gives %d\n", clEnqueueSpinMOCK(cl.queue, 0.2, 1, 2, 3, 4, 5, 6, 20, 0, NULL, NULL));
    CHECK(clEnqueueSpinMOCK(cl.queue, 0.2, 1, 2, 3, 4, 5, 6, 21, 0, NULL, &event) || clWaitForEvents(1, &event));
    printf("its time gives %d\n", clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, 8, &(cl_ulong){0}, NULL));
    launch(&cl, 1);
    CHECK(clFinish(cl.queue) || clReleaseEvent(event));
}

int main(int argc, char **argv) {
    cl = open_cl();
#define TOPIC(function) if (is(argv[1], #function)) function()
    TOPIC(video_surfaces); TOPIC(opengl); TOPIC(svm); TOPIC(remap); TOPIC(sizes); TOPIC(private_objects); TOPIC(private_command);
    close_cl(&cl);
}
