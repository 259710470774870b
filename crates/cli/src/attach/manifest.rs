//! The `.lay` files, through which a loader gives a layer to every program.

use super::libraries::LAYER;
use std::path::{Path, PathBuf};
use std::{fs, io};
use tempfile::TempDir;

/// The variable that moves [`folder`].
pub const FOLDER_VARIABLE: &str = "OPENCL_LAYER_PATH";

/// Where loaders look for `.lay` files.
pub fn folder() -> PathBuf {
    super::variable(FOLDER_VARIABLE).map_or("/etc/OpenCL/layers".into(), PathBuf::from)
}

/// If the layer is installed for every program, a folder of the other `.lay` files. A loader would
/// otherwise load both that copy and ours, and each call would be recorded twice.
pub fn without_ours() -> io::Result<Option<TempDir>> {
    let (ours, others): (Vec<_>, Vec<_>) = entries(&folder(), "lay")
        .into_iter()
        .partition(|(_, library)| Path::new(library).ends_with(LAYER.file));
    if ours.is_empty() {
        return Ok(None);
    }
    let copy = tempfile::Builder::new().prefix("clprof-layers-").tempdir()?;
    for (file, _) in others {
        fs::copy(&file, copy.path().join(file.file_name().unwrap_or_default()))?;
    }
    Ok(Some(copy))
}

/// The files of `folder` with this extension, in order, each with the library that it names.
pub(super) fn entries(folder: &Path, extension: &str) -> Vec<(PathBuf, String)> {
    let files = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut entries: Vec<_> = files
        .filter(|file| file.extension().is_some_and(|found| found == extension))
        .filter_map(|file| library_in(&file).map(|library| (file, library)))
        .collect();
    entries.sort();
    entries
}

/// The first line of a `.lay` or `.icd` file.
pub(super) fn library_in(file: &Path) -> Option<String> {
    Some(fs::read_to_string(file).ok()?.lines().next().unwrap_or_default().trim().into())
}
