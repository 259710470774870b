//! Counters for a launch that can be repeated, from a sampler that sees only the whole device.

use crate::backend::{Interruption, Kind, Sampler};
use crate::{Backend, Preset, Problem};
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

const INTERVAL: Duration = Duration::from_millis(1);
const ENOUGH_TIME: Duration = Duration::from_millis(200);

/// What one launch adds to the counts of both presets, and to those that are named.
///
/// `step(true)` restores the inputs, launches and waits. `step(false)` leaves the launch out, and
/// what the device counts for that is subtracted. The length of the kernel does not matter, as the
/// samples of all the launches are summed.
pub fn count_repeated(
    backend: &dyn Backend,
    names: &[String],
    step: &mut dyn FnMut(bool) -> Result<(), Problem>,
) -> Result<BTreeMap<String, f64>, Problem> {
    let mut metrics: Vec<_> =
        Preset::ALL.into_iter().flat_map(|it| backend.preset_metrics(it)).collect();
    // A preset's means over multiprocessors say nothing of one launch among idle stretches.
    metrics.retain(|metric| metric.name.ends_with(".sum"));
    for name in names {
        let metric = backend.resolve(name).and_then(Result::ok).filter(|it| it.kind == Kind::Count);
        metrics.push(metric.ok_or_else(|| format!("{name} cannot be counted in this way"))?);
    }
    let mut counts = BTreeMap::new();
    while !metrics.is_empty() {
        let fitting = (2..=metrics.len()).take_while(|&n| backend.fits(&metrics[..n])).last();
        let pass: Vec<_> = metrics.drain(..fitting.unwrap_or(1)).collect();
        let mut sampler = backend.start(&pass, INTERVAL)?;
        let (started, mut launches) = (Instant::now(), 0);
        let with = sum(&mut *sampler, &mut || {
            launches += 1;
            step(true).map(|()| started.elapsed() < ENOUGH_TIME)
        })?;
        let mut left = launches;
        let without = sum(&mut *sampler, &mut || {
            left -= 1;
            step(false).map(|()| left > 0)
        })?;
        for (metric, (with, without)) in pass.into_iter().zip(with.into_iter().zip(without)) {
            counts.insert(metric.name, ((with - without) / f64::from(launches)).max(0.0).round());
        }
    }
    Ok(counts)
}

/// The sum of each metric while `step` is repeated until it gives false.
fn sum(
    sampler: &mut dyn Sampler,
    step: &mut dyn FnMut() -> Result<bool, Problem>,
) -> Result<Vec<f64>, Problem> {
    let (mut samples, mut last_read) = (Vec::new(), Instant::now());
    // The sampler's first sample is discarded, and its last one must have ended.
    let settle = || std::thread::sleep(INTERVAL * 5);
    settle();
    loop {
        let goes_on = step()?;
        if !goes_on {
            settle();
        }
        if !goes_on || last_read.elapsed() > sampler.period() {
            sampler.read(&mut samples).map_err(|interruption| match interruption {
                Interruption::Overflow => "a launch outlasts the device's buffer of samples".into(),
                Interruption::Failed(problem) => problem,
            })?;
            last_read = Instant::now();
        }
        if !goes_on {
            let width = samples.first().map_or(0, |sample| sample.amounts.len());
            return Ok((0..width).map(|n| samples.iter().map(|it| it.amounts[n]).sum()).collect());
        }
    }
}
