//! Passes the program's output through `clprof`, so that it and the view never write into each other's
//! lines.
//!
//! The standard streams of `clprof` itself are redirected, and the program inherits them. That catches
//! the messages of `clprof` too. A terminal is replaced by a pseudo-terminal, so the program buffers and
//! colours its output as it would without the view.

use super::wait_for_input;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{Mode, OFlags};
use rustix::pty::{self, OpenptFlags};
use rustix::stdio::{dup2_stderr, dup2_stdin, dup2_stdout};
use rustix::termios::{self, LocalModes, OptionalActions, SpecialCodeIndex, Winsize};
use std::fs::File;
use std::io::{self, IsTerminal, PipeWriter, Read, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::Duration;

/// The script of the stand-in. It has the lifeline as its standard input and the program's output as its
/// standard error, and leaves at once so that it is no child for `clprof` to wait for.
const STAND_IN: &str = "exec 3<&0 4<&2 2>/dev/null; (read -r line <&3; exec cat <&4) &";

/// The most that is read in one go, so that a program that writes without a pause does not freeze the view.
const LONGEST_READ: usize = 256 << 10;

/// The reading end of the program's output, and the place where that was meant to go.
pub struct Relay {
    /// The real standard output.
    pub output: File,
    /// It is `None` once every writer has closed it.
    source: Option<File>,
    /// Whether the program's standard input is the pseudo-terminal.
    has_input: bool,
    /// Without a reader, the program's next write would fail or kill it. So a `cat` stands by, and takes
    /// over when this pipe closes: after a panic, when `clprof` is killed, or when it ends before the
    /// last process that has the output.
    _lifeline: Option<PipeWriter>,
}

/// The original standard streams that were replaced. Dropping this puts them back.
pub struct Redirection {
    input: Option<OwnedFd>,
    output: OwnedFd,
    errors: Option<OwnedFd>,
}

impl Relay {
    /// Redirects standard output, and standard error if it goes to the same place. If the view
    /// `takes_keys`, a terminal on standard input is replaced too.
    pub fn open(takes_keys: bool) -> io::Result<(Self, Redirection)> {
        let output = File::from(io::stdout().as_fd().try_clone_to_owned()?);
        let (source, sink) = match termios::tcgetattr(&output) {
            Ok(modes) => {
                let (master, slave) = open_pty()?;
                termios::tcsetattr(&slave, OptionalActions::Now, &modes)?;
                termios::tcsetwinsize(&slave, termios::tcgetwinsize(&output)?)?;
                (master, slave)
            }
            Err(_) => io::pipe().map(|(reader, writer)| (reader.into(), writer.into()))?,
        };
        let lifeline = start_stand_in(&source, &output).ok();
        let place = |stream: BorrowedFd| rustix::fs::fstat(stream).map(|it| (it.st_dev, it.st_ino));
        let has_errors = place(io::stderr().as_fd()) == place(output.as_fd());
        let has_input = takes_keys && io::stdin().is_terminal();
        let redirection = Redirection {
            input: has_input.then(|| io::stdin().as_fd().try_clone_to_owned()).transpose()?,
            output: output.as_fd().try_clone_to_owned()?,
            errors: has_errors.then(|| io::stderr().as_fd().try_clone_to_owned()).transpose()?,
        };
        dup2_stdout(&sink)?;
        has_errors.then(|| dup2_stderr(&sink)).transpose()?;
        has_input.then(|| dup2_stdin(&sink)).transpose()?;
        Ok((
            Self { output, source: Some(source.into()), has_input, _lifeline: lifeline },
            redirection,
        ))
    }

    /// What to wait on for the program's output.
    pub fn source(&self) -> Option<BorrowedFd<'_>> {
        self.source.as_ref().map(AsFd::as_fd)
    }

    /// What the program has written. This does not wait.
    pub fn read(&mut self) -> Vec<u8> {
        let (mut bytes, mut buffer) = (Vec::new(), [0; 16 << 10]);
        while bytes.len() < LONGEST_READ
            && wait_for_input([self.source()], Duration::ZERO) == [true]
            && let Some(source) = &mut self.source
        {
            match source.read(&mut buffer) {
                Ok(length @ 1..) => bytes.extend(&buffer[..length]),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                // A pseudo-terminal gives an error, and not the end of a file, after its last writer.
                _ => self.source = None,
            }
        }
        bytes
    }

    /// Writes to the real standard output, and waits if another process has made that non-blocking.
    pub fn write(&self, mut bytes: &[u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            match (&self.output).write(bytes) {
                Ok(length) => bytes = &bytes[length..],
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                    let _ = poll(&mut [PollFd::new(&self.output, PollFlags::OUT)], None);
                }
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    pub fn has_input(&self) -> bool {
        self.has_input
    }

    /// Gives the program what the user typed. Nothing stands for the end of its input. Keys are dropped
    /// once the program has left too many unread.
    pub fn type_keys(&self, keys: &[u8]) {
        let Some(mut master) = self.source.as_ref().filter(|_| self.has_input) else { return };
        let Ok(modes) = termios::tcgetattr(master) else { return };
        let end = [modes.special_codes[SpecialCodeIndex::VEOF]];
        if poll(&mut [PollFd::new(master, PollFlags::OUT)], Some(&Timespec::default())) == Ok(1) {
            let _ = master.write(if keys.is_empty() { &end } else { keys });
        }
    }

    /// Turns the pseudo-terminal's echo off, for when the real terminal echoes again.
    pub fn stop_echo(&self) {
        if let Some(master) = self.source.as_ref().filter(|_| self.has_input)
            && let Ok(mut modes) = termios::tcgetattr(master)
        {
            modes.local_modes -= LocalModes::ECHO;
            let _ = termios::tcsetattr(master, OptionalActions::Now, &modes);
        }
    }

    pub fn resize(&self, size: Winsize) {
        self.source.as_ref().map(|master| termios::tcsetwinsize(master, size));
    }
}

impl Drop for Redirection {
    fn drop(&mut self) {
        // These cannot fail, as both descriptors of each pair are open.
        let _ = self.input.as_ref().map(dup2_stdin);
        let _ = dup2_stdout(&self.output);
        let _ = self.errors.as_ref().map(dup2_stderr);
    }
}

/// The master and the slave of a new pseudo-terminal. It becomes nobody's controlling terminal.
pub(super) fn open_pty() -> io::Result<(OwnedFd, OwnedFd)> {
    let master = pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC)?;
    pty::grantpt(&master)?;
    pty::unlockpt(&master)?;
    let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
    let slave = rustix::fs::open(pty::ptsname(&master, Vec::new())?, flags, Mode::empty())?;
    Ok((master, slave))
}

/// Returns the lifeline of the stand-in.
fn start_stand_in(source: &OwnedFd, output: &File) -> io::Result<PipeWriter> {
    let (reader, lifeline) = io::pipe()?;
    let mut command = Command::new("/bin/sh");
    command.args(["-c", STAND_IN]).current_dir("/").process_group(0);
    command.stdin(reader).stdout(output.try_clone()?).stderr(source.try_clone()?).status()?;
    Ok(lifeline)
}
