//! One form of a launch, and what its runs have shown.

use crate::Build;
use crate::compare::{Difference, Finding};
use crate::runner::{Failure, Runner};
use crate::statistics::Times;
use clprof_capture::{Manifest, Shape, Value};
use serde::Serialize;

/// Local memory of no more than this holds one value, whatever the group's size. A null buffer is
/// set with the same size, and NVIDIA reports a few bytes for a kernel that has none.
pub const SCALAR_LOCAL_BYTES: u64 = 8;

/// One way to build and launch the kernel.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Launch {
    pub build: Build,
    pub shape: Shape,
    /// Local memory arguments are this many times as large as in the capture.
    pub local_scale: u64,
}

impl Launch {
    pub fn captured(manifest: &Manifest) -> Self {
        Self::new(manifest, Build::default(), manifest.shape.clone())
    }

    /// Programs size local memory for their group, so it grows as the group does.
    pub fn new(manifest: &Manifest, build: Build, shape: Shape) -> Self {
        let local_scale = match (&manifest.shape.local, &shape.local) {
            (Some(old), Some(new)) if local_argument_bytes(manifest) > 0 => {
                items(new).div_ceil(items(old))
            }
            _ => 1,
        };
        Self { build, shape, local_scale }
    }
}

/// The work-items in a group or a range of this size.
pub fn items(size: &[u64]) -> u64 {
    size.iter().fold(1, |items, &size| items.saturating_mul(size))
}

/// The bytes of the local memory arguments that hold more than one value.
pub fn local_argument_bytes(manifest: &Manifest) -> u64 {
    let sizes = manifest.arguments.iter().map(|argument| match argument.value {
        Value::Local { bytes } if bytes > SCALAR_LOCAL_BYTES => bytes,
        _ => 0,
    });
    sizes.fold(0, u64::saturating_add)
}

/// What became of a form of the launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// Its outputs are the captured ones.
    Ok,
    /// They are not.
    Wrong,
    /// It was refused, or it crashed.
    Failed,
    /// It did not end in time.
    Timeout,
}

#[derive(Clone, Debug)]
pub struct Trial {
    pub launch: Launch,
    pub durations: Vec<u64>,
    /// How many runs had their outputs checked.
    pub checked: u64,
    pub failure: Option<Failure>,
    /// What the first checked run found.
    first: Vec<Finding>,
    /// The worst that any run found for each argument.
    differences: Vec<Difference>,
}

impl Trial {
    pub fn new(launch: Launch) -> Self {
        Self {
            launch,
            durations: Vec::new(),
            checked: 0,
            failure: None,
            first: Vec::new(),
            differences: Vec::new(),
        }
    }

    /// Runs once and keeps the time. It does nothing after a failure.
    pub fn time(&mut self, runner: &mut Runner, check: bool) {
        let duration = self.run(runner, check);
        self.durations.extend(duration);
    }

    /// Runs once and checks the outputs, without keeping the time. A first run is often slower than
    /// the rest, as drivers compile and move memory then.
    pub fn check(&mut self, runner: &mut Runner) -> Option<u64> {
        self.run(runner, true)
    }

    fn run(&mut self, runner: &mut Runner, check: bool) -> Option<u64> {
        if self.failure.is_some() {
            return None;
        }
        let run = runner.run(&self.launch, check).map_err(|why| self.failure = Some(why)).ok()?;
        if let Some(findings) = run.findings {
            self.add(findings);
        }
        Some(run.duration_ns)
    }

    /// Takes in what one checked run found.
    pub fn add(&mut self, findings: Vec<Finding>) {
        if self.checked == 0 {
            self.first = findings.clone();
        }
        self.checked += 1;
        for Finding { difference, .. } in &findings {
            match self.differences.iter_mut().find(|it| it.argument == difference.argument) {
                Some(known) => {
                    let only_reorders = |it: &Difference| it.reordered || it.count == 0;
                    let (varies, reordered) =
                        (known.varies, only_reorders(known) && only_reorders(difference));
                    if difference.count > known.count {
                        *known = difference.clone();
                    }
                    (known.varies, known.reordered) = (varies, reordered && known.count > 0);
                }
                None => self.differences.push(difference.clone()),
            }
        }
        for known in &mut self.differences {
            let hashes = |findings: &[Finding]| -> Vec<u64> {
                findings
                    .iter()
                    .filter(|it| it.difference.argument == known.argument)
                    .map(|it| it.hash)
                    .collect()
            };
            known.varies |= hashes(&self.first) != hashes(&findings);
        }
        self.differences.sort_by_key(|difference| difference.argument);
    }

    /// The arguments that differ by more than the tolerance.
    pub fn differences(&self) -> impl Iterator<Item = &Difference> {
        self.differences.iter().filter(|difference| difference.count > 0)
    }

    /// The arguments that differ, but by less.
    pub fn tolerated(&self) -> impl Iterator<Item = &Difference> {
        self.differences.iter().filter(|difference| difference.count == 0)
    }

    /// An argument in which this launch's outputs are not those of `reference`, though the
    /// reference gives the same there in every run.
    pub fn disagreement(&self, reference: &Self) -> Option<Difference> {
        let wrong = |trial: &Self, argument| -> Option<(Vec<u64>, bool)> {
            let difference = trial.differences().find(|it| it.argument == argument)?;
            let first = trial.first.iter().filter(|it| it.difference.argument == argument);
            Some((first.map(|it| it.hash).collect(), difference.varies))
        };
        let disagrees = |it: &&Difference| {
            let expected = wrong(reference, it.argument);
            !matches!(expected, Some((_, true))) && wrong(self, it.argument) != expected
        };
        self.differences().chain(reference.differences()).find(disagrees).cloned()
    }

    /// Whether its outputs have differed from one run to another.
    pub fn varies(&self) -> bool {
        self.differences.iter().any(|difference| difference.varies)
    }

    /// Runs a launch with wrong outputs a few more times, to see whether it differs from itself.
    pub fn look_for_variation(&mut self, runner: &mut Runner) {
        const ENOUGH_CHECKS: u64 = 6;
        while self.verdict(&[]) == Verdict::Wrong && !self.varies() && self.checked < ENOUGH_CHECKS
        {
            self.check(runner);
        }
    }

    /// The arguments in `unordered` may hold their values in any order.
    pub fn verdict(&self, unordered: &[usize]) -> Verdict {
        let is_excused = |it: &Difference| it.reordered && unordered.contains(&it.argument);
        match self.failure {
            Some(Failure::TimedOut(_)) => Verdict::Timeout,
            Some(_) => Verdict::Failed,
            None if self.differences().all(is_excused) => Verdict::Ok,
            None => Verdict::Wrong,
        }
    }

    pub fn times(&self) -> Times {
        Times::of(&self.durations)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compare::{self, Parameter};
    use clprof_capture::{Argument, Element};

    /// A trial whose runs left these bytes, where the capture has 1, 2, 3.
    fn after(runs: &[[u8; 3]]) -> Trial {
        let value = Value::Pointer { memory: 0, offset: 0 };
        let argument = Argument { name: None, r#type: None, read_only: false, value };
        let parameters = [Parameter { argument, element: Some(Element::Uchar) }];
        let mut trial = Trial::new(Launch::captured(&Manifest::default()));
        runs.iter()
            .for_each(|found| trial.add(compare::memory(0, &[1, 2, 3], found, &parameters, None)));
        trial
    }

    #[test]
    fn a_kernel_that_differs_from_itself_is_told_from_one_that_is_steadily_wrong() {
        assert!(!after(&[[1, 2, 4], [1, 2, 4]]).varies());
        assert!(after(&[[1, 2, 4], [1, 2, 5]]).varies());
        assert!(after(&[[1, 2, 3], [1, 2, 5]]).varies());
        assert!(after(&[[1, 2, 5], [1, 2, 3]]).varies());
    }

    #[test]
    fn two_launches_agree_where_they_are_wrong_alike_or_the_reference_varies() {
        let disagree = |runs, reference| after(runs).disagreement(&after(reference)).is_some();
        assert!(!disagree(&[[1, 2, 3]], &[[1, 2, 3]]));
        assert!(!disagree(&[[1, 2, 4]], &[[1, 2, 4]]));
        assert!(!disagree(&[[1, 2, 6]], &[[1, 2, 4], [1, 2, 5]]));
        assert!(disagree(&[[1, 2, 4]], &[[1, 2, 3]]));
        assert!(disagree(&[[1, 2, 3]], &[[1, 2, 4]]));
        assert!(disagree(&[[1, 2, 4], [1, 2, 5]], &[[1, 2, 4]]));
    }

    #[test]
    fn one_wrong_run_makes_a_trial_wrong() {
        assert_eq!(after(&[[1, 2, 3], [1, 2, 3]]).verdict(&[]), Verdict::Ok);
        assert_eq!(after(&[[1, 2, 3], [0, 2, 3], [1, 2, 3]]).verdict(&[]), Verdict::Wrong);
    }

    #[test]
    fn only_another_order_is_excused_and_only_where_allowed() {
        let shuffled = after(&[[2, 1, 3], [1, 2, 3], [3, 1, 2]]);
        assert_eq!([shuffled.verdict(&[0]), shuffled.verdict(&[1])], [Verdict::Ok, Verdict::Wrong]);
        assert_eq!(after(&[[3, 1, 2], [1, 2, 2]]).verdict(&[0]), Verdict::Wrong);
    }
}
