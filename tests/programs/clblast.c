// A few routines of CLBlast, which builds its own kernels and keeps its own events.
#include "common.h"
#include <clblast_c.h>

int main(void) {
    enum { N = 64 };
    struct cl cl = open_cl();
    static float host[N * N];
    for (int i = 0; i < N * N; i++) host[i] = i % 7;
    cl_mem x = MAKE(clCreateBuffer, cl.context, CL_MEM_COPY_HOST_PTR, sizeof host, host);
    cl_mem y = MAKE(clCreateBuffer, cl.context, CL_MEM_COPY_HOST_PTR, sizeof host, host);
    cl_mem dot = MAKE(clCreateBuffer, cl.context, 0, sizeof(float), NULL);
    for (int round = 0; round < 5; round++) {
        cl_event event;
        float result;
        CHECK((cl_int)CLBlastSaxpy(N * N, 2, x, 0, 1, y, 0, 1, &cl.queue, NULL));
        CHECK((cl_int)CLBlastSdot(N * N, dot, 0, x, 0, 1, y, 0, 1, &cl.queue, &event));
        CHECK(clEnqueueReadBuffer(cl.queue, dot, CL_TRUE, 0, sizeof result, &result, 1, &event, NULL));
        CHECK(clReleaseEvent(event));
        printf("dot %.0f\n", result);
    }
}
