// For programs that look functions up by name. They write the types out, because those of the headers
// change between releases.
#pragma once
#include "common.h"

static struct cl cl;

static inline void *look_up(const char *name) {
    void *function = clGetExtensionFunctionAddressForPlatform(cl.platform, name);
    require(function, name);
    return function;
}

#define FIND(result, name, ...) result (*name)(__VA_ARGS__) = look_up(#name)
#define WAIT_LIST cl_uint, const cl_event *, cl_event *
#define SYNC_POINTS cl_uint, const cl_uint *, cl_uint *, void *
