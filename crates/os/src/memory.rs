//! Memory that threads, or processes, share.

use crate::sync::Bell;
use std::fs::{File, OpenOptions};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::ptr;
use std::sync::atomic::AtomicU64;

/// The bell has the first cache line to itself.
const BELL_BYTES: usize = 64;

/// A mapping that holds a [`Bell`] and then words, all zero at first.
#[derive(Debug)]
pub struct Shared {
    start: *mut libc::c_void,
    words: usize,
}

// SAFETY: the mapping belongs to no thread.
unsafe impl Send for Shared {}
// SAFETY: it is only ever reached through atomics.
unsafe impl Sync for Shared {}

impl Shared {
    /// Memory for the threads of this process. Pages cost nothing until they are used.
    pub fn private(words: usize) -> io::Result<Self> {
        Self::map(words, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS, -1)
    }

    /// Memory in a new file that only this user can open.
    pub fn create(path: &Path, words: usize) -> io::Result<Self> {
        let file = options().create_new(true).mode(0o600).open(path)?;
        // Reserved now, a full file system is an error here and not a SIGBUS later.
        let error = crate::signal::without_write_signals(|| {
            // SAFETY: it only takes numbers.
            unsafe { libc::posix_fallocate(file.as_raw_fd(), 0, bytes(words) as libc::off_t) }
        });
        if error != 0 {
            let _ = std::fs::remove_file(path);
            return Err(io::Error::from_raw_os_error(error));
        }
        Self::map(words, libc::MAP_SHARED, file.as_raw_fd())
    }

    /// The memory that [`create`](Self::create) made.
    pub fn open(path: &Path, words: usize) -> io::Result<Self> {
        let file = options().open(path)?;
        if file.metadata()?.len() != bytes(words) as u64 {
            return Err(io::Error::new(io::ErrorKind::InvalidData, "it has the wrong size"));
        }
        Self::map(words, libc::MAP_SHARED, file.as_raw_fd())
    }

    fn map(words: usize, flags: libc::c_int, fd: libc::c_int) -> io::Result<Self> {
        let access = libc::PROT_READ | libc::PROT_WRITE;
        // SAFETY: a mapping at an address of the kernel's choosing disturbs no other memory.
        match unsafe { libc::mmap(ptr::null_mut(), bytes(words), access, flags, fd, 0) } {
            libc::MAP_FAILED => Err(io::Error::last_os_error()),
            start => Ok(Self { start, words }),
        }
    }

    /// The bell.
    #[inline]
    pub fn bell(&self) -> &Bell {
        // SAFETY: the start is aligned and mapped while `self` lives, and any bits are a `Bell`.
        unsafe { &*self.start.cast() }
    }

    /// The words.
    #[inline]
    pub fn words(&self) -> &[AtomicU64] {
        // SAFETY: as in `bell`; the words lie after it, within the mapping.
        unsafe { std::slice::from_raw_parts(self.start.byte_add(BELL_BYTES).cast(), self.words) }
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        // SAFETY: the mapping is ours, and every borrow of it has ended.
        unsafe { libc::munmap(self.start, bytes(self.words)) };
    }
}

/// Locks `file` until this process ends or calls `exec`, and says whether it could.
///
/// A mapping holds the lock, not a descriptor: the program cannot close it, and no child inherits it.
pub fn lock_for_life(file: File) -> io::Result<()> {
    file.try_lock()?;
    let mapping = Shared::map(0, libc::MAP_PRIVATE, file.as_raw_fd())?;
    // SAFETY: the range is the mapping just made, which is never read.
    crate::check(unsafe { libc::madvise(mapping.start, bytes(0), libc::MADV_DONTFORK) })?;
    std::mem::forget(mapping);
    Ok(())
}

/// Starts to take the cache line of `word` from whichever core read it last, so that a later store
/// need not wait.
#[inline]
pub fn prepare_to_write(word: &AtomicU64) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: it is a hint, which changes no memory.
    unsafe {
        std::arch::asm!("prefetchw [{}]", in(reg) word, options(nostack, readonly, preserves_flags));
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = word;
}

fn bytes(words: usize) -> usize {
    BELL_BYTES + 8 * words
}

fn options() -> OpenOptions {
    let mut options = File::options();
    options.read(true).write(true);
    options
}
