//! What NVIDIA's OpenCL driver is asked before a kernel can go to CUDA: its PTX and its local size.

use super::opencl::{self, Owned, Queue, call, create};
use super::program;
use super::stage::{Stage, duration};
use crate::build::Unit;
use crate::other_kernels;
use crate::protocol::Slot;
use anyhow::{Context, Result};
use clprof_capture::{Form, Program, Step};
use clprof_client::{Checked, cl3};
use opencl_sys::*;
use std::fs::File;
use std::os::fd::AsFd;
use std::ptr::{null, null_mut};

/// Builds a kernel with line information, or without if the compiler fails to make that.
pub fn build_with_lines(queue: Queue, units: &[Unit], name: &str) -> Result<Owned> {
    let with_lines = |change: &dyn Fn(&[u8]) -> Vec<u8>| {
        let unit = |Unit { program, bytes }: &Unit| match program.form {
            Form::Source => {
                let options = format!("{} -nv-line-info", program.options);
                Unit { program: Program { options, ..program.clone() }, bytes: change(bytes) }
            }
            _ => Unit { program: program.clone(), bytes: bytes.clone() },
        };
        program::kernel(queue, &units.iter().map(unit).collect::<Vec<_>>(), name)
    };
    let attempts = || {
        with_lines(&<[u8]>::to_vec)
            .or_else(|_| with_lines(&|source| other_kernels::emptied(source, name)))
    };
    silently(attempts)?.or_else(|_| program::kernel(queue, units, name))
}

/// Runs `work` without a standard error, where the compiler prints pages of its own state as it fails.
fn silently<T>(work: impl FnOnce() -> T) -> Result<T> {
    let saved = std::io::stderr().as_fd().try_clone_to_owned()?;
    rustix::stdio::dup2_stderr(File::options().write(true).open("/dev/null")?)?;
    let result = work();
    rustix::stdio::dup2_stderr(saved)?;
    Ok(result)
}

/// The PTX of a kernel's program, which is what NVIDIA's driver gives as its binary.
pub fn of(kernel: &Owned) -> Result<String> {
    let program = cl3::kernel::get_kernel_info(kernel.handle, CL_KERNEL_PROGRAM)
        .checked("clGetKernelInfo")?;
    let binaries =
        cl3::program::get_program_info(program.to_ptr() as cl_program, CL_PROGRAM_BINARIES);
    let binaries = binaries.checked("clGetProgramInfo")?.to_vec_vec_uchar();
    Ok(opencl::text(binaries.first().context("the driver gives no binary")?))
}

/// The local size that the driver chooses for a launch that gives none.
pub fn chosen_local_size(
    stage: &mut Stage,
    ptx: &str,
    options: &str,
    slot: &Slot,
) -> Result<Vec<u64>> {
    let (queue, manifest) = (stage.queue, &stage.capture.manifest);
    let unit = Unit {
        program: Program {
            step: Step::Build,
            options: options.into(),
            ..Program::new(Form::Binary)
        },
        bytes: clprof_nvidia::ptx::reporting_local_size(ptx, &manifest.kernel)?.into_bytes(),
    };
    let kernel = program::kernel(queue, &[unit], &manifest.kernel)?;
    let mut size = [0_u32; 3];
    let (bytes, host) = (size_of_val(&size), size.as_mut_ptr().cast());
    let buffer = create!(clCreateBuffer(queue.context, CL_MEM_COPY_HOST_PTR, bytes, host))?;
    let last = manifest.arguments.len() as u32;
    call!(clSetKernelArg(kernel.handle, last, size_of_val(&buffer), (&raw const buffer).cast()))?;
    duration(&stage.enqueue(&kernel, slot)?)?;
    call!(clEnqueueReadBuffer(
        queue.handle,
        buffer,
        CL_TRUE,
        0,
        bytes,
        host,
        0,
        null(),
        null_mut()
    ))?;
    Ok(size.into_iter().map(u64::from).take(slot.shape.global.len()).collect())
}
