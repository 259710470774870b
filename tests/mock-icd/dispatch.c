// The dispatch table.
#include "mock.h"

// With room for slots that newer loaders know and these headers do not.
static union {
    cl_icd_dispatch named;
    void *slots[160];
} table;

static cl_int unsupported(void) { return CL_INVALID_OPERATION; }

static void fill_table(void) {
    for (size_t i = 0; i < COUNT(table.slots); i++) table.slots[i] = unsupported;
#define SET(function) table.named.function = function
    SET(clBuildProgram); SET(clCloneKernel); SET(clCompileProgram); SET(clCreateBuffer);
    SET(clCreateBufferWithProperties); SET(clCreateCommandQueue); SET(clCreateCommandQueueWithProperties);
    SET(clCreateContext); SET(clCreateContextFromType); SET(clCreateImage); SET(clCreateImage2D); SET(clCreateImage3D);
    SET(clCreateImageWithProperties); SET(clCreateKernel); SET(clCreateKernelsInProgram); SET(clCreatePipe);
    SET(clCreateProgramWithBinary); SET(clCreateProgramWithBuiltInKernels); SET(clCreateProgramWithIL);
    SET(clCreateProgramWithSource); SET(clCreateSampler); SET(clCreateSamplerWithProperties); SET(clCreateSubBuffer);
    SET(clCreateSubDevices); SET(clCreateUserEvent); SET(clEnqueueBarrier); SET(clEnqueueBarrierWithWaitList);
    SET(clEnqueueCopyBuffer); SET(clEnqueueCopyBufferRect); SET(clEnqueueCopyBufferToImage); SET(clEnqueueCopyImage);
    SET(clEnqueueCopyImageToBuffer); SET(clEnqueueFillBuffer); SET(clEnqueueFillImage); SET(clEnqueueMapBuffer);
    SET(clEnqueueMapImage); SET(clEnqueueMarker); SET(clEnqueueMarkerWithWaitList); SET(clEnqueueMigrateMemObjects);
    SET(clEnqueueNDRangeKernel); SET(clEnqueueNativeKernel); SET(clEnqueueReadBuffer); SET(clEnqueueReadBufferRect);
    SET(clEnqueueReadImage); SET(clEnqueueSVMFree); SET(clEnqueueSVMMap); SET(clEnqueueSVMMemFill);
    SET(clEnqueueSVMMemcpy); SET(clEnqueueSVMMigrateMem); SET(clEnqueueSVMUnmap); SET(clEnqueueTask);
    SET(clEnqueueUnmapMemObject); SET(clEnqueueWaitForEvents); SET(clEnqueueWriteBuffer); SET(clEnqueueWriteBufferRect);
    SET(clEnqueueWriteImage); SET(clFinish); SET(clFlush); SET(clGetCommandQueueInfo); SET(clGetContextInfo);
    SET(clGetDeviceAndHostTimer); SET(clGetDeviceIDs); SET(clGetDeviceInfo); SET(clGetEventInfo);
    SET(clGetEventProfilingInfo); SET(clGetExtensionFunctionAddress); SET(clGetExtensionFunctionAddressForPlatform);
    SET(clGetHostTimer); SET(clGetImageInfo); SET(clGetKernelInfo); SET(clGetKernelWorkGroupInfo);
    SET(clGetMemObjectInfo); SET(clGetPlatformIDs); SET(clGetPlatformInfo); SET(clGetProgramBuildInfo);
    SET(clGetProgramInfo); SET(clGetSamplerInfo); SET(clLinkProgram); SET(clReleaseCommandQueue); SET(clReleaseContext);
    SET(clReleaseDevice); SET(clReleaseEvent); SET(clReleaseKernel); SET(clReleaseMemObject); SET(clReleaseProgram);
    SET(clReleaseSampler); SET(clRetainCommandQueue); SET(clRetainContext); SET(clRetainDevice); SET(clRetainEvent);
    SET(clRetainKernel); SET(clRetainMemObject); SET(clRetainProgram); SET(clRetainSampler); SET(clSVMAlloc);
    SET(clSVMFree); SET(clSetCommandQueueProperty); SET(clSetContextDestructorCallback); SET(clSetEventCallback);
    SET(clSetKernelArg); SET(clSetKernelArgSVMPointer); SET(clSetMemObjectDestructorCallback);
    SET(clSetProgramSpecializationConstant); SET(clSetUserEventStatus); SET(clWaitForEvents);
    // An old driver's table simply ends, and the loader calls whatever lies there.
    if (script.version[0] == '1')
        for (void **slot = (void **)&table.named.clCreateCommandQueueWithProperties; slot < table.slots + COUNT(table.slots);)
            *slot++ = abort;
}

// The first call makes the first platform, before any other thread can have a handle.
const void *dispatch_table(void) {
    if (!table.slots[0]) fill_table();
    return &table;
}
