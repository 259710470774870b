//! The OpenCL drivers that a loader will find.

use super::manifest::{self, Entry};
use super::variable;
use std::env;
use std::path::{Path, PathBuf};

/// The variable that lists extra drivers for newer loaders.
pub const LIST_VARIABLE: &str = "OCL_ICD_FILENAMES";

const USUAL_FOLDER: &str = "/etc/OpenCL/vendors";

/// A GPU driver that may be installed without being registered.
struct GpuDriver {
    /// The driver's library, relative to a folder of libraries.
    library: &'static str,
    /// The usual name of the driver's `.icd` file.
    icd_file: &'static str,
}

const GPU_DRIVERS: [GpuDriver; 4] = [
    GpuDriver { library: "libnvidia-opencl.so.1", icd_file: "nvidia.icd" },
    GpuDriver { library: "libamdocl64.so", icd_file: "amdocl64.icd" },
    GpuDriver { library: "intel-opencl/libigdrcl.so", icd_file: "intel.icd" },
    GpuDriver { library: "libRusticlOpenCL.so.1", icd_file: "rusticl.icd" },
];

/// A driver that is registered with the loader.
pub struct Driver {
    /// The `.icd` file or the variable that names it.
    pub origin: String,
    /// The driver's library, as a path or a bare file name.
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
        Vec::from_iter(Entry::read(folder))
    } else if !folder.is_dir() && folder.to_string_lossy().contains(".so") {
        vec![Entry { file: "OCL_ICD_VENDORS".into(), library: folder.display().to_string() }]
    } else {
        manifest::entries(&folder, "icd")
    };
    let listed = variable(LIST_VARIABLE).unwrap_or_default();
    let listed = listed.to_string_lossy();
    let listed = listed.split(':').filter(|library| !library.is_empty());
    let listed =
        listed.map(|library| Driver { origin: LIST_VARIABLE.into(), library: library.into() });
    let in_file = |Entry { file, library }| Driver { origin: file.display().to_string(), library };
    files.into_iter().map(in_file).chain(listed).collect()
}

/// A GPU driver that is installed but has no `.icd` file, as is common in containers.
pub struct Unregistered {
    /// The driver's library.
    pub library: PathBuf,
    /// The usual name of the file that is missing.
    pub icd_file: &'static str,
}

/// Looks for unregistered GPU drivers in the usual folders of libraries.
pub fn unregistered() -> Vec<Unregistered> {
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
    // A driver in the usual folder counts as registered even if OCL_ICD_VENDORS leaves it out.
    let known =
        manifest::entries(Path::new(USUAL_FOLDER), "icd").into_iter().map(|entry| entry.library);
    let known: Vec<_> =
        known.chain(registered().into_iter().map(|driver| driver.library)).collect();
    let stem = |library: &str| {
        Path::new(library).file_name()?.to_str()?.split('.').next().map(String::from)
    };
    GPU_DRIVERS
        .into_iter()
        .filter(|GpuDriver { library, .. }| !known.iter().any(|other| stem(other) == stem(library)))
        .filter_map(|GpuDriver { library, icd_file }| {
            let library = folders.iter().map(|it| it.join(library)).find(|path| path.is_file())?;
            Some(Unregistered { library, icd_file })
        })
        .collect()
}
