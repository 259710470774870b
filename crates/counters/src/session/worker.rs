//! The background thread of a session. It runs one sampler after another and writes their results.

use super::{Output, Phase, Settings, Shared};
use crate::attribution::{Attributed, Attribution, Counted, Inexact};
use crate::backend::{Interruption, Kind, Sample};
use crate::plan::Plan;
use crate::rotation::Rotation;
use crate::{Backend, Problem, lock, now};
use clprof_format::schema::{CounterReading, CounterSetup, CounterValue};
use clprof_text::printable;
use std::sync::Arc;
use std::time::Duration;

const LONGEST_INTERVAL: Duration = Duration::from_millis(100);
/// Samples are attributed in batches of at least this many nanoseconds.
const BATCH: i64 = 20_000_000;
/// If a sampler ran for this many nanoseconds before it overflowed, the cause was a passing stall
/// and not too short an interval, so the interval stays as it is.
const STABLE_AFTER: i64 = 3_000_000_000;

/// Samples a device until its [`Session`](super::Session) finishes. Dropping it ends the session.
pub struct Worker {
    shared: Arc<Shared>,
    settings: Settings,
    emit: Box<dyn Fn(Output) + Send>,
}

impl Drop for Worker {
    fn drop(&mut self) {
        let mut state = lock(&self.shared.state);
        (state.phase, state.inbox) = (Phase::Over, Default::default());
        self.shared.changed.notify_all();
    }
}

impl Worker {
    pub(super) fn new(
        shared: Arc<Shared>,
        settings: Settings,
        emit: Box<dyn Fn(Output) + Send>,
    ) -> Self {
        Self { shared, settings, emit }
    }

    /// Counts until the session finishes, or writes a notice if the backend could not be opened.
    pub fn run(self, backend: Result<Box<dyn Backend>, Problem>) {
        match backend {
            Ok(backend) => self.count(&*backend),
            Err(problem) => self.notice(&format!("none are taken, because {problem}")),
        }
    }

    fn notice(&self, text: &str) {
        let Settings { device, device_name, .. } = &self.settings;
        let name = printable(device_name);
        (self.emit)(Output::Notice(format!("counters on device {device} ({name}): {text}")));
    }

    fn count(&self, backend: &dyn Backend) {
        let (plan, problems) = Plan::new(backend, &self.settings.counters);
        problems.iter().for_each(|problem| self.notice(problem));
        if plan.groups.is_empty() {
            return;
        }
        lock(&self.shared.state).rotation =
            Rotation::new(plan.groups.iter().map(|g| g.pass).collect());
        if let Some(on_wait) = backend.on_wait() {
            self.shared.on_wait.get_or_init(|| on_wait);
        }
        let asked = self.settings.interval.unwrap_or(backend.default_interval());
        let interval = asked.clamp(backend.shortest_interval(), LONGEST_INTERVAL);
        if interval != asked {
            self.notice(&format!("samples cannot be {asked:?} apart, and are {interval:?} apart"));
        }
        let mut counting =
            Counting { worker: self, backend, plan, interval, setup: None, overflows: 0, lost: 0 };
        if let Err(problem) = counting.run() {
            self.notice(&format!("counting stopped, because {problem}"));
        }
        counting.report_gaps();
    }
}

/// The worker's state that outlives a single sampler.
struct Counting<'a> {
    worker: &'a Worker,
    backend: &'a dyn Backend,
    plan: Plan,
    interval: Duration,
    setup: Option<CounterSetup>,
    overflows: u64,
    /// Dispatches that got no values.
    lost: u64,
}

impl Counting<'_> {
    fn run(&mut self) -> Result<(), Problem> {
        loop {
            let phase = lock(&self.worker.shared.state).phase;
            let (Phase::Starting(pass) | Phase::Running(pass)) = phase else { return Ok(()) };
            self.write_setup(pass);
            let began = now();
            match self.sample(pass) {
                Ok(()) => {}
                Err(Interruption::Overflow) => self.overflowed(now() - began),
                Err(Interruption::Failed(problem)) => return Err(problem),
            }
        }
    }

    fn write_setup(&mut self, pass: usize) {
        let peaks = self.backend.peaks();
        let setup = CounterSetup {
            device: self.worker.settings.device,
            backend: self.backend.name().into(),
            interval_ns: Some(self.interval.as_nanos() as u64),
            groups: self.plan.names(),
            serialised: pass != 0 || self.setup.as_ref().is_some_and(|setup| setup.serialised),
            peak_bytes_per_second: peaks.bytes_per_second,
            peak_instructions_per_second: peaks.instructions_per_second,
        };
        if self.setup.as_ref() != Some(&setup) {
            (self.worker.emit)(Output::Setup(self.setup.insert(setup).clone()));
        }
    }

    fn overflowed(&mut self, after: i64) {
        self.overflows += 1;
        let may_slow = self.worker.settings.interval.is_none();
        if may_slow && after < STABLE_AFTER {
            self.interval = (self.interval * 2).min(LONGEST_INTERVAL);
        }
        if self.overflows == 1 {
            let fix = if may_slow {
                "the interval doubles while decoding cannot keep up"
            } else {
                "raise --counter-interval"
            };
            self.worker
                .notice(&format!("the hardware buffer overflowed and samples were lost; {fix}"));
        }
    }

    /// Samples one pass until the session switches to another or finishes.
    fn sample(&mut self, pass: usize) -> Result<(), Interruption> {
        let (shared, backend, interval) = (&*self.worker.shared, self.backend, self.interval);
        let metrics = &self.plan.passes[pass];
        let mut attribution = Attribution::new(metrics.len(), interval.as_nanos() as i64);
        let mut sampler = backend.start(metrics, interval).map_err(Interruption::Failed)?;
        let mut reporter =
            Reporter { worker: self.worker, plan: &self.plan, pass, tracks_end: None, lost: 0 };
        let mut samples = Vec::new();
        // Attribution needs idle samples before the first dispatch and after the last.
        let margin = || std::thread::sleep(3 * interval);

        margin();
        let mut result = sampler.read(&mut samples);
        shared.change(&mut lock(&shared.state), Phase::Starting(pass), Phase::Running(pass));
        let (mut read_at, mut attributed_at) = (now(), 0);
        while result.is_ok() {
            let spent = Duration::from_nanos((now() - read_at).unsigned_abs());
            let rest = sampler.period().saturating_sub(spent);
            let is_running = |phase| phase == Phase::Running(pass);
            if !is_running(shared.wait_while(lock(&shared.state), rest, is_running).phase) {
                margin();
                result = sampler.read(&mut samples);
                break;
            }
            read_at = now();
            result = sampler.read(&mut samples);
            if read_at >= attributed_at + BATCH {
                let (ended, horizon) = lock(&shared.state).inbox.take();
                attribution.add(samples.drain(..), ended);
                attribution.advance(&horizon, &mut |result| reporter.report(result));
                attributed_at = read_at;
            }
        }
        let (ended, horizon) = lock(&shared.state).inbox.take();
        attribution.add(samples, ended);
        attribution.finish(&horizon, &mut |result| reporter.report(result));
        reporter.close_tracks();
        self.lost += reporter.lost;
        result
    }

    fn report_gaps(&self) {
        if self.lost > 0 {
            let (lost, overflows) = (self.lost, self.overflows);
            let text = format!("dispatches without values for lack of samples: {lost}");
            self.worker.notice(&format!("{text}; overflows of the hardware buffer: {overflows}"));
        }
        let incomplete = lock(&self.worker.shared.state).rotation.incomplete();
        if incomplete > 0 {
            let groups = self.plan.groups.len();
            self.worker.notice(&format!(
                "kernels or launch shapes that did not get all {groups} groups: {incomplete}; each \
                 group needs a dispatch of its own, and no switch is made behind a user event"
            ));
        }
    }
}

/// Converts the attributed results of one pass into [`Output`].
struct Reporter<'a> {
    worker: &'a Worker,
    plan: &'a Plan,
    pass: usize,
    /// Where the tracks' last step ends.
    tracks_end: Option<i64>,
    lost: u64,
}

impl Reporter<'_> {
    fn report(&mut self, result: Attributed) {
        match result {
            Attributed::Step(step) => self.step(&step),
            Attributed::Dispatch { time, counted, amounts, inexact } => {
                self.dispatch(time, *counted, &amounts, inexact);
            }
        }
    }

    fn dispatch(
        &mut self,
        time: i64,
        counted: Counted,
        amounts: &[f64],
        mut inexact: Option<Inexact>,
    ) {
        let Counted { group, mut fact } = counted;
        if inexact == Some(Inexact::Lost) || self.plan.groups[group].pass != self.pass {
            (inexact, self.lost) = (Some(Inexact::Lost), self.lost + 1);
        } else {
            for (column, metric) in self.plan.metrics(group) {
                let value = match metric.kind {
                    Kind::Count => amounts[column].round(),
                    Kind::Level | Kind::Ratio => amounts[column] / fact.duration_ns.max(1) as f64,
                };
                inexact = inexact.or((metric.kind == Kind::Ratio).then_some(Inexact::Averaged));
                fact.values.push(CounterValue { name: metric.name.clone(), value });
            }
        }
        fact.inexact = inexact.map(|inexact| inexact.name().into());
        (self.worker.emit)(Output::Dispatch { time, fact });
    }

    fn step(&mut self, step: &Sample) {
        /// A gap between steps that is longer than this many nanoseconds means that samples are
        /// missing. A change of alignment causes only shorter gaps.
        const GAP: i64 = 1_000_000;
        if self.tracks_end.is_some_and(|end| step.start > end + GAP) {
            self.close_tracks();
        }
        let start = self.tracks_end.replace(step.end).unwrap_or(step.start);
        self.set_tracks(start, |column| step.amounts[column] / step.length() as f64);
    }

    /// Sets the tracks to zero, so that they do not show their last values while there are no
    /// samples.
    fn close_tracks(&mut self) {
        if let Some(end) = self.tracks_end.take() {
            self.set_tracks(end, |_| 0.0);
        }
    }

    fn set_tracks(&self, time: i64, per_nanosecond: impl Fn(usize) -> f64) {
        let values = self.plan.passes[self.pass].iter().enumerate().map(|(column, metric)| {
            let is_rate = metric.kind == Kind::Count;
            let value = per_nanosecond(column) * if is_rate { 1e9 } else { 1.0 };
            CounterReading { name: metric.name.clone(), value, is_rate }
        });
        (self.worker.emit)(Output::Tracks { time, values: values.collect() });
    }
}
