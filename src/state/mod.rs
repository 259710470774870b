//! What the layer knows about one process: its objects, its commands in flight, and its threads.
//!
//! [`Session`] owns all of it. The hooks in `intercept` keep it up to date, and the optional features
//! hear of what happens through [`Observer`]. This folder imports only `driver`.

pub mod arguments;
mod atomic_ref;
mod call;
mod choice;
mod collector;
mod devices;
mod kernel;
pub mod lifecycle;
mod memory;
mod objects;
pub mod observer;
mod output;
mod pending;
mod pool;
pub mod program;
mod queue;
mod session;
mod standby;
mod table;
mod thread;
mod unsent;
mod window;

pub use call::{Call, CallArguments, Returned};
pub use collector::Collector;
pub use kernel::{ExecInfo, Identity, Kernel, KernelName};
pub use memory::{Allocation, ImageLayout, Location, Operand};
pub use objects::NewObject;
pub use observer::Observer;
pub use output::own_trace_file;
pub use pending::{Dependency, Finished, Pending, Position};
pub use queue::{Profiling, Queue};
pub use session::{Session, guard, lock};
pub use table::Object;
pub use thread::{InCall, Thread};
