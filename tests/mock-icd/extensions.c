// Functions that a program looks up by name. Their signatures are written out here, because those
// of the headers change between releases. The first platform has command buffers of revision 0.9.7,
// the second of 0.9.0, whose commands take no properties.
#include "mock.h"

enum {
    MEMFILL_INTEL = 0x4204, MEMCPY_INTEL, MIGRATEMEM_INTEL, MEMADVISE_INTEL,
    SEMAPHORE_WAIT = 0x2042, SEMAPHORE_SIGNAL,
    RUN_COMMAND_BUFFER = 0x12A8,
};

// Each platform has its own copy of these, which counts calls with the other's context.
#define OWN_FUNCTIONS(n)                                                                                               \
    static cl_int platform_index_##n(void) { return n; }                                                               \
    static cl_mem buffer_nv_##n(cl_context context, cl_mem_flags flags, cl_bitfield nv_flags, size_t size, void *host, \
                                cl_int *errcode_ret) {                                                                 \
        if (context && context->o.platform->index != n) TALLY(foreign_calls, 1);                                       \
        return clCreateBuffer(context, flags, size, host, errcode_ret);                                                \
    }
OWN_FUNCTIONS(0)
OWN_FUNCTIONS(1)

static void *host_alloc(cl_context context, const cl_ulong *properties, size_t size, cl_uint alignment, cl_int *errcode_ret) {
    void *pointer = allocate(USM, context, size);
    GIVE(pointer, pointer ? CL_SUCCESS : CL_INVALID_BUFFER_SIZE);
}

static void *device_alloc(cl_context context, cl_device_id device, const cl_ulong *properties, size_t size,
                          cl_uint alignment, cl_int *errcode_ret) {
    return host_alloc(context, properties, size, alignment, errcode_ret);
}

static cl_int usm_free(cl_context context, void *pointer) { return deallocate(USM, pointer), CL_SUCCESS; }

static cl_int usm_fill(cl_command_queue queue, void *to, const void *pattern, size_t pattern_size, size_t size, WAIT_LIST) {
    return TRANSFER(MEMFILL_INTEL, size, false);
}

static cl_int usm_set(cl_command_queue queue, void *to, cl_int value, size_t size, WAIT_LIST) {
    return TRANSFER(MEMFILL_INTEL, size, false);
}

static cl_int usm_copy(cl_command_queue queue, cl_bool blocking, void *to, const void *from, size_t size, WAIT_LIST) {
    return TRANSFER(MEMCPY_INTEL, size, blocking);
}

static cl_int usm_migrate(cl_command_queue queue, const void *pointer, size_t size, cl_bitfield flags, WAIT_LIST) {
    return TRANSFER(MIGRATEMEM_INTEL, size, false);
}

static cl_int usm_advise(cl_command_queue queue, const void *pointer, size_t size, cl_uint advice, WAIT_LIST) {
    return ENQUEUE(MEMADVISE_INTEL, 1000);
}

static void *create_semaphore(cl_context context, const cl_ulong *properties, cl_int *errcode_ret) {
    LOCKED;
    REFUSE_IF(!is(CONTEXT, context), CL_INVALID_CONTEXT);
    GIVE(create(SEMAPHORE, context), CL_SUCCESS);
}

static cl_int retain_semaphore(void *handle) { return retain(SEMAPHORE, handle, CL_INVALID_VALUE); }
static cl_int release_semaphore(void *handle) { return release(SEMAPHORE, handle, CL_INVALID_VALUE); }

static cl_int wait_semaphores(cl_command_queue queue, cl_uint count, void **semaphores, const cl_ulong *payloads, WAIT_LIST) {
    return ENQUEUE(SEMAPHORE_WAIT, 1000);
}

static cl_int signal_semaphores(cl_command_queue queue, cl_uint count, void **semaphores, const cl_ulong *payloads, WAIT_LIST) {
    return ENQUEUE(SEMAPHORE_SIGNAL, 1000);
}

// Like a kernel, a command buffer is an object with a duration. Its parent is its queue.
typedef cl_kernel command_buffer;
#define SYNC_POINTS cl_uint point_count, const cl_uint *points, cl_uint *point, void **mutable_handle

static command_buffer create_command_buffer(cl_uint count, const cl_command_queue *queues, const cl_ulong *properties,
                                            cl_int *errcode_ret) {
    LOCKED;
    REFUSE_IF(count != 1 || !queues || !is(QUEUE, queues[0]), CL_INVALID_VALUE);
    GIVE(create(COMMAND_BUFFER, queues[0]), CL_SUCCESS);
}

static cl_int retain_command_buffer(void *handle) { return retain(COMMAND_BUFFER, handle, CL_INVALID_VALUE); }
static cl_int release_command_buffer(void *handle) { return release(COMMAND_BUFFER, handle, CL_INVALID_VALUE); }
static cl_int finalize(command_buffer buffer) { return is(COMMAND_BUFFER, buffer) ? CL_SUCCESS : CL_INVALID_VALUE; }

// Writing the sync point shows a caller whether the last arguments arrived in their places.
static cl_int append(command_buffer buffer, long long duration, SYNC_POINTS) {
    if (!is(COMMAND_BUFFER, buffer) || !point_count != !points || mutable_handle) return CL_INVALID_VALUE;
    buffer->duration += duration;
    if (point) *point = buffer->duration;
    return CL_SUCCESS;
}
#define APPEND(duration) append(buffer, duration, point_count, points, point, mutable_handle)

static cl_int record_kernel(command_buffer buffer, cl_command_queue queue, const cl_ulong *properties, cl_kernel kernel,
                            cl_uint dimensions, const size_t *offset, const size_t *global, const size_t *local, SYNC_POINTS) {
    return is(KERNEL, kernel) ? APPEND(kernel->duration) : CL_INVALID_KERNEL;
}

#define COPY cl_mem from, cl_mem to, size_t from_offset, size_t to_offset, size_t size, SYNC_POINTS
static cl_int record_copy_v0(command_buffer buffer, cl_command_queue queue, COPY) {
    return is(MEM, from) && is(MEM, to) ? APPEND(size) : CL_INVALID_MEM_OBJECT;
}

static cl_int record_copy(command_buffer buffer, cl_command_queue queue, const cl_ulong *properties, COPY) {
    return record_copy_v0(buffer, queue, from, to, from_offset, to_offset, size, point_count, points, point, mutable_handle);
}

static cl_int record_barrier_v0(command_buffer buffer, cl_command_queue queue, SYNC_POINTS) { return APPEND(1); }
static cl_int record_barrier(command_buffer buffer, cl_command_queue queue, const cl_ulong *properties, SYNC_POINTS) {
    return APPEND(1);
}

static cl_int run_command_buffer(cl_uint count, cl_command_queue *queues, command_buffer buffer, WAIT_LIST) {
    if (!is(COMMAND_BUFFER, buffer)) return CL_INVALID_VALUE;
    cl_command_queue queue = count ? queues[0] : (cl_command_queue)buffer->o.parent;
    return ENQUEUE(RUN_COMMAND_BUFFER, buffer->duration);
}

static command_buffer remap_command_buffer(command_buffer buffer, cl_bool automatic, cl_uint count, const cl_command_queue *queues,
                                           cl_uint handle_count, void *handles, void *handles_ret, cl_int *errcode_ret) {
    command_buffer copy = create_command_buffer(count, queues, NULL, errcode_ret);
    if (copy) copy->duration = buffer->duration;
    return copy;
}

// Every surface is 64 by 64 pixels of 4 bytes, and every OpenGL buffer has 4096 bytes.
static cl_mem from_surface(cl_context context, cl_mem_flags flags, void *surface, cl_uint plane, cl_int *errcode_ret) {
    return clCreateImage2D(context, flags, &(cl_image_format){CL_RGBA, CL_UNORM_INT8}, 64, 64, 0, NULL, errcode_ret);
}

static cl_mem from_gl_buffer(cl_context context, cl_mem_flags flags, cl_uint name, cl_int *errcode_ret) {
    return clCreateBuffer(context, flags, 4096, NULL, errcode_ret);
}

static cl_int hand_over(cl_command_queue queue, cl_uint count, const cl_mem *memories, WAIT_LIST) {
    return ENQUEUE(CL_COMMAND_ACQUIRE_GL_OBJECTS, 1000);
}

static void *svm_alloc(cl_context context, const cl_ulong *properties, cl_uint type, size_t size, cl_int *errcode_ret) {
    void *pointer = allocate(SVM, context, size);
    GIVE(pointer, pointer ? CL_SUCCESS : CL_INVALID_BUFFER_SIZE);
}

static cl_int svm_free(cl_context context, const cl_ulong *properties, cl_bitfield flags, void *pointer) {
    return deallocate(SVM, pointer), CL_SUCCESS;
}

// A private function, whose arguments fill the registers and go on in the stack. It takes `seconds`.
static cl_int spin(cl_command_queue queue, double seconds, long a, long b, long c, long d, long e, long f, long sum, WAIT_LIST) {
    return a + b + c + d + e + f == sum ? ENQUEUE(CL_COMMAND_TASK, seconds * 1e9) : CL_INVALID_VALUE;
}

static void *extension_function(cl_platform_id platform, const char *name) {
    // The second function, if there is one, is the second platform's.
    static const struct { const char *name; void *functions[MAX_PLATFORMS]; } TABLE[] = {
        {"clIcdGetPlatformIDsKHR", {clGetPlatformIDs}},
        {"clGetPlatformInfo", {clGetPlatformInfo}},
        {"clPlatformIndexMOCK", {platform_index_0, platform_index_1}},
        {"clCreateBufferNV", {buffer_nv_0, buffer_nv_1}},
        {"clCreateCommandQueueWithPropertiesKHR", {clCreateCommandQueueWithProperties}},
        {"clCreateProgramWithILKHR", {clCreateProgramWithIL}},
        {"clHostMemAllocINTEL", {host_alloc}},
        {"clDeviceMemAllocINTEL", {device_alloc}},
        {"clSharedMemAllocINTEL", {device_alloc}},
        {"clMemFreeINTEL", {usm_free}},
        {"clMemBlockingFreeINTEL", {usm_free}},
        {"clSetKernelArgMemPointerINTEL", {clSetKernelArgSVMPointer}},
        {"clEnqueueMemFillINTEL", {usm_fill}},
        {"clEnqueueMemsetINTEL", {usm_set}},
        {"clEnqueueMemcpyINTEL", {usm_copy}},
        {"clEnqueueMigrateMemINTEL", {usm_migrate}},
        {"clEnqueueMemAdviseINTEL", {usm_advise}},
        {"clCreateSemaphoreWithPropertiesKHR", {create_semaphore}},
        {"clRetainSemaphoreKHR", {retain_semaphore}},
        {"clReleaseSemaphoreKHR", {release_semaphore}},
        {"clEnqueueWaitSemaphoresKHR", {wait_semaphores}},
        {"clEnqueueSignalSemaphoresKHR", {signal_semaphores}},
        {"clCreateCommandBufferKHR", {create_command_buffer}},
        {"clRetainCommandBufferKHR", {retain_command_buffer}},
        {"clReleaseCommandBufferKHR", {release_command_buffer}},
        {"clFinalizeCommandBufferKHR", {finalize}},
        {"clCommandNDRangeKernelKHR", {record_kernel}},
        {"clCommandCopyBufferKHR", {record_copy, record_copy_v0}},
        {"clCommandBarrierWithWaitListKHR", {record_barrier, record_barrier_v0}},
        {"clEnqueueCommandBufferKHR", {run_command_buffer}},
        {"clRemapCommandBufferKHR", {remap_command_buffer}},
        {"clCreateFromGLBuffer", {from_gl_buffer}},
        {"clCreateFromVA_APIMediaSurfaceINTEL", {from_surface}},
        {"clEnqueueAcquireVA_APIMediaSurfacesINTEL", {hand_over}},
        {"clEnqueueReleaseVA_APIMediaSurfacesINTEL", {hand_over}},
        {"clSVMAllocWithPropertiesKHR", {svm_alloc}},
        {"clSVMFreeWithPropertiesKHR", {svm_free}},
        {"clSVMAllocARM", {clSVMAlloc}},
        {"clEnqueueSVMMemcpyARM", {clEnqueueSVMMemcpy}},
        {"clEnqueueSVMFreeARM", {clEnqueueSVMFree}},
        {"clCreateBufferMOCK", {clCreateBuffer}},
        {"clRetainMemObjectMOCK", {clRetainMemObject}},
        {"clReleaseMemObjectMOCK", {clReleaseMemObject}},
        {"clSVMFreeMOCK", {svm_free}},
        {"clEnqueueSpinMOCK", {spin}},
    };
    for (size_t i = 0; name && i < COUNT(TABLE); i++)
        if (!strcmp(name, TABLE[i].name)) return TABLE[i].functions[platform ? platform->index : 0] ?: TABLE[i].functions[0];
    return NULL;
}

void *clGetExtensionFunctionAddressForPlatform(cl_platform_id platform, const char *name) {
    return extension_function(platform, name);
}

void *clGetExtensionFunctionAddress(const char *name) { return extension_function(NULL, name); }
