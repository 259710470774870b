//! Interrupts this process's threads at intervals, and takes a copy of where each one was.
//!
//! Each thread has a timer of its own on the wall clock. Timers on a CPU clock fire only at the
//! kernel's ticks, which gives too few samples, and perf events are often refused. A sample of a
//! thread that sleeps costs little, and is dropped later because it has no frame in the kernel.

use anyhow::{Context, Result};
use crossbeam_queue::ArrayQueue;
use framehop::UnwindRegsNative;
use libc::{c_int, c_void};
use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::io;
use std::ptr::{null_mut, without_provenance_mut};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

/// No page is smaller than this.
const PAGE: usize = 4096;
const QUEUED_SAMPLES: usize = 2048;
/// The time between samples of a thread. It is no round number, so that loops do not keep step with it.
const INTERVAL: Duration = Duration::from_micros(317);
/// With more threads than this, the interval grows so that the samples can still be read in time.
const THREADS_AT_FULL_RATE: usize = 12;

static QUEUE: OnceLock<ArrayQueue<Sample>> = OnceLock::new();
static DROPPED: AtomicU64 = AtomicU64::new(0);

/// Where a thread was, with the top of its stack.
pub struct Sample {
    pub address: u64,
    pub registers: UnwindRegsNative,
    stack: [u8; 2 * PAGE],
    copied: usize,
}

impl Sample {
    /// The word at an address of the stack, if that part was copied.
    pub fn word(&self, address: u64) -> Option<u64> {
        let offset = usize::try_from(address.checked_sub(self.registers.sp())?).ok()?;
        self.stack[..self.copied].get(offset..)?.first_chunk().copied().map(u64::from_ne_bytes)
    }
}

/// The next sample, if one is waiting.
pub fn next_sample() -> Option<Sample> {
    QUEUE.get()?.pop()
}

/// How long this process's threads have run, all together.
pub fn processor_time() -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the call writes one `timespec` to `time`.
    unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// The timers. Sampling ends when this is dropped.
pub struct Timers {
    by_thread: HashMap<u32, libc::timer_t>,
}

impl Timers {
    pub fn new() -> Result<Self> {
        QUEUE.get_or_init(|| ArrayQueue::new(QUEUED_SAMPLES));
        // SAFETY: zeros are a valid `sigaction`, and the handler is async-signal-safe.
        let status = unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            action.sa_sigaction = take_sample as *const () as usize;
            action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART;
            libc::sigaction(libc::SIGPROF, &action, null_mut())
        };
        succeeded(status).context("cannot handle SIGPROF")?;
        Ok(Self { by_thread: HashMap::new() })
    }

    /// Starts a timer for each thread that has none yet, since drivers start threads as they need
    /// them. `reader` is the thread that calls [`next_sample`], which must never be interrupted there.
    pub fn cover_threads(&mut self, reader: u32) -> Result<()> {
        let tasks = std::fs::read_dir("/proc/self/task").context("cannot list the threads")?;
        let threads: Vec<u32> =
            tasks.flatten().filter_map(|task| task.file_name().to_str()?.parse().ok()).collect();
        let known = self.by_thread.len();
        for thread in threads.into_iter().filter(|&thread| thread != reader) {
            if let Entry::Vacant(entry) = self.by_thread.entry(thread) {
                match create_timer(thread) {
                    Ok(timer) => _ = entry.insert(timer),
                    // The thread has ended since it was listed.
                    Err(error) if error.raw_os_error() == Some(libc::EINVAL) => {}
                    Err(error) => return Err(error).context("cannot create a timer"),
                }
            }
        }
        if self.by_thread.len() > known {
            let interval = INTERVAL * self.by_thread.len().div_ceil(THREADS_AT_FULL_RATE) as u32;
            let mut timers = self.by_thread.values();
            timers.try_for_each(|&timer| start(timer, interval)).context("cannot start a timer")?;
        }
        Ok(())
    }

    /// How many samples found the queue full since the last call.
    pub fn take_dropped(&self) -> u64 {
        DROPPED.swap(0, Relaxed)
    }
}

impl Drop for Timers {
    fn drop(&mut self) {
        for &timer in self.by_thread.values() {
            // SAFETY: the timer is ours, and is deleted once.
            unsafe { libc::timer_delete(timer) };
        }
    }
}

fn succeeded(status: c_int) -> io::Result<()> {
    if status == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

fn create_timer(thread: u32) -> io::Result<libc::timer_t> {
    let mut timer = null_mut();
    // SAFETY: zeros are a valid `sigevent`, and both pointers are to live values.
    let status = unsafe {
        let mut event: libc::sigevent = std::mem::zeroed();
        event.sigev_notify = libc::SIGEV_THREAD_ID;
        event.sigev_signo = libc::SIGPROF;
        event.sigev_notify_thread_id = thread as c_int;
        libc::timer_create(libc::CLOCK_MONOTONIC, &mut event, &mut timer)
    };
    succeeded(status).map(|()| timer)
}

fn start(timer: libc::timer_t, interval: Duration) -> io::Result<()> {
    let time =
        libc::timespec { tv_sec: interval.as_secs() as _, tv_nsec: interval.subsec_nanos().into() };
    let setting = libc::itimerspec { it_interval: time, it_value: time };
    // SAFETY: the timer is ours, and the setting is a live value.
    succeeded(unsafe { libc::timer_settime(timer, 0, &setting, null_mut()) })
}

/// The signal's handler. The queue neither allocates nor locks, and no thread that is interrupted is
/// ever inside it.
extern "C" fn take_sample(_: c_int, _: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: a handler with `SA_SIGINFO` is given a `ucontext_t`.
    let (address, registers) =
        registers(unsafe { &(*context.cast::<libc::ucontext_t>()).uc_mcontext });
    let mut sample = Sample { address, registers, stack: [0; _], copied: 0 };
    sample.copied = copy_stack(registers.sp() as usize, &mut sample.stack);
    if QUEUE.get().is_none_or(|queue| queue.push(sample).is_err()) {
        DROPPED.fetch_add(1, Relaxed);
    }
}

#[cfg(target_arch = "x86_64")]
fn registers(context: &libc::mcontext_t) -> (u64, UnwindRegsNative) {
    let [address, stack, frame] =
        [libc::REG_RIP, libc::REG_RSP, libc::REG_RBP].map(|it| context.gregs[it as usize] as u64);
    (address, UnwindRegsNative::new(address, stack, frame))
}

#[cfg(target_arch = "aarch64")]
fn registers(context: &libc::mcontext_t) -> (u64, UnwindRegsNative) {
    let [frame, link] = [29, 30].map(|register| context.regs[register]);
    (context.pc, UnwindRegsNative::new(link, context.sp, frame))
}

/// Copies the rest of the page at `top`, and the next page if there is one. Returns how many bytes
/// that was. The kernel does the copying, so the end of a stack is no fault.
fn copy_stack(top: usize, copy: &mut [u8; 2 * PAGE]) -> usize {
    let rest = PAGE - top % PAGE;
    let piece = |start, iov_len| libc::iovec { iov_base: without_provenance_mut(start), iov_len };
    let from = [piece(top, rest), piece(top + rest, PAGE)];
    let to = libc::iovec { iov_base: copy.as_mut_ptr().cast(), iov_len: copy.len() };
    // SAFETY: the call writes only within `copy`. `errno` is the interrupted thread's own, and is put
    // back as it was.
    let copied = unsafe {
        let errno = *libc::__errno_location();
        let copied = libc::process_vm_readv(libc::getpid(), &to, 1, from.as_ptr(), 2, 0);
        *libc::__errno_location() = errno;
        copied
    };
    usize::try_from(copied).unwrap_or(0)
}
