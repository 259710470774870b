// A program without OpenCL that would use it if it were there.
#include "common.h"
#include <dlfcn.h>
#include <sys/auxv.h>

#pragma weak clGetPlatformIDs

int main(void) {
    printf("weak %d\n", clGetPlatformIDs != NULL);
    printf("global %d\n", dlsym(RTLD_DEFAULT, "clGetPlatformIDs") != NULL);
    printf("libgcc %d\n", dlopen("libgcc_s.so.1", RTLD_LAZY | RTLD_NOLOAD) != NULL);
    printf("secure %lu\n", getauxval(AT_SECURE));
}
