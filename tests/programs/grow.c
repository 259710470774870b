// grow AXIS N: makes N of one thing, for the tests and the benchmark of growth. Without arguments it lists the axes.
#include "common.h"
#include <clprof.h>
#include <sys/wait.h>

static struct cl cl;

// Launches on the usual queue, and waits after every hundredth launch.
static void launch_paced(cl_kernel kernel, long i, cl_event after, cl_event *event) {
    launch_on(cl.queue, kernel, after, event);
    if (i % 100 == 99) CHECK(clFinish(cl.queue));
}

static const char *numbered(const char *prefix, long i) {
    static char text[256];
    snprintf(text, sizeof text, "%s%ld", prefix, i);
    return text;
}

static cl_mem new_buffer(size_t bytes) { return MAKE(clCreateBuffer, cl.context, 0, bytes, NULL); }

// Each of these makes thing number `i`, and most destroy it again.

static void launches(long i) { launch_paced(cl.kernel, i, NULL, NULL); }

static void shapes(long i) {
    size_t items = 64 + i;
    CHECK(clEnqueueNDRangeKernel(cl.queue, cl.kernel, 1, NULL, &items, NULL, 0, NULL, NULL));
    if (i % 100 == 99) CHECK(clFinish(cl.queue));
}

static void launch_once(cl_program program, const char *name, long i) {
    cl_kernel kernel = kernel_of(&cl, program, name);
    launch_paced(kernel, i, NULL, NULL);
    CHECK(clReleaseKernel(kernel));
}

static void kernels(long i) { launch_once(cl.program, "inc", i); }

static void names(long i) {
    // The mock finds any kernel in a program without source.
    static cl_program any;
    if (!any) any = build(&cl, "");
    launch_once(any, numbered("k", i), i);
}

static void programs(long i) {
    cl_program program = build(&cl, numbered(INC_SOURCE "// ", i));
    launch_once(program, "inc", i);
    CHECK(clReleaseProgram(program));
}

static void queues(long i) {
    cl_command_queue queue = new_queue(&cl, 0);
    launch_on(queue, cl.kernel, NULL, NULL);
    CHECK(clFinish(queue));
    CHECK(clReleaseCommandQueue(queue));
}

static void live_queues(long i) {
    cl_command_queue queue = new_queue(&cl, 0);
    launch_on(queue, cl.kernel, NULL, NULL);
    CHECK(clFinish(queue));
}

static void contexts(long i) {
    cl_context context = MAKE(clCreateContext, NULL, 1, &cl.device, NULL, NULL);
    CHECK(clReleaseMemObject(MAKE(clCreateBuffer, context, 0, 64, NULL)));
    CHECK(clReleaseContext(context));
}

static void *launch_and_wait(void *unused) {
    launch(&cl, 1);
    CHECK(clFinish(cl.queue));
    return unused;
}

static void threads(long i) { pthread_join(start_thread(launch_and_wait, NULL), NULL); }

static void buffers(long i) { CHECK(clReleaseMemObject(new_buffer(64 + i))); }

static void live_buffers(long i) { new_buffer(64 + i % 100); }

static void named_buffers(long i) {
    cl_mem buffer = new_buffer(64);
    clprofNameObject(buffer, numbered("tensor ", i));
    CHECK(clReleaseMemObject(buffer));
}

static void live_svm(long i) { clSVMAlloc(cl.context, 0, 64, 0); }

static void transfers(long i) {
    static char bytes[ITEMS];
    CHECK(clEnqueueWriteBuffer(cl.queue, cl.buffer, i % 100 == 99, 0, 1 + i % ITEMS, bytes, 0, NULL, NULL));
}

static void live_events(long i) { launch_paced(cl.kernel, i, NULL, &(cl_event){0}); }

static void user_events(long i) {
    cl_event gate = MAKE(clCreateUserEvent, cl.context);
    launch_on(cl.queue, cl.kernel, gate, NULL);
    CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
    CHECK(clReleaseEvent(gate));
    if (i % 100 == 99) CHECK(clFinish(cl.queue));
}

static void blocked(long i) {
    static cl_event never_set;
    static cl_command_queue queue;
    if (!queue) never_set = MAKE(clCreateUserEvent, cl.context), queue = new_queue(&cl, 0);
    launch_on(queue, cl.kernel, never_set, NULL);
}

static void marks(long i) { clprofMark(numbered("frame ", i)); }

static void ranges(long i) {
    clprofRangePush(numbered("frame ", i));
    launches(i);
    clprofRangePop();
}

static void depth(long i) {
    clprofRangePush("step");
    launches(i);
}

static void open_ranges(long i) {
    clprofRangeStart("request");
    launches(i);
}

static void errors(long i) { clCreateBuffer(cl.context, 0, 1ul << 50, NULL, NULL); }

static void pauses(long i) {
    clprofPause();
    launch(&cl, 1);
    clprofResume();
    launches(i);
}

// The parent makes no OpenCL call itself.
static void processes(long i) {
    if (fork() == 0) {
        cl = open_cl();
        launch_and_wait(NULL);
        close_cl(&cl);
        exit(0);
    }
    wait(NULL);
}

#define AXIS(name) {#name, name}
static const struct {
    const char *name;
    void (*make)(long);
} AXES[] = {
    AXIS(launches), AXIS(shapes),      AXIS(kernels),     AXIS(names),        AXIS(programs),      AXIS(queues),
    AXIS(contexts), AXIS(live_queues), AXIS(threads),     AXIS(buffers),      AXIS(live_buffers),  AXIS(named_buffers),
    AXIS(live_svm), AXIS(transfers),   AXIS(live_events), AXIS(user_events),  AXIS(blocked),       AXIS(marks),
    AXIS(ranges),   AXIS(depth),       AXIS(open_ranges), AXIS(errors),       AXIS(pauses),        AXIS(processes),
};

int main(int argc, char **argv) {
    for (size_t axis = 0; axis < COUNT(AXES); axis++) {
        if (argc < 3) puts(AXES[axis].name);
        if (argc < 3 || !is(argv[1], AXES[axis].name)) continue;
        if (AXES[axis].make != processes) cl = open_cl();
        for (long i = 0, count = atol(argv[2]); i < count; i++) AXES[axis].make(i);
        if (AXES[axis].make == processes) return 0;
        CHECK(clFinish(cl.queue));
        close_cl(&cl);
        return 0;
    }
    return argc >= 3;
}
