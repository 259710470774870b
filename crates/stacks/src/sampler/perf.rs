//! The kernel's samples of one running thread: its registers and a copy of its stack.
//!
//! A software timer drives them, so no hardware counter is needed, and the thread gets no signal.

use crate::native::{CopiedStack, Registers};
use perf_event_open_sys::{bindings, perf_event_open};
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::sync::atomic::{AtomicU64, Ordering};

/// A thread is sampled after this much of its CPU time. It is no round number, so that samples do
/// not keep step with a program's own timers.
pub const PERIOD_NS: u64 = 9_900_000;
/// How much of a stack is copied. Frames beyond it are not seen.
pub const STACK_BYTES: usize = 16 << 10;
/// Room for seven samples, unless pages are larger.
const BUFFER_BYTES: usize = 128 << 10;

/// The kernel's numbers of the frame pointer, stack pointer and program counter, in this order.
const REGISTERS: u64 = if cfg!(target_arch = "x86_64") {
    1 << 6 | 1 << 7 | 1 << 8
} else {
    1 << 29 | 1 << 31 | 1 << 32
};

/// One sample.
pub struct Snapshot<'a> {
    pub time_ns: u64,
    pub registers: Registers,
    pub stack: CopiedStack<'a>,
}

/// The buffer that the kernel writes a thread's samples into. The mapping keeps the event alive, so
/// there is no descriptor for the program to meet, and no child inherits it.
pub struct Buffer {
    start: *mut u8,
    page_bytes: usize,
    data_bytes: usize,
}

impl Buffer {
    pub fn open(thread: u32) -> io::Result<Self> {
        // Where the kernel allows it, the time of a system call counts for the code that made it.
        let event = open_event(thread, true).or_else(|_| open_event(thread, false))?;
        // SAFETY: `sysconf` takes an integer and has no preconditions.
        let page_bytes = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
        let data_bytes = BUFFER_BYTES.max(page_bytes);
        let (length, access) = (page_bytes + data_bytes, libc::PROT_READ | libc::PROT_WRITE);
        // SAFETY: a mapping at an address of the kernel's choosing disturbs no other memory.
        match unsafe {
            libc::mmap(std::ptr::null_mut(), length, access, libc::MAP_SHARED, event.as_raw_fd(), 0)
        } {
            libc::MAP_FAILED => Err(io::Error::last_os_error()),
            start => Ok(Self { start: start.cast(), page_bytes, data_bytes }),
        }
    }

    /// Gives each new sample to `take`, by way of `record`. Returns how many the kernel had to drop.
    pub fn drain(&mut self, record: &mut Vec<u8>, mut take: impl FnMut(Snapshot)) -> u64 {
        let control = self.start.cast::<bindings::perf_event_mmap_page>();
        // SAFETY: the first page has this layout, and the kernel uses both fields atomically.
        let (head, tail) = unsafe {
            (
                AtomicU64::from_ptr(&raw mut (*control).data_head),
                AtomicU64::from_ptr(&raw mut (*control).data_tail),
            )
        };
        let (end, mut at, mut lost) =
            (head.load(Ordering::Acquire), tail.load(Ordering::Relaxed), 0);
        while at < end {
            self.copy(at, 8, record);
            let kind = u32::from_ne_bytes([record[0], record[1], record[2], record[3]]);
            let length = usize::from(u16::from_ne_bytes([record[6], record[7]])).max(8);
            self.copy(at + 8, length - 8, record);
            at += length as u64;
            tail.store(at, Ordering::Release);
            match kind {
                bindings::PERF_RECORD_SAMPLE => parse(record).into_iter().for_each(&mut take),
                bindings::PERF_RECORD_LOST => lost += word(record, 1).unwrap_or(0),
                _ => {}
            }
        }
        lost
    }

    /// Copies bytes that the kernel has finished, which may wrap around the buffer's end.
    fn copy(&self, position: u64, length: usize, into: &mut Vec<u8>) {
        let start = (position % self.data_bytes as u64) as usize;
        let first = length.min(self.data_bytes - start);
        into.clear();
        for (offset, length) in [(start, first), (0, length - first)] {
            // SAFETY: a record is shorter than the data pages, so both parts lie within them. The
            // kernel leaves them alone until the tail has passed them.
            into.extend_from_slice(unsafe {
                std::slice::from_raw_parts(self.start.add(self.page_bytes + offset), length)
            });
        }
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        // SAFETY: the mapping is ours, and every borrow of it has ended.
        unsafe { libc::munmap(self.start.cast(), self.page_bytes + self.data_bytes) };
    }
}

fn open_event(thread: u32, with_kernel: bool) -> io::Result<OwnedFd> {
    if !cfg!(any(target_arch = "x86_64", target_arch = "aarch64")) {
        return Err(io::ErrorKind::Unsupported.into());
    }
    let fields = bindings::PERF_SAMPLE_TIME
        | bindings::PERF_SAMPLE_REGS_USER
        | bindings::PERF_SAMPLE_STACK_USER;
    let mut attributes = bindings::perf_event_attr {
        size: size_of::<bindings::perf_event_attr>() as u32,
        type_: bindings::PERF_TYPE_SOFTWARE,
        config: bindings::PERF_COUNT_SW_TASK_CLOCK.into(),
        sample_type: fields.into(),
        sample_regs_user: REGISTERS,
        sample_stack_user: STACK_BYTES as u32,
        clockid: libc::CLOCK_BOOTTIME,
        ..Default::default()
    };
    attributes.__bindgen_anon_1.sample_period = PERIOD_NS;
    attributes.set_use_clockid(1);
    attributes.set_exclude_kernel((!with_kernel).into());
    attributes.set_exclude_hv(1);
    let flags = bindings::PERF_FLAG_FD_CLOEXEC.into();
    // SAFETY: `attributes` is initialised and states its own size.
    match unsafe { perf_event_open(&mut attributes, thread as libc::pid_t, -1, -1, flags) } {
        ..0 => Err(io::Error::last_os_error()),
        // SAFETY: the descriptor is new, and nothing else owns it.
        descriptor => Ok(unsafe { OwnedFd::from_raw_fd(descriptor) }),
    }
}

fn word(record: &[u8], index: usize) -> Option<u64> {
    record.get(8 * index..)?.first_chunk().copied().map(u64::from_ne_bytes)
}

/// A sample holds its time, the kind of its registers, the registers, the room for the stack, the
/// stack, and how much of that room was filled.
fn parse(record: &[u8]) -> Option<Snapshot<'_>> {
    word(record, 1).filter(|&kind| kind == u64::from(bindings::PERF_SAMPLE_REGS_ABI_64))?;
    let number = |index| word(record, index).map(|word| word as usize);
    let (stack_pointer, room) = (number(3)?, number(5)?);
    let bytes = record.get(6 * 8..)?.get(..number(6 + room / 8).unwrap_or(0))?;
    Some(Snapshot {
        time_ns: word(record, 0)?,
        registers: Registers { address: number(4)?, stack_pointer, frame_pointer: number(2) },
        stack: CopiedStack { stack_pointer, bytes },
    })
}

/// What to tell the user when [`Buffer::open`] fails. `paranoia` is `kernel.perf_event_paranoid`.
pub fn refusal(error: &io::Error, paranoia: Option<i32>) -> String {
    let remedy = match (error.raw_os_error(), paranoia) {
        (Some(libc::EACCES | libc::EPERM), Some(3..)) => {
            "Run `sysctl kernel.perf_event_paranoid=2` as root"
        }
        (Some(libc::EACCES | libc::EPERM), _) => {
            "In a container, allow perf_event_open, as `docker run --cap-add PERFMON` does; with \
             very many threads, raise `ulimit -l`"
        }
        (Some(libc::EMFILE), _) => "Raise `ulimit -n`",
        _ => "It needs a kernel with perf events",
    };
    format!(
        "--host-samples cannot sample running native code: {error}. {remedy}. Python lines, \
         sleeping threads and all else are still recorded"
    )
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_refusal_says_what_to_change() {
        let refusal =
            |code, paranoia| super::refusal(&std::io::Error::from_raw_os_error(code), paranoia);
        assert!(refusal(libc::EACCES, Some(4)).contains("kernel.perf_event_paranoid=2"));
        assert!(refusal(libc::EPERM, Some(2)).contains("--cap-add PERFMON"));
        assert!(refusal(libc::ENOSYS, None).contains("a kernel with perf events"));
    }
}
