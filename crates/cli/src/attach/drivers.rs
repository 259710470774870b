//! The OpenCL drivers that a loader will find.

use super::{manifest, variable};
use std::path::PathBuf;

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
    chosen.map_or("/etc/OpenCL/vendors".into(), PathBuf::from)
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
    let listed = variable("OCL_ICD_FILENAMES").unwrap_or_default();
    let listed = listed.to_string_lossy();
    let listed = listed.split(':').filter(|library| !library.is_empty());
    (files.into_iter().chain(listed.map(|library| ("OCL_ICD_FILENAMES".into(), library.into()))))
        .map(|(origin, library)| Driver { origin: origin.display().to_string(), library })
        .collect()
}
