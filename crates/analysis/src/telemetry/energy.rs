//! Energy, and the rule for when the sampling can support a figure.
//!
//! A reading may be up to one interval old, and a boundary may fall anywhere between two readings.
//! So each stretch may be wrong by about an interval at the highest power.

use super::series::{Sample, Series};
use crate::selection::Spans;
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

/// A stretch must last this many intervals to get a figure.
pub const FEWEST_INTERVALS: u64 = 10;
/// The samples must cover this much of a range.
const LEAST_COVER: f64 = 0.9;

/// Energy that the whole device used.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct Energy {
    pub joules: f64,
    /// How far the sampling may have put `joules` off, either way.
    pub margin_joules: f64,
    /// The time in which it was used.
    pub duration_ns: u64,
}

impl Energy {
    pub fn watts(&self) -> f64 {
        self.joules / seconds(self.duration_ns.max(1))
    }

    fn add(&mut self, joules: f64, duration_ns: u64, unsure_ns: u64, peak_watts: f64) {
        let watts = peak_watts.max(joules / seconds(duration_ns.max(1)));
        self.joules += joules;
        self.margin_joules += watts * seconds(unsure_ns);
        crate::grow(&mut self.duration_ns, duration_ns);
    }
}

/// The energy of the long ranges of one name.
#[derive(Debug, Serialize)]
pub struct RangeEnergy {
    pub name: String,
    /// How many ranges of the name were long enough, and are in `energy`.
    pub count: u64,
    pub energy: Energy,
}

/// The commands of one range on one queue, if they took long enough.
pub struct LongRange {
    pub name: String,
    pub id: u64,
    pub span: Range<u64>,
}

fn seconds(ns: u64) -> f64 {
    ns as f64 / 1e9
}

/// Joins the samples of all processes on one device into stretches that do not overlap. Where
/// processes ran at once, the device's own count tells how much each adds.
pub fn stretches<'a>(all: impl Iterator<Item = &'a [Sample]>) -> Vec<Sample> {
    let mut own = Vec::new();
    for samples in all {
        let mut joined = samples.to_vec();
        joined.dedup_by(|later, earlier| earlier.join(later));
        own.extend(joined);
    }
    own.sort_by_key(Sample::start_ns);
    own.dedup_by(|later, earlier| {
        let overlaps = later.start_ns() < earlier.end_ns;
        if overlaps && later.end_ns > earlier.end_ns {
            let counters = later.fact.energy_counter.zip(earlier.fact.energy_counter);
            let added = counters.map(|(later, earlier)| later.saturating_sub(earlier));
            later.fact.energy_millijoules = added.min(later.fact.energy_millijoules);
            later.fact.duration_ns = later.end_ns - earlier.end_ns;
            earlier.join(later);
        }
        overlaps
    });
    own
}

/// The energy of all `stretches`, if the device counts it and they are long enough on average.
pub fn of_run(stretches: &[Sample], interval_ns: u64, peak_watts: f64) -> Option<Energy> {
    let mut energy = Energy::default();
    let stretches = || stretches.iter().map(|it| &it.fact).filter(|fact| fact.duration_ns > 0);
    for fact in stretches() {
        energy.add(
            fact.energy_millijoules? as f64 / 1e3,
            fact.duration_ns,
            interval_ns,
            peak_watts,
        );
    }
    let least_ns = interval_ns.saturating_mul(FEWEST_INTERVALS);
    let count = stretches().count() as u64;
    (count > 0 && energy.duration_ns / count >= least_ns).then_some(energy)
}

/// The energy of each name's ranges, highest first. Time in which several of a name were open, in any
/// process, counts once.
pub fn of_ranges<'a>(
    all: impl Iterator<Item = (&'a Series, &'a [LongRange])>,
    interval_ns: u64,
    peak_watts: f64,
) -> Vec<RangeEnergy> {
    #[derive(Default)]
    struct Named<'a> {
        spans: Vec<(Range<u64>, &'a Series)>,
        ids: BTreeSet<(usize, u64)>,
    }
    let step_ns = |series: &Series| interval_ns.saturating_mul(1 << series.halvings);
    let mut names = BTreeMap::<&str, Named>::new();
    for (process, (series, ranges)) in all.enumerate() {
        for LongRange { name, id, span } in ranges {
            let length = span.end - span.start;
            let is_covered = series.energy(span.clone()).1 as f64 >= LEAST_COVER * length as f64;
            if is_covered && length / FEWEST_INTERVALS >= step_ns(series) {
                let named = names.entry(name).or_default();
                named.spans.push((span.clone(), series));
                named.ids.insert((process, *id));
            }
        }
    }
    let total = |(name, mut named): (&str, Named)| {
        named.spans.sort_by_key(|(span, _)| span.start);
        let (mut energy, mut counted_to) = (Energy::default(), 0);
        for (span, series) in named.spans {
            let is_new = span.start > counted_to;
            let rest = span.start.max(counted_to)..span.end.max(counted_to);
            let (joules, covered_ns) = series.energy(rest.clone());
            let unsure_ns = if is_new { step_ns(series) } else { 0 };
            let missed_ns = (rest.end - rest.start).saturating_sub(covered_ns);
            energy.add(joules, covered_ns, unsure_ns.saturating_add(missed_ns), peak_watts);
            counted_to = rest.end;
        }
        RangeEnergy { name: name.to_owned(), count: named.ids.len() as u64, energy }
    };
    let mut ranges: Vec<_> = names.into_iter().map(total).collect();
    ranges.sort_by(|a, b| b.energy.joules.total_cmp(&a.energy.joules));
    ranges
}

/// Whether a sample lies wholly in the selected time.
pub fn is_inside(sample: &Sample, selected: &Spans) -> bool {
    selected.contains(sample.start_ns())
        && selected.overlap(sample.start_ns()..sample.end_ns) == sample.fact.duration_ns
}

#[cfg(test)]
mod tests {
    use super::*;
    use clprof_format::schema::Telemetry;

    const TENTH: u64 = 100_000_000;

    /// The samples of a device that draws 100 W, between two times in tenths of a second.
    fn samples(tenths: Range<u64>) -> Vec<Sample> {
        let fact = |tenth: u64| Telemetry {
            duration_ns: TENTH,
            energy_millijoules: Some(10_000),
            energy_counter: Some((tenth + 1) * 10_000),
            ..Telemetry::default()
        };
        tenths.map(|tenth| Sample { end_ns: (tenth + 1) * TENTH, fact: fact(tenth) }).collect()
    }

    fn run(processes: &[Range<u64>]) -> Option<(f64, f64)> {
        let all: Vec<_> = processes.iter().cloned().map(samples).collect();
        let energy = of_run(&stretches(all.iter().map(Vec::as_slice)), TENTH, 100.0)?;
        Some((energy.joules, energy.margin_joules))
    }

    #[test]
    fn processes_that_share_a_device_do_not_count_its_energy_twice() {
        assert_eq!(run(&[0..30, 10..50, 20..25]), Some((500.0, 10.0)));
        assert_eq!(run(&[0..30, 100..120]), Some((500.0, 20.0)));
    }

    #[test]
    fn short_stretches_get_no_energy_however_many_there_are() {
        assert_eq!(run(&[]), None);
        assert_eq!(run(&Vec::from_iter((0..50).map(|n| 20 * n..20 * n + 9))), None);
    }

    #[test]
    fn only_long_ranges_that_the_samples_cover_get_energy() {
        let mut series = Series::default();
        samples(0..100).into_iter().for_each(|sample| series.add(sample));
        let range = |name: &str, id, from: u64, to: u64| LongRange {
            name: name.into(),
            id,
            span: from * TENTH..to * TENTH,
        };
        let ranges = [
            range("two queues", 1, 10, 30),
            range("two queues", 1, 20, 40),
            range("short", 2, 50, 55),
            range("after the samples", 3, 90, 120),
        ];
        let found = of_ranges([(&series, &ranges[..])].into_iter(), TENTH, 100.0);
        let found: Vec<_> =
            found.iter().map(|it| (&*it.name, it.count, it.energy.joules)).collect();
        assert_eq!(found, [("two queues", 1, 300.0)]);
    }
}
