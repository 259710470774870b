// A diamond over two queues: write -> inc and fill -> read. The read, and a copy that waits for inc too, are
// enqueued long after the rest has ended.
#include "common.h"

int main(void) {
    struct cl cl = open_cl();
    cl_command_queue other = new_queue(&cl, 0);
    cl_mem second = MAKE(clCreateBuffer, cl.context, 0, 1 << 16, NULL);
    static int host[ITEMS];
    cl_event gate = MAKE(clCreateUserEvent, cl.context), written, middle[2];
    CHECK(clEnqueueWriteBuffer(other, cl.buffer, CL_FALSE, 0, sizeof host, host, 1, &gate, &written));
    CHECK(clFlush(other));
    launch_on(cl.queue, cl.kernel, written, &middle[0]);
    CHECK(clEnqueueFillBuffer(other, second, &(int){1}, sizeof(int), 0, 1 << 16, 1, &written, &middle[1]));
    CHECK(clReleaseEvent(written) || clSetUserEventStatus(gate, CL_COMPLETE));
    CHECK(clFinish(cl.queue) || clFinish(other));
    usleep(250000);
    CHECK(clEnqueueReadBuffer(other, cl.buffer, CL_TRUE, 0, sizeof host, host, 2, middle, NULL));
    CHECK(clEnqueueCopyBuffer(other, cl.buffer, second, 0, 0, sizeof host, 1, middle, NULL) || clFinish(other));
    printf("result %d\n", host[0]);
}
