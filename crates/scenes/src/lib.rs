//! Made-up traces, for the tests of whatever reads one.

#![allow(missing_docs, reason = "only tests use this crate")]

mod builder;
mod scenes;

pub use builder::{MS, Trace, US, process};
pub use scenes::*;
