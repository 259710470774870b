//! The two libraries that are embedded in `clprof`, and the paths from which programs load them.

use super::{cache, variable};
use anyhow::{Context, Result, ensure};
use std::borrow::Cow;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

/// The OpenCL layer, which records the program's calls.
pub const LAYER: Library = Library {
    file: "libcl_profiler_layer.so",
    #[cfg(embedded_layer)]
    embedded: Some(include_bytes!(env!("EMBEDDED_LAYER"))),
    #[cfg(not(embedded_layer))]
    embedded: None,
    replaced_by: Some("CLPROF_LAYER"),
    separators: ":",
};

/// The forwarding library, which adds layers to loaders that do not support them.
pub const FORWARDER: Library = Library {
    file: "libclprof_forward.so",
    embedded: Some(include_bytes!(env!("EMBEDDED_FORWARDER"))),
    replaced_by: None,
    separators: ": ",
};

/// A library for traced programs to load.
pub struct Library {
    /// The library's file name.
    pub file: &'static str,
    embedded: Option<&'static [u8]>,
    /// The environment variable with which a user can name another copy of the library.
    replaced_by: Option<&'static str>,
    /// The separators of the variable that lists the library, such as `LD_PRELOAD`. The library's
    /// path must not contain them.
    pub(super) separators: &'static str,
}

impl Library {
    /// An absolute path to the library, which is unpacked into the cache if need be.
    pub fn path(&self) -> Result<PathBuf> {
        let (path, bytes) = match (self.replacement()?, self.embedded) {
            (Some(path), _) => (Some(path), None),
            (None, Some(bytes)) => (self.installed(bytes), Some(Cow::Borrowed(bytes))),
            (None, None) => (Some(self.beside_executable()?), None),
        };
        let bytes = match (path, bytes) {
            (Some(path), _) if self.can_be_listed(&path) => return Ok(path),
            (Some(path), None) => fs::read(path)?.into(),
            (_, bytes) => bytes.unwrap_or_default(),
        };
        cache::unpack(self, &bytes)
    }

    pub(super) fn can_be_listed(&self, path: &Path) -> bool {
        !path.as_os_str().as_bytes().iter().any(|byte| self.separators.as_bytes().contains(byte))
    }

    fn replacement(&self) -> Result<Option<PathBuf>> {
        let Some((name, path)) = self.replaced_by.and_then(|name| Some((name, variable(name)?)))
        else {
            return Ok(None);
        };
        let header = super::program::header(Path::new(&path));
        let header = header.with_context(|| format!("cannot read {name}={path:?}"))?;
        ensure!(header.starts_with(b"\x7fELF"), "{name}={path:?} is not a shared library");
        Ok(Some(std::path::absolute(path)?))
    }

    /// The copy that a package put in `PREFIX/lib/clprof`, which every user can read.
    fn installed(&self, bytes: &[u8]) -> Option<PathBuf> {
        let executable = env::current_exe().ok()?;
        let path = executable.parent()?.parent()?.join("lib/clprof").join(self.file);
        (fs::read(&path).ok()? == bytes).then_some(path)
    }

    fn beside_executable(&self) -> Result<PathBuf> {
        let path = env::current_exe()?.with_file_name(self.file);
        ensure!(path.is_file(), "a debug build needs {}; run 'cargo build'", path.display());
        Ok(path)
    }
}
