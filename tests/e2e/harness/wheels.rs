//! The wheels from PyPI that bring a loader of their own.

use super::{driver, skip};
use std::path::PathBuf;

/// A path in the folder that `make test` installs them into. Skips the test if it is missing.
pub fn need_wheel(path: &str) -> PathBuf {
    let folder = std::env::var_os("CLPROF_TEST_WHEELS").map(PathBuf::from);
    let path = folder.unwrap_or_else(|| driver::cache().join("wheels")).join(path);
    if !path.exists() {
        skip(format!("{} is missing; 'make test' installs it", path.display()));
    }
    path
}

/// The folder of CUDA's `libOpenCL.so.1`, which has no layer support.
pub fn cuda_loader() -> PathBuf {
    need_wheel("nvidia/cuda_opencl/lib")
}
