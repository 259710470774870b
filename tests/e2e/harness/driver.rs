//! The OpenCL drivers that tests run on, and where they are found.

use super::{build, missing, skip};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::{env, fs};

/// An OpenCL driver.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Driver {
    /// The scripted driver of `tests/mock-icd`.
    Mock,
    /// The system's PoCL: 3.1 on Debian 12.
    Pocl,
    /// PoCL 7.1.
    Pocl7,
    /// Intel's CPU runtime.
    Intel,
    /// Mesa's rusticl on llvmpipe. Before version 24 its events have no real times.
    Rusticl,
    /// The simulator Oclgrind.
    Oclgrind,
    /// Whatever `CLPROF_TEST_GPU` names.
    Gpu,
}

impl Driver {
    /// The drivers that most tests run on. rusticl and Oclgrind have a few tests of their own.
    pub const ALL: &[Self] = &[Self::Mock, Self::Pocl, Self::Pocl7, Self::Intel, Self::Gpu];
    /// The drivers of [`ALL`](Self::ALL) that run kernels.
    pub const REAL: &[Self] = &[Self::Pocl, Self::Pocl7, Self::Intel, Self::Gpu];

    /// The folder for `OCL_ICD_VENDORS` that holds only this driver. If the driver is not
    /// installed, the test ends as [`missing`] describes.
    pub fn vendors(self) -> PathBuf {
        if self == Self::Gpu {
            super::gpu::share();
        }
        let name = format!("{self:?}").to_lowercase();
        let variable = format!("CLPROF_TEST_{}", name.to_uppercase());
        let folder = match (env::var_os(&variable), self) {
            (_, Self::Mock) => return build::mock(),
            (Some(folder), _) => folder.into(),
            (None, Self::Pocl | Self::Rusticl) => {
                let icd = fs::read_to_string(format!("/etc/OpenCL/vendors/{name}.icd"));
                folder_for(&name, icd.ok())
            }
            (None, Self::Oclgrind) => {
                let library = "/usr/lib/oclgrind/liboclgrind-rt-icd.so";
                folder_for(&name, Path::new(library).exists().then(|| format!("{library}\n")))
            }
            (None, _) => cache().join(&name).join("etc/OpenCL/vendors"),
        };
        let has_icd = |mut files: fs::ReadDir| {
            files.any(|file| {
                file.is_ok_and(|file| file.path().extension().is_some_and(|end| end == "icd"))
            })
        };
        if !fs::read_dir(&folder).is_ok_and(has_icd) {
            if self == Self::Gpu || self == Self::Intel && !cfg!(target_arch = "x86_64") {
                skip(format!("no such driver; {variable} names the folder of its .icd file"));
            }
            missing(format_args!("the driver {name} ({variable} names another copy)"));
        }
        folder
    }

    /// The variables without which the driver shows no device.
    pub(super) fn variables(self) -> &'static [(&'static str, &'static str)] {
        match self {
            Self::Rusticl => &[("RUSTICL_ENABLE", "llvmpipe"), ("LP_CL", "1")],
            _ => &[],
        }
    }
}

/// Where `make test` installs drivers and tools.
pub(super) fn cache() -> PathBuf {
    let home = || Path::new(&env::var_os("HOME").unwrap_or_default()).join(".cache");
    env::var_os("XDG_CACHE_HOME").map_or_else(home, PathBuf::from).join("clprof-tests")
}

/// A folder with an `.icd` file of this content, which keeps a driver of the system apart from the
/// system's other drivers.
fn folder_for(name: &str, icd: Option<String>) -> PathBuf {
    let folder = build::folder(name);
    fs::create_dir_all(&folder).unwrap();
    if let Some(icd) = icd {
        // Other tests may be reading the file, so it is replaced in one step.
        let draft = tempfile::NamedTempFile::new_in(&folder).unwrap();
        fs::write(&draft, icd).unwrap();
        fs::set_permissions(&draft, PermissionsExt::from_mode(0o644)).unwrap();
        draft.persist(folder.join(format!("{name}.icd"))).unwrap();
    }
    folder
}
