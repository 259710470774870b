//! The modes, the size and the keys of the user's terminal.

use rustix::termios::{self, LocalModes, OptionalActions, SpecialCodeIndex, Termios, Winsize};
use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::os::fd::{AsFd, BorrowedFd};

/// A terminal that can show the view. Dropping it restores its modes.
pub struct Tty {
    output: File,
    /// Where keys come from, unless there is no such place or it has hung up.
    keys: Option<File>,
    /// The modes that were found, while they are changed.
    found: Option<Termios>,
}

impl Tty {
    /// The terminal of standard output, if it can be drawn on and this process may read its keys.
    pub fn open() -> Option<Self> {
        let copy = |stream: BorrowedFd| stream.try_clone_to_owned().ok().map(File::from);
        let output = copy(io::stdout().as_fd()).filter(File::is_terminal)?;
        let keys = copy(io::stdin().as_fd()).filter(File::is_terminal);
        let tty = Self::new(output, keys.or_else(|| File::open("/dev/tty").ok()));
        let is_dumb = std::env::var_os("TERM").is_some_and(|name| name == "dumb");
        (!is_dumb && tty.is_in_foreground()).then_some(tty)
    }

    fn new(output: File, keys: Option<File>) -> Self {
        Self { output, keys, found: None }
    }

    /// Whether the terminal is this process's to use. A job in the background would be stopped for it.
    pub fn is_in_foreground(&self) -> bool {
        termios::tcgetpgrp(&self.output)
            .ok()
            .is_none_or(|group| group == rustix::process::getpgrp())
    }

    pub fn size(&self) -> Winsize {
        let unknown = Winsize { ws_row: 24, ws_col: 80, ws_xpixel: 0, ws_ypixel: 0 };
        let size = termios::tcgetwinsize(&self.output).ok();
        size.filter(|size| size.ws_row > 0 && size.ws_col > 0).unwrap_or(unknown)
    }

    /// Makes each key arrive at once and without an echo. This is not raw mode: the terminal still turns
    /// Ctrl-C and Ctrl-Z into signals, which reach the program as they would without the view.
    pub fn take_keys(&mut self) {
        let Some(keys) = &self.keys else { return };
        let Ok(mut modes) = termios::tcgetattr(keys) else { return };
        self.found.get_or_insert_with(|| modes.clone());
        modes.local_modes -= LocalModes::ICANON | LocalModes::ECHO;
        modes.special_codes[SpecialCodeIndex::VMIN] = 1;
        modes.special_codes[SpecialCodeIndex::VTIME] = 0;
        let _ = termios::tcsetattr(keys, OptionalActions::Now, &modes);
    }

    /// Restores the modes, unless a shell has taken the terminal back and set its own.
    pub fn restore(&mut self) {
        if let (Some(found), Some(keys)) = (self.found.take(), &self.keys)
            && self.is_in_foreground()
        {
            let _ = termios::tcsetattr(keys, OptionalActions::Now, &found);
        }
    }

    pub fn keys(&self) -> Option<BorrowedFd<'_>> {
        self.keys.as_ref().map(AsFd::as_fd)
    }

    /// What has been typed, or `None` after a hang-up. It is empty for Ctrl-D under the restored modes.
    pub fn read_keys(&mut self) -> Option<Vec<u8>> {
        let mut typed = vec![0; 1024];
        match self.keys.as_ref()?.read(&mut typed) {
            Ok(length) if length > 0 || self.keys.as_ref()?.is_terminal() => {
                typed.truncate(length);
                return Some(typed);
            }
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
            _ => self.keys = None,
        }
        None
    }
}

impl Drop for Tty {
    fn drop(&mut self) {
        self.restore();
    }
}

#[cfg(test)]
mod tests {
    use super::super::relay::open_pty;
    use super::*;

    #[test]
    fn a_panic_restores_the_modes() {
        let (_master, slave) = open_pty().unwrap();
        let modes = || termios::tcgetattr(&slave).unwrap().local_modes;
        let copy = || File::from(slave.try_clone().unwrap());
        let (found, mut while_taken) = (modes(), None);
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
            let mut tty = Tty::new(copy(), Some(copy()));
            tty.take_keys();
            tty.take_keys();
            while_taken = Some(modes());
            panic!("a fault in the view");
        }));
        assert!(outcome.is_err());
        assert_eq!(while_taken, Some(found - LocalModes::ICANON - LocalModes::ECHO));
        assert_eq!(modes(), found);
    }
}
