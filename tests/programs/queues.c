// queues [all]: makes a queue in every way, launches once on it and prints all that it says about profiling.
// `all` adds what only the mock has.
#include "common.h"

static struct cl cl;

static void print_times(cl_event event) {
    cl_ulong time = 0;
    size_t size = 77;
    cl_int status = clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof time, &time, &size);
    printf(", times %d (%s, size %zu)", status, time ? "written" : "untouched", size);
}

static void examine(const char *how, cl_command_queue queue) {
    printf("%s: %s", how, queue ? "made" : "refused\n");
    if (!queue) return;
    printf(", flags %d", (int)INFO(cl_bitfield, clGetCommandQueueInfo, queue, CL_QUEUE_PROPERTIES));
    cl_queue_properties list[16];
    size_t size = 0;
    printf(", list %d", clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES_ARRAY, 0, NULL, &size));
    memset(list, 0x55, sizeof list);
    printf(" %d:", clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES_ARRAY, size, list, NULL));
    for (size_t i = 0; i <= size / sizeof *list; i++) printf(" %llx", (unsigned long long)list[i]);
    if (size) printf(", short list %d", clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES_ARRAY, size - 1, list, NULL));

    cl_event event;
    launch_on(queue, cl.kernel, NULL, &event);
    CHECK(clFinish(queue));
    print_times(event);
    CHECK(clReleaseCommandQueue(queue));
    print_times(event);
    CHECK(clReleaseEvent(event));
    puts("");
}

#define FLAGS(flags) examine(#flags, clCreateCommandQueue(cl.context, cl.device, flags, NULL))
#define LIST(...) examine(#__VA_ARGS__, create(cl.context, cl.device, (cl_queue_properties[]){__VA_ARGS__}, NULL))
enum { OUT_OF_ORDER = CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, PROFILING = CL_QUEUE_PROFILING_ENABLE, PRIORITY = 0x1096 };

static void with_lists(__typeof__(clCreateCommandQueueWithProperties) *create, bool all) {
    examine("no list", create(cl.context, cl.device, NULL, NULL));
    LIST(0);
    LIST(CL_QUEUE_PROPERTIES, 0, 0);
    LIST(CL_QUEUE_PROPERTIES, PROFILING, 0);
    LIST(CL_QUEUE_PROPERTIES, OUT_OF_ORDER, 0);
    if (!has_extension(&cl, "cl_khr_priority_hints")) return;
    LIST(PRIORITY, 1, 0);
    LIST(PRIORITY, 1, CL_QUEUE_PROPERTIES, OUT_OF_ORDER, 0);
    if (!all) return;
    LIST(CL_QUEUE_SIZE, CL_QUEUE_PROPERTIES, CL_QUEUE_PROPERTIES, 0, PRIORITY, 0, 0);
    LIST(CL_QUEUE_PROPERTIES, 0, CL_QUEUE_PROPERTIES, 0, 0);
}

static void with_changes(cl_command_queue_properties start, cl_command_queue_properties change, cl_bool enable) {
    cl_command_queue queue = clCreateCommandQueue(cl.context, cl.device, start, NULL);
    cl_command_queue_properties old = 77;
    cl_int status = clSetCommandQueueProperty(queue, change, enable, &old);
    printf("change %d, old flags %d, ", status, (int)old);
    examine("changed", queue);
}

int main(int argc, char **argv) {
    cl = open_cl();
    FLAGS(0);
    FLAGS(PROFILING);
    FLAGS(OUT_OF_ORDER);
    FLAGS(OUT_OF_ORDER | PROFILING);
    with_lists(clCreateCommandQueueWithProperties, argc > 1);
    void *khr = clGetExtensionFunctionAddressForPlatform(cl.platform, "clCreateCommandQueueWithPropertiesKHR");
    if (khr && has_extension(&cl, "cl_khr_create_command_queue")) with_lists(khr, argc > 1);
    if (argc > 1) {
        with_changes(0, PROFILING, CL_TRUE);
        with_changes(PROFILING, PROFILING, CL_FALSE);
        with_changes(0, OUT_OF_ORDER, CL_TRUE);
    }
    close_cl(&cl);
}
