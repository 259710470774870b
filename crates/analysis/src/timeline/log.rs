//! What is kept of one process until all of it has been read.

use super::compilation::CompilationLog;
use super::samples::Sample;
use super::sampling::Groups;
use super::series::Series;
use super::split::{Bandwidth, Cause};
use crate::grow;
use clprof_format::read::{Class, Command};
use clprof_format::schema::Direction;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// A call, stored at its start.
#[derive(Clone, Serialize, Deserialize)]
pub struct HostCall {
    /// The id of the function's name.
    pub function: u32,
    pub duration_ns: u64,
    /// The cause of idle time while a thread is in it.
    pub cause: Cause,
}

/// Something that affects what the devices do. A queue is given by its index in [`ProcessLog::queues`].
#[derive(Clone, Serialize, Deserialize)]
pub enum Step {
    /// A command with times, stored at its start.
    Ran(Ran),
    /// A kernel or transfer without times, stored at the start of its call.
    Untimed {
        id: u64,
        queue: u32,
        /// The index of a sampled launch's group in [`ProcessLog::groups`].
        group: Option<u32>,
    },
    /// A barrier or wait without times, whose wait list holds for the commands after it.
    Barrier {
        id: u64,
        queue: u32,
        waits: Option<Box<Waits>>,
    },
    /// A command that was still behind a user event when the recording ended.
    Stuck {
        queue: u32,
    },
    /// `clFinish` returned.
    Finished {
        duration_ns: u64,
        queue: Option<u32>,
    },
    UserEventSet {
        id: u64,
    },
    Recording {
        on: bool,
    },
}

/// A command with times.
#[derive(Clone, Serialize, Deserialize)]
pub struct Ran {
    pub id: u64,
    pub queue: u32,
    pub name: u32,
    pub work: Work,
    pub duration_ns: u64,
    /// The time from being queued to starting.
    pub wait_ns: u64,
    pub is_selected: bool,
    /// The stack to blame for its pace: its own, or for a [`Work::KernelAfterWait`] that of the wait.
    pub stack: Option<u32>,
    pub waits: Option<Box<Waits>>,
}

/// What a command did, with what the advice needs to know about its call.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Work {
    Kernel {
        weight: u64,
    },
    /// A kernel whose thread had just waited for the one launch before it.
    KernelAfterWait {
        weight: u64,
        call_ns: u64,
    },
    Transfer,
    /// A small transfer that its call waited for. That call may be missing from the trace.
    SmallBlockingTransfer {
        call: Option<BlockingCall>,
        to_host: bool,
    },
    Marker,
    Barrier,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct BlockingCall {
    /// How long before the start of its command the call began.
    pub lead_ns: u64,
    pub duration_ns: u64,
}

impl Work {
    #[inline]
    pub fn class(self) -> Class {
        match self {
            Self::Kernel { .. } | Self::KernelAfterWait { .. } => Class::Kernel,
            Self::Transfer | Self::SmallBlockingTransfer { .. } => Class::Transfer,
            Self::Marker | Self::Barrier => Class::Sync,
        }
    }
}

/// A wait list.
#[derive(Clone, Serialize, Deserialize)]
pub struct Waits {
    pub commands: Box<[u64]>,
    pub user_events: Box<[u64]>,
}

impl Waits {
    #[inline]
    pub fn of(command: &Command) -> Option<Box<Self>> {
        let (commands, user_events) = (command.waits_for, command.user_events);
        (!commands.is_empty() || !user_events.is_empty()).then(|| {
            let (commands, user_events) = (commands.iter().collect(), user_events.iter().collect());
            Box::new(Self { commands, user_events })
        })
    }
}

#[derive(Clone, Default)]
pub struct DeviceLog {
    pub name: String,
    /// Whether its driver compiles at a launch, and not only in a build.
    pub compiles_late: bool,
    pub bandwidth: BTreeMap<Direction, Bandwidth>,
}

impl DeviceLog {
    pub fn transferred(&mut self, direction: Direction, bytes: u64, duration_ns: u64) {
        let none = Bandwidth { direction, count: 0, bytes: 0, total_ns: 0, bytes_per_second: None };
        let sum = self.bandwidth.entry(direction).or_insert(none);
        sum.count += 1;
        grow(&mut sum.bytes, bytes);
        grow(&mut sum.total_ns, duration_ns);
        let rate = sum.bytes as f64 * 1e9 / sum.total_ns as f64;
        sum.bytes_per_second = rate.is_finite().then_some(rate);
    }
}

#[derive(Clone, Copy, Default)]
pub struct QueueLog {
    pub device: u64,
    pub device_track: u64,
    pub out_of_order: bool,
    /// Whether it got any command.
    pub used: bool,
}

/// From when on commands may be missing from the trace, and why.
#[derive(Clone, Copy)]
pub struct Missing {
    pub from_ns: u64,
    pub because: &'static str,
}

#[derive(Clone, Default)]
pub struct ProcessLog {
    pub pid: u32,
    pub start_ns: u64,
    pub end_ns: u64,
    /// Whether every call was to be recorded.
    pub has_all_calls: bool,
    pub missing: Option<Missing>,
    pub was_paused: bool,
    /// Whether the trace begins at an attach, with earlier commands that may still have been running.
    pub began_busy: bool,
    /// Whether only some launches were to be timed.
    pub is_sampled: bool,
    /// Up to when `--max-size` removed events.
    pub trimmed_until: Option<u64>,
    /// Whether some launches or transfers are missing or were not timed, all through the run.
    pub incomplete: bool,
    pub ended: bool,
    pub last_command_ns: u64,
    /// The times of the marks at the ends of a Python block.
    pub block_ns: [Option<u64>; 2],
    pub has_wait_lists: bool,
    pub highest_id: u64,
    pub highest_user_event: u64,
    pub devices: BTreeMap<u64, DeviceLog>,
    pub queues: Vec<QueueLog>,
    queue_indices: FxHashMap<u64, u32>,
    pub calls: Series<HostCall>,
    pub steps: Series<Step>,
    pub samples: Series<Sample>,
    pub groups: Groups,
    pub compilation: CompilationLog,
}

impl ProcessLog {
    /// The index in `queues` of the queue with this id.
    #[inline]
    pub fn queue(&mut self, id: u64) -> u32 {
        *self.queue_indices.entry(id).or_insert_with(|| {
            self.queues.push(QueueLog::default());
            self.queues.len() as u32 - 1
        })
    }

    pub fn missing_from(&mut self, time: u64, because: &'static str) {
        if self.missing.is_none_or(|known| time < known.from_ns) {
            self.missing = Some(Missing { from_ns: time, because });
        }
    }
}
