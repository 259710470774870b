//! A capture set up on a device: its memory, its arguments, and the kernels built so far.

use super::memory::{Memory, Storage, create_image};
use super::opencl::{self, Owned, Queue, call, create, extension, succeeded};
use super::{parameters, program};
use crate::compare::{self, Finding, Parameter};
use crate::protocol::{DeviceFacts, Fault, KernelFacts, Slot};
use crate::trial::SCALAR_LOCAL_BYTES;
use crate::{Build, Checking};
use anyhow::{Context, Result, bail, ensure};
use clprof_capture::{Capture, Origin, Value};
use clprof_client::{Checked, Device, cl3};
use clprof_counters::Target;
use opencl_sys::*;
use std::collections::{BTreeMap, HashMap};
use std::ffi::c_void;
use std::path::{Path, PathBuf};
use std::ptr::{null, null_mut};

/// The name of a folder of headers, before its number.
pub const HEADERS: &str = "clprof-headers-";

/// An argument, ready to be set.
enum Binding<'a> {
    Plain(&'a [u8]),
    Local(u64),
    Object(*mut c_void),
    Svm(*mut c_void),
    Usm(*mut c_void),
}

pub struct Stage<'a> {
    pub capture: &'a Capture<'a>,
    pub queue: Queue,
    memories: Vec<Memory>,
    bindings: Vec<Binding<'a>>,
    kernels: HashMap<usize, Owned>,
    checking: Checking,
    /// Known once they have been needed.
    parameters: Option<Vec<Parameter>>,
    /// Whether all memory must be loaded from the host before the next launch. After wrong outputs,
    /// neither the inputs nor their spares can be trusted.
    needs_loading: bool,
    scratch: &'a Path,
    builds: u64,
}

impl<'a> Stage<'a> {
    pub fn open(
        capture: &'a Capture,
        scratch: &'a Path,
        device: Option<usize>,
        checking: Checking,
    ) -> Result<(Self, DeviceFacts)> {
        let (queue, facts) = choose_device(device, &capture.manifest.origin)?;
        let manifest = &capture.manifest;
        let memories =
            (0..manifest.memories.len()).map(|index| Memory::new(queue, manifest, index));
        let memories = memories.collect::<Result<Vec<_>>>()?;
        let bindings = manifest.arguments.iter().enumerate().map(|(index, argument)| {
            bind(queue, &argument.value, &memories).with_context(|| format!("argument {index}"))
        });
        let mut stage = Self {
            capture,
            queue,
            bindings: bindings.collect::<Result<_>>()?,
            memories,
            kernels: HashMap::new(),
            checking,
            parameters: None,
            needs_loading: true,
            scratch,
            builds: 0,
        };
        // A mistake in `--type` must show even if no output differs.
        if !stage.checking.types.is_empty() {
            stage.find_parameters()?;
        }
        Ok((stage, facts))
    }

    /// Each build gets its own folder for headers, since NVIDIA's cache goes by their paths alone.
    pub fn new_folder(&mut self) -> PathBuf {
        self.builds += 1;
        self.scratch.join(format!("{HEADERS}{}", self.builds))
    }

    pub fn build(&mut self, slot: usize, build: &Build) -> Result<KernelFacts> {
        let units = build.units(self.capture, &self.new_folder())?;
        let kernel = program::kernel(self.queue, &units, &self.capture.manifest.kernel)?;
        if let Ok(taken) = cl3::kernel::get_kernel_info(kernel.handle, CL_KERNEL_NUM_ARGS) {
            let (taken, captured) = (taken.to_uint() as usize, self.bindings.len());
            ensure!(
                taken == captured,
                "it takes {taken} arguments, but the capture has {captured}"
            );
        }
        let facts = program::facts(self.queue, &kernel);
        self.kernels.insert(slot, kernel);
        Ok(facts)
    }

    /// Restores the inputs, launches a kernel and waits for it. Gives its time in nanoseconds.
    pub fn launch(&mut self, slot: &Slot) -> Result<u64, Fault> {
        self.restore().map_err(|error| Fault::Broken(format!("{error:#}")))?;
        let kernel = self.kernels.get(&slot.index).context("the kernel is not built")?;
        let event = self.enqueue(kernel, slot)?;
        duration(&event).map_err(|error| Fault::Broken(format!("{error:#}")))
    }

    fn restore(&mut self) -> Result<()> {
        let captured = self.capture.manifest.memories.iter().zip(&self.capture.memories);
        for (memory, (description, contents)) in self.memories.iter_mut().zip(captured) {
            if self.needs_loading {
                memory.load(contents.before)?;
            } else if description.changed {
                memory.restore(contents.before)?;
            }
        }
        self.needs_loading = false;
        Ok(())
    }

    /// Sets a kernel's arguments and enqueues it.
    pub fn enqueue(&self, kernel: &Owned, slot: &Slot) -> Result<Owned> {
        let (kernel, shape, local_scale) = (kernel.handle, &slot.shape, slot.local_scale);
        for (index, binding) in (0..).zip(&self.bindings) {
            self.set_argument(kernel, index, binding, local_scale)
                .with_context(|| format!("argument {index}"))?;
        }
        let native = |sizes: &Vec<u64>| sizes.iter().map(|&size| size as usize).collect::<Vec<_>>();
        let sizes = [shape.offset.as_ref(), Some(&shape.global), shape.local.as_ref()]
            .map(|it| it.map(native));
        let [offset, global, local] =
            sizes.each_ref().map(|it| it.as_ref().map_or(null(), Vec::as_ptr));
        let (dimensions, mut event) = (shape.global.len() as u32, null_mut());
        call!(clEnqueueNDRangeKernel(
            self.queue.handle,
            kernel,
            dimensions,
            offset,
            global,
            local,
            0,
            null(),
            &raw mut event
        ))?;
        Ok(Owned::event(event))
    }

    fn set_argument(
        &self,
        kernel: cl_kernel,
        index: u32,
        binding: &Binding,
        local_scale: u64,
    ) -> Result<()> {
        match *binding {
            Binding::Plain(bytes) => {
                call!(clSetKernelArg(kernel, index, bytes.len(), bytes.as_ptr().cast()))
            }
            Binding::Local(bytes) => {
                call!(clSetKernelArg(
                    kernel,
                    index,
                    local_bytes(bytes, local_scale) as usize,
                    null()
                ))
            }
            Binding::Object(handle) => call!(clSetKernelArg(
                kernel,
                index,
                size_of_val(&handle),
                (&raw const handle).cast()
            )),
            Binding::Svm(pointer) => call!(clSetKernelArgSVMPointer(kernel, index, pointer)),
            Binding::Usm(pointer) => {
                // SAFETY: the type is that of the extension, and the pointer is into its memory.
                let status = unsafe {
                    extension!(
                        self.queue,
                        clSetKernelArgMemPointerINTEL as clSetKernelArgMemPointerINTEL_t,
                        kernel,
                        index,
                        pointer
                    )
                };
                succeeded(status, "clSetKernelArgMemPointerINTEL")
            }
        }
    }

    /// Compares all memory, inputs too, with what the captured launch left.
    pub fn check(&mut self) -> Result<Vec<Finding>> {
        let mut findings = Vec::new();
        for (index, contents) in self.capture.memories.iter().enumerate() {
            if self.parameters.is_none() {
                if self.memories[index].read(|found| found == contents.after)? {
                    continue;
                }
                self.find_parameters()?;
            }
            let (parameters, tolerance) =
                (self.parameters.as_deref().unwrap_or_default(), self.checking.tolerance);
            let compare =
                |found: &[u8]| compare::memory(index, contents.after, found, parameters, tolerance);
            let found = self.memories[index].read(compare)?;
            let is_input = !self.capture.manifest.memories[index].changed;
            self.needs_loading |= found.iter().any(|it| is_input || it.difference.count > 0);
            findings.extend(found);
        }
        Ok(findings)
    }

    /// Compares a copy of one memory with what the captured launch left there.
    pub fn compare(&mut self, index: usize, found: &[u8]) -> Result<Vec<Finding>> {
        let expected = self.capture.memories[index].after;
        if self.parameters.is_none() && found != expected {
            self.find_parameters()?;
        }
        let parameters = self.parameters.as_deref().filter(|_| found != expected);
        let compare =
            |known| compare::memory(index, expected, found, known, self.checking.tolerance);
        Ok(parameters.map(compare).unwrap_or_default())
    }

    /// The hardware behind the device.
    pub fn target(&self) -> Target {
        let device = self.queue.device;
        Target::of(&device.platform_text(CL_PLATFORM_NAME), |query| device.bytes(query))
    }

    /// The usual counters and those that are named, for one of many launches.
    pub fn count(
        &mut self,
        slot: &Slot,
        names: &[String],
        cupti: Option<&Path>,
    ) -> Result<BTreeMap<String, f64>, String> {
        let backend = self.target().open(cupti)?;
        let mut step = |launches: bool| -> Result<()> {
            self.restore()?;
            if launches {
                self.enqueue(
                    self.kernels.get(&slot.index).context("the kernel is not built")?,
                    slot,
                )?;
            }
            call!(clFinish(self.queue.handle))
        };
        let mut step = |launches| step(launches).map_err(|error| format!("{error:#}"));
        // The first launch also loads the memory and the kernel.
        step(true)?;
        clprof_counters::count_repeated(&*backend, names, &mut step)
    }

    fn find_parameters(&mut self) -> Result<()> {
        let folder = self.new_folder();
        self.parameters =
            Some(parameters::find(self.queue, self.capture, &folder, &self.checking.types)?);
        Ok(())
    }
}

fn choose_device(wanted: Option<usize>, origin: &Origin) -> Result<(Queue, DeviceFacts)> {
    let devices = clprof_client::devices()?;
    ensure!(!devices.is_empty(), "there is no OpenCL device; 'clprof doctor' says why");
    let name_of = |device: &Device| device.text(CL_DEVICE_NAME);
    // Two drivers can give one device the same name.
    let namesakes = (0..devices.len()).filter(|&index| name_of(&devices[index]) == origin.device);
    let captured_index = namesakes
        .min_by_key(|&index| devices[index].platform_text(CL_PLATFORM_NAME) != origin.platform);
    let index = wanted.or(captured_index).unwrap_or(0);
    let Some(device) = devices.get(index) else {
        let known: Vec<_> =
            devices.iter().enumerate().map(|(n, it)| format!("{n} is {}", name_of(it))).collect();
        bail!("there is no device {index}; {}", known.join(", "));
    };
    let queue = Queue::open(*device)?;
    let largest_local =
        opencl::sizes(&device.bytes(CL_DEVICE_MAX_WORK_ITEM_SIZES).unwrap_or_default());
    Ok((
        queue,
        DeviceFacts {
            index,
            name: name_of(device),
            is_cpu: queue.is_cpu(),
            is_nvidia: device.platform_text(CL_PLATFORM_NAME) == "NVIDIA CUDA",
            memory_bytes: device.number(CL_DEVICE_GLOBAL_MEM_SIZE).unwrap_or(0),
            captured_index,
            largest_local,
        },
    ))
}

fn bind<'a>(queue: Queue, value: &'a Value, memories: &[Memory]) -> Result<Binding<'a>> {
    let memory = value.memory().map(|index| &memories[index]);
    Ok(match (value, memory.map(|memory| (memory, memory.storage))) {
        (Value::Plain { value }, _) => Binding::Plain(value),
        (&Value::Local { bytes }, _) => Binding::Local(bytes),
        (&Value::Sampler { normalized, addressing, filter }, _) => Binding::Object(create!(
            clCreateSampler(queue.context, normalized.into(), addressing, filter)
        )?),
        (&Value::Buffer { offset, bytes, .. }, Some((memory, Storage::Buffer { handle, .. }))) => {
            Binding::Object(memory.part(handle, offset, bytes)?)
        }
        (
            Value::Image { offset, bytes, image, .. },
            Some((memory, Storage::Buffer { handle, .. })),
        ) => Binding::Object(create_image(queue, 0, image, memory.part(handle, *offset, *bytes)?)?),
        (Value::Image { .. }, Some((_, Storage::Image { handle, .. }))) => Binding::Object(handle),
        (&Value::Pointer { offset, .. }, Some((_, Storage::Svm(base)))) => {
            Binding::Svm(base.wrapping_byte_add(offset as usize))
        }
        (&Value::Pointer { offset, .. }, Some((_, Storage::Usm(base)))) => {
            Binding::Usm(base.wrapping_byte_add(offset as usize))
        }
        _ => bail!("its memory is of the wrong kind"),
    })
}

/// The size of a local argument that has `bytes` in the capture.
pub fn local_bytes(bytes: u64, local_scale: u64) -> u64 {
    if bytes > SCALAR_LOCAL_BYTES { bytes.saturating_mul(local_scale) } else { bytes }
}

/// Waits for a launch, and gives its time in nanoseconds.
pub fn duration(event: &Owned) -> Result<u64> {
    let waited = call!(clWaitForEvents(1, &event.handle));
    let status = cl3::event::get_event_info(event.handle, CL_EVENT_COMMAND_EXECUTION_STATUS);
    succeeded(status.map_or(CL_SUCCESS, |status| status.to_int().min(CL_SUCCESS)), "the kernel")?;
    waited?;
    let stamp = |name| {
        cl3::event::get_event_profiling_info(event.handle, name).checked("clGetEventProfilingInfo")
    };
    let (start, end) = (
        stamp(CL_PROFILING_COMMAND_START)?.to_ulong(),
        stamp(CL_PROFILING_COMMAND_END)?.to_ulong(),
    );
    end.checked_sub(start).context("the driver says that the kernel ended before it started")
}
