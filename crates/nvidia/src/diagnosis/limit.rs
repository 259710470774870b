//! The limit that a kernel is at.

use super::counters::{self, DURATION};
use crate::Measurement;
use crate::profile::Kernel;
use crate::sass::Kind;
use clprof_inspection::{Limit, Occupancy, Resource, Roofline, Stall};
use clprof_text::{count, counted, duration};
use std::collections::BTreeMap;

/// A unit that is this busy limits the kernel. Few kernels get any unit over 90%.
pub const BUSY: f64 = 0.6;
/// Starting and ending a launch take about 2 µs, which is much of one that is shorter than this.
const SHORT_NS: f64 = 6000.0;
const UNITS: [(&str, Limit); 4] = [
    ("memory_utilisation", Limit::Memory),
    ("l2_utilisation", Limit::L2Cache),
    ("l1_utilisation", Limit::L1Cache),
    ("compute_utilisation", Limit::Compute),
];

/// The limit and its reason, if every unit was counted.
pub fn of(
    measured: &Measurement,
    kernel: &Kernel,
    occupancy: &Occupancy,
) -> Option<(Limit, String)> {
    let loads =
        UNITS.iter().map(|&(name, limit)| Some((counters::value(&measured.metrics, name)?, limit)));
    let loads = loads.collect::<Option<Vec<_>>>()?;
    let ((load, unit), limit) = loads.into_iter().max_by(|a, b| a.0.0.total_cmp(&b.0.0))?;
    let busiest = format!("{unit} runs at {:.0}% of its peak", load * 100.0);
    let ns = *measured.metrics.get(DURATION)?;
    let (groups, multiprocessors) =
        (measured.resources.groups, measured.gpu.multiprocessors.into());
    let is_small = groups < multiprocessors || occupancy.possible < 0.5;
    Some(if load >= BUSY {
        (limit, format!("No unit is busier: {busiest}."))
    } else if occupancy.limited_by == Some(Resource::GlobalSize) && is_small {
        let (groups, multiprocessors) = (counted(groups, "work-group"), count(multiprocessors));
        (
            Limit::Size,
            format!("It has {groups} for {multiprocessors} multiprocessors, and {busiest}."),
        )
    } else if ns < SHORT_NS {
        let time = duration(ns as u64);
        (Limit::Size, format!("It takes {time}, much of which is starting and ending."))
    } else {
        let stall = longest_stall(kernel).map(|(stall, share)| {
            format!(" {:.0}% of the samples are: {}.", share * 100.0, stall.words())
        });
        (
            Limit::Latency,
            format!("No unit is near its peak; at most, {busiest}.{}", stall.unwrap_or_default()),
        )
    })
}

/// The stall with the most samples, and its share of all.
fn longest_stall(kernel: &Kernel) -> Option<(Stall, f64)> {
    let mut sums = BTreeMap::<Stall, u64>::new();
    for (&stall, samples) in kernel.profile.instructions.iter().flat_map(|it| &it.stalls) {
        *sums.entry(stall).or_default() += samples;
    }
    sums.retain(|stall, _| !matches!(stall, Stall::Selected | Stall::NotSelected));
    let (stall, samples) = sums.into_iter().max_by_key(|&(_, samples)| samples)?;
    Some((stall, samples as f64 / kernel.profile.samples() as f64))
}

/// The kernel at the precision that takes it longer.
pub fn roofline(
    Measurement { gpu, metrics, tallies, .. }: &Measurement,
    kernel: &Kernel,
) -> Option<Roofline> {
    tallies.first()?;
    let flops = |kind| {
        let all = kernel.code.instructions.iter().zip(&kernel.enabled_items);
        all.filter(|it| it.0.kind() == kind)
            .map(|(it, items)| (it.flops() * items) as f64)
            .sum::<f64>()
    };
    let lanes = if gpu.architecture <= 80 { 64.0 } else { 128.0 };
    let single_peak = 2.0 * lanes * f64::from(gpu.multiprocessors) * gpu.clock_hz;
    let slowdown = f64::from(gpu.double_slowdown.max(1));
    let is_double = flops(Kind::Double) * slowdown > flops(Kind::Single);
    let bytes = |name| counters::value(metrics, name).map(|(bytes, _)| bytes);
    Some(Roofline {
        is_double,
        flops: flops(if is_double { Kind::Double } else { Kind::Single }),
        bytes: bytes("dram_read_bytes")? + bytes("dram_write_bytes")?,
        duration_ns: *metrics.get(DURATION)?,
        peak_flops_per_second: single_peak / if is_double { slowdown } else { 1.0 },
        peak_bytes_per_second: gpu.memory_bytes_per_second,
    })
}
