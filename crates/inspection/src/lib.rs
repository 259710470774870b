//! What `clprof inspect` finds inside a kernel.
//!
//! A device's sampler gives a [`Profile`], which is by instruction. A GPU also gives [`Hardware`].
//! An [`Inspection`] joins them with the kernel's [`Sources`], and has them by line.
//! This crate touches no device, so all of it is tested on stored samples.

mod hardware;
mod inspection;
mod lines;
mod profile;
mod sources;
mod stall;
mod words;

pub use hardware::{Finding, FindingKind, Hardware, Limit, Occupancy, Resource, Roofline};
pub use inspection::{Inspection, PTX_FILE};
pub use lines::{Assembly, Line, Link, Unattributed};
pub use profile::{Counts, Instruction, Location, Profile, Wait};
pub use sources::{Listing, Sources};
pub use stall::Stall;
