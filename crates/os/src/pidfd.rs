//! Process file descriptors, for watching processes that are not children of this one.

use libc::c_int;
use rustix::process::{Pid, PidfdFlags, pidfd_open};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

/// A handle of one process. Unlike a pid, it never comes to name another process.
#[derive(Debug)]
pub struct Pidfd(OwnedFd);

impl Pidfd {
    /// Opens the process that has this pid now. Returns `None` before Linux 5.3.
    pub fn open(pid: u32) -> Option<Self> {
        let pid = Pid::from_raw(pid.try_into().ok()?)?;
        pidfd_open(pid, PidfdFlags::empty()).ok().map(Self)
    }

    /// The number under which `/proc` lists the process, until the process is reaped.
    pub fn listed_pid(&self) -> Option<u32> {
        let info = crate::line_of(&format!("/proc/self/fdinfo/{}", self.0.as_raw_fd()));
        let pid = info.lines().find_map(|line| line.strip_prefix("Pid:"))?;
        pid.trim().parse().ok().filter(|&pid| pid > 0)
    }

    /// Sends the process a signal, if it has not ended.
    pub fn signal(&self, signal: c_int) {
        let no_info = std::ptr::null::<libc::siginfo_t>();
        // SAFETY: `self` keeps the descriptor open, and `pidfd_send_signal` accepts a null `info`.
        unsafe {
            libc::syscall(libc::SYS_pidfd_send_signal, self.0.as_raw_fd(), signal, no_info, 0)
        };
    }

    /// How the process ended, once its parent has reaped it. Returns `None` before Linux 6.15.
    pub fn exit_status(&self) -> Option<ExitStatus> {
        /// The kernel's `struct pidfd_info`.
        #[derive(Default)]
        #[repr(C)]
        struct Info {
            mask: u64,
            ids: [u32; 13],
            exit_code: i32,
        }
        const PIDFD_GET_INFO: u32 = 0xC040_FF0B;
        const PIDFD_INFO_EXIT: u64 = 1 << 3;
        let mut info = Info { mask: PIDFD_INFO_EXIT, ..Info::default() };
        // SAFETY: `PIDFD_GET_INFO` encodes the size of `Info`, and Linux writes no more than that.
        let result = unsafe { libc::ioctl(self.0.as_raw_fd(), PIDFD_GET_INFO as _, &mut info) };
        (result == 0 && info.mask & PIDFD_INFO_EXIT != 0)
            .then(|| ExitStatus::from_raw(info.exit_code))
    }
}
