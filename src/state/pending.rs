//! An event that the layer holds until its command has ended.

use super::{Object, Queue, Thread};
use crate::driver::Event;
use clprof_spool::record::{Done, Note};
use opencl_sys::*;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::{Duration, Instant};

/// The commands of one queue that are known to have ended, without asking the driver.
#[derive(Clone, Copy)]
pub struct Finished {
    /// Every command with a smaller id than this has ended.
    pub below: u64,
    /// The command with this id has ended too. No command has the id 0.
    pub also: u64,
}

impl Finished {
    #[inline]
    pub fn below(id: u64) -> Self {
        Self { below: id, also: 0 }
    }

    #[inline]
    pub fn only(id: u64) -> Self {
        Self { below: 0, also: id }
    }

    #[inline]
    pub fn includes(self, id: u64) -> bool {
        id < self.below || id == self.also
    }
}

/// A command's place among those of its queue. A command gets its id when its call returns, so one that
/// another thread enqueued during that call may have a smaller id and still come later.
#[derive(Clone, Copy)]
pub struct Position {
    pub id: u64,
    /// Every command with a smaller id than this had been enqueued when the call began.
    pub follows_below: u64,
}

/// Commands that must end before another can succeed.
#[derive(Clone, Copy)]
pub struct Dependency {
    pub queue: &'static Queue,
    pub commands: Finished,
}

pub struct Pending {
    pub id: u64,
    pub event: Event,
    /// The event's object, if the program has the event too.
    pub shared: Option<&'static Object>,
    /// The [`Timing::shape`](super::observer::Timing::shape).
    pub shape: Option<u32>,
    /// What the command waits for, apart from the earlier commands of an in-order queue.
    pub dependencies: Box<[Dependency]>,
}

impl Pending {
    /// Reads the timestamps of a command that is known to have succeeded by the time `seen`.
    /// Returns `None` if the driver gives none.
    #[inline]
    pub(super) fn read_success(&self, thread: &Thread, seen: u64) -> Option<Done> {
        let stamps = self.stamps(thread).ok()?;
        Some(Done { id: self.id, seen, stamps, ..Done::default() })
    }

    /// Reads the end of a command whose execution status is `status`. Returns `None` if it has not
    /// ended.
    pub(super) fn read_with_status(&self, thread: &Thread, status: cl_int) -> Option<Done> {
        if status > CL_COMPLETE {
            return None;
        }
        let mut done = Done { id: self.id, seen: thread.now(), status, ..Done::default() };
        if status == CL_COMPLETE {
            match self.stamps(thread) {
                Ok(stamps) => done.stamps = stamps,
                Err(error) => done.stamps_error = error,
            }
        }
        Some(done)
    }

    #[inline]
    fn stamps(&self, thread: &Thread) -> Result<[u64; 4], cl_int> {
        let stamp = |name| self.event.handle().profiling_info().get::<u64>(name);
        let (mut end, start) =
            (stamp(CL_PROFILING_COMMAND_END)?, stamp(CL_PROFILING_COMMAND_START)?);
        let (queued, submitted) =
            (stamp(CL_PROFILING_COMMAND_QUEUED), stamp(CL_PROFILING_COMMAND_SUBMIT));
        if thread.session.collector.has_device_queue() {
            end = self.end_with_child_kernels(thread, end);
        }
        Ok([queued.unwrap_or(0), submitted.unwrap_or(0), start, end])
    }

    /// A kernel that enqueues others on the device keeps it busy until they have ended too.
    #[cold]
    fn end_with_child_kernels(&self, thread: &Thread, end: u64) -> u64 {
        match self.event.handle().profiling_info().get(CL_PROFILING_COMMAND_COMPLETE) {
            Ok(complete) if complete > end => {
                thread.note(&Note::ChildKernels { command: self.id });
                complete
            }
            _ => end,
        }
    }

    /// Gives the event if only the layer has it. An event of the program's is released at once,
    /// because the program can see its reference count.
    #[inline]
    pub(super) fn into_private_event(self) -> Option<Event> {
        let Some(object) = self.shared else { return Some(self.event) };
        object.layer_reference.release(self.id, || self.event.release());
        None
    }
}

/// Tracks the layer's own reference to one of the program's events, so that
/// `CL_EVENT_REFERENCE_COUNT` can leave it out. The value is the command's id while the layer has
/// the reference, and 0 otherwise.
#[derive(Default)]
pub struct LayerReference(AtomicU64);

impl LayerReference {
    /// Set beside the id while the driver is releasing the reference.
    const RELEASING: u64 = 1 << 63;

    pub(super) fn reset(&self) {
        self.0.store(0, std::sync::atomic::Ordering::Relaxed);
    }

    pub(super) fn take(&self, id: u64) {
        self.0.store(id, SeqCst);
    }

    fn release(&self, id: u64, release: impl FnOnce()) {
        // The table may have reused the object for another event, in which case the id differs.
        let change = |from, to| self.0.compare_exchange(from, to, SeqCst, SeqCst);
        let _ = change(id, id | Self::RELEASING);
        release();
        let _ = change(id | Self::RELEASING, 0);
    }

    /// Repeats `query` until the reference did not change during it. Gives its answer, and whether
    /// the layer had the reference then.
    pub fn during<T>(&self, query: impl Fn() -> T) -> (T, bool) {
        let since = Instant::now();
        loop {
            let before = self.0.load(SeqCst);
            let answer = query();
            let is_steady = before & Self::RELEASING == 0 && self.0.load(SeqCst) == before;
            if is_steady || since.elapsed() > Duration::from_millis(100) {
                return (answer, before != 0);
            }
            std::thread::yield_now();
        }
    }
}
