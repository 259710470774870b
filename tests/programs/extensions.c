// extensions FEATURE [SPIR-V FILE]: uses functions that are looked up by name, on every platform in turn.
#include "look_up.h"

static void usm(void) {
    require(has_extension(&cl, "cl_intel_unified_shared_memory"), "USM");
    FIND(void *, clHostMemAllocINTEL, cl_context, void *, size_t, cl_uint, cl_int *);
    FIND(void *, clDeviceMemAllocINTEL, cl_context, cl_device_id, void *, size_t, cl_uint, cl_int *);
    FIND(void *, clSharedMemAllocINTEL, cl_context, cl_device_id, void *, size_t, cl_uint, cl_int *);
    FIND(cl_int, clMemFreeINTEL, cl_context, void *);
    FIND(cl_int, clMemBlockingFreeINTEL, cl_context, void *);
    FIND(cl_int, clSetKernelArgMemPointerINTEL, cl_kernel, cl_uint, void *);
    FIND(cl_int, clEnqueueMemFillINTEL, cl_command_queue, void *, const void *, size_t, size_t, WAIT_LIST);
    FIND(cl_int, clEnqueueMemcpyINTEL, cl_command_queue, cl_bool, void *, const void *, size_t, WAIT_LIST);
    int *host = MAKE(clHostMemAllocINTEL, cl.context, NULL, 1024, 0);
    void *device = MAKE(clDeviceMemAllocINTEL, cl.context, cl.device, NULL, 2048, 0);
    void *shared = MAKE(clSharedMemAllocINTEL, cl.context, cl.device, NULL, 4096, 0);
    CHECK(clEnqueueMemFillINTEL(cl.queue, device, &(int){41}, sizeof(int), 2048, 0, NULL, NULL));
    CHECK(clSetKernelArgMemPointerINTEL(cl.kernel, 0, device));
    launch(&cl, 1);
    CHECK(clEnqueueMemcpyINTEL(cl.queue, CL_TRUE, host, device, 1024, 0, NULL, NULL));
    printf("result %d\n", *host);
    CHECK(clMemBlockingFreeINTEL(cl.context, device) || clMemFreeINTEL(cl.context, shared) || clMemFreeINTEL(cl.context, host));
}

// From revision 0.9.5, every command of a command buffer takes properties.
static bool commands_take_properties(void) {
    cl_name_version list[256] = {0};
    CHECK(clGetDeviceInfo(cl.device, CL_DEVICE_EXTENSIONS_WITH_VERSION, sizeof list, list, NULL));
    for (size_t i = 0; i < COUNT(list); i++)
        if (is(list[i].name, "cl_khr_command_buffer")) return list[i].version >= CL_MAKE_VERSION(0, 9, 5);
    require(false, "command buffers");
    return false;
}

static void command_buffers(void) {
    bool properties = commands_take_properties();
    FIND(void *, clCreateCommandBufferKHR, cl_uint, cl_command_queue *, void *, cl_int *);
    FIND(cl_int, clCommandNDRangeKernelKHR, void *, void *, void *, cl_kernel, cl_uint, size_t *, size_t *, size_t *, SYNC_POINTS);
    FIND(cl_int, clFinalizeCommandBufferKHR, void *);
    FIND(cl_int, clEnqueueCommandBufferKHR, cl_uint, cl_command_queue *, void *, WAIT_LIST);
    FIND(cl_int, clReleaseCommandBufferKHR, void *);
    void *commands = MAKE(clCreateCommandBufferKHR, 1, &cl.queue, NULL);
    cl_program program = build(&cl, "kernel void twice(global int *x) { x[get_global_id(0)] *= 2; }");
    cl_kernel twice = kernel_of(&cl, program, "twice"), kernels[] = {cl.kernel, cl.kernel, twice};
    cl_uint point = 0, last = 0;
    for (int i = 0; i < 3; i++, last = point)
        CHECK(clCommandNDRangeKernelKHR(commands, NULL, NULL, kernels[i], 1, NULL, &(size_t){ITEMS}, NULL, i > 0,
                                        i ? &last : NULL, &point, NULL));
    if (properties) {
        FIND(cl_int, clCommandCopyBufferKHR, void *, void *, void *, cl_mem, cl_mem, size_t, size_t, size_t, SYNC_POINTS);
        CHECK(clCommandCopyBufferKHR(commands, NULL, NULL, cl.buffer, cl.buffer, 0, 512, 100, 1, &last, &point, NULL));
    } else {
        FIND(cl_int, clCommandCopyBufferKHR, void *, void *, cl_mem, cl_mem, size_t, size_t, size_t, SYNC_POINTS);
        CHECK(clCommandCopyBufferKHR(commands, NULL, cl.buffer, cl.buffer, 0, 512, 100, 1, &last, &point, NULL));
    }
    printf("sync point %u\n", point - last);
    CHECK(clFinalizeCommandBufferKHR(commands));
    CHECK(clEnqueueCommandBufferKHR(0, NULL, commands, 0, NULL, NULL) || clFinish(cl.queue));
    CHECK(clEnqueueCommandBufferKHR(1, &cl.queue, commands, 0, NULL, NULL) || clFinish(cl.queue));
    print_result(&cl);
    CHECK(clReleaseCommandBufferKHR(commands) || clReleaseKernel(twice) || clReleaseProgram(program));
}

static void semaphores(void) {
    FIND(void *, clCreateSemaphoreWithPropertiesKHR, cl_context, cl_ulong *, cl_int *);
    FIND(cl_int, clEnqueueSignalSemaphoresKHR, cl_command_queue, cl_uint, void **, void *, WAIT_LIST);
    FIND(cl_int, clEnqueueWaitSemaphoresKHR, cl_command_queue, cl_uint, void **, void *, WAIT_LIST);
    FIND(cl_int, clReleaseSemaphoreKHR, void *);
    enum { TYPE = 0x203D, BINARY = 1 };
    void *semaphore = MAKE(clCreateSemaphoreWithPropertiesKHR, cl.context, (cl_ulong[]){TYPE, BINARY, 0});
    CHECK(clEnqueueSignalSemaphoresKHR(cl.queue, 1, &semaphore, NULL, 0, NULL, NULL));
    CHECK(clEnqueueWaitSemaphoresKHR(cl.queue, 1, &semaphore, NULL, 0, NULL, NULL));
    CHECK(clFinish(cl.queue) || clReleaseSemaphoreKHR(semaphore));
}

static void nvidia_buffer(cl_platform_id other) {
    FIND(cl_mem, clCreateBufferNV, cl_context, cl_mem_flags, cl_bitfield, size_t, void *, cl_int *);
    // A layer that keeps one pointer for each name would now have the other platform's.
    clGetExtensionFunctionAddressForPlatform(other, "clCreateBufferNV");
    cl_mem buffer = MAKE(clCreateBufferNV, cl.context, CL_MEM_READ_WRITE, 0, 1 << 20, NULL);
    CHECK(clEnqueueMigrateMemObjects(cl.queue, 1, &buffer, 0, 0, NULL, NULL));
    CHECK(clFinish(cl.queue) || clReleaseMemObject(buffer));
}

static void intermediate_language(const char *path) {
    require(has_extension(&cl, "cl_khr_il_program"), "SPIR-V");
    static char module[4096];
    size_t size = fread(module, 1, sizeof module, fopen(path, "r"));
    // Some drivers have the extension only under its core name.
    __typeof__(clCreateProgramWithIL) *makers[] = {
        clCreateProgramWithIL, clGetExtensionFunctionAddressForPlatform(cl.platform, "clCreateProgramWithILKHR")};
    for (int i = 0; i < 2 && makers[i]; i++) {
        cl_program program = MAKE(makers[i], cl.context, module, size);
        CHECK(clBuildProgram(program, 0, NULL, NULL, NULL, NULL));
        cl_kernel kernel = MAKE(clCreateKernel, program, "from_il");
        launch_on(cl.queue, kernel, NULL, NULL);
        CHECK(clFinish(cl.queue) || clReleaseKernel(kernel) || clReleaseProgram(program));
        puts(i ? "clCreateProgramWithILKHR" : "clCreateProgramWithIL");
    }
}

static void unknown_names(void) {
    const char *names[] = {"clAbsentMOCK", "", "clEnqueueWaitSemaphoresKHR", "clImportMemoryARM", "clCreateBufferNV"};
    for (size_t i = 0; i < COUNT(names); i++)
        printf("%s: %d %d\n", names[i], !clGetExtensionFunctionAddressForPlatform(cl.platform, names[i]),
               !clGetExtensionFunctionAddress(names[i]));
    cl_int (*index)(void) = clGetExtensionFunctionAddressForPlatform(cl.platform, "clPlatformIndexMOCK");
    printf("platform %d\n", index ? index() : -1);
    launch(&cl, 1);
    print_result(&cl);
}

int main(int argc, char **argv) {
    cl_platform_id platforms[4];
    cl_uint count;
    CHECK(clGetPlatformIDs(COUNT(platforms), platforms, &count));
    for (cl_uint i = 0; i < count; i++) {
        cl = open_platform(platforms[i]);
        if (is(argv[1], "usm")) usm();
        if (is(argv[1], "command_buffers")) command_buffers();
        if (is(argv[1], "semaphores")) semaphores();
        if (is(argv[1], "nvidia_buffer")) nvidia_buffer(platforms[count - 1 - i]);
        if (is(argv[1], "il")) intermediate_language(argv[2]);
        if (is(argv[1], "unknown")) unknown_names();
        close_cl(&cl);
    }
}
