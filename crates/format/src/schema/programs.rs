//! Programs, their parts, and the variants of kernels that come from them.

use super::facts::facts;
use super::{Category, Fact};
use clprof_api::Function;
use serde::{Deserialize, Serialize};
use std::fmt;

/// A program's id, from 0 in each process. Traces and dumps spell it as opencl-kernel-profiler does,
/// such as `clkp_p3`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ProgramId(pub u64);

impl ProgramId {
    const PREFIX: &str = "clkp_p";

    /// The id that is spelled in this way.
    pub fn from_name(name: &str) -> Option<Self> {
        name.strip_prefix(Self::PREFIX)?.parse().ok().map(Self)
    }
}

impl fmt::Display for ProgramId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}{}", Self::PREFIX, self.0)
    }
}

/// Stores a program as its name, and an unknown one as empty text.
pub(super) mod by_name {
    use super::ProgramId;
    use serde::{Deserialize, Deserializer, Serializer};

    #[allow(clippy::ref_option, reason = "serde passes a reference to the field")]
    pub fn serialize<S: Serializer>(id: &Option<ProgramId>, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_str(&id.map(|id| id.to_string()).unwrap_or_default())
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Option<ProgramId>, D::Error> {
        Ok(ProgramId::from_name(&String::deserialize(from)?))
    }
}

/// A program's name in arguments and dumps.
pub fn program_name(id: u64) -> String {
    ProgramId(id).to_string()
}

/// Which part of a program an event holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ProgramContent {
    /// OpenCL C.
    Source,
    /// SPIR-V or another intermediate language.
    Il,
    /// The binary for the device at this index.
    Binary(u32),
    /// The options given to this function.
    Options(Function),
}

impl ProgramContent {
    const FROM_SOURCE: Function = Function::of_row("clCreateProgramWithSource");
    const FROM_IL: Function = Function::of_row("clCreateProgramWithIL");
    const FROM_BINARY: Function = Function::of_row("clCreateProgramWithBinary");
    const SUFFIX: &str = "-args";

    /// The function that is given this part.
    pub fn function(self) -> Function {
        match self {
            Self::Source => Self::FROM_SOURCE,
            Self::Il => Self::FROM_IL,
            Self::Binary(_) => Self::FROM_BINARY,
            Self::Options(function) => function,
        }
    }

    /// The name of the event that holds this part.
    pub fn event_name(self) -> String {
        [self.function().name(), Self::SUFFIX].concat()
    }

    /// The part that an event of this name holds. `index` is that of a binary's device.
    pub(crate) fn of_event(name: &str, index: u32) -> Option<Self> {
        Some(match super::function_named(name.strip_suffix(Self::SUFFIX)?)? {
            Self::FROM_SOURCE => Self::Source,
            Self::FROM_IL => Self::Il,
            Self::FROM_BINARY => Self::Binary(index),
            function => Self::Options(function),
        })
    }

    /// What follows the program's name in the name of this part's file. A program may be built
    /// more than once, so `build` counts its builds from 1.
    pub fn file_suffix(self, bytes: &[u8], build: u32) -> String {
        match self {
            Self::Source => ".cl".to_owned(),
            Self::Il => if is_spirv(bytes) { ".spv" } else { ".il" }.to_owned(),
            Self::Binary(index) => format!("-{index}.bin"),
            Self::Options(_) if build == 1 => ".options".to_owned(),
            Self::Options(_) => format!("-{build}.options"),
        }
    }
}

/// Whether this IL is SPIR-V.
pub fn is_spirv(il: &[u8]) -> bool {
    il.starts_with(&0x0723_0203_u32.to_le_bytes())
}

facts! {
    /// A kernel name with one program content and one set of build options. Kernels of one name
    /// may do quite different work; kernels of one variant do not.
    Variant = Meta "variant" {
        /// Its id in the process, as in the argument `variant` of a launch.
        variant: u64,
        /// The kernel.
        kernel_name: String,
        /// The name that the program had given the kernel object.
        label: Option<String>,
        /// The id of the first program that it came from, if that program's creation was seen.
        program: Option<u64>,
        /// A hash of the program's source, IL or binary, with its headers, inputs and specialisation
        /// constants. It is the same in every run.
        content: Option<u64>,
        /// The build options.
        options: String,
    }

    /// A program was linked from other programs, or compiled with them as its headers.
    ProgramInputs = Meta "program_inputs" {
        /// The program's id.
        program: u64,
        /// The ids of the others, in the order given.
        inputs: Vec<u64>,
    }

    /// A build ended whose call had a callback and succeeded. It is stated only if the build went on
    /// after the call, or failed.
    AsyncBuild = Meta "async_build" {
        /// The program's id.
        program: u64,
        /// The function that started the build.
        call: String,
        /// How long the build went on after that call had returned. It ended at this event's time.
        duration_ns: u64,
        /// The error's name, if the build failed.
        error: Option<String>,
        /// The log of a failed build, if sources are recorded.
        log: Option<String>,
    }
}
