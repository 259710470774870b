//! Prepares candidates in several workers at once. Compiling takes most of a search's time, and
//! needs no quiet device. Timing does, so it happens between these rounds, in one worker at a time.

use super::candidates::Candidates;
use crate::Build;
use crate::runner::Runner;
use crate::trial::Trial;
use anyhow::Result;
use std::thread;

/// A worker's driver takes about this much of the device's memory for itself.
const DRIVER_BYTES: u64 = 1 << 30;
/// With more, a round would try too much that the results of the last one speak against.
const MOST_WORKERS: usize = 8;
/// Starting a worker costs about as much as this many compilations.
const COMPILATIONS_PER_WORKER: usize = 3;

/// How many workers to use unless the user says. Each has its own copy of the capture's memory.
pub fn default_size(compilations: usize, capture_bytes: u64, device_bytes: u64) -> usize {
    let cores = thread::available_parallelism().map_or(1, usize::from);
    // A worker may keep a spare of each memory, and half of the device is left to others.
    let fitting = device_bytes / 2 / capture_bytes.saturating_mul(2).saturating_add(DRIVER_BYTES);
    cores.min(fitting as usize).min(compilations / COMPILATIONS_PER_WORKER).clamp(1, MOST_WORKERS)
}

/// Adds workers until there are `size`. One that does not start is left out, as a device may allow
/// only one process.
pub fn grow(runners: &mut Vec<Runner>, size: usize) {
    let started = in_parallel(runners.len()..size, |_| runners[0].another());
    runners.extend(started.into_iter().flatten());
}

/// A candidate that has been built, or has failed to build.
pub struct Prepared {
    pub choices: Vec<usize>,
    pub trial: Trial,
    /// The index of the worker that has its kernel.
    pub runner: usize,
    pub is_built: bool,
}

struct Job {
    choices: Vec<usize>,
    build: Build,
}

/// Takes candidates from `next` until every worker has one, and prepares them.
pub fn prepare(
    runners: &mut [Runner],
    candidates: &Candidates,
    mut next: impl FnMut() -> Option<Vec<usize>>,
) -> Result<Vec<Prepared>> {
    // A CPU driver compiles again for each local size, in the first launch.
    let compiles_at_launch = runners[0].device.is_cpu;
    let mut jobs: Vec<Vec<Job>> = runners.iter().map(|_| Vec::new()).collect();
    for _ in 0..4 * runners.len() {
        let Some(idle) = jobs.iter().position(Vec::is_empty) else { break };
        let Some(choices) = next() else { break };
        let build = candidates.build(&choices);
        let has_build = |&index: &usize| match jobs[index].as_slice() {
            [_, ..] if compiles_at_launch => false,
            given => runners[index].has(&build) || given.iter().any(|job| job.build == build),
        };
        let index = (0..runners.len()).find(has_build).unwrap_or(idle);
        jobs[index].push(Job { choices, build });
    }
    let work = |(index, (runner, jobs)): (usize, (&mut Runner, Vec<Job>))| -> Result<Vec<_>> {
        let mut prepared = Vec::new();
        for Job { choices, build } in jobs {
            let kernel = runner.build(&build);
            let Some(launch) = candidates.launch(&choices, kernel.as_ref().ok())? else { continue };
            let (mut trial, is_built) = (Trial::new(launch), kernel.is_ok());
            trial.failure = kernel.err();
            if compiles_at_launch {
                trial.check(runner);
            }
            prepared.push(Prepared { choices, trial, runner: index, is_built });
        }
        Ok(prepared)
    };
    let all = in_parallel(runners.iter_mut().zip(jobs).enumerate(), work);
    Ok(all.into_iter().collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
}

fn in_parallel<T: Send, R: Send>(
    items: impl Iterator<Item = T>,
    work: impl Fn(T) -> R + Sync,
) -> Vec<R> {
    thread::scope(|scope| {
        let threads: Vec<_> = items.map(|item| scope.spawn(|| work(item))).collect();
        let results = threads.into_iter().map(thread::ScopedJoinHandle::join);
        results.map(|it| it.unwrap_or_else(|panic| std::panic::resume_unwind(panic))).collect()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_small_search_or_a_large_capture_gets_one_worker() {
        assert_eq!(default_size(5, 1 << 20, 80 << 30), 1);
        assert_eq!(default_size(1000, 2 << 30, 16 << 30), 1);
        assert_eq!(default_size(1000, u64::MAX, 0), 1);
    }
}
