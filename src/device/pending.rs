//! An event that we hold until its command ends.

use super::Shape;
use crate::api::driver::{Event, Query};
use crate::objects::Object;
use crate::session::Thread;
use clprof_spool::record::Done;
use opencl_sys::*;
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

/// In an event's `detail`, beside its id: our reference is being released just now.
const RELEASING: u64 = 1 << 63;

/// What is known without asking: the commands with an id `below` had succeeded `by` then.
#[derive(Clone, Copy, Default)]
pub struct Finished {
    pub below: u64,
    pub by: u64,
}

pub struct Pending {
    pub id: u64,
    pub event: Event,
    /// Its object, if the program has the event too.
    shared: Option<&'static Object>,
    shape: Option<&'static Shape>,
}

impl Pending {
    #[inline]
    pub fn new(
        id: u64,
        event: Event,
        shared: Option<&'static Object>,
        shape: Option<&'static Shape>,
    ) -> Self {
        shared.inspect(|object| object.detail.store(id, SeqCst));
        Self { id, event, shared, shape }
    }

    /// Records how the command ended, and says whether it has. It must have been added before `now`.
    #[inline]
    pub fn read(&self, thread: &Thread, known: Finished, now: u64) -> bool {
        let mut done = Done { id: self.id, seen: known.by, ..Done::default() };
        if self.id >= known.below || self.read_stamps(&mut done).is_err() {
            done.status = self.status();
            if done.status > CL_COMPLETE {
                return false;
            }
            done.seen = thread.now();
            if done.status == CL_COMPLETE {
                done.stamps_error = self.read_stamps(&mut done).err().unwrap_or(0);
            }
        }
        if let (Some(shape), [_, _, start @ (1..), end]) = (self.shape, done.stamps) {
            shape.learn(end.saturating_sub(start));
        }
        thread.record(now, &done, &[]);
        if let Some(counters) = &thread.session.counters {
            counters.ended(&done);
        }
        true
    }

    pub fn is_running(&self) -> bool {
        self.status() > CL_COMPLETE
    }

    fn status(&self) -> cl_int {
        let status = self.event.handle().get(Query::Event, CL_EVENT_COMMAND_EXECUTION_STATUS);
        status.unwrap_or_else(|error| error)
    }

    #[inline]
    fn read_stamps(&self, done: &mut Done) -> Result<(), cl_int> {
        let stamp = |name| self.event.handle().get(Query::Profiling, name);
        let (end, start) = (stamp(CL_PROFILING_COMMAND_END)?, stamp(CL_PROFILING_COMMAND_START)?);
        let [queued, submitted] =
            [CL_PROFILING_COMMAND_QUEUED, CL_PROFILING_COMMAND_SUBMIT].map(stamp);
        done.stamps = [queued.unwrap_or(0), submitted.unwrap_or(0), start, end];
        Ok(())
    }

    /// The event, if nobody else has it; otherwise it is released now.
    #[inline]
    pub fn into_private(self) -> Option<Event> {
        let Some(object) = self.shared else { return Some(self.event) };
        // The object may belong to another event by now, which the id tells.
        let change = |from, to| object.detail.compare_exchange(from, to, SeqCst, SeqCst);
        let _ = change(self.id, self.id | RELEASING);
        self.event.release();
        let _ = change(self.id | RELEASING, 0);
        None
    }
}

/// Runs `query` at a moment when it is clear whether we have a reference to the event, and says so.
pub fn without_our_reference<T>(event: &Object, query: impl Fn() -> T) -> (T, bool) {
    let since = Instant::now();
    loop {
        let before = event.detail.load(SeqCst);
        let answer = query();
        let is_clear = before & RELEASING == 0 && event.detail.load(SeqCst) == before;
        if is_clear || since.elapsed() > Duration::from_millis(100) {
            return (answer, before != 0);
        }
        std::thread::yield_now();
    }
}
