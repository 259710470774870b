// The life of handles: creation, reference counts, reuse and the record of it all.
#include "mock.h"
#include <unistd.h>

struct record record;
pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static struct object *free_handles[KINDS];
// Objects that died under the lock. Their destructor callbacks must run outside it.
// It is aligned for LeakSanitizer, as the layer's is in src/session/thread.rs.
static __thread struct object *dying __attribute__((aligned(32)));

static const size_t SIZES[KINDS] = {
    [PLATFORM] = sizeof(struct _cl_platform_id), [DEVICE] = sizeof(struct _cl_device_id),
    [SUB_DEVICE] = sizeof(struct _cl_device_id), [CONTEXT] = sizeof(struct _cl_context),
    [QUEUE] = sizeof(struct _cl_command_queue),  [MEM] = sizeof(struct _cl_mem),
    [SAMPLER] = sizeof(struct object),           [PROGRAM] = sizeof(struct _cl_program),
    [KERNEL] = sizeof(struct _cl_kernel),        [EVENT] = sizeof(struct _cl_event),
    [COMMAND_BUFFER] = sizeof(struct _cl_kernel), [SEMAPHORE] = sizeof(struct object),
};

void take_lock(void) {
    if (!script.idle) pthread_mutex_lock(&lock);
}

static void unlock(void) {
    if (!script.idle) pthread_mutex_unlock(&lock);
}

// A dead handle stays readable, so that its use is counted and not a crash.
static void recycle(struct object *object) {
    enum kind kind = object->kind;
    if (kind == MEM) forget_memory((cl_mem)object);
    free(object->storage);
    if (script.idle) return free(object);
    if (object->parent) let_go(object->parent);
    object->kind = KINDS;
    object->next_free = free_handles[kind];
    free_handles[kind] = object;
}

void drop_lock(void) {
    while (dying) {
        struct object *object = dying;
        dying = object->next_free;
        for (struct callback *callback; (callback = object->destructors); free(callback)) {
            object->destructors = callback->next;
            unlock();
            callback->function(object, callback->data);
            take_lock();
        }
        recycle(object);
    }
    unlock();
}

__attribute__((constructor)) static void survive_fork(void) { pthread_atfork(take_lock, unlock, unlock); }

void *create(enum kind kind, void *parent_handle) {
    struct object *parent = parent_handle, *object = script.reuse ? free_handles[kind] : NULL;
    if (object) free_handles[kind] = object->next_free;
    else object = malloc(SIZES[kind]);
    memset(object, 0, SIZES[kind]);
    *object = (struct object){.dispatch = dispatch_table(), .kind = kind, .references = 1, .parent = parent};
    if (parent) {
        object->platform = parent->platform;
        object->context = parent->context;
        hold(parent);
    }
    TALLY(objects[kind].created, 1);
    TALLY(objects[kind].alive, 1);
    return object;
}

bool is(enum kind kind, const void *handle) {
    const struct object *object = handle;
    if (!object) return false;
    if (object->kind == kind || (kind == DEVICE && object->kind == SUB_DEVICE)) return true;
    TALLY(invalid_handles, 1);
    return false;
}

static void bury_if_unused(struct object *object) {
    if (object->references || object->holds) return;
    object->next_free = dying;
    dying = object;
}

void hold(void *handle) {
    if (!script.idle) ((struct object *)handle)->holds++;
}

void let_go(void *handle) {
    if (script.idle) return;
    ((struct object *)handle)->holds--;
    bury_if_unused(handle);
}

cl_int retain(enum kind kind, void *handle, cl_int error) {
    LOCKED;
    struct object *object = handle;
    if (!is(kind, object)) return error;
    if (object->kind != DEVICE && object->references++ == 0) TALLY(objects[object->kind].alive, 1);
    return CL_SUCCESS;
}

cl_int release(enum kind kind, void *handle, cl_int error) {
    LOCKED;
    struct object *object = handle;
    if (!is(kind, object)) return error;
    if (object->kind == DEVICE) return CL_SUCCESS;
    if (object->references == 0) return (void)TALLY(invalid_handles, 1), error;
    if (--object->references == 0) {
        TALLY(objects[object->kind].alive, -1);
        bury_if_unused(object);
    }
    return CL_SUCCESS;
}

void add_callback(struct callback **list, void (*function)(), void *data, cl_int status) {
    struct callback *callback = malloc(sizeof *callback);
    *callback = (struct callback){*list, function, data, status};
    *list = callback;
}

// MOCK_FAIL is FUNCTION, or FUNCTION:N for its Nth call alone.
bool told_to_fail(const char *function) {
    static atomic_long calls;
    if (!script.fail) return false;
    size_t length = strcspn(script.fail, ":");
    if (strlen(function) != length || strncmp(function, script.fail, length)) return false;
    return !script.fail[length] || ++calls == atol(script.fail + length + 1);
}

cl_int answer(const void *bytes, size_t size, size_t capacity, void *value, size_t *size_ret) {
    if (value && capacity < size) return CL_INVALID_VALUE;
    if (value && size) memcpy(value, bytes, size);
    if (size_ret) *size_ret = size;
    return CL_SUCCESS;
}

__attribute__((destructor)) static void write_record(void) {
    static const char *NAMES[KINDS] = {
        [SUB_DEVICE] = "sub_device", "context", "queue", "mem", "sampler", "program", "kernel", "event",
        "command_buffer", "semaphore", "svm", "usm",
    };
    const char *path = getenv("MOCK_RECORD");
    FILE *file = path ? fopen(path, "a") : NULL;
    if (!file) return;
    fprintf(file, "{\"pid\":%d", getpid());
    for (int alive = 0; alive < 2; alive++)
        for (int kind = SUB_DEVICE; kind < KINDS; kind++)
            fprintf(file, "%s\"%s\":%ld%s", kind > SUB_DEVICE ? "," : alive ? ",\"alive\":{" : ",\"created\":{", NAMES[kind],
                    alive ? record.objects[kind].alive : record.objects[kind].created, kind == KINDS - 1 ? "}" : "");
#define FIELD(name) fprintf(file, ",\"" #name "\":%ld", record.name)
    FIELD(commands), FIELD(flushes), FIELD(waits), FIELD(event_callbacks);
    FIELD(invalid_handles), FIELD(foreign_calls), FIELD(calls_after_death), FIELD(early_queries);
    fputs("}\n", file);
    fclose(file);
}
