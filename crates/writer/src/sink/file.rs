//! The sink for a trace file. The file holds only whole packets at every moment, so it always
//! loads.

use super::kept::{Kept, OWN_SEQUENCE};
use super::{Keep, Layout, Sink, random_tag};
use clprof_format::wire::compressed;
use clprof_options::{Names, Options};
use clprof_os::file::{GuardedFile, try_lock};
use clprof_os::signal::without_write_signals;
use clprof_text::printable;
use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

const CHUNK_BYTES: u64 = 256 << 10;
/// Each process of a run sends a snapshot each second. Rewriting a large file for all of them would
/// keep the disk busy, so it is rewritten at about 4 MB/s at most.
const REWRITE_PAUSE_PER_KIB: Duration = Duration::from_micros(250);

/// Appends chunks to a file. After an error it gives one warning, and takes no more.
#[derive(Debug)]
pub struct FileSink {
    path: PathBuf,
    layout: Layout,
    compress: bool,
    max_size: Option<u64>,
    next_tag: AtomicU32,
    next_sequence: AtomicU32,
    /// A copy of the length in `state`.
    length: Arc<AtomicU64>,
    state: Mutex<State>,
}

#[derive(Debug)]
struct State {
    file: GuardedFile,
    /// The file's absolute path, which stays valid if the program changes its directory. It is
    /// `None` for a pipe or device.
    location: Option<PathBuf>,
    is_new: bool,
    length: u64,
    failed: bool,
    warned_of_size: bool,
    warnings: Vec<String>,
    /// Whether `kept` has a newer snapshot of some process than the file has.
    has_stale_snapshot: bool,
    rewritten_at: Instant,
    kept: Kept,
}

/// The error of a trace file that cannot be opened.
#[derive(Debug)]
pub struct OpenError(PathBuf, io::Error);

impl std::fmt::Display for OpenError {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "cannot write the trace to {}: {}", shown(&self.0), self.1)
    }
}

impl std::error::Error for OpenError {}

impl FileSink {
    /// Opens `path`. If that is another live process's trace, or the trace of one of the `spared`
    /// process instances, a similar name is opened instead. The old content stays until the first
    /// write.
    pub fn open(path: &Path, options: &Options, spared: &[String]) -> Result<Self, OpenError> {
        let mut candidate = path.to_owned();
        for attempt in 1.. {
            match Self::open_if_free(&candidate, options, spared) {
                Ok(Some(sink)) => return Ok(sink),
                Ok(None) if attempt < 1000 => candidate = beside(path, attempt),
                Ok(None) => break,
                Err(error) => return Err(OpenError(candidate, error)),
            }
        }
        Err(OpenError(candidate, io::ErrorKind::ResourceBusy.into()))
    }

    fn open_if_free(path: &Path, options: &Options, spared: &[String]) -> io::Result<Option<Self>> {
        let existing = fs::metadata(path).ok();
        let regular = existing.as_ref().is_none_or(fs::Metadata::is_file);
        let sorts_chunks = options.max_size.is_some() || options.summary_only;
        let file = File::options().read(regular).append(true).create(true).open(path)?;
        if regular && (is_locked(&file, path) || holds_any(&file, spared)) {
            return Ok(None);
        }
        if sorts_chunks && !regular {
            return Err(io::Error::other("--max-size and --summary-only need an ordinary file"));
        }
        let mut kept = Kept::default();
        kept.clkp = options.names == Names::Clkp;
        let chunk_bytes = options.max_size.map_or(CHUNK_BYTES, |size| CHUNK_BYTES.min(size / 8));
        let state = State {
            file: GuardedFile::new(file),
            location: regular.then(|| fs::canonicalize(path)).transpose()?,
            is_new: existing.is_none(),
            length: 0,
            failed: false,
            warned_of_size: false,
            warnings: Vec::new(),
            has_stale_snapshot: false,
            rewritten_at: Instant::now(),
            kept,
        };
        Ok(Some(Self {
            path: path.to_owned(),
            layout: Layout { chunk_bytes: chunk_bytes as usize, sorts_chunks, one_sequence: false },
            compress: options.compress,
            max_size: options.max_size,
            next_tag: AtomicU32::new(random_tag()),
            next_sequence: AtomicU32::new(OWN_SEQUENCE + 1),
            length: Arc::default(),
            state: Mutex::new(state),
        }))
    }

    /// The path that was opened.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Whether it is an ordinary file, which can be read back.
    pub fn is_file(&self) -> bool {
        self.state().location.is_some()
    }

    /// How many bytes of the file are this trace's, now and later. Holding the result does not keep
    /// the file locked.
    pub fn length(&self) -> Arc<AtomicU64> {
        self.length.clone()
    }

    /// Whether a write has failed, so that the file lacks the rest of the trace.
    pub fn has_failed(&self) -> bool {
        self.state().failed
    }

    /// Removes the file if it was created by [`open`](Self::open) and never written to.
    pub fn discard_if_unused(&self) {
        let state = self.state();
        if let Some(location) =
            state.location.as_ref().filter(|_| state.is_new && state.length == 0)
        {
            let _ = fs::remove_file(location);
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn store(&self, state: &mut State, chunk: &[u8], keep: Keep) -> io::Result<()> {
        if let Keep::Snapshot { tag, .. } = keep {
            state.has_stale_snapshot |= state.kept.has_snapshot(tag);
            if state.has_stale_snapshot {
                state.kept.add(chunk, keep, 0);
                let is_due = state.rewritten_at.elapsed()
                    >= REWRITE_PAUSE_PER_KIB * (state.length >> 10) as u32;
                return if is_due || !state.kept.expects_snapshot() {
                    state.rewrite()
                } else {
                    Ok(())
                };
            }
        }
        if let Some(limit) = self.max_size {
            state.make_room(limit, chunk.len() as u64)?;
        }
        if self.layout.sorts_chunks {
            state.kept.add(chunk, keep, state.length);
        }
        state.append(chunk)
    }
}

impl Sink for FileSink {
    fn layout(&self) -> Layout {
        self.layout
    }

    fn new_tag(&self) -> u32 {
        self.next_tag.fetch_add(1, Ordering::Relaxed)
    }

    fn new_sequence(&self) -> u32 {
        self.next_sequence.fetch_add(1, Ordering::Relaxed)
    }

    fn write(&self, chunk: &[u8], keep: Keep) {
        // A header is not compressed, so that `holds_any` can read it. Nor are small definitions,
        // which would gain nothing.
        let is_small_definition = matches!(keep, Keep::Definition { .. }) && chunk.len() < 1024;
        let packed =
            (self.compress && !matches!(keep, Keep::Header { .. }) && !is_small_definition)
                .then(|| compressed(chunk));
        let chunk = packed.as_ref().and_then(Option::as_deref).unwrap_or(chunk);
        let state = &mut *self.state();
        if !state.failed
            && let Err(error) = without_write_signals(|| self.store(state, chunk, keep))
        {
            state.failed = true;
            state.warnings.push(format!(
                "cannot write to {}: {error}; the trace ends here",
                shown(&self.path)
            ));
        }
        self.length.store(state.length, Ordering::Release);
    }

    fn retire(&self, tag: u32, definitions: &[u64]) {
        let kept = &mut self.state().kept;
        definitions.iter().for_each(|&id| kept.retire(tag, id));
    }

    fn take_warnings(&self) -> Vec<String> {
        std::mem::take(&mut self.state().warnings)
    }
}

impl State {
    /// Opens the file again if the program has closed our descriptor.
    fn file(&mut self) -> io::Result<&File> {
        let closed = || io::Error::other("the program closed it");
        if self.file.get().is_none() {
            let location = self.location.as_ref().ok_or_else(closed)?;
            let file = File::options().read(true).append(true).open(location)?;
            if !self.file.is(&file) || file.metadata()?.len() != self.length {
                return Err(closed());
            }
            let _ = try_lock(&file);
            // The new descriptor may get the old one's number, which must not be closed then.
            std::mem::forget(std::mem::replace(&mut self.file, GuardedFile::new(file)));
        }
        self.file.get().ok_or_else(closed)
    }

    fn append(&mut self, chunk: &[u8]) -> io::Result<()> {
        let (length, regular) = (self.length, self.location.is_some());
        let mut file = self.file()?;
        if length == 0 && regular && file.metadata()?.len() > 0 {
            file.set_len(0)?;
        }
        file.write_all(chunk).inspect_err(|_| drop(file.set_len(length)))?;
        self.length += chunk.len() as u64;
        Ok(())
    }

    /// Trims the file if `more` bytes would take it past `limit`.
    fn make_room(&mut self, limit: u64, more: u64) -> io::Result<()> {
        let lasting = self.kept.lasting_bytes();
        if lasting > limit / 2 && !std::mem::replace(&mut self.warned_of_size, true) {
            self.warnings.push(format!(
                "names and sources alone take {}, so the trace may exceed --max-size",
                clprof_text::bytes(lasting)
            ));
        }
        // Trimming copies the whole file. To keep that work proportional to what is written, the
        // room for events is at least half the lasting bytes, and each trim frees 3/8 of that room.
        let room = limit.saturating_sub(lasting).max(limit / 2).max(lasting / 2);
        if self.length + more > lasting + room {
            self.kept.trim(room * 5 / 8);
            self.rewrite()?;
        }
        Ok(())
    }

    /// Atomically replaces the file with one that holds only the chunks that are kept.
    fn rewrite(&mut self) -> io::Result<()> {
        let location = self.location.clone().ok_or(io::ErrorKind::Unsupported)?;
        let draft = beside(&location, 0).with_extension("part");
        let old = self.file()?.try_clone()?;
        // We hold the lock on the trace, so a draft of this name was left by a killed process.
        let _ = fs::remove_file(&draft);
        let new = File::options().read(true).append(true).create_new(true).open(&draft)?;
        let new = GuardedFile::new(new);
        let replace = |new: &File| {
            let _ = try_lock(new);
            new.set_permissions(old.metadata()?.permissions())?;
            let length = self.kept.rewrite(&old, new)?;
            fs::rename(&draft, &location).map(|()| length)
        };
        let length = new.get().ok_or(io::ErrorKind::Interrupted.into()).and_then(replace);
        self.length = length.inspect_err(|_| drop(fs::remove_file(&draft)))?;
        self.file = new;
        (self.has_stale_snapshot, self.rewritten_at) = (false, Instant::now());
        Ok(())
    }
}

/// Tries to lock the file. Returns `true` if another process holds the lock, or has just replaced
/// the file at `path`. On a file system without locks, the file counts as free.
fn is_locked(file: &File, path: &Path) -> bool {
    use std::os::unix::fs::MetadataExt;
    let inode = |metadata: io::Result<fs::Metadata>| metadata.ok().map(|found| found.ino());
    matches!(try_lock(file), Err(TryLockError::WouldBlock))
        || inode(file.metadata()) != inode(fs::metadata(path))
}

fn holds_any(file: &File, instances: &[String]) -> bool {
    let mut header = [0; 2048];
    let length = file.read_at(&mut header, 0).unwrap_or(0);
    let header = String::from_utf8_lossy(&header[..length]);
    instances.iter().any(|instance| header.contains(instance))
}

/// `a.pftrace` becomes `a.PID.pftrace`, then `a.PID-2.pftrace`.
fn beside(path: &Path, attempt: u32) -> PathBuf {
    let mut name = path.file_stem().unwrap_or_default().to_owned();
    name.push(format!(".{}", std::process::id()));
    if attempt > 1 {
        name.push(format!("-{attempt}"));
    }
    name.push(".");
    name.push(path.extension().unwrap_or("pftrace".as_ref()));
    path.with_file_name(name)
}

fn shown(path: &Path) -> String {
    printable(&path.to_string_lossy())
}
