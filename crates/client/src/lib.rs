//! The OpenCL calls that `clprof` makes itself, through `opencl3`.
//!
//! The loader is opened at the first call, so that `clprof` also starts where there is none.

mod device;
pub mod loader;

pub use cl3;
pub use device::{Device, devices};
pub use opencl3;

use anyhow::{Result, anyhow};
use cl3::error_codes::{ClError, DLOPEN_FUNCTION_NOT_AVAILABLE, DLOPEN_RUNTIME_LOAD_FAILED};
use clprof_api::constants::error_name;

/// Turns the error code of an OpenCL call into a message that names the function.
pub trait Checked<T> {
    /// The call's result, or an error such as `clBuildProgram: CL_BUILD_PROGRAM_FAILURE`.
    fn checked(self, function: &str) -> Result<T>;
}

impl<T, E: Into<ClError>> Checked<T> for Result<T, E> {
    fn checked(self, function: &str) -> Result<T> {
        self.map_err(|error| match error.into().0 {
            DLOPEN_RUNTIME_LOAD_FAILED => {
                anyhow!("cannot open the OpenCL loader, {}", loader::NAME)
            }
            DLOPEN_FUNCTION_NOT_AVAILABLE => anyhow!("the OpenCL loader lacks {function}"),
            code => anyhow!("{function}: {}", error_name(code)),
        })
    }
}
