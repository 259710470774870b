//! A snapshot as text: a screen for a terminal, or plain lines for a file or pipe.

mod lines;
mod phrases;
mod screen;

pub use lines::lines;
pub use screen::{Controls, screen};

use clprof_analysis::live::{LiveKernel, Snapshot};
use std::cmp::Reverse;

/// The order of the kernels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Sort {
    /// Device time
    Busy,
    /// Launches a second
    Launches,
    /// Mean duration
    Mean,
    /// Longest duration
    Max,
    /// Name
    Name,
}

impl Sort {
    pub(crate) fn of_key(key: u8) -> Option<Self> {
        match key {
            b'b' => Some(Self::Busy),
            b'l' => Some(Self::Launches),
            b'm' => Some(Self::Mean),
            b'x' => Some(Self::Max),
            b'n' => Some(Self::Name),
            _ => None,
        }
    }

    fn kernels(self, snapshot: &Snapshot) -> Vec<&LiveKernel> {
        let mut kernels: Vec<_> = snapshot.kernels.iter().collect();
        match self {
            Self::Busy => {}
            Self::Launches => kernels.sort_by_key(|kernel| Reverse(kernel.launches)),
            Self::Mean => kernels.sort_by_key(|kernel| Reverse(kernel.mean_ns)),
            Self::Max => kernels.sort_by_key(|kernel| Reverse(kernel.max_ns)),
            Self::Name => kernels.sort_by_key(|kernel| &kernel.label),
        }
        kernels
    }
}
