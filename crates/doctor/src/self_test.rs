//! A small OpenCL program, and what its trace must hold.

use anyhow::{Result, ensure};
use clprof_client::opencl3::command_queue::CommandQueue;
use clprof_client::opencl3::kernel::Kernel;
use clprof_client::opencl3::memory::{Buffer, ClMem};
use clprof_client::opencl3::program::Program;
use clprof_client::{Checked, Device, cl3};
use clprof_format::read::{Kind, State};
use std::ops::Range;
use std::path::Path;
use std::ptr::{null, null_mut};

/// How often the kernel is launched. Once is not enough, because the first launch is too slow to
/// judge the clocks by.
pub const LAUNCHES: usize = 8;

const KERNEL: &str = "clprof_self_test";
const SOURCE: &str = "kernel void clprof_self_test(global uint *n) { n[get_global_id(0)] = 1; }";
const ITEMS: usize = 1024;

/// Launches the kernel [`LAUNCHES`] times, and waits for it each time.
#[allow(deprecated, reason = "OpenCL 1.2 has no other way to make a queue")]
#[allow(unsafe_code, reason = "OpenCL cannot check a kernel's arguments")]
pub fn launch(device: Device) -> Result<()> {
    let context = device.context()?;
    let mut program =
        Program::create_from_source(&context, SOURCE).checked("clCreateProgramWithSource")?;
    program.build(context.devices(), "").checked("clBuildProgram")?;
    let kernel = Kernel::create(&program, KERNEL).checked("clCreateKernel")?;
    // SAFETY: `device` belongs to `context`, and no host memory is passed. The kernel takes one
    // buffer, which has an element for each work-item, and the launch passes one size for its one
    // dimension.
    unsafe {
        let queue = cl3::command_queue::create_command_queue(context.get(), device.id(), 0);
        let queue = CommandQueue::new(queue.checked("clCreateCommandQueue")?, 1);
        let buffer = Buffer::<u32>::create(&context, 0, ITEMS, null_mut());
        let buffer = buffer.checked("clCreateBuffer")?;
        kernel.set_arg(0, &buffer.get()).checked("clSetKernelArg")?;
        for _ in 0..LAUNCHES {
            let launched =
                queue.enqueue_nd_range_kernel(kernel.get(), 1, null(), &ITEMS, null(), &[]);
            launched.checked("clEnqueueNDRangeKernel")?;
            queue.finish().checked("clFinish")?;
        }
    }
    Ok(())
}

/// When each launch was enqueued, ran and was waited for, in the order of time.
#[derive(Default)]
pub struct Times {
    pub calls: Vec<Range<u64>>,
    /// When the kernels ran. Launches for which the driver gave no usable times are left out.
    pub kernels: Vec<Range<u64>>,
    pub waits: Vec<Range<u64>>,
}

impl Times {
    /// Reads the trace of [`launch`], and fails unless every call and launch is in it.
    pub fn read(trace: &Path) -> Result<Self> {
        ensure!(trace.exists(), "the layer was not loaded");
        let (mut times, mut commands) = (Self::default(), 0);
        clprof_analysis::input::read_events(&[trace.to_owned()], |event| {
            let span = event.start_ns..event.end_ns();
            match (&event.kind, event.name) {
                (Kind::Call(_), "clEnqueueNDRangeKernel") => times.calls.push(span),
                (Kind::Call(_), "clFinish") => times.waits.push(span),
                (Kind::Command(command), KERNEL) => {
                    commands += 1;
                    times.kernels.extend((command.state == State::Timed).then_some(span));
                }
                _ => {}
            }
        })?;
        for (what, count) in
            [("calls", times.calls.len()), ("kernels", commands), ("waits", times.waits.len())]
        {
            ensure!(count == LAUNCHES, "{count} of {LAUNCHES} {what} were recorded");
        }
        for spans in [&mut times.calls, &mut times.kernels, &mut times.waits] {
            spans.sort_by_key(|span| span.start);
        }
        Ok(times)
    }

    /// Whether each kernel lies between the start of its call and the end of its wait.
    pub fn are_causal(&self) -> bool {
        let mut launches = self.calls.iter().zip(&self.kernels).zip(&self.waits);
        launches.all(|((call, kernel), wait)| call.start <= kernel.start && kernel.end <= wait.end)
    }
}
