//! The description of a launch, as it stands in `manifest.json`. The names of these fields and
//! variants are the stored format: changing one takes a new [`VERSION`](crate::VERSION).

use crate::Element;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// Everything about a launch but its bulk data. Programs, headers and memories are referred to by
/// their place in these lists.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Manifest {
    /// The kernel's name.
    pub kernel: String,
    /// Which launch of that name it was in its process, counted from 1.
    pub dispatch: u64,
    /// Which variant of the kernel it was, if the program's content was seen.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub variant: Option<Variant>,
    /// Where it ran.
    pub origin: Origin,
    /// How long it took there, if the driver told.
    pub duration_ns: Option<u64>,
    /// Its work-items.
    pub shape: Shape,
    /// The last one holds the kernel. Any others are linked into it.
    pub programs: Vec<Program>,
    /// The files that the sources include.
    pub headers: Vec<Header>,
    /// The memory that the arguments reach. No two of these overlap.
    pub memories: Vec<Memory>,
    /// The kernel's arguments, in order.
    pub arguments: Vec<Argument>,
}

impl Manifest {
    /// The type of a memory's elements, if the arguments that use it agree on one.
    pub fn element(&self, memory: usize) -> Option<Element> {
        let users = self.arguments.iter().filter(|it| it.value.memory() == Some(memory));
        let mut elements = users.map(Argument::element);
        let first = elements.next()??;
        elements.all(|element| element == Some(first)).then_some(first)
    }
}

/// What tells a kernel from others of its name, as in the trace's fact `variant`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Variant {
    /// A hash of the program's content.
    pub content: u64,
    /// The build options.
    pub options: String,
}

/// The software and the device of a launch.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Origin {
    /// The version of clprof.
    pub clprof: String,
    /// `CL_DEVICE_NAME`.
    pub device: String,
    /// `CL_PLATFORM_NAME`.
    pub platform: String,
    /// `CL_DRIVER_VERSION`.
    pub driver: String,
}

/// The sizes of a launch. Each list has an entry for each dimension.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Shape {
    /// The global size.
    pub global: Vec<u64>,
    /// The local size, unless it was left to the driver.
    pub local: Option<Vec<u64>>,
    /// The global offset, if one was given.
    pub offset: Option<Vec<u64>>,
}

/// One `cl_program`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Program {
    /// What it was made from.
    pub form: Form,
    /// What was then done with it.
    pub step: Step,
    /// The options of that step.
    pub options: String,
    /// For a source, the header that each `#include` found, by the name in the directive.
    #[serde(default)]
    pub includes: BTreeMap<String, usize>,
    /// For IL, the specialisation constants that were set.
    #[serde(default)]
    pub constants: Vec<Constant>,
    /// For a link, its inputs, which come earlier in the list.
    #[serde(default)]
    pub inputs: Vec<usize>,
}

impl Program {
    /// A program that nothing has been done with.
    pub fn new(form: Form) -> Self {
        Self {
            form,
            step: Step::None,
            options: String::new(),
            includes: BTreeMap::new(),
            constants: Vec::new(),
            inputs: Vec::new(),
        }
    }
}

/// What a program was made from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Form {
    /// OpenCL C.
    Source,
    /// An intermediate language, such as SPIR-V.
    Il,
    /// A binary for the device of the [`Origin`].
    Binary,
    /// Other programs, by `clLinkProgram`.
    Link,
}

/// The call that readied a program.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    /// No further call: the result of a link, or a binary that was linked as it was loaded.
    None,
    /// `clCompileProgram`.
    Compile,
    /// `clBuildProgram`.
    Build,
}

/// A specialisation constant.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Constant {
    /// Its id in the IL.
    pub id: u32,
    /// Its bytes.
    #[serde(with = "hex")]
    pub value: Vec<u8>,
}

/// A file that a source includes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Header {
    /// The name under which it was first included. It is only ever shown, never opened.
    pub name: String,
    /// The header that each of its own `#include` directives found.
    #[serde(default)]
    pub includes: BTreeMap<String, usize>,
}

/// One piece of memory, which any number of arguments may share.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Memory {
    /// How it was allocated.
    #[serde(flatten)]
    pub allocation: Allocation,
    /// Its size. An image's pixels are packed, with no padding after a row.
    pub bytes: u64,
    /// Whether the launch changed it. If not, its contents are stored once.
    pub changed: bool,
}

/// How memory was allocated. Flags have the values of OpenCL's headers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Allocation {
    /// A buffer, or the part of one that the launch's sub-buffers cover.
    Buffer {
        /// Its `cl_mem_flags`.
        flags: u64,
    },
    /// An image with storage of its own.
    Image {
        /// Its `cl_mem_flags`.
        flags: u64,
    },
    /// Shared virtual memory.
    Svm {
        /// Its `cl_svm_mem_flags`.
        flags: u64,
    },
    /// From `clHostMemAllocINTEL`.
    UsmHost,
    /// From `clDeviceMemAllocINTEL`.
    UsmDevice,
    /// From `clSharedMemAllocINTEL`.
    UsmShared,
}

impl Allocation {
    /// Whether a kernel is given a pointer into it, as opposed to a `cl_mem`.
    pub fn is_addressed(self) -> bool {
        !matches!(self, Self::Buffer { .. } | Self::Image { .. })
    }
}

/// One argument of the kernel.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Argument {
    /// Its name in the source, if the driver told.
    pub name: Option<String>,
    /// Its type in the source, such as `float4*`, if the driver told.
    pub r#type: Option<String>,
    /// Whether the source forbids writing through it, as far as the driver told.
    #[serde(default)]
    pub read_only: bool,
    /// What it was set to.
    #[serde(flatten)]
    pub value: Value,
}

impl Argument {
    /// The type of the elements that it points to, if that is one of OpenCL's own.
    pub fn element(&self) -> Option<Element> {
        match &self.value {
            Value::Image { image, .. } => Element::of_channel(image.channel_type),
            _ => Element::of_type(self.r#type.as_ref()?),
        }
    }
}

/// What an argument was set to.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Value {
    /// A scalar, a vector, a struct or a null buffer.
    Plain {
        /// Its bytes.
        #[serde(with = "hex")]
        value: Vec<u8>,
    },
    /// A size with no value: local memory, or a null buffer if the parameter is a global pointer.
    Local {
        /// The size.
        bytes: u64,
    },
    /// A buffer or a sub-buffer.
    Buffer {
        /// The memory that it lies in.
        memory: usize,
        /// Where it begins there.
        offset: u64,
        /// Its size.
        bytes: u64,
    },
    /// A pointer into SVM or USM.
    Pointer {
        /// The memory that it points into.
        memory: usize,
        /// How far into it.
        offset: u64,
    },
    /// An image. Its memory is a buffer if the image was made over one.
    Image {
        /// The memory that holds its pixels.
        memory: usize,
        /// Where they begin there.
        offset: u64,
        /// The size of the part that it covers.
        bytes: u64,
        /// Its format and size.
        image: Image,
    },
    /// A sampler.
    Sampler {
        /// Whether coordinates run from 0 to 1.
        normalized: bool,
        /// Its `cl_addressing_mode`.
        addressing: u32,
        /// Its `cl_filter_mode`.
        filter: u32,
    },
}

impl Value {
    /// The memory that it reaches, if any.
    pub fn memory(&self) -> Option<usize> {
        match *self {
            Self::Buffer { memory, .. }
            | Self::Pointer { memory, .. }
            | Self::Image { memory, .. } => Some(memory),
            Self::Plain { .. } | Self::Local { .. } | Self::Sampler { .. } => None,
        }
    }
}

/// The format and size of an image.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Image {
    /// Its `cl_mem_object_type`.
    pub r#type: u32,
    /// Its `cl_channel_order`.
    pub channel_order: u32,
    /// Its `cl_channel_type`.
    pub channel_type: u32,
    /// The bytes of one pixel.
    pub pixel_bytes: u64,
    /// Its size as `clEnqueueReadImage` takes it: the number of an array's layers follows the last
    /// dimension, and what is left over is 1.
    pub region: [u64; 3],
    /// For a 2D image over a buffer, the bytes from one row to the next. Otherwise it is 0.
    pub row_pitch: u64,
}

impl Image {
    /// The size of its pixels without padding, unless that overflows.
    pub fn packed_bytes(&self) -> Option<u64> {
        self.region.iter().try_fold(self.pixel_bytes, |bytes, &size| bytes.checked_mul(size))
    }
}
