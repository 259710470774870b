//! A point on a hardware counter's track.

use serde::{Deserialize, Serialize};

/// The value of one counter's track from some moment on. It becomes a counter event in the trace.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CounterReading {
    /// The counter's name.
    pub name: String,
    /// The counter's value.
    pub value: f64,
    /// Whether the value is a rate per second.
    pub is_rate: bool,
}
