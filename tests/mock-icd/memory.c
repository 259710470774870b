// Buffers, images, pipes, samplers and shared memory. Only what is mapped or shared takes real memory.
#include "mock.h"

static long long used;

// A sub-buffer, or an image over a buffer, has its parent's memory.
static bool owns_memory(cl_mem memory) { return memory->o.parent->kind == CONTEXT; }

void forget_memory(cl_mem memory) {
    if (!script.idle && owns_memory(memory)) used -= memory->size;
}

static cl_mem new_memory(const char *function, cl_context context, cl_mem parent, cl_mem_object_type type,
                         cl_mem_flags flags, size_t size, void *host, cl_int *errcode_ret) {
    LOCKED;
    REFUSE_IF(!is(CONTEXT, context), CL_INVALID_CONTEXT);
    REFUSE_IF(!size || size > (size_t)script.memory, CL_INVALID_BUFFER_SIZE);
    REFUSE_IF(!host != !(flags & (CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR)), CL_INVALID_HOST_PTR);
    REFUSE_IF(!parent && used + (long long)size > script.memory, CL_MEM_OBJECT_ALLOCATION_FAILURE);
    REFUSE_IF(told_to_fail(function), CL_OUT_OF_RESOURCES);
    cl_mem memory = create(MEM, parent ? (void *)parent : context);
    memory->type = type;
    memory->flags = flags;
    memory->size = size;
    memory->host = flags & CL_MEM_USE_HOST_PTR ? host : NULL;
    if (!script.idle && !parent) used += size;
    GIVE(memory, CL_SUCCESS);
}

cl_mem clCreateBuffer(cl_context context, cl_mem_flags flags, size_t size, void *host, cl_int *errcode_ret) {
    return new_memory(__func__, context, NULL, CL_MEM_OBJECT_BUFFER, flags, size, host, errcode_ret);
}

cl_mem clCreateBufferWithProperties(cl_context context, const cl_mem_properties *properties, cl_mem_flags flags,
                                    size_t size, void *host, cl_int *errcode_ret) {
    return clCreateBuffer(context, flags, size, host, errcode_ret);
}

cl_mem clCreateSubBuffer(cl_mem parent, cl_mem_flags flags, cl_buffer_create_type type, const void *info,
                         cl_int *errcode_ret) {
    const cl_buffer_region *region = info;
    REFUSE_IF(!is(MEM, parent), CL_INVALID_MEM_OBJECT);
    REFUSE_IF(!region || region->origin + region->size > parent->size, CL_INVALID_VALUE);
    cl_mem memory = new_memory(__func__, parent->o.context, parent, parent->type, flags, region->size, NULL, errcode_ret);
    if (memory) memory->offset = region->origin;
    return memory;
}

static size_t element_size(const cl_image_format *format) {
    cl_channel_order order = format->image_channel_order;
    size_t channels = order == CL_R || order == CL_A ? 1 : order == CL_RG ? 2 : 4;
    switch (format->image_channel_data_type) {
    case CL_FLOAT: case CL_SIGNED_INT32: case CL_UNSIGNED_INT32: return 4 * channels;
    case CL_HALF_FLOAT: case CL_SIGNED_INT16: case CL_UNSIGNED_INT16: case CL_UNORM_INT16: return 2 * channels;
    default: return channels;
    }
}

cl_mem clCreateImage(cl_context context, cl_mem_flags flags, const cl_image_format *format, const cl_image_desc *shape,
                     void *host, cl_int *errcode_ret) {
    REFUSE_IF(!format, CL_INVALID_IMAGE_FORMAT_DESCRIPTOR);
    REFUSE_IF(!shape, CL_INVALID_IMAGE_DESCRIPTOR);
    size_t extent[3] = {shape->image_width, shape->image_height ?: 1, shape->image_depth ?: shape->image_array_size ?: 1};
    size_t size = extent[0] * extent[1] * extent[2] * element_size(format);
    cl_mem image = new_memory(__func__, context, shape->buffer, shape->image_type, flags, size, host, errcode_ret);
    if (!image) return NULL;
    image->format = *format;
    image->element = element_size(format);
    memcpy(image->extent, extent, sizeof extent);
    return image;
}

cl_mem clCreateImageWithProperties(cl_context context, const cl_mem_properties *properties, cl_mem_flags flags,
                                   const cl_image_format *format, const cl_image_desc *shape, void *host,
                                   cl_int *errcode_ret) {
    return clCreateImage(context, flags, format, shape, host, errcode_ret);
}

cl_mem clCreateImage2D(cl_context context, cl_mem_flags flags, const cl_image_format *format, size_t width, size_t height,
                       size_t row, void *host, cl_int *errcode_ret) {
    return clCreateImage(context, flags, format, &(cl_image_desc){CL_MEM_OBJECT_IMAGE2D, width, height}, host, errcode_ret);
}

cl_mem clCreateImage3D(cl_context context, cl_mem_flags flags, const cl_image_format *format, size_t width, size_t height,
                       size_t depth, size_t row, size_t slice, void *host, cl_int *errcode_ret) {
    cl_image_desc shape = {CL_MEM_OBJECT_IMAGE3D, width, height, depth};
    return clCreateImage(context, flags, format, &shape, host, errcode_ret);
}

cl_mem clCreatePipe(cl_context context, cl_mem_flags flags, cl_uint packet_size, cl_uint packets,
                    const cl_pipe_properties *properties, cl_int *errcode_ret) {
    return new_memory(__func__, context, NULL, CL_MEM_OBJECT_PIPE, flags, (size_t)packet_size * packets, NULL, errcode_ret);
}

COUNTED(MemObject, cl_mem, MEM, CL_INVALID_MEM_OBJECT)

cl_int clSetMemObjectDestructorCallback(cl_mem memory, void (*function)(cl_mem, void *), void *data) {
    LOCKED;
    if (!is(MEM, memory)) return CL_INVALID_MEM_OBJECT;
    if (!function) return CL_INVALID_VALUE;
    add_callback(&memory->o.destructors, function, data, 0);
    return CL_SUCCESS;
}

cl_int clGetMemObjectInfo(cl_mem memory, QUERY) {
    if (!is(MEM, memory)) return CL_INVALID_MEM_OBJECT;
    switch (name) {
    case CL_MEM_TYPE: return VALUE(cl_mem_object_type, memory->type);
    case CL_MEM_FLAGS: return VALUE(cl_mem_flags, memory->flags);
    case CL_MEM_SIZE: return VALUE(size_t, memory->size);
    case CL_MEM_OFFSET: return VALUE(size_t, memory->offset);
    case CL_MEM_HOST_PTR: return VALUE(void *, memory->host);
    case CL_MEM_CONTEXT: return VALUE(cl_context, memory->o.context);
    case CL_MEM_REFERENCE_COUNT: return VALUE(cl_uint, memory->o.references);
    case CL_MEM_ASSOCIATED_MEMOBJECT: return VALUE(void *, owns_memory(memory) ? NULL : memory->o.parent);
    default: return CL_INVALID_VALUE;
    }
}

cl_int clGetImageInfo(cl_mem image, QUERY) {
    if (!is(MEM, image) || !image->element) return CL_INVALID_MEM_OBJECT;
    switch (name) {
    case CL_IMAGE_FORMAT: return BYTES(&image->format, sizeof image->format);
    case CL_IMAGE_ELEMENT_SIZE: return VALUE(size_t, image->element);
    case CL_IMAGE_ARRAY_SIZE: return VALUE(size_t, image->type == CL_MEM_OBJECT_IMAGE3D ? 0 : image->extent[2]);
    case CL_IMAGE_ROW_PITCH: return VALUE(size_t, image->element * image->extent[0]);
    case CL_IMAGE_WIDTH: case CL_IMAGE_HEIGHT: case CL_IMAGE_DEPTH: return VALUE(size_t, image->extent[name - CL_IMAGE_WIDTH]);
    default: return CL_INVALID_VALUE;
    }
}

cl_sampler clCreateSamplerWithProperties(cl_context context, const cl_sampler_properties *properties, cl_int *errcode_ret) {
    LOCKED;
    REFUSE_IF(!is(CONTEXT, context), CL_INVALID_CONTEXT);
    GIVE(create(SAMPLER, context), CL_SUCCESS);
}

cl_sampler clCreateSampler(cl_context context, cl_bool normalised, cl_addressing_mode addressing, cl_filter_mode filter,
                           cl_int *errcode_ret) {
    return clCreateSamplerWithProperties(context, NULL, errcode_ret);
}

COUNTED(Sampler, cl_sampler, SAMPLER, CL_INVALID_SAMPLER)

cl_int clGetSamplerInfo(cl_sampler sampler, QUERY) {
    if (!is(SAMPLER, sampler)) return CL_INVALID_SAMPLER;
    return name == CL_SAMPLER_CONTEXT ? VALUE(cl_context, ((struct object *)sampler)->context) : CL_INVALID_VALUE;
}

void *allocate(enum kind kind, cl_context context, size_t size) {
    if (!is(CONTEXT, context) || !size || size > (size_t)script.memory) return NULL;
    TALLY(objects[kind].created, 1);
    TALLY(objects[kind].alive, 1);
    return calloc(1, size);
}

void deallocate(enum kind kind, void *pointer) {
    if (pointer) TALLY(objects[kind].alive, -1);
    free(pointer);
}

void *clSVMAlloc(cl_context context, cl_svm_mem_flags flags, size_t size, cl_uint alignment) {
    return told_to_fail(__func__) ? NULL : allocate(SVM, context, size);
}

void clSVMFree(cl_context context, void *pointer) { deallocate(SVM, pointer); }
