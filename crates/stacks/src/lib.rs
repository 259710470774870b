//! Call stacks of the traced program, taken from inside it.
//!
//! A [`Recorder`] gives the stack of the thread that calls it as a small id, and a [`Sampler`] does
//! the same for other threads. Both unwind native frames without frame pointers, and read CPython's
//! frames without the GIL. Neither looks symbols up: that is left to `clprof`.

mod hash;
mod memory;
mod native;
mod python;
mod recorder;
mod sampler;
mod table;

pub use recorder::{Definition, Output, Recorder, Stacks};
pub use sampler::{Sample, Sampler};
