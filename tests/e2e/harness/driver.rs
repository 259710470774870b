//! The OpenCL drivers that tests run on, and where they are found.

use super::{build, skip};
use std::path::{Path, PathBuf};
use std::{env, fs};

/// An OpenCL driver.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Driver {
    /// The scripted one of `tests/mock-icd`.
    Mock,
    /// The system's PoCL: 3.1 on Debian 12.
    Pocl,
    /// PoCL 7.1.
    Pocl7,
    /// Intel's CPU runtime.
    Intel,
    /// Whatever `CLPROF_TEST_GPU` names.
    Gpu,
}

impl Driver {
    /// Every driver.
    pub const ALL: &[Self] = &[Self::Mock, Self::Pocl, Self::Pocl7, Self::Intel, Self::Gpu];
    /// Those that run kernels.
    pub const REAL: &[Self] = &[Self::Pocl, Self::Pocl7, Self::Intel, Self::Gpu];

    /// The folder for `OCL_ICD_VENDORS` that holds this driver alone. Skips the test without one.
    pub fn vendors(self) -> PathBuf {
        let name = format!("{self:?}").to_lowercase();
        let variable = format!("CLPROF_TEST_{}", name.to_uppercase());
        let folder = match (env::var_os(&variable), self) {
            (_, Self::Mock) => return build::mock(),
            (Some(folder), _) => folder.into(),
            (None, Self::Pocl) => system_pocl(),
            (None, _) => cache().join(&name).join("etc/OpenCL/vendors"),
        };
        let has_icd = |mut files: fs::ReadDir| {
            files.any(|file| {
                file.is_ok_and(|file| file.path().extension().is_some_and(|end| end == "icd"))
            })
        };
        if !fs::read_dir(&folder).is_ok_and(has_icd) {
            skip(format!("no such driver; {variable} names the folder of its .icd file"));
        }
        folder
    }
}

/// Where `make test` installs drivers.
pub(super) fn cache() -> PathBuf {
    let home = || Path::new(&env::var_os("HOME").unwrap_or_default()).join(".cache");
    env::var_os("XDG_CACHE_HOME").map_or_else(home, PathBuf::from).join("clprof-tests")
}

/// A folder with the system's PoCL, apart from its other drivers.
fn system_pocl() -> PathBuf {
    let (folder, icd) = (build::folder("pocl"), Path::new("/etc/OpenCL/vendors/pocl.icd"));
    fs::create_dir_all(&folder).unwrap();
    if icd.exists() {
        // It fails when the link is there already.
        let _ = std::os::unix::fs::symlink(icd, folder.join("pocl.icd"));
    }
    folder
}
