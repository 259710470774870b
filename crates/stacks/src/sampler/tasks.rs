//! What `/proc` says of this process's threads.

use crate::native::Registers;
use std::io::Read;

/// The kernel's id of each thread.
pub fn all() -> Vec<u32> {
    let entries = std::fs::read_dir("/proc/self/task").into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}

/// Whether the layer started this thread.
pub fn is_ours(thread: u32) -> bool {
    let name = std::fs::read(format!("/proc/self/task/{thread}/comm")).unwrap_or_default();
    name.starts_with(b"clprof-")
}

/// Where a thread sleeps; none if it is running. Asking does not wake it.
pub fn sleeping_at(thread: u32) -> Option<Registers> {
    let mut line = [0; 256];
    let mut file = std::fs::File::open(format!("/proc/self/task/{thread}/syscall")).ok()?;
    let length = file.read(&mut line).ok()?;
    // The line ends with the stack pointer and the program counter.
    let mut numbers = str::from_utf8(&line[..length]).ok()?.split_whitespace().rev();
    let mut next = || usize::from_str_radix(numbers.next()?.strip_prefix("0x")?, 16).ok();
    Some(Registers {
        address: next()?.checked_sub(1)?,
        stack_pointer: next()?,
        frame_pointer: None,
    })
}

/// The setting that says who may use perf events.
pub fn perf_paranoia() -> Option<i32> {
    std::fs::read_to_string("/proc/sys/kernel/perf_event_paranoid").ok()?.trim().parse().ok()
}
