//! What the layer and `clprof` share: the API table, the options and the trace format.

#![forbid(unsafe_code)]

pub mod api;
pub mod options;
pub mod read;
pub mod record;
pub mod schema;
pub mod stack;
pub mod stats;
pub mod text;
pub mod wire;
