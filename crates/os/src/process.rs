//! The identity of this process, and handlers for its forks and its exit.

use crate::line_of;
use std::ffi::{CStr, CString, c_void};

/// Whether this process runs setuid, setgid or with file capabilities.
pub fn is_privileged() -> bool {
    // SAFETY: `getauxval` takes an integer and has no preconditions.
    unsafe { libc::getauxval(libc::AT_SECURE) != 0 }
}

/// The effective user id of this process.
pub fn user() -> u32 {
    rustix::process::geteuid().as_raw()
}

/// The effective group id of this process.
pub fn group() -> u32 {
    rustix::process::getegid().as_raw()
}

/// The program and arguments that this process was started with.
pub fn command_line() -> Vec<String> {
    let line = std::fs::read("/proc/self/cmdline").unwrap_or_default();
    let words = line.strip_suffix(b"\0").unwrap_or(&line).split(|&byte| byte == 0);
    words.map(|word| String::from_utf8_lossy(word).into_owned()).collect()
}

/// The host's name.
pub fn host() -> String {
    line_of("/proc/sys/kernel/hostname")
}

/// An id that is unique to this boot of this host.
pub fn boot_id() -> String {
    line_of("/proc/sys/kernel/random/boot_id")
}

/// This process's pid and start time, which together are unique within a boot and survive `exec`.
pub fn instance() -> String {
    format!("{}@{};", std::process::id(), status_field(22).unwrap_or_default())
}

/// This process's rank, if an MPI launcher started it.
pub fn mpi_rank() -> Option<u32> {
    const VARIABLES: [&str; 6] = [
        "OMPI_COMM_WORLD_RANK",
        "PMIX_RANK",
        "PMI_RANK",
        "MV2_COMM_WORLD_RANK",
        "PALS_RANKID",
        "SLURM_PROCID",
    ];
    VARIABLES.iter().find_map(|name| std::env::var(name).ok()?.trim().parse().ok())
}

/// Runs `handler` at exit, before every handler registered earlier. One that is registered while
/// libraries are being finalised runs after all of them.
pub fn at_exit(handler: extern "C" fn(*mut c_void)) {
    unsafe extern "C" {
        fn __cxa_atexit(f: extern "C" fn(*mut c_void), arg: *mut c_void, dso: *mut c_void) -> i32;
    }
    // SAFETY: `handler` is a safe function in a library that is never unloaded. The null `dso`
    // keeps it from running early, when this library is finalised.
    unsafe { __cxa_atexit(handler, std::ptr::null_mut(), std::ptr::null_mut()) };
}

/// Runs `handler` in the child of every `fork`. It may only touch atomics and thread-locals.
pub fn in_forked_child(handler: extern "C" fn()) {
    // SAFETY: the handler is a safe function in a library that is never unloaded.
    unsafe { libc::pthread_atfork(None, None, Some(handler)) };
}

/// A field of `/proc/self/stat` after the name, numbered as in proc(5).
pub(crate) fn status_field(number: usize) -> Option<String> {
    let status = std::fs::read("/proc/self/stat").ok()?;
    let fields = String::from_utf8_lossy(status.rsplit(|&byte| byte == b')').next()?);
    fields.split_whitespace().nth(number - 3).map(str::to_owned)
}

/// The file of the library that holds `address`.
pub fn library_of(address: usize) -> Option<CString> {
    let mut info = std::mem::MaybeUninit::<libc::Dl_info>::uninit();
    // SAFETY: `dladdr` only compares the address. On success `info` names a terminated string.
    unsafe {
        let is_found = libc::dladdr(std::ptr::without_provenance(address), info.as_mut_ptr()) != 0;
        is_found.then(|| CStr::from_ptr(info.assume_init().dli_fname).to_owned())
    }
}

/// Keeps the library that holds `address` loaded until the process ends, even after `dlclose`.
pub fn pin_library(address: usize) {
    let Some(file) = library_of(address) else { return };
    // SAFETY: `file` is a C string, and with `RTLD_NOLOAD` no library is loaded and no code runs.
    unsafe {
        let flags = libc::RTLD_LAZY | libc::RTLD_NOLOAD | libc::RTLD_NODELETE;
        if libc::dlopen(file.as_ptr(), flags).is_null() {
            libc::dlerror();
        }
    }
}
