//! The counters of one device in a running program. The program's threads report each command to a
//! [`Session`], and its [`Worker`] samples and attributes on a thread of its own.

mod inbox;
#[cfg(test)]
pub(crate) mod scripted;
#[cfg(test)]
mod tests;
mod worker;

pub use worker::Worker;

use crate::backend::OnWait;
use crate::rotation::Rotation;
use crate::{lock, now};
use clprof_format::schema::{CounterReading, CounterSetup, DispatchCounters};
use clprof_os::thread::Uncancellable;
use inbox::Inbox;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

/// The longest that the program waits for the sampler to start or to switch to another pass.
const START_LIMIT: Duration = Duration::from_secs(20);
/// The longest that the program waits for the last values when it ends.
const FINISH_LIMIT: Duration = Duration::from_secs(2);
/// Once every group has had a dispatch, a pass runs this many times as long as the switch to it
/// took. That limits the time spent on switches to a fifth of the run.
const RUN_PER_SWITCH: i64 = 4;

/// What the user asked for.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// The device's id in the trace.
    pub device: u64,
    /// The device's name, for messages.
    pub device_name: String,
    /// The names of the counters, in groups.
    pub counters: Vec<Vec<String>>,
    /// The sampling interval.
    pub interval: Option<Duration>,
}

/// What goes into the trace. Times are by the device's clock.
#[derive(Debug)]
pub enum Output {
    /// How the counters are sampled. It is written again whenever that changes.
    Setup(CounterSetup),
    /// The values of one dispatch.
    Dispatch {
        /// When the dispatch ended.
        time: i64,
        /// The dispatch and its values.
        fact: DispatchCounters,
    },
    /// A step of the counter tracks.
    Tracks {
        /// When the step begins.
        time: i64,
        /// The value of each track from then on.
        values: Vec<CounterReading>,
    },
    /// Something that the user should know.
    Notice(String),
}

/// A kernel or transfer that is about to be given to the driver.
#[derive(Clone, Copy, Debug)]
pub struct Enqueued {
    /// The id of the command's queue.
    pub queue: u64,
    /// Whether later commands on the queue wait for this one.
    pub in_order: bool,
    /// Whether the command is a kernel and not a transfer.
    pub is_kernel: bool,
}

/// Identifies a command during its enqueue call, before it has an id. Pass it to
/// [`Session::returned`] afterwards.
#[derive(Debug)]
pub struct Submission(u64);

/// The driver's timestamps of a command.
#[derive(Clone, Copy, Debug)]
pub struct Stamps {
    /// `CL_PROFILING_COMMAND_QUEUED`
    pub queued: u64,
    /// `CL_PROFILING_COMMAND_START`
    pub start: u64,
    /// `CL_PROFILING_COMMAND_END`
    pub end: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Phase {
    /// The worker is to start this pass.
    Starting(usize),
    Running(usize),
    Finishing,
    Over,
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    /// Signals each change of phase.
    changed: Condvar,
    on_wait: OnceLock<OnWait>,
}

struct State {
    phase: Phase,
    inbox: Inbox,
    rotation: Rotation,
    /// Before this host time, passes are switched only for a group that has had no dispatch.
    affordable_from: i64,
    /// Before this host time, no switch is tried, because one is under way or has just failed.
    possible_from: i64,
    /// Whether a sampler failed to start within [`START_LIMIT`]. No thread waits for a start again.
    start_timed_out: bool,
}

impl Default for State {
    fn default() -> Self {
        let (inbox, rotation) = Default::default();
        let phase = Phase::Starting(0);
        Self {
            phase,
            inbox,
            rotation,
            affordable_from: 0,
            possible_from: 0,
            start_timed_out: false,
        }
    }
}

impl Shared {
    fn wait_while<'a>(
        &self,
        state: MutexGuard<'a, State>,
        limit: Duration,
        condition: impl Fn(Phase) -> bool,
    ) -> MutexGuard<'a, State> {
        let waited = self.changed.wait_timeout_while(state, limit, |state| condition(state.phase));
        waited.unwrap_or_else(PoisonError::into_inner).0
    }

    /// Changes the phase to `to`, unless another thread has already changed it from `from`.
    fn change(&self, state: &mut State, from: Phase, to: Phase) {
        if state.phase == from {
            state.phase = to;
            self.changed.notify_all();
        }
    }
}

/// The part of a session that the program's threads use. Every wait in it has a time limit.
pub struct Session(Arc<Shared>);

impl Session {
    /// Creates a session, which starts counting once the returned worker is run.
    pub fn new(settings: Settings, emit: impl Fn(Output) + Send + 'static) -> (Self, Worker) {
        let shared = Arc::new(Shared::default());
        (Self(shared.clone()), Worker::new(shared, settings, Box::new(emit)))
    }

    /// Waits until the sampler runs, and returns whether it does.
    pub fn wait_until_ready(&self) -> bool {
        matches!(self.ready(lock(&self.0.state)).phase, Phase::Running(_))
    }

    /// Notes a command that gets no counters but may disturb those of others. Returns `None` if
    /// counting is over.
    pub fn enqueued(&self, command: Enqueued) -> Option<Submission> {
        let mut state = lock(&self.0.state);
        (state.phase != Phase::Over).then(|| Submission(state.inbox.enqueued(command, None)))
    }

    /// Notes a dispatch and assigns it a group. The groups rotate among the dispatches of one
    /// `key`.
    ///
    /// The hardware can switch passes only while no counted dispatch runs. Before a switch this
    /// calls `drain`, which should wait a bounded time for the pending dispatches to end.
    pub fn launched(
        &self,
        command: Enqueued,
        key: u64,
        drain: impl FnOnce(),
    ) -> Option<Submission> {
        let mut state = self.ready(lock(&self.0.state));
        if let Phase::Running(running) = state.phase
            && let time = now()
            && time >= state.possible_from
            && let Some(pass) = state.rotation.wanted(key, running, time >= state.affordable_from)
        {
            state = self.switch(state, running, pass, drain);
        }
        let (Phase::Starting(running) | Phase::Running(running)) = state.phase else { return None };
        let group = state.rotation.take(key, running);
        Some(Submission(state.inbox.enqueued(command, group)))
    }

    /// Notes that a command's enqueue call has returned. `id` is what [`ended`](Self::ended) will
    /// be called with, or `None` if it will not be called. A counted dispatch needs its
    /// `description`, to which the duration and values are added.
    pub fn returned(
        &self,
        submission: Submission,
        id: Option<u64>,
        description: Option<DispatchCounters>,
    ) {
        lock(&self.0.state).inbox.returned(submission.0, id, description);
    }

    /// Notes that a command ended, or failed and so has no stamps. Unknown ids are ignored.
    pub fn ended(&self, command: u64, stamps: Option<Stamps>) {
        lock(&self.0.state).inbox.ended(command, stamps);
    }

    /// Whether a counted dispatch has yet to end.
    pub fn is_counting(&self) -> bool {
        lock(&self.0.state).inbox.counted() > 0
    }

    /// Notes that the calling thread starts or stops waiting for a device.
    pub fn waiting(&self, is_waiting: bool) {
        if let Some(on_wait) = self.0.on_wait.get() {
            let _uncancellable = Uncancellable::begin();
            on_wait(is_waiting);
        }
    }

    /// Makes the worker write the last values and stop the sampler, and waits for that.
    pub fn finish(&self) {
        let mut state = lock(&self.0.state);
        let phase = state.phase;
        if phase != Phase::Over && phase != Phase::Finishing {
            self.0.change(&mut state, phase, Phase::Finishing);
            drop(self.0.wait_while(state, FINISH_LIMIT, |phase| phase != Phase::Over));
        }
    }

    fn ready<'a>(&self, mut state: MutexGuard<'a, State>) -> MutexGuard<'a, State> {
        let is_starting = |phase| matches!(phase, Phase::Starting(_));
        if !state.start_timed_out {
            state = self.0.wait_while(state, START_LIMIT, is_starting);
            state.start_timed_out = is_starting(state.phase);
        }
        state
    }

    fn switch<'a>(
        &'a self,
        mut state: MutexGuard<'a, State>,
        from: usize,
        to: usize,
        drain: impl FnOnce(),
    ) -> MutexGuard<'a, State> {
        // The lock is released while draining, because that reports ended commands and may run
        // callbacks that launch more kernels.
        state.possible_from = i64::MAX;
        drop(state);
        let began = now();
        drain();
        let drained = now();
        state = lock(&self.0.state);
        let after = |since: i64| now() + (now() - since) * RUN_PER_SWITCH;
        if state.inbox.counted() > 0 {
            state.possible_from = after(began);
            return state;
        }
        self.0.change(&mut state, Phase::Running(from), Phase::Starting(to));
        state = self.ready(state);
        (state.possible_from, state.affordable_from) = (0, after(drained));
        state
    }
}
