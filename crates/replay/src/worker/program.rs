//! Builds a capture's programs in the way that they were built, and makes the kernel.

use super::opencl::{self, Owned, Queue, call, create, raw, succeeded};
use crate::build::Unit;
use crate::protocol::KernelFacts;
use anyhow::{Context, Result, anyhow};
use clprof_capture::{Form, GET_SOURCE, Step};
use clprof_client::cl3;
use opencl_sys::*;
use std::ffi::CString;
use std::ptr::{null, null_mut};

/// Makes a kernel of the last unit.
pub fn kernel(queue: Queue, units: &[Unit], name: &str) -> Result<Owned> {
    let mut programs = Vec::new();
    for unit in units {
        programs.push(program(queue, unit, &programs)?);
    }
    let (program, c_name) = (programs.last().context("there is no program")?, CString::new(name)?);
    let kernel = create!(clCreateKernel(program.handle, c_name.as_ptr()));
    kernel.map(Owned::kernel).with_context(|| format!("the program has no kernel named {name}"))
}

fn program(queue: Queue, Unit { program: it, bytes }: &Unit, earlier: &[Owned]) -> Result<Owned> {
    let (context, device, options) =
        (queue.context, queue.device.id(), CString::new(&*it.options)?);
    let program = Owned::program(match it.form {
        Form::Source => {
            // A length of zero would mean that the text is terminated.
            let text = [bytes.as_slice(), b"\n"].concat();
            let (text, length) =
                if bytes.is_empty() { (text.as_ptr(), 1) } else { (bytes.as_ptr(), bytes.len()) };
            create!(clCreateProgramWithSource(context, 1, &text.cast(), &length))?
        }
        Form::Il => {
            anyhow::ensure!(
                !queue.device.text(CL_DEVICE_IL_VERSION).is_empty(),
                "the device takes no IL"
            );
            create!(clCreateProgramWithIL(context, bytes.as_ptr().cast(), bytes.len()))?
        }
        Form::Binary => create!(clCreateProgramWithBinary(
            context,
            1,
            &device,
            &bytes.len(),
            &bytes.as_ptr(),
            null_mut()
        ))
        .map_err(|error| {
            anyhow!("the device does not take the captured binary ({error}). {GET_SOURCE}")
        })?,
        Form::Link => {
            let inputs: Vec<_> = it.inputs.iter().map(|&input| earlier[input].handle).collect();
            let (count, mut status) = (inputs.len() as u32, CL_SUCCESS);
            let linked = raw!(clLinkProgram(
                context,
                1,
                &device,
                options.as_ptr(),
                count,
                inputs.as_ptr(),
                None,
                null_mut(),
                &raw mut status
            ));
            succeeded(status, "clLinkProgram").map_err(|error| with_log(error, linked, device))?;
            linked
        }
    });
    let handle = program.handle;
    for constant in &it.constants {
        let value = &constant.value;
        call!(clSetProgramSpecializationConstant(
            handle,
            constant.id,
            value.len(),
            value.as_ptr().cast()
        ))?;
    }
    let built = match it.step {
        Step::None => Ok(()),
        Step::Compile => call!(clCompileProgram(
            handle,
            1,
            &device,
            options.as_ptr(),
            0,
            null(),
            null(),
            None,
            null_mut()
        )),
        Step::Build => {
            call!(clBuildProgram(handle, 1, &device, options.as_ptr(), None, null_mut()))
        }
    };
    built.map_err(|error| match it.form {
        Form::Binary => {
            anyhow!("the device does not take the captured binary ({error}). {GET_SOURCE}")
        }
        _ => with_log(error, handle, device),
    })?;
    Ok(program)
}

fn with_log(error: anyhow::Error, program: cl_program, device: cl_device_id) -> anyhow::Error {
    let log = (!program.is_null())
        .then(|| cl3::program::get_program_build_data(program, device, CL_PROGRAM_BUILD_LOG));
    let log = opencl::text(&log.and_then(Result::ok).unwrap_or_default());
    anyhow!("{}", format!("{error}\n{log}").trim_end())
}

/// What limits a kernel's local size. Ask before its arguments are set, as they add local memory.
pub fn facts(queue: Queue, kernel: &Owned) -> KernelFacts {
    let ask = |query| {
        let answer =
            cl3::kernel::get_kernel_work_group_data(kernel.handle, queue.device.id(), query);
        opencl::sizes(&answer.unwrap_or_default())
    };
    let number = |query| ask(query).first().copied().unwrap_or(0);
    let required = ask(CL_KERNEL_COMPILE_WORK_GROUP_SIZE);
    KernelFacts {
        largest_group: number(CL_KERNEL_WORK_GROUP_SIZE).max(1),
        preferred_multiple: number(CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE).max(1),
        required_local: Some(required).filter(|sizes| sizes.iter().any(|&size| size > 0)),
        local_bytes: number(CL_KERNEL_LOCAL_MEM_SIZE),
    }
}
