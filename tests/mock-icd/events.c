// Commands and their events. A command gets its start and end as soon as all that it waits for has
// them; from then on its status follows from the clock, so no thread has to run it.
#include "mock.h"
#include <signal.h>
#include <sys/prctl.h>
#include <unistd.h>

static pthread_cond_t unblocked = PTHREAD_COND_INITIALIZER, watch_changed = PTHREAD_COND_INITIALIZER;
static cl_event blocked, *blocked_end = &blocked;  // In order of enqueueing.
static cl_event watched, *watched_end = &watched;  // Those with callbacks to come.
static atomic_bool dead;

static void die(void) { dead = true; }
void die_at_exit(void) { atexit(die); }

static bool is_dead(void) {
    if (dead) TALLY(calls_after_death, 1);
    return dead;
}

static long long later(long long a, long long b) { return a > b ? a : b; }

static cl_int status_of(cl_event event) {
    if (script.idle) return CL_COMPLETE;
    if (event->blocked) return event->hangs ? CL_RUNNING : event->queue ? CL_QUEUED : CL_SUBMITTED;
    long long now = host_now();
    return now >= event->end ? event->error : now >= event->start ? CL_RUNNING : CL_SUBMITTED;
}

// A command fails with any that it had to wait for.
static void follow(cl_event event, cl_event earlier) {
    if (earlier->blocked) {
        cl_event *awaited = event->o.storage = realloc(event->o.storage, (event->awaited + 1) * sizeof *awaited);
        awaited[event->awaited++] = earlier;
        hold(earlier);
        return;
    }
    event->start = later(event->start, earlier->end);
    if (earlier->error) event->error = CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST;
}

// Gives a command its times, unless something still holds it back.
static bool schedule(cl_event event) {
    cl_event *awaited = event->o.storage;
    cl_command_queue queue = event->queue;
    for (; event->awaited; let_go(awaited[--event->awaited])) {
        cl_event earlier = awaited[event->awaited - 1];
        if (earlier->blocked) return false;
        follow(event, earlier);
    }
    if (event->hangs) return false;
    event->end = event->start + (event->error ? 0 : event->duration);
    if (script.batch && event->type == CL_COMMAND_NDRANGE_KERNEL) {
        if (queue->launches++ % script.batch == 0) {
            queue->batch_start = event->start;
            queue->batch_end = event->start + script.batch * event->duration;
        }
        event->start = queue->batch_start;
        event->end = queue->batch_end;
    }
    if (script.careless && event->type == CL_COMMAND_MIGRATE_MEM_OBJECTS) event->stamps = ZERO;
    if (script.careless && event->type == CL_COMMAND_UNMAP_MEM_OBJECT) event->start = queue->last_start, event->end = queue->last_end;
    queue->last_start = event->start;
    queue->last_end = event->end;
    queue->busy_until = later(queue->busy_until, event->end);
    if (event->orders) queue->ordered_until = later(queue->ordered_until, event->end);
    return true;
}

// A kernel's name scripts its fate.
static void read_name(cl_event event, const char *name) {
    static const char *STAMPS[] = {
        [REVERSED] = "bad_reversed", [ZERO] = "bad_zero", [LATE_SUBMIT] = "bad_submit", [UNAVAILABLE] = "bad_unavailable",
    };
    for (int stamps = REVERSED; stamps <= UNAVAILABLE; stamps++)
        if (!strcmp(name, STAMPS[stamps])) event->stamps = stamps;
    if (!strcmp(name, "fails")) event->error = CL_OUT_OF_RESOURCES;
    event->spawns = !strncmp(name, "spawns", 6);
    event->hangs = !strcmp(name, "hangs");
    if (!strcmp(name, "interrupted")) raise(SIGINT);
}

static void place(cl_event event, struct command command, cl_uint wait_count, const cl_event *wait_list) {
    cl_command_queue queue = event->queue;
    bool in_order = !(queue->flags & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
    bool fence = command.type == CL_COMMAND_MARKER || command.type == CL_COMMAND_BARRIER;
    event->duration = command.duration;
    event->orders = in_order || command.type == CL_COMMAND_BARRIER;
    event->start = later(event->queued + 1000, fence && !wait_count ? queue->busy_until : queue->ordered_until);
    if (command.kernel_name) read_name(event, command.kernel_name);
    for (cl_uint i = 0; i < wait_count; i++) follow(event, wait_list[i]);
    if (queue->gate) follow(event, queue->gate);
    if (!in_order && fence && !wait_count)
        for (cl_event other = blocked; other; other = other->next_blocked)
            if (other->queue == queue) follow(event, other);
    if (schedule(event)) return;
    event->blocked = true;
    hold(event);
    queue->blocked++;
    if (event->orders) queue->gate = event;
    *blocked_end = event;
    blocked_end = &event->next_blocked;
}

// A command waits only for earlier ones, so one pass frees all that can be freed.
static void unblock(void) {
    for (blocked_end = &blocked; *blocked_end;) {
        cl_event event = *blocked_end;
        if (!schedule(event)) {
            blocked_end = &event->next_blocked;
            continue;
        }
        *blocked_end = event->next_blocked;
        event->blocked = false;
        event->queue->blocked--;
        if (event->queue->gate == event) event->queue->gate = NULL;
        let_go(event);
    }
    pthread_cond_broadcast(&unblocked);
    pthread_cond_broadcast(&watch_changed);
}

static cl_int wait_for(cl_event event) {
    if (script.idle) return CL_SUCCESS;
    take_lock();
    while (event->blocked) pthread_cond_wait(&unblocked, &lock);
    long long end = event->end;
    cl_int error = event->error;
    drop_lock();
    sleep_until(end);
    return error ? CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST : CL_SUCCESS;
}

cl_int enqueue(cl_command_queue queue, struct command command, WAIT_LIST) {
    if (!is(QUEUE, queue)) return CL_INVALID_COMMAND_QUEUE;
    if (!wait_count != !wait_list) return CL_INVALID_EVENT_WAIT_LIST;
    for (cl_uint i = 0; i < wait_count; i++)
        if (!is(EVENT, wait_list[i])) return CL_INVALID_EVENT_WAIT_LIST;
    if (told_to_fail(command.function)) return CL_OUT_OF_RESOURCES;
    if (script.idle && !event) return CL_SUCCESS;

    take_lock();
    cl_event made = create(EVENT, queue);
    made->queue = queue;
    made->type = command.type;
    made->profiled = queue->flags & CL_QUEUE_PROFILING_ENABLE;
    made->queued = made->start = made->end = host_now();
    if (!script.idle) place(made, command, wait_count, wait_list);
    drop_lock();
    TALLY(commands, 1);

    cl_int status = command.blocking ? wait_for(made) : CL_SUCCESS;
    if (event && status == CL_SUCCESS) {
        *event = made;
    } else {
        clReleaseEvent(made);
        TALLY(objects[EVENT].created, -1);
    }
    return status;
}

cl_int clFlush(cl_command_queue queue) {
    TALLY(flushes, 1);
    return is(QUEUE, queue) ? CL_SUCCESS : CL_INVALID_COMMAND_QUEUE;
}

cl_int clFinish(cl_command_queue queue) {
    if (!is(QUEUE, queue)) return CL_INVALID_COMMAND_QUEUE;
    if (script.idle) return CL_SUCCESS;
    TALLY(waits, 1);
    take_lock();
    while (queue->blocked) pthread_cond_wait(&unblocked, &lock);
    long long end = queue->busy_until;
    drop_lock();
    sleep_until(end);
    return CL_SUCCESS;
}

cl_int clWaitForEvents(cl_uint count, const cl_event *events) {
    if (!count || !events) return CL_INVALID_VALUE;
    TALLY(waits, 1);
    cl_int status = CL_SUCCESS;
    for (cl_uint i = 0; i < count; i++) {
        if (!is(EVENT, events[i])) return CL_INVALID_EVENT;
        status = wait_for(events[i]) ?: status;
    }
    return status;
}

COUNTED(Event, cl_event, EVENT, CL_INVALID_EVENT)

cl_event clCreateUserEvent(cl_context context, cl_int *errcode_ret) {
    LOCKED;
    REFUSE_IF(!is(CONTEXT, context), CL_INVALID_CONTEXT);
    MAY_REFUSE;
    cl_event event = create(EVENT, context);
    event->type = CL_COMMAND_USER;
    event->blocked = true;
    GIVE(event, CL_SUCCESS);
}

cl_int clSetUserEventStatus(cl_event event, cl_int status) {
    LOCKED;
    if (!is(EVENT, event) || event->queue) return CL_INVALID_EVENT;
    if (status > CL_COMPLETE) return CL_INVALID_VALUE;
    if (!event->blocked) return CL_INVALID_OPERATION;
    event->blocked = false;
    event->error = status;
    event->start = event->end = host_now();
    if (!script.idle) unblock();
    return CL_SUCCESS;
}

// Real drivers do more than answer such a query: some flush the queue, and rusticl blocks.
static void ask_for_status(cl_event event) {
    take_lock();
    cl_int status = is(EVENT, event) && event->queue ? status_of(event) : CL_COMPLETE;
    drop_lock();
    if (status <= CL_COMPLETE) return;
    char thread[17] = "";
    prctl(PR_GET_NAME, thread);
    if (strncmp(thread, "clprof-", 7)) TALLY(early_queries, 1);
    if (script.blocking_status && status == CL_RUNNING) wait_for(event);
}

cl_int clGetEventInfo(cl_event event, QUERY) {
    if (name == CL_EVENT_COMMAND_EXECUTION_STATUS && !script.idle) ask_for_status(event);
    LOCKED;
    if (!is(EVENT, event)) return CL_INVALID_EVENT;
    switch (name) {
    case CL_EVENT_COMMAND_QUEUE: return VALUE(cl_command_queue, event->queue);
    case CL_EVENT_CONTEXT: return VALUE(cl_context, event->o.context);
    case CL_EVENT_COMMAND_TYPE: return VALUE(cl_command_type, event->type);
    case CL_EVENT_REFERENCE_COUNT: return VALUE(cl_uint, event->o.references);
    case CL_EVENT_COMMAND_EXECUTION_STATUS: return VALUE(cl_int, is_dead() ? 0x5a5a5a5a : status_of(event));
    default: return CL_INVALID_VALUE;
    }
}

cl_int clGetEventProfilingInfo(cl_event event, QUERY) {
    LOCKED;
    if (!is(EVENT, event)) return CL_INVALID_EVENT;
    if (is_dead()) return VALUE(cl_ulong, 0x5a5a5a5a5a5aULL * name);
    if (!event->profiled || event->stamps == UNAVAILABLE || status_of(event) != CL_COMPLETE)
        return CL_PROFILING_INFO_NOT_AVAILABLE;
    bool reversed = event->stamps == REVERSED;
    long long time;
    switch (name) {
    case CL_PROFILING_COMMAND_QUEUED: time = event->queued; break;
    case CL_PROFILING_COMMAND_SUBMIT: time = event->stamps == LATE_SUBMIT ? event->end + 1000 : event->queued; break;
    case CL_PROFILING_COMMAND_START: time = reversed ? event->end : event->start; break;
    case CL_PROFILING_COMMAND_END: time = reversed ? event->start : event->spawns ? event->start + 1000 : event->end; break;
    case CL_PROFILING_COMMAND_COMPLETE: time = reversed ? event->start : event->end; break;
    default: return CL_INVALID_VALUE;
    }
    if (script.placeholder_stamps) return VALUE(cl_ulong, name - CL_PROFILING_COMMAND_QUEUED);
    if (name >= CL_PROFILING_COMMAND_START) time += script.slept;
    // A step of the clock falls between commands, never inside one.
    cl_ulong queued = device_time(event->queue->device, event->queued);
    long long since = time - event->queued;
    return VALUE(cl_ulong, event->stamps == ZERO ? 0 : queued + since + since * script.drift_ppm / 1000000);
}

// Takes the first watched event that has ended off the list.
static cl_event next_ended(void) {
    for (cl_event *link = &watched, event; (event = *link); link = &event->next_watched) {
        if (status_of(event) > CL_COMPLETE) continue;
        if (!(*link = event->next_watched)) watched_end = link;
        return event;
    }
    return NULL;
}

static void *call_back(void *unused) {
    for (;;) {
        take_lock();
        while (!watched) pthread_cond_wait(&watch_changed, &lock);
        cl_event event = next_ended();
        struct callback *callback = event ? event->callbacks : NULL;
        if (event) event->callbacks = NULL;
        drop_lock();
        if (!event) {
            usleep(100);
            continue;
        }
        for (struct callback *next; callback; callback = next) {
            callback->function(event, event->error ?: callback->status, callback->data);
            next = callback->next;
            free(callback);
        }
        LOCKED;
        let_go(event);
    }
    return unused;
}

static void start_calling_back(void) {
    static pid_t started_in;
    if (started_in == getpid()) return;
    started_in = getpid();
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_create(&(pthread_t){0}, NULL, call_back, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

// As in PoCL, the callback of an event that has ended runs inside this call.
cl_int clSetEventCallback(cl_event event, cl_int when, void (*function)(cl_event, cl_int, void *), void *data) {
    if (!is(EVENT, event)) return CL_INVALID_EVENT;
    if (!function || when < CL_COMPLETE || when > CL_SUBMITTED) return CL_INVALID_VALUE;
    if (told_to_fail(__func__)) return CL_OUT_OF_RESOURCES;
    TALLY(event_callbacks, 1);
    take_lock();
    bool ended = status_of(event) <= CL_COMPLETE;
    if (!ended) {
        if (!event->callbacks) {
            hold(event);
            event->next_watched = NULL;
            *watched_end = event;
            watched_end = &event->next_watched;
        }
        add_callback(&event->callbacks, function, data, when);
        start_calling_back();
        pthread_cond_broadcast(&watch_changed);
    }
    drop_lock();
    if (ended) function(event, event->error ?: when, data);
    return CL_SUCCESS;
}
