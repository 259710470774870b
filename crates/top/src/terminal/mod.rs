//! The user's terminal, and the way of the program's output to it.

mod footer;
mod program_output;
mod relay;
mod tty;

pub use footer::Footer;
pub use relay::{Redirection, Relay};
pub use tty::Tty;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use std::os::fd::BorrowedFd;
use std::time::Duration;

/// Waits until one of the sources can be read or has ended, for `timeout` at most, and says of each
/// whether that is so.
pub fn wait_for_input<const N: usize>(
    sources: [Option<BorrowedFd>; N],
    timeout: Duration,
) -> [bool; N] {
    let polled = sources.iter().flatten().map(|source| PollFd::new(source, PollFlags::IN));
    let mut polled: Vec<_> = polled.collect();
    // After an interruption by a signal nothing is ready, as after a timeout.
    let _ = poll(&mut polled, Timespec::try_from(timeout).ok().as_ref());
    let mut ready = polled.iter().map(|source| !source.revents().is_empty());
    sources.map(|source| source.is_some() && ready.next() == Some(true))
}
