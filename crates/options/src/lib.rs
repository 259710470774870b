//! The recording options. One table defines each as a flag, a key and a variable.

mod file;
mod settings;
mod table;
mod values;

pub use settings::{OTHER_VARIABLES, Settings};
pub use table::{OPTIONS, Options, Spec};
pub use values::{Dispatches, OutputName, OutputPattern, Sample, duration, size, switch};

use clprof_api::Function;
use clprof_api::named;

named! {
    /// A part of the trace that can be left out.
    Domain {
        Api = "api",
        Kernels = "kernels",
        Transfers = "transfers",
        Sync = "sync",
        Memory = "memory",
        Programs = "programs",
        User = "user",
    }
}

named! {
    /// What takes turns among groups of counters.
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
    /// Whose names the trace uses.
    Names {
        Plain = "plain",
        Clkp = "clkp",
    }
}

impl Options {
    /// Whether this part of the trace is wanted.
    pub fn records(&self, domain: Domain) -> bool {
        self.domains.contains(&domain)
    }

    /// Whether calls of this function are wanted.
    pub fn records_call(&self, function: Function) -> bool {
        self.records(Domain::Api)
            && self.calls.as_ref().is_none_or(|calls| calls.contains(&function))
            && !self.exclude_calls.as_ref().is_some_and(|calls| calls.contains(&function))
    }

    /// Whether launches of this kernel are wanted.
    pub fn records_kernel(&self, name: &str) -> bool {
        self.records(Domain::Kernels)
            && self.kernels.as_ref().is_none_or(|regex| regex.is_match(name))
            && !self.exclude_kernels.as_ref().is_some_and(|regex| regex.is_match(name))
    }

    /// Whether objects get the stack that made them.
    pub fn takes_stacks(&self) -> bool {
        self.leaks || self.fail_on_leak
    }
}
