//! Files and messages of clprof inside the traced program, which does not know that they exist.

use crate::signal::without_write_signals;
use std::fs::{File, TryLockError};
use std::io::{self, Write};
use std::mem::{ManuallyDrop, MaybeUninit};
use std::os::fd::{AsRawFd, FromRawFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::Path;
use std::sync::OnceLock;

/// The lowest descriptor for clprof's files: above those that most programs use, and below the
/// usual limit of 1024.
const HIGH_DESCRIPTOR: libc::c_int = 768;

/// The device and inode that identify a file, whichever descriptor or path leads to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct FileId {
    device: u64,
    inode: u64,
}

/// A file whose descriptor the program may close, or reuse for a file of its own.
#[derive(Debug)]
pub struct GuardedFile {
    file: ManuallyDrop<File>,
    identity: Option<FileId>,
}

impl GuardedFile {
    /// Moves `file` to a high descriptor, so that the program's own descriptors get the same
    /// numbers as without clprof.
    pub fn new(file: File) -> Self {
        // SAFETY: `F_DUPFD_CLOEXEC` takes an integer, and `file` keeps the descriptor open.
        let high = unsafe { libc::fcntl(file.as_raw_fd(), libc::F_DUPFD_CLOEXEC, HIGH_DESCRIPTOR) };
        // SAFETY: `fcntl` has just made the descriptor `high`, so nothing else owns it.
        let file = if high >= 0 { unsafe { File::from_raw_fd(high) } } else { file };
        Self { identity: identity(file.as_raw_fd()), file: ManuallyDrop::new(file) }
    }

    /// The file, unless the program has closed or reused its descriptor.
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
            // SAFETY: `self.file` is dropped only here, and is not used afterwards.
            unsafe { ManuallyDrop::drop(&mut self.file) };
        }
    }
}

#[allow(clippy::unnecessary_cast, reason = "the types differ between targets")]
fn identity(descriptor: RawFd) -> Option<FileId> {
    let mut status = MaybeUninit::<libc::stat>::uninit();
    // SAFETY: `fstat` writes one `stat` to `status`, which is read only if the call succeeded.
    let status = unsafe {
        crate::check(libc::fstat(descriptor, status.as_mut_ptr())).ok()?;
        status.assume_init()
    };
    Some(FileId { device: status.st_dev as u64, inode: status.st_ino as u64 })
}

/// What descriptor 2 was when the layer first looked.
#[derive(Clone, Copy)]
struct Stderr {
    identity: FileId,
    /// Whether it is known to be no file of the program's. A file that a shell opened for `2>log` looks
    /// the same as one that the program opened after `close(2)`.
    is_certain: bool,
}

impl Stderr {
    /// `None` if descriptor 2 is closed, or is known to be the program's own.
    fn first_seen() -> Option<Self> {
        static STDERR: OnceLock<Option<Stderr>> = OnceLock::new();
        *STDERR.get_or_init(|| {
            let identity = identity(libc::STDERR_FILENO)?;
            match forwarder_saw_the_same_stderr() {
                Some(is_same) => is_same.then_some(Self { identity, is_certain: true }),
                None if stderr_was_replaced() => None,
                None => Some(Self { identity, is_certain: is_stream_or_parents(identity) }),
            }
        })
    }

    fn write(self, message: &str) {
        if identity(libc::STDERR_FILENO) == Some(self.identity) {
            // SAFETY: descriptor 2 was just found to be open, and `ManuallyDrop` keeps it from
            // being closed.
            let mut stderr = ManuallyDrop::new(unsafe { File::from_raw_fd(libc::STDERR_FILENO) });
            let line = format!("clprof: {message}\n");
            let _ = without_write_signals(|| stderr.write_all(line.as_bytes()));
        }
    }
}

/// The layer is loaded only at the first OpenCL call, but the forwarding library is there from the start.
fn forwarder_saw_the_same_stderr() -> Option<bool> {
    let function = crate::symbol(c"clprof_stderr_is_original")?;
    // SAFETY: the forwarding library defines `clprof_stderr_is_original` with this type.
    Some(unsafe { std::mem::transmute::<*mut libc::c_void, extern "C" fn() -> bool>(function) }())
}

/// Whether the program has closed the C library's `stderr`, or the descriptor could not have survived
/// the `exec` that started the program.
fn stderr_was_replaced() -> bool {
    unsafe extern "C" {
        static mut stderr: *mut libc::FILE;
    }
    // SAFETY: the C library never frees a standard stream, so it may be asked even after `fclose`.
    unsafe {
        libc::fcntl(libc::STDERR_FILENO, libc::F_GETFD) & libc::FD_CLOEXEC != 0
            || stderr.is_null()
            || libc::fileno(stderr) != libc::STDERR_FILENO
    }
}

/// Whether descriptor 2 is a terminal or pipe, or a file that the parent process has open too.
fn is_stream_or_parents(identity: FileId) -> bool {
    let is_stream = std::fs::metadata("/proc/self/fd/2")
        .is_ok_and(|file| file.file_type().is_char_device() || file.file_type().is_fifo());
    is_stream || {
        let parents =
            std::fs::read_dir(format!("/proc/{}/fd", std::os::unix::process::parent_id()));
        let mut files =
            parents.into_iter().flatten().filter_map(|entry| entry.ok()?.path().metadata().ok());
        files.any(|file| FileId { device: file.dev(), inode: file.ino() } == identity)
    }
}

/// Remembers which file standard error is now. If the program later replaces it with a file of its
/// own, [`say`] does not write to that file.
pub fn remember_stderr() {
    Stderr::first_seen();
}

/// Prints `clprof: MESSAGE` on standard error in one write, with no lock and no signal, unless there is
/// a sign that the program has put a file of its own in that place. On Android the message goes
/// to logcat as well.
pub fn say(message: &str) {
    #[cfg(target_os = "android")]
    crate::android::log(crate::android::Priority::Warning, message);
    Stderr::first_seen().inspect(|stderr| stderr.write(message));
}

/// As [`say`], for a message that the user can do without. It is printed only where it cannot harm.
pub fn mention(message: &str) {
    #[cfg(target_os = "android")]
    crate::android::log(crate::android::Priority::Info, message);
    Stderr::first_seen().filter(|stderr| stderr.is_certain).inspect(|stderr| stderr.write(message));
}

/// As [`File::try_lock`], which the standard library leaves out on Android.
pub fn try_lock(file: &File) -> Result<(), TryLockError> {
    // SAFETY: `flock` takes no pointer, and `file` keeps the descriptor open.
    match crate::check(unsafe { libc::flock(file.as_raw_fd(), libc::LOCK_EX | libc::LOCK_NB) }) {
        Ok(_) => Ok(()),
        Err(error) if error.kind() == io::ErrorKind::WouldBlock => Err(TryLockError::WouldBlock),
        Err(error) => Err(TryLockError::Error(error)),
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
    // SAFETY: `path` is a C string. `statvfs` writes one struct to `status`, which is read only if
    // the call succeeded.
    unsafe {
        crate::check(libc::statvfs(path.as_ptr(), status.as_mut_ptr()))?;
        Ok(status.assume_init())
    }
}
