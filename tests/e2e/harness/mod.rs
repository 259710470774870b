//! Builds and runs programs on a chosen driver, and reads the traces that they leave.

mod build;
mod driver;
mod outcome;
mod run;
mod suite;
mod trace;
mod wheels;

pub use build::{clprof_path, compile, layer_path, library, program_path, repository};
pub use driver::Driver;
pub use outcome::{Outcome, Running};
pub use run::{Mode, Run};
pub use serde_json::{Value, json};
pub use suite::{Suite, main, need_python, need_tool, scratch, skip};
pub use trace::{Trace, row_named};
pub use wheels::{cuda_loader, need_wheel};
