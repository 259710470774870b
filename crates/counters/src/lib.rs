//! Hardware counters for each kernel dispatch.
//!
//! No OpenCL driver counts by dispatch, so a [`Backend`] samples the whole device and a [`Session`]
//! shares the samples out among the commands that ran at the time. Only `cupti` and `perf` touch
//! hardware; the rest is plain code, tested on scripted samples.

mod attribution;
mod backend;
pub mod build_log;
mod cupti;
mod perf;
mod plan;
mod session;
mod target;
mod turns;

pub use backend::{Backend, Counter, Peaks, Preset};
pub use plan::check;
pub use session::{Enqueued, Output, Session, Settings, Stamps, Ticket, Worker};
pub use target::{Target, support};

/// What went wrong and how to put it right, as one sentence for the user.
pub type Problem = String;

/// Host time, in nanoseconds. CPU runtimes stamp events by this clock, so it cannot drift from them.
fn now() -> i64 {
    clprof_os::clock::raw_ns() as i64
}

/// Locks a mutex whose data stays usable after a panic.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
