//! What the timeline analysis finds. The fields are the report's JSON keys.

use super::compilation::Compilation;
use crate::grow;
use crate::stacks::{ByStack, Share};
use clprof_format::schema::Direction;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// Where the time went.
#[derive(Debug, Default, Serialize)]
pub struct Timeline {
    /// Each device of each process that gave it a command.
    pub devices: Vec<DeviceTime>,
    /// The critical path of each process whose commands were all timed and selected.
    pub critical_paths: Vec<CriticalPath>,
    pub compilation: Compilation,
    /// For each sampled kernel whose estimate the timeline contradicts, the time that it may lack.
    #[serde(skip)]
    pub overruns_ns: BTreeMap<String, u64>,
    /// How each process enqueued and waited for its commands. The advice is based on this.
    #[serde(skip)]
    pub paces: Vec<Pace>,
    #[serde(skip)]
    pub idle_samples: Vec<IdleSamples>,
}

/// The host samples of one stack that fell into the time in which the host kept all devices idle.
#[derive(Debug)]
pub struct IdleSamples {
    pub process: usize,
    pub stack: Option<u64>,
    pub idle_ns: u64,
    pub asleep_ns: u64,
}

/// One device as one process saw it. Kernels, transfers, idle, untimed and unrecorded add up to the
/// wall time.
#[derive(Debug, Default, Serialize)]
pub struct DeviceTime {
    /// The process's index in the report's `processes`.
    pub process: usize,
    /// The process's id.
    pub pid: u32,
    /// The device's id in the process.
    pub device: u64,
    /// The device's name.
    pub name: String,
    /// The time from the process's first call to its end, or the selected part of that.
    pub wall_ns: u64,
    /// The time in which at least one kernel ran.
    pub kernels_ns: u64,
    /// The time in which at least one transfer ran, and no kernel.
    pub transfers_ns: u64,
    /// The time in which nothing ran.
    pub idle_ns: u64,
    /// The time in which a command without times may have run.
    pub untimed_ns: u64,
    /// The time in which commands may have run that are not in the trace, or not selected.
    pub unrecorded_ns: u64,
    /// Why some time is unrecorded.
    pub unrecorded_because: Option<&'static str>,
    /// The part of `kernels_ns` in which a transfer ran too.
    pub overlap_ns: u64,
    /// The idle time by cause, largest first.
    pub idle: Vec<Idle>,
    /// The idle time of [`Cause::InCall`] by function, largest first.
    pub idle_in_calls: Vec<Named>,
    /// The longest stretches of idle time, longest first.
    pub longest_gaps: Vec<Gap>,
    /// How long launches took to start when they had nothing to wait for, not even the compiler.
    pub launch_latency: Option<Latency>,
    /// The timed transfers of each direction.
    pub bandwidth: Vec<Bandwidth>,
    /// The uuid of the device's track in the trace.
    #[serde(skip)]
    pub track: u64,
    /// As many stretches of idle time as the query asks for, the longest first.
    #[serde(skip)]
    pub stretches: Vec<IdleStretch>,
    /// Whether there were more than those.
    #[serde(skip)]
    pub has_more_stretches: bool,
}

/// Idle time with one cause. Stretches are ordered by their duration.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct IdleStretch {
    pub duration_ns: u64,
    /// When it began, in the trace's time.
    pub start_ns: u64,
    pub cause: Cause,
}

/// Why a device was idle.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// Nothing was queued, and a thread was building a program.
    Building,
    /// The driver was compiling outside a build: for the next launch, or to give a program's binaries.
    Compiling,
    /// Nothing was queued, and a thread was in another call.
    InCall,
    /// Nothing was queued, and no thread was in a call.
    Elsewhere,
    /// Nothing was queued, and the trace lacks the calls that would say more.
    HostUnknown,
    /// The next command waited for one on another queue.
    OtherQueue,
    /// The next command waited for a user event.
    UserEvent,
    /// The next command was queued and free to run, and the driver had not started it.
    Latency,
}

impl Cause {
    /// Every cause, in order.
    pub const ALL: [Self; 8] = [
        Self::Building,
        Self::Compiling,
        Self::InCall,
        Self::Elsewhere,
        Self::HostUnknown,
        Self::OtherQueue,
        Self::UserEvent,
        Self::Latency,
    ];

    /// The cause in words.
    pub fn describe(self) -> &'static str {
        match self {
            Self::Building => "host building programs",
            Self::Compiling => "driver compiling kernels",
            Self::InCall => "host in OpenCL calls",
            Self::Elsewhere => "host busy elsewhere",
            Self::HostUnknown => "host, in no recorded call",
            Self::OtherQueue => "waiting for another queue",
            Self::UserEvent => "waiting for a user event",
            Self::Latency => "launch latency",
        }
    }
}

/// The idle time of one cause.
#[derive(Debug, Serialize)]
pub struct Idle {
    pub cause: Cause,
    pub total_ns: u64,
}

/// The idle time in which a thread was in one function.
#[derive(Debug, Serialize)]
pub struct Named {
    pub name: String,
    pub total_ns: u64,
}

/// The idle time between two commands.
#[derive(Debug, Serialize)]
pub struct Gap {
    /// How long after the start of the wall time it began.
    pub after_ns: u64,
    /// How long it was.
    pub duration_ns: u64,
    /// The cause of most of it.
    pub cause: Cause,
    /// The command that ended it.
    pub before: Option<String>,
}

/// How long launches took to start.
#[derive(Debug, Serialize)]
pub struct Latency {
    /// How many launches found the device idle.
    pub count: u64,
    /// The median.
    pub p50_ns: u64,
    /// The 99th percentile.
    pub p99_ns: u64,
    /// The longest.
    pub max_ns: u64,
}

/// The transfers of one direction.
#[derive(Clone, Debug, Serialize)]
pub struct Bandwidth {
    pub direction: Direction,
    /// How many there were.
    pub count: u64,
    /// Their size together.
    pub bytes: u64,
    /// Their duration together.
    pub total_ns: u64,
    /// Their size divided by their duration.
    pub bytes_per_second: Option<f64>,
}

/// The chain of commands, each waiting for the one before, that took the most device time. No
/// number of queues or devices makes the run shorter than this.
#[derive(Debug, Serialize)]
pub struct CriticalPath {
    /// The process's index in the report's `processes`.
    pub process: usize,
    /// The process's id.
    pub pid: u32,
    /// The device time of the chain.
    pub total_ns: u64,
    /// The device time of all the process's commands.
    pub all_commands_ns: u64,
    /// Its kernels and transfers by name, in the order in which they first appear.
    pub steps: Vec<PathStep>,
}

/// The commands of one name on a critical path.
#[derive(Debug, Serialize)]
pub struct PathStep {
    /// The kernel or command type.
    pub name: String,
    /// How many there are.
    pub count: u64,
    /// Their duration together.
    pub total_ns: u64,
}

/// The patterns in which one process enqueued and waited for its commands, and what they cost.
#[derive(Debug, Default)]
pub struct Pace {
    /// The time from the process's first call to its end.
    pub wall_ns: u64,
    /// The time from the first command to the last on its busiest device, without compilation and pauses.
    pub working_ns: u64,
    /// Whether kernels mostly shared their device with other kernels.
    pub concurrent: bool,
    /// Small transfers that their calls waited for.
    pub small_transfers: Pattern,
    /// Small blocking reads of what a kernel had just computed, with the idle time that followed them.
    /// They are not among `small_transfers`, as they cannot be gathered into one.
    pub read_backs: Pattern,
    /// Launches that followed a wait for one launch alone.
    pub lone_waits: Pattern,
    /// Short launches in a row, and the time between them.
    pub short_launches: Pattern,
    /// The device time of those short launches.
    pub short_launches_ns: u64,
}

/// Something that a program does again and again, at a cost each time.
#[derive(Clone, Debug, Default)]
pub struct Pattern {
    /// How often the program did it.
    pub count: u64,
    /// The time that this lost.
    pub cost_ns: u64,
    /// Whether part of that is a guess, because the trace does not show what else ran.
    pub guessed: bool,
    pub by_stack: ByStack,
}

impl Pattern {
    /// What a round trip between host and device is taken to cost, where it cannot be measured.
    const GUESS_NS: u64 = 10_000;

    #[inline]
    pub(super) fn add(&mut self, stack: Option<u32>, count: u64, cost_ns: Option<u64>) {
        grow(&mut self.count, count);
        let guess = || Self::GUESS_NS.saturating_mul(count);
        let total_ns = cost_ns.unwrap_or_else(guess);
        grow(&mut self.cost_ns, total_ns);
        self.by_stack.add(stack.map(u64::from), Share { count, total_ns, bytes: 0 });
        self.guessed |= cost_ns.is_none();
    }
}
