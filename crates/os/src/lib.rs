//! The calls into the operating system that `std` does not cover. A port starts here. Only the
//! forwarder and the `perf` counters, which are of Linux through and through, make their own.

pub mod child;
pub mod clock;
pub mod file;
pub mod held_signals;
pub mod last_thread;
pub mod limits;
pub mod memory;
pub mod pidfd;
pub mod process;
pub mod procfs;
pub mod sanitizers;
pub mod signal;
pub mod sync;
pub mod thread;

/// Turns the `-1` of a system call into its error.
fn check(result: libc::c_int) -> std::io::Result<libc::c_int> {
    if result == -1 { Err(std::io::Error::last_os_error()) } else { Ok(result) }
}

/// The address of a symbol of the program or of any library that it shares its symbols with.
fn symbol(name: &std::ffi::CStr) -> Option<*mut libc::c_void> {
    // SAFETY: the name is terminated. `dlerror` clears what the program must not see.
    unsafe {
        let symbol = libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr());
        libc::dlerror();
        Some(symbol).filter(|symbol| !symbol.is_null())
    }
}

/// The text of one of the kernel's files; empty if it is missing.
fn line_of(path: &str) -> String {
    std::fs::read_to_string(path).unwrap_or_default().trim().to_owned()
}

fn timespec(duration: std::time::Duration) -> libc::timespec {
    libc::timespec { tv_sec: duration.as_secs() as _, tv_nsec: duration.subsec_nanos() as _ }
}
