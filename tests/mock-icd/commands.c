// The enqueue calls: each checks its objects and says how long its command takes.
#include "mock.h"

#define NEED(memory) if (!is(MEM, memory)) return CL_INVALID_MEM_OBJECT
#define NEED_RANGE(memory, start, bytes) \
    NEED(memory);                        \
    if (!(bytes) || (start) > (memory)->size || (bytes) > (memory)->size - (start)) return CL_INVALID_VALUE
#define NEED_REGION(memory) \
    NEED(memory);           \
    if (!region) return CL_INVALID_VALUE
#define VOLUME (region[0] * region[1] * region[2])
#define PITCHES size_t row_a, size_t slice_a, size_t row_b, size_t slice_b
typedef const size_t *triple;

cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions, const size_t *offset,
                              const size_t *global, const size_t *local, WAIT_LIST) {
    if (!is(KERNEL, kernel)) return CL_INVALID_KERNEL;
    if (dimensions < 1 || dimensions > 3) return CL_INVALID_WORK_DIMENSION;
    for (cl_uint i = 0; global && local && i < dimensions; i++)
        if (!local[i] || global[i] % local[i]) return CL_INVALID_WORK_GROUP_SIZE;
    long long duration = offset && !strcmp(kernel->o.storage, "by_offset") ? (long long)*offset : kernel->duration;
    return ENQUEUE(CL_COMMAND_NDRANGE_KERNEL, duration, false, kernel->o.storage);
}

cl_int clEnqueueTask(cl_command_queue queue, cl_kernel kernel, WAIT_LIST) {
    if (!is(KERNEL, kernel)) return CL_INVALID_KERNEL;
    return ENQUEUE(CL_COMMAND_TASK, kernel->duration, false, kernel->o.storage);
}

cl_int clEnqueueNativeKernel(cl_command_queue queue, void (*function)(void *), void *arguments, size_t size,
                             cl_uint count, const cl_mem *memories, const void **places, WAIT_LIST) {
    return function ? ENQUEUE(CL_COMMAND_NATIVE_KERNEL, script.kernel_ns) : CL_INVALID_VALUE;
}

cl_int clEnqueueReadBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocking, size_t offset, size_t size, void *to,
                           WAIT_LIST) {
    NEED_RANGE(buffer, offset, size);
    return to ? TRANSFER(CL_COMMAND_READ_BUFFER, size, blocking) : CL_INVALID_VALUE;
}

cl_int clEnqueueWriteBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocking, size_t offset, size_t size,
                            const void *from, WAIT_LIST) {
    NEED_RANGE(buffer, offset, size);
    return from ? TRANSFER(CL_COMMAND_WRITE_BUFFER, size, blocking) : CL_INVALID_VALUE;
}

cl_int clEnqueueCopyBuffer(cl_command_queue queue, cl_mem from, cl_mem to, size_t from_offset, size_t to_offset,
                           size_t size, WAIT_LIST) {
    NEED_RANGE(from, from_offset, size);
    NEED_RANGE(to, to_offset, size);
    return TRANSFER(CL_COMMAND_COPY_BUFFER, size, false);
}

cl_int clEnqueueFillBuffer(cl_command_queue queue, cl_mem buffer, const void *pattern, size_t pattern_size, size_t offset,
                           size_t size, WAIT_LIST) {
    NEED_RANGE(buffer, offset, size);
    return pattern ? TRANSFER(CL_COMMAND_FILL_BUFFER, size, false) : CL_INVALID_VALUE;
}

cl_int clEnqueueReadBufferRect(cl_command_queue queue, cl_mem buffer, cl_bool blocking, triple a, triple b, triple region,
                               PITCHES, void *to, WAIT_LIST) {
    NEED_REGION(buffer);
    return TRANSFER(CL_COMMAND_READ_BUFFER_RECT, VOLUME, blocking);
}

cl_int clEnqueueWriteBufferRect(cl_command_queue queue, cl_mem buffer, cl_bool blocking, triple a, triple b, triple region,
                                PITCHES, const void *from, WAIT_LIST) {
    NEED_REGION(buffer);
    return TRANSFER(CL_COMMAND_WRITE_BUFFER_RECT, VOLUME, blocking);
}

cl_int clEnqueueCopyBufferRect(cl_command_queue queue, cl_mem from, cl_mem to, triple a, triple b, triple region, PITCHES,
                               WAIT_LIST) {
    NEED_REGION(from);
    return TRANSFER(CL_COMMAND_COPY_BUFFER_RECT, VOLUME, false);
}

cl_int clEnqueueReadImage(cl_command_queue queue, cl_mem image, cl_bool blocking, triple origin, triple region, size_t row,
                          size_t slice, void *to, WAIT_LIST) {
    NEED_REGION(image);
    return TRANSFER(CL_COMMAND_READ_IMAGE, VOLUME * image->element, blocking);
}

cl_int clEnqueueWriteImage(cl_command_queue queue, cl_mem image, cl_bool blocking, triple origin, triple region, size_t row,
                           size_t slice, const void *from, WAIT_LIST) {
    NEED_REGION(image);
    return TRANSFER(CL_COMMAND_WRITE_IMAGE, VOLUME * image->element, blocking);
}

cl_int clEnqueueFillImage(cl_command_queue queue, cl_mem image, const void *colour, triple origin, triple region, WAIT_LIST) {
    NEED_REGION(image);
    return TRANSFER(CL_COMMAND_FILL_IMAGE, VOLUME * image->element, false);
}

cl_int clEnqueueCopyImage(cl_command_queue queue, cl_mem image, cl_mem to, triple a, triple b, triple region, WAIT_LIST) {
    NEED_REGION(image);
    return TRANSFER(CL_COMMAND_COPY_IMAGE, VOLUME * image->element, false);
}

cl_int clEnqueueCopyImageToBuffer(cl_command_queue queue, cl_mem image, cl_mem buffer, triple origin, triple region,
                                  size_t offset, WAIT_LIST) {
    NEED_REGION(image);
    return TRANSFER(CL_COMMAND_COPY_IMAGE_TO_BUFFER, VOLUME * image->element, false);
}

cl_int clEnqueueCopyBufferToImage(cl_command_queue queue, cl_mem buffer, cl_mem image, size_t offset, triple origin,
                                  triple region, WAIT_LIST) {
    NEED_REGION(image);
    return TRANSFER(CL_COMMAND_COPY_BUFFER_TO_IMAGE, VOLUME * image->element, false);
}

static char *bytes_of(cl_mem memory) {
    LOCKED;
    if (!memory->host && !memory->o.storage) memory->o.storage = calloc(1, memory->size);
    return memory->host ?: memory->o.storage;
}

void *clEnqueueMapBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocking, cl_map_flags flags, size_t offset,
                         size_t size, WAIT_LIST, cl_int *errcode_ret) {
    REFUSE_IF(!is(MEM, buffer), CL_INVALID_MEM_OBJECT);
    REFUSE_IF(!size || offset + size > buffer->size, CL_INVALID_VALUE);
    cl_int status = TRANSFER(CL_COMMAND_MAP_BUFFER, size, blocking);
    GIVE(status ? NULL : bytes_of(buffer) + offset, status);
}

void *clEnqueueMapImage(cl_command_queue queue, cl_mem image, cl_bool blocking, cl_map_flags flags, triple origin,
                        triple region, size_t *row, size_t *slice, WAIT_LIST, cl_int *errcode_ret) {
    REFUSE_IF(!is(MEM, image), CL_INVALID_MEM_OBJECT);
    REFUSE_IF(!region || !row, CL_INVALID_VALUE);
    *row = image->extent[0] * image->element;
    if (slice) *slice = *row * image->extent[1];
    cl_int status = TRANSFER(CL_COMMAND_MAP_IMAGE, VOLUME * image->element, blocking);
    GIVE(status ? NULL : bytes_of(image), status);
}

cl_int clEnqueueUnmapMemObject(cl_command_queue queue, cl_mem memory, void *mapped, WAIT_LIST) {
    NEED(memory);
    return mapped ? TRANSFER(CL_COMMAND_UNMAP_MEM_OBJECT, 0, false) : CL_INVALID_VALUE;
}

cl_int clEnqueueMigrateMemObjects(cl_command_queue queue, cl_uint count, const cl_mem *memories,
                                  cl_mem_migration_flags flags, WAIT_LIST) {
    return count && memories ? TRANSFER(CL_COMMAND_MIGRATE_MEM_OBJECTS, 0, false) : CL_INVALID_VALUE;
}

cl_int clEnqueueSVMMemcpy(cl_command_queue queue, cl_bool blocking, void *to, const void *from, size_t size, WAIT_LIST) {
    return to && from ? TRANSFER(CL_COMMAND_SVM_MEMCPY, size, blocking) : CL_INVALID_VALUE;
}

cl_int clEnqueueSVMMemFill(cl_command_queue queue, void *to, const void *pattern, size_t pattern_size, size_t size,
                           WAIT_LIST) {
    return to && pattern ? TRANSFER(CL_COMMAND_SVM_MEMFILL, size, false) : CL_INVALID_VALUE;
}

cl_int clEnqueueSVMMap(cl_command_queue queue, cl_bool blocking, cl_map_flags flags, void *pointer, size_t size, WAIT_LIST) {
    return pointer ? TRANSFER(CL_COMMAND_SVM_MAP, size, blocking) : CL_INVALID_VALUE;
}

cl_int clEnqueueSVMUnmap(cl_command_queue queue, void *pointer, WAIT_LIST) {
    return pointer ? TRANSFER(CL_COMMAND_SVM_UNMAP, 0, false) : CL_INVALID_VALUE;
}

cl_int clEnqueueSVMMigrateMem(cl_command_queue queue, cl_uint count, const void **pointers, const size_t *sizes,
                              cl_mem_migration_flags flags, WAIT_LIST) {
    return count && pointers ? TRANSFER(CL_COMMAND_SVM_MIGRATE_MEM, 0, false) : CL_INVALID_VALUE;
}

// Frees at once, which a program cannot tell from a queue that was idle.
cl_int clEnqueueSVMFree(cl_command_queue queue, cl_uint count, void *pointers[],
                        void (*function)(cl_command_queue, cl_uint, void *[], void *), void *data, WAIT_LIST) {
    if (!count || !pointers) return CL_INVALID_VALUE;
    cl_int status = ENQUEUE(CL_COMMAND_SVM_FREE, 1000);
    if (status == CL_SUCCESS && function) function(queue, count, pointers, data);
    for (cl_uint i = 0; status == CL_SUCCESS && !function && i < count; i++) deallocate(SVM, pointers[i]);
    return status;
}

cl_int clEnqueueMarkerWithWaitList(cl_command_queue queue, WAIT_LIST) { return ENQUEUE(CL_COMMAND_MARKER); }
cl_int clEnqueueBarrierWithWaitList(cl_command_queue queue, WAIT_LIST) { return ENQUEUE(CL_COMMAND_BARRIER); }
cl_int clEnqueueBarrier(cl_command_queue queue) { return clEnqueueBarrierWithWaitList(queue, 0, NULL, NULL); }

cl_int clEnqueueMarker(cl_command_queue queue, cl_event *event) {
    return event ? clEnqueueMarkerWithWaitList(queue, 0, NULL, event) : CL_INVALID_VALUE;
}

cl_int clEnqueueWaitForEvents(cl_command_queue queue, cl_uint count, const cl_event *events) {
    return count && events ? clEnqueueBarrierWithWaitList(queue, count, events, NULL) : CL_INVALID_VALUE;
}
