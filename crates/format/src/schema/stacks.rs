//! Facts about call stacks.

use super::facts::facts;
use super::{Category, Class, Fact};
use clprof_api::named;
use serde::{Deserialize, Serialize};

named! {
    /// What a stack is charged with.
    #[derive(Default)]
    Activity {
        /// A kernel launch.
        #[default]
        Launch = "launch",
        /// A transfer.
        Transfer = "transfer",
        /// A call that waits for the device: `clFinish`, `clWaitForEvents` or a blocking transfer.
        Wait = "wait",
        /// A call that builds, compiles or links a program.
        Build = "build",
        /// An allocation of memory that is not the program's own.
        Allocation = "allocation",
    }
}

impl Activity {
    /// What a call is charged as. `is_blocking` says whether it enqueued a command and waited for it.
    pub fn of_call(function: &str, is_blocking: bool) -> Option<Self> {
        match function {
            "clFinish" | "clWaitForEvents" => Some(Self::Wait),
            "clBuildProgram" | "clCompileProgram" | "clLinkProgram" => Some(Self::Build),
            _ => is_blocking.then_some(Self::Wait),
        }
    }

    /// What a command of this class is charged as.
    pub fn of_command(class: Class) -> Option<Self> {
        match class {
            Class::Kernel => Some(Self::Launch),
            Class::Transfer => Some(Self::Transfer),
            Class::Sync => None,
        }
    }
}

facts! {
    /// A call stack, before the first event that refers to it. It may be stated again. Format 1 has
    /// none of these.
    StackLocations = Objects "stack_locations" {
        /// The stack's id.
        stack: u64,
        /// The ids of its [`Location`]s, innermost first.
        locations: Vec<u64>,
    }

    /// The stack of a leak, a misuse or an owner of the peak, with its innermost frames in full. In
    /// format 1 every stack is one of these, and the last with an id counts.
    Stack = Objects "stack" {
        /// Its id.
        stack: u64,
        /// Its frames, innermost first.
        frames: Vec<Frame>,
    }

    /// A place that stacks pass through. It is stated again if its symbols come late.
    Location = Objects "location" {
        /// Its id.
        location: u64,
        /// Its frame, after one for each function that is inlined there.
        frames: Vec<Frame>,
        /// Whether its symbols were looked up. If not, a reader may look for them in the module.
        looked_up: bool,
    }

    /// A place in the program.
    Frame {
        /// The path of the executable or library; `python` for a line of a script.
        module: String,
        /// Its GNU build id, in hexadecimal.
        build_id: Option<String>,
        /// An address inside the call instruction, as `addr2line -e MODULE` takes it.
        offset: u64,
        /// The function.
        function: Option<String>,
        /// The source file.
        file: Option<String>,
        /// The line.
        line: Option<u32>,
        /// The text of that line, for the program's own code.
        text: Option<String>,
        /// Whether it is the program's own code, if more than its names went into deciding that.
        own: Option<bool>,
    }

    /// Where one of the program's threads was at this moment.
    HostSample = Samples "sample" {
        /// The thread's id.
        thread: u64,
        /// Its [`StackLocations`].
        stack: Option<u64>,
        /// That stack's site, for people to read.
        site: Option<String>,
        /// How much of the thread's time the sample stands for.
        weight_ns: u64,
        /// Whether the thread was asleep or blocked.
        asleep: bool,
    }

    /// With `--summary-only`, the totals of one stack for one kernel, type of transfer or function.
    StackSummary = Meta "stack_summary" {
        /// The [`StackLocations`]. Past a limit, further stacks share rows without one.
        stack: Option<u64>,
        /// What it did.
        activity: Activity,
        /// The kernel, type of transfer or function; empty for allocations.
        name: String,
        /// How often.
        count: u64,
        /// How many of those have a duration.
        timed: u64,
        /// The sum of those durations.
        timed_ns: u64,
        /// The bytes that were transferred or allocated.
        bytes: u64,
    }
}
