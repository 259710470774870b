//! NVIDIA's machine code, from Volta on.
//!
//! NVIDIA does not publish its encoding. The few fields that are read here were found by comparing
//! code with its disassembly, and a test repeats that comparison for each architecture.

mod cubin;
mod disassembly;
mod flow;
mod instruction;

pub use cubin::Code;
pub use disassembly::parse_disassembly;
pub use flow::Flow;
pub use instruction::{Instruction, Kind, SIZE};
