//! The `.lay` files, which make a loader load a layer into every program.

use super::libraries::LAYER;
use anyhow::{Context, Result, ensure};
use std::fs::{self, DirBuilder, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::Command;
use tempfile::TempDir;

/// The environment variable that overrides the default of [`folder`].
pub const FOLDER_VARIABLE: &str = "OPENCL_LAYER_PATH";

const USUAL_FOLDER: &str = "/etc/OpenCL/layers";
const FILE: &str = "clprof.lay";

/// Where loaders look for `.lay` files.
pub fn folder() -> PathBuf {
    super::variable(FOLDER_VARIABLE).map_or(USUAL_FOLDER.into(), PathBuf::from)
}

/// Writes clprof's `.lay` file and returns its path. The file names a copy of the layer in the same
/// folder, because other users cannot read this user's cache, and must not load code that this user
/// can change.
pub fn install(folder: &Path) -> Result<PathBuf> {
    let layer = fs::read(LAYER.path()?)?;
    let put = |name: &str, bytes: &[u8]| -> io::Result<()> {
        DirBuilder::new().recursive(true).mode(0o755).create(folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(bytes)?;
        file.as_file().set_permissions(Permissions::from_mode(0o644))?;
        Ok(file.persist(folder.join(name)).map(drop)?)
    };
    put(LAYER.file, &layer)
        .and_then(|()| put(FILE, &text(folder)))
        .with_context(|| hint(folder))?;
    Ok(folder.join(FILE))
}

/// Removes what [`install`] wrote, and returns whether there was anything.
pub fn uninstall(folder: &Path) -> Result<bool> {
    let mut found = false;
    for name in [FILE, LAYER.file] {
        match fs::remove_file(folder.join(name)) {
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            removed => found = removed.map(|()| true).with_context(|| hint(folder))?,
        }
    }
    Ok(found)
}

fn text(folder: &Path) -> Vec<u8> {
    [folder.join(LAYER.file).as_os_str().as_bytes(), b"\n"].concat()
}

fn hint(folder: &Path) -> String {
    format!("cannot change {} (use sudo, or --dir with a folder of your own)", folder.display())
}

/// Fails if `loader` does not read `.lay` files.
pub fn check_loader(loader: &Path) -> Result<()> {
    ensure!(
        super::program::mentions(loader, FOLDER_VARIABLE),
        "{} is too old to read .lay files, which takes ocl-icd 2.3.2 or the Khronos loader \
         2022.09.23; use 'clprof run' with it",
        loader.display()
    );
    Ok(())
}

/// Whether some `.lay` file names a copy of our layer.
pub fn is_installed() -> bool {
    entries(&folder(), "lay").iter().any(Entry::is_ours)
}

/// If the layer is installed, gives `command` a folder of only the other `.lay` files. A loader
/// would otherwise load both that copy and ours, and each call would be recorded twice.
pub fn hide_ours(command: &mut Command) -> Result<Option<TempDir>> {
    if !is_installed() {
        return Ok(None);
    }
    let others = tempfile::Builder::new().prefix("clprof-layers-").tempdir()?;
    for Entry { file, .. } in entries(&folder(), "lay").iter().filter(|entry| !entry.is_ours()) {
        fs::copy(file, others.path().join(file.file_name().unwrap_or_default()))?;
    }
    command.env(FOLDER_VARIABLE, others.path());
    Ok(Some(others))
}

/// A `.lay` or `.icd` file, and the library that its first line names.
pub(super) struct Entry {
    pub file: PathBuf,
    pub library: String,
}

impl Entry {
    pub fn read(file: PathBuf) -> Option<Self> {
        let library = fs::read_to_string(&file).ok()?.lines().next().unwrap_or("").trim().into();
        Some(Self { file, library })
    }

    fn is_ours(&self) -> bool {
        Path::new(&self.library).ends_with(LAYER.file)
    }
}

/// The files of `folder` that have this extension, in the order of their names.
pub(super) fn entries(folder: &Path, extension: &str) -> Vec<Entry> {
    let files = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut files: Vec<_> = files.filter(|it| it.extension() == Some(extension.as_ref())).collect();
    files.sort();
    files.into_iter().filter_map(Entry::read).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shipped_manifest_is_the_one_that_is_installed() {
        let shipped = include_bytes!("../../../../layer-manifest/clprof.lay");
        assert_eq!(text(Path::new(USUAL_FOLDER)), shipped);
    }
}
