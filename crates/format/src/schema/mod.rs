//! The names in a trace, shared by whatever writes or reads one. `docs/trace-schema.md` is the
//! same for people.

pub(crate) mod arguments;
pub mod codec;
mod command;
mod command_types;
mod counter_reading;
mod facts;
mod functions;
mod inspections;
mod lists;
mod objects;
mod programs;
mod site_label;
mod stacks;
mod status;
mod telemetry;

pub use clprof_api::ObjectType;
pub use command::{Argument, Command, MemoryUse};
pub use command_types::{Class, CommandType, Direction, State};
pub use counter_reading::CounterReading;
pub use facts::*;
pub(crate) use functions::function_named;
pub use inspections::*;
pub use lists::{Ids, Names};
pub use objects::*;
pub use programs::*;
pub use site_label::{site_label, stack_of_label};
pub use stacks::*;
pub use status::*;
pub use telemetry::*;

use clprof_api::named;

/// The version of the trace format, stored in every [`Process`].
pub const FORMAT: u32 = 2;

/// Track uuids and flow ids hold a process's tag above this many bits. Below it, the flow from a
/// call to its command holds the command's id.
pub const TAG_SHIFT: u32 = 40;

/// The only category of a trace recorded with `--names clkp`. Each event then has its usual one as
/// the argument `category`.
pub const CLKP_CATEGORY: &str = "clkp";

/// The marks that Python's `clprof.profile()` puts at the two ends of its block. The attachment that
/// records the block begins a little earlier, and ends a little later.
pub const BLOCK_MARKS: [&str; 2] = ["clprof.profile() begins", "clprof.profile() ends"];

/// An instant event whose arguments are the fields of a struct. Absent values and empty lists are
/// left out.
pub trait Fact: serde::Serialize + serde::de::DeserializeOwned {
    /// The event's category.
    const CATEGORY: Category;
    /// The event's name.
    const NAME: &'static str;
}

named! {
    /// An event's category.
    #[derive(Default)]
    Category {
        /// Calls, on their thread.
        Api = "opencl.api",
        /// Kernels and command buffers, on their queue.
        Kernel = "opencl.kernel",
        /// Reads, writes, copies, fills, maps and migrations.
        Transfer = "opencl.transfer",
        /// Markers, barriers and other commands that move no data.
        Sync = "opencl.sync",
        /// Commands that were counted but have no device time.
        Untimed = "opencl.untimed",
        /// Commands that ended in an error.
        Failed = "opencl.failed",
        /// Commands whose timestamps are impossible.
        Invalid = "opencl.invalid",
        /// Commands and calls that were not seen to end.
        Unfinished = "opencl.unfinished",
        /// Sources, IL and binaries.
        Program = "opencl.program",
        /// Marks and ranges.
        User = "opencl.user",
        /// Allocations.
        Memory = "opencl.memory",
        /// Counts of objects, leaks, misuse and stacks.
        Objects = "opencl.objects",
        /// Hardware counters.
        Counters = "opencl.counters",
        /// Samples of the program's threads.
        Samples = "opencl.samples",
        /// The power, clocks and memory of devices.
        Telemetry = "opencl.telemetry",
        /// What a reader needs to know about the process and the recording.
        #[default]
        Meta = "clprof",
    }
}
