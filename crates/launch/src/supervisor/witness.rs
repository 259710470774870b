//! Distinguishes a signal that was sent to `clprof` alone from one that was sent to its process
//! group.
//!
//! Linux does not say which it was. So an idle process, the witness, stays in the group with the
//! same signals blocked. A signal that is pending in the witness too was sent to the whole group.
//! The witness is a `cat`, because `pkill clprof` would also reach a copy of `clprof`, and because
//! it exits by itself when `clprof` dies and its input closes.

use clprof_os::procfs;
use std::process::{Child, Command, Stdio};

/// The idle process. It inherits its signal mask, so the thread that starts it must have the
/// signals blocked.
pub struct Witness {
    process: Child,
    /// The signals that earlier witnesses received and that [`take`](Self::take) has not returned
    /// yet.
    unclaimed: u64,
}

impl Witness {
    /// Returns `None` if no process can be started, or `/proc` does not show it.
    pub fn start() -> Option<Self> {
        let mut command = Command::new("cat");
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).current_dir("/");
        let witness = Self { process: command.spawn().ok()?, unclaimed: 0 };
        procfs::pending_signals(witness.pid()).map(|_| witness)
    }

    pub fn pid(&self) -> u32 {
        self.process.id()
    }

    /// Whether the group got `signal` since this was last asked about it.
    pub fn take(&mut self, signal: i32) -> bool {
        self.collect();
        let bit = 1 << (signal - 1);
        let has_seen = self.unclaimed & bit != 0;
        self.unclaimed &= !bit;
        has_seen
    }

    /// Forgets signals that never reached `clprof`, such as one sent to all of its children.
    pub fn forget(&mut self) {
        self.collect();
        self.unclaimed = 0;
    }

    /// Moves the witness's pending signals to `unclaimed`. They cannot be cleared from outside, so
    /// the witness is then replaced by a new one.
    fn collect(&mut self) {
        let pending = procfs::pending_signals(self.pid()).unwrap_or(0);
        let unclaimed = self.unclaimed | pending;
        if pending != 0
            && let Some(fresh) = Self::start()
        {
            *self = fresh;
        }
        self.unclaimed = unclaimed;
    }
}

impl Drop for Witness {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}
