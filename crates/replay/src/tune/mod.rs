//! `clprof tune`: searches for a faster form of a launch that gives the same outputs.
//!
//! The search times each candidate a few times. The fastest few are then timed in turns, and the
//! winner once more against the original: the times that chose it would flatter it.

mod candidates;
mod expression;
mod space;

pub use expression::Sizes;

use crate::replay::{CHANGED_NOTHING, notes_on_capture};
use crate::runner::{Failure, Runner};
use crate::statistics::{Change, FEWEST_PAIRS, Speedup};
use crate::trial::{Launch, Trial, Verdict};
use crate::{Setup, file, text};
use anyhow::{Context, Result, bail, ensure};
use candidates::Candidates;
use clprof_capture::Capture;
use clprof_text::{count, duration};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;
use std::collections::{HashMap, HashSet};
use std::str::FromStr;
use std::time::{Duration, Instant};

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
    /// All that were tried, the fastest first.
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
    pub verdict: Verdict,
    /// Why the verdict is not `ok`.
    pub reason: Option<String>,
}

/// The state of a search.
struct Tuner {
    runner: Runner,
    /// The arguments whose values the original itself leaves in a varying order.
    unordered: Vec<usize>,
    /// The original comes first.
    trials: Vec<Trial>,
    /// It counts to 100, shows only on a terminal, and clears itself when dropped.
    bar: ProgressBar,
}

/// Tunes a capture.
pub fn run(setup: &Setup, plan: &Plan) -> Result<Report> {
    let started = Instant::now();
    let file = file::map(&setup.capture)?;
    let capture = Capture::parse(&file).with_context(|| setup.capture.display().to_string())?;
    let manifest = &capture.manifest;
    Candidates::check(&capture, plan)?;
    ensure!(
        manifest.memories.iter().any(|memory| memory.changed),
        "cannot check candidates. {CHANGED_NOTHING}"
    );

    let mut tuner = Tuner::new(Runner::open(setup, false)?, Launch::captured(manifest))?;
    let kernel = tuner.runner.build(&tuner.trials[0].launch.build).map_err(anyhow::Error::msg)?;
    let candidates = Candidates::new(&capture, plan, &tuner.runner.device, &kernel);
    let untried = tuner.search(&candidates, started, plan.budget.mul_f64(0.85))?;
    let (winner, speedup) = tuner.decide(plan.budget.mul_f64(0.05));

    let mut notes = notes_on_capture(&capture, &tuner.runner.device);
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
    let mut all: Vec<_> = tuner.trials.iter().map(|trial| tuner.describe(trial)).collect();
    let (original, best) = (all[0].clone(), all[winner].clone());
    all.sort_by_key(|candidate| candidate.median_ns.unwrap_or(u64::MAX));
    let (kernel, device) = (manifest.kernel.clone(), tuner.runner.device.name.clone());
    Ok(Report { kernel, device, original, best, speedup, candidates: all, untried, notes })
}

impl Tuner {
    /// Runs the original, which must give the captured outputs if they are to judge candidates.
    fn new(mut runner: Runner, original: Launch) -> Result<Self> {
        const SHORTEST_LIMIT: Duration = Duration::from_secs(10);
        let style = ProgressStyle::with_template("Tuning [{bar:40}] {percent}%  {msg}")?;
        let bar = ProgressBar::new(100)
            .with_style(style.progress_chars("=> "))
            .with_finish(ProgressFinish::AndClear);
        bar.set_message("running the original");
        let mut original = Trial::new(original);
        // A failure to build shows in the first check.
        let _ = runner.build(&original.launch.build);
        let started = Instant::now();
        original.check(&mut runner);
        // A candidate that takes far longer than this is of no use, even if it would end.
        runner.timeout = runner.timeout.min(SHORTEST_LIMIT.max(started.elapsed() * 10));
        (0..3).for_each(|_| original.time(&mut runner, true));
        original.look_for_variation(&mut runner);
        if let Some(failure) = &original.failure {
            bail!("the captured launch does not run on {}: {failure}", runner.device.name);
        }
        let unordered: Vec<_> =
            original.differences().filter(|it| it.reordered).map(|it| it.argument).collect();
        if let Some(difference) = original.differences().find(|it| !it.reordered) {
            let from = if difference.varies { "itself" } else { "the capture" };
            bail!(
                "cannot check candidates, as the unchanged kernel differs from {from} on {}: {}. \
                 'clprof replay' shows more; --tolerance and --type may help",
                runner.device.name,
                text::difference(difference)
            );
        }
        Ok(Self { runner, unordered, trials: vec![original], bar })
    }

    /// The median of a trial whose outputs are right.
    fn median(&self, trial: &Trial) -> Option<u64> {
        trial.times().median_ns.filter(|_| trial.verdict(&self.unordered) == Verdict::Ok)
    }

    /// Tries candidates until none is left or the time is up. Gives the number that are left.
    fn search(
        &mut self,
        candidates: &Candidates,
        started: Instant,
        budget: Duration,
    ) -> Result<u64> {
        let mut space = candidates.space()?;
        let (mut best_choices, mut best_ns) = (candidates.start(), u64::MAX);
        // A mistake in a size must not wait for the first build to show.
        candidates.launch(&best_choices, None)?;
        let mut seen = HashSet::from([self.trials[0].launch.clone()]);
        let mut failed_builds = HashMap::new();
        let original_ns = self.median(&self.trials[0]).unwrap_or(u64::MAX);
        let total = space.untried();
        while (self.trials.len() == 1 || started.elapsed() < budget)
            && let Some(choices) = space.next(&best_choices)
        {
            let share = (1.0 - space.untried() as f64 / total as f64)
                .max(started.elapsed().div_duration_f64(budget));
            self.bar.set_position((share * 90.0) as u64);
            self.bar.set_message(format!(
                "{} tried, best {}",
                self.trials.len(),
                duration(best_ns.min(original_ns))
            ));
            let build = candidates.build(&choices);
            if failed_builds.contains_key(&build) {
                continue;
            }
            let kernel = self.runner.build(&build);
            let Some(launch) = candidates.launch(&choices, kernel.as_ref().ok())? else { continue };
            if !seen.insert(launch.clone()) {
                continue;
            }
            let mut trial = Trial::new(launch);
            match kernel {
                Ok(_) => self.screen(&mut trial, best_ns.min(original_ns)),
                Err(failure) => {
                    trial.failure = Some(failed_builds.entry(build).or_insert(failure).clone())
                }
            }
            if let Some(median) = self.median(&trial).filter(|&median| median < best_ns) {
                (best_choices, best_ns) = (choices, median);
            }
            self.trials.push(trial);
        }
        Ok(space.untried() as u64)
    }

    /// Checks a candidate's outputs, and times it for only as long as it could still be the best.
    fn screen(&mut self, trial: &mut Trial, best_ns: u64) {
        const LAUNCHES: usize = 5;
        const HOPELESS: f64 = 1.5;
        trial.check(&mut self.runner);
        let is_hopeless = |trial: &Trial| {
            trial.times().min_ns.is_some_and(|ns| ns as f64 > HOPELESS * best_ns as f64)
        };
        while trial.verdict(&self.unordered) == Verdict::Ok
            && trial.durations.len() < LAUNCHES
            && !is_hopeless(trial)
        {
            trial.time(&mut self.runner, false);
        }
        // On a CPU device, a kernel that writes out of bounds writes into the worker itself.
        if trial.verdict(&self.unordered) == Verdict::Wrong && self.runner.device.is_cpu {
            self.runner.restart();
        }
    }

    /// Finds the trial to recommend, which is the original unless another beats it beyond noise.
    fn decide(&mut self, stage_time: Duration) -> (usize, Option<Speedup>) {
        const FINALISTS: usize = 6;
        self.bar.set_message("timing the fastest again");
        let mut finalists = self.ranked(1..self.trials.len());
        finalists.truncate(FINALISTS);
        self.race(&finalists, stage_time);
        for finalist in self.ranked(finalists) {
            self.race(&[0, finalist], stage_time);
            // A race in the kernel may show only now, and then the next finalist gets its turn.
            if self.median(&self.trials[finalist]).is_some() {
                let speedup =
                    Speedup::between(&self.trials[0].durations, &self.trials[finalist].durations);
                let is_faster = speedup.is_some_and(|speedup| speedup.verdict == Change::Faster);
                return (if is_faster { finalist } else { 0 }, speedup);
            }
        }
        (0, None)
    }

    /// Those of these trials whose outputs are right, the fastest first.
    fn ranked(&self, trials: impl IntoIterator<Item = usize>) -> Vec<usize> {
        let mut timed: Vec<_> = trials
            .into_iter()
            .filter_map(|it| Some((self.median(&self.trials[it])?, it)))
            .collect();
        timed.sort_unstable();
        timed.into_iter().map(|(_, trial)| trial).collect()
    }

    /// Times these trials anew, in turns.
    fn race(&mut self, trials: &[usize], time: Duration) {
        const CHECKED_ROUNDS: usize = 3;
        const MOST_ROUNDS: usize = 100;
        for &trial in trials {
            self.trials[trial].durations.clear();
            self.trials[trial].check(&mut self.runner);
        }
        let (started, time) = (Instant::now(), time.min(Duration::from_secs(1)));
        for round in (0..MOST_ROUNDS)
            .take_while(|&round| round < FEWEST_PAIRS + 2 || started.elapsed() < time)
        {
            for turn in 0..trials.len() {
                self.trials[trials[(turn + round) % trials.len()]]
                    .time(&mut self.runner, round < CHECKED_ROUNDS);
            }
        }
    }

    fn describe(&self, trial: &Trial) -> Candidate {
        let (verdict, Launch { build, shape, local_scale }) =
            (trial.verdict(&self.unordered), &trial.launch);
        let wrong = || {
            trial.differences().next().filter(|_| verdict == Verdict::Wrong).map(text::difference)
        };
        Candidate {
            global: shape.global.clone(),
            local: shape.local.clone(),
            options: build.options.clone(),
            local_memory_scale: *local_scale,
            median_ns: self.median(trial),
            launches: trial.durations.len() as u64,
            verdict,
            reason: trial.failure.as_ref().map(Failure::to_string).or_else(wrong),
        }
    }
}
