//! Tells the worker threads of a CPU runtime from the program's own.
//!
//! They have no name, and may be started at any time by one another. But the C library keeps the
//! function that each thread was started with, and a worker's lies in the runtime's libraries. The
//! kernel gives an address inside that record of any thread, and a thread of our own shows where in
//! the record the function is.

use libc::{c_void, pid_t};
use std::ffi::CStr;
use std::ptr::null_mut;

/// How far past the kernel's address the function may be.
const RECORD_BYTES: usize = 2048;

/// Where a thread's record holds its start function.
#[derive(Clone, Copy, Debug)]
pub struct Origins {
    offset: usize,
}

impl Origins {
    /// Fails with a C library or a sandbox that hides the record.
    pub fn locate() -> Option<Self> {
        extern "C" fn search(_: *mut c_void) -> *mut c_void {
            let own = search as *const () as usize;
            let mut offsets = (0..RECORD_BYTES).step_by(size_of::<usize>());
            let found = offsets.find(|&offset| Origins { offset }.start_function(0) == Some(own));
            found.unwrap_or(0) as *mut c_void
        }
        let (mut thread, mut result) = (0, null_mut());
        // SAFETY: both pointers are valid, and the thread is joined only if it was made.
        let ran = unsafe {
            libc::pthread_create(&mut thread, std::ptr::null(), search, null_mut()) == 0
                && libc::pthread_join(thread, &mut result) == 0
        };
        (ran && !result.is_null()).then_some(Self { offset: result as usize })
    }

    /// The file name of the library that started a thread; nothing if it has not begun to run.
    fn library(self, thread: pid_t) -> Option<String> {
        let function = self.start_function(thread)?;
        // SAFETY: all zeros is a valid `Dl_info`. `dladdr` takes any address, and on success the
        // name is a C string that lasts while the library, which has a live thread, is loaded.
        let path = unsafe {
            let mut info: libc::Dl_info = std::mem::zeroed();
            if libc::dladdr(function as *const c_void, &mut info) == 0 || info.dli_fname.is_null() {
                return Some(String::new());
            }
            CStr::from_ptr(info.dli_fname).to_string_lossy()
        };
        path.rsplit('/').next().map(str::to_owned)
    }

    /// Whether one of these libraries started a thread; nothing if that cannot be told yet.
    pub fn is_worker(self, thread: pid_t, libraries: &[&str]) -> Option<bool> {
        let library = self.library(thread)?;
        Some(libraries.iter().any(|start| library.starts_with(start)))
    }

    fn start_function(self, thread: pid_t) -> Option<usize> {
        let (mut record, mut length, mut function) = (0usize, 0usize, 0usize);
        // SAFETY: the call writes one pointer and one size.
        let failed = unsafe {
            libc::syscall(libc::SYS_get_robust_list, thread, &raw mut record, &raw mut length)
        };
        if failed != 0 || record == 0 {
            return None;
        }
        let iov_len = size_of::<usize>();
        let local = libc::iovec { iov_base: (&raw mut function).cast(), iov_len };
        let remote = libc::iovec { iov_base: (record + self.offset) as *mut c_void, iov_len };
        // SAFETY: only `function` is written. The kernel does the reading, so the record of a thread
        // that has just ended gives an error and no fault.
        let read = unsafe { libc::process_vm_readv(libc::gettid(), &local, 1, &remote, 1, 0) };
        (read == iov_len as isize).then_some(function)
    }
}

/// The threads of this process.
pub fn threads() -> Option<Vec<pid_t>> {
    let entries = std::fs::read_dir("/proc/self/task").ok()?;
    Some(entries.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok()).collect())
}

/// A number that changes with the number of threads, and is cheaper to get than their list.
pub fn census() -> u64 {
    use std::os::unix::fs::MetadataExt;
    std::fs::metadata("/proc/self/task").map_or(0, |folder| folder.nlink())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_thread_is_traced_to_the_file_that_started_it() {
        let origins = Origins::locate().unwrap();
        let library = std::thread::spawn(move || origins.library(0)).join().unwrap().unwrap();
        assert_eq!(library.as_str(), std::env::current_exe().unwrap().file_name().unwrap());
        assert_eq!(origins.is_worker(std::process::id() as pid_t, &["libpocl"]), Some(false));
    }
}
