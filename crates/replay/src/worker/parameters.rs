//! Learns the names and types of a kernel's arguments, which comparing floats depends on. This can
//! take builds, so it is put off until some output differs.

use super::opencl::{self, Queue, call, create};
use super::program;
use crate::build::{Unit, home_of_kernel};
use crate::compare::Parameter;
use crate::{Build, TypeOverride};
use anyhow::{Context, Result};
use clprof_capture::includes::identifier;
use clprof_capture::{Argument, Capture, Element, Form};
use clprof_client::cl3;
use opencl_sys::*;
use std::collections::HashMap;
use std::path::Path;
use std::ptr::{null, null_mut};

/// The capture's arguments with all that can be learned of them. `folder` takes the headers.
pub fn find(
    queue: Queue,
    capture: &Capture,
    folder: &Path,
    overrides: &[TypeOverride],
) -> Result<Vec<Parameter>> {
    let mut arguments = capture.manifest.arguments.clone();
    let has_source = capture.manifest.programs[home_of_kernel(capture)].form == Form::Source;
    if has_source && arguments.iter().any(|argument| argument.r#type.is_none()) {
        // Without the answers, memory is compared as bytes.
        let _ = ask_driver(queue, capture, folder, &mut arguments);
    }
    let mut typedefs = HashMap::new();
    let mut element_of = |argument: &Argument| {
        let name = argument.r#type.as_ref()?.strip_suffix('*')?.trim();
        let is_typedef =
            has_source && identifier(name.as_bytes()) == name.as_bytes() && name != "void";
        let ask = || is_typedef.then(|| probe(queue, capture, folder, name).ok()?).flatten();
        *typedefs.entry(name.to_owned()).or_insert_with(ask)
    };
    let describe = |argument: Argument| {
        let element = argument
            .value
            .memory()
            .and_then(|_| argument.element().or_else(|| element_of(&argument)));
        Parameter { argument, element }
    };
    let mut parameters: Vec<_> = arguments.into_iter().map(describe).collect();
    for TypeOverride { argument: wanted, element } in overrides {
        let mut with_memory =
            parameters.iter_mut().enumerate().filter(|it| it.1.argument.value.memory().is_some());
        let is_it = |(index, it): &(usize, &mut Parameter)| {
            index.to_string() == *wanted || it.argument.name.as_ref() == Some(wanted)
        };
        let found = with_memory
            .find(is_it)
            .with_context(|| format!("--type: no argument {wanted} points to memory"))?;
        found.1.element = Some(*element);
    }
    Ok(parameters)
}

/// Builds with `-cl-kernel-arg-info`, without which NVIDIA tells nothing of arguments.
fn ask_driver(
    queue: Queue,
    capture: &Capture,
    folder: &Path,
    arguments: &mut [Argument],
) -> Result<()> {
    let build = Build { options: "-cl-kernel-arg-info".into(), ..Build::default() };
    let kernel = program::kernel(queue, &build.units(capture, folder)?, &capture.manifest.kernel)?;
    for (index, argument) in (0..).zip(arguments) {
        let ask = |query| cl3::kernel::get_kernel_arg_data(kernel.handle, index, query).ok();
        argument.name = ask(CL_KERNEL_ARG_NAME).map(|name| opencl::text(&name));
        argument.r#type = ask(CL_KERNEL_ARG_TYPE_NAME).map(|name| opencl::text(&name));
        let qualifiers = opencl::sizes(&ask(CL_KERNEL_ARG_TYPE_QUALIFIER).unwrap_or_default());
        argument.read_only =
            qualifiers.first().is_some_and(|bits| bits & u64::from(CL_KERNEL_ARG_TYPE_CONST) != 0);
    }
    Ok(())
}

/// Finds what a `typedef` stands for, by having a kernel store 1.5 as that type. The kernel does not
/// build for a struct.
fn probe(queue: Queue, capture: &Capture, folder: &Path, name: &str) -> Result<Option<Element>> {
    /// The value goes at this word, which is aligned for the widest vector.
    const VALUE_AT: usize = 16;
    let mut units = Build::default().units(capture, folder)?;
    let Unit { bytes, .. } = &mut units[home_of_kernel(capture)];
    bytes.retain(|&byte| byte != 0);
    bytes.extend(
        format!(
            "\n__kernel void clprof_probe(__global ulong *clprof_out) {{
            clprof_out[0] = sizeof({name}) / vec_step({name});
            *(__global {name} *)(clprof_out + {VALUE_AT}) = ({name})(1.5f);
        }}\n"
        )
        .bytes(),
    );
    let kernel = program::kernel(queue, &units, "clprof_probe")?;
    let mut words = [0_u64; 2 * VALUE_AT];
    let (size, host) = (size_of_val(&words), words.as_mut_ptr().cast());
    let buffer = create!(clCreateBuffer(queue.context, CL_MEM_COPY_HOST_PTR, size, host))?;
    call!(clSetKernelArg(kernel.handle, 0, size_of_val(&buffer), (&raw const buffer).cast()))?;
    call!(clEnqueueNDRangeKernel(
        queue.handle,
        kernel.handle,
        1,
        null(),
        &1,
        null(),
        0,
        null(),
        null_mut()
    ))?;
    call!(clEnqueueReadBuffer(
        queue.handle,
        buffer,
        CL_TRUE,
        0,
        size,
        host,
        0,
        null(),
        null_mut()
    ))?;
    const HALF_ONE_AND_A_HALF: u16 = 0x3e00;
    Ok(match (words[0], words[VALUE_AT]) {
        (2, bits) if bits as u16 == HALF_ONE_AND_A_HALF => Some(Element::Half),
        (4, bits) if bits as u32 == 1.5_f32.to_bits() => Some(Element::Float),
        (8, bits) if bits == 1.5_f64.to_bits() => Some(Element::Double),
        (1, _) => Some(Element::Uchar),
        (2, _) => Some(Element::Short),
        (4, _) => Some(Element::Int),
        (8, _) => Some(Element::Long),
        _ => None,
    })
}
