//! Starting child processes, waiting for them, and passing on the way in which one ended.

use crate::signal::Set;
use libc::c_int;
use rustix::process::{Pid, WaitOptions};
use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitStatus};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

/// The settings that this process inherited and that Rust's runtime changes before `main`.
#[derive(Clone, Copy)]
struct Inherited {
    on_sigpipe: libc::sighandler_t,
    /// For each standard stream, whether it was closed.
    was_closed: [bool; 3],
}

static INHERITED: OnceLock<Inherited> = OnceLock::new();

/// Saves the settings that [`pass_on_inherited`] passes on. It must run before `main`.
pub extern "C" fn save_inherited() {
    // SAFETY: `sigaction` with a null action and `F_GETFD` change nothing, and all zeros is a valid
    // `sigaction` struct.
    INHERITED.get_or_init(|| unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGPIPE, std::ptr::null(), &mut action);
        let was_closed = [0, 1, 2].map(|stream| libc::fcntl(stream, libc::F_GETFD) < 0);
        Inherited { on_sigpipe: action.sa_sigaction, was_closed }
    });
}

/// Makes `command` start with the `SIGPIPE` action and the closed standard streams that this
/// process was started with, so that the program behaves as if it had been started directly.
pub fn pass_on_inherited(command: &mut Command) {
    let Some(&Inherited { on_sigpipe, was_closed }) = INHERITED.get() else { return };
    // SAFETY: the closure calls only `signal` and `close`, which are async-signal-safe.
    unsafe {
        command.pre_exec(move || {
            libc::signal(libc::SIGPIPE, on_sigpipe);
            for stream in (0..3).filter(|&stream| was_closed[stream as usize]) {
                libc::close(stream);
            }
            Ok(())
        });
    }
}

/// Ends this process by `signal`, without a core dump that could replace the child's.
pub fn die_of(signal: c_int) -> ! {
    let _ = rustix::process::set_dumpable_behavior(rustix::process::DumpableBehavior::NotDumpable);
    Set::of([signal]).mask(libc::SIG_UNBLOCK);
    // SAFETY: `signal` with `SIG_DFL` installs no handler, and `raise` takes no pointer.
    unsafe {
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
    }
    std::process::exit(128 + signal)
}

/// Waits for `child` to end. If that takes longer than `timeout`, kills it and returns `None`.
pub fn wait_with_timeout(child: &mut Child, timeout: Duration) -> io::Result<Option<ExitStatus>> {
    let started = Instant::now();
    while started.elapsed() < timeout {
        if let Some(status) = child.try_wait()? {
            return Ok(Some(status));
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    child.kill().and_then(|()| child.wait()).map(|_| None)
}

/// Makes this process the parent of every descendant whose own parent ends.
pub fn adopt_orphans() {
    let _ = rustix::process::set_child_subreaper(Some(rustix::process::getpid()));
}

/// A child that has not been reaped. Until it is, the kernel gives its pid to no other process.
#[derive(Debug)]
pub struct Unreaped(Pid);

/// What [`find_ended`] found.
#[derive(Debug)]
pub enum Children {
    /// This child has ended. Its entry in `/proc` can be read until it is reaped.
    Ended(Unreaped),
    /// Every child is still running.
    Running,
    /// This process has no child.
    None,
}

/// Looks for a child that has ended, without waiting and without reaping it.
pub fn find_ended() -> Children {
    let options = libc::WEXITED | libc::WNOHANG | libc::WNOWAIT;
    // SAFETY: all zeros is a valid `siginfo_t`, and `waitid` leaves its pid 0 or sets it.
    let (result, pid) = unsafe {
        let mut info: libc::siginfo_t = std::mem::zeroed();
        (libc::waitid(libc::P_ALL, 0, &mut info, options), info.si_pid())
    };
    match Pid::from_raw(pid) {
        _ if result != 0 => Children::None,
        Some(pid) => Children::Ended(Unreaped(pid)),
        None => Children::Running,
    }
}

impl Unreaped {
    /// Wraps a child that has not been waited for. Drop the result once [`find_ended`] has returned
    /// the same child, because the pid is free for reuse after that one is reaped.
    pub fn new(child: Child) -> Self {
        Self(Pid::from_child(&child))
    }

    /// The child's process id.
    pub fn pid(&self) -> u32 {
        self.0.as_raw_pid().unsigned_abs()
    }

    /// Sends the child a signal.
    pub fn signal(&self, signal: c_int) {
        // SAFETY: `kill` takes no pointer, and the pid still names the child because it is
        // unreaped.
        unsafe { libc::kill(self.0.as_raw_pid(), signal) };
    }

    /// Waits for the child to end, and frees its pid.
    pub fn reap(self) -> io::Result<ExitStatus> {
        let wait = || rustix::process::waitpid(Some(self.0), WaitOptions::empty());
        let (_, status) = rustix::io::retry_on_intr(wait)?.ok_or(io::ErrorKind::WouldBlock)?;
        Ok(ExitStatus::from_raw(status.as_raw()))
    }
}
