//! The limits of `ulimit`, as they bear on a launcher that serves many processes.

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// Lets this process open as many files as it may, and returns that number.
///
/// Children inherit the limit, so call it only after the traced program has started.
pub fn raise_open_files() -> u64 {
    let maximum = getrlimit(Resource::Nofile).maximum;
    let _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
    getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX)
}

/// If the address space is limited, makes all threads share one heap. glibc would otherwise reserve
/// 64 MiB for each of them.
pub fn spare_address_space() {
    if getrlimit(Resource::As).current.is_some() {
        // SAFETY: it only takes numbers.
        unsafe { libc::mallopt(libc::M_ARENA_MAX, 1) };
    }
}

/// Whether the limit on the address space leaves room for this many bytes.
pub fn has_address_space(bytes: usize) -> bool {
    getrlimit(Resource::As).current.is_none() || crate::memory::Shared::private(bytes / 8).is_ok()
}
