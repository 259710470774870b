//! The private folder that libraries are unpacked into. Whoever can write there can run code in
//! the user's programs, so ownership and permissions are checked on every use.

use super::libraries::Library;
use super::variable;
use anyhow::{Context, Result, bail, ensure};
use clprof_os::file::is_noexec;
use clprof_os::process;
use std::fs::{self, DirBuilder};
use std::hash::{DefaultHasher, Hasher};
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

/// Returns the path of a file that holds `bytes`. Each version has a folder of its own, so an
/// upgrade never changes a library under a running program.
pub fn unpack(library: &Library, bytes: &[u8]) -> Result<PathBuf> {
    let mut hasher = DefaultHasher::new();
    hasher.write(bytes);
    let version = format!("{:016x}", hasher.finish());
    let mut reasons = String::new();
    for candidate in candidates() {
        let stored = match create(&candidate, library) {
            Ok(cache) => {
                let folder = cache.join(&version);
                let path = folder.join(library.file);
                [&cache, &folder, &path].into_iter().try_for_each(|it| refuse_if_shared(it))?;
                store(&folder, &path, bytes).map(|()| path)
            }
            Err(why) => Err(why),
        };
        match stored {
            Ok(path) => return Ok(path),
            Err(why) => reasons += &format!("{}: {why:#}; ", candidate.display()),
        }
    }
    bail!("cannot unpack {} in {reasons}set CLPROF_CACHE_DIR to a folder of your own", library.file)
}

fn candidates() -> Vec<PathBuf> {
    if let Some(chosen) = variable("CLPROF_CACHE_DIR") {
        return vec![chosen.into()];
    }
    let absolute = |name| variable(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let usual = absolute("XDG_CACHE_HOME").or_else(|| Some(absolute("HOME")?.join(".cache")));
    let temporary = std::env::temp_dir().join(format!("clprof-cache-{}", process::user()));
    usual.map(|folder| folder.join("clprof")).into_iter().chain([temporary]).collect()
}

/// Creates the cache at `candidate`. Fails if libraries cannot be loaded from there, or if another
/// user could replace the folder.
fn create(candidate: &Path, library: &Library) -> Result<PathBuf> {
    let candidate = std::path::absolute(candidate)?;
    // The parents are checked before the folder is made, or root would leave its files in the home
    // of the user who ran sudo.
    if let Some(parent) = candidate.ancestors().skip(1).find(|folder| folder.exists()) {
        check_parents(&parent.canonicalize()?)?;
    }
    private_folder(&candidate)?;
    let cache = candidate.canonicalize()?;
    check_parents(cache.parent().unwrap_or(&cache))?;
    ensure!(library.can_be_listed(&cache), "the dynamic linker splits paths at spaces and colons");
    ensure!(!is_noexec(&cache), "it is mounted noexec");
    Ok(cache)
}

fn check_parents(parent: &Path) -> Result<()> {
    // In a user namespace the system's files are not owned by user 0, so the owner of `/` is
    // trusted too.
    let (system, user, group) = (fs::metadata("/")?.uid(), process::user(), process::group());
    for folder in parent.ancestors() {
        let metadata = fs::metadata(folder)?;
        let others = if metadata.gid() == group { 0o002 } else { 0o022 };
        let guarded = metadata.mode() & others == 0 || metadata.mode() & libc::S_ISVTX != 0;
        let trusted = [0, system, user].contains(&metadata.uid());
        ensure!(trusted && guarded, "other users can write to {}", folder.display());
    }
    Ok(())
}

fn refuse_if_shared(path: &Path) -> Result<()> {
    let Ok(metadata) = fs::symlink_metadata(path) else { return Ok(()) };
    ensure!(
        metadata.uid() == process::user() && metadata.mode() & 0o022 == 0,
        "refusing the cache {}: other users can write to it; remove it, or set CLPROF_CACHE_DIR to \
         a folder that only you can write",
        path.display()
    );
    Ok(())
}

/// Writes the file atomically, because many ranks of one MPI job may unpack it at the same time.
fn store(folder: &Path, path: &Path, bytes: &[u8]) -> Result<()> {
    if fs::read(path).is_ok_and(|found| found == bytes) {
        return Ok(());
    }
    private_folder(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(bytes)?;
    file.persist(path)?;
    Ok(())
}

fn private_folder(path: &Path) -> Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path).context("cannot make the folder")
}
