//! Memory that threads, or processes, share.

use crate::sync::Notifier;
use std::fs::{File, OpenOptions};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::ptr;
use std::sync::atomic::AtomicU64;

/// The notifier has the first cache line to itself, so that waking does not slow down the words.
pub(crate) const NOTIFIER_BYTES: usize = 64;

/// A memory mapping that holds a [`Notifier`] followed by atomic words. All of it starts as zero.
#[derive(Debug)]
pub struct Shared {
    start: *mut libc::c_void,
    words: usize,
}

// SAFETY: a mapping may be used and unmapped from any thread.
unsafe impl Send for Shared {}
// SAFETY: the mapping's contents are accessed only through atomics.
unsafe impl Sync for Shared {}

impl Shared {
    /// Maps memory for the threads of this process. Its pages cost nothing until they are used.
    pub fn private(words: usize) -> io::Result<Self> {
        Self::map(words, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS, -1)
    }

    /// Creates a file that only this user can open, and maps it.
    pub fn create(path: &Path, words: usize) -> io::Result<Self> {
        let file = options().create_new(true).mode(0o600).open(path)?;
        // The space is reserved now, so that a full file system gives an error here instead of a
        // SIGBUS at a later write.
        let error = crate::signal::without_write_signals(|| {
            // SAFETY: `posix_fallocate` takes no pointer, and `file` keeps the descriptor open.
            unsafe { libc::posix_fallocate(file.as_raw_fd(), 0, bytes(words) as libc::off_t) }
        });
        if error != 0 {
            let _ = std::fs::remove_file(path);
            return Err(io::Error::from_raw_os_error(error));
        }
        Self::map(words, libc::MAP_SHARED, file.as_raw_fd())
    }

    /// Maps a file that [`create`](Self::create) made, in this or another process.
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

    /// Takes over a mapping.
    ///
    /// # Safety
    /// `start` must begin a writable mapping with room for a notifier and `words` words, which
    /// nothing else in this process uses or unmaps.
    #[cfg(not(target_os = "android"))]
    pub(crate) unsafe fn from_mapping(start: *mut libc::c_void, words: usize) -> Self {
        Self { start, words }
    }

    /// Leaves the mapping out of forked children, which must then never use or drop this value.
    pub fn keep_from_children(&self) -> io::Result<()> {
        // SAFETY: `madvise` is given exactly this mapping, and changes nothing in this process.
        crate::check(unsafe { libc::madvise(self.start, bytes(self.words), libc::MADV_DONTFORK) })
            .map(drop)
    }

    /// The notifier at the start of the mapping.
    #[inline]
    pub fn notifier(&self) -> &Notifier {
        // SAFETY: `start` is page-aligned and stays mapped while `self` lives, and every bit
        // pattern is a valid `Notifier`.
        unsafe { &*self.start.cast() }
    }

    /// The words that follow the notifier.
    #[inline]
    pub fn words(&self) -> &[AtomicU64] {
        // SAFETY: the mapping holds `self.words` aligned words after the notifier and lasts as long
        // as `self`, and every bit pattern is a valid `AtomicU64`.
        unsafe {
            std::slice::from_raw_parts(self.start.byte_add(NOTIFIER_BYTES).cast(), self.words)
        }
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        // SAFETY: `self` owns the mapping, and every borrow of it has ended.
        unsafe { libc::munmap(self.start, bytes(self.words)) };
    }
}

/// Locks `file` until this process ends or calls `exec`.
///
/// The lock is held through a mapping instead of a descriptor, so that the traced program cannot
/// close it and no child inherits it.
pub fn lock_for_life(file: File) -> io::Result<()> {
    crate::file::try_lock(&file)?;
    let mapping = Shared::map(0, libc::MAP_PRIVATE, file.as_raw_fd())?;
    mapping.keep_from_children()?;
    std::mem::forget(mapping);
    Ok(())
}

/// Prefetches the cache line of `word` for writing, so that a later store need not wait for the
/// core that read the line last.
#[inline]
pub fn prepare_to_write(word: &AtomicU64) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: `prefetchw` is only a hint to the processor, and changes no memory.
    unsafe {
        std::arch::asm!("prefetchw [{}]", in(reg) word, options(nostack, readonly, preserves_flags));
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = word;
}

fn bytes(words: usize) -> usize {
    NOTIFIER_BYTES + 8 * words
}

fn options() -> OpenOptions {
    let mut options = File::options();
    options.read(true).write(true);
    options
}
