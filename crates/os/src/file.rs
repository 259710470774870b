//! Files and messages inside a program that does not know of them.

use crate::signal::without_write_signals;
use std::fs::File;
use std::io::{self, Write};
use std::mem::{ManuallyDrop, MaybeUninit};
use std::os::fd::{AsRawFd, FromRawFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::OnceLock;

/// Above what most programs use, and below the usual limit of 1024.
const HIGH_DESCRIPTOR: libc::c_int = 768;

/// A file whose descriptor the program may close, or reuse for a file of its own.
#[derive(Debug)]
pub struct GuardedFile {
    file: ManuallyDrop<File>,
    identity: Option<(u64, u64)>,
}

impl GuardedFile {
    /// Moves `file` out of the way, so that the program's descriptors are numbered as without us.
    pub fn new(file: File) -> Self {
        // SAFETY: it only takes numbers.
        let high = unsafe { libc::fcntl(file.as_raw_fd(), libc::F_DUPFD_CLOEXEC, HIGH_DESCRIPTOR) };
        // SAFETY: a new descriptor has no other owner.
        let file = if high >= 0 { unsafe { File::from_raw_fd(high) } } else { file };
        Self { identity: identity(file.as_raw_fd()), file: ManuallyDrop::new(file) }
    }

    /// The file, if the descriptor still is ours.
    pub fn get(&self) -> Option<&File> {
        (identity(self.file.as_raw_fd()) == self.identity).then_some(&self.file)
    }

    /// Whether `other` is the same file.
    pub fn is(&self, other: &File) -> bool {
        identity(other.as_raw_fd()) == self.identity
    }
}

impl Drop for GuardedFile {
    fn drop(&mut self) {
        if self.get().is_some() {
            // SAFETY: this is the last use of the field.
            unsafe { ManuallyDrop::drop(&mut self.file) };
        }
    }
}

#[allow(clippy::unnecessary_cast, reason = "the types differ between targets")]
fn identity(descriptor: RawFd) -> Option<(u64, u64)> {
    let mut status = MaybeUninit::<libc::stat>::uninit();
    // SAFETY: `status` has room for the result, and is read only after success.
    let status = unsafe {
        crate::check(libc::fstat(descriptor, status.as_mut_ptr())).ok()?;
        status.assume_init()
    };
    Some((status.st_dev as u64, status.st_ino as u64))
}

/// Remembers what standard error is now. If the program later puts a file of its own in that place,
/// [`say`] keeps out of it.
pub fn remember_stderr() -> Option<(u64, u64)> {
    static STDERR: OnceLock<Option<(u64, u64)>> = OnceLock::new();
    *STDERR.get_or_init(|| identity(libc::STDERR_FILENO))
}

/// Prints `clprof: MESSAGE` on standard error in one write, with no lock and no signal.
pub fn say(message: &str) {
    if remember_stderr().is_some_and(|stderr| identity(libc::STDERR_FILENO) == Some(stderr)) {
        // SAFETY: the descriptor is open, and `ManuallyDrop` leaves it so.
        let mut stderr = ManuallyDrop::new(unsafe { File::from_raw_fd(libc::STDERR_FILENO) });
        let line = format!("clprof: {message}\n");
        let _ = without_write_signals(|| stderr.write_all(line.as_bytes()));
    }
}

/// How many bytes this user may still write in the file system of `path`.
#[allow(clippy::unnecessary_cast, reason = "the types differ between targets")]
pub fn free_bytes(path: &Path) -> io::Result<u64> {
    file_system(path).map(|status| (status.f_bavail as u64).saturating_mul(status.f_frsize as u64))
}

/// Whether the file system of `path` refuses to have libraries loaded from it.
pub fn is_noexec(path: &Path) -> bool {
    file_system(path).is_ok_and(|status| status.f_flag & libc::ST_NOEXEC != 0)
}

fn file_system(path: &Path) -> io::Result<libc::statvfs> {
    let path = std::ffi::CString::new(path.as_os_str().as_bytes())?;
    let mut status = MaybeUninit::uninit();
    // SAFETY: the path is terminated; `status` has room, and is read only after success.
    unsafe {
        crate::check(libc::statvfs(path.as_ptr(), status.as_mut_ptr()))?;
        Ok(status.assume_init())
    }
}
