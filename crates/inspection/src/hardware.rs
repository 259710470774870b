//! What a GPU's counters say about one launch.

use crate::Location;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// The counters of one launch, and what follows from them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Hardware {
    /// Counters by our names, such as `dram_read_bytes`, and those of `--counters` by NVIDIA's.
    /// One that the device could not give is left out.
    pub counters: BTreeMap<String, f64>,
    /// How many warps ran at once.
    pub occupancy: Option<Occupancy>,
    /// What keeps the kernel from running faster.
    pub limited_by: Option<Limit>,
    /// The figures behind `limited_by`, as a sentence.
    pub limit_reason: Option<String>,
    /// Where the kernel lies under the device's peaks.
    pub roofline: Option<Roofline>,
    /// What to change, with the most costly first.
    pub findings: Vec<Finding>,
}

/// The warps on a multiprocessor, as fractions of the most that it can hold.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Occupancy {
    /// The mean over the launch, if it was counted.
    pub achieved: Option<f64>,
    /// The most that this kernel, with this local size, can reach.
    pub possible: f64,
    /// What keeps `possible` under 1.
    pub limited_by: Option<Resource>,
    /// The registers of a work-item.
    pub registers: u32,
    /// The local memory of a work-group.
    pub local_bytes: u64,
    /// The private memory of a work-item that did not fit in registers: spills and indexed arrays.
    pub spill_bytes: u64,
}

/// What limits how many work-groups fit on a multiprocessor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Resource {
    /// The registers of the work-items.
    Registers,
    /// The local memory of the groups.
    LocalMemory,
    /// The local size: too many small groups, or large ones that leave a remainder.
    LocalSize,
    /// The launch has too few groups to fill the device.
    GlobalSize,
}

/// The limit that a kernel is at.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Limit {
    /// The bandwidth of the device's memory.
    Memory,
    /// The bandwidth of the L2 cache.
    L2Cache,
    /// The L1 cache, which also holds local memory and serves images.
    L1Cache,
    /// The arithmetic units, or the rate at which instructions are issued.
    Compute,
    /// No unit is near its peak, and warps wait.
    Latency,
    /// The launch is too small or too short to fill the device.
    Size,
}

/// A kernel's floating-point rate against its traffic to the device's memory.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Roofline {
    /// Whether the operations are of double precision. Otherwise they are of single.
    pub is_double: bool,
    /// The operations of one launch. A fused multiply-add is two. It is 0 for an integer kernel.
    pub flops: f64,
    /// The bytes that one launch read from and wrote to the device's memory.
    pub bytes: f64,
    /// How long that launch took.
    pub duration_ns: f64,
    /// The device's peak at that precision.
    pub peak_flops_per_second: f64,
    /// The peak of its memory.
    pub peak_bytes_per_second: f64,
}

/// Something that slows the kernel, and how to mend it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    /// Its kind.
    pub kind: FindingKind,
    /// The line at fault, unless a resource is.
    #[serde(flatten)]
    pub location: Option<Location>,
    /// What was measured, as a sentence that does not repeat the location.
    pub message: String,
    /// What to change, as a sentence.
    pub fix: String,
}

/// The kinds of finding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FindingKind {
    /// Neighbouring work-items touch global memory far apart.
    ScatteredAccess,
    /// Work-items of a warp meet in one bank of local memory.
    BankConflicts,
    /// Work-items of a warp take different branches.
    Divergence,
    /// Private values live in memory instead of registers.
    Spills,
    /// Too few warps run at once to hide their waits.
    LowOccupancy,
    /// Floats are converted to doubles and back.
    DoublePrecision,
}
