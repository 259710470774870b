//! The trace format: its schema, Perfetto's field numbers, the reader and merging.

#![forbid(unsafe_code)]

mod field;
pub mod idle;
pub mod merge;
pub mod perfetto;
pub mod read;
pub mod schema;
pub mod stack;
pub mod stats;
pub mod wire;
