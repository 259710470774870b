// random_objects SEED STEPS: makes, retains and releases objects at random, on threads that take
// turns. It prints its own account: the events that it asked for, and the peak and the rest of its bytes.
#include "common.h"

enum kind { CONTEXT, QUEUE, BUFFER, VIEW, SAMPLER, PROGRAM, KERNEL, EVENT, SVM, KINDS };
enum { THREADS = 3, TURN = 25, ROOM = 20000 };

static struct object {
    enum kind kind;
    void *handle;
    int references, views;
    long bytes;
    struct object *parent;
} objects[ROOM], *held[ROOM];
static int made, holding, events;
static long live, peak, steps;
static unsigned seed;
static cl_device_id device;

static int below(int bound) { return rand_r(&seed) % bound; }

static void add(enum kind kind, void *handle, long bytes, struct object *parent) {
    objects[made] = (struct object){kind, handle, 1, 0, bytes, parent};
    held[holding++] = &objects[made++];
    if (kind == VIEW) parent->views++;
    if (kind == EVENT) events++;
    if ((live += bytes) > peak) peak = live;
}

static void add_context(void) { add(CONTEXT, MAKE(clCreateContext, NULL, 1, &device, NULL, NULL), 0, NULL); }

static void add_to_context(struct object *parent) {
    cl_context context = parent->handle;
    long bytes = 1 + below(5000);
    switch (below(6)) {
    case 0: return add(QUEUE, MAKE(clCreateCommandQueue, context, device, 0), 0, parent);
    case 1: return add(BUFFER, MAKE(clCreateBuffer, context, 0, bytes, NULL), bytes, parent);
    case 2: return add(SAMPLER, MAKE(clCreateSamplerWithProperties, context, NULL), 0, parent);
    case 3: return add(PROGRAM, build(&(struct cl){.context = context}, INC_SOURCE), 0, parent);
    case 4: return add(EVENT, MAKE(clCreateUserEvent, context), 0, parent);
    default: return add(SVM, clSVMAlloc(context, CL_MEM_READ_WRITE, bytes, 0), bytes, parent);
    }
}

static void add_child(struct object *parent) {
    cl_buffer_region first = {0, 1};
    cl_event event;
    switch (parent->kind) {
    case CONTEXT: return add_to_context(parent), add_to_context(parent);
    case BUFFER: return add(VIEW, MAKE(clCreateSubBuffer, parent->handle, 0, CL_BUFFER_CREATE_TYPE_REGION, &first), 0, parent);
    case PROGRAM: return add(KERNEL, MAKE(clCreateKernel, parent->handle, "inc"), 0, parent);
    case KERNEL: return add(KERNEL, MAKE(clCloneKernel, parent->handle), 0, parent->parent);
    case QUEUE:
        CHECK(clEnqueueMarkerWithWaitList(parent->handle, 0, NULL, NULL));
        CHECK(clEnqueueMarkerWithWaitList(parent->handle, 0, NULL, &event) || clFinish(parent->handle));
        return add(EVENT, event, 0, parent);
    default: return add_context();
    }
}

#define EITHER(Kind) CHECK(change > 0 ? clRetain##Kind(object->handle) : clRelease##Kind(object->handle))

static void refer(int index, int change) {
    struct object *object = held[index];
    switch (object->kind) {
    case CONTEXT: EITHER(Context); break;
    case QUEUE: EITHER(CommandQueue); break;
    case BUFFER: case VIEW: EITHER(MemObject); break;
    case SAMPLER: EITHER(Sampler); break;
    case PROGRAM: EITHER(Program); break;
    case KERNEL: EITHER(Kernel); break;
    case EVENT: EITHER(Event); break;
    default:
        if (change > 0 || !object->parent->references) return;
        clSVMFree(object->parent->handle, object->handle);
    }
    if (object->references += change) return;
    held[index] = held[--holding];
    if (object->kind == VIEW) (object = object->parent)->views--;
    if (!object->references && !object->views) live -= object->bytes;
}

static void step(void) {
    int choice = below(10);
    if (!holding) add_context();
    else if (choice < 4) add_child(held[below(holding)]);
    else refer(below(holding), choice == 4 ? 1 : -1);
}

static void *take_turns(void *own) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static pthread_cond_t passed = PTHREAD_COND_INITIALIZER;
    pthread_mutex_lock(&lock);
    while (steps > 0) {
        if (steps / TURN % THREADS != (long)own) pthread_cond_wait(&passed, &lock);
        else if (step(), steps-- % TURN == 0 || !steps) pthread_cond_broadcast(&passed);
    }
    pthread_mutex_unlock(&lock);
    return NULL;
}

int main(int argc, char **argv) {
    cl_platform_id platform;
    pthread_t threads[THREADS];
    seed = atoi(argv[1]);
    steps = atol(argv[2]);
    CHECK(steps > ROOM / 2 || clGetPlatformIDs(1, &platform, NULL));
    CHECK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
    for (long i = 0; i < THREADS; i++) threads[i] = start_thread(take_turns, (void *)i);
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
    printf("{\"events\": %d, \"peak\": %ld, \"live\": %ld}\n", events, peak, live);
}
