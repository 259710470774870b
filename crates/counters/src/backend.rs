//! What a source of counters must provide. Another vendor's GPU needs these two traits and a
//! variant of [`Target`](crate::Target).

use crate::Problem;
use std::sync::Arc;
use std::time::Duration;

/// The counters of one device.
pub trait Backend {
    /// Its name in the trace.
    fn name(&self) -> &'static str;

    /// The counters that can be taken and whose name is `wanted`.
    fn list(&self, wanted: &dyn Fn(&str) -> bool) -> Vec<Counter>;

    /// Every name that it knows, for suggestions.
    fn names(&self) -> Vec<String>;

    /// The counter that a user means by `name`: nothing if it is unknown, and a problem if it is
    /// known but cannot be taken here.
    fn resolve(&self, name: &str) -> Option<Result<Metric, Problem>>;

    /// The names behind a preset. Those that do not resolve are left out when it is used.
    fn preset(&self, preset: Preset) -> Vec<&'static str>;

    /// Whether these can be taken at the same time.
    fn fits(&self, metrics: &[Metric]) -> bool;

    /// What a user would expect of it and cannot have on this machine.
    fn caveat(&self) -> Option<Problem> {
        None
    }

    /// The rates that the device can reach.
    fn peaks(&self) -> Peaks {
        Peaks::default()
    }

    /// The sampling interval, unless the user gives one.
    fn default_interval(&self) -> Duration;

    /// The shortest interval that it can keep.
    fn shortest_interval(&self) -> Duration;

    /// Starts sampling, until the result is dropped. There is one sampler at a time.
    fn start(
        &self,
        metrics: &[Metric],
        interval: Duration,
    ) -> Result<Box<dyn Sampler + '_>, Problem>;

    /// For a device that makes waiting threads work, what such a thread calls around its wait.
    fn on_wait(&self) -> Option<OnWait> {
        None
    }

    /// The counters of a preset that can be taken here.
    fn preset_metrics(&self, preset: Preset) -> Vec<Metric> {
        self.preset(preset).into_iter().filter_map(|name| self.resolve(name)?.ok()).collect()
    }
}

/// Called with true as a thread starts to wait for the device, and with false as it stops.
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
    /// It broke.
    Failed(Problem),
}

/// What the whole device did between two times, which are near host time but need not match it.
#[derive(Clone, Debug, PartialEq)]
pub struct Sample {
    pub start: i64,
    pub end: i64,
    /// The part of the time in which the device ran kernels. A source whose clock is exactly the
    /// host's leaves it out; for the others it aligns the clocks.
    pub busy: Option<f64>,
    /// One for each metric: a count, or a level multiplied by the sample's length, so that amounts
    /// always add up.
    pub amounts: Box<[f64]>,
}

impl Sample {
    pub fn length(&self) -> i64 {
        self.end - self.start
    }
}

/// A counter that was chosen.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Metric {
    pub name: String,
    pub kind: Kind,
}

/// How the samples of a metric make the value of a dispatch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// They add up.
    Count,
    /// It is relative to time, so their mean over time is right.
    Level,
    /// It is relative to something else, so their mean over time is only near it.
    Ratio,
}

/// A counter in a listing.
#[derive(Clone, Debug)]
pub struct Counter {
    /// What `--counters` takes.
    pub name: String,
    /// What it counts.
    pub description: String,
}

/// The rates that a device can reach, where they are known.
#[derive(Clone, Copy, Debug, Default)]
pub struct Peaks {
    /// The memory's bandwidth.
    pub bytes_per_second: Option<f64>,
    /// In the unit of the device's instruction counter.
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

    /// What `--counters` takes.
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
