//! Starts a program under the layer, and records it and all that it starts into one trace.
//!
//! [`run`] is the whole of `clprof run`. It has [`attach`] set up the program's environment, the
//! recorder write each process's records, and the supervisor pass on signals and wait for the end.

pub mod attach;
mod recorder;
pub mod run;
mod supervisor;
