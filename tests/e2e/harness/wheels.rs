//! The wheels from PyPI that bring a loader of their own.

use super::{driver, missing};
use std::path::PathBuf;

/// A path in the folder that `make test` installs the wheels into. If it does not exist, the test
/// ends as [`missing`] describes.
pub fn need_wheel(path: &str) -> PathBuf {
    let folder = std::env::var_os("CLPROF_TEST_WHEELS").map(PathBuf::from);
    let path = folder.unwrap_or_else(|| driver::cache().join("wheels")).join(path);
    if !path.exists() {
        missing(path.display());
    }
    path
}

/// The folder of CUDA's `libOpenCL.so.1`, which has no layer support.
pub fn cuda_loader() -> PathBuf {
    if !cfg!(target_arch = "x86_64") {
        super::skip("NVIDIA has that wheel only for x86-64");
    }
    need_wheel("nvidia/cuda_opencl/lib")
}
