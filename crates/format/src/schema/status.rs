//! What a running process is in the middle of.

use super::facts::facts;
use super::{Category, Fact};
use serde::{Deserialize, Serialize};

facts! {
    /// What a process was doing at this time. Calls and commands are written when they end, so only this
    /// shows those that have not. The last one counts, and none once the process has an `End`.
    Status = Meta "status" {
        /// How soon the next one is due if the process runs on. A trace that `clprof top` saved gets
        /// no further one, and leaves this out.
        next_within_ns: Option<u64>,
        /// The threads that are in a call, the longest first. Under `clprof top` the others follow,
        /// the latest first. At most 64 are listed.
        threads: Vec<ThreadStatus>,
        /// The commands that have not been seen to end. At most 64 groups are listed, and the oldest
        /// group of each queue comes before all others.
        in_flight: Vec<InFlight>,
    }

    /// One thread in a `Status`.
    ThreadStatus {
        /// Its id.
        thread: u64,
        /// Its name at its first call.
        name: String,
        /// The function that it is in, if any.
        call: Option<String>,
        /// How long it has been in that call, or else how long ago its last call ended.
        duration_ns: u64,
        /// Whether the call may have begun before the recording did, and so have lasted longer.
        earlier: bool,
        /// With `--stacks`, the call's [`StackLocations`](super::StackLocations).
        stack: Option<u64>,
    }

    /// The commands of one name and queue in a `Status`.
    InFlight {
        /// The kernel or command type.
        name: String,
        /// Their device.
        device: u64,
        /// Their queue.
        queue: u64,
        /// How many there are.
        count: u64,
        /// How long ago the oldest was enqueued.
        pending_ns: u64,
        /// The part of that time since the queue's last command ended.
        at_front_ns: u64,
        /// The unset user events that hold the oldest back.
        user_events: Vec<u64>,
    }
}
