//! Uses every annotation around a small OpenCL program.

use cl_sys::*;
use clprof_annotate::{flush, mark, name_object, pause, range, resume, start_range};
use std::ptr::{null, null_mut};

fn main() {
    mark("before OpenCL");
    let counter = Counter::new();
    name_object(counter.queue, "compute");
    name_object(counter.buffer, "counts");
    let job = start_range("job");
    {
        let _outer = range("outer");
        counter.launch(1);
        for _ in 0..3 {
            let _step = range("step");
            counter.launch(2);
        }
    }
    std::thread::spawn(|| drop(job)).join().expect("the thread does not panic");
    counter.finish();
    pause();
    counter.launch(5);
    resume();
    counter.launch(1);
    counter.finish();
    eprintln!("flushed={}", u8::from(flush()));
}

/// A kernel that adds one to each integer of a buffer.
struct Counter {
    queue: cl_command_queue,
    buffer: cl_mem,
    kernel: cl_kernel,
}

impl Counter {
    const ITEMS: usize = 256;

    fn new() -> Self {
        let source = c"kernel void inc(global int *x) { x[get_global_id(0)] += 1; }";
        let (mut platform, mut device, no_status) = (null_mut(), null_mut(), null_mut());
        // SAFETY: each pointer is to as much as the call is told, and OpenCL rejects null handles.
        unsafe {
            check(clGetPlatformIDs(1, &mut platform, null_mut()));
            check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &mut device, null_mut()));
            let context = clCreateContext(null(), 1, &device, None, null_mut(), no_status);
            let queue = clCreateCommandQueue(context, device, 0, no_status);
            let buffer = clCreateBuffer(context, 0, 4 * Self::ITEMS, null_mut(), no_status);
            let program =
                clCreateProgramWithSource(context, 1, &source.as_ptr(), null(), no_status);
            check(clBuildProgram(program, 0, null(), null(), None, null_mut()));
            let kernel = clCreateKernel(program, c"inc".as_ptr(), no_status);
            check(clSetKernelArg(kernel, 0, size_of_val(&buffer), (&raw const buffer).cast()));
            Self { queue, buffer, kernel }
        }
    }

    fn launch(&self, times: u32) {
        let Self { queue, kernel, .. } = *self;
        for _ in 0..times {
            // SAFETY: the handles are live, and the one size is for the one dimension.
            check(unsafe {
                clEnqueueNDRangeKernel(
                    queue,
                    kernel,
                    1,
                    null(),
                    &Self::ITEMS,
                    null(),
                    0,
                    null(),
                    null_mut(),
                )
            });
        }
    }

    fn finish(&self) {
        // SAFETY: the queue is live.
        check(unsafe { clFinish(self.queue) });
    }
}

fn check(status: cl_int) {
    assert_eq!(status, CL_SUCCESS);
}
