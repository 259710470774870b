//! The folder in which traced processes meet `clprof run`.
//!
//! A process makes `STEM.control`, then `STEM.process`, which describes it and stays locked while it
//! lives, and later `STEM.0`, `STEM.1`, ... for its rings. Each file is removed once it is open on
//! both sides.

use crate::{Consumer, Control, Producer, consumer, producer};
use clprof_os::clock::{self, Ticks};
use clprof_os::memory::{Shared, lock_for_life};
use clprof_os::signal::without_write_signals;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

/// The variable that names the folder.
pub const FOLDER_VARIABLE: &str = "CLPROF_SPOOL";

/// Records are not a stored format, so a layer of another version finds no bell and records alone.
const BELL: &str = concat!("bell-", env!("CARGO_PKG_VERSION"));

pub(crate) fn ring_path(stem: &Path, ring: u64) -> PathBuf {
    stem.with_extension(ring.to_string())
}

/// The launcher's side of the folder.
#[derive(Debug)]
pub struct Folder {
    path: PathBuf,
    bell: Shared,
}

/// A process that has joined.
#[derive(Debug)]
pub struct Arrival {
    /// Its rings.
    pub consumer: Consumer,
    /// What it said of itself.
    pub description: Vec<u8>,
}

impl Folder {
    /// Opens an empty, private folder to processes.
    pub fn create(path: &Path) -> io::Result<Self> {
        Ok(Self { path: path.to_owned(), bell: Shared::create(&path.join(BELL), 0)? })
    }

    /// Sleeps until a process joins or [`wake`](Self::wake) is called, for `timeout` at most.
    pub fn wait(&self, timeout: Duration) {
        self.bell.bell().wait(timeout);
    }

    /// Ends a [`wait`](Self::wait).
    pub fn wake(&self) {
        self.bell.bell().ring();
    }

    /// Turns away processes that come from now on.
    pub fn close(&self) {
        let _ = fs::remove_file(self.path.join(BELL));
    }

    /// The processes that have joined since this was last asked, oldest first.
    pub fn arrivals(&self) -> Vec<io::Result<Arrival>> {
        let entries = fs::read_dir(&self.path).into_iter().flatten().flatten();
        let mut paths: Vec<_> = entries.map(|entry| entry.path()).collect();
        paths.retain(|path| path.extension().is_some_and(|extension| extension == "process"));
        paths.sort();
        paths.iter().map(|path| admit(path)).collect()
    }
}

fn admit(path: &Path) -> io::Result<Arrival> {
    let (life, control_path) = (File::open(path), path.with_extension("control"));
    fs::remove_file(path)?;
    let (mut life, mut description) = (life?, Vec::new());
    life.read_to_end(&mut description)?;
    let control = Control(Shared::open(&control_path, Control::WORDS)?.into());
    fs::remove_file(control_path)?;
    let home = consumer::Home::Folder { stem: path.with_extension(""), life };
    Ok(Arrival { consumer: Consumer::new(control, home), description })
}

impl Producer {
    /// Joins the launcher that watches `folder`.
    pub fn join(folder: &Path, ticks: Ticks, description: &[u8]) -> io::Result<Self> {
        let launcher = Shared::open(&folder.join(BELL), 0)?;
        let stem = folder.join(format!("{:020}-{}", clock::now_ns(), std::process::id()));
        let control = Shared::create(&stem.with_extension("control"), Control::WORDS)?;
        let control = Control::new(control, ticks);
        without_write_signals(|| fs::write(&stem, description))?;
        lock_for_life(File::open(&stem)?)?;
        fs::rename(&stem, stem.with_extension("process"))?;
        launcher.bell().ring();
        Ok(Self::new(control, producer::Home::Folder(stem)))
    }
}
