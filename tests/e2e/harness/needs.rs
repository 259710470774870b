//! Checks of what a test needs from the machine. Each asks the machine and never clprof, so that a
//! fault in clprof cannot make a test skip.

use super::{driver, skip};
use std::env;
use std::fmt::Display;
use std::path::PathBuf;
use std::process::{Command, Stdio};

/// Ends a test that lacks something which `make test` installs. The test is ignored, but with
/// `CI=true` it fails, so that a broken installation cannot pass for a working product.
#[track_caller]
pub fn missing(what: impl Display) -> ! {
    let reason = format!("{what} is missing; 'make test' provides it");
    assert!(env::var_os("CI").is_none_or(|ci| ci != "true"), "{reason}");
    skip(reason)
}

/// Finds a program on `PATH`, or among those that `make test` unpacks.
#[track_caller]
pub fn need_tool(name: &str) -> PathBuf {
    let listed = env::var_os("PATH").unwrap_or_default();
    let folders = env::split_paths(&listed).chain([driver::cache().join("perfetto/bin")]);
    match folders.map(|folder| folder.join(name)).find(|path| path.is_file()) {
        Some(path) => path,
        None => missing(name),
    }
}

/// The folder of the Khronos loader.
#[track_caller]
pub fn need_khronos_loader() -> PathBuf {
    let folder = driver::cache().join("khronos");
    if !cfg!(target_arch = "x86_64") {
        skip("no package has the Khronos loader for this processor");
    }
    if !folder.join("libOpenCL.so.1").exists() {
        missing("the Khronos loader");
    }
    folder
}

/// Finds a Python that has this module.
#[track_caller]
pub fn need_python(module: &str) -> &'static str {
    let probe = format!("import importlib.util as u, sys; sys.exit(not u.find_spec('{module}'))");
    let has_module = |python: &&str| {
        let status = Command::new(python).args(["-c", &probe]).stderr(Stdio::null()).status();
        status.is_ok_and(|status| status.success())
    };
    match ["/usr/bin/python3", "python3"].into_iter().find(has_module) {
        Some(python) => python,
        None => missing(format_args!("Python's {module}")),
    }
}

/// Skips the test unless it runs as root. `act` says what the test needs root for.
pub fn need_root(act: &str) {
    // SAFETY: `geteuid` takes no arguments and cannot fail.
    if unsafe { libc::geteuid() } != 0 {
        skip(format!("only root can {act}"));
    }
}

/// Skips the test unless the kernel lets this process count its own CPU time with `perf_event_open`.
pub fn need_perf_events() {
    const SOFTWARE: u64 = 1;
    const TASK_CLOCK: u64 = 1;
    const EXCLUDE_KERNEL_AND_HYPERVISOR: u64 = 1 << 5 | 1 << 6;
    // The first version of `struct perf_event_attr`, which begins with its type and its size.
    let attributes =
        [SOFTWARE | 64 << 32, TASK_CLOCK, 0, 0, 0, EXCLUDE_KERNEL_AND_HYPERVISOR, 0, 0];
    // SAFETY: `perf_event_open` reads the 64 bytes that `attributes` gives as its size, and only
    // the descriptor that it returns is closed.
    let is_allowed = unsafe {
        let event = libc::syscall(libc::SYS_perf_event_open, &attributes, 0, -1, -1, 0);
        event >= 0 && libc::close(event as libc::c_int) == 0
    };
    if !is_allowed {
        skip("this kernel does not allow perf_event_open");
    }
}
