// attach_opens LOADER: opens a loader at run time, closes it, opens it again, and lists platforms.
// attach_opens LIBRARY main: runs the `main` of a library that is linked to a loader, as Python would.
#include "common.h"
#include <dlfcn.h>

#define SYMBOL(name) ((__typeof__(name) *)dlsym(library, #name))

int main(int argc, char **argv) {
    for (int probe = 0; probe < 5; probe++) dlclose(dlopen(argv[1], RTLD_LAZY));
    void *library = dlopen(argv[1], RTLD_LAZY | RTLD_LOCAL);
    if (argc > 2) return SYMBOL(main)(1, argv);

    __typeof__(clGetPlatformIDs) *get_platforms = dlvsym(library, "clGetPlatformIDs", "OPENCL_1.0");
    if (!get_platforms) get_platforms = SYMBOL(clGetPlatformIDs);
    __typeof__(clGetPlatformInfo) *get_info = SYMBOL(clGetPlatformInfo);
    cl_platform_id platforms[8];
    cl_uint count;
    CHECK(get_platforms(COUNT(platforms), platforms, &count));
    for (cl_uint index = 0; index < count; index++) {
        char name[256];
        CHECK(get_info(platforms[index], CL_PLATFORM_NAME, sizeof name, name, NULL));
        puts(name);
    }
    // A loader hands out the extensions of its own table by another way than its symbols.
    cl_int (*retain)(cl_device_id) = SYMBOL(clGetExtensionFunctionAddress)("clRetainDeviceEXT");
    printf("retain %d\n", retain(NULL));
}
