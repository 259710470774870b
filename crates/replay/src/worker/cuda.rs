//! The worker's kernels that run through CUDA. OpenCL still compiles them, and checks their outputs.

use super::opencl::Owned;
use super::stage::{Stage, local_bytes};
use super::{program, ptx};
use crate::compare::Finding;
use crate::inspect::sources;
use crate::protocol::{Fault, KernelFacts, Part, Slot};
use crate::{Build, Via};
use anyhow::{Context, Result, anyhow};
use clprof_capture::Capture;
use clprof_cuda::{Kernel, Launch, Profiler, Program};
use clprof_nvidia::Measurement;
use std::collections::HashMap;
use std::path::Path;

struct Built {
    /// The PTX as OpenCL's compiler gave it.
    ptx: String,
    program: Program,
    via: Via,
}

struct Loaded {
    slot: Slot,
    kernel: Kernel,
    /// Its machine code, if CUPTI was there to see it.
    cubin: Vec<u8>,
}

/// Nothing of CUDA is loaded until a kernel is launched through it.
#[derive(Default)]
pub struct Cuda<'a> {
    built: HashMap<usize, Built>,
    memory: Option<clprof_cuda::Stage<'a>>,
    profiler: Option<Result<Profiler>>,
    loaded: Option<Loaded>,
    /// Whether the last launch left wrong outputs, so that the inputs may be wrong too.
    needs_loading: bool,
}

impl<'a> Cuda<'a> {
    pub fn has(&self, slot: usize) -> bool {
        self.built.contains_key(&slot)
    }

    pub fn forget(&mut self, slot: usize) {
        self.built.remove(&slot);
        self.loaded.take_if(|loaded| loaded.slot.index == slot);
    }

    pub fn build(
        &mut self,
        stage: &mut Stage<'a>,
        slot: usize,
        build: &Build,
    ) -> Result<KernelFacts> {
        stage.target().cuda_index().map_err(|problem| anyhow!(problem))?;
        let (capture, folder) = (stage.capture, stage.new_folder());
        let units = build.units(capture, &folder)?;
        let options = units.iter().map(|unit| &*unit.program.options).collect::<Vec<_>>().join(" ");
        let kernel: Owned = ptx::build_with_lines(stage.queue, &units, &capture.manifest.kernel)?;
        let ptx = ptx::of(&kernel)?;
        let path_of = write_sources(capture, build, &folder)?;
        let crossed = clprof_nvidia::ptx::for_cuda(&ptx, &capture.manifest.kernel, &path_of)?;
        let (program, via) = (Program { crossed, options }, build.via.clone());
        self.built.insert(slot, Built { ptx, program, via });
        Ok(program::facts(stage.queue, &kernel))
    }

    /// Readies the memory and loads a slot's kernel, unless it is the one that was loaded last.
    fn load(
        &mut self,
        stage: &mut Stage<'a>,
        slot: &Slot,
    ) -> Result<(&clprof_cuda::Stage<'a>, &Loaded)> {
        let built = self.built.get(&slot.index).context("the kernel is not built")?;
        let memory = match self.memory.take() {
            Some(memory) => self.memory.insert(memory),
            None => self.memory.insert(clprof_cuda::Stage::open(stage.capture, &stage.target())?),
        };
        if std::mem::take(&mut self.needs_loading) {
            memory.load()?;
        }
        if let Some(loaded) = self.loaded.take().filter(|loaded| loaded.slot == *slot) {
            return Ok((memory, self.loaded.insert(loaded)));
        }
        let local = match &slot.shape.local {
            Some(local) => local.clone(),
            None => ptx::chosen_local_size(stage, &built.ptx, &built.program.options, slot)
                .context("cannot learn the local size that OpenCL's driver chooses; give one with --local")?,
        };
        let launch = Launch {
            global: &slot.shape.global,
            local: &local,
            offset: slot.shape.offset.as_deref().unwrap_or_default(),
            local_bytes: &|bytes| local_bytes(bytes, slot.local_scale),
        };
        if let Via::Cupti(path) = &built.via {
            self.profiler
                .get_or_insert_with(|| Profiler::open(memory, path.as_ref().map(Path::new)));
        }
        let load = || Kernel::load(memory, &built.program, &launch);
        let (kernel, cubin) = match &self.profiler {
            Some(Ok(profiler)) => profiler.watch(load)?,
            _ => (load()?, Vec::new()),
        };
        Ok((memory, self.loaded.insert(Loaded { slot: slot.clone(), kernel, cubin })))
    }

    /// Restores the inputs, launches a kernel and waits for it. Gives its time in nanoseconds.
    pub fn launch(&mut self, stage: &mut Stage<'a>, slot: &Slot) -> Result<u64, Fault> {
        let (memory, loaded) = self.load(stage, slot)?;
        loaded.kernel.run(memory).map_err(|error| Fault::Broken(format!("{error:#}")))
    }

    /// Compares all memory with what the captured launch left.
    pub fn check(&mut self, stage: &mut Stage) -> Result<Vec<Finding>> {
        let memory = self.memory.as_ref().context("nothing has run through CUDA")?;
        let mut findings = Vec::new();
        for index in 0..stage.capture.memories.len() {
            findings.extend(stage.compare(index, &memory.read(index)?)?);
        }
        self.needs_loading = !findings.is_empty();
        Ok(findings)
    }

    fn profiler(&self) -> Result<&Profiler> {
        let opened = self.profiler.as_ref().context("the kernel is not built for CUPTI")?;
        opened.as_ref().map_err(|error| anyhow!("{error:#}"))
    }

    /// The full names of counters, or why one of them is wrong. The outer error is CUPTI's absence.
    pub fn resolve(
        &mut self,
        stage: &mut Stage<'a>,
        slot: &Slot,
        names: &[String],
    ) -> Result<Result<Vec<String>, String>> {
        self.load(stage, slot)?;
        Ok(self.profiler()?.resolve(names).map_err(|error| error.to_string()))
    }

    /// Gives a measurement that has only this part.
    pub fn measure(
        &mut self,
        stage: &mut Stage<'a>,
        slot: &Slot,
        part: &Part,
        duration_ns: u64,
    ) -> Result<Measurement> {
        self.load(stage, slot)?;
        let (memory, loaded) =
            self.memory.as_ref().zip(self.loaded.as_ref()).context("nothing is loaded")?;
        let part = match part {
            Part::Code => {
                let (ptx, cubin) = (self.built[&slot.index].ptx.clone(), loaded.cubin.clone());
                return Ok(Measurement { ptx, cubin, ..memory.describe(&loaded.kernel)? });
            }
            Part::Samples => clprof_cuda::Part::Samples,
            Part::Metrics { others } => clprof_cuda::Part::Metrics(others),
            Part::Tallies => clprof_cuda::Part::Tallies,
        };
        self.profiler()?.measure(memory, &loaded.kernel, part, duration_ns)
    }
}

/// Writes the sources where NVIDIA's tools can read them. Gives the path for a compiler's name of one.
fn write_sources(
    capture: &Capture,
    build: &Build,
    folder: &Path,
) -> Result<impl Fn(&str) -> String + use<>> {
    let sources = sources::list(capture, build);
    let mut paths = HashMap::new();
    for (index, listing) in sources.0.iter().enumerate() {
        let name = Path::new(&listing.name).file_name().unwrap_or("source.cl".as_ref());
        let own_folder = folder.join(index.to_string());
        // A `#line` directive can name any number, so the file ends where its gaps would grow large.
        let last = listing.lines.keys().rfind(|&&line| line < 1 << 20).map_or(0, |&line| line);
        let lines =
            (1..=last).flat_map(|line| [listing.lines.get(&line).map_or("", |it| it), "\n"]);
        std::fs::create_dir_all(&own_folder)?;
        std::fs::write(own_folder.join(name), lines.collect::<String>())?;
        paths.insert(listing.name.clone(), own_folder.join(name).display().to_string());
    }
    Ok(move |name: &str| sources.named(name).map_or(name, |it| &paths[&it.name]).to_owned())
}
