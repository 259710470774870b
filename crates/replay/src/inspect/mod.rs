//! `clprof inspect`: replays a capture under its device's sampler, and gives the result by line.

mod cpu;
mod nvidia;
pub(crate) mod sources;

use crate::runner::Runner;
use crate::trial::{Launch, Trial, Verdict};
use crate::{Build, Setup, describe, file, replay};
use anyhow::{Context, Result, bail, ensure};
use clprof_capture::{Capture, Manifest};
use clprof_inspection::{Hardware, Inspection, Profile};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// What to inspect, and with what.
#[derive(Clone, Debug, Default)]
pub struct Plan {
    /// How the launch differs from the captured one.
    pub changes: replay::Plan,
    /// NVIDIA's names of counters to take besides the usual ones.
    pub counters: Vec<String>,
    /// NVIDIA's libcupti, or its folder.
    pub cupti: Option<PathBuf>,
}

/// What a device gave for a launch.
#[derive(Debug, Default)]
pub(crate) struct Measured {
    pub profile: Option<Profile>,
    pub hardware: Option<Hardware>,
    /// How long one launch takes, if it is better known than from a few replays.
    pub duration_ns: Option<u64>,
    /// Whole sentences, such as why there is no profile.
    pub notes: Vec<String>,
    /// Sentences that cast doubt on the figures.
    pub warnings: Vec<String>,
}

/// What launch a capture holds. Its contents are not read.
pub fn manifest(capture: &Path) -> Result<Manifest> {
    Ok(Capture::parse_without_checksums(&file::map(capture)?)?.manifest)
}

/// Inspects a capture. A device that gives no lines or no counters is no error: a note says so.
pub fn run(setup: &Setup, plan: &Plan) -> Result<Inspection> {
    let file = file::map(&setup.capture)?;
    let capture = Capture::parse(&file).with_context(|| setup.capture.display().to_string())?;
    let manifest = &capture.manifest;
    plan.changes.build.check(&capture)?;
    let build = Build { marks_lines: true, ..plan.changes.build.clone() };
    let launch = Launch::new(manifest, build, plan.changes.shape(manifest)?);

    let mut runner = Runner::open(setup, false)?;
    let device = runner.device.clone();
    ensure!(
        device.is_nvidia || plan.counters.is_empty(),
        "--counters takes NVIDIA's counters, which {} does not have; on a CPU, use \
         'clprof run --counters'",
        device.name
    );
    let mut plain = Trial::new(launch.clone());
    plain.check(&mut runner);
    if let Some(failure) = &plain.failure {
        bail!("{} cannot run on {}: {failure}", manifest.kernel, device.name);
    }
    let [timed] = time_in_turns(&mut runner, [&launch]);
    let sources = sources::list(&capture, &launch.build);
    let measured = if device.is_nvidia {
        nvidia::measure(&mut runner, &capture, &plain, plan)?
    } else if device.is_cpu {
        cpu::measure(&mut runner, &capture, &plain, &sources)
    } else {
        let note =
            "There are no lines: only CPUs and NVIDIA's GPUs can be sampled. --device chooses \
            another device."
                .to_owned();
        Measured { notes: vec![note], ..Measured::default() }
    };

    let mut inspection = Inspection {
        kernel: manifest.kernel.clone(),
        dispatch: manifest.dispatch,
        device: device.name.clone(),
        global: launch.shape.global.clone(),
        local: launch.shape.local.clone(),
        duration_ns: measured.duration_ns.or(timed.times().median_ns),
        matches: plain.verdict(&[]) == Verdict::Ok,
        warnings: warn_of_outputs(&plain).into_iter().chain(measured.warnings).collect(),
        notes: measured.notes,
        ..Inspection::default()
    };
    if device.name != manifest.origin.device {
        inspection.notes.push(format!("It was captured on {}.", manifest.origin.device));
    }
    inspection.add(measured.profile.as_ref(), measured.hardware, sources);
    Ok(inspection)
}

/// Times a few runs of each launch. They take turns, so that whatever else slows the device slows
/// them alike.
fn time_in_turns<const N: usize>(runner: &mut Runner, launches: [&Launch; N]) -> [Trial; N] {
    const MOST_ROUNDS: usize = 16;
    const TIME_FOR_EACH: Duration = Duration::from_millis(200);
    let mut trials = launches.map(|launch| Trial::new(launch.clone()));
    let started = Instant::now();
    for round in 0..MOST_ROUNDS {
        (0..N).for_each(|turn| trials[(turn + round) % N].time(runner, false));
        if started.elapsed() > TIME_FOR_EACH * (N * N) as u32 {
            break;
        }
    }
    trials
}

fn warn_of_outputs(trial: &Trial) -> Option<String> {
    let difference = describe::difference(trial.differences().next()?);
    Some(format!(
        "This launch does not give the captured outputs: {difference}. 'clprof replay' tells more."
    ))
}
