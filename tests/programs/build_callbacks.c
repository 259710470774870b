// Builds a good source and a bad one, and then compiles and links the good one, each with a callback
// that it waits for.
#include "common.h"
#include <semaphore.h>

static sem_t built;

static void CL_CALLBACK on_built(cl_program program, void *data) {
    CHECK(data != &built);
    sem_post(&built);
}

int main(void) {
    struct cl cl = open_cl();
    const char *sources[] = {INC_SOURCE, "#error no such luck\n", INC_SOURCE};
    cl_program programs[4];
    sem_init(&built, 0, 0);
    for (int i = 0; i < 3; i++) programs[i] = MAKE(clCreateProgramWithSource, cl.context, 1, &sources[i], NULL);
    for (int i = 0; i < 2; i++) {
        cl_int status = clBuildProgram(programs[i], 0, NULL, "-DN=1", on_built, &built);
        if (status == CL_SUCCESS) sem_wait(&built);
        else sem_trywait(&built);
        printf("%d %d\n", status, INFO(cl_build_status, clGetProgramBuildInfo, programs[i], cl.device, CL_PROGRAM_BUILD_STATUS));
    }
    CHECK(clCompileProgram(programs[2], 0, NULL, NULL, 0, NULL, NULL, on_built, &built) || sem_wait(&built));
    programs[3] = MAKE(clLinkProgram, cl.context, 0, NULL, NULL, 1, &programs[2], on_built, &built);
    sem_wait(&built);
    cl_kernel kernel = kernel_of(&cl, programs[3], "inc");
    launch_on(cl.queue, kernel, NULL, NULL);
    print_result(&cl);
    CHECK(clReleaseKernel(kernel));
    for (int i = 0; i < 4; i++) CHECK(clReleaseProgram(programs[i]));
    close_cl(&cl);
}
