//! The folder through which traced processes connect to `clprof run`.
//!
//! The launcher creates two files. `launcher` holds the hash of its record layout and its options,
//! and stays locked while the launcher lives. `notifier` is mapped by processes to wake the
//! launcher.
//!
//! A process creates `STEM.control`, then `STEM.process`, which describes the process and stays
//! locked while it lives, and later `STEM.0`, `STEM.1` and so on for its rings. Each file is
//! removed once both sides have opened it. A process that cannot create its files leaves the
//! symbolic link `STEM.failed`, whose target is the reason.

use crate::{Consumer, Control, LAYOUT_HASH, Producer, consumer, producer};
use clprof_os::clock::{self, Ticks};
use clprof_os::memory::{Shared, lock_for_life};
use clprof_os::signal::without_write_signals;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

/// The variable that names the folder.
pub const FOLDER_VARIABLE: &str = "CLPROF_SPOOL";

const LAUNCHER: &str = "launcher";
const NOTIFIER: &str = "notifier";
/// Separates the parts of the launcher's file. No option's text can contain it.
const SEPARATOR: &str = "\0";

pub(crate) fn ring_path(stem: &Path, ring: u64) -> PathBuf {
    stem.with_extension(ring.to_string())
}

/// The launcher's side of the folder.
#[derive(Debug)]
pub struct Folder {
    path: PathBuf,
    shared: Shared,
}

/// A process that has joined, or tried to, and has not been admitted yet.
#[derive(Debug)]
pub struct Waiting(PathBuf);

/// A process that has been admitted.
#[derive(Debug)]
pub struct Admitted {
    /// The process's rings.
    pub consumer: Consumer,
    /// The description that the process passed to [`Producer::join`].
    pub description: Vec<u8>,
    /// The name of a file that only this process has mapped, by which it can be recognised in
    /// `/proc`.
    pub lock_file: String,
}

impl Folder {
    /// Sets up an empty, private folder so that processes can join for as long as this process
    /// lives. `options` are those of the run, as a trace records them.
    pub fn create(path: &Path, options: &[String]) -> io::Result<Self> {
        let content = [&[LAYOUT_HASH.to_owned()], options].concat().join(SEPARATOR);
        publish_locked(&path.join(LAUNCHER), content.as_bytes())?;
        Ok(Self { path: path.to_owned(), shared: Shared::create(&path.join(NOTIFIER), 0)? })
    }

    /// Whether `path` is the folder of a launcher that was killed.
    pub fn is_abandoned(path: &Path) -> bool {
        File::open(path.join(LAUNCHER)).is_ok_and(|lock| lock.try_lock_shared().is_ok())
    }

    /// Sleeps until a process joins or [`wake`](Self::wake) is called, for `timeout` at most.
    pub fn wait(&self, timeout: Duration) {
        self.shared.notifier().wait(timeout);
    }

    /// Ends a [`wait`](Self::wait).
    pub fn wake(&self) {
        self.shared.notifier().notify();
    }

    /// Refuses processes that try to join from now on.
    pub fn close(&self) {
        let _ = fs::remove_file(self.path.join(NOTIFIER));
    }

    /// The processes that wait to be admitted, oldest first.
    pub fn waiting(&self) -> Vec<Waiting> {
        let entries = fs::read_dir(&self.path).into_iter().flatten().flatten();
        let mut paths: Vec<_> = entries.map(|entry| entry.path()).collect();
        paths.retain(|path| path.extension().is_some_and(|it| it == "process" || it == "failed"));
        paths.sort();
        paths.into_iter().map(Waiting).collect()
    }
}

impl Waiting {
    /// The process's pid in its own pid namespace.
    pub fn pid(&self) -> u32 {
        let stem = self.0.file_stem().unwrap_or_default().to_string_lossy();
        stem.rsplit('-').next().and_then(|pid| pid.parse().ok()).unwrap_or_default()
    }

    /// Opens the process's files. It is removed from the waiting processes even if that fails.
    pub fn admit(&self) -> io::Result<Admitted> {
        let (path, control_path) = (&self.0, self.0.with_extension("control"));
        let lock = match fs::read_link(path) {
            Ok(reason) => Err(io::Error::other(reason.display().to_string())),
            Err(_) => File::open(path),
        };
        fs::remove_file(path)?;
        let (mut lock, mut description) = (lock?, Vec::new());
        lock.read_to_end(&mut description)?;
        let control = Control(Shared::open(&control_path, Control::WORDS)?.into());
        fs::remove_file(control_path)?;
        let storage =
            consumer::RingStorage::Folder { stem: path.with_extension(""), lock: lock.into() };
        let lock_file = path.file_name().unwrap_or_default().to_string_lossy().into();
        Ok(Admitted { consumer: Consumer::new(control, storage), description, lock_file })
    }
}

impl Producer {
    /// Connects to the launcher that watches `folder`. `describe` is given the options of the run,
    /// and returns a description of this process for the launcher.
    ///
    /// If the launcher was killed, the error is of the kind
    /// [`ConnectionAborted`](io::ErrorKind::ConnectionAborted).
    pub fn join(
        folder: &Path,
        ticks: Ticks,
        describe: impl FnOnce(&[String]) -> io::Result<Vec<u8>>,
    ) -> io::Result<Self> {
        if Folder::is_abandoned(folder) {
            return Err(io::ErrorKind::ConnectionAborted.into());
        }
        let launcher = Shared::open(&folder.join(NOTIFIER), 0)?;
        let stem = folder.join(format!("{:020}-{}", clock::now_ns(), std::process::id()));
        let control = read_options(folder).and_then(|options| {
            let description = describe(&options)?;
            let control = Control::new(
                Shared::create(&stem.with_extension("control"), Control::WORDS)?,
                ticks,
            );
            publish_locked(&stem.with_extension("process"), &description).map(|()| control)
        });
        if let Err(why) = &control {
            // A link takes no descriptor and no space, so it can be made when a file cannot.
            let reason = format!("it could not share memory with clprof run: {why}");
            let _ = std::os::unix::fs::symlink(reason, stem.with_extension("failed"));
        }
        launcher.notifier().notify();
        Ok(Self::new(control?, producer::RingStorage::Folder(stem)))
    }
}

/// Reads the launcher's options, after checking that its record layout is the same as this build's.
fn read_options(folder: &Path) -> io::Result<Vec<String>> {
    let content = fs::read_to_string(folder.join(LAUNCHER))?;
    let mut parts = content.split(SEPARATOR);
    if parts.next() != Some(LAYOUT_HASH) {
        return Err(io::Error::other("its layer is from another build of clprof"));
    }
    Ok(parts.map(str::to_owned).collect())
}

/// Makes a file that is locked from the moment that it appears until this process ends.
fn publish_locked(path: &Path, content: &[u8]) -> io::Result<()> {
    let draft = path.with_extension("draft");
    without_write_signals(|| fs::write(&draft, content))?;
    lock_for_life(File::open(&draft)?)?;
    fs::rename(&draft, path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_layer_with_another_layout_is_refused_and_the_launcher_hears_why() {
        let parent = tempfile::tempdir().unwrap();
        let folder = Folder::create(parent.path(), &[]).unwrap();
        fs::write(parent.path().join(LAUNCHER), "0".repeat(LAYOUT_HASH.len())).unwrap();
        assert!(Producer::join(parent.path(), Ticks::Nanoseconds, |_| Ok(Vec::new())).is_err());
        let refusal = folder.waiting().pop().unwrap().admit().unwrap_err();
        assert!(refusal.to_string().ends_with("its layer is from another build of clprof"));
    }
}
