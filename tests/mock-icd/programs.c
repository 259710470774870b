// Programs and kernels. A program is its text, in whatever form it came: its kernels are the names
// that follow "kernel void ", and it fails to build if it holds "#error".
#include "mock.h"
#include <unistd.h>

static const char KERNEL_MARK[] = "kernel void ";

static cl_program new_program(cl_context context, char *text, cl_int *errcode_ret) {
    LOCKED;
    if (!is(CONTEXT, context)) free(text), text = NULL;
    REFUSE_IF(!text, CL_INVALID_CONTEXT);
    cl_program program = create(PROGRAM, context);
    program->o.storage = text;
    program->status = CL_BUILD_NONE;
    GIVE(program, CL_SUCCESS);
}

cl_program clCreateProgramWithSource(cl_context context, cl_uint count, const char **strings, const size_t *lengths,
                                     cl_int *errcode_ret) {
    REFUSE_IF(!count || !strings, CL_INVALID_VALUE);
    for (cl_uint i = 0; i < count; i++) REFUSE_IF(!strings[i], CL_INVALID_VALUE);
    MAY_REFUSE;
    char *text;
    size_t size;
    FILE *joined = open_memstream(&text, &size);
    for (cl_uint i = 0; i < count; i++) fwrite(strings[i], 1, lengths && lengths[i] ? lengths[i] : strlen(strings[i]), joined);
    fclose(joined);
    return new_program(context, text, errcode_ret);
}

cl_program clCreateProgramWithBinary(cl_context context, cl_uint count, const cl_device_id *devices, const size_t *lengths,
                                     const unsigned char **binaries, cl_int *statuses, cl_int *errcode_ret) {
    REFUSE_IF(!count || !devices || !lengths || !binaries || !lengths[0] || !binaries[0], CL_INVALID_VALUE);
    if (statuses) memset(statuses, 0, count * sizeof *statuses);
    return new_program(context, strndup((const char *)binaries[0], lengths[0]), errcode_ret);
}

// Any name is a kernel of such a program.
cl_program clCreateProgramWithIL(cl_context context, const void *il, size_t length, cl_int *errcode_ret) {
    REFUSE_IF(!il || !length, CL_INVALID_VALUE);
    return new_program(context, strdup(""), errcode_ret);
}

cl_program clCreateProgramWithBuiltInKernels(cl_context context, cl_uint count, const cl_device_id *devices,
                                             const char *names, cl_int *errcode_ret) {
    return clCreateProgramWithIL(context, names, 1, errcode_ret);
}

COUNTED(Program, cl_program, PROGRAM, CL_INVALID_PROGRAM)

typedef void (*build_callback)(cl_program, void *);

static cl_build_status outcome_of(cl_program program) {
    return strstr(program->o.storage, "#error") ? CL_BUILD_ERROR : CL_BUILD_SUCCESS;
}

struct build { cl_program program; build_callback function; void *data; };

static void *build_slowly(void *argument) {
    struct build build = *(struct build *)argument;
    free(argument);
    usleep(100000);
    build.program->status = outcome_of(build.program);
    build.function(build.program, build.data);
    return NULL;
}

cl_int clBuildProgram(cl_program program, cl_uint count, const cl_device_id *devices, const char *options,
                      build_callback function, void *data) {
    if (!is(PROGRAM, program)) return CL_INVALID_PROGRAM;
    if (!count != !devices) return CL_INVALID_VALUE;
    snprintf(program->options, sizeof program->options, "%s", options ?: "");
    if (function && script.async_build) {
        struct build *build = malloc(sizeof *build);
        *build = (struct build){program, function, data};
        program->status = CL_BUILD_IN_PROGRESS;
        pthread_t thread;
        return pthread_create(&thread, NULL, build_slowly, build) ?: pthread_detach(thread);
    }
    program->status = outcome_of(program);
    if (function) function(program, data);
    return program->status == CL_BUILD_ERROR ? CL_BUILD_PROGRAM_FAILURE : CL_SUCCESS;
}

cl_int clCompileProgram(cl_program program, cl_uint count, const cl_device_id *devices, const char *options,
                        cl_uint header_count, const cl_program *headers, const char **names, build_callback function,
                        void *data) {
    cl_int status = clBuildProgram(program, count, devices, options, function, data);
    return status == CL_BUILD_PROGRAM_FAILURE ? CL_COMPILE_PROGRAM_FAILURE : status;
}

// A failed link gives a program together with its error, as the specification allows.
cl_program clLinkProgram(cl_context context, cl_uint count, const cl_device_id *devices, const char *options,
                         cl_uint input_count, const cl_program *inputs, build_callback function, void *data,
                         cl_int *errcode_ret) {
    REFUSE_IF(!input_count || !inputs, CL_INVALID_VALUE);
    const char *texts[input_count];
    for (cl_uint i = 0; i < input_count; i++) {
        REFUSE_IF(!is(PROGRAM, inputs[i]), CL_INVALID_PROGRAM);
        texts[i] = inputs[i]->o.storage;
    }
    cl_program program = clCreateProgramWithSource(context, input_count, texts, NULL, errcode_ret);
    if (!program) return NULL;
    GIVE(program, clBuildProgram(program, count, devices, options, function, data) ? CL_LINK_PROGRAM_FAILURE : CL_SUCCESS);
}

cl_int clSetProgramSpecializationConstant(cl_program program, cl_uint id, size_t size, const void *value) {
    if (!is(PROGRAM, program)) return CL_INVALID_PROGRAM;
    return value ? CL_SUCCESS : CL_INVALID_VALUE;
}

// Finds the next kernel's name from `*text` on.
static char *next_kernel(const char **text) {
    if (!(*text = strstr(*text, KERNEL_MARK))) return NULL;
    *text += strlen(KERNEL_MARK);
    return strndup(*text, strcspn(*text, " ("));
}

cl_int clGetProgramInfo(cl_program program, QUERY) {
    if (!is(PROGRAM, program)) return CL_INVALID_PROGRAM;
    cl_context context = program->o.context;
    const char *text = program->o.storage;
    size_t sizes[MAX_DEVICES];
    switch (name) {
    case CL_PROGRAM_CONTEXT: return VALUE(cl_context, context);
    case CL_PROGRAM_REFERENCE_COUNT: return VALUE(cl_uint, program->o.references);
    case CL_PROGRAM_NUM_DEVICES: return VALUE(cl_uint, context->device_count);
    case CL_PROGRAM_DEVICES: return BYTES(context->devices, context->device_count * sizeof(cl_device_id));
    case CL_PROGRAM_NUM_KERNELS: {
        cl_uint count = 0;
        return clCreateKernelsInProgram(program, 0, NULL, &count) ?: VALUE(size_t, count);
    }
    case CL_PROGRAM_KERNEL_NAMES: {
        char names[strlen(text) + 1], *end = names;
        *end = 0;
        for (char *kernel; (kernel = next_kernel(&text)); free(kernel)) end += sprintf(end, "%s%s", end > names ? ";" : "", kernel);
        return TEXT(names);
    }
    case CL_PROGRAM_SOURCE: return TEXT(text);
    case CL_PROGRAM_BINARY_SIZES:
        for (cl_uint i = 0; i < context->device_count; i++) sizes[i] = strlen(text);
        return BYTES(sizes, context->device_count * sizeof *sizes);
    case CL_PROGRAM_BINARIES:
        if (value && capacity < context->device_count * sizeof(char *)) return CL_INVALID_VALUE;
        for (cl_uint i = 0; value && i < context->device_count; i++)
            if (((char **)value)[i]) memcpy(((char **)value)[i], text, strlen(text));
        if (size_ret) *size_ret = context->device_count * sizeof(char *);
        return CL_SUCCESS;
    default: return CL_INVALID_VALUE;
    }
}

cl_int clGetProgramBuildInfo(cl_program program, cl_device_id device, QUERY) {
    if (!is(PROGRAM, program)) return CL_INVALID_PROGRAM;
    switch (name) {
    case CL_PROGRAM_BUILD_STATUS: return VALUE(cl_build_status, program->status);
    case CL_PROGRAM_BUILD_OPTIONS: return TEXT(program->options);
    case CL_PROGRAM_BUILD_LOG: {
        const char *error = strstr(program->o.storage, "#error") ?: "";
        return TEXT(error);
    }
    default: return CL_INVALID_VALUE;
    }
}

// A name that ends like "_250us" or "_3ms" gives the kernel's duration.
static long long duration_of(const char *name) {
    char *unit;
    long long number = strtoll((strrchr(name, '_') ?: name) + 1, &unit, 10);
    if (number && !strcmp(unit, "us")) return number * 1000;
    return number && !strcmp(unit, "ms") ? number * 1000000 : script.kernel_ns;
}

static cl_kernel new_kernel(cl_program program, char *name) {
    LOCKED;
    cl_kernel kernel = create(KERNEL, program);
    kernel->o.storage = name;
    kernel->duration = duration_of(name);
    return kernel;
}

cl_kernel clCreateKernel(cl_program program, const char *name, cl_int *errcode_ret) {
    REFUSE_IF(!is(PROGRAM, program), CL_INVALID_PROGRAM);
    REFUSE_IF(program->status != CL_BUILD_SUCCESS, CL_INVALID_PROGRAM_EXECUTABLE);
    REFUSE_IF(!name || !*name, CL_INVALID_VALUE);
    MAY_REFUSE;
    const char *text = program->o.storage;
    bool found = !*text;
    for (char *known; !found && (known = next_kernel(&text)); free(known)) found = !strcmp(known, name);
    REFUSE_IF(!found, CL_INVALID_KERNEL_NAME);
    GIVE(new_kernel(program, strdup(name)), CL_SUCCESS);
}

cl_int clCreateKernelsInProgram(cl_program program, cl_uint capacity, cl_kernel *kernels, cl_uint *count_ret) {
    if (!is(PROGRAM, program)) return CL_INVALID_PROGRAM;
    if (program->status != CL_BUILD_SUCCESS) return CL_INVALID_PROGRAM_EXECUTABLE;
    cl_uint count = 0;
    const char *text = program->o.storage;
    for (char *name; (name = next_kernel(&text)); free(name)) count++;
    if (kernels && capacity < count) return CL_INVALID_VALUE;
    text = program->o.storage;
    for (cl_uint i = 0; kernels && i < count; i++) kernels[i] = new_kernel(program, next_kernel(&text));
    if (count_ret) *count_ret = count;
    return CL_SUCCESS;
}

cl_kernel clCloneKernel(cl_kernel kernel, cl_int *errcode_ret) {
    REFUSE_IF(!is(KERNEL, kernel), CL_INVALID_KERNEL);
    GIVE(new_kernel((cl_program)kernel->o.parent, strdup(kernel->o.storage)), CL_SUCCESS);
}

COUNTED(Kernel, cl_kernel, KERNEL, CL_INVALID_KERNEL)

// Benchmarks call this from many threads: it must take no lock and write nothing.
cl_int clSetKernelArg(cl_kernel kernel, cl_uint index, size_t size, const void *value) {
    if (!is(KERNEL, kernel)) return CL_INVALID_KERNEL;
    return index < 64 ? CL_SUCCESS : CL_INVALID_ARG_INDEX;
}

cl_int clSetKernelArgSVMPointer(cl_kernel kernel, cl_uint index, const void *pointer) {
    return clSetKernelArg(kernel, index, sizeof pointer, &pointer);
}

cl_int clGetKernelInfo(cl_kernel kernel, QUERY) {
    if (!is(KERNEL, kernel)) return CL_INVALID_KERNEL;
    switch (name) {
    case CL_KERNEL_FUNCTION_NAME: return TEXT((char *)kernel->o.storage);
    case CL_KERNEL_NUM_ARGS: return script.arguments ? VALUE(cl_uint, script.arguments) : CL_INVALID_VALUE;
    case CL_KERNEL_PROGRAM: return VALUE(void *, kernel->o.parent);
    case CL_KERNEL_CONTEXT: return VALUE(cl_context, kernel->o.context);
    case CL_KERNEL_REFERENCE_COUNT: return VALUE(cl_uint, kernel->o.references);
    default: return CL_INVALID_VALUE;
    }
}

cl_int clGetKernelWorkGroupInfo(cl_kernel kernel, cl_device_id device, QUERY) {
    if (!is(KERNEL, kernel)) return CL_INVALID_KERNEL;
    switch (name) {
    case CL_KERNEL_WORK_GROUP_SIZE: return VALUE(size_t, 1024);
    case CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE: return VALUE(size_t, 32);
    case CL_KERNEL_COMPILE_WORK_GROUP_SIZE: return BYTES((size_t[3]){0}, 3 * sizeof(size_t));
    case CL_KERNEL_LOCAL_MEM_SIZE:
    case CL_KERNEL_PRIVATE_MEM_SIZE: return VALUE(cl_ulong, 0);
    default: return CL_INVALID_VALUE;
    }
}
