//! Tells a signal that was sent to `clprof` alone from one that was sent to its process group.
//!
//! The kernel does not say which it was. So an idle process with the same signals blocked stays in
//! the group, and a signal that is pending there too went to the whole group. That process is a
//! `cat`, because `pkill clprof` would also reach a copy of `clprof`. It ends with its input.

use clprof_os::procfs;
use std::process::{Child, Command, Stdio};

/// The idle process. The thread that starts it must have the signals blocked.
pub struct Witness {
    process: Child,
    /// The signals that earlier idle processes got and nobody has asked about yet.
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

    /// Only a process's own threads can take its pending signals, so a new process replaces it.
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
