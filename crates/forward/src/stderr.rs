//! Standard error, whose descriptor the program may close and reuse for a file of its own.

use core::ffi::CStr;
use core::mem::MaybeUninit;
use core::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// The device and inode of the file that the process was started with; zeros if there was none.
static ORIGINAL: [AtomicU64; 2] = [const { AtomicU64::new(0) }; 2];

#[allow(clippy::unnecessary_cast, reason = "the types differ between targets")]
fn identity() -> Option<[u64; 2]> {
    let mut status = MaybeUninit::<libc::stat>::uninit();
    // SAFETY: `status` has room for the result, and is read only after success.
    unsafe {
        (libc::fstat(libc::STDERR_FILENO, status.as_mut_ptr()) == 0)
            .then(|| [status.assume_init().st_dev as u64, status.assume_init().st_ino as u64])
    }
}

/// Call it once, before any code of the program has run.
pub fn remember() {
    for (place, number) in ORIGINAL.iter().zip(identity().unwrap_or_default()) {
        place.store(number, Relaxed);
    }
}

/// Whether descriptor 2 is still the file that the process was started with. The layer asks too, because
/// it is loaded too late to know.
#[unsafe(no_mangle)]
pub extern "C" fn clprof_stderr_is_original() -> bool {
    identity() == Some(ORIGINAL.each_ref().map(|number| number.load(Relaxed)))
}

/// Tells the user that calls go unrecorded.
pub fn warn(library: &CStr, problem: &CStr) {
    let parts = [c"clprof: ", library, c": ", problem, c"\n"].map(|part| libc::iovec {
        iov_base: part.as_ptr().cast_mut().cast(),
        iov_len: part.count_bytes(),
    });
    if clprof_stderr_is_original() {
        // SAFETY: each part describes a live string.
        unsafe { libc::writev(libc::STDERR_FILENO, parts.as_ptr(), parts.len() as i32) };
    }
}
