//! The OpenCL API, described once: every traced function, its parameters and their meaning.
//!
//! Without the feature `descriptions` there are only the macros that hand out the table's rows. The
//! forwarder needs no more than that, and has no allocator.

#![no_std]
#![forbid(unsafe_code)]

#[cfg(feature = "descriptions")]
extern crate alloc;

#[cfg(feature = "descriptions")]
pub mod constants;
mod dispatch;
#[cfg(feature = "descriptions")]
mod domain;
mod extensions;
#[cfg(feature = "descriptions")]
mod function;
mod named;
#[cfg(feature = "descriptions")]
mod object;

#[cfg(feature = "descriptions")]
pub use domain::Domain;
#[cfg(feature = "descriptions")]
pub use function::{Function, Role, Signature};
#[cfg(feature = "descriptions")]
pub use object::ObjectType;
#[cfg(feature = "descriptions")]
pub use {smallvec, xxhash_rust};
