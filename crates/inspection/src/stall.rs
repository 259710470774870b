//! What a sampled warp was doing.

use serde::{Deserialize, Serialize};

macro_rules! stalls {
    ($($variant:ident = $name:literal, $words:literal;)*) => {
        /// The state of a warp at a sample. In JSON it has the name that NVIDIA's tools use.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub enum Stall {
            $(#[doc = $words] #[serde(rename = $name)] $variant,)*
        }

        impl Stall {
            /// The state that NVIDIA calls `name`. One that is not known here is `Misc`.
            pub fn from_name(name: &str) -> Self {
                match name {
                    $($name => Self::$variant,)*
                    _ => Self::Misc,
                }
            }

            /// The state in OpenCL's words, short enough for a column of a table.
            pub fn words(self) -> &'static str {
                match self {
                    $(Self::$variant => $words,)*
                }
            }
        }
    };
}

stalls! {
    Selected = "selected", "running";
    NotSelected = "not_selected", "ready to run";
    LongScoreboard = "long_scoreboard", "waiting for global memory";
    ShortScoreboard = "short_scoreboard", "waiting for local memory or a math function";
    Barrier = "barrier", "waiting at a barrier";
    Membar = "membar", "waiting at a memory fence";
    Wait = "wait", "waiting for the last result";
    MathPipeThrottle = "math_pipe_throttle", "arithmetic units busy";
    LgThrottle = "lg_throttle", "global memory queue full";
    MioThrottle = "mio_throttle", "local memory or math queue full";
    TexThrottle = "tex_throttle", "image queue full";
    ImcMiss = "imc_miss", "waiting for constant memory";
    NoInstructions = "no_instructions", "waiting for instructions";
    BranchResolving = "branch_resolving", "resolving a branch";
    DispatchStall = "dispatch_stall", "waiting for registers";
    Drain = "drain", "finishing its stores";
    Sleeping = "sleeping", "sleeping";
    Misc = "misc", "other";
}
