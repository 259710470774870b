//! PTX as NVIDIA's OpenCL compiler writes it.
//!
//! Every rewrite here leaves each statement on its line. So the line table of the machine code, which
//! counts the lines of the rewritten text, also points into the original.

mod cuda;
mod edits;
mod lines;
mod local_size;
mod module;
mod token;

pub use cuda::{Crossed, Entry, Parameter, Query, Sampler, SamplerSource, TABLE, for_cuda};
pub use lines::{Origin, origins};
pub use local_size::reporting_local_size;
