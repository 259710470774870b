//! Starts a program under the layer, and records it and all that it starts into one trace.
//!
//! [`run`] implements `clprof run`. In it, [`attach`] sets up the program's environment, the
//! recorder writes each process's records, and the supervisor passes on signals and waits for the
//! end. [`standby`] starts a program that records nothing, and attaches to one later.

pub mod attach;
mod recorder;
pub mod run;
pub mod standby;
mod supervisor;
