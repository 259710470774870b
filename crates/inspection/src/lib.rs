//! What `clprof inspect` finds inside a kernel.
//!
//! A device's sampler gives a [`Profile`], which is by instruction. A GPU also gives [`Hardware`].
//! This crate touches no device, so all of it is tested on stored samples.

mod hardware;
mod profile;
mod stall;

pub use hardware::{Finding, FindingKind, Hardware, Limit, Occupancy, Resource, Roofline};
pub use profile::{Counts, Instruction, Location, Profile, Wait};
pub use stall::Stall;
