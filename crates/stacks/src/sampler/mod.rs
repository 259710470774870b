//! `--host-samples`: what the program's threads do between their OpenCL calls.
//!
//! No thread is signalled or stopped. A sample comes from one of three sources:
//!
//! | Thread | Source |
//! |---|---|
//! | In a Python script | The interpreter's frames, read at each tick |
//! | Running native code | The kernel's perf events, which copy its registers and stack |
//! | Asleep in native code | `/proc`, read at each tick |
//!
//! A thread that never calls OpenCL counts only while it runs: its sleep holds no device up.

mod perf;
mod tasks;

use crate::memory::{Checked, Memory};
use crate::native::CopiedStack;
use crate::recorder::{Output, Recorder, Stacks};
use clprof_os::clock::now_ns;
use rustc_hash::FxHashMap;
use std::sync::PoisonError;
use std::time::Duration;

/// Ticks are at least this many times as far apart as they take, which bounds their share of a core.
const PAUSE_PER_WORK: u64 = 100;
/// A longer pause would let the kernel's buffers overflow.
const LONGEST_PAUSE_NS: u64 = 5 * perf::PERIOD_NS;
/// After a gap this long the whole process was stopped, and what a thread does now says nothing of it.
const LONGEST_WEIGHT_NS: u64 = 100_000_000;
/// How often to look for new threads.
const SCAN_INTERVAL_NS: u64 = 50_000_000;

/// Where a thread was at one moment.
#[derive(Clone, Copy, Debug)]
pub struct Sample {
    /// The moment, in `CLOCK_BOOTTIME`.
    pub time_ns: u64,
    /// The kernel's id of the thread.
    pub thread: u32,
    /// The id of its stack, unless the ids have run out.
    pub stack: Option<u32>,
    /// How much of the thread's time the sample stands for.
    pub weight_ns: u64,
    /// Whether the thread was asleep or blocked.
    pub is_asleep: bool,
}

struct Thread {
    is_ours: bool,
    buffer: Option<perf::Buffer>,
}

/// Samples every thread of the process but the layer's own. One thread makes it and drives it.
pub struct Sampler<'a> {
    stacks: &'a Stacks,
    recorder: Recorder,
    memory: Checked,
    threads: FxHashMap<u32, Thread>,
    /// Holds a record of the kernel's, or a sleeping thread's stack.
    scratch: Vec<u8>,
    last_tick_ns: u64,
    next_scan_ns: u64,
    /// The CPU time of a tick, averaged over the last few.
    work_ns: u64,
    /// The CPU time of this thread at the end of the last tick. Sleeping and waking cost some too.
    used_ns: u64,
    said_refused: bool,
    said_lost: bool,
}

impl<'a> Sampler<'a> {
    /// A sampler that begins with its first tick. There is none if the kernel does not let it read
    /// the process's memory, which it then tells `output`.
    pub fn new(stacks: &'a Stacks, output: &impl Output) -> Option<Self> {
        let memory = Checked::new();
        if memory.word(std::ptr::from_ref(stacks).expose_provenance()).is_none() {
            output.notice(format!(
                "--host-samples cannot read the program's threads: {}. Allow process_vm_readv, as \
                 `docker run --cap-add SYS_PTRACE` does. All else is still recorded",
                std::io::Error::last_os_error()
            ));
            return None;
        }
        Some(Self {
            stacks,
            recorder: Recorder::new(stacks),
            memory,
            threads: FxHashMap::default(),
            scratch: Vec::new(),
            last_tick_ns: now_ns(),
            next_scan_ns: 0,
            work_ns: 0,
            used_ns: cpu_time_ns(),
            said_refused: false,
            said_lost: false,
        })
    }

    /// Stops the kernel's sampling until the next tick, and returns how long to sleep before asking
    /// again.
    pub fn pause(&mut self) -> Duration {
        self.threads.clear();
        (self.last_tick_ns, self.next_scan_ns) = (now_ns(), 0);
        Duration::from_nanos(LONGEST_PAUSE_NS)
    }

    /// Gives the samples since the last tick to `take`, and returns how long to sleep until the next.
    pub fn tick(&mut self, output: &impl Output, mut take: impl FnMut(Sample)) -> Duration {
        let time_ns = now_ns();
        let weight_ns =
            (time_ns - std::mem::replace(&mut self.last_tick_ns, time_ns)).min(LONGEST_WEIGHT_NS);
        self.memory.refresh();
        let scripts =
            self.stacks.interpreter().map(|it| it.threads(&self.memory)).unwrap_or_default();
        let callers = self.stacks.callers.lock().unwrap_or_else(PoisonError::into_inner).clone();
        let mut threads = std::mem::take(&mut self.threads);
        for (&id, thread) in threads.iter_mut().filter(|(_, thread)| !thread.is_ours) {
            let pthread = callers.get(&id).copied();
            let script =
                scripts.iter().find(|it| it.id.map_or(Some(it.pthread) == pthread, |it| it == id));
            // Defining a new stack takes a while, so the time is that of the walk.
            let time_ns = now_ns();
            let sample =
                |stack, is_asleep| Sample { time_ns, thread: id, stack, weight_ns, is_asleep };
            if script.is_some_and(|script| self.walk_script(script.state)) {
                // The kernel's samples are of other moments, so they cannot be joined to these frames.
                if let Some(buffer) = &mut thread.buffer {
                    buffer.drain(&mut self.scratch, |_| {});
                }
                let is_asleep = tasks::sleeping_at(id).is_some();
                if (pthread.is_some() || !is_asleep) && !self.recorder.python.is_empty() {
                    take(sample(self.identify(output), is_asleep));
                }
                continue;
            }
            if let Some(buffer) = &mut thread.buffer {
                self.drain(id, buffer, output, &mut take);
            }
            if pthread.is_some() && self.walk_sleeper(id) {
                take(sample(self.identify(output), true));
            }
        }
        self.threads = threads;
        if time_ns >= self.next_scan_ns {
            self.scan(output);
            self.next_scan_ns = time_ns + SCAN_INTERVAL_NS;
        }
        let used_ns = cpu_time_ns();
        self.work_ns =
            (7 * self.work_ns + (used_ns - std::mem::replace(&mut self.used_ns, used_ns))) / 8;
        Duration::from_nanos(
            (PAUSE_PER_WORK * self.work_ns).clamp(perf::PERIOD_NS, LONGEST_PAUSE_NS),
        )
    }

    /// Begins to sample new threads, and forgets those that have ended.
    fn scan(&mut self, output: &impl Output) {
        let mut callers = self.stacks.callers.lock().unwrap_or_else(PoisonError::into_inner);
        let alive = tasks::all();
        callers.retain(|id, _| alive.contains(id));
        drop(callers);
        self.threads.retain(|id, _| alive.contains(id));
        for id in alive {
            self.threads.entry(id).or_insert_with(|| {
                let is_ours = tasks::is_ours(id) || id == clprof_os::thread::id();
                let buffer = (!is_ours).then(|| perf::Buffer::open(id));
                if let Some(Err(error)) = &buffer
                    && error.raw_os_error() != Some(libc::ESRCH)
                    && !std::mem::replace(&mut self.said_refused, true)
                {
                    output.notice(perf::refusal(error, tasks::perf_paranoia()));
                }
                Thread { is_ours, buffer: buffer.and_then(Result::ok) }
            });
        }
    }

    /// Reads a thread's Python frames, and says whether it is in a script. It leaves no frames if
    /// they changed so that they could not be read.
    fn walk_script(&mut self, state: usize) -> bool {
        let Some(interpreter) = self.stacks.interpreter() else { return false };
        let Recorder { unwinder, python, .. } = &mut self.recorder;
        unwinder.frames.clear();
        for _attempt in 0..3 {
            python.clear();
            if interpreter.walk(state, &self.memory, python).is_some() {
                return !python.is_empty();
            }
            self.memory.refresh();
        }
        python.clear();
        true
    }

    /// Unwinds a thread if it sleeps, and says whether it did.
    fn walk_sleeper(&mut self, thread: u32) -> bool {
        let Some(registers) = tasks::sleeping_at(thread) else { return false };
        let stack_pointer = registers.stack_pointer;
        self.scratch.resize(perf::STACK_BYTES, 0);
        let length = self.memory.read_mapped(stack_pointer, &mut self.scratch);
        let stack = CopiedStack { stack_pointer, bytes: &self.scratch[..length] };
        self.recorder.python.clear();
        self.recorder.unwinder.walk(registers, &stack, &self.memory);
        true
    }

    fn drain(
        &mut self,
        thread: u32,
        buffer: &mut perf::Buffer,
        output: &impl Output,
        take: &mut impl FnMut(Sample),
    ) {
        let mut record = std::mem::take(&mut self.scratch);
        self.recorder.python.clear();
        let lost = buffer.drain(&mut record, |perf::Snapshot { time_ns, registers, stack }| {
            self.recorder.unwinder.walk(registers, &stack, &self.memory);
            take(Sample {
                time_ns,
                thread,
                stack: self.identify(output),
                weight_ns: perf::PERIOD_NS,
                is_asleep: false,
            });
        });
        self.scratch = record;
        if lost > 0 && !std::mem::replace(&mut self.said_lost, true) {
            output.notice(
                "some host samples were lost, as the sampling thread got too little time".into(),
            );
        }
    }

    fn identify(&mut self, output: &impl Output) -> Option<u32> {
        self.recorder.identify(self.stacks, &self.stacks.samples, &self.memory, output)
    }
}

/// The CPU time of the calling thread.
fn cpu_time_ns() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is a valid place for the result.
    unsafe { libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::recorder::tests::Kept;
    use std::sync::mpsc;

    #[test]
    fn a_caller_is_sampled_while_it_sleeps_and_is_not_woken() {
        let (stacks, output) = (&Stacks::default(), Kept::default());
        let ((send_id, id), (wake, woken)) = (mpsc::channel(), mpsc::channel());
        let stack = std::thread::scope(|scope| {
            let sleeper = scope.spawn(move || {
                stacks.add_caller();
                send_id.send(clprof_os::thread::id()).unwrap();
                woken.recv()
            });
            let (id, mut sampler, mut stack) =
                (id.recv().unwrap(), Sampler::new(stacks, &output).unwrap(), None);
            for _ in 0..2000 {
                let keep =
                    |sample: Sample| stack = stack.or(sample.stack.filter(|_| sample.thread == id));
                std::thread::sleep(sampler.tick(&output, keep));
                if stack.is_some() {
                    break;
                }
            }
            wake.send("woken").unwrap();
            assert_eq!(sleeper.join().unwrap(), Ok("woken"));
            stack.unwrap()
        });

        let definitions = output.definitions.take();
        let frames = definitions.iter().find(|it| it.stack == stack).unwrap().locations.len();
        assert!(frames > 1 || !cfg!(target_arch = "x86_64"), "{frames}");
    }
}
