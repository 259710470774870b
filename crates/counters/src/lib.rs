//! Hardware counters for each kernel dispatch.
//!
//! No OpenCL driver reports counters for a single dispatch. A [`Backend`] therefore samples the
//! whole device, and a [`Session`] attributes each sample to the commands that ran during it. Only
//! the modules `cupti` and `perf` touch hardware; the others are tested on scripted samples.
//!
//! `clprof inspect` runs a kernel through CUDA instead, where [`kernel`] measures it alone.

mod attribution;
mod backend;
pub mod build_log;
mod cupti;
mod perf;
mod plan;
mod repeated;
mod rotation;
mod session;
mod target;

pub use backend::{Backend, Counter, Peaks, Preset};
pub use cupti::{kernel, nvidia_tool};
pub use plan::check;
pub use repeated::count_repeated;
pub use session::{Enqueued, Output, Session, Settings, Stamps, Submission, Worker};
pub use target::{Target, support};

/// What went wrong and how to put it right, as one sentence for the user.
pub type Problem = String;

/// The host's time in nanoseconds. CPU runtimes take their events' timestamps from the same clock,
/// so samples and events cannot drift apart.
fn now() -> i64 {
    clprof_os::clock::raw_ns() as i64
}

/// Locks a mutex and ignores poisoning, so that a panic in the worker cannot spread to the traced
/// program's threads.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
