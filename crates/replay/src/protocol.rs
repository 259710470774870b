//! What the runner and its worker say to each other: one line of JSON each way, over a socket that
//! is the worker's standard input. Standard output cannot serve, because kernels print there.

use crate::compare::Finding;
use crate::{Build, Checking};
use clprof_capture::Shape;
use serde::{Deserialize, Serialize};
use std::ffi::OsString;

/// No launch begins once a CPU has been sampled for this long.
pub const SAMPLING_TIME_LIMIT: std::time::Duration = std::time::Duration::from_secs(20);

/// A request. The answer is a `Result` of the type named here and a [`Fault`].
#[derive(Debug, Serialize, Deserialize)]
pub enum Request {
    /// Chooses a device, by default the capture's, and makes the memory. Gives [`DeviceFacts`].
    Open { device: Option<usize>, checking: Checking },
    /// Builds the kernel and keeps it in a slot. Gives [`KernelFacts`].
    Build { slot: usize, build: Build },
    /// Restores the inputs and launches the kernel of a slot. Gives `()` once the kernel has ended,
    /// and then [`Run`].
    Run { slot: Slot, check: bool },
    /// Launches the kernel of a slot on a CPU until it has enough samples, or for about
    /// [`SAMPLING_TIME_LIMIT`]. Gives a [`Profile`](clprof_inspection::Profile).
    Sample { slot: Slot },
    /// Completes the names of NVIDIA's counters. Gives a `Result` of them and the user's mistake.
    Resolve { slot: Slot, names: Vec<String> },
    /// Measures a kernel that runs through CUDA. Gives a `Measurement`, and the [`Finding`]s of the
    /// last launch that it took.
    Measure { slot: Slot, part: Part, duration_ns: u64 },
    /// Counts over repeated launches through OpenCL. Gives each counter's value for one launch.
    Count { slot: Slot, names: Vec<String>, cupti: Option<OsString> },
    /// Ends the worker in the ordinary way. There is no answer.
    Exit,
}

/// A kernel that the worker has built, and how to launch it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Slot {
    pub index: usize,
    pub shape: Shape,
    /// Local memory arguments are this many times as large as in the capture.
    pub local_scale: u64,
}

/// A part of a measurement through CUDA.
#[derive(Debug, Serialize, Deserialize)]
pub enum Part {
    /// The device, the kernel's code and what it takes up. This launches nothing.
    Code,
    Samples,
    /// The usual metrics and these.
    Metrics {
        others: Vec<String>,
    },
    Tallies,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Fault {
    /// The driver refused something, and can go on.
    Refused(String),
    /// A launch failed on the device, which may leave its context unusable.
    Broken(String),
}

impl From<anyhow::Error> for Fault {
    fn from(error: anyhow::Error) -> Self {
        Self::Refused(format!("{error:#}"))
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct DeviceFacts {
    /// Its number among all devices of all platforms.
    pub index: usize,
    pub name: String,
    pub is_cpu: bool,
    /// Whether it belongs to NVIDIA's platform.
    pub is_nvidia: bool,
    /// The size of its global memory.
    pub memory_bytes: u64,
    /// The number of the device that has the capture's name, if this machine has one.
    pub captured_index: Option<usize>,
    /// The largest local size in each dimension.
    pub largest_local: Vec<u64>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct KernelFacts {
    /// The most work-items in a group.
    pub largest_group: u64,
    /// The number of work-items that a group should be a multiple of.
    pub preferred_multiple: u64,
    /// The size that `reqd_work_group_size` demands.
    pub required_local: Option<Vec<u64>>,
    /// The local memory that the kernel declares itself.
    pub local_bytes: u64,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Run {
    pub duration_ns: u64,
    /// How the outputs differ from the capture, if they were checked.
    pub findings: Option<Vec<Finding>>,
}
