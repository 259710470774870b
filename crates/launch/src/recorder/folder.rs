//! The private folder that holds a run's shared memory.

use anyhow::{Context, Result};
use clprof_options::Options;
use clprof_spool::Folder;
use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

const PREFIX: &str = "clprof-";
const SHARED_MEMORY: &str = "/dev/shm";

/// The folder of one run.
pub struct RunFolder {
    path: PathBuf,
    spool: Folder,
}

impl RunFolder {
    /// Makes a new folder, and removes those that killed runs of this user have left.
    pub fn create(options: &Options) -> Result<Self> {
        remove_abandoned(SHARED_MEMORY.as_ref());
        remove_abandoned(&std::env::temp_dir());
        let parent = std::path::absolute(parent())?;
        let failed = || format!("cannot make a private folder in {}", parent.display());
        let mut builder = tempfile::Builder::new();
        builder.prefix(PREFIX).permissions(Permissions::from_mode(0o700));
        let folder = builder.tempdir_in(&parent).with_context(failed)?;
        let spool = Folder::create(folder.path(), &options.recorded()).with_context(failed)?;
        Ok(Self { path: folder.keep(), spool })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn spool(&self) -> &Folder {
        &self.spool
    }

    pub fn remove(&self) {
        let _ = fs::remove_dir_all(&self.path);
    }
}

/// The folder to create the run's folder in. `/dev/shm` is preferred to a disk, but only if it has
/// room, because in a container it may hold only a few rings.
fn parent() -> PathBuf {
    const ROOM: u64 = 256 << 20;
    let memory = PathBuf::from(SHARED_MEMORY);
    let is_usable = clprof_os::file::free_bytes(&memory).is_ok_and(|free| free >= ROOM)
        && tempfile::tempfile_in(&memory).is_ok();
    if is_usable { memory } else { std::env::temp_dir() }
}

fn remove_abandoned(parent: &Path) {
    let user = clprof_os::process::user();
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        // The entry's own metadata does not follow a link, which another user could have put here.
        let is_ours = entry.file_name().to_string_lossy().starts_with(PREFIX)
            && entry.metadata().is_ok_and(|metadata| metadata.is_dir() && metadata.uid() == user);
        if is_ours && Folder::is_abandoned(&entry.path()) {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}
