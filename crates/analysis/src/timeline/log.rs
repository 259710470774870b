//! What is kept of one process until all of it has been read.

use super::split::Bandwidth;
use super::store::Series;
use crate::grow;
use clprof_format::read::{Class, Command};
use clprof_format::schema::Direction;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// A call, stored at its start.
#[derive(Clone, Serialize, Deserialize)]
pub struct HostCall {
    pub function: u32,
    pub duration_ns: u64,
    pub builds: bool,
}

/// Something that bears on the devices.
#[derive(Clone, Serialize, Deserialize)]
pub enum Step {
    /// A command with times, stored at its start.
    Ran(Ran),
    /// A kernel or transfer without times, stored at the start of its call.
    Untimed {
        id: u64,
        queue: u32,
    },
    /// A barrier or wait without times, whose wait list holds for the commands after it.
    Gate {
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
    },
    UserEventSet {
        id: u64,
    },
    Recording {
        on: bool,
    },
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Ran {
    pub id: u64,
    pub queue: u32,
    pub name: u32,
    pub work: Work,
    pub duration_ns: u64,
    /// From queued to started.
    pub wait_ns: u64,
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
    /// With how long before it started its call began, and how long that took.
    SmallBlockingTransfer {
        call: Option<(u64, u64)>,
        to_host: bool,
    },
    Marker,
    Barrier,
}

impl Work {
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
    pub out_of_order: bool,
    /// Whether it got any command.
    pub used: bool,
}

#[derive(Clone, Default)]
pub struct ProcessLog {
    pub pid: u32,
    pub start_ns: u64,
    pub end_ns: u64,
    /// Whether every call was to be recorded.
    pub has_calls: bool,
    /// From when on commands may be missing, and why.
    pub missing: Option<(u64, &'static str)>,
    /// Up to when `--max-size` removed events.
    pub trimmed_until: Option<u64>,
    /// Whether some launches or transfers are missing or were not timed, all through the run.
    pub incomplete: bool,
    pub ended: bool,
    pub last_command_ns: u64,
    pub highest_id: u64,
    pub highest_user_event: u64,
    pub devices: BTreeMap<u64, DeviceLog>,
    pub queues: Vec<QueueLog>,
    queue_places: FxHashMap<u64, u32>,
    pub calls: Series<HostCall>,
    pub steps: Series<Step>,
}

impl ProcessLog {
    /// The place in `queues` of the queue with this id.
    pub fn queue(&mut self, id: u64) -> u32 {
        *self.queue_places.entry(id).or_insert_with(|| {
            self.queues.push(QueueLog::default());
            self.queues.len() as u32 - 1
        })
    }

    pub fn missing_from(&mut self, time: u64, because: &'static str) {
        if self.missing.is_none_or(|(known, _)| time < known) {
            self.missing = Some((time, because));
        }
    }
}
