//! The trace file. At every moment it holds whole packets, and so it loads.

use super::kept::{Kept, OWN_SEQUENCE};
use super::{Keep, Layout, Sink, random_tag};
use clprof_format::wire::compressed;
use clprof_options::{Names, Options};
use clprof_os::file::{GuardedFile, say};
use clprof_os::signal::without_write_signals;
use clprof_text::printable;
use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

const CHUNK_BYTES: u64 = 256 << 10;

/// Appends chunks to a file. After an error it says so once, and takes no more.
#[derive(Debug)]
pub struct FileSink {
    path: PathBuf,
    layout: Layout,
    compress: bool,
    max_size: Option<u64>,
    next_tag: AtomicU32,
    next_sequence: AtomicU32,
    state: Mutex<State>,
}

#[derive(Debug)]
struct State {
    file: GuardedFile,
    /// Where the file is, whatever the program's folder is by now; none for a pipe or device.
    location: Option<PathBuf>,
    is_new: bool,
    length: u64,
    failed: bool,
    warned_of_size: bool,
    kept: Kept,
}

/// Why there is no trace.
#[derive(Debug)]
pub struct OpenError(PathBuf, io::Error);

impl std::fmt::Display for OpenError {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "cannot write the trace to {}: {}", shown(&self.0), self.1)
    }
}

impl std::error::Error for OpenError {}

impl FileSink {
    /// Opens `path`, or a name beside it if that is another live process's trace or holds one of
    /// the `spared` process instances. What the file holds stays until the first write.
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
            kept,
        };
        Ok(Some(Self {
            path: path.to_owned(),
            layout: Layout { chunk_bytes: chunk_bytes as usize, sorts_chunks, one_sequence: false },
            compress: options.compress,
            max_size: options.max_size,
            next_tag: AtomicU32::new(random_tag()),
            next_sequence: AtomicU32::new(OWN_SEQUENCE + 1),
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

    /// Removes the file if it was made for nothing.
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
        if let Keep::Snapshot { .. } = keep {
            state.kept.add(chunk, keep, 0);
            return state.rewrite();
        }
        if let Some(limit) = self.max_size {
            let lasting = state.kept.lasting_bytes();
            if lasting > limit / 2 && !std::mem::replace(&mut state.warned_of_size, true) {
                let size = clprof_text::bytes(lasting);
                say(&format!(
                    "names and sources alone take {size}, so the trace may exceed --max-size"
                ));
            }
            let room = limit.saturating_sub(lasting).max(limit / 2);
            if state.length + chunk.len() as u64 > lasting + room {
                // Making more room than is needed keeps the copying in proportion.
                state.kept.trim(room * 5 / 8);
                state.rewrite()?;
            }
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
        // A header stays plain, so that `holds_any` can read it.
        let packed = (self.compress && !matches!(keep, Keep::Header)).then(|| compressed(chunk));
        let chunk = packed.as_ref().and_then(Option::as_deref).unwrap_or(chunk);
        let state = &mut *self.state();
        if !state.failed
            && let Err(error) = without_write_signals(|| self.store(state, chunk, keep))
        {
            state.failed = true;
            say(&format!("cannot write to {}: {error}; the trace ends here", shown(&self.path)));
        }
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
            let _ = file.try_lock();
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

    /// Replaces the file at once by one with only what is kept.
    fn rewrite(&mut self) -> io::Result<()> {
        let location = self.location.clone().ok_or(io::ErrorKind::Unsupported)?;
        let draft = beside(&location, 0).with_extension("part");
        let old = self.file()?.try_clone()?;
        let new = File::options().read(true).append(true).create_new(true).open(&draft)?;
        let new = GuardedFile::new(new);
        let replace = |new: &File| {
            let _ = new.try_lock();
            new.set_permissions(old.metadata()?.permissions())?;
            let length = self.kept.rewrite(&old, new)?;
            fs::rename(&draft, &location).map(|()| length)
        };
        let length = new.get().ok_or(io::ErrorKind::Interrupted.into()).and_then(replace);
        self.length = length.inspect_err(|_| drop(fs::remove_file(&draft)))?;
        self.file = new;
        Ok(())
    }
}

/// Takes the lock unless another has it, or has just put a new file in this one's place. A file
/// system without locks counts as free.
fn is_locked(file: &File, path: &Path) -> bool {
    use std::os::unix::fs::MetadataExt;
    let inode = |metadata: io::Result<fs::Metadata>| metadata.ok().map(|found| found.ino());
    matches!(file.try_lock(), Err(TryLockError::WouldBlock))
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
