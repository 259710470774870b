//! The interface of a source of counters. To support another vendor's GPU, implement [`Backend`]
//! and [`Sampler`] and add a variant to [`Target`](crate::Target).

use crate::Problem;
use std::sync::Arc;
use std::time::Duration;

/// The counters of one device.
pub trait Backend {
    /// The backend's name, as the trace records it.
    fn name(&self) -> &'static str;

    /// The counters that can be sampled on this device and whose name `wanted` accepts.
    fn list(&self, wanted: &dyn Fn(&str) -> bool) -> Vec<Counter>;

    /// Every counter name that the backend knows, for suggesting one after a typing mistake.
    fn names(&self) -> Vec<String>;

    /// Looks up a name that the user gave. Returns `None` if the name is unknown, and an error if
    /// the counter exists but cannot be sampled on this machine.
    fn resolve(&self, name: &str) -> Option<Result<Metric, Problem>>;

    /// The counters that a preset stands for. Names that do not resolve are skipped.
    fn preset(&self, preset: Preset) -> Vec<&'static str>;

    /// Whether the hardware can sample all of `metrics` in one pass.
    fn fits(&self, metrics: &[Metric]) -> bool;

    /// A warning about counters that a user would expect, but that this machine lacks.
    fn caveat(&self) -> Option<Problem> {
        None
    }

    /// The rates that the device can reach.
    fn peaks(&self) -> Peaks {
        Peaks::default()
    }

    /// The sampling interval, unless the user gives one.
    fn default_interval(&self) -> Duration;

    /// The shortest sampling interval that the backend can sustain.
    fn shortest_interval(&self) -> Duration;

    /// Starts a sampler, which runs until it is dropped. Only one may exist at a time.
    fn start(
        &self,
        metrics: &[Metric],
        interval: Duration,
    ) -> Result<Box<dyn Sampler + '_>, Problem>;

    /// The callback for threads that wait for the device, if the runtime runs kernels on such
    /// threads.
    fn on_wait(&self) -> Option<OnWait> {
        None
    }

    /// The counters of a preset that can be sampled on this machine.
    fn preset_metrics(&self, preset: Preset) -> Vec<Metric> {
        self.preset(preset).into_iter().filter_map(|name| self.resolve(name)?.ok()).collect()
    }
}

/// A callback that a thread calls with `true` before it waits for the device, and `false`
/// afterwards.
pub type OnWait = Arc<dyn Fn(bool) + Send + Sync>;

/// A running measurement.
pub trait Sampler {
    /// How often [`Self::read`] must be called.
    fn period(&self) -> Duration;

    /// Appends the samples taken since the last call.
    fn read(&mut self, samples: &mut Vec<Sample>) -> Result<(), Interruption>;
}

/// Why a sampler cannot go on.
#[derive(Debug)]
pub enum Interruption {
    /// Samples came faster than they were read. A new sampler may do better.
    Overflow,
    /// The sampler failed, and a new one would fail too.
    Failed(Problem),
}

/// What the whole device counted between two times. The times are by the sampler's clock, which is
/// close to the host's but need not match it.
#[derive(Clone, Debug, PartialEq)]
pub struct Sample {
    pub start: i64,
    pub end: i64,
    /// The fraction of the time in which the device ran kernels, which is used to align the clocks.
    /// It is `None` if the sampler uses the host's clock, which needs no alignment.
    pub busy: Option<f64>,
    /// One amount for each metric. A level is stored multiplied by the sample's length, so that
    /// amounts of every kind can be added across samples.
    pub amounts: Box<[f64]>,
}

impl Sample {
    pub fn length(&self) -> i64 {
        self.end - self.start
    }
}

/// A counter that the user asked for and that the backend can sample.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Metric {
    pub name: String,
    pub kind: Kind,
}

/// How the samples of a metric are combined into the value of a dispatch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A number of events, such as bytes read. The samples are summed.
    Count,
    /// A quantity per unit of time, such as a utilisation. The mean over time is exact.
    Level,
    /// A ratio of two counts, such as a hit rate. The mean over time is only an approximation.
    Ratio,
}

/// A counter in a listing.
#[derive(Clone, Debug)]
pub struct Counter {
    /// The counter's name, as `--counters` accepts it.
    pub name: String,
    /// The backend's description of the counter.
    pub description: String,
}

/// The rates that a device can reach, where they are known.
#[derive(Clone, Copy, Debug, Default)]
pub struct Peaks {
    /// The memory's bandwidth.
    pub bytes_per_second: Option<f64>,
    /// The rate of instructions, in the unit of the device's instruction counter.
    pub instructions_per_second: Option<f64>,
}

/// A set of counters that has one name on every device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Preset {
    /// Traffic to memory and caches.
    Memory,
    /// Instructions and cycles.
    Compute,
}

impl Preset {
    /// Every preset.
    pub const ALL: [Self; 2] = [Self::Memory, Self::Compute];

    /// The preset's name, as `--counters` accepts it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Memory => "memory",
            Self::Compute => "compute",
        }
    }

    pub(crate) fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|preset| preset.name().eq_ignore_ascii_case(name))
    }
}
