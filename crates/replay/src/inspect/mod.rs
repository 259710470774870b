//! `clprof inspect`: replays a capture under its device's sampler, and gives the result by line.

mod nvidia;
mod sources;

use crate::runner::Runner;
use crate::trial::{Launch, Trial, Verdict};
use crate::{Build, Setup, describe, file, replay};
use anyhow::{Context, Result, bail, ensure};
use clprof_capture::Capture;
use clprof_inspection::{Hardware, Inspection, Profile};
use std::path::PathBuf;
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
    let plain = time(&mut runner, &launch);
    if let Some(failure) = &plain.failure {
        bail!("{} cannot run on {}: {failure}", manifest.kernel, device.name);
    }
    let measured = if device.is_nvidia {
        nvidia::measure(&mut runner, &capture, &launch, plan)?
    } else {
        let note = format!("Only NVIDIA's GPUs and CPUs can be sampled, and not {}.", device.name);
        Measured { notes: vec![note], ..Measured::default() }
    };

    let mut inspection = Inspection {
        kernel: manifest.kernel.clone(),
        dispatch: manifest.dispatch,
        device: device.name.clone(),
        global: launch.shape.global.clone(),
        local: launch.shape.local.clone(),
        duration_ns: measured.duration_ns.or(plain.times().median_ns),
        matches: plain.verdict(&[]) == Verdict::Ok,
        warnings: warn_of_outputs(&plain).into_iter().collect(),
        notes: measured.notes,
        ..Inspection::default()
    };
    if device.name != manifest.origin.device {
        inspection.notes.push(format!("It was captured on {}.", manifest.origin.device));
    }
    let sources = sources::list(&capture, &launch.build);
    inspection.add(measured.profile.as_ref(), measured.hardware, sources);
    Ok(inspection)
}

/// Checks a launch's outputs, and times a few runs of it.
fn time(runner: &mut Runner, launch: &Launch) -> Trial {
    const MOST_RUNS: usize = 15;
    const ENOUGH_TIME: Duration = Duration::from_millis(150);
    let mut trial = Trial::new(launch.clone());
    trial.check(runner);
    let started = Instant::now();
    for _ in 0..MOST_RUNS {
        trial.time(runner, false);
        if started.elapsed() > ENOUGH_TIME {
            break;
        }
    }
    trial
}

fn warn_of_outputs(trial: &Trial) -> Option<String> {
    let difference = describe::difference(trial.differences().next()?);
    Some(format!(
        "This launch does not give the captured outputs: {difference}. 'clprof replay' tells more."
    ))
}
