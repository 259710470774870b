//! Whether a device's clock was held down while the program's kernels ran.

use super::series::{KernelTime, Sample};
use clprof_format::schema::Throttle;
use clprof_text::percent;
use serde::Serialize;

/// Throttling gets a warning if it can have added this share to the kernels' time.
const LEAST_SLOWDOWN: f64 = 0.01;

/// The throttling that met the program's kernels.
#[derive(Debug, Serialize)]
pub struct Throttling {
    pub reasons: Vec<Throttle>,
    /// The share of the kernel time in which the device was throttled. In a trace without a timeline
    /// it is the share of all time.
    pub share: f64,
    /// The mean clock in that time, and the clock that the device has otherwise.
    pub clock_mhz: Option<f64>,
    pub usual_clock_mhz: Option<f64>,
    /// Whether the clock fell far enough, for long enough, to change the kernels' times.
    pub changed_times: bool,
    #[serde(skip)]
    is_of_kernels: bool,
}

/// A weighted mean.
#[derive(Default)]
struct Mean {
    sum: f64,
    weight: f64,
}

impl Mean {
    fn add(&mut self, value: Option<f64>, weight: f64) {
        if let Some(value) = value {
            (self.sum, self.weight) = (self.sum + value * weight, self.weight + weight);
        }
    }

    fn get(&self) -> Option<f64> {
        (self.weight > 0.0).then(|| self.sum / self.weight)
    }
}

/// The clocks of a device, each weighted by the kernel time that ran at it.
#[derive(Default)]
pub struct Clocks {
    all: Mean,
    throttled: Mean,
    throttled_share: Mean,
    peak_free_mhz: Option<u64>,
    reasons: Vec<Throttle>,
    lacks_timeline: bool,
}

impl Clocks {
    /// Adds the samples of one process. Without `kernels`, all of its time counts.
    pub fn add(&mut self, samples: &[Sample], kernels: Option<&KernelTime>) {
        self.lacks_timeline |= kernels.is_none();
        for sample in samples {
            let fact = &sample.fact;
            let busy_ns = kernels
                .map_or(fact.duration_ns as f64, |it| it.within(sample.start_ns()..sample.end_ns));
            let share = (fact.throttled_ns as f64 / fact.duration_ns.max(1) as f64).min(1.0);
            self.all.add(fact.clock_mhz, busy_ns);
            self.throttled.add(fact.throttled_clock_mhz, busy_ns * share);
            self.throttled_share.add(Some(share), busy_ns);
            self.peak_free_mhz = self.peak_free_mhz.max(fact.peak_free_clock_mhz);
            if busy_ns > 0.0 {
                self.reasons.extend(&fact.throttles);
                self.reasons.sort_unstable();
                self.reasons.dedup();
            }
        }
    }

    /// The mean clock while kernels ran.
    pub fn mean_mhz(&self) -> Option<f64> {
        self.all.get().filter(|_| !self.lacks_timeline)
    }

    pub fn throttling(self, max_clock_mhz: Option<u64>) -> Option<Throttling> {
        let share = self.throttled_share.get().filter(|&share| share > 0.0)?;
        let clock_mhz = self.throttled.get();
        // Many GPUs never reach their stated maximum, so it serves only if the run shows no better.
        // A free clock that is lower than the throttled one is that of an idle device.
        let is_working = |free: &u64| clock_mhz.is_some_and(|low| *free as f64 >= 0.98 * low);
        let usual = self.peak_free_mhz.filter(is_working).or(max_clock_mhz).map(|mhz| mhz as f64);
        let drop = clock_mhz.zip(usual).map_or(1.0, |(low, usual)| 1.0 - low / usual.max(1.0));
        Some(Throttling {
            reasons: self.reasons,
            share,
            clock_mhz,
            usual_clock_mhz: usual,
            changed_times: share * drop >= LEAST_SLOWDOWN,
            is_of_kernels: !self.lacks_timeline,
        })
    }
}

impl Throttling {
    /// The warning about the device of this name, if the times changed.
    pub fn warning(&self, device: &str) -> Option<String> {
        let cause = |reason: &Throttle| match reason {
            Throttle::Power => "its power limit",
            Throttle::Thermal => "its temperature",
            Throttle::Hardware => "a hardware slowdown",
        };
        let causes = Vec::from_iter(self.reasons.iter().map(cause)).join(" and ");
        let time = if self.is_of_kernels { "the kernel time" } else { "the run" };
        let share = percent(self.share);
        let effect = match self.clock_mhz.zip(self.usual_clock_mhz) {
            Some((low, usual)) => format!(
                ", to {low:.0} MHz from {usual:.0} MHz; kernels then took up to {:.0}% longer",
                100.0 * (usual / low.max(1.0) - 1.0)
            ),
            None => "; kernels may then have taken longer".into(),
        };
        self.changed_times
            .then(|| format!("{device} was throttled by {causes} for {share} of {time}{effect}"))
    }
}
