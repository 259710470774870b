//! The steps of a search: trying the original, screening the candidates, and deciding.

use super::Candidate;
use super::candidates::Candidates;
use super::pool::{self, Prepared};
use super::space::Space;
use crate::describe;
use crate::runner::{Failure, Runner};
use crate::statistics::{Change, FEWEST_PAIRS, Speedup};
use crate::trial::{Launch, Trial, Verdict};
use anyhow::{Result, bail};
use clprof_text::duration;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use std::collections::HashSet;
use std::time::{Duration, Instant};

/// The fewest rounds in which trials take turns.
const FEWEST_ROUNDS: usize = FEWEST_PAIRS + 2;

/// The time that tuning may take.
pub struct Budget {
    pub started: Instant,
    pub total: Duration,
}

impl Budget {
    fn left(&self) -> Duration {
        self.total.saturating_sub(self.started.elapsed())
    }
}

/// The state of a search.
pub struct Tuner {
    /// The first runs the original and the finalists. Any others help with the search.
    runners: Vec<Runner>,
    budget: Budget,
    /// How long the original takes for its part in a race, restoring and checking included.
    race_time: Duration,
    /// The arguments whose values the original itself leaves in a varying order.
    pub unordered: Vec<usize>,
    /// The original comes first.
    trials: Vec<Trial>,
    /// The trials that were timed in turns, from the winner of that race on.
    finalists: Vec<usize>,
    /// It counts to 100, shows only on a terminal, and clears itself when dropped.
    bar: ProgressBar,
}

impl Tuner {
    /// Runs the original, which must give the captured outputs if they are to judge candidates.
    pub fn new(mut runner: Runner, original: Launch, budget: Budget) -> Result<Self> {
        const SHORTEST_LIMIT: Duration = Duration::from_secs(10);
        let style = ProgressStyle::with_template("Tuning [{bar:40}] {percent}%  {msg}")?;
        let bar = ProgressBar::new(100)
            .with_style(style.progress_chars("=> "))
            .with_finish(ProgressFinish::AndClear);
        bar.set_message("running the original");
        let mut original = Trial::new(original);
        let started = Instant::now();
        original.check(&mut runner);
        // A candidate that takes far longer than this is of no use, even if it would end.
        runner.suggest_timeout(SHORTEST_LIMIT.max(started.elapsed() * 10));
        let started = Instant::now();
        (0..3).for_each(|_| original.time(&mut runner, true));
        let race_time = started.elapsed() / 3 * (FEWEST_ROUNDS as u32 + 1);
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
                describe::difference(difference)
            );
        }
        Ok(Self {
            runners: vec![runner],
            budget,
            race_time,
            unordered,
            trials: vec![original],
            finalists: Vec::new(),
            bar,
        })
    }

    /// The median of a trial whose outputs are right.
    fn median(&self, trial: &Trial) -> Option<u64> {
        trial.times().median_ns.filter(|_| trial.verdict(&self.unordered) == Verdict::Ok)
    }

    /// Tries candidates until none is left or the time is up. Gives the number that are left.
    pub fn search(
        &mut self,
        candidates: &Candidates,
        mut space: Space,
        jobs: usize,
    ) -> Result<u64> {
        pool::grow(&mut self.runners, jobs);
        let (mut best_choices, mut best_ns) = (candidates.start(), u64::MAX);
        let mut seen = HashSet::from([self.trials[0].launch.clone()]);
        let mut failed_builds = HashSet::new();
        let original_ns = self.median(&self.trials[0]).unwrap_or(u64::MAX);
        // At least one finalist and the original must still get their race.
        let reserved = self.budget.total.mul_f64(0.15).max(2 * self.race_time);
        let total = space.untried();
        while space.untried() > 0 && (self.trials.len() == 1 || self.budget.left() > reserved) {
            let spent = self.budget.started.elapsed().div_duration_f64(self.budget.total);
            let covered = 1.0 - space.untried() as f64 / total as f64;
            self.bar.set_position((spent.max(covered * 0.9) * 100.0) as u64);
            let best = duration(best_ns.min(original_ns));
            self.bar.set_message(format!("{} tried, best {best}", self.trials.len()));
            let next = || {
                let mut nearest = std::iter::from_fn(|| space.next(&best_choices));
                nearest.find(|choices| !failed_builds.contains(&candidates.build(choices)))
            };
            for prepared in pool::prepare(&mut self.runners, candidates, next)? {
                let Prepared { choices, mut trial, runner, is_built } = prepared;
                let is_new = match is_built {
                    true => seen.insert(trial.launch.clone()),
                    false => failed_builds.insert(trial.launch.build.clone()),
                };
                if is_new {
                    self.screen(&mut trial, runner, best_ns.min(original_ns));
                    if let Some(median) = self.median(&trial).filter(|&median| median < best_ns) {
                        (best_choices, best_ns) = (choices, median);
                    }
                    self.trials.push(trial);
                }
            }
        }
        self.runners.truncate(1);
        Ok(space.untried() as u64)
    }

    /// Checks a candidate's outputs, and times it for only as long as it could still be the best.
    fn screen(&mut self, trial: &mut Trial, runner: usize, best_ns: u64) {
        const LAUNCHES: usize = 5;
        const HOPELESS: f64 = 1.5;
        let runner = &mut self.runners[runner];
        if trial.checked == 0 {
            trial.check(runner);
        }
        let is_hopeless = |trial: &Trial| {
            trial.times().min_ns.is_some_and(|ns| ns as f64 > HOPELESS * best_ns as f64)
        };
        while trial.verdict(&self.unordered) == Verdict::Ok
            && trial.durations.len() < LAUNCHES
            && !is_hopeless(trial)
        {
            trial.time(runner, false);
        }
        // On a CPU device, a kernel that writes out of bounds writes into the worker itself.
        if trial.verdict(&self.unordered) == Verdict::Wrong && runner.device.is_cpu {
            runner.restart();
        }
    }

    /// Finds the trial to recommend, which is the original unless another beats it beyond noise.
    pub fn decide(&mut self) -> (usize, Option<Speedup>) {
        const MOST_FINALISTS: usize = 6;
        self.bar.set_message("timing the fastest again");
        let ranked = self.ranked(1..self.trials.len());
        // The last race takes two shares of the time that is left.
        let affordable = self.budget.left().div_duration_f64(self.race_time) - 2.0;
        let count = (affordable as usize).clamp(1, MOST_FINALISTS).min(ranked.len());
        let (finalists, others) = ranked.split_at(count);
        if finalists.len() > 1 {
            self.race(finalists);
        }
        self.finalists = self.ranked(finalists.iter().copied());
        for finalist in [&self.finalists, others].concat() {
            self.race(&[0, finalist]);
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
    fn race(&mut self, trials: &[usize]) {
        const CHECKED_ROUNDS: usize = 3;
        const MOST_ROUNDS: usize = 100;
        for &trial in trials {
            self.trials[trial].durations.clear();
            self.trials[trial].check(&mut self.runners[0]);
        }
        let (started, time) =
            (Instant::now(), (self.budget.total / 20).min(Duration::from_secs(1)));
        for round in
            (0..MOST_ROUNDS).take_while(|&round| round < FEWEST_ROUNDS || started.elapsed() < time)
        {
            for turn in 0..trials.len() {
                self.trials[trials[(turn + round) % trials.len()]]
                    .time(&mut self.runners[0], round < CHECKED_ROUNDS);
            }
        }
    }

    /// Every trial, from the best on. Times from different stages of the search do not compare, as
    /// the device's speed may have changed between them, so those that got further come first.
    pub fn standings(&self, winner: usize) -> Vec<Candidate> {
        let place = |&index: &usize| {
            let median = self.median(&self.trials[index]);
            let among_finalists = self.finalists.iter().position(|&it| it == index);
            (
                index != winner,
                median.is_none(),
                among_finalists.unwrap_or(usize::MAX),
                index != 0,
                median,
            )
        };
        let mut all: Vec<_> = (0..self.trials.len()).collect();
        all.sort_by_key(place);
        all.into_iter().map(|index| self.describe(index)).collect()
    }

    pub fn describe(&self, index: usize) -> Candidate {
        let trial = &self.trials[index];
        let (verdict, Launch { build, shape, local_scale }) =
            (trial.verdict(&self.unordered), &trial.launch);
        let wrong = || {
            trial
                .differences()
                .next()
                .filter(|_| verdict == Verdict::Wrong)
                .map(describe::difference)
        };
        Candidate {
            global: shape.global.clone(),
            local: shape.local.clone(),
            options: build.options.clone(),
            local_memory_scale: *local_scale,
            median_ns: self.median(trial),
            launches: trial.durations.len() as u64,
            is_finalist: self.finalists.contains(&index),
            verdict,
            reason: trial.failure.as_ref().map(Failure::to_string).or_else(wrong),
        }
    }
}
