// Does what each line of its standard input says, and then prints that line with "did" before it.
// A line is a word, and for some a number.
#include "common.h"
#include <clprof.h>
#include <dirent.h>
#include <signal.h>
#include <sys/wait.h>

static struct cl cl;
static cl_event gate;
static pthread_t waiter;
static cl_mem weights, part;
static cl_kernel scale;
static uint64_t epoch;

static long count_entries(const char *folder) {
    long count = 0;
    DIR *entries = opendir(folder);
    while (readdir(entries)) count++;
    closedir(entries);
    return count;
}

// Makes what a trace must describe although it began later: a linked program whose input is gone,
// a released buffer that a sub-buffer keeps alive, names, and open ranges.
static void prepare(void) {
    const char *source = "kernel void scale(global int *x) { x[get_global_id(0)] *= FACTOR; }\n";
    cl_program input = MAKE(clCreateProgramWithSource, cl.context, 1, &source, NULL);
    CHECK(clCompileProgram(input, 0, NULL, "-DFACTOR=3", 0, NULL, NULL, NULL, NULL));
    cl_program linked = MAKE(clLinkProgram, cl.context, 0, NULL, NULL, 1, &input, NULL, NULL);
    scale = kernel_of(&cl, linked, "scale");
    CHECK(clReleaseProgram(input));
    CHECK(clReleaseProgram(linked));
    weights = MAKE(clCreateBuffer, cl.context, 0, 1 << 20, NULL);
    cl_buffer_region region = {0, 4096};
    part = MAKE(clCreateSubBuffer, weights, 0, CL_BUFFER_CREATE_TYPE_REGION, &region);
    clprofNameObject(weights, "weights");
    CHECK(clReleaseMemObject(weights));
    clprofNameObject(cl.queue, "main");
    clprofNameObject(cl.buffer, "state");
    epoch = clprofRangeStart("epoch");
    clprofRangePush("closed");
    clprofRangePop();
    clprofRangePush("training");
}

static void clean_up(void) {
    clprofRangePop();
    clprofRangeStop(epoch);
    CHECK(clReleaseMemObject(part));
    CHECK(clReleaseKernel(scale));
}

// Makes and releases one of everything.
static void churn(void) {
    clprofRangePush("round");
    cl_command_queue queue = new_queue(&cl, 0);
    cl_program program = build(&cl, INC_SOURCE);
    cl_kernel kernel = kernel_of(&cl, program, "inc");
    cl_mem buffer = MAKE(clCreateBuffer, cl.context, 0, 64, NULL);
    clprofNameObject(buffer, "scratch");
    cl_event event;
    launch_on(queue, kernel, NULL, &event);
    CHECK(clWaitForEvents(1, &event));
    CHECK(clReleaseEvent(event));
    CHECK(clReleaseMemObject(buffer));
    CHECK(clReleaseKernel(kernel));
    CHECK(clReleaseProgram(program));
    CHECK(clReleaseCommandQueue(queue));
    clprofRangePop();
}

static void *finish(void *unused) {
    CHECK(clFinish(cl.queue));
    return unused;
}

static pthread_barrier_t together;
static volatile bool is_stopping;

// Allocates, launches and releases on a queue of its own: once, or until `is_stopping`.
static void *work(void *is_endless) {
    cl_command_queue queue = new_queue(&cl, 0);
    cl_kernel kernel = kernel_of(&cl, cl.program, "inc");
    if (!is_endless) pthread_barrier_wait(&together);
    do {
        cl_mem buffer = MAKE(clCreateBuffer, cl.context, 0, ITEMS * sizeof(int), NULL);
        CHECK(clSetKernelArg(kernel, 0, sizeof buffer, &buffer));
        cl_event event;
        launch_on(queue, kernel, NULL, &event);
        CHECK(clWaitForEvents(1, &event));
        CHECK(clReleaseEvent(event));
        CHECK(clReleaseMemObject(buffer));
        if (is_endless) usleep(200);
    } while (is_endless && !is_stopping);
    CHECK(clReleaseKernel(kernel));
    CHECK(clReleaseCommandQueue(queue));
    return NULL;
}

static void obey(const char *word, long n) {
    static pthread_t workers[64];
    if (is(word, "open")) cl = open_cl();
    else if (is(word, "close")) close_cl(&cl);
    else if (is(word, "prepare")) prepare();
    else if (is(word, "clean-up")) clean_up();
    else if (is(word, "launch")) launch(&cl, n);
    else if (is(word, "scale")) while (n--) launch_on(cl.queue, scale, NULL, NULL);
    else if (is(word, "finish")) finish(NULL);
    else if (is(word, "launch-and-wait")) {
        cl_event event;
        launch_on(cl.queue, cl.kernel, NULL, &event);
        launch(&cl, n);
        CHECK(clWaitForEvents(1, &event));
        CHECK(clReleaseEvent(event));
    } else if (is(word, "result")) print_result(&cl);
    else if (is(word, "churn")) while (n--) churn();
    else if (is(word, "query")) while (n--) INFO(cl_uint, clGetKernelInfo, cl.kernel, CL_KERNEL_REFERENCE_COUNT);
    else if (is(word, "leak")) MAKE(clCreateBuffer, cl.context, 0, n, NULL);
    else if (is(word, "map")) MAKE(clEnqueueMapBuffer, cl.queue, cl.buffer, CL_TRUE, CL_MAP_READ, 0, 4, 0, NULL, NULL);
    else if (is(word, "pause")) clprofPause();
    else if (is(word, "resume")) clprofResume();
    else if (is(word, "descriptors")) printf("%ld descriptors\n", count_entries("/proc/self/fd"));
    else if (is(word, "block")) {
        gate = MAKE(clCreateUserEvent, cl.context);
        launch_on(cl.queue, cl.kernel, gate, NULL);
        waiter = start_thread(finish, NULL);
    } else if (is(word, "unblock")) {
        CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
        pthread_join(waiter, NULL);
        CHECK(clReleaseEvent(gate));
    } else if (is(word, "threads")) {
        pthread_barrier_init(&together, NULL, n);
        for (long i = 0; i < n; i++) workers[i] = start_thread(work, NULL);
        while (n--) pthread_join(workers[n], NULL);
    } else if (is(word, "start")) {
        while (n--) workers[n] = start_thread(work, workers);
    } else if (is(word, "stop")) {
        is_stopping = true;
        while (n--) pthread_join(workers[n], NULL);
    } else if (is(word, "fork")) {
        // The child obeys until "exit", and the parent goes on after that.
        if (fork() == 0) fprintf(stderr, "child=%d\n", getpid());
        else wait(NULL);
    } else if (is(word, "exec")) execlp("cat", "cat", NULL);
    else if (is(word, "become")) CHECK(setuid(n));
    else if (is(word, "crash-in-call")) {
        cl_program program = build(&cl, "kernel void interrupted(global int *x) {}");
        launch_on(cl.queue, kernel_of(&cl, program, "interrupted"), NULL, NULL);
    } else if (is(word, "exit")) exit(n);
    else exit(2);
}

int main(void) {
    setvbuf(stdin, NULL, _IONBF, 0);
    setvbuf(stdout, NULL, _IOLBF, 0);
    for (char line[64], word[32]; fgets(line, sizeof line, stdin);) {
        long n = 0;
        sscanf(line, "%31s %ld", word, &n);
        obey(word, n);
        printf("did %s", line);
    }
}
