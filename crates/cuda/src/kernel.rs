//! A kernel that is loaded into CUDA, with its arguments and its shape.

use crate::api::*;
use crate::context::{Context, Function, Grid, STREAM};
use crate::image::{self, Array};
use crate::memory::{Stage, Storage};
use anyhow::{Context as _, Result, bail, ensure};
use clprof_capture::Value;
use clprof_capture::includes::words;
use clprof_nvidia::Resources;
use clprof_nvidia::ptx::{Crossed, Entry, Parameter, SamplerSource, TABLE};
use std::ffi::{c_int, c_void};
use std::ptr::null_mut;
use std::time::Duration;

/// A kernel that has been rewritten for CUDA.
pub struct Program {
    /// Its PTX, and how it takes its arguments.
    pub crossed: Crossed,
    /// The options that OpenCL built it with. Some of them are for the assembler.
    pub options: String,
}

/// The work-items of a launch, and its local memory. Each list has an entry for each dimension.
pub struct Launch<'a> {
    /// The global size.
    pub global: &'a [u64],
    /// The local size.
    pub local: &'a [u64],
    /// The global offset. It may be empty.
    pub offset: &'a [u64],
    /// The size of a local argument, from its size in the capture.
    pub local_bytes: &'a dyn Fn(u64) -> u64,
}

/// A kernel that is ready to run.
pub struct Kernel {
    context: Context,
    function: Function,
    grid: Grid,
    arguments: Vec<Vec<u8>>,
    events: [Handle; 2],
}

impl Kernel {
    /// Loads a kernel for the memory of a stage. The error says why it cannot run through CUDA.
    pub fn load(stage: &Stage, program: &Program, launch: &Launch) -> Result<Self> {
        let (context, manifest, crossed) =
            (stage.context, &stage.capture.manifest, &program.crossed);
        ensure!(
            crossed.parameters.len() == manifest.arguments.len(),
            "its PTX has parameters that its source has not"
        );
        context.enter()?;
        let mut grid = grid(context, launch)?;
        let mut arguments = Vec::new();
        for (index, (&parameter, argument)) in
            crossed.parameters.iter().zip(&manifest.arguments).enumerate()
        {
            let bytes = pass(stage, parameter, &argument.value, launch, &mut grid.local_bytes);
            arguments.push(bytes.with_context(|| format!("argument {index}"))?);
        }
        let table = crossed.table.iter().map(|&entry| value_of(entry, stage, launch, grid));
        let table: Vec<_> =
            table.collect::<Result<Vec<_>>>()?.into_iter().flat_map(u64::to_le_bytes).collect();
        let function =
            context.load(&crossed.text, &manifest.kernel, &assembler_options(&program.options))?;
        context.set_variable(function, TABLE, &table)?;
        let mut events = [null_mut(); 2];
        // SAFETY: each call writes one handle.
        events.iter_mut().try_for_each(|event| unsafe { context.api.cuEventCreate(event, 0) })?;
        Ok(Self { context, function, grid, arguments, events })
    }

    pub(crate) fn enqueue(&self) -> Result<()> {
        // SAFETY: `load` has made an argument of the right size for each parameter.
        unsafe { self.context.launch(self.function, self.grid, &self.arguments) }
    }

    /// Restores the inputs, runs the kernel and waits for it. Gives its time in nanoseconds.
    pub fn run(&self, stage: &Stage) -> Result<u64> {
        /// Holds the stream until the launch is behind the first event. That event would otherwise
        /// be stamped at once, and the host's time in the launch call would count as the kernel's.
        extern "C" fn hold(_: *mut c_void) {
            std::thread::sleep(Duration::from_micros(200));
        }
        stage.restore()?;
        let (api, [start, end], mut milliseconds) = (self.context.api, self.events, 0.0);
        // SAFETY: the events are live, `hold` uses no data, and the last call writes one number.
        unsafe {
            api.cuLaunchHostFunc(STREAM, hold, null_mut())?;
            api.cuEventRecord(start, STREAM)?;
            self.enqueue()?;
            api.cuEventRecord(end, STREAM)?;
            self.context.finish()?;
            api.cuEventElapsedTime(&mut milliseconds, start, end)?;
        }
        Ok((f64::from(milliseconds) * 1e6).round() as u64)
    }

    pub(crate) fn resources(&self) -> Result<Resources> {
        let (api, function, grid) = (self.context.api, self.function.handle, self.grid);
        let attribute = |attribute| {
            let mut value = 0;
            // SAFETY: the function is loaded, and the call writes one number.
            unsafe { api.cuFuncGetAttribute(&mut value, attribute, function) }
                .map(|()| value as u32)
        };
        let (group_items, mut resident): (u32, _) = (grid.items.iter().product(), 0);
        // SAFETY: the function is loaded, and the call writes one number.
        unsafe {
            api.cuOccupancyMaxActiveBlocksPerMultiprocessor(
                &mut resident,
                function,
                group_items as c_int,
                grid.local_bytes as usize,
            )
        }?;
        Ok(Resources {
            groups: grid.groups.iter().map(|&groups| u64::from(groups)).product(),
            group_items,
            resident_groups: resident as u32,
            registers: attribute(CU_FUNC_ATTRIBUTE_NUM_REGS)?,
            local_bytes: (attribute(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)? + grid.local_bytes)
                .into(),
            spill_bytes: attribute(CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES)?.into(),
        })
    }
}

fn grid(context: Context, launch: &Launch) -> Result<Grid> {
    let limits = [
        CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X,
        CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y,
        CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z,
    ];
    let mut grid = Grid { groups: [1; 3], items: [1; 3], local_bytes: 0 };
    for (dimension, ((&global, &local), limit)) in
        launch.global.iter().zip(launch.local).zip(limits).enumerate()
    {
        ensure!(
            local > 0 && global.is_multiple_of(local),
            "its local size does not divide its global size"
        );
        let (groups, most) = (global / local, context.attribute(limit)?);
        ensure!(
            groups <= most.into(),
            "it has {groups} work-groups in dimension {dimension}, and one CUDA launch takes {most}"
        );
        (grid.groups[dimension], grid.items[dimension]) = (groups as u32, local.try_into()?);
    }
    Ok(grid)
}

/// The bytes of an argument. A local one is placed after the `local_bytes` that are taken so far.
fn pass(
    stage: &Stage,
    parameter: Parameter,
    value: &Value,
    launch: &Launch,
    local_bytes: &mut u32,
) -> Result<Vec<u8>> {
    let word = match (parameter, value) {
        (Parameter::Value(bytes), Value::Plain { value }) if value.len() == bytes => {
            return Ok(value.clone());
        }
        (
            Parameter::Pointer,
            &(Value::Buffer { memory, offset, .. } | Value::Pointer { memory, offset }),
        ) => {
            let Storage::Linear { address, .. } = stage.memories[memory] else {
                bail!("it is an image")
            };
            address + offset
        }
        (Parameter::Local(alignment), &Value::Local { bytes }) => {
            let offset = u64::from(*local_bytes).next_multiple_of(alignment);
            *local_bytes = offset.saturating_add((launch.local_bytes)(bytes)).try_into()?;
            offset
        }
        // A null buffer can be set in either of these ways.
        (Parameter::Pointer, Value::Plain { .. } | Value::Local { .. }) => 0,
        (Parameter::Opaque, Value::Image { .. } | Value::Sampler { .. }) => 0,
        _ => bail!("its PTX takes it in another form than the capture has"),
    };
    Ok(word.to_ne_bytes().into())
}

fn value_of(entry: Entry, stage: &Stage, launch: &Launch, grid: Grid) -> Result<u64> {
    let argument = |index: usize| &stage.capture.manifest.arguments[index].value;
    let array = |index| -> Result<Array> {
        match argument(index).memory().map(|memory| stage.memories[memory]) {
            Some(Storage::Image(array)) => Ok(array),
            _ => bail!("argument {index} is an image that was made over a buffer"),
        }
    };
    Ok(match entry {
        Entry::FirstGroup => 0,
        Entry::Offset(dimension) => launch.offset.get(dimension).copied().unwrap_or(0),
        Entry::Groups(dimension) => grid.groups[dimension].into(),
        Entry::Dimensions => launch.global.len() as u64,
        Entry::Texture(image, SamplerSource::Literal(sampler)) => array(image)?.texture(sampler)?,
        Entry::Texture(image, SamplerSource::Argument(index)) => {
            let &Value::Sampler { normalized, addressing, filter } = argument(index) else {
                bail!("argument {index} is no sampler");
            };
            array(image)?.texture(image::sampler(normalized, addressing, filter))?
        }
        Entry::Surface(image) => array(image)?.surface()?,
        Entry::Query(image, query) => array(image)?.answer(query),
    })
}

/// OpenCL's driver passes these build options on to the assembler; they leave no mark in the PTX.
fn assembler_options(build_options: &str) -> Vec<(c_int, usize)> {
    let mut options = std::collections::BTreeMap::from([(CU_JIT_GENERATE_LINE_INFO, 1)]);
    let mut words = words(build_options).into_iter().flat_map(|word| word.split('='));
    while let Some(word) = words.next() {
        let mut number = || words.next()?.parse().ok();
        options.extend(match word {
            "-cl-nv-maxrregcount" => number().map(|most| (CU_JIT_MAX_REGISTERS, most)),
            "-cl-nv-opt-level" => number().map(|level| (CU_JIT_OPTIMIZATION_LEVEL, level)),
            "-cl-opt-disable" => Some((CU_JIT_OPTIMIZATION_LEVEL, 0)),
            _ => None,
        });
    }
    options.into_iter().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn options_for_the_assembler_are_passed_on() {
        let options = assembler_options("-DA=1 -cl-nv-maxrregcount=24 -cl-nv-opt-level 2");
        let expected = [
            (CU_JIT_MAX_REGISTERS, 24),
            (CU_JIT_OPTIMIZATION_LEVEL, 2),
            (CU_JIT_GENERATE_LINE_INFO, 1),
        ];
        assert_eq!(options, expected);
    }
}
