//! Everything that is measured of one launch through CUDA.

use clprof_inspection::{Counts, Stall};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// One launch. A part that could not be measured is empty.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Measurement {
    /// The kernel's name.
    pub kernel: String,
    /// The PTX from OpenCL's compiler.
    pub ptx: String,
    /// The machine code that CUDA made of it.
    #[serde(with = "hex")]
    pub cubin: Vec<u8>,
    /// The device.
    pub gpu: Gpu,
    /// What the launch takes up of it.
    pub resources: Resources,
    /// Where its warps were found.
    pub samples: Samples,
    /// What each instruction did.
    pub tallies: Vec<Tally>,
    /// The hardware's counters, by NVIDIA's names.
    pub metrics: BTreeMap<String, f64>,
}

/// The sizes of a GPU. Those of a multiprocessor are the most that it holds at once.
#[allow(missing_docs)]
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Gpu {
    /// Its compute capability as one number, such as 90.
    pub architecture: u32,
    pub multiprocessors: u32,
    pub warps_per_multiprocessor: u32,
    pub groups_per_multiprocessor: u32,
    pub registers_per_multiprocessor: u32,
    pub local_bytes_per_multiprocessor: u32,
    /// The local memory that the driver keeps for itself in each group.
    pub reserved_local_bytes: u32,
    pub clock_hz: f64,
    pub memory_bytes_per_second: f64,
    /// How many times faster single precision is than double.
    pub double_slowdown: u32,
}

/// The shape of a launch, and what its kernel needs.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Resources {
    /// The work-groups of the launch.
    pub groups: u64,
    /// The work-items of a group.
    pub group_items: u32,
    /// The groups that fit on a multiprocessor, as the driver reckons.
    pub resident_groups: u32,
    /// The registers of a work-item.
    pub registers: u32,
    /// The local memory of a group.
    pub local_bytes: u64,
    /// The private memory of a work-item that is not in registers.
    pub spill_bytes: u64,
}

/// What the PC sampler gave.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Samples {
    /// The samples that it kept.
    pub kept: Vec<Sample>,
    /// The number that it lost.
    pub dropped: u64,
}

/// The samples of one instruction in one state.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sample {
    /// The instruction's function.
    pub function: String,
    /// Its offset there.
    pub offset: u64,
    /// The state.
    pub stall: Stall,
    /// How many samples.
    pub count: u64,
}

/// The exact counts of one instruction.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Tally {
    /// The instruction's function.
    pub function: String,
    /// Its offset there.
    pub offset: u64,
    /// The counts.
    pub counts: Counts,
    /// The active work-items whose predicate let the instruction take effect.
    pub enabled_items: u64,
}
