// The script, and the platforms and devices that it asks for.
#include "mock.h"

struct script script;
static cl_platform_id platforms[MAX_PLATFORMS];

static const char EXTENSIONS[] = "cl_khr_icd cl_khr_create_command_queue cl_khr_il_program cl_khr_command_buffer "
                                 "cl_khr_semaphore cl_khr_priority_hints cl_intel_unified_shared_memory cl_nv_create_buffer "
                                 "cl_khr_device_uuid cl_khr_pci_bus_info";

static long long number(const char *variable, long long otherwise) {
    const char *text = getenv(variable);
    return text ? atoll(text) : otherwise;
}

static void set_up(void) {
    script = (struct script){
        .idle = number("MOCK_IDLE", 0),
        .reuse = number("MOCK_REUSE", 1),
        .refuse_profiling = number("MOCK_REFUSE_PROFILING", 0),
        .dead_at_exit = number("MOCK_DEAD_AT_EXIT", 0),
        .timer = number("MOCK_TIMER", 0),
        .placeholder_stamps = number("MOCK_PLACEHOLDER_STAMPS", 0),
        .arguments = number("MOCK_ARGUMENTS", 0),
        .blocking_status = number("MOCK_BLOCKING_STATUS", 0),
        .async_build = number("MOCK_ASYNC_BUILD", 0),
        .careless = number("MOCK_CARELESS", 0),
        .batch = number("MOCK_BATCH", 0),
        .slept = number("MOCK_SLEPT_NS", 0),
        .platforms = number("MOCK_PLATFORMS", 1),
        .devices = number("MOCK_DEVICES", 1),
        .version = getenv("MOCK_VERSION") ?: "3.0",
        .fail = getenv("MOCK_FAIL"),
        .epoch = number("MOCK_EPOCH_NS", 1000000000000000LL),
        .timer_offset = number("MOCK_TIMER_OFFSET_NS", 0),
        .drift_ppm = number("MOCK_DRIFT_PPM", 0),
        .step = number("MOCK_STEP_NS", 0),
        .step_after = number("MOCK_STEP_AFTER_NS", 0),
        .kernel_ns = number("MOCK_KERNEL_NS", 10000),
        .memory = number("MOCK_MEMORY", 16LL << 30),
    };
    if (script.platforms > MAX_PLATFORMS || script.devices > MAX_DEVICES) {
        fprintf(stderr, "mock: at most %d platforms of %d devices\n", MAX_PLATFORMS, MAX_DEVICES);
        abort();
    }
    for (int p = 0; p < script.platforms; p++) {
        cl_platform_id platform = platforms[p] = create(PLATFORM, NULL);
        platform->o.platform = platform;
        platform->index = p;
        for (int d = 0; d < script.devices; d++) (platform->devices[d] = create(DEVICE, platform))->index = d;
    }
}

static cl_int list(void *handles, cl_uint count, cl_uint capacity, void *out, cl_uint *count_ret) {
    if (out ? !capacity : !count_ret) return CL_INVALID_VALUE;
    if (out) memcpy(out, handles, (count < capacity ? count : capacity) * sizeof(void *));
    if (count_ret) *count_ret = count;
    return CL_SUCCESS;
}

cl_int clGetPlatformIDs(cl_uint capacity, cl_platform_id *out, cl_uint *count_ret) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, set_up);
    return list(platforms, script.platforms, capacity, out, count_ret);
}

cl_int clGetDeviceIDs(cl_platform_id platform, cl_device_type type, cl_uint capacity, cl_device_id *out, cl_uint *count_ret) {
    if (!is(PLATFORM, platform)) return CL_INVALID_PLATFORM;
    if (!(type & (CL_DEVICE_TYPE_GPU | CL_DEVICE_TYPE_DEFAULT))) return CL_DEVICE_NOT_FOUND;
    return list(platform->devices, script.devices, capacity, out, count_ret);
}

#define FORMATTED(...) (snprintf(text, sizeof text, __VA_ARGS__), TEXT(text))

cl_int clGetPlatformInfo(cl_platform_id platform, QUERY) {
    if (!is(PLATFORM, platform)) return CL_INVALID_PLATFORM;
    char text[64];
    switch (name) {
    case CL_PLATFORM_PROFILE: return TEXT("FULL_PROFILE");
    case CL_PLATFORM_VERSION: return FORMATTED("OpenCL %s mock", script.version);
    case CL_PLATFORM_NAME: return FORMATTED("Mock platform %d", platform->index);
    case CL_PLATFORM_VENDOR: return TEXT("clprof");
    case CL_PLATFORM_EXTENSIONS: return TEXT(EXTENSIONS);
    case CL_PLATFORM_ICD_SUFFIX_KHR: return TEXT("MOCK");
    case CL_PLATFORM_HOST_TIMER_RESOLUTION: return VALUE(cl_ulong, script.timer);
    default: return CL_INVALID_VALUE;
    }
}

cl_int clGetDeviceInfo(cl_device_id device, QUERY) {
    if (!is(DEVICE, device)) return CL_INVALID_DEVICE;
    cl_platform_id platform = device->o.platform;
    cl_name_version command_buffers = {CL_MAKE_VERSION(0, 9, platform->index ? 0 : 7), "cl_khr_command_buffer"};
    cl_uchar uuid[16] = {0xC1, [14] = platform->index, device->index};
    cl_uint pci_address[4] = {platform->index, 0x10 + device->index};
    char text[64];
    switch (name) {
    case CL_DEVICE_TYPE: return VALUE(cl_device_type, CL_DEVICE_TYPE_GPU);
    case CL_DEVICE_NAME: return FORMATTED("Mock device %d.%d", platform->index, device->index);
    case CL_DEVICE_VENDOR: return TEXT("clprof");
    case CL_DRIVER_VERSION: return TEXT("1.0");
    case CL_DEVICE_VERSION: return FORMATTED("OpenCL %s mock", script.version);
    case CL_DEVICE_EXTENSIONS: return TEXT(EXTENSIONS);
    case CL_DEVICE_EXTENSIONS_WITH_VERSION: return BYTES(&command_buffers, sizeof command_buffers);
    case CL_DEVICE_UUID_KHR: return BYTES(uuid, sizeof uuid);
    case CL_DEVICE_PCI_BUS_INFO_KHR: return BYTES(pci_address, sizeof pci_address);
    case CL_DEVICE_IL_VERSION: return TEXT("SPIR-V_1.0");
    case CL_DEVICE_PLATFORM: return VALUE(cl_platform_id, platform);
    case CL_DEVICE_PARENT_DEVICE: return VALUE(void *, device->o.kind == SUB_DEVICE ? device->o.parent : NULL);
    case CL_DEVICE_REFERENCE_COUNT: return VALUE(cl_uint, device->o.references);
    case CL_DEVICE_AVAILABLE:
    case CL_DEVICE_COMPILER_AVAILABLE:
    case CL_DEVICE_PIPE_SUPPORT:
    case CL_DEVICE_IMAGE_SUPPORT: return VALUE(cl_bool, CL_TRUE);
    case CL_DEVICE_HOST_UNIFIED_MEMORY: return VALUE(cl_bool, CL_FALSE);
    case CL_DEVICE_MAX_ON_DEVICE_QUEUES:
    case CL_DEVICE_MAX_COMPUTE_UNITS:
    case CL_DEVICE_PARTITION_MAX_SUB_DEVICES: return VALUE(cl_uint, 16);
    case CL_DEVICE_ADDRESS_BITS: return VALUE(cl_uint, 64);
    case CL_DEVICE_MAX_PARAMETER_SIZE: return VALUE(size_t, 1024);
    case CL_DEVICE_MAX_CLOCK_FREQUENCY: return VALUE(cl_uint, 1000);
    case CL_DEVICE_MEM_BASE_ADDR_ALIGN: return VALUE(cl_uint, 1024);
    case CL_DEVICE_MAX_WORK_GROUP_SIZE: return VALUE(size_t, 1024);
    case CL_DEVICE_PROFILING_TIMER_RESOLUTION: return VALUE(size_t, 1);
    case CL_DEVICE_GLOBAL_MEM_SIZE:
    case CL_DEVICE_MAX_MEM_ALLOC_SIZE: return VALUE(cl_ulong, script.memory);
    case CL_DEVICE_LOCAL_MEM_SIZE: return VALUE(cl_ulong, 65536);
    case CL_DEVICE_SVM_CAPABILITIES: return VALUE(cl_bitfield, CL_DEVICE_SVM_COARSE_GRAIN_BUFFER);
    case CL_DEVICE_EXECUTION_CAPABILITIES: return VALUE(cl_bitfield, CL_EXEC_KERNEL | CL_EXEC_NATIVE_KERNEL);
    case CL_DEVICE_QUEUE_ON_HOST_PROPERTIES:
        return VALUE(cl_bitfield, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE | CL_QUEUE_PROFILING_ENABLE);
    default: return CL_INVALID_VALUE;
    }
}

// Any partition gives two halves.
cl_int clCreateSubDevices(cl_device_id device, const cl_device_partition_property *properties, cl_uint capacity,
                          cl_device_id *out, cl_uint *count_ret) {
    LOCKED;
    if (!is(DEVICE, device)) return CL_INVALID_DEVICE;
    if (!properties || (out && capacity < 2)) return CL_INVALID_VALUE;
    for (int i = 0; out && i < 2; i++) (out[i] = create(SUB_DEVICE, device))->index = device->index;
    if (count_ret) *count_ret = 2;
    return CL_SUCCESS;
}

COUNTED(Device, cl_device_id, DEVICE, CL_INVALID_DEVICE)
