//! Takes the parts of a [`Measurement`]. Every launch has its inputs restored and starts with empty
//! caches, as it does under Nsight Compute, so that the passes agree with each other.

use crate::eviction::{self, Evictor};
use crate::{Kernel, Stage};
use anyhow::{Result, anyhow};
use clprof_counters::Problem;
use clprof_counters::kernel::{self, Launches, Tallied};
use clprof_inspection::{Counts, Stall};
use clprof_nvidia::{METRICS, Measurement, Sample, Samples, Tally};
use std::collections::BTreeSet;
use std::path::Path;

/// With this many samples, a line's share is right to about a tenth of a point.
const ENOUGH_SAMPLES: f64 = 300e3;
const MOST_LAUNCHES: f64 = 200.0;
/// A multiprocessor is sampled once in 2 to the power of this many cycles, or less often.
/// At this period an H200 has dropped no sample.
const SHORTEST_PERIOD: u32 = 11;
/// The counters of the device's memory see whatever else it does, such as clearing the memory that
/// another process has freed. That can outweigh a kernel shorter than this, which is counted thrice.
const SHORT_NS: u64 = 2_000_000;

/// A part of a measurement. Each needs launches of its own.
pub enum Part<'a> {
    /// The samples.
    Samples,
    /// The usual metrics, and those with these full names.
    Metrics(&'a [String]),
    /// The counts of each instruction.
    Tallies,
}

/// CUPTI in a stage's context.
pub struct Profiler {
    cupti: kernel::Profiler,
    evictor: Evictor,
}

struct Cold<'a> {
    stage: &'a Stage<'a>,
    kernel: &'a Kernel,
    evictor: &'a Evictor,
}

impl Launches for Cold<'_> {
    fn prepare(&self) -> Result<(), Problem> {
        self.stage
            .restore()
            .and_then(|()| self.evictor.evict())
            .map_err(|error| format!("{error:#}"))
    }

    fn launch(&self) -> Result<(), Problem> {
        self.kernel
            .enqueue()
            .and_then(|()| self.stage.context.finish())
            .map_err(|error| format!("{error:#}"))
    }
}

impl Stage<'_> {
    /// The parts of a measurement that need no profiler: the device, and what a kernel takes up of it.
    pub fn describe(&self, kernel: &Kernel) -> Result<Measurement> {
        self.context.enter()?;
        Ok(Measurement {
            kernel: self.capture.manifest.kernel.clone(),
            gpu: self.context.gpu()?,
            resources: kernel.resources()?,
            ..Measurement::default()
        })
    }
}

impl Profiler {
    /// `cupti` is the value of `--cupti`.
    pub fn open(stage: &Stage, cupti: Option<&Path>) -> Result<Self> {
        let context = stage.context;
        context.enter()?;
        // SAFETY: the context is that device's, and is never released.
        let cupti = unsafe { kernel::Profiler::open(cupti, context.device, context.handle) };
        Ok(Self {
            cupti: cupti.map_err(|problem| anyhow!(problem))?,
            evictor: Evictor::new(context)?,
        })
    }

    /// Loads a kernel by `load`, and gives it with its machine code.
    pub fn watch(&self, load: impl FnOnce() -> Result<Kernel>) -> Result<(Kernel, Vec<u8>)> {
        let (kernel, cubin) = self.cupti.watch_loading(load).map_err(|problem| anyhow!(problem))?;
        Ok((kernel?, cubin))
    }

    /// The full names of the metrics that a user has typed.
    pub fn resolve(&self, names: &[String]) -> Result<Vec<String>> {
        self.cupti.resolve(names).map_err(|problem| anyhow!(problem))
    }

    /// Gives a measurement that has only this part, of a kernel that takes about `duration_ns`.
    pub fn measure(
        &self,
        stage: &Stage,
        kernel: &Kernel,
        part: Part,
        duration_ns: u64,
    ) -> Result<Measurement> {
        let mut measured = stage.describe(kernel)?;
        let launches = Cold { stage, kernel, evictor: &self.evictor };
        match part {
            Part::Samples => {
                self.sample(&measured, duration_ns, &launches).map(|it| measured.samples = it)
            }
            Part::Metrics(others) => {
                let others = others.iter().map(String::as_str);
                // The real-time counters stand in for the exact ones only in the PM sampler.
                let usual = METRICS.iter().copied().filter(|name| !name.contains("_realtime"));
                let names = Vec::from_iter(usual.chain(others).collect::<BTreeSet<_>>());
                let rounds = if duration_ns < SHORT_NS { 3 } else { 1 };
                self.cupti.count(&names, rounds, &launches).map(|it| measured.metrics = it)
            }
            Part::Tallies => self.tally(&launches).map(|it| measured.tallies = it),
        }
        .map_err(|problem| anyhow!(problem))?;
        Ok(measured)
    }

    fn sample(
        &self,
        measured: &Measurement,
        duration_ns: u64,
        launches: &Cold,
    ) -> Result<Samples, Problem> {
        let Measurement { gpu, resources, .. } = measured;
        let busy = resources.groups.min(gpu.multiprocessors.into()) as f64;
        let cycles = duration_ns as f64 / 1e9 * gpu.clock_hz * busy;
        let period = ((cycles / ENOUGH_SAMPLES).log2() as u32).clamp(SHORTEST_PERIOD, 31);
        let count = (ENOUGH_SAMPLES * 2_f64.powi(period as i32) / cycles).clamp(1.0, MOST_LAUNCHES);
        let samples = self.cupti.sample(period, count.ceil() as u32, launches)?;
        let kept =
            samples.kept.into_iter().filter(|it| it.function != eviction::KERNEL && it.count > 0);
        let sample = |it: kernel::Sampled| Sample {
            function: it.function,
            offset: it.offset,
            stall: Stall::from_name(&it.state),
            count: it.count,
        };
        Ok(Samples { kept: kept.map(sample).collect(), dropped: samples.dropped })
    }

    fn tally(&self, launches: &Cold) -> Result<Vec<Tally>, Problem> {
        let names = [
            c"smsp__sass_inst_executed",
            c"smsp__sass_thread_inst_executed",
            c"smsp__sass_thread_inst_executed_pred_on",
            c"smsp__sass_branch_targets_threads_divergent",
            c"smsp__sass_sectors_mem_global",
            c"smsp__sass_sectors_mem_global_ideal",
            c"smsp__sass_l1tex_pipe_lsu_wavefronts_mem_shared",
            c"smsp__sass_l1tex_pipe_lsu_wavefronts_mem_shared_ideal",
        ];
        let tally = |Tallied { function, offset, values }| {
            let [
                executed,
                active_items,
                enabled_items,
                divergent_branches,
                sectors,
                ideal_sectors,
                wavefronts,
                ideal_wavefronts,
            ] = values;
            let counts = Counts {
                executed,
                active_items,
                divergent_branches,
                sectors,
                ideal_sectors,
                wavefronts,
                ideal_wavefronts,
            };
            Tally { function, offset, counts, enabled_items }
        };
        Ok(self.cupti.tally(names, launches)?.into_iter().map(tally).collect())
    }
}
