//! The OpenCL drivers that a loader will find.

use super::{manifest, variable};
use std::env;
use std::path::{Path, PathBuf};

/// The variable in which newer loaders take further drivers.
pub const LIST_VARIABLE: &str = "OCL_ICD_FILENAMES";

const USUAL_FOLDER: &str = "/etc/OpenCL/vendors";

/// The library of each GPU driver, and the usual name of its `.icd` file.
const GPU_DRIVERS: [(&str, &str); 4] = [
    ("libnvidia-opencl.so.1", "nvidia.icd"),
    ("libamdocl64.so", "amdocl64.icd"),
    ("intel-opencl/libigdrcl.so", "intel.icd"),
    ("libRusticlOpenCL.so.1", "rusticl.icd"),
];

/// A driver that is registered with the loader.
pub struct Driver {
    /// The `.icd` file or the variable that names it.
    pub origin: String,
    /// Its library, as a path or a name.
    pub library: String,
}

/// Where `.icd` files are looked for.
pub fn folder() -> PathBuf {
    let chosen = variable("OCL_ICD_VENDORS").or_else(|| variable("OPENCL_VENDOR_PATH"));
    chosen.map_or(USUAL_FOLDER.into(), PathBuf::from)
}

/// Every registered driver.
pub fn registered() -> Vec<Driver> {
    let folder = folder();
    // ocl-icd also takes one .icd file, or one library, in place of the folder.
    let files = if folder.extension().is_some_and(|found| found == "icd") {
        Vec::from_iter(manifest::library_in(&folder).map(|library| (folder, library)))
    } else if !folder.is_dir() && folder.to_string_lossy().contains(".so") {
        vec![("OCL_ICD_VENDORS".into(), folder.display().to_string())]
    } else {
        manifest::entries(&folder, "icd")
    };
    let listed = variable(LIST_VARIABLE).unwrap_or_default();
    let listed = listed.to_string_lossy();
    let listed = listed.split(':').filter(|library| !library.is_empty());
    (files.into_iter().chain(listed.map(|library| (LIST_VARIABLE.into(), library.into()))))
        .map(|(origin, library)| Driver { origin: origin.display().to_string(), library })
        .collect()
}

/// GPU drivers that are installed but have no `.icd` file, as is common in containers, each with a
/// name for that file.
pub fn unregistered() -> Vec<(PathBuf, &'static str)> {
    let multiarch = format!("/usr/lib/{}-linux-gnu", env::consts::ARCH);
    let usual = [
        &multiarch,
        "/usr/lib64",
        "/usr/lib",
        "/usr/local/lib",
        "/usr/local/nvidia/lib64",
        "/opt/rocm/lib",
    ];
    let listed = variable("LD_LIBRARY_PATH").unwrap_or_default();
    let folders: Vec<_> = env::split_paths(&listed).chain(usual.map(PathBuf::from)).collect();
    // One that OCL_ICD_VENDORS merely leaves out is not a fault.
    let known = manifest::entries(Path::new(USUAL_FOLDER), "icd").into_iter().map(|entry| entry.1);
    let known: Vec<_> =
        known.chain(registered().into_iter().map(|driver| driver.library)).collect();
    let stem = |library: &str| {
        Path::new(library).file_name()?.to_str()?.split('.').next().map(String::from)
    };
    GPU_DRIVERS
        .into_iter()
        .filter(|(library, _)| !known.iter().any(|other| stem(other) == stem(library)))
        .filter_map(|(library, file)| {
            Some((folders.iter().map(|it| it.join(library)).find(|path| path.is_file())?, file))
        })
        .collect()
}
