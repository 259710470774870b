// A scripted OpenCL driver, loaded by the real ICD loader. docs/testing.md lists its settings.
// It keeps time and counts references, but runs no kernel and moves no data.
#pragma once
#define _GNU_SOURCE
#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_0_APIS
#define CL_USE_DEPRECATED_OPENCL_1_1_APIS
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#define CL_USE_DEPRECATED_OPENCL_2_2_APIS
#include <CL/cl_icd.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MAX_PLATFORMS 2
#define MAX_DEVICES 4
#define COUNT(array) (sizeof(array) / sizeof *(array))

enum kind {
    PLATFORM, DEVICE, SUB_DEVICE, CONTEXT, QUEUE, MEM, SAMPLER, PROGRAM, KERNEL, EVENT, COMMAND_BUFFER, SEMAPHORE,
    SVM, USM, KINDS
};

// What the MOCK_* variables ask for.
extern struct script {
    bool idle, reuse, refuse_profiling, dead_at_exit, timer, placeholder_stamps, blocking_status, async_build, careless;
    cl_uint arguments;
    int platforms, devices, batch;
    const char *version, *fail;
    long long epoch, timer_offset, drift_ppm, step, step_after, kernel_ns, memory, slept;
} script;

// What the driver saw. It is appended to $MOCK_RECORD at exit.
extern struct record {
    struct { long created, alive; } objects[KINDS];
    long commands, flushes, waits, event_callbacks, invalid_handles, foreign_calls, calls_after_death;
    long early_queries;  // Status queries, by threads not the layer's, of commands that have not ended.
} record;

struct callback {
    struct callback *next;
    void (*function)();
    void *data;
    cl_int status;
};

// The start of every handle.
struct object {
    const void *dispatch;
    enum kind kind;
    atomic_int references;  // The caller's.
    int holds;              // The driver's own: children and waiting commands.
    struct object *parent;
    cl_platform_id platform;
    cl_context context;
    struct callback *destructors;
    void *storage;  // Freed with the object.
    struct object *next_free;
};

struct _cl_platform_id { struct object o; int index; cl_device_id devices[MAX_DEVICES]; };
struct _cl_device_id { struct object o; int index; };
struct _cl_context { struct object o; cl_uint device_count; cl_device_id devices[MAX_DEVICES]; };
struct _cl_command_queue {
    struct object o;
    cl_device_id device;
    cl_command_queue_properties flags;
    cl_queue_properties list[16];
    size_t list_size;
    long long ordered_until, busy_until;  // When the next command may start; when all so far end.
    long long batch_start, batch_end;     // The times of the batch that launches now join.
    long long last_start, last_end;       // The times of the last command.
    long launches;
    long blocked;                         // Commands that have no time yet.
    cl_event gate;                        // The last of those that later commands must follow.
};
struct _cl_mem {
    struct object o;
    cl_mem_object_type type;
    cl_mem_flags flags;
    size_t size, offset, element, extent[3];
    void *host;
    cl_image_format format;
};
struct _cl_program { struct object o; cl_build_status status; char options[256]; };
struct _cl_kernel { struct object o; long long duration; };
struct _cl_event {
    struct object o;
    cl_command_queue queue;
    cl_command_type type;
    bool profiled, blocked, hangs, orders, spawns;
    enum { TRUE_STAMPS, REVERSED, ZERO, LATE_SUBMIT, UNAVAILABLE } stamps;
    cl_int error;
    long long queued, start, end, duration;  // By the host's clock.
    cl_uint awaited;                         // How many events in `o.storage` it still waits for.
    cl_event next_blocked, next_watched;
    struct callback *callbacks;
};

// ---- objects.c ----

extern pthread_mutex_t lock;
void take_lock(void);
void drop_lock(void);
static inline void drop_lock_at_return(int *unused) { drop_lock(); }
// Holds the driver's one lock until the end of the block.
#define LOCKED __attribute__((cleanup(drop_lock_at_return))) int locked_ = (take_lock(), 0)
#define TALLY(field, n) (script.idle ? 0 : __atomic_add_fetch(&record.field, n, __ATOMIC_RELAXED))

void *create(enum kind kind, void *parent);
bool is(enum kind kind, const void *handle);
cl_int retain(enum kind kind, void *handle, cl_int error);
cl_int release(enum kind kind, void *handle, cl_int error);
void hold(void *handle);
void let_go(void *handle);
void add_callback(struct callback **list, void (*function)(), void *data, cl_int status);
bool told_to_fail(const char *function);

// Returns from a function that gives a handle and has the parameter `errcode_ret`.
#define GIVE(handle, code) return (errcode_ret ? *errcode_ret = (code) : 0), (handle)
#define REFUSE_IF(condition, code) if (condition) GIVE(NULL, code)
#define MAY_REFUSE REFUSE_IF(told_to_fail(__func__), CL_OUT_OF_RESOURCES)
#define COUNTED(Name, type, kind, error)                              \
    cl_int clRetain##Name(type handle) { return retain(kind, handle, error); } \
    cl_int clRelease##Name(type handle) { return release(kind, handle, error); }

// The last parameters of a query, and its answers.
#define QUERY cl_uint name, size_t capacity, void *value, size_t *size_ret
cl_int answer(const void *bytes, size_t size, size_t capacity, void *value, size_t *size_ret);
#define BYTES(bytes, size) answer(bytes, size, capacity, value, size_ret)
#define VALUE(type, x) BYTES(&(type){x}, sizeof(type))
#define TEXT(text) BYTES(text, strlen(text) + 1)

// ---- clock.c ----

long long host_now(void);
void sleep_until(long long time);
cl_ulong device_time(cl_device_id device, long long host_time);

// ---- events.c ----

// The last parameters of an enqueue call.
#define WAIT_LIST cl_uint wait_count, const cl_event *wait_list, cl_event *event
struct command {
    const char *function;
    cl_command_type type;
    long long duration;
    bool blocking;
    const char *kernel_name;
};
cl_int enqueue(cl_command_queue queue, struct command command, WAIT_LIST);
#define ENQUEUE(...) enqueue(queue, (struct command){__func__, __VA_ARGS__}, wait_count, wait_list, event)
// A transfer takes 1 µs, and then moves 10 bytes a nanosecond.
#define TRANSFER(type, bytes, blocking) ENQUEUE(type, 1000 + (bytes) / 10, blocking)
void die_at_exit(void);

// ---- memory.c, dispatch.c ----

void *allocate(enum kind kind, cl_context context, size_t size);
void deallocate(enum kind kind, void *pointer);
void forget_memory(cl_mem memory);
const void *dispatch_table(void);
