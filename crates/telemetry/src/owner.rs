//! Finds the traced process among the users of a device.
//!
//! Inside a container, some drivers list the container's pids and others the host's. The host's pid
//! of a process cannot be learnt from inside.

use crate::User;
use clprof_format::schema::Process;
use clprof_os::procfs::{self, Stat};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

/// The inode that Linux gives to the first pid namespace.
const HOST_NAMESPACE: u64 = 0xEFFF_FFFC;

/// The traced process, as the sampler's process sees it.
pub struct Owner {
    pid: u32,
    /// Whether the sampler runs in a pid namespace other than the host's.
    is_contained: bool,
}

/// What a list of users says about the traced process.
#[derive(Debug, PartialEq, Eq)]
pub enum Share {
    /// It holds this much of the device's memory.
    Bytes(u64),
    /// It has no context on the device, or the driver gives no size.
    Unlisted,
    /// It is one of several users whose pids are those of another namespace.
    Ambiguous,
}

impl Owner {
    pub fn of(process: &Process) -> Self {
        // The process states its pid in its own namespace, which may lie inside ours.
        let is_it = |pid: &u32| {
            let instance = |stat: Stat| Stat { pid: process.pid, ..stat }.instance();
            Stat::of(*pid).map(instance).as_ref() == Some(&process.instance)
        };
        let outer = || procfs::with_inner_pid(process.pid).find(is_it);
        let namespace = std::fs::metadata("/proc/self/ns/pid");
        Self {
            pid: Some(process.pid).filter(is_it).or_else(outer).unwrap_or(process.pid),
            is_contained: !namespace.is_ok_and(|file| file.ino() == HOST_NAMESPACE),
        }
    }

    /// The memory of the traced process. `is_first` is set until its memory has been found, or found to
    /// be ambiguous: it has just made a queue then, so it is certain to be among the users.
    pub fn share(&mut self, users: &[User], is_first: bool) -> Share {
        self.share_given(users, is_first, |pid| Path::new(&format!("/proc/{pid}")).exists())
    }

    fn share_given(
        &mut self,
        users: &[User],
        is_first: bool,
        exists: impl Fn(u32) -> bool,
    ) -> Share {
        let is_listed = users.iter().any(|user| user.pid == self.pid);
        let are_foreign = || !is_listed || !users.iter().all(|user| exists(user.pid));
        if is_first && self.is_contained && !users.is_empty() && are_foreign() {
            match users {
                [only] if exists(self.pid) => (self.pid, self.is_contained) = (only.pid, false),
                [_] => return Share::Unlisted,
                _ => return Share::Ambiguous,
            }
        }
        let own = users.iter().find(|user| user.pid == self.pid);
        own.and_then(|user| user.resident_bytes).map_or(Share::Unlisted, Share::Bytes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn users(pids: &[u32]) -> Vec<User> {
        pids.iter().map(|&pid| User { pid, resident_bytes: Some(pid.into()) }).collect()
    }

    /// What a process with the pid 7 finds first, where the pids below 10 exist.
    fn first_share(is_contained: bool, pids: &[u32]) -> Share {
        Owner { pid: 7, is_contained }.share_given(&users(pids), true, |pid| pid < 10)
    }

    #[test]
    fn on_the_host_only_the_pid_counts() {
        assert_eq!(first_share(false, &[500, 7]), Share::Bytes(7));
        assert_eq!(first_share(false, &[500]), Share::Unlisted);
    }

    #[test]
    fn in_a_container_the_hosts_pids_are_not_taken_for_ours() {
        assert_eq!(first_share(true, &[3, 7]), Share::Bytes(7));
        assert_eq!(first_share(true, &[500, 600]), Share::Ambiguous);
        assert_eq!(first_share(true, &[500, 7]), Share::Ambiguous);
        assert_eq!(first_share(true, &[]), Share::Unlisted);
    }

    #[test]
    fn a_sole_user_is_followed_when_others_come_and_it_leaves() {
        let mut owner = Owner { pid: 7, is_contained: true };
        let mut share = |pids, is_first| owner.share_given(&users(pids), is_first, |pid| pid < 10);
        assert_eq!(share(&[500], true), Share::Bytes(500));
        assert_eq!(share(&[600, 500], false), Share::Bytes(500));
        assert_eq!(share(&[600], false), Share::Unlisted);
    }
}
