//! The counters of one device in a running program. The program's threads tell a [`Session`] of
//! each command, and its [`Worker`] does everything else on a thread of its own.

mod inbox;
#[cfg(test)]
pub(crate) mod scripted;
#[cfg(test)]
mod tests;
mod worker;

pub use worker::Worker;

use crate::backend::OnWait;
use crate::turns::Turns;
use crate::{lock, now};
use clprof_format::schema::{CounterSetup, DispatchCounters};
use clprof_os::thread::Uncancellable;
use inbox::Inbox;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

/// The longest that the program waits for the sampler to start or switch, and for it to finish.
const START_LIMIT: Duration = Duration::from_secs(20);
const FINISH_LIMIT: Duration = Duration::from_secs(2);
/// Once every group has had a turn, a pass runs this many times as long as it took to switch to it.
const RUN_PER_SWITCH: i64 = 4;

/// What the user asked for.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// The device's id in the trace.
    pub device: u64,
    /// The device's name, for messages.
    pub device_name: String,
    /// The groups of names.
    pub counters: Vec<Vec<String>>,
    /// The sampling interval.
    pub interval: Option<Duration>,
}

/// What goes into the trace. Times are by the device's clock.
#[derive(Debug)]
pub enum Output {
    /// How counters are taken; stated again when that changes.
    Setup(CounterSetup),
    /// The values of a dispatch that ended at this time.
    Dispatch(i64, DispatchCounters),
    /// From this time on, each counter's track has this value, which is a rate per second if the
    /// flag is set.
    Tracks(i64, Vec<(String, f64, bool)>),
    /// Something that the user should know.
    Notice(String),
}

/// A kernel or transfer that is about to be given to the driver.
#[derive(Clone, Copy, Debug)]
pub struct Enqueued {
    /// Its queue's id.
    pub queue: u64,
    /// Whether later commands of the queue wait for it.
    pub in_order: bool,
    /// Whether it is a kernel.
    pub is_kernel: bool,
}

/// Stands for a command until the driver has answered. Give it to [`Session::answered`].
#[derive(Debug)]
pub struct Ticket(u64);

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
    turns: Turns,
    /// Host times before which no switch is affordable, and before which none is tried.
    affordable_from: i64,
    possible_from: i64,
    /// Whether a start took too long, so that nobody waits for another.
    is_stuck: bool,
}

impl Default for State {
    fn default() -> Self {
        let (inbox, turns) = Default::default();
        let phase = Phase::Starting(0);
        Self { phase, inbox, turns, affordable_from: 0, possible_from: 0, is_stuck: false }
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

    /// Moves on from phase `from`, unless something else has happened since.
    fn change(&self, state: &mut State, from: Phase, to: Phase) {
        if state.phase == from {
            state.phase = to;
            self.changed.notify_all();
        }
    }
}

/// The program's side. No method waits without a bound.
pub struct Session(Arc<Shared>);

impl Session {
    /// A session that counts once its worker is run.
    pub fn new(settings: Settings, emit: impl Fn(Output) + Send + 'static) -> (Self, Worker) {
        let shared = Arc::new(Shared::default());
        (Self(shared.clone()), Worker::new(shared, settings, Box::new(emit)))
    }

    /// Waits until the sampler runs, and returns whether it does.
    pub fn wait_until_ready(&self) -> bool {
        matches!(self.ready(lock(&self.0.state)).phase, Phase::Running(_))
    }

    /// Notes a command that may disturb the counts, unless counting is over.
    pub fn enqueued(&self, command: Enqueued) -> Option<Ticket> {
        let mut state = lock(&self.0.state);
        (state.phase != Phase::Over).then(|| Ticket(state.inbox.enqueued(command, None)))
    }

    /// Notes a dispatch and gives it a group. Dispatches of one `key` take the groups in turn.
    ///
    /// The hardware can change groups only while no counted dispatch runs. So `drain` may be called,
    /// to let those in flight end within a bounded time, if they can.
    pub fn launched(&self, command: Enqueued, key: u64, drain: impl FnOnce()) -> Option<Ticket> {
        let mut state = self.ready(lock(&self.0.state));
        if let Phase::Running(running) = state.phase
            && let time = now()
            && time >= state.possible_from
            && let Some(pass) = state.turns.wanted(key, running, time >= state.affordable_from)
        {
            state = self.switch(state, running, pass, drain);
        }
        let (Phase::Starting(running) | Phase::Running(running)) = state.phase else { return None };
        let group = state.turns.take(key, running);
        Some(Ticket(state.inbox.enqueued(command, group)))
    }

    /// Gives a command the id under which its end will be reported, or none if it will not be. A
    /// dispatch needs its `description`, to which the duration and values are added.
    pub fn answered(&self, ticket: Ticket, id: Option<u64>, description: Option<DispatchCounters>) {
        lock(&self.0.state).inbox.answered(ticket.0, id, description);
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

    /// Has the last values written, and stops the sampler.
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
        if !state.is_stuck {
            state = self.0.wait_while(state, START_LIMIT, is_starting);
            state.is_stuck = is_starting(state.phase);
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
        // Draining reports commands, and may run callbacks that launch more.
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
