//! What `/proc` says about other processes.

use crate::segment::SegmentId;
use std::fs;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

/// The fields of `/proc/PID/stat` that a launcher needs.
#[derive(Clone, Debug)]
pub struct Stat {
    /// The process id.
    pub pid: u32,
    /// The main thread's name, which `exec` sets to the first 15 bytes of the file's name.
    pub name: String,
    /// The parent's process id.
    pub parent: u32,
    /// The process group.
    pub group: u32,
    /// When the process began, in clock ticks since boot.
    pub start_ticks: u64,
    /// Whether the main thread has begun to exit.
    pub is_exiting: bool,
    /// How the process ended, while it waits to be reaped.
    pub exit_status: Option<ExitStatus>,
}

impl Stat {
    /// Reads the entry of the process that has this pid now.
    pub fn of(pid: u32) -> Option<Self> {
        const PF_EXITING: u64 = 4;
        let text = read(pid, "stat")?;
        let (name, rest) = text.split_once('(')?.1.rsplit_once(')')?;
        let fields: Vec<_> = rest.split_whitespace().collect();
        // The fields are numbered as in proc(5), where the name is the second.
        let number = |field: usize| fields.get(field - 3)?.parse::<u64>().ok();
        let has_ended = fields.first() == Some(&"Z") && number(20)? <= 1;
        Some(Self {
            pid,
            name: name.into(),
            parent: number(4)? as u32,
            group: number(5)? as u32,
            start_ticks: number(22)?,
            is_exiting: number(9)? & PF_EXITING != 0,
            exit_status: number(52).filter(|_| has_ended).map(|raw| ExitStatus::from_raw(raw as _)),
        })
    }

    /// The same text that [`instance`](crate::process::instance) returns inside that process.
    pub fn instance(&self) -> String {
        format!("{}@{};", self.pid, self.start_ticks)
    }
}

/// How many threads of the whole machine are running or waiting for a core, the caller included.
pub fn runnable_threads() -> Option<usize> {
    let load = crate::line_of("/proc/loadavg");
    load.split(' ').nth(3)?.split_once('/')?.0.parse().ok()
}

/// The effective user of a process.
pub fn user(pid: u32) -> Option<u32> {
    status_values(pid, "Uid:")?.get(1)?.parse().ok()
}

/// The signals that are pending for a process, with bit `N - 1` set for signal `N`.
pub fn pending_signals(pid: u32) -> Option<u64> {
    u64::from_str_radix(status_values(pid, "ShdPnd:")?.first()?, 16).ok()
}

/// Whether a process has mapped a file whose path contains `name`.
pub fn has_mapped(pid: u32, name: &str) -> bool {
    read(pid, "maps").is_some_and(|maps| maps.contains(name))
}

/// The System V segments that a process has mapped.
pub fn segments(pid: u32) -> io::Result<Vec<SegmentId>> {
    // A main thread that has left by `pthread_exit` shows no mappings, but the other threads do.
    for thread in fs::read_dir(format!("/proc/{pid}/task"))? {
        let maps = fs::read(thread?.path().join("maps"))?;
        if !maps.is_empty() {
            // The kernel gives a segment's id as its inode number.
            let id = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
                [_, _, _, _, inode, name, ..] if name.contains("SYSV") => inode.parse().ok(),
                _ => None,
            };
            return Ok(String::from_utf8_lossy(&maps)
                .lines()
                .filter_map(id)
                .map(SegmentId)
                .collect());
        }
    }
    Ok(Vec::new())
}

/// Whether a process is known to have other System V segments than this one, as in a container.
pub fn has_other_segments(pid: u32) -> bool {
    let namespace = |process: &str| fs::read_link(format!("/proc/{process}/ns/ipc")).ok();
    namespace("self").zip(namespace(&pid.to_string())).is_some_and(|(own, other)| own != other)
}

/// The program and the arguments of a process.
pub fn command_line(pid: u32) -> Vec<String> {
    read(pid, "cmdline").unwrap_or_default().split_terminator('\0').map(String::from).collect()
}

/// A variable of the environment that a process was started with.
pub fn variable(pid: u32, name: &str) -> Option<String> {
    let environment = read(pid, "environ")?;
    let mut entries = environment.split('\0');
    entries.find_map(|entry| entry.strip_prefix(name)?.strip_prefix('=')).map(String::from)
}

/// The children of a process, their children, and so on.
pub fn descendants(pid: u32) -> Vec<u32> {
    let mut others: Vec<_> = pids().filter_map(Stat::of).filter(|it| it.pid != pid).collect();
    let (mut found, mut next) = (vec![pid], 0);
    while let Some(&parent) = found.get(next) {
        found.extend(others.extract_if(.., |stat| stat.parent == parent).map(|stat| stat.pid));
        next += 1;
    }
    found.split_off(1)
}

fn pids() -> impl Iterator<Item = u32> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok())
}

/// The processes whose pid inside their own nested pid namespace is `inner_pid`.
pub fn with_inner_pid(inner_pid: u32) -> impl Iterator<Item = u32> {
    pids().filter(move |&pid| {
        let pids = status_values(pid, "NSpid:").unwrap_or_default();
        matches!(&pids[..], [_, .., innermost] if innermost.parse() == Ok(inner_pid))
    })
}

/// The words on the line of `/proc/PID/status` that begins with `label`.
fn status_values(pid: u32, label: &str) -> Option<Vec<String>> {
    let status = read(pid, "status")?;
    let values = status.lines().find_map(|line| line.strip_prefix(label))?;
    Some(values.split_whitespace().map(String::from).collect())
}

fn read(pid: u32, file: &str) -> Option<String> {
    Some(String::from_utf8_lossy(&fs::read(format!("/proc/{pid}/{file}")).ok()?).into())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::child::{Children, Unreaped, find_ended};
    use crate::pidfd::Pidfd;

    #[test]
    fn a_process_has_one_instance_from_inside_and_outside() {
        let stat = Stat::of(std::process::id()).unwrap();
        assert_eq!(stat.instance(), crate::process::instance());
        assert!(!stat.is_exiting && stat.exit_status.is_none());
    }

    #[test]
    fn an_ended_child_shows_its_status_until_it_is_reaped() {
        let child = std::process::Command::new("sh").args(["-c", "exit 7"]).spawn().unwrap();
        let child = Unreaped::new(child);
        let handle = Pidfd::open(child.pid());
        while matches!(find_ended(), Children::Running) {
            std::thread::yield_now();
        }
        let stat = Stat::of(child.pid()).unwrap();
        assert_eq!((&*stat.name, stat.exit_status.unwrap().code()), ("sh", Some(7)));
        assert_eq!(child.reap().unwrap().code(), Some(7));
        assert_eq!(handle.and_then(|handle| handle.listed_pid()), None);
    }
}
