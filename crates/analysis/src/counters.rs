//! Sums up the hardware counters of each kernel, and infers what limits its speed.

use crate::processes::Process;
use clprof_format::schema::{CounterSetup, DispatchCounters};
use serde::Serialize;
use std::collections::BTreeMap;

/// A kernel that reaches this share of a peak is taken to be limited by it.
pub const LIMITING_SHARE: f64 = 0.6;

/// The counted dispatches are not representative if their mean duration differs from that of all
/// the kernel's launches by more than this factor.
const FAIR_SAMPLE: f64 = 1.25;

/// The ways to count a quantity, best first. Each is the sum of some counters.
const MEMORY_BYTES: &[&[&str]] = &[
    &["dram__bytes.sum"],
    &["dram__bytes_read.sum", "dram__bytes_write.sum"],
    &["dram__bytes_op_read.sum", "dram__bytes_op_write.sum"],
];
const INSTRUCTIONS: &[&[&str]] = &[
    &["sm__inst_executed_realtime.sum"],
    &["sm__inst_executed.sum"],
    &["smsp__inst_executed.sum"],
    &["instructions"],
];

/// The counters of one kernel, and the rates that are derived from them.
#[derive(Debug, Default, Serialize)]
pub struct Counters {
    /// Each counter's mean over the exact dispatches, or over the inexact ones if none is exact.
    pub counters: BTreeMap<String, f64>,
    /// The counters that have no exact dispatch.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub inexact_counters: Vec<String>,
    /// The counters whose dispatches were much longer or shorter than the kernel's mean, so that their
    /// mean does not stand for all of its launches.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub biased_counters: BTreeMap<String, Sample>,
    /// The unit of each counter that does not simply count events.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub counter_units: BTreeMap<String, Unit>,
    /// How many dispatches were `exact`, and how many were not for each reason.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub counted_dispatches: BTreeMap<String, u64>,
    /// Bytes read from and written to the device's memory.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub bandwidth: Option<Rate>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub instruction_rate: Option<Rate>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub limited_by: Option<Limit>,
}

/// The dispatches that a counter's mean was taken over.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Sample {
    pub dispatches: u64,
    pub mean_ns: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Unit {
    #[serde(rename = "ns")]
    Nanoseconds,
    Bytes,
    Cycles,
    Percent,
}

impl Unit {
    /// The unit of a counter, judging by how `perf` and NVIDIA name their counters. It is `None`
    /// for a plain count of events.
    fn of(counter: &str) -> Option<Self> {
        let has = |words: &[&str]| words.iter().any(|word| counter.contains(word));
        if has(&[".pct"]) {
            Some(Self::Percent)
        } else if has(&[".per_", ".ratio", ".peak_"]) {
            None
        } else if has(&["task-clock", "cpu-clock", "__time_"]) {
            Some(Self::Nanoseconds)
        } else if has(&["_bytes"]) {
            Some(Self::Bytes)
        } else {
            has(&["cycles"]).then_some(Self::Cycles)
        }
    }
}

/// A rate while the kernel ran.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Rate {
    pub per_second: f64,
    pub share_of_peak: Option<f64>,
    pub exact: bool,
}

/// What keeps a kernel from going faster.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Limit {
    Memory,
    Compute,
    /// The kernel is near neither peak, by exact counts.
    Latency,
}

/// The key of exact dispatches in [`Counters::counted_dispatches`].
pub const EXACT: &str = "exact";

/// The counters of some dispatches of one process.
#[derive(Debug, Default)]
pub struct Sums {
    dispatches: BTreeMap<String, u64>,
    /// By counter, exactness and device.
    values: BTreeMap<(String, bool, u64), Sum>,
}

#[derive(Clone, Copy, Debug, Default)]
struct Sum {
    dispatches: f64,
    value: f64,
    seconds: f64,
}

impl Sums {
    pub fn add(&mut self, dispatch: &DispatchCounters) {
        let quality = dispatch.inexact.as_deref().unwrap_or(EXACT);
        *self.dispatches.entry(quality.to_owned()).or_default() += 1;
        for counter in dispatch.values.iter().filter(|counter| counter.value.is_finite()) {
            let key = (counter.name.clone(), dispatch.inexact.is_none(), dispatch.device);
            let sum = self.values.entry(key).or_default();
            sum.dispatches += 1.0;
            sum.value += counter.value;
            sum.seconds += dispatch.duration_ns as f64 / 1e9;
        }
    }
}

/// One counter's sums, each with how it was taken.
#[derive(Default)]
struct Counter<'a> {
    exact: Vec<(Sum, Option<&'a CounterSetup>)>,
    inexact: Vec<(Sum, Option<&'a CounterSetup>)>,
}

type Peak = fn(&CounterSetup) -> Option<f64>;

impl Counter<'_> {
    fn best(&self) -> &[(Sum, Option<&CounterSetup>)] {
        if self.exact.is_empty() { &self.inexact } else { &self.exact }
    }

    fn total(&self, field: fn(&Sum) -> f64) -> f64 {
        self.best().iter().map(|(sum, _)| field(sum)).sum()
    }

    /// The counter's rate. Groups of counters rotate among the dispatches, so each counter is
    /// divided by the duration of its own dispatches.
    fn rate(&self, peak: Peak) -> Option<Rate> {
        let (value, seconds) = (self.total(|sum| sum.value), self.total(|sum| sum.seconds));
        let possible: Option<f64> =
            self.best().iter().map(|(sum, setup)| Some(peak((*setup)?)? * sum.seconds)).sum();
        (seconds > 0.0).then(|| Rate {
            per_second: value / seconds,
            share_of_peak: possible.filter(|&most| most > 0.0).map(|most| value / most),
            exact: !self.exact.is_empty(),
        })
    }
}

impl Counters {
    /// `mean_ns` is the mean duration of all the kernel's launches, counted or not.
    pub fn of<'a>(
        parts: impl Iterator<Item = (&'a Process, &'a Sums)>,
        mean_ns: Option<u64>,
    ) -> Self {
        let (mut result, mut all) = (Self::default(), BTreeMap::<&str, Counter>::new());
        for (process, sums) in parts {
            for (quality, count) in &sums.dispatches {
                *result.counted_dispatches.entry(quality.clone()).or_default() += count;
            }
            for ((name, exact, device), sum) in &sums.values {
                let setup = process.counter_setups.iter().find(|setup| setup.device == *device);
                let counter = all.entry(name).or_default();
                if *exact { &mut counter.exact } else { &mut counter.inexact }.push((*sum, setup));
            }
        }
        for (&name, counter) in &all {
            let dispatches = counter.total(|sum| sum.dispatches);
            result.counters.insert(name.to_owned(), counter.total(|sum| sum.value) / dispatches);
            result.counter_units.extend(Unit::of(name).map(|unit| (name.to_owned(), unit)));
            let own_ns = counter.total(|sum| sum.seconds) * 1e9 / dispatches;
            if mean_ns.is_some_and(|all| {
                !(1.0 / FAIR_SAMPLE..=FAIR_SAMPLE).contains(&(own_ns / all as f64))
            }) {
                let sample =
                    Sample { dispatches: dispatches as u64, mean_ns: own_ns.round() as u64 };
                result.biased_counters.insert(name.to_owned(), sample);
            }
            result.inexact_counters.extend(counter.exact.is_empty().then(|| name.to_owned()));
        }
        let rate = |ways: &[&[&str]], peak: Peak| {
            ways.iter().find_map(|names| {
                let rates = names.iter().map(|name| all.get(name)?.rate(peak));
                rates.collect::<Option<Vec<_>>>()?.into_iter().reduce(Rate::plus)
            })
        };
        result.bandwidth = rate(MEMORY_BYTES, |setup| setup.peak_bytes_per_second);
        result.instruction_rate = rate(INSTRUCTIONS, |setup| setup.peak_instructions_per_second);
        let [memory, compute] = result.rates().map(|rate| rate?.share_of_peak);
        // An inexact count takes in the idle time around a short kernel, which makes any rate look low.
        let is_exact = result.rates().iter().flatten().all(|rate| rate.exact);
        result.limited_by =
            Limit::of(memory, compute).filter(|&limit| is_exact || limit != Limit::Latency);
        result
    }

    pub fn rates(&self) -> [Option<Rate>; 2] {
        [self.bandwidth, self.instruction_rate]
    }
}

impl Rate {
    fn plus(self, other: Self) -> Self {
        Self {
            per_second: self.per_second + other.per_second,
            share_of_peak: self.share_of_peak.zip(other.share_of_peak).map(|(a, b)| a + b),
            exact: self.exact && other.exact,
        }
    }
}

impl Limit {
    fn of(memory: Option<f64>, compute: Option<f64>) -> Option<Self> {
        let (limit, share) =
            if memory >= compute { (Self::Memory, memory?) } else { (Self::Compute, compute?) };
        if share >= LIMITING_SHARE {
            Some(limit)
        } else {
            memory.and(compute).and(Some(Self::Latency))
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Memory => "memory",
            Self::Compute => "compute",
            Self::Latency => "latency",
        }
    }
}
