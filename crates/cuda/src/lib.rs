//! Runs a captured OpenCL launch through CUDA, where NVIDIA's profilers can see it.
//!
//! The driver is loaded at run time. This crate is for the replay's worker, a process that ends
//! soon, so nothing that it makes on the device is ever freed.

mod api;
mod context;
mod eviction;
mod image;
mod kernel;
mod measure;
mod memory;

pub use kernel::{Kernel, Launch, Program};
pub use measure::{Part, Profiler};
pub use memory::Stage;
