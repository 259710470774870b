//! `clprof tune`: searches for a faster form of a launch that gives the same outputs.
//!
//! The search times each candidate a few times. The fastest few are then timed in turns, and the
//! winner once more against the original: the times that chose it would flatter it.

mod candidates;
mod expression;
mod pool;
mod space;
mod tuner;

pub use expression::Sizes;

use crate::replay::{CHANGED_NOTHING, notes_on_capture};
use crate::runner::Runner;
use crate::statistics::Speedup;
use crate::trial::{Launch, Verdict};
use crate::{Setup, file};
use anyhow::{Context, Result, ensure};
use candidates::Candidates;
use clprof_capture::Capture;
use clprof_text::count;
use serde::Serialize;
use std::str::FromStr;
use std::time::{Duration, Instant};
use tuner::{Budget, Tuner};

/// What to search.
#[derive(Clone, Debug)]
pub struct Plan {
    /// Macros, each with the values to try.
    pub macros: Vec<Macro>,
    /// Build options, each of which is tried both present and absent.
    pub options: Vec<String>,
    /// The local sizes to try. With none, all that divide the global size are.
    pub locals: Vec<Sizes>,
    /// The global size, where it depends on the macros.
    pub global: Option<Sizes>,
    /// How long the search may take.
    pub budget: Duration,
    /// How many candidates to compile at once. By default, as many as cores and memory allow.
    pub jobs: Option<usize>,
}

/// `NAME=A,B,C`: a macro and the values to try.
#[derive(Clone, Debug)]
pub struct Macro {
    name: String,
    values: Vec<String>,
}

impl FromStr for Macro {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const EXPECTED: &str = "expected a macro and values without spaces, such as TILE=8,16,32";
        let (name, values) = text.split_once('=').ok_or(EXPECTED)?;
        let (name, values) = (name.trim(), values.split(',').map(str::trim));
        let is_word = |text: &str| !text.is_empty() && !text.contains(char::is_whitespace);
        let is_name = clprof_capture::includes::identifier(name.as_bytes()).len() == name.len();
        match is_name && is_word(name) && values.clone().all(is_word) {
            true => Ok(Self { name: name.to_owned(), values: values.map(str::to_owned).collect() }),
            false => Err(EXPECTED),
        }
    }
}

/// The result of a search, which is also its JSON.
#[derive(Debug, Serialize)]
pub struct Report {
    pub(crate) kernel: String,
    pub(crate) device: String,
    pub(crate) original: Candidate,
    /// The original again, unless a candidate is faster beyond noise.
    pub(crate) best: Candidate,
    /// How the fastest candidate compared with the original at the end.
    pub(crate) speedup: Option<Speedup>,
    /// All that were tried: the best, the finalists, the original, and the rest by their times.
    pub(crate) candidates: Vec<Candidate>,
    /// How many combinations the budget left no time for.
    pub(crate) untried: u64,
    pub(crate) notes: Vec<String>,
}

#[derive(Clone, Debug, Serialize)]
pub(crate) struct Candidate {
    pub global: Vec<u64>,
    pub local: Option<Vec<u64>>,
    /// The options that were added to the captured ones.
    pub options: String,
    /// How many times as large as in the capture its local memory arguments are.
    pub local_memory_scale: u64,
    /// It is none unless the verdict is `ok`, as the time of a wrong result means nothing.
    pub median_ns: Option<u64>,
    pub launches: u64,
    /// Whether it was among the fastest, which were timed again.
    #[serde(rename = "finalist")]
    pub is_finalist: bool,
    pub verdict: Verdict,
    /// Why the verdict is not `ok`.
    pub reason: Option<String>,
}

/// Tunes a capture.
pub fn run(setup: &Setup, plan: &Plan) -> Result<Report> {
    let budget = Budget { started: Instant::now(), total: plan.budget };
    let file = file::map(&setup.capture)?;
    let capture = Capture::parse(&file).with_context(|| setup.capture.display().to_string())?;
    let manifest = &capture.manifest;
    Candidates::check(&capture, plan)?;
    ensure!(
        manifest.memories.iter().any(|memory| memory.changed),
        "cannot check candidates. {CHANGED_NOTHING}"
    );

    let mut runner = Runner::open(setup, false)?;
    let (device, original) = (runner.device.clone(), Launch::captured(manifest));
    let kernel = runner.build(&original.build);
    let kernel = kernel.map_err(|why| {
        anyhow::anyhow!("{} cannot run on {}: {why}", manifest.kernel, device.name)
    })?;
    let candidates = Candidates::new(&capture, plan, &device, &kernel);
    let space = candidates.space()?;
    // A mistake in a size must not wait for the first candidate to show.
    candidates.launch(&candidates.start(), None)?;
    let jobs = plan.jobs.unwrap_or_else(|| {
        let compilations = if device.is_cpu { space.untried() } else { candidates.builds() };
        let bytes = manifest.memories.iter().map(|memory| memory.bytes).sum();
        pool::default_size(compilations, bytes, device.memory_bytes)
    });

    let mut tuner = Tuner::new(runner, original, budget)?;
    let untried = tuner.search(&candidates, space, jobs)?;
    let (winner, speedup) = tuner.decide();

    let mut notes = notes_on_capture(&capture, &device);
    let largest = space::largest_safe_group(manifest, &kernel);
    if plan.locals.is_empty() && kernel.required_local.is_some() && plan.macros.is_empty() {
        notes.push(
            "The kernel demands its local size, so only --define and --options can change it."
                .into(),
        );
    } else if plan.locals.is_empty()
        && kernel.required_local.is_none()
        && largest < kernel.largest_group
    {
        notes.push(format!(
            "Groups of over {} work-items were left out, as they might overrun the kernel's local memory. --local tries any size.",
            count(largest)
        ));
    }
    for argument in &tuner.unordered {
        notes.push(format!("The kernel fills argument {argument} in a varying order, so any order of the same values passed."));
    }
    let (original, best, all) =
        (tuner.describe(0), tuner.describe(winner), tuner.standings(winner));
    let (kernel, device) = (manifest.kernel.clone(), device.name);
    Ok(Report { kernel, device, original, best, speedup, candidates: all, untried, notes })
}
