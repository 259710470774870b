//! What runs on devices: queues, the events that they hold until commands end, and kernels.

mod collector;
mod describe;
mod kernels;
mod pending;
mod queue;
mod sampler;

pub use collector::Collector;
pub use kernels::{KernelName, Kernels};
pub use pending::{Finished, Pending, without_our_reference};
pub use queue::{Look, Profiling, Queue};
pub use sampler::Shape;
