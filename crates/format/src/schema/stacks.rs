//! Facts about call stacks.

use super::facts::facts;
use super::{Category, Fact};
use serde::{Deserialize, Serialize};

facts! {
    /// A call stack, before the first event that refers to it. Format 1 has none of these.
    StackLocations = Objects "stack_locations" {
        /// The stack's id.
        stack: u64,
        /// The ids of its [`Location`]s, innermost first.
        locations: Vec<u64>,
    }

    /// The stack of a leak, a misuse or an owner of the peak, with its innermost frames in full. It may
    /// be stated again; the last one counts.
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
        /// Its [`Stack`].
        stack: Option<u64>,
        /// How much of the thread's time the sample stands for.
        weight_ns: u64,
    }
}
