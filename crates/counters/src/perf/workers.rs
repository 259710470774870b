//! Distinguishes the worker threads of a CPU runtime from the program's own threads.
//!
//! Workers have no name, and may start one another at any time. But glibc keeps each thread's start
//! function in the thread's record (`struct pthread`), and a worker's start function lies in one of
//! the runtime's libraries. `get_robust_list` returns an address inside the record of any thread.
//! The start function's offset from that address is found by searching the record of a thread that
//! is started here with a known function.

use libc::{c_void, pid_t};
use std::ffi::CStr;
use std::ptr::null_mut;

/// How many bytes after the robust list's head are searched for the start function.
const RECORD_BYTES: usize = 2048;

/// Reads the start function of any thread, at `offset` from the head of its robust list.
#[derive(Clone, Copy, Debug)]
pub struct StartFunctions {
    offset: usize,
}

impl StartFunctions {
    /// Finds the offset. Returns `None` if the C library or a sandbox hides the threads' records.
    pub fn locate() -> Option<Self> {
        extern "C" fn search(_: *mut c_void) -> *mut c_void {
            let own = search as *const () as usize;
            let mut offsets = (0..RECORD_BYTES).step_by(size_of::<usize>());
            let found =
                offsets.find(|&offset| StartFunctions { offset }.start_function(0) == Some(own));
            found.unwrap_or(0) as *mut c_void
        }
        let (mut thread, mut result) = (0, null_mut());
        // SAFETY: `thread` and `result` are locals that the calls write to, and the thread is
        // joined only if it was created.
        let ran = unsafe {
            libc::pthread_create(&mut thread, std::ptr::null(), search, null_mut()) == 0
                && libc::pthread_join(thread, &mut result) == 0
        };
        (ran && !result.is_null()).then_some(Self { offset: result as usize })
    }

    /// The file name of the library that holds a thread's start function, or `None` if the thread
    /// has not begun to run.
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

    /// Whether one of `libraries` started the thread, or `None` if that is not known yet.
    pub fn is_worker(self, thread: pid_t, libraries: &[&str]) -> Option<bool> {
        let library = self.library(thread)?;
        Some(libraries.iter().any(|start| library.starts_with(start)))
    }

    fn start_function(self, thread: pid_t) -> Option<usize> {
        let (mut record, mut length, mut function) = (0usize, 0usize, 0usize);
        // SAFETY: `get_robust_list` writes one pointer to `record` and one size to `length`.
        let failed = unsafe {
            libc::syscall(libc::SYS_get_robust_list, thread, &raw mut record, &raw mut length)
        };
        if failed != 0 || record == 0 {
            return None;
        }
        let iov_len = size_of::<usize>();
        let local = libc::iovec { iov_base: (&raw mut function).cast(), iov_len };
        let remote = libc::iovec { iov_base: (record + self.offset) as *mut c_void, iov_len };
        let own = clprof_os::thread::id() as pid_t;
        // SAFETY: `process_vm_readv` writes only `function`. Linux does the reading, so the record
        // of a thread that has just ended gives an error instead of a fault.
        let read = unsafe { libc::process_vm_readv(own, &local, 1, &remote, 1, 0) };
        (read == iov_len as isize).then_some(function)
    }
}

/// The threads of this process.
pub fn threads() -> Option<Vec<pid_t>> {
    let entries = std::fs::read_dir("/proc/self/task").ok()?;
    Some(entries.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok()).collect())
}

/// The link count of `/proc/self/task`. It follows the number of threads, and is cheaper to read
/// than their list.
pub fn link_count() -> u64 {
    use std::os::unix::fs::MetadataExt;
    std::fs::metadata("/proc/self/task").map_or(0, |folder| folder.nlink())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_thread_is_traced_to_the_file_that_started_it() {
        let start_functions = StartFunctions::locate().unwrap();
        let library =
            std::thread::spawn(move || start_functions.library(0)).join().unwrap().unwrap();
        assert_eq!(library.as_str(), std::env::current_exe().unwrap().file_name().unwrap());
        assert_eq!(
            start_functions.is_worker(std::process::id() as pid_t, &["libpocl"]),
            Some(false)
        );
    }
}
