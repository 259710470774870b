// The devices' clocks, as a scripted function of the host's.
#include "mock.h"
#include <time.h>

static long long loaded_at;

long long host_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_BOOTTIME, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

__attribute__((constructor)) static void start_clock(void) { loaded_at = host_now(); }

// Spins through the last stretch, so that a wait ends close to its command and bounds it tightly.
void sleep_until(long long time) {
    for (long long left; (left = time - host_now()) > 0;)
        if (left > 200000) nanosleep(&(struct timespec){.tv_nsec = left > 1000000000 ? 900000000 : left - 100000}, NULL);
}

// Each device's clock starts an hour after the one before.
cl_ulong device_time(cl_device_id device, long long host_time) {
    long long elapsed = host_time - loaded_at;
    long long epoch = script.epoch + (device->o.platform->index * MAX_DEVICES + device->index) * 3600000000000LL;
    return epoch + elapsed + elapsed * script.drift_ppm / 1000000 + (elapsed >= script.step_after ? script.step : 0);
}

cl_int clGetDeviceAndHostTimer(cl_device_id device, cl_ulong *device_stamp, cl_ulong *host_stamp) {
    if (!is(DEVICE, device)) return CL_INVALID_DEVICE;
    if (!script.timer) return CL_INVALID_OPERATION;
    if (!device_stamp || !host_stamp) return CL_INVALID_VALUE;
    *host_stamp = host_now();
    *device_stamp = device_time(device, *host_stamp) + script.timer_offset;
    return CL_SUCCESS;
}

cl_int clGetHostTimer(cl_device_id device, cl_ulong *host_stamp) {
    return clGetDeviceAndHostTimer(device, &(cl_ulong){0}, host_stamp);
}
