// Stands in for libnvidia-ml.so.1, with a GPU for each of the mock's first two devices. GPU N draws
// 100 * (N + 1) W, and its energy changes every 100 ms, as a real one's does. The process whose pid is
// in the file "pid" holds 600 MiB.
//
//   FAKE_NVML_FINDS     "pci" or "nothing": UUIDs, or addresses too, are unknown
//   FAKE_NVML_REASONS   the bits of the reasons for a low clock
//   FAKE_NVML_MHZ       the clock, of at most 2000
//   FAKE_NVML_OLD       if set, there is no count of energy and no instant power
//   FAKE_NVML_OTHER     if set, the process with pid 1 holds 5 GiB
//   FAKE_NVML_BROKEN    if set, the library does not start
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { SUCCESS = 0, NOT_SUPPORTED = 3, NOT_FOUND = 6, DRIVER_NOT_LOADED = 9 };

struct gpu { const char *uuid, *address; unsigned milliwatts; };
struct process { unsigned pid; uint64_t bytes; unsigned instances[2]; };
struct field { unsigned id, scope; int64_t times[2]; unsigned type; int status; uint64_t value; };

static const struct gpu GPUS[] = {
    {"GPU-c1000000-0000-0000-0000-000000000001", "0000:11:00.0", 200000},
    {"GPU-c1000000-0000-0000-0000-000000000000", "0000:10:00.0", 100000},
};
static _Atomic int is_finalised;

__attribute__((destructor)) static void finalise(void) { is_finalised = 1; }

static long number(const char *variable, long otherwise) {
    if (is_finalised) abort();
    return getenv(variable) ? strtol(getenv(variable), NULL, 0) : otherwise;
}

static int find(const char *key, const struct gpu **found) {
    const char *finds = getenv("FAKE_NVML_FINDS") ?: "";
    for (int i = 0; i < 2 && strcmp(finds, "nothing"); i++) {
        *found = &GPUS[i];
        if (!strcmp(key, GPUS[i].address) ? *finds : !*finds && !strcmp(key, GPUS[i].uuid)) return SUCCESS;
    }
    return NOT_FOUND;
}

#define ANSWER(place, value) return *(place) = (value), SUCCESS

int nvmlInit_v2(void) { return number("FAKE_NVML_BROKEN", 0) ? DRIVER_NOT_LOADED : SUCCESS; }
int nvmlDeviceGetHandleByUUID(const char *uuid, const struct gpu **gpu) { return find(uuid, gpu); }
int nvmlDeviceGetHandleByPciBusId_v2(const char *address, const struct gpu **gpu) { return find(address, gpu); }
int nvmlDeviceGetUUID(const struct gpu *gpu, char *text, unsigned size) { return snprintf(text, size, "%s", gpu->uuid) < 0; }
int nvmlDeviceGetPowerUsage(const struct gpu *gpu, unsigned *power) { ANSWER(power, gpu->milliwatts); }
int nvmlDeviceGetEnforcedPowerLimit(const struct gpu *gpu, unsigned *power) { ANSWER(power, 300000); }
int nvmlDeviceGetMaxClockInfo(const struct gpu *gpu, unsigned clock, unsigned *mhz) { ANSWER(mhz, 2000); }
int nvmlDeviceGetTemperature(const struct gpu *gpu, unsigned sensor, unsigned *celsius) { ANSWER(celsius, 61); }
int nvmlDeviceGetCurrentClocksThrottleReasons(const struct gpu *gpu, uint64_t *bits) { ANSWER(bits, number("FAKE_NVML_REASONS", 0)); }

int nvmlDeviceGetClockInfo(const struct gpu *gpu, unsigned clock, unsigned *mhz) {
    ANSWER(mhz, clock == 1 ? number("FAKE_NVML_MHZ", 2000) : 3000);
}

int nvmlDeviceGetFieldValues(const struct gpu *gpu, int count, struct field *field) {
    field->status = field->id == 186 && !number("FAKE_NVML_OLD", 0) ? SUCCESS : NOT_SUPPORTED;
    field->type = 1;
    ANSWER(&field->value, field->status ? 1 : gpu->milliwatts);
}

int nvmlDeviceGetTotalEnergyConsumption(const struct gpu *gpu, uint64_t *millijoules) {
    struct timespec now;
    if (number("FAKE_NVML_OLD", 0)) return NOT_SUPPORTED;
    clock_gettime(CLOCK_BOOTTIME, &now);
    ANSWER(millijoules, (now.tv_sec * 10 + now.tv_nsec / 100000000) * (gpu->milliwatts / 10));
}

int nvmlDeviceGetComputeRunningProcesses_v3(const struct gpu *gpu, unsigned *count, struct process *all) {
    FILE *file = fopen("pid", "r");
    unsigned pid;
    *count = 0;
    if (file && fscanf(file, "%u", &pid) == 1) {
        if (number("FAKE_NVML_OTHER", 0)) all[(*count)++] = (struct process){1, 5ULL << 30};
        all[(*count)++] = (struct process){pid, 600 << 20};
    }
    if (file) fclose(file);
    return SUCCESS;
}
