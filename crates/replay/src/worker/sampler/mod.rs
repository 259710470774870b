//! Samples a kernel that runs on this process's own threads, as those of CPU devices do.

mod disassembly;
mod loaded;
mod module;
mod profile;
mod timers;

use crate::protocol::{Fault, SAMPLING_TIME_LIMIT};
use anyhow::{Context, anyhow};
use clprof_inspection::Profile;
use framehop::{CacheNative, MayAllocateDuringUnwind, Unwinder, UnwinderNative};
use module::Module;
use profile::Stacks;
use std::borrow::Cow;
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::time::{Duration, Instant};
use timers::Timers;

/// How the names of the functions begin that PoCL makes of kernels.
const POCL_KERNEL: &str = "_pocl_kernel_";
/// With this many samples, a share's standard error is under one point.
const ENOUGH_SAMPLES: u64 = 3000;
/// Sampling ends with fewer once it has taken this long, both on the wall and on the processors. The
/// second keeps a loaded machine from giving a poorer profile.
const USUAL_TIME: Duration = Duration::from_secs(2);
/// The most frames between a sample and its kernel's outermost function.
const DEEPEST: usize = 16;

/// Calls `launch` again and again, and gives the samples that lie in the kernel or in what it calls. The
/// kernel must have run already, because PoCL makes its code at the first launch.
pub fn sample(
    kernel: &str,
    scratch: &Path,
    launch: impl FnMut() -> Result<u64, Fault>,
) -> Result<Profile, Fault> {
    let libraries = loaded::libraries();
    let modules = libraries.iter().filter_map(|it| Module::new(&it.file, it.bias));
    let (mut kernels, mut others): (Vec<_>, Vec<_>) =
        modules.partition(|it| it.exports(POCL_KERNEL));
    let jits = libraries.iter().filter(|_| kernels.is_empty());
    let objects: Vec<_> = jits.flat_map(loaded::jit_objects).collect();
    for module in objects.iter().filter_map(|object| Module::new(object, 0)) {
        let is_kernel = module.functions().iter().any(|function| function.name == kernel);
        if is_kernel { &mut kernels } else { &mut others }.push(module);
    }
    if kernels.is_empty() {
        return Err(anyhow!("its driver does not tell where the kernel's machine code is").into());
    }

    let mut unwinder = UnwinderNative::new();
    kernels.iter().chain(&others).for_each(|module| unwinder.add_module(module.for_unwinder()));
    let reader = Reader { kernels: &kernels, unwinder, samples: 0.into(), is_done: false.into() };
    let (stacks, dropped) = std::thread::scope(|scope| {
        let (sender, receiver) = crossbeam_channel::bounded(1);
        let reader = &reader;
        let reading = scope.spawn(move || {
            // The receiver outlives this thread.
            let _ = sender.send(clprof_os::thread::id());
            reader.read()
        });
        let dropped = reader.drive(receiver.recv().context("no thread reads the samples"), launch);
        reader.is_done.store(true, SeqCst);
        let stacks = reading.join().map_err(|_| anyhow!("reading the samples failed"))?;
        Ok::<_, Fault>((stacks, dropped?))
    })?;

    let mut profile = Profile { dropped, ..Profile::default() };
    for (module, stacks) in
        kernels.iter().zip(stacks).filter(|(_, stacks)| !stacks.samples.is_empty())
    {
        profile
            .instructions
            .extend(profile::instructions(module, kernel, &stacks, &others, scratch)?);
    }
    Ok(profile)
}

/// Unwinds samples on a thread of its own, so that a launch of any length fits in their queue.
struct Reader<'a> {
    /// The modules that hold a build of the kernel.
    kernels: &'a [Module<'a>],
    unwinder: UnwinderNative<Cow<'a, [u8]>, MayAllocateDuringUnwind>,
    /// How many samples have been in the kernel.
    samples: AtomicU64,
    is_done: AtomicBool,
}

impl Reader<'_> {
    /// Launches under the timers until there are enough samples. Gives how many were lost.
    fn drive(
        &self,
        thread: anyhow::Result<u32>,
        mut launch: impl FnMut() -> Result<u64, Fault>,
    ) -> Result<u64, Fault> {
        let (thread, mut timers) = (thread?, Timers::new()?);
        let (started, worked_before) = (Instant::now(), timers::processor_time());
        let mut last_listed = None::<Instant>;
        loop {
            if last_listed.is_none_or(|then| then.elapsed() > USUAL_TIME / 100) {
                timers.cover_threads(thread)?;
                last_listed = Some(Instant::now());
            }
            launch()?;
            let worked = timers::processor_time() - worked_before;
            let is_late = started.elapsed().min(worked) > USUAL_TIME
                || started.elapsed() > SAMPLING_TIME_LIMIT;
            if is_late || self.samples.load(SeqCst) >= ENOUGH_SAMPLES {
                return Ok(timers.take_dropped());
            }
        }
    }

    /// The stacks in each of the kernel's modules.
    fn read(&self) -> Vec<Stacks> {
        let mut all = vec![Stacks::default(); self.kernels.len()];
        let mut cache = CacheNative::new();
        loop {
            let is_done = self.is_done.load(SeqCst);
            while let Some(sample) = timers::next_sample() {
                let mut word = |address| sample.word(address).ok_or(());
                let mut frames = self.unwinder.iter_frames(
                    sample.address,
                    sample.registers,
                    &mut cache,
                    &mut word,
                );
                let frames = std::iter::from_fn(|| frames.next().ok()?).take(DEEPEST);
                let frames: Vec<_> = frames.map(|frame| frame.address_for_lookup()).collect();
                if self.add(&frames, &mut all).is_some() {
                    self.samples.fetch_add(1, SeqCst);
                }
            }
            if is_done {
                return all;
            }
            std::thread::sleep(Duration::from_millis(2));
        }
    }

    /// Counts the first run of frames that lies in a kernel's module, if there is one.
    fn add(&self, frames: &[u64], all: &mut [Stacks]) -> Option<()> {
        let (depth, index) = frames.iter().enumerate().find_map(|(depth, &frame)| {
            Some((depth, self.kernels.iter().position(|it| it.own_address(frame).is_some())?))
        })?;
        let own = frames[depth..].iter().map_while(|&frame| self.kernels[index].own_address(frame));
        let stack: Vec<_> = own.collect();
        all[index].callees.extend(frames[..depth].last().map(|&callee| (stack[0], callee)));
        *all[index].samples.entry(stack).or_default() += 1;
        Some(())
    }
}
