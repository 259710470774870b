//! What a launcher needs to stand in for its child.

use crate::signal::Set;
use libc::c_int;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

/// What this process was started with, and Rust's runtime changes before `main`.
#[derive(Clone, Copy)]
struct Start {
    on_pipe: libc::sighandler_t,
    /// For each standard stream.
    was_closed: [bool; 3],
}

static START: OnceLock<Start> = OnceLock::new();

/// Notes how this process was started, for [`start_alike`]. It must run before `main`.
pub extern "C" fn note_start() {
    // SAFETY: both calls only ask, and all zeros is a valid `sigaction`.
    START.get_or_init(|| unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGPIPE, std::ptr::null(), &mut action);
        let was_closed = [0, 1, 2].map(|stream| libc::fcntl(stream, libc::F_GETFD) < 0);
        Start { on_pipe: action.sa_sigaction, was_closed }
    });
}

/// Makes `command` ignore `SIGPIPE`, and lack standard streams, if this process was started so.
pub fn start_alike(command: &mut Command) {
    let Some(&Start { on_pipe, was_closed }) = START.get() else { return };
    // SAFETY: both calls are allowed between fork and exec.
    unsafe {
        command.pre_exec(move || {
            libc::signal(libc::SIGPIPE, on_pipe);
            for (stream, _) in (0..).zip(was_closed).filter(|stream| stream.1) {
                libc::close(stream);
            }
            Ok(())
        });
    }
}

/// Signals that wait to be taken, instead of acting on this process.
pub struct HeldSignals {
    held: Set,
    before: Set,
}

/// A signal that was held.
#[derive(Clone, Copy, Debug)]
pub struct Signal {
    /// Its number.
    pub number: c_int,
    /// Whether the kernel sent it, as for Ctrl-C, which reaches the whole process group.
    pub from_kernel: bool,
}

impl HeldSignals {
    /// Holds `signals` in this thread and those that it starts. `command` starts without that.
    pub fn hold(signals: impl IntoIterator<Item = c_int>, command: &mut Command) -> Self {
        let held = Set::of(signals);
        let before = held.mask(libc::SIG_BLOCK);
        // SAFETY: setting the mask is allowed between fork and exec. An ignored SIGCHLD would make
        // the kernel discard the child's status, so only the child keeps that.
        unsafe {
            let on_child = libc::signal(libc::SIGCHLD, libc::SIG_DFL);
            command.pre_exec(move || {
                libc::signal(libc::SIGCHLD, on_child);
                before.mask(libc::SIG_SETMASK);
                Ok(())
            });
        }
        Self { held, before }
    }

    /// The next signal, if one comes within `timeout`.
    pub fn next(&self, timeout: Duration) -> Option<Signal> {
        let info = self.held.take(timeout)?;
        Some(Signal { number: info.si_signo, from_kernel: info.si_code > 0 })
    }
}

impl Drop for HeldSignals {
    fn drop(&mut self) {
        while self.next(Duration::ZERO).is_some() {}
        self.before.mask(libc::SIG_SETMASK);
    }
}

/// Ends this process by `signal`, without a core dump that could replace the child's.
pub fn die_of(signal: c_int) -> ! {
    Set::of([signal]).mask(libc::SIG_UNBLOCK);
    // SAFETY: these only take numbers.
    unsafe {
        libc::prctl(libc::PR_SET_DUMPABLE, 0);
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
    }
    std::process::exit(128 + signal)
}

/// Waits for `child` to end. If that takes longer than `timeout`, kills it and returns `None`.
pub fn wait_with_timeout(
    child: &mut Child,
    timeout: Duration,
) -> std::io::Result<Option<ExitStatus>> {
    let started = Instant::now();
    while started.elapsed() < timeout {
        if let Some(status) = child.try_wait()? {
            return Ok(Some(status));
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    child.kill().and_then(|()| child.wait()).map(|_| None)
}

/// Makes this process the parent of every descendant that loses its own.
pub fn adopt_orphans() {
    // SAFETY: it only takes numbers.
    unsafe { libc::prctl(libc::PR_SET_CHILD_SUBREAPER, 1) };
}

/// What [`reap`] found.
#[derive(Debug)]
pub enum Reaped {
    /// This child has ended.
    Child(u32, ExitStatus),
    /// Every child is still running.
    NoneYet,
    /// There is no child.
    NoChildren,
}

/// Collects a child that has ended, without waiting.
pub fn reap() -> Reaped {
    let mut status = 0;
    // SAFETY: `status` is a valid place.
    match unsafe { libc::waitpid(-1, &mut status, libc::WNOHANG) } {
        0 => Reaped::NoneYet,
        ..0 => Reaped::NoChildren,
        pid => Reaped::Child(pid as u32, ExitStatus::from_raw(status)),
    }
}

/// A process that is not our child.
#[derive(Debug)]
pub struct Watched(OwnedFd);

impl Watched {
    /// Starts to watch a live process.
    pub fn new(pid: u32) -> Option<Self> {
        // SAFETY: it only takes numbers.
        let descriptor = unsafe { libc::syscall(libc::SYS_pidfd_open, pid, 0) };
        // SAFETY: a new descriptor has no other owner.
        (descriptor >= 0).then(|| Self(unsafe { OwnedFd::from_raw_fd(descriptor as c_int) }))
    }

    /// How it ended, once its parent has collected it. Linux tells since 6.15.
    pub fn status(&self) -> Option<ExitStatus> {
        /// `struct pidfd_info`: a mask, 52 bytes of ids, and the status.
        #[repr(C)]
        struct Info(u64, [u32; 13], i32);
        const GET_INFO: u32 = 0xC040_FF0B;
        const EXIT: u64 = 1 << 3;
        let mut info = Info(EXIT, [0; 13], 0);
        // SAFETY: the request states the size of `Info`, and the kernel writes no more.
        crate::check(unsafe { libc::ioctl(self.0.as_raw_fd(), GET_INFO as _, &mut info) }).ok()?;
        (info.0 & EXIT != 0).then(|| ExitStatus::from_raw(info.2))
    }
}
