//! `clprof replay`, `clprof tune` and `clprof inspect`.
//!
//! A capture holds code, and a wrong work size can crash or hang a driver. So only a child process,
//! the [`worker`], calls OpenCL. The `runner` starts it, holds it to a time limit and replaces it
//! when it dies. A `trial` collects the runs of one form of the launch, and [`replay`] and [`tune`]
//! decide which to run.

mod build;
mod compare;
mod describe;
mod file;
pub mod inspect;
mod line_marks;
mod other_kernels;
mod protocol;
pub mod replay;
mod runner;
mod statistics;
pub mod text;
mod trial;
pub mod tune;
pub mod worker;

pub use build::{Build, Define, Source, Via};
pub use compare::{Checking, TypeOverride};
pub use runner::Setup;
