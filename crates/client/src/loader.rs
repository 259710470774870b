//! The OpenCL loader that this process calls.

use anyhow::{Context, Result, anyhow};
use std::ffi::{OsStr, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

/// The name under which programs are linked to a loader.
pub const NAME: &str = "libOpenCL.so.1";

/// The file of the loader that a program without a search path of its own would get.
pub fn system_path() -> Result<PathBuf> {
    let library = open(NAME.as_ref()).context("cannot open the OpenCL loader")?;
    // SAFETY: the symbol is used only as an address, and is never called.
    let symbol = unsafe { library.get::<*const c_void>("clGetPlatformIDs") };
    let address = symbol.context("the OpenCL loader lacks clGetPlatformIDs")?.addr();
    let file = clprof_os::process::library_of(address).context("the loader has no file")?;
    Ok(OsStr::from_bytes(file.as_bytes()).into())
}

/// Makes `command`, which starts `clprof` again, call the loader at `path`.
pub fn choose(command: &mut Command, path: &Path) {
    command.env("OPENCL_DYLIB_PATH", path);
}

/// Loads a driver's library as a loader would, to learn whether that works.
pub fn load_driver(library: &OsStr) -> Result<()> {
    open(library).map(drop).map_err(|why| anyhow!("{}", why.root_cause()))
}

/// The library is never closed, because drivers do not survive that.
fn open(library: &OsStr) -> Result<&'static libloading::Library> {
    // SAFETY: loaders and drivers are made to be opened by any program, at any time.
    Ok(Box::leak(Box::new(unsafe { libloading::Library::new(library) }?)))
}
