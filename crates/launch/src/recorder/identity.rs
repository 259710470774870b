//! Finds the process that has joined a run.
//!
//! The pid that a process reports cannot be trusted: the process may live in a pid namespace of its
//! own, or may have ended and left its pid to another. A pid is therefore accepted only if its
//! process has mapped the spool's lock file, which no other process does.

use clprof_format::schema::Process;
use clprof_os::pidfd::Pidfd;
use clprof_os::procfs::{self, Stat};
use clprof_spool::Admitted;
use std::process::ExitStatus;

/// A recorded process, as `clprof` sees it from its own pid namespace.
pub struct Identity {
    /// The process's pid and start time, which no other process shares.
    pub instance: String,
    /// The main thread's name when the process joined. If the name changes, the process has called
    /// `exec`.
    pub name: String,
    pid: u32,
    /// The process's pidfd, or `None` if it had ended before it was admitted or Linux has no
    /// pidfds.
    handle: Option<Pidfd>,
}

impl Identity {
    /// Looks for the process that made `admitted` and described itself as `process`.
    pub fn of(process: &Process, admitted: &Admitted) -> Self {
        let in_namespace = || {
            let is_alive = admitted.consumer.producer_is_alive();
            let mut pids = is_alive.then(|| procfs::with_inner_pid(process.pid))?;
            pids.find_map(|pid| Self::verified(pid, &admitted.lock_file))
        };
        Self::verified(process.pid, &admitted.lock_file)
            .or_else(in_namespace)
            .unwrap_or_else(|| Self::reported(process))
    }

    /// The process of this entry, which must have been read while the process was on standby.
    pub fn on_standby(stat: &Stat) -> Self {
        let is_same = || Stat::of(stat.pid).is_some_and(|now| now.instance() == stat.instance());
        let handle = Pidfd::open(stat.pid).filter(|_| is_same());
        Self { instance: stat.instance(), name: stat.name.clone(), pid: stat.pid, handle }
    }

    fn verified(pid: u32, lock_file: &str) -> Option<Self> {
        let handle = Pidfd::open(pid)?;
        let stat = Stat::of(handle.listed_pid()?)?;
        // The pid is checked again afterwards, in case it was reused while `/proc` was being read.
        (procfs::has_mapped(stat.pid, lock_file) && handle.listed_pid().is_some()).then(|| Self {
            instance: stat.instance(),
            name: stat.name,
            pid: stat.pid,
            handle: Some(handle),
        })
    }

    fn reported(process: &Process) -> Self {
        const LONGEST_THREAD_NAME: usize = 15;
        let name = &process.name.as_bytes()[..process.name.len().min(LONGEST_THREAD_NAME)];
        let (instance, name) = (process.instance.clone(), String::from_utf8_lossy(name).into());
        Self { instance, name, pid: process.pid, handle: None }
    }

    /// The process's entry in `/proc`, until it is reaped.
    pub fn stat(&self) -> Option<Stat> {
        Stat::of(self.pid).filter(|stat| stat.instance() == self.instance)
    }

    /// How the process ended, if it has been reaped and Linux is new enough to report that.
    pub fn exit_status(&self) -> Option<ExitStatus> {
        self.handle.as_ref()?.exit_status()
    }

    /// The process's pidfd. It is the only safe way to signal a process that is not a child of
    /// `clprof`, because its pid may be reused at any time.
    pub fn handle(&self) -> Option<&Pidfd> {
        self.handle.as_ref()
    }
}
