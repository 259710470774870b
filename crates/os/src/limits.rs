//! Resource limits (`ulimit`), which matter because one launcher records many processes.

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// Raises the limit on open files to its hard maximum, and returns the new limit.
///
/// Children inherit the limit, so call it only after the traced program has started.
pub fn raise_open_files() -> u64 {
    let maximum = getrlimit(Resource::Nofile).maximum;
    let _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
    getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX)
}

/// Whether `ulimit -v` is set.
pub fn is_address_space_limited() -> bool {
    getrlimit(Resource::As).current.is_some()
}

/// If the address space is limited, makes all threads share one malloc arena. glibc would otherwise
/// reserve 64 MiB for each thread.
pub fn use_one_arena_if_limited() {
    #[cfg(target_env = "gnu")]
    if is_address_space_limited() {
        // SAFETY: `mallopt` takes two integers and only changes a setting of the allocator.
        unsafe { libc::mallopt(libc::M_ARENA_MAX, 1) };
    }
}

/// Whether the limit on the address space leaves room for this many bytes.
pub fn has_address_space(bytes: usize) -> bool {
    !is_address_space_limited() || crate::memory::Shared::private(bytes / 8).is_ok()
}
