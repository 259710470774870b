//! Finds the process that has joined a run.
//!
//! The pid that a process reports cannot be trusted: the process may live in a pid namespace of its
//! own, or have ended and left its pid to another. The proof is its spool's lock file, which that
//! process alone has mapped.

use clprof_format::schema::Process;
use clprof_os::pidfd::Pidfd;
use clprof_os::procfs::{self, Stat};
use clprof_spool::Arrival;
use std::process::ExitStatus;

/// A recorded process, as `clprof` sees it from its own pid namespace.
pub struct Identity {
    /// Its pid and start time, which no other process shares.
    pub instance: String,
    /// Its main thread's name when it joined. Another name later on is the sign of an `exec`.
    pub name: String,
    pid: u32,
    /// None if the process had ended before it was admitted, or if the kernel has no pidfds.
    handle: Option<Pidfd>,
}

impl Identity {
    /// Looks for the process that made `arrival` and described itself as `process`.
    pub fn of(process: &Process, arrival: &Arrival) -> Self {
        let in_namespace = || {
            let is_alive = arrival.consumer.producer_is_alive();
            let mut pids = is_alive.then(|| procfs::with_inner_pid(process.pid))?;
            pids.find_map(|pid| Self::proven(pid, &arrival.lock_file))
        };
        Self::proven(process.pid, &arrival.lock_file)
            .or_else(in_namespace)
            .unwrap_or_else(|| Self::reported(process))
    }

    fn proven(pid: u32, lock_file: &str) -> Option<Self> {
        let handle = Pidfd::open(pid)?;
        let stat = Stat::of(handle.listed_pid()?)?;
        // If the handle's process still has its pid afterwards, both files described that process.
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

    /// How the process ended, if it has been reaped and the kernel tells.
    pub fn exit_status(&self) -> Option<ExitStatus> {
        self.handle.as_ref()?.exit_status()
    }

    /// The only way to signal the process, unless it is a child of `clprof`.
    pub fn handle(&self) -> Option<&Pidfd> {
        self.handle.as_ref()
    }
}
