//! `clprof replay`: runs a capture as it was, or changed and against the original.

use crate::compare::Difference;
use crate::protocol::{DeviceFacts, KernelFacts};
use crate::runner::{Failure, Runner};
use crate::statistics::{FEWEST_PAIRS, Speedup, Times};
use crate::trial::{Launch, Trial, Verdict, items};
use crate::{Build, Setup, Via, file, text};
use anyhow::{Context, Result, bail, ensure};
use clprof_capture::{Capture, Form, GET_SOURCE, Manifest, Shape};
use clprof_text::{counted, duration};
use serde::Serialize;
use std::time::{Duration, Instant};

/// What to change, and how often to run.
#[derive(Clone, Debug, Default)]
pub struct Plan {
    /// Changes to the program.
    pub build: Build,
    /// Another local size. With no entries, the driver chooses.
    pub local: Option<Vec<u64>>,
    /// Another global size.
    pub global: Option<Vec<u64>>,
    /// How many launches to time. By default it is as many as fit in about a second.
    pub repeat: Option<u32>,
}

/// The result of a replay, which is also its JSON.
#[derive(Debug, Serialize)]
pub struct Report {
    pub(crate) kernel: String,
    pub(crate) dispatch: u64,
    /// The changed launch if there is one, or else the captured one.
    #[serde(flatten)]
    pub(crate) outcome: Outcome,
    /// The captured launch, if a changed one ran against it.
    pub(crate) original: Option<Outcome>,
    /// Whether the launch ran through CUDA. The original never does.
    pub(crate) via_cuda: bool,
    pub(crate) speedup: Option<Speedup>,
    /// How long the launch took in its program, and on which device.
    pub(crate) captured_ns: Option<u64>,
    pub(crate) captured_device: String,
    pub(crate) notes: Vec<String>,
}

impl Report {
    /// Whether the launch ran and gave the captured outputs.
    pub fn matches(&self) -> bool {
        self.outcome.matches
    }
}

/// How one form of the launch fared.
#[derive(Debug, Serialize)]
pub(crate) struct Outcome {
    pub device: String,
    pub global: Vec<u64>,
    pub local: Option<Vec<u64>>,
    pub verdict: Verdict,
    pub failure: Option<String>,
    pub matches: bool,
    /// Its outputs differ from one run to the next.
    pub varies: bool,
    pub differences: Vec<Difference>,
    /// The arguments that differ only within the tolerance.
    pub tolerated: Vec<Difference>,
    /// How many runs had their outputs checked.
    pub checked: u64,
    #[serde(flatten)]
    pub times: Times,
}

/// A trial, and which of the runners it uses.
struct Side {
    trial: Trial,
    runner: usize,
}

impl Side {
    fn outcome(&self, runners: &[Runner]) -> Outcome {
        let (trial, verdict) = (&self.trial, self.trial.verdict(&[]));
        Outcome {
            device: runners[self.runner].device.name.clone(),
            global: trial.launch.shape.global.clone(),
            local: trial.launch.shape.local.clone(),
            verdict,
            failure: trial.failure.as_ref().map(Failure::to_string),
            matches: verdict == Verdict::Ok,
            varies: trial.varies(),
            differences: trial.differences().cloned().collect(),
            tolerated: trial.tolerated().cloned().collect(),
            checked: trial.checked,
            times: trial.times(),
        }
    }
}

/// Replays a capture. A launch that crashes, hangs or gives other outputs is no error: the report
/// tells of it.
pub fn run(setup: &Setup, plan: &Plan) -> Result<Report> {
    let file = file::map(&setup.capture)?;
    let capture = Capture::parse(&file).with_context(|| setup.capture.display().to_string())?;
    let manifest = &capture.manifest;
    plan.build.check(&capture)?;
    let captured = Launch::captured(manifest);
    let changed = Launch::new(manifest, plan.build.clone(), plan.shape(manifest)?);
    let is_changed =
        plan.build != Build::default() || plan.local.is_some() || plan.global.is_some();

    let mut runners = vec![Runner::open(setup, true)?];
    let device = runners[0].device.clone();
    let mut notes = notes_on_capture(&capture, &device);
    // The launch that is asked about comes first, and the original, if there is one, second.
    let mut sides = vec![Side { trial: Trial::new(changed), runner: 0 }];
    let is_crossed = plan.build.via != Via::OpenCl;
    let is_watched = is_crossed && is_under_nvidia_tool();
    if is_watched {
        notes.push(
            "It runs under one of NVIDIA's tools, so its time is not the kernel's own.".into(),
        );
    } else if is_changed {
        sides.push(Side { trial: Trial::new(captured), runner: 0 });
    } else if device.captured_index.is_some() && device.name != manifest.origin.device {
        runners
            .push(Runner::open(&Setup { device: device.captured_index, ..setup.clone() }, true)?);
        sides.push(Side { trial: Trial::new(captured), runner: 1 });
    }
    measure(&mut sides, &mut runners, plan.repeat.or(is_watched.then_some(1)));
    if let Some(Failure::Refused(why)) = &sides[0].trial.failure {
        let launch = &sides[0].trial.launch;
        let hint = why
            .contains("CL_INVALID_WORK_GROUP_SIZE")
            .then(|| explain_size(&launch.shape, &runners[0].build(&launch.build).ok()?))
            .flatten();
        let hint = hint.map(|hint| format!("; {hint}")).unwrap_or_default();
        let way = if is_crossed { " through CUDA" } else { "" };
        bail!("{} cannot run{way} on {}: {why}{hint}", manifest.kernel, device.name);
    }
    if is_watched {
        runners[0].finish();
    }

    let outcome = sides[0].outcome(&runners);
    let original = sides.get(1).map(|side| side.outcome(&runners));
    let both_ran = sides.iter().all(|side| side.trial.failure.is_none());
    let rival = sides.get(1).filter(|_| both_ran);
    let speedup =
        rival.and_then(|rival| Speedup::between(&rival.trial.durations, &sides[0].trial.durations));
    if rival.is_some() && speedup.is_none() {
        notes.push(format!("Comparing the times takes --repeat {FEWEST_PAIRS} or more."));
    }
    if let scale @ 2.. = sides[0].trial.launch.local_scale {
        notes.push(format!(
            "The local memory arguments were made {scale} times as large, as the group grew."
        ));
    }
    let as_captured = original.as_ref().unwrap_or(&outcome);
    notes.extend(explain_gap(manifest, as_captured, device.is_cpu).filter(|_| !is_watched));
    Ok(Report {
        kernel: manifest.kernel.clone(),
        dispatch: manifest.dispatch,
        outcome,
        original,
        via_cuda: is_crossed,
        speedup,
        captured_ns: manifest.duration_ns,
        captured_device: manifest.origin.device.clone(),
        notes,
    })
}

/// Whether Nsight Compute or Compute Sanitizer has started this process. Each of them reports on
/// every launch, so one launch is enough.
fn is_under_nvidia_tool() -> bool {
    let mut names = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    names.any(|name| name.starts_with("NV_") && name.contains("_INJECTION_"))
}

impl Plan {
    pub(crate) fn shape(&self, manifest: &Manifest) -> Result<Shape> {
        let mut shape = manifest.shape.clone();
        let dimensions = shape.global.len();
        if let Some(global) = &self.global {
            shape.global = fit("--global", global, dimensions)?;
        }
        if let Some(local) = &self.local {
            shape.local =
                (!local.is_empty()).then(|| fit("--local", local, dimensions)).transpose()?;
        }
        Ok(shape)
    }
}

/// Gives a size as many dimensions as the launch has, by adding or dropping ones.
pub(crate) fn fit(flag: &str, size: &[u64], dimensions: usize) -> Result<Vec<u64>> {
    ensure!(
        size.iter().skip(dimensions).all(|&size| size == 1),
        "{flag} has {} sizes, but the launch has {}",
        size.len(),
        counted(dimensions as u64, "dimension")
    );
    Ok(size.iter().copied().chain(std::iter::repeat(1)).take(dimensions).collect())
}

/// Says why a driver has refused a local size, which its error does not.
fn explain_size(shape: &Shape, kernel: &KernelFacts) -> Option<String> {
    let local = shape.local.as_deref();
    let required = kernel.required_local.as_ref().and_then(|size| size.get(..shape.global.len()));
    if let Some(required) = required.filter(|&required| local != Some(required)) {
        return Some(format!("the kernel demands the local size {}", text::size(required)));
    }
    if items(local?) > kernel.largest_group {
        return Some(format!(
            "a group can have at most {}",
            counted(kernel.largest_group, "work-item")
        ));
    }
    let divides = shape.global.iter().zip(local?).all(|(whole, &size)| whole.is_multiple_of(size));
    let [local, global] = [local?, &shape.global].map(text::size);
    (!divides).then(|| format!("{local} does not divide the global size {global}"))
}

/// Runs the sides in turns, so that whatever else slows the device slows them alike.
fn measure(sides: &mut [Side], runners: &mut [Runner], repeat: Option<u32>) {
    const USUAL_TIME: Duration = Duration::from_secs(1);
    const CHECKING_TIME: Duration = Duration::from_millis(300);
    const MOST_ROUNDS: usize = 1000;
    const FEWEST_ROUNDS: usize = 3;
    // One launch means one, so that a simulator reports each fault once.
    if repeat != Some(1) {
        sides.iter_mut().for_each(|side| _ = side.trial.check(&mut runners[side.runner]));
    }
    let fewest = if sides.len() > 1 { FEWEST_PAIRS + 2 } else { FEWEST_ROUNDS };
    let started = Instant::now();
    for round in 0.. {
        let is_enough = match repeat {
            Some(repeat) => round == repeat as usize,
            None => round == MOST_ROUNDS || round >= fewest && started.elapsed() > USUAL_TIME,
        };
        if is_enough || sides[0].trial.failure.is_some() {
            break;
        }
        let check = repeat.is_some() || round < FEWEST_ROUNDS || started.elapsed() < CHECKING_TIME;
        // Each side goes first every other round, as the second finds the caches warmer.
        for turn in 0..sides.len() {
            let side = &mut sides[(turn + round) % sides.len()];
            side.trial.time(&mut runners[side.runner], check);
        }
    }
    sides.iter_mut().for_each(|side| side.trial.look_for_variation(&mut runners[side.runner]));
}

/// What limits any conclusion from this capture on this device.
pub(crate) fn notes_on_capture(capture: &Capture, device: &DeviceFacts) -> Vec<String> {
    let (manifest, mut notes) = (&capture.manifest, Vec::new());
    if device.captured_index.is_none() {
        notes.push(format!("It was captured on {}, which is not here.", manifest.origin.device));
    }
    if manifest.programs.iter().all(|program| program.form == Form::Binary) {
        notes.push(format!(
            "The capture holds a binary, which runs only on its own kind of device. {GET_SOURCE}"
        ));
    }
    if !manifest.memories.iter().any(|memory| memory.changed) {
        notes.push(format!("{CHANGED_NOTHING}."));
    }
    notes
}

pub(crate) const CHANGED_NOTHING: &str = "The captured launch changed no memory, so a kernel that \
    writes nothing would match too. If an earlier launch left the same results there, capture that one";

/// Says why a replay's time may differ from the launch's in its program, if it does.
fn explain_gap(manifest: &Manifest, original: &Outcome, is_cpu: bool) -> Option<String> {
    const CLOSE: f64 = 0.05;
    /// Shorter launches differ by more than that from one to the next in any case.
    const SHORTEST_NS: u64 = 100_000;
    let (captured, median) = (manifest.duration_ns?, original.times.median_ns?);
    let is_far = median.abs_diff(captured) as f64 > CLOSE * captured as f64;
    if original.device != manifest.origin.device || !is_far || captured.max(median) < SHORTEST_NS {
        return None;
    }
    let is_within_spread = (original.times.min_ns?..=original.times.max_ns?).contains(&captured);
    let cause = match () {
        () if is_within_spread => "That is one launch, and the replays vary by as much.",
        () if manifest.dispatch == 1 && captured > median => {
            "That was the kernel's first launch, in which drivers may compile it and first touch \
             its memory. --dispatches captures a later one."
        }
        () if is_cpu => {
            "A CPU device shares its cores and caches with whatever else runs, which was the \
             program then and is the restoring of inputs now."
        }
        () => {
            "A replay runs alone and again and again on the same data, so the device's caches and \
             clock rate can differ from what the program's other work left."
        }
    };
    Some(format!(
        "In the program it took {}, against {} here. {cause}",
        duration(captured),
        duration(median)
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refused_local_size_is_explained() {
        let explain = |local: u64, required_local| {
            let shape = Shape { global: vec![1024], local: Some(vec![local]), offset: None };
            explain_size(
                &shape,
                &KernelFacts { largest_group: 256, required_local, ..KernelFacts::default() },
            )
        };
        assert_eq!(explain(7, None).unwrap(), "7 does not divide the global size 1024");
        assert_eq!(explain(512, None).unwrap(), "a group can have at most 256 work-items");
        assert_eq!(
            explain(8, Some(vec![16, 1, 1])).unwrap(),
            "the kernel demands the local size 16"
        );
        assert_eq!(explain(16, Some(vec![16, 1, 1])), None);
    }

    #[test]
    fn sizes_are_fitted_to_the_dimensions() {
        assert_eq!(fit("--local", &[8], 2).unwrap(), [8, 1]);
        assert_eq!(fit("--local", &[8, 1, 1], 1).unwrap(), [8]);
        let error = fit("--local", &[8, 8], 1).unwrap_err().to_string();
        assert_eq!(error, "--local has 2 sizes, but the launch has 1 dimension");
    }
}
