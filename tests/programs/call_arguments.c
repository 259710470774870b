// Calls with arguments of every sort, for --call-args.
#include "common.h"

int main(void) {
    struct cl cl = open_cl();
    cl_program program = build(&cl, "kernel void scale(global int *x, int n, float f, local int *l, char2 c) {}");
    cl_kernel kernel = kernel_of(&cl, program, "scale");
    cl_mem other = MAKE(clCreateBuffer, cl.context, CL_MEM_READ_ONLY | CL_MEM_ALLOC_HOST_PTR, 4096, NULL);
    cl_event first;
    CHECK(clSetKernelArg(kernel, 1, 4, &(int){-7}) || clSetKernelArg(kernel, 2, 4, &(float){1.5f}));
    CHECK(clSetKernelArg(kernel, 3, 128, NULL) || clSetKernelArg(kernel, 4, 2, "\x01\xfe"));
    CHECK(clEnqueueNDRangeKernel(cl.queue, kernel, 2, NULL, (size_t[]){8, 4}, (size_t[]){2, 2}, 0, NULL, &first));
    CHECK(clSetKernelArg(kernel, 0, sizeof other, &other));
    launch_on(cl.queue, kernel, first, NULL);
    print_result(&cl);
    printf("%d\n", !clCreateKernel(program, "ab\"sent\n", NULL));
    printf("%d\n", INFO(cl_device_type, clGetDeviceInfo, cl.device, CL_DEVICE_TYPE) != 0);
    CHECK(clReleaseEvent(first) || clReleaseMemObject(other) || clReleaseKernel(kernel) || clReleaseProgram(program));
    close_cl(&cl);
}
