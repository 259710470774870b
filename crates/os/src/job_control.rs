//! The signals of a terminal, for a process that draws on one: Ctrl-Z, being continued, and a change of
//! size.

use libc::c_int;
use std::io::{self, Read};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::sync::OnceLock;

/// The socket that the handler writes each signal's number to. It is never closed.
static SENDER: OnceLock<UnixStream> = OnceLock::new();

/// Becomes readable when a signal has come. Ctrl-Z no longer stops the process while this lives, so that
/// the terminal can be put in order first. A process may make only one.
pub struct JobControl {
    receiver: UnixStream,
    /// False if the process inherited Ctrl-Z as ignored.
    catches_stop: bool,
}

/// The signals that have come.
#[derive(Clone, Copy, Default)]
pub struct Requests {
    /// The process should call [`JobControl::stop`].
    pub stop: bool,
    /// The process was stopped and has been continued. A shell may have used the terminal meanwhile.
    pub continued: bool,
}

extern "C" fn send(signal: c_int) {
    let Some(sender) = SENDER.get() else { return };
    // The socket never blocks. Its only error is that it is full, and then a wake-up is waiting anyway.
    let _ = rustix::io::write(sender, &[signal as u8]);
}

impl JobControl {
    /// Installs the handlers. A program that this process starts does not inherit them.
    pub fn catch() -> io::Result<Self> {
        let (sender, receiver) = UnixStream::pair()?;
        sender.set_nonblocking(true)?;
        receiver.set_nonblocking(true)?;
        SENDER.set(sender).map_err(|_| io::ErrorKind::AlreadyExists)?;
        for signal in [libc::SIGCONT, libc::SIGWINCH] {
            crate::signal::handle_if_free(signal, send);
        }
        Ok(Self { receiver, catches_stop: crate::signal::handle_if_free(libc::SIGTSTP, send) })
    }

    /// The signals since the last call.
    pub fn take(&self) -> Requests {
        let mut signals = Vec::new();
        // The reading ends in the error that there is no more.
        let _ = (&self.receiver).read_to_end(&mut signals);
        let last =
            |signal: c_int| signals.iter().rposition(|&number| c_int::from(number) == signal);
        let (stop, continued) = (last(libc::SIGTSTP), last(libc::SIGCONT));
        Requests { stop: stop > continued, continued: continued.is_some() }
    }

    /// Does what Ctrl-Z does by default, and returns once the process is continued.
    pub fn stop(&self) {
        restore_default(libc::SIGTSTP);
        // SAFETY: `raise` takes no pointer.
        unsafe { libc::raise(libc::SIGTSTP) };
        crate::signal::handle_if_free(libc::SIGTSTP, send);
    }
}

impl AsFd for JobControl {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.receiver.as_fd()
    }
}

impl Drop for JobControl {
    fn drop(&mut self) {
        if self.catches_stop {
            restore_default(libc::SIGTSTP);
        }
    }
}

fn restore_default(signal: c_int) {
    // SAFETY: `signal` with `SIG_DFL` installs no handler.
    unsafe { libc::signal(signal, libc::SIG_DFL) };
}
