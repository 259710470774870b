//! Builds and runs programs on a chosen driver, and reads the traces that they leave.

mod build;
mod driver;
mod gpu;
mod needs;
mod outcome;
mod run;
mod suite;
mod trace;
mod wheels;

pub use build::{
    clprof_path, compile, layer_path, library, program_path, repository, system_layer_path,
};
pub use driver::Driver;
pub use gpu::need_idle_gpu;
pub use needs::{
    missing, need_khronos_loader, need_perf_events, need_python, need_root, need_tool,
};
pub use outcome::{Outcome, Running};
pub use run::{Mode, Run};
pub use serde_json::{Value, json};
pub use suite::{Suite, main, scratch, skip};
pub use trace::{Trace, row_named};
pub use wheels::{cuda_loader, need_wheel};
