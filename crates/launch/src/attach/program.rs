//! What can be learnt about a program without running it.

use anyhow::{Context, Result};
use std::ffi::OsStr;
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

/// An executable file.
pub struct Program {
    path: PathBuf,
    header: Vec<u8>,
}

/// A property of a program that keeps the layer from being loaded into it.
pub struct Obstacle {
    /// The property, worded to follow the program's name in a sentence.
    pub what: &'static str,
    /// What the user can do.
    pub fix: &'static str,
}

impl Program {
    /// Finds `name` as a shell would.
    pub fn find(name: &OsStr) -> Result<Self> {
        let path = if name.as_bytes().contains(&b'/') {
            name.into()
        } else {
            let folders = env::var_os("PATH").unwrap_or_default();
            let mut paths = env::split_paths(&folders).map(|folder| folder.join(name));
            let runs = |metadata: fs::Metadata| metadata.is_file() && metadata.mode() & 0o111 != 0;
            let found = paths.find(|path| fs::metadata(path).is_ok_and(runs));
            found.with_context(|| format!("no program {name:?} on PATH"))?
        };
        let header = header(&path).with_context(|| format!("cannot read {path:?}"))?;
        Ok(Self { path, header })
    }

    /// The program's file.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// What keeps the layer from being loaded into the program, if anything.
    pub fn obstacle(&self) -> Option<Obstacle> {
        let class = self.header.strip_prefix(b"\x7fELF")?.first()?;
        let (what, fix) = if self.is_privileged() {
            ("is setuid or setgid, where the layer stays off", "profile a copy without that bit")
        } else if *class == 1 {
            ("is a 32-bit program, and the layer is 64-bit", "profile a 64-bit build")
        } else if self.libraries()?.is_empty() {
            ("is statically linked", "link it to libOpenCL.so.1")
        } else if self.libraries()?.iter().any(|it| it.is_loader() && it.path.is_none()) {
            (
                "needs an OpenCL loader that is not installed",
                "install one, such as the package ocl-icd-libopencl1",
            )
        } else {
            return None;
        };
        Some(Obstacle { what, fix })
    }

    /// The OpenCL loader that the dynamic linker loads for the program at start-up.
    pub fn linked_loader(&self) -> Option<PathBuf> {
        self.libraries()?.into_iter().find(Dependency::is_loader)?.path
    }

    fn is_privileged(&self) -> bool {
        let (user, group) = (clprof_os::process::user(), clprof_os::process::group());
        fs::metadata(&self.path).is_ok_and(|metadata| {
            metadata.mode() & libc::S_ISUID != 0 && metadata.uid() != user
                || metadata.mode() & libc::S_ISGID != 0 && metadata.gid() != group
        })
    }

    /// The libraries that the program is linked to. `None` if `ldd` cannot be run.
    fn libraries(&self) -> Option<Vec<Dependency>> {
        // The path is resolved first, because `$ORIGIN` is the folder of the file and not of a link
        // to it.
        let output = Command::new("ldd").arg(self.path.canonicalize().ok()?).output().ok()?;
        let listing = String::from_utf8_lossy(&output.stdout);
        let libraries = listing.lines().filter_map(|line| line.trim().split_once(" => "));
        let place = |rest: &str| rest.rsplit_once(" (0x").map(|(path, _)| path.into());
        Some(
            libraries
                .map(|(name, rest)| Dependency { name: name.into(), path: place(rest) })
                .collect(),
        )
    }
}

/// A library that a program is linked to.
struct Dependency {
    name: String,
    /// Where the dynamic linker finds it, if it does.
    path: Option<PathBuf>,
}

impl Dependency {
    fn is_loader(&self) -> bool {
        self.name.starts_with("libOpenCL")
    }
}

/// Whether the loader at `path` reads `OPENCL_LAYERS`.
pub fn has_layers(path: &Path) -> bool {
    mentions(path, "OPENCL_LAYERS")
}

/// Whether the loader's file contains the name of `variable`. A loader has no way to say what it
/// supports, so this is how its features are found.
pub fn mentions(loader: &Path, variable: &str) -> bool {
    let holds = |bytes: Vec<u8>| bytes.windows(variable.len()).any(|it| it == variable.as_bytes());
    fs::read(loader).is_ok_and(holds)
}

/// Whether the file is an executable or a shared library.
pub(crate) fn is_elf(path: &Path) -> bool {
    header(path).is_ok_and(|header| header.starts_with(b"\x7fELF"))
}

/// The first bytes of a file.
pub(super) fn header(path: &Path) -> io::Result<Vec<u8>> {
    let mut header = Vec::new();
    fs::File::open(path)?.take(16).read_to_end(&mut header)?;
    Ok(header)
}
