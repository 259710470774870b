// A library that is named like a loader, but passes calls on to the one in WRAPPED_LOADER.
#include "common.h"
#include <dlfcn.h>

#define WRAPPED(name) ((__typeof__(name) *)dlsym(dlopen(getenv("WRAPPED_LOADER"), RTLD_NOW), #name))

cl_int clGetPlatformIDs(cl_uint room, cl_platform_id *platforms, cl_uint *count) {
    return WRAPPED(clGetPlatformIDs)(room, platforms, count);
}

cl_int clGetPlatformInfo(cl_platform_id platform, cl_platform_info name, size_t room, void *value, size_t *size) {
    return WRAPPED(clGetPlatformInfo)(platform, name, room, value, size);
}

void *clGetExtensionFunctionAddress(const char *name) {
    return WRAPPED(clGetExtensionFunctionAddress)(name);
}
