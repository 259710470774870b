//! The captures of a run with `--inspect`, and the folder that holds them until they are inspected.

use crate::run::trace_file::TraceFile;
use anyhow::{Context, Result, ensure};
use clprof_capture::{EXTENSION, Manifest};
use clprof_options::Options;
use std::collections::BTreeSet;
use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use tempfile::TempDir;

const PREFIX: &str = "clprof-captures-";
/// What the captures may take in a temporary folder, unless the user says otherwise.
const USUAL_TOTAL: u64 = 4 << 30;

/// Where the program's captures go.
pub struct Captures(Folder);

enum Folder {
    /// That of `--capture`, with the files that it held before the run.
    Kept { path: PathBuf, earlier: BTreeSet<PathBuf> },
    /// The lock on the folder tells other runs that it is in use.
    Temporary { folder: TempDir, _lock: File },
}

/// One capture of the run.
pub struct Saved {
    pub manifest: Manifest,
    pub path: PathBuf,
}

/// A capture that can be read until this is dropped, even if its folder is gone.
pub struct Held {
    pub path: PathBuf,
    pub is_kept: bool,
    _file: Option<File>,
}

impl Captures {
    /// Tells the layer in `command` where to capture, unless the user has. There are no captures
    /// without `--inspect`.
    pub(in crate::run) fn prepare(
        options: &Options,
        trace: Option<&TraceFile>,
        command: &mut Command,
    ) -> Result<Option<Self>> {
        if options.inspect.is_none() {
            return Ok(None);
        }
        ensure!(
            trace.is_some_and(|trace| trace.is_file),
            "--inspect reads the trace back, so that must be an ordinary file"
        );
        if let Some(path) = options.capture.clone() {
            return Ok(Some(Self(Folder::Kept { earlier: files_in(&path).collect(), path })));
        }
        let parent = std::path::absolute(std::env::temp_dir())?;
        remove_abandoned(&parent);
        let failed =
            || format!("--inspect cannot make a folder for captures in {}", parent.display());
        let mut builder = tempfile::Builder::new();
        builder.prefix(PREFIX).permissions(PermissionsExt::from_mode(0o700));
        let folder = builder.tempdir_in(&parent).with_context(failed)?;
        let lock = File::open(folder.path()).with_context(failed)?;
        // Where folders cannot be locked, no other run can take the lock either.
        let _ = lock.try_lock();
        // The program may need that disk too.
        let room = clprof_os::file::free_bytes(&parent).with_context(failed)? / 2;
        let total = options.capture_total.unwrap_or(USUAL_TOTAL.min(room));
        command.env("CLPROF_CAPTURE", folder.path()).env("CLPROF_CAPTURE_TOTAL", total.to_string());
        Ok(Some(Self(Folder::Temporary { folder, _lock: lock })))
    }

    /// The captures that the run has made.
    pub(super) fn list(&self) -> Vec<Saved> {
        let files: Vec<_> = match &self.0 {
            Folder::Kept { path, earlier } => {
                files_in(path).filter(|it| !earlier.contains(it)).collect()
            }
            Folder::Temporary { folder, .. } => files_in(folder.path()).collect(),
        };
        let read = |path: PathBuf| {
            Some(Saved { manifest: clprof_replay::inspect::manifest(&path).ok()?, path })
        };
        files.into_iter().filter_map(read).collect()
    }

    /// Keeps a capture readable. A temporary folder can then be removed before the inspections begin,
    /// so that interrupting them leaves nothing behind.
    pub(super) fn hold(&self, saved: &Saved) -> Result<Held> {
        Ok(match self.0 {
            Folder::Kept { .. } => Held { path: saved.path.clone(), is_kept: true, _file: None },
            Folder::Temporary { .. } => {
                let file = File::open(&saved.path)?;
                let path = fs::canonicalize("/proc/self/fd")?.join(file.as_raw_fd().to_string());
                Held { path, is_kept: false, _file: Some(file) }
            }
        })
    }
}

fn files_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let paths = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    paths.filter(|path| path.extension().is_some_and(|extension| extension == EXTENSION))
}

/// Removes the folders that killed runs of this user have left.
fn remove_abandoned(parent: &Path) {
    /// A folder that is younger may not have been locked yet.
    const SETTLED: Duration = Duration::from_secs(60);
    let is_abandoned = |entry: &fs::DirEntry| {
        // The entry's own metadata does not follow a link, which another user could have put here.
        let metadata = entry
            .metadata()
            .ok()
            .filter(|it| it.is_dir() && it.uid() == clprof_os::process::user())?;
        let is_settled = metadata.modified().ok()?.elapsed().ok()? > SETTLED;
        Some(is_settled && File::open(entry.path()).ok()?.try_lock().is_ok())
    };
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        if entry.file_name().to_string_lossy().starts_with(PREFIX)
            && is_abandoned(&entry) == Some(true)
        {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_old_folders_of_captures_that_nobody_holds_are_removed() {
        let parent = tempfile::tempdir().unwrap();
        let make = |name: &str, age: u64| {
            let path = parent.path().join(name);
            fs::create_dir(&path).unwrap();
            let folder = File::open(&path).unwrap();
            folder.set_modified(std::time::SystemTime::now() - Duration::from_secs(age)).unwrap();
            (path, folder)
        };
        let folders = [
            ("clprof-captures-a", 999),
            ("clprof-captures-b", 999),
            ("clprof-captures-c", 0),
            ("d", 999),
        ];
        let folders = folders.map(|(name, age)| make(name, age));
        folders[1].1.lock().unwrap();
        remove_abandoned(parent.path());
        assert_eq!(folders.map(|(path, _)| path.exists()), [false, true, true, true]);
    }
}
