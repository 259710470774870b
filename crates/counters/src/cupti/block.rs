//! How CUPTI's functions are declared here, so that building needs no CUDA toolkit.
//!
//! Each function takes one struct of parameters, called a block here. A block starts with its own
//! size and a reserved pointer.

use crate::Problem;
use libloading::Library;
use std::ffi::{CStr, c_char, c_void};

pub type Object = *mut c_void;
pub type Names = *const *const c_char;

/// The `CUPTI_API_VERSION` of CUDA 12.6, the first that has the PM sampler.
pub const OLDEST_VERSION: u32 = 24;
pub const OUT_OF_MEMORY: u32 = 8;

/// A CUPTI call that failed, with its `CUptiResult`.
#[derive(Clone, Copy, Debug)]
pub struct Failure {
    pub function: &'static str,
    pub code: u32,
}

impl From<Failure> for Problem {
    fn from(Failure { function, code }: Failure) -> Self {
        let why = match code {
            35 | 40 => {
                "NVIDIA's driver lets only administrators read counters; run as root (in a \
                 container, with the capability SYS_ADMIN), or load the module nvidia with \
                 NVreg_RestrictProfilingToAdminUsers=0"
            }
            26 | 39 => {
                "another process is using the GPU's counters; stop it (for DCGM: 'dcgmi profile \
                 --pause'), and count in one process for each GPU"
            }
            27 | 33 | 41..=46 => {
                "CUPTI cannot sample this GPU as it is set up; it needs GA10x or a later chip, \
                 outside MIG, SLI, vGPU and confidential computing"
            }
            _ => {
                "CUPTI failed; it must be as new as the GPU and no newer than the driver (choose \
                 one with --cupti), on GA10x or a later chip, and outside sandboxes such as gVisor"
            }
        };
        format!("{why} ({function} gave {code})")
    }
}

#[repr(C)]
pub struct Block<T> {
    pub size: usize,
    pub reserved: *mut c_void,
    pub fields: T,
}

/// How a function's block is laid out.
#[cfg_attr(not(test), allow(dead_code, reason = "the names are for checking against the headers"))]
pub struct Declaration {
    pub function: &'static str,
    /// The block's name in CUPTI's headers.
    pub block: &'static str,
    pub fields: &'static [Field],
}

/// One field of a block.
#[cfg_attr(not(test), allow(dead_code, reason = "the names are for checking against the headers"))]
pub struct Field {
    /// The field's name in CUPTI's headers.
    pub name: &'static str,
    pub offset: usize,
    pub size: usize,
    /// The first version of CUPTI's API that has the field.
    pub since: u32,
    /// Whether the block's stated size includes the field.
    pub is_counted: bool,
}

impl Declaration {
    /// The block size to pass to this version of CUPTI, which refuses a block that includes a field
    /// it does not know. CUPTI's sizes leave out the padding after the last field.
    pub fn size(&self, version: u32) -> usize {
        let last = self.fields.iter().rfind(|field| field.is_counted && field.since <= version);
        last.map_or(size_of::<Block<()>>(), |field| field.offset + field.size)
    }
}

/// Declares CUPTI's functions. A row is `method = function(Struct = BlockInC { field: Type =
/// fieldInC, })`, with `since VERSION` after a field that the oldest API lacks, and `counted false`
/// after one that CUPTI leaves out of the size. Each row becomes a
/// method of the struct named first, which returns the block with CUPTI's results filled in.
macro_rules! functions {
    ($api:ident: $($method:ident = $symbol:ident($struct:ident = $block:ident {
        $($field:ident: $type:ty = $name:ident $(since $since:literal)? $(counted $counted:literal)?,)*
    });)*) => {
        $(
            #[repr(C)]
            #[derive(Clone, Copy, Default)]
            pub struct $struct { $(pub $field: $type),* }

            impl $struct {
                const DECLARATION: Declaration = Declaration {
                    function: stringify!($symbol),
                    block: stringify!($block),
                    fields: &[$(Field {
                        name: stringify!($name),
                        offset: std::mem::offset_of!(Block<$struct>, fields.$field),
                        size: size_of::<$type>(),
                        since: [$($since,)? OLDEST_VERSION][0],
                        is_counted: [$($counted,)? true][0],
                    }),*],
                };
            }
        )*

        #[cfg(test)]
        pub const DECLARATIONS: &[Declaration] = &[$($struct::DECLARATION),*];

        /// These functions in a loaded CUPTI.
        pub struct $api {
            $($method: unsafe extern "C" fn(*mut Block<$struct>) -> u32,)*
            pub library: &'static libloading::Library,
            /// The library's `CUPTI_API_VERSION`.
            version: u32,
        }

        impl $api {
            /// Looks up every function. The error is the name of one that the library lacks.
            pub fn new(library: &'static libloading::Library) -> Result<Self, &'static str> {
                let mut version = OLDEST_VERSION;
                // SAFETY: each symbol is given the type that CUPTI's headers declare, and the
                // library is never unloaded. `cuptiGetVersion` writes one `u32` to `version`.
                unsafe {
                    let get_version: unsafe extern "C" fn(*mut u32) -> u32 =
                        symbol(library, "cuptiGetVersion")?;
                    get_version(&mut version);
                    Ok(Self {
                        $($method: symbol(library, stringify!($symbol))?,)*
                        library,
                        version: version.max(OLDEST_VERSION),
                    })
                }
            }

            $(
                /// # Safety
                /// The CUPTI objects in `fields` must be live, and each pointer must be valid for
                /// the size that is passed with it.
                pub unsafe fn $method(&self, fields: $struct) -> Result<$struct, Failure> {
                    let size = $struct::DECLARATION.size(self.version);
                    let mut block = Block { size, reserved: std::ptr::null_mut(), fields };
                    // SAFETY: the block has the layout and size that the function expects, and the
                    // caller guarantees that the objects and pointers in it are valid.
                    match unsafe { (self.$method)(&mut block) } {
                        0 => Ok(block.fields),
                        code => Err(Failure { function: stringify!($symbol), code }),
                    }
                }
            )*
        }
    };
}

pub(super) use functions;

impl Failure {
    /// The result of a function that takes no block.
    pub fn check(function: &'static str, code: u32) -> Result<(), Self> {
        if code == 0 { Ok(()) } else { Err(Self { function, code }) }
    }

    /// Whether a failed `decode` means that the hardware's buffer overflowed.
    pub fn is_overflow(self) -> bool {
        self.code == OUT_OF_MEMORY
    }
}

/// # Safety
/// `T` must be the type of the function `name`.
pub unsafe fn symbol<T: Copy>(
    library: &'static Library,
    name: &'static str,
) -> Result<T, &'static str> {
    // SAFETY: the caller guarantees that the symbol has the type `T`.
    unsafe { library.get::<T>(name) }.map(|symbol| *symbol).map_err(|_| name)
}

/// # Safety
/// `text` must be null or a C string.
pub unsafe fn string(text: *const c_char) -> String {
    if text.is_null() {
        return String::new();
    }
    // SAFETY: `text` is not null, so the caller guarantees that it is a C string.
    unsafe { CStr::from_ptr(text) }.to_string_lossy().into()
}
