// Another layer, to stack ours with. It prints how many launches passed through it.
#include "common.h"
#include <CL/cl_layer.h>

static cl_icd_dispatch own;
static const cl_icd_dispatch *next;
static int launches;

static cl_int count_launch(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions, const size_t *offset,
                           const size_t *global, const size_t *local, cl_uint count, const cl_event *list, cl_event *event) {
    launches++;
    return next->clEnqueueNDRangeKernel(queue, kernel, dimensions, offset, global, local, count, list, event);
}

__attribute__((destructor)) static void print_count(void) {
    if (next) printf("the other layer saw %d launches\n", launches);
}

cl_int clGetLayerInfo(cl_layer_info name, size_t capacity, void *value, size_t *size) {
    if (name != CL_LAYER_API_VERSION) return CL_INVALID_VALUE;
    if (value) *(cl_layer_api_version *)value = CL_LAYER_API_VERSION_100;
    if (size) *size = sizeof(cl_layer_api_version);
    return CL_SUCCESS;
}

cl_int clInitLayer(cl_uint slots, const cl_icd_dispatch *target, cl_uint *own_slots, const cl_icd_dispatch **table) {
    next = target;
    own.clEnqueueNDRangeKernel = count_launch;
    *own_slots = sizeof own / sizeof(void *);
    *table = &own;
    return CL_SUCCESS;
}

cl_int clInitLayerWithProperties(cl_uint slots, const cl_icd_dispatch *target, cl_uint *own_slots,
                                 const cl_icd_dispatch **table, const cl_properties *properties) {
    return clInitLayer(slots, target, own_slots, table);
}

cl_int clDeinitLayer(void) { return CL_SUCCESS; }
