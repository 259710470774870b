//! Inspects a launch on an NVIDIA GPU, by running its PTX through CUDA.
//!
//! What runs there is a rewritten kernel. Its profile is shown only if it gives the outputs of the
//! OpenCL replay, in the same time.

use super::{Measured, Plan, time_in_turns};
use crate::protocol::{Part, Request};
use crate::runner::{Failure, Runner};
use crate::trial::{Launch, Trial};
use crate::{Build, Via, describe};
use anyhow::{Result, anyhow};
use clprof_capture::{Capture, Form, GET_SOURCE};
use clprof_inspection::Hardware;
use clprof_nvidia::Measurement;
use clprof_text::duration;
use std::collections::BTreeMap;
use std::process::Command;
use std::time::Duration;

/// The two runs count as equally fast if they differ by less than this share, plus a fixed time for
/// the two APIs' different ways of timing a launch.
const TIME_SHARE: f64 = 0.1;
const TIME_NS: f64 = 3000.0;

/// `plain` is the checked launch through OpenCL.
pub fn measure(
    runner: &mut Runner,
    capture: &Capture,
    plain: &Trial,
    plan: &Plan,
) -> Result<Measured> {
    let via = Via::Cupti(plan.cupti.clone().map(Into::into));
    let build = Build { via, ..plain.launch.build.clone() };
    let mut crossing = Crossing {
        plain: plain.clone(),
        crossed: Trial::new(Launch { build, ..plain.launch.clone() }),
        runner,
        measured: Measured::default(),
    };
    let outcome = match crossing.compare() {
        Ok(duration_ns) => crossing.take_parts(duration_ns, &plan.counters)?,
        Err(why) => Err(why),
    };
    let Crossing { runner, mut measured, .. } = crossing;
    let measurement = match outcome {
        Ok(measurement) => measurement,
        Err(why) => return Ok(count_through_opencl(runner, &plain.launch, plan, &why)),
    };
    if let Some(path) = std::env::var_os("CLPROF_TEST_MEASUREMENT") {
        std::fs::write(path, serde_json::to_vec(&measurement)?)?;
    }

    let (profile, hardware) =
        clprof_nvidia::analyse(&measurement, &disassemble(&measurement.cubin))?;
    if profile.as_ref().is_some_and(|profile| profile.ptx.is_some()) {
        let has_source = capture.manifest.programs.iter().any(|it| it.form == Form::Source);
        measured.notes.push(match has_source || plain.launch.build.source.is_some() {
            true => "NVIDIA's compiler fails to make line information for this kernel.".into(),
            false => format!("The capture holds a binary without line information. {GET_SOURCE}"),
        });
    }
    let times = hardware.roofline.as_ref().map(|it| it.duration_ns).zip(measured.duration_ns);
    if let Some((cold, warm)) = times.filter(|&(cold, warm)| cold > 1.25 * warm as f64) {
        measured.notes.push(format!(
            "The samples and counters are of launches that begin with empty caches, and take {}. \
             With the data that the last launch left there, one takes {}.",
            duration(cold as u64),
            duration(warm)
        ));
    }
    Ok(Measured { profile, hardware: Some(hardware), ..measured })
}

/// Why a kernel's run through CUDA cannot stand for its run through OpenCL, as a clause.
type Objection = String;

struct Crossing<'a> {
    runner: &'a mut Runner,
    plain: Trial,
    crossed: Trial,
    measured: Measured,
}

impl Crossing<'_> {
    /// Runs the launch both ways, and gives its time.
    fn compare(&mut self) -> Result<u64, Objection> {
        self.crossed.check(self.runner);
        if let Some(failure) = &self.crossed.failure {
            return Err(failure.to_string());
        }
        self.check_outputs()?;
        let trials = time_in_turns(self.runner, [&self.plain.launch, &self.crossed.launch]);
        let [Some(plain), Some(crossed)] = trials.each_ref().map(|trial| trial.times().median_ns)
        else {
            let failure = trials.iter().find_map(|trial| trial.failure.as_ref());
            return Err(failure.map(Failure::to_string).unwrap_or_default());
        };
        if plain.abs_diff(crossed) as f64 > TIME_SHARE * plain as f64 + TIME_NS {
            let [plain, crossed] = [plain, crossed].map(duration);
            return Err(format!("it takes {crossed} there, and {plain} through OpenCL"));
        }
        self.measured.duration_ns = Some(plain);
        Ok(plain)
    }

    /// An argument that differs between two runs through OpenCL cannot tell the kernels apart.
    fn check_outputs(&mut self) -> Result<(), Objection> {
        const MOST_CHECKS: u64 = 6;
        while let Some(difference) = self.crossed.disagreement(&self.plain) {
            if self.plain.checked >= MOST_CHECKS || self.plain.check(self.runner).is_none() {
                return Err(format!(
                    "{} comes out differently there",
                    describe::argument(&difference)
                ));
            }
        }
        Ok(())
    }

    /// A part that fails is left out, with a note. The outer error is the user's.
    fn take_parts(
        &mut self,
        duration_ns: u64,
        counters: &[String],
    ) -> Result<Result<Measurement, Objection>> {
        // The time limit is generous, because counting by instruction slows a kernel greatly.
        let time = Duration::from_nanos(duration_ns) * 1000;
        let launch = self.crossed.launch.clone();
        let ask = |runner: &mut Runner, part| {
            runner.ask(&launch, time, |slot| Request::Measure { slot, part, duration_ns })
        };
        let mut whole: Measurement = match ask(self.runner, Part::Code) {
            Ok((code, _)) => code,
            Err(failure) => return Ok(Err(failure.to_string())),
        };
        let names = counters.to_vec();
        let others = match self.runner.ask(&launch, time, |slot| Request::Resolve { slot, names }) {
            Ok(Ok(others)) => others,
            Ok(Err::<_, String>(mistake)) => return Err(anyhow!("--counters: {mistake}")),
            Err(failure) => {
                self.measured.notes.push(format!("There are no lines and no counters: {failure}."));
                return Ok(Ok(whole));
            }
        };
        let parts = [
            (Part::Samples, "lines"),
            (Part::Metrics { others: Vec::clone(&others) }, "hardware counters"),
            (Part::Tallies, "counts by instruction, and so no findings about lines"),
        ];
        for (part, loss) in parts {
            match ask(self.runner, part) {
                Ok((Measurement { samples, metrics, tallies, .. }, findings)) => {
                    self.crossed.add(findings);
                    if let Err(objection) = self.check_outputs() {
                        return Ok(Err(objection));
                    }
                    whole.samples.kept.extend(samples.kept);
                    whole.samples.dropped += samples.dropped;
                    whole.metrics.extend(metrics);
                    whole.tallies.extend(tallies);
                }
                Err(failure) => {
                    self.measured.notes.push(format!("There are no {loss}: {failure}."))
                }
            }
        }
        let uncounted = others
            .iter()
            .filter(|name| !whole.metrics.is_empty() && !whole.metrics.contains_key(*name));
        self.measured
            .notes
            .extend(uncounted.map(|name| format!("{name} has no value for this kernel.")));
        self.measured.notes.extend(self.plain.differences().filter(|it| it.varies).map(|it| {
            let argument = describe::argument(it);
            format!("The run through CUDA was not checked in {argument}, which differs between any two runs.")
        }));
        Ok(Ok(whole))
    }
}

/// What is left for a kernel that cannot cross.
fn count_through_opencl(runner: &mut Runner, launch: &Launch, plan: &Plan, why: &str) -> Measured {
    let mut notes = vec![format!(
        "There are no lines, as those need the same kernel to run through CUDA, and {why}."
    )];
    // A CUDA context that has failed must not disturb the counting.
    runner.restart();
    let (names, cupti) = (plan.counters.clone(), plan.cupti.clone().map(Into::into));
    let counted =
        runner.ask(launch, Duration::from_secs(60), |slot| Request::Count { slot, names, cupti });
    notes.push(match &counted {
        Ok(_) => {
            "The counters are the whole device's over repeated OpenCL launches, divided by their \
                  number. The caches stay filled from one to the next."
                .into()
        }
        Err(failure) => format!("There are no counters: {failure}."),
    });
    let hardware = counted.ok().map(|metrics: BTreeMap<String, f64>| Hardware {
        counters: clprof_nvidia::by_our_names(&metrics),
        ..Hardware::default()
    });
    Measured { hardware, notes, ..Measured::default() }
}

/// The text of each instruction, if NVIDIA's disassembler is at hand.
fn disassemble(cubin: &[u8]) -> BTreeMap<u64, String> {
    let run = || {
        let tool = clprof_counters::nvidia_tool("nvdisasm").filter(|_| !cubin.is_empty())?;
        let file = tempfile::NamedTempFile::new().ok()?;
        std::fs::write(&file, cubin).ok()?;
        Command::new(tool).arg("--print-code").arg(file.path()).output().ok()
    };
    let output = run().map(|output| output.stdout).unwrap_or_default();
    clprof_nvidia::sass::parse_disassembly(&String::from_utf8_lossy(&output))
}
