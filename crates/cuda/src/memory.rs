//! A capture's memory in a CUDA context.

use crate::api::Address;
use crate::context::Context;
use crate::image::Array;
use anyhow::{Context as _, Result, anyhow};
use clprof_capture::{Allocation, Capture, Value};
use clprof_counters::Target;

/// A capture's memory on a GPU.
pub struct Stage<'a> {
    pub(crate) context: Context,
    pub(crate) capture: &'a Capture<'a>,
    pub(crate) memories: Vec<Storage>,
}

#[derive(Clone, Copy)]
pub(crate) enum Storage {
    /// `spare` keeps the inputs on the device, so that restoring them does not cross the bus.
    Linear {
        address: Address,
        spare: Option<Address>,
    },
    Image(Array),
}

impl<'a> Stage<'a> {
    /// Makes the memory on the GPU behind an OpenCL device, and fills it.
    pub fn open(capture: &'a Capture, target: &Target) -> Result<Self> {
        let context = Context::open(target.cuda_index().map_err(|problem| anyhow!(problem))?)?;
        let manifest = &capture.manifest;
        let make = |(index, memory): (usize, &clprof_capture::Memory)| {
            if let Allocation::Image { .. } = memory.allocation {
                let image = manifest.arguments.iter().find_map(|argument| match argument.value {
                    Value::Image { memory, image, .. } if memory == index => Some(image),
                    _ => None,
                });
                return Array::new(context, image.context("no argument describes an image")?)
                    .map(Storage::Image);
            }
            let allocate = || context.allocate(memory.bytes as usize);
            let address =
                allocate().context("the GPU has no room for a second copy of its memory")?;
            Ok(Storage::Linear {
                address,
                spare: memory.changed.then(allocate).and_then(Result::ok),
            })
        };
        let memories = manifest.memories.iter().enumerate().map(make).collect::<Result<_>>()?;
        let stage = Self { context, capture, memories };
        stage.load().map(|()| stage)
    }

    /// Fills all memory from the host. After wrong outputs, the inputs cannot be trusted either.
    pub fn load(&self) -> Result<()> {
        self.context.enter()?;
        for (memory, contents) in self.memories.iter().zip(&self.capture.memories) {
            match *memory {
                Storage::Linear { address, spare } => {
                    let mut copies = spare.into_iter().chain([address]);
                    copies.try_for_each(|to| self.context.write(to, contents.before))?;
                }
                Storage::Image(array) => array.write(contents.before)?,
            }
        }
        Ok(())
    }

    /// Puts back the memory that the launch changes.
    pub(crate) fn restore(&self) -> Result<()> {
        self.context.enter()?;
        let captured = self.capture.manifest.memories.iter().zip(&self.capture.memories);
        for (memory, (_, contents)) in
            self.memories.iter().zip(captured).filter(|(_, it)| it.0.changed)
        {
            match *memory {
                // SAFETY: both are allocations of this size.
                Storage::Linear { address, spare: Some(spare) } => unsafe {
                    self.context.api.cuMemcpyDtoD_v2(address, spare, contents.before.len())?
                },
                Storage::Linear { address, .. } => self.context.write(address, contents.before)?,
                Storage::Image(array) => array.write(contents.before)?,
            }
        }
        Ok(())
    }

    /// The contents of one of the capture's memories.
    pub fn read(&self, index: usize) -> Result<Vec<u8>> {
        self.context.enter()?;
        let mut bytes = vec![0; self.capture.memories[index].before.len()];
        match self.memories[index] {
            // SAFETY: the size is that of the host's bytes.
            Storage::Linear { address, .. } => unsafe {
                self.context.api.cuMemcpyDtoH_v2(bytes.as_mut_ptr(), address, bytes.len())?
            },
            Storage::Image(array) => array.read(&mut bytes)?,
        }
        Ok(bytes)
    }
}
