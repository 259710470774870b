//! What `clprof top` shows at one moment.

use crate::timeline::Idle;
use clprof_format::schema::Direction;

/// The figures of the last few seconds, which are called the window.
#[derive(Debug, Default)]
pub struct Snapshot {
    /// From the first process's first call to the latest status.
    pub elapsed_ns: u64,
    /// The window's length. It is 0 if there are no figures yet.
    pub window_ns: u64,
    /// Whether the window is shorter than was asked for, because of the number of records.
    pub is_shortened: bool,
    /// Whether any process is still being recorded. Without one there are no figures of the present,
    /// such as memory and threads.
    pub is_recording: bool,
    /// The processes that are running, and then those that ended during the window.
    pub processes: Vec<LiveProcess>,
    pub devices: Vec<LiveDevice>,
    /// The heaviest first.
    pub kernels: Vec<LiveKernel>,
    /// The most bytes first.
    pub transfers: Vec<LiveTransfers>,
    pub memory: LiveMemory,
    /// The threads in a call, the longest first, and then those that made calls lately.
    pub threads: Vec<LiveThread>,
    /// The queues whose oldest command has been waited for a while, the longest first.
    pub queues: Vec<LiveQueue>,
    /// The commands of the window that failed or had impossible times. They are in no figure.
    pub failed_commands: u64,
    /// The launches of the window that could not end while the driver compiled, and so seem too long.
    pub held_up_launches: u64,
    /// The records lost since the start.
    pub lost_records: u64,
}

impl Snapshot {
    /// A count of the window, for each second.
    pub fn per_second(&self, count: u64) -> f64 {
        count as f64 * 1e9 / self.window_ns.max(1) as f64
    }
}

#[derive(Debug, Default)]
pub struct LiveProcess {
    pub name: String,
    pub pid: u32,
    pub has_ended: bool,
    pub is_paused: bool,
}

/// One device as one process saw it. All the times but `wall_ns` add up to that.
#[derive(Debug, Default)]
pub struct LiveDevice {
    pub pid: u32,
    pub device: u64,
    pub name: String,
    /// The part of the window in which the process existed.
    pub wall_ns: u64,
    pub kernels_ns: u64,
    /// The time in which a transfer ran, and no kernel.
    pub transfers_ns: u64,
    /// The idle time by cause, largest first.
    pub idle: Vec<Idle>,
    /// The time since a command that has not ended could have started. Only its end will tell when it did.
    pub in_flight_ns: u64,
    /// The time in which a command without times may have run.
    pub untimed_ns: u64,
    /// The time in which commands may have run that were not recorded.
    pub unrecorded_ns: u64,
}

/// The launches of one variant, on all devices.
#[derive(Debug, Default)]
pub struct LiveKernel {
    pub label: String,
    /// The launches that ended in the window. One without times counts when it is enqueued.
    pub launches: u64,
    /// The device time that lies inside the window.
    pub total_ns: u64,
    /// Of the timed launches that ended in the window, with all of their time.
    pub mean_ns: Option<u64>,
    pub max_ns: Option<u64>,
    /// Whether the times are estimates from a sample.
    pub is_estimated: bool,
}

/// The transfers of one direction that ended in the window.
#[derive(Debug, Default)]
pub struct LiveTransfers {
    /// It is `None` for maps, fills and migrations, whose size need not be what they move.
    pub direction: Option<Direction>,
    pub count: u64,
    pub bytes: u64,
    /// The size and the duration of those that were timed.
    pub timed_bytes: u64,
    pub timed_ns: u64,
}

/// The memory that the running processes have allocated.
#[derive(Debug, Default)]
pub struct LiveMemory {
    pub live_bytes: u64,
    /// The peak of a lone process. Those of several need not coincide, and are not added up.
    pub peak_bytes: Option<u64>,
    /// The program's own memory that buffers wrap. It is not in `live_bytes`.
    pub host_pointer_bytes: u64,
    /// `live_bytes` about once a second for the last minute, ending with the present.
    pub history: Vec<MemorySample>,
}

#[derive(Clone, Copy, Debug)]
pub struct MemorySample {
    pub at_ns: u64,
    pub bytes: u64,
}

#[derive(Debug, Default)]
pub struct LiveThread {
    pub pid: u32,
    pub thread: u64,
    pub name: String,
    /// The function that it is in.
    pub call: Option<String>,
    /// How long it has been in that call, or else since its last one.
    pub duration_ns: u64,
    /// Whether it was in the call already when the recording began.
    pub is_at_least: bool,
    /// With `--stacks`, the place in the program that made the call.
    pub site: Option<String>,
    /// The calls that ended in the window, and the time of the window that it spent in calls.
    pub calls: u64,
    pub in_calls_ns: u64,
}

#[derive(Debug, Default)]
pub struct LiveQueue {
    pub pid: u32,
    pub queue: u64,
    /// The name of the oldest command that has not ended, and how long it has been the oldest.
    pub oldest: String,
    pub at_front_ns: u64,
    /// The unset user events that hold it back.
    pub user_events: Vec<u64>,
}
