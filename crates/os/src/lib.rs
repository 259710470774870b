//! The calls into the operating system that `std` does not cover. A port to another system starts
//! here. The forwarder, the `perf` counters and the stack sampler are specific to Linux throughout,
//! and make their own calls.

#[cfg(target_os = "android")]
pub mod android;
pub mod child;
pub mod clock;
pub mod file;
pub mod held_signals;
pub mod job_control;
pub mod last_thread;
pub mod limits;
pub mod memory;
pub mod pidfd;
pub mod process;
pub mod procfs;
pub mod sanitizers;
pub mod segment;
pub mod signal;
pub mod sync;
pub mod thread;

/// Turns the `-1` of a system call into its error.
fn check(result: libc::c_int) -> std::io::Result<libc::c_int> {
    if result == -1 { Err(std::io::Error::last_os_error()) } else { Ok(result) }
}

/// The address of a symbol of the program or of any library that it shares its symbols with.
fn symbol(name: &std::ffi::CStr) -> Option<*mut libc::c_void> {
    // SAFETY: `name` is a C string. `dlerror` takes no arguments, and clears an error that the
    // program must not see.
    unsafe {
        let symbol = libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr());
        libc::dlerror();
        Some(symbol).filter(|symbol| !symbol.is_null())
    }
}

/// The trimmed text of a file in `/proc` or `/sys`, or an empty string if it cannot be read.
fn line_of(path: &str) -> String {
    std::fs::read_to_string(path).unwrap_or_default().trim().to_owned()
}

fn timespec(duration: std::time::Duration) -> libc::timespec {
    libc::timespec { tv_sec: duration.as_secs() as _, tv_nsec: duration.subsec_nanos() as _ }
}
