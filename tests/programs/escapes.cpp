// escapes exception|callback_exit|signal_exit: launches three kernels, and leaves a call without returning.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <unistd.h>

template <class Call> static void expect_throw(Call call) {
    try {
        call();
        std::puts("returned");
    } catch (int) {
        std::puts("caught");
    }
}

int main(int, char **argv) {
    cl_platform_id platform;
    cl_device_id device;
    clGetPlatformIDs(1, &platform, nullptr);
    clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, nullptr);
    cl_context context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, nullptr);
    cl_command_queue queue = clCreateCommandQueue(context, device, 0, nullptr);
    const char *source = "kernel void idle() {} kernel void interrupted() {}";
    cl_program program = clCreateProgramWithSource(context, 1, &source, nullptr, nullptr);
    clBuildProgram(program, 0, nullptr, "", nullptr, nullptr);
    cl_kernel kernel = clCreateKernel(program, "idle", nullptr);
    cl_event set = clCreateUserEvent(context, nullptr);
    clSetUserEventStatus(set, CL_COMPLETE);

    const std::string how = argv[1];
    if (how == "exception") {
        cl_program other = clCreateProgramWithSource(context, 1, &source, nullptr, nullptr);
        expect_throw([&] { clBuildProgram(other, 0, nullptr, "", [](cl_program, void *) { throw 1; }, nullptr); });
        expect_throw([&] { clSetEventCallback(set, CL_COMPLETE, [](cl_event, cl_int, void *) { throw 1; }, nullptr); });
    }
    for (int i = 0; i < 3; i++) clEnqueueTask(queue, kernel, 0, nullptr, nullptr);
    usleep(1000);
    if (how == "callback_exit") clSetEventCallback(set, CL_COMPLETE, [](cl_event, cl_int, void *) { std::exit(9); }, nullptr);
    if (how == "signal_exit") {
        std::signal(SIGINT, [](int) { std::exit(9); });
        clEnqueueTask(queue, clCreateKernel(program, "interrupted", nullptr), 0, nullptr, nullptr);
    }
    return clFinish(queue);
}
