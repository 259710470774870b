// Another tool of the user's, which prints each launch: a layer, and a library for LD_PRELOAD.
#include "common.h"
#include <CL/cl_layer.h>
#include <dlfcn.h>

#define PARAMETERS                                                                          \
    cl_command_queue queue, cl_kernel kernel, cl_uint dimensions, const size_t *offset,     \
    const size_t *global, const size_t *local, cl_uint waits, const cl_event *list, cl_event *event
#define ARGUMENTS queue, kernel, dimensions, offset, global, local, waits, list, event

cl_int clEnqueueNDRangeKernel(PARAMETERS) {
    puts("preloaded");
    return ((__typeof__(clEnqueueNDRangeKernel) *)dlsym(RTLD_NEXT, __func__))(ARGUMENTS);
}

static const cl_icd_dispatch *target;

static cl_int layered(PARAMETERS) {
    puts("layered");
    return target->clEnqueueNDRangeKernel(ARGUMENTS);
}

cl_int clGetLayerInfo(cl_layer_info name, size_t size, void *value, size_t *size_out) {
    if (name != CL_LAYER_API_VERSION) return CL_INVALID_VALUE;
    if (value) *(cl_layer_api_version *)value = CL_LAYER_API_VERSION_100;
    if (size_out) *size_out = sizeof(cl_layer_api_version);
    return CL_SUCCESS;
}

cl_int clInitLayer(cl_uint count, const cl_icd_dispatch *below, cl_uint *count_out,
                   const cl_icd_dispatch **table_out) {
    static cl_icd_dispatch table = {.clEnqueueNDRangeKernel = layered};
    target = below;
    *table_out = &table;
    *count_out = sizeof table / sizeof(void *);
    return CL_SUCCESS;
}
