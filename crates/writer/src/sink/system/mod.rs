//! The system backend: sends a process's packets to Perfetto's `traced`.

#[cfg(feature = "system")]
mod connection;
#[cfg(feature = "system")]
mod sink;

#[cfg(feature = "system")]
pub use sink::open;

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

static IDLE: AtomicBool = AtomicBool::new(false);

/// Whether this process sends to `traced`, and no recording wants its events just now.
pub fn is_idle() -> bool {
    IDLE.load(SeqCst)
}

/// Returns an error, because this build lacks the system backend.
#[cfg(not(feature = "system"))]
pub fn open(
    _: &clprof_options::Options,
    _on_change: fn(),
) -> Result<std::sync::Arc<dyn super::Sink>, String> {
    Err("the system backend needs a build with 'cargo build --release --features system'".into())
}
