//! The recording options. One table defines each as a flag, a key and a variable.

mod file;
mod filters;
mod recorded;
mod settings;
mod standby;
mod table;
mod values;

pub use clprof_api::Domain;
pub use filters::Seen;
pub use settings::{OTHER_VARIABLES, Settings};
pub use table::{Attribute, Given, OPTIONS, Options, Spec};
pub use values::{Dispatches, OutputName, OutputPattern, Sample, duration, size, switch};

use clprof_api::named;

named! {
    /// What the groups of counters rotate over: the dispatches of each kernel, or of each kernel
    /// and launch shape.
    Multiplex {
        Kernel = "kernel",
        Launch = "launch",
    }
}

named! {
    /// Where the trace goes.
    Backend {
        File = "file",
        System = "system",
    }
}

named! {
    /// How the layer learns that a command has ended.
    Completion {
        Poll = "poll",
        Callback = "callback",
    }
}

named! {
    /// Whether the trace uses clprof's own names or those of opencl-kernel-profiler (clkp).
    Names {
        Plain = "plain",
        Clkp = "clkp",
        ClkpExact = "clkp-exact",
    }
}

impl Options {
    /// Whether calls and commands get their stack.
    pub fn takes_sites(&self) -> bool {
        self.stacks || self.host_samples
    }

    /// Whether the user wants to see the objects that are never released.
    pub fn finds_leaks(&self) -> bool {
        self.leaks || self.fail_on_leak
    }
}
