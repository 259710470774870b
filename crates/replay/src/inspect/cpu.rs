//! Inspects a launch on a CPU device: builds it with lines, and samples the worker's threads.

use super::{Measured, time_in_turns};
use crate::Build;
use crate::runner::{Failure, Runner};
use crate::statistics::{Change, Speedup, Times};
use crate::trial::{Launch, Trial, Verdict};
use clprof_capture::{Capture, Form, GET_SOURCE};
use clprof_inspection::{Instruction, Profile, Sources};
use clprof_text::{counted, duration};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

/// The options that ask for lines, for a compilation and for a link, in the order to try them. The first
/// changes the code least, but PoCL does not take it. PoCL also drops lines in a link without `-g`.
const LINE_OPTIONS: [[&str; 2]; 3] = [["-gline-tables-only", ""], ["-g", "-g"], ["-g", ""]];
/// With fewer samples than this, a share can be off by 5 points.
const FEW_SAMPLES: u64 = 400;

/// `plain` is the launch as it is built without lines, which has been checked.
pub fn measure(
    runner: &mut Runner,
    capture: &Capture,
    plain: &Trial,
    sources: &Sources,
) -> Measured {
    let mut measured = Measured::default();
    let is_binary = plain.launch.build.source.is_none()
        && capture.manifest.programs.iter().all(|it| matches!(it.form, Form::Binary | Form::Link));
    let with_lines = match is_binary {
        true => {
            Err(format!("the capture holds only a binary. {}", GET_SOURCE.trim_end_matches('.')))
        }
        false => build_with_lines(runner, plain, sources),
    };
    let launch = with_lines.as_ref().unwrap_or(&plain.launch);
    let mut profile = match runner.sample(launch) {
        Ok(profile) => profile,
        Err(failure) => {
            measured
                .notes
                .push(format!("There are no lines: the kernel cannot be sampled, as {failure}."));
            return measured;
        }
    };
    match with_lines {
        Err(why) => measured.notes.push(format!("There are no lines: {why}.")),
        Ok(_) if profile.samples() == 0 => {}
        Ok(_) if !has_lines(&profile, sources) => {
            // The lines of a few small functions would pass for the kernel's hottest.
            profile.instructions.iter_mut().for_each(|instruction| instruction.frames.clear());
            measured.notes.push(NO_LINES.to_owned());
        }
        Ok(launch) => measured.warnings.extend(compare_times(runner, &plain.launch, &launch)),
    }
    measured.warnings.extend(warn_of_few_samples(profile.samples()));
    let lacks_text = profile.instructions.iter().all(|instruction| instruction.text.is_none());
    if lacks_text && profile.samples() > 0 {
        measured.notes.push("There is no assembly, because objdump is not on the PATH.".to_owned());
    }
    Measured { profile: Some(profile), ..measured }
}

const NO_LINES: &str = "There are no lines: though it was built with -g, the driver gave none \
    for the code in which the kernel spends its time. PoCL 7.1 and Intel's CPU runtime give them for \
    source, and --device chooses another device.";

/// Whether most samples lie in functions that have lines. PoCL 3.1 keeps lines only in those that it
/// does not inline into the kernel.
fn has_lines(profile: &Profile, sources: &Sources) -> bool {
    let has_line =
        |it: &Instruction| it.frames.iter().any(|frame| sources.resolve(frame).is_some());
    let functions = profile.instructions.chunk_by(|a, b| a.function == b.function);
    let with_lines = functions.filter(|function| function.iter().any(has_line));
    with_lines.flatten().map(|it| it.samples).sum::<u64>() * 2 > profile.samples()
}

/// The launch with lines, once it has given the same outputs. Otherwise says why not, as a clause.
fn build_with_lines(
    runner: &mut Runner,
    plain: &Trial,
    sources: &Sources,
) -> Result<Launch, String> {
    // PoCL's cache goes by the preprocessed text, so it would give the old lines for a source in which
    // only comments have moved. It does go by the options.
    let hash = BuildHasherDefault::<DefaultHasher>::default().hash_one(sources);
    let attempt = |[option, link_options]: [&str; 2]| {
        let options = format!("{} {option} -D CLPROF_SOURCE_{hash:x}", plain.launch.build.options);
        let build =
            Build { options, link_options: link_options.to_owned(), ..plain.launch.build.clone() };
        let mut trial = Trial::new(Launch { build, ..plain.launch.clone() });
        trial.check(runner);
        (!matches!(trial.failure, Some(Failure::Refused(_)))).then_some(trial)
    };
    let trial = LINE_OPTIONS.into_iter().find_map(attempt);
    let trial = trial.ok_or("the driver does not build the kernel with -g")?;
    match &trial.failure {
        Some(failure) => Err(format!("when it was built with them, {failure}")),
        None if trial.verdict(&[]) != Verdict::Ok && plain.verdict(&[]) == Verdict::Ok => {
            Err("when it was built with them, it gave other outputs".to_owned())
        }
        None => Ok(trial.launch),
    }
}

/// Warns if asking for lines has changed the kernel's time by much.
fn compare_times(runner: &mut Runner, plain: &Launch, with_lines: &Launch) -> Option<String> {
    const MUCH: f64 = 1.1;
    /// Too few launches for a confidence interval must all differ by this much.
    const BEYOND_NOISE: f64 = 1.5;
    let [plain, with_lines] = time_in_turns(runner, [plain, with_lines]);
    let differs = match Speedup::between(&plain.durations, &with_lines.durations) {
        Some(it) => it.verdict != Change::WithinNoise && it.ratio.max(it.ratio.recip()) > MUCH,
        None => {
            let [a, b] = [plain.times(), with_lines.times()];
            let gap = |slow: Times, fast: Times| Some(slow.min_ns? as f64 / fast.max_ns? as f64);
            gap(a, b)?.max(gap(b, a)?) > BEYOND_NOISE
        }
    };
    let [plain, with_lines] =
        [plain.times().median_ns?, with_lines.times().median_ns?].map(duration);
    differs.then(|| {
        format!(
            "Built with lines, the kernel takes {with_lines}, against {plain} without. The shares are \
             those of the build with lines."
        )
    })
}

fn warn_of_few_samples(samples: u64) -> Option<String> {
    // Twice the standard error of a share of one half, in points.
    let error = 100.0 / (samples as f64).sqrt();
    match samples {
        0 => Some("No sample landed in the kernel: its launch is too short.".to_owned()),
        1..FEW_SAMPLES => Some(format!(
            "The launch is so short that the kernel got only {}, so a share may be off by {error:.0} points.",
            counted(samples, "sample")
        )),
        _ => None,
    }
}
