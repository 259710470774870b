//! How busy the host and each device were over time, and how each kernel's launches changed.
//! Only the HTML report draws these.

use crate::failed_builds::is_build;
use crate::tables::Sort;
use crate::variants::VariantId;
use crate::{Analysis, Context, Report, grow};
use clprof_format::read::{Class, Event, Kind, State};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;
use std::io;

/// A lane or series has between half this many bins and this many.
const MOST_BINS: u64 = 512;
const MOST_SERIES_BINS: u64 = 128;

const MOST_PROCESSES: usize = 8;
const MOST_SERIES: usize = 4096;

/// How many kernels are plotted, and the fewest launches that are worth a plot.
const PLOTTED: usize = 6;
const FEWEST_LAUNCHES: u64 = 8;

#[derive(Debug, Default)]
pub struct Activity {
    /// The host and the devices of the first few processes.
    pub lanes: BTreeMap<LaneKey, Lane>,
    /// The kernels that took longest.
    pub series: Vec<Series>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LaneKey {
    pub process: usize,
    /// None for the host.
    pub device: Option<u64>,
}

/// Busy time in bins of 2^`shift` ns, from the time of the process's `process` fact.
#[derive(Clone, Debug, Default)]
pub struct Lane {
    pub shift: u32,
    pub bins: Vec<Busy>,
}

/// Work that overlaps counts twice, so a bin may hold more than its length.
#[derive(Clone, Copy, Debug, Default)]
pub struct Busy {
    /// Kernels on a device, or builds on the host.
    pub main_ns: u64,
    /// Transfers on a device, or the other calls on the host.
    pub other_ns: u64,
}

/// The durations of one variant on one device of one process, in bins of 2^`shift` launches.
#[derive(Clone, Debug, Default)]
pub struct Series {
    pub label: String,
    pub launches: u64,
    pub shift: u32,
    pub bins: Vec<Launches>,
}

/// The timed launches of one bin.
#[derive(Clone, Copy, Debug, Default)]
pub struct Launches {
    pub count: u64,
    pub total_ns: u64,
    pub min_ns: u64,
    pub max_ns: u64,
}

#[derive(Default)]
pub struct ActivityAnalysis {
    lanes: BTreeMap<LaneKey, Lane>,
    series: FxHashMap<(LaneKey, VariantId), Series>,
}

impl Analysis for ActivityAnalysis {
    type Output = Activity;

    #[inline]
    fn add(&mut self, event: &Event, context: &Context) {
        if !context.query.pictures {
            return;
        }
        let (device, is_main) = match &event.kind {
            Kind::Call(_) => (None, is_build(event.name)),
            Kind::Command(command) if command.class != Class::Sync => {
                (Some(command.device), command.class == Class::Kernel)
            }
            _ => return,
        };
        let key = LaneKey { process: event.process, device };
        if event.process < MOST_PROCESSES {
            let origin = context.processes[event.process].stated_ns;
            let [start, end] = [event.start_ns, event.end_ns()].map(|ns| ns.saturating_sub(origin));
            self.lanes.entry(key).or_default().add(start, end, is_main);
        }
        if let (Kind::Command(launch), Some(variant)) = (&event.kind, context.variants.current())
            && (self.series.len() < MOST_SERIES || self.series.contains_key(&(key, variant)))
        {
            let duration_ns = (launch.state == State::Timed).then_some(event.duration_ns);
            self.series.entry((key, variant)).or_default().add(duration_ns);
        }
    }

    fn snapshot(&self, context: &Context, earlier: &Report) -> io::Result<Activity> {
        let (mut series, mut plotted) = (Vec::new(), Vec::new());
        for row in Sort::Total.finest(&earlier.kernels).into_iter().take(8 * PLOTTED) {
            let Some(variant) = row.kernel.as_ref().and_then(|kernel| kernel.variant) else {
                continue;
            };
            let slowest = row
                .by_process
                .iter()
                .max_by_key(|(_, total)| total.ns)
                .map(|(&process, _)| process);
            let own = self.series.iter().find(|((lane, id), _)| {
                *id == variant
                    && Some(lane.process) == slowest
                    && row.device.is_none_or(|device| lane.device == Some(device))
            });
            let Some((key, own)) = own.filter(|own| own.1.launches >= FEWEST_LAUNCHES) else {
                continue;
            };
            if series.len() < PLOTTED
                && !plotted.contains(key)
                && own.bins.iter().any(|bin| bin.count > 0)
            {
                let mut label = row.label().to_owned();
                label.extend(row.device.map(|device| format!(" on device {device}")));
                if context.processes.len() > 1 {
                    label += &format!(" in {}", earlier.processes[key.0.process].label);
                }
                plotted.push(*key);
                series.push(Series { label, ..own.clone() });
            }
        }
        Ok(Activity { lanes: self.lanes.clone(), series })
    }
}

impl Lane {
    fn add(&mut self, start: u64, end: u64, is_main: bool) {
        while end >> self.shift >= MOST_BINS {
            self.shift += 1;
            halve(&mut self.bins, |sum, more| {
                grow(&mut sum.main_ns, more.main_ns);
                grow(&mut sum.other_ns, more.other_ns);
            });
        }
        let last = (end >> self.shift) as usize;
        self.bins.resize(self.bins.len().max(last + 1), Busy::default());
        for index in (start >> self.shift) as usize..=last {
            let from = (index as u64) << self.shift;
            let inside = end.min(from.saturating_add(1 << self.shift)) - start.max(from);
            let bin = &mut self.bins[index];
            grow(if is_main { &mut bin.main_ns } else { &mut bin.other_ns }, inside);
        }
    }
}

impl Series {
    fn add(&mut self, duration_ns: Option<u64>) {
        if self.launches >> self.shift >= MOST_SERIES_BINS {
            self.shift += 1;
            halve(&mut self.bins, Launches::merge);
        }
        let index = (self.launches >> self.shift) as usize;
        self.bins.resize(index + 1, Launches::default());
        if let Some(ns) = duration_ns {
            self.bins[index].merge(&Launches { count: 1, total_ns: ns, min_ns: ns, max_ns: ns });
        }
        self.launches += 1;
    }
}

impl Launches {
    fn merge(&mut self, other: &Self) {
        if self.count == 0 {
            *self = *other;
        } else if other.count > 0 {
            self.count += other.count;
            grow(&mut self.total_ns, other.total_ns);
            (self.min_ns, self.max_ns) =
                (self.min_ns.min(other.min_ns), self.max_ns.max(other.max_ns));
        }
    }
}

/// Joins each pair of neighbouring bins.
fn halve<T: Default>(bins: &mut Vec<T>, merge: impl Fn(&mut T, &T)) {
    let join = |pair: &[T]| {
        let mut sum = T::default();
        pair.iter().for_each(|bin| merge(&mut sum, bin));
        sum
    };
    *bins = bins.chunks(2).map(join).collect();
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wider_bins_keep_the_busy_time_and_an_outlier() {
        let (mut lane, mut series) = (Lane::default(), Series::default());
        for launch in 0..10_000 {
            lane.add(launch * 1000, launch * 1000 + 700, true);
            series.add(Some(if launch == 1234 { 9000 } else { 700 }));
        }
        assert_eq!(lane.bins.iter().map(|bin| bin.main_ns).sum::<u64>(), 7_000_000);
        assert!(
            lane.bins.len() as u64 <= MOST_BINS && series.bins.len() as u64 <= MOST_SERIES_BINS
        );
        assert_eq!(series.bins[1234 >> series.shift].max_ns, 9000);
    }
}
