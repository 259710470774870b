//! Starts a program under the layer: attaching, supervising and recording.

#![allow(missing_docs, reason = "only the command uses this crate")]

pub mod attach;
pub mod recorder;
pub mod supervisor;
