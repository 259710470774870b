//! What a comparison needs of one run. It is far smaller than the run's report.

use super::gate::Condition;
use super::measure::{HeldUp, Measure};
use super::noise::Noise;
use super::pairing::Identity;
use crate::statistics::Statistics;
use crate::tables::{Row, Shape};
use crate::timeline::Cause;
use crate::variants::VariantId;
use crate::{Report, grow, sum};
use clprof_format::schema::DeviceKind;
use rustc_hash::{FxBuildHasher, FxHashMap};
use smallvec::{SmallVec, smallvec};
use std::collections::BTreeMap;
use std::hash::BuildHasher;

/// The launches of one shape on one device.
#[derive(Clone, Copy, Debug)]
pub struct Measured {
    pub shape: Shape,
    pub measure: Measure,
    pub median_ns: Option<u64>,
}

/// The launches of one variant, transfer, call or range.
pub type Measures = SmallVec<[Measured; 1]>;

/// The measures of each name.
pub type Table = BTreeMap<String, Measures>;

#[derive(Debug, Default)]
pub struct Variant {
    pub label: String,
    pub identity: Identity,
    pub measures: Measures,
}

#[derive(Debug)]
pub struct Run {
    pub condition: Condition,
    /// The noise of its kernels and transfers.
    pub noise: Noise,
    /// The variants of each name, in the order of their creation.
    pub kernels: BTreeMap<String, Vec<Variant>>,
    pub transfers: Table,
    pub calls: Table,
    pub ranges: Table,
    /// The device time of the commands in each of `ranges`.
    pub ranges_on_device: Table,
    pub duration_ns: u64,
    pub compilation_ns: u64,
    pub peak_bytes: u64,
    idle_ns: [u64; Cause::ALL.len()],
}

impl Run {
    /// Takes a report whose rows are grouped by shape. If `cuts_time`, the run lasts only as long as
    /// its selected part.
    pub fn of(report: &Report, cuts_time: bool) -> Self {
        let mut devices = report.processes.iter().flat_map(|process| &process.devices);
        let noise = if devices.any(|device| device.kind == DeviceKind::Cpu) {
            Noise::SHARED
        } else {
            Noise::DEDICATED
        };
        let mut idle_ns = [0; Cause::ALL.len()];
        for idle in report.timeline.devices.iter().flat_map(|device| &device.idle) {
            grow(&mut idle_ns[idle.cause as usize], idle.total_ns);
        }
        let start_ns = report.processes.iter().map(|process| process.start_ns).min().unwrap_or(0);
        let end_ns = report.processes.iter().map(|process| process.end_ns()).max().unwrap_or(0);
        let selected_ns = report.timeline.paces.iter().map(|pace| pace.wall_ns).max().unwrap_or(0);
        let compilation = &report.timeline.compilation;
        let held_up_ns = sum(compilation.held_up.iter().map(|held| held.total_ns));

        let (mut ranges, mut ranges_on_device) = (Table::new(), Table::new());
        for range in &report.ranges {
            let on_host =
                Measured::of(Shape::default(), &range.stats, HeldUp::default(), Noise::SHARED);
            ranges.insert(range.name.clone(), smallvec![on_host]);
            let mut measure =
                Measure::of_total(range.stats.count.max(1), range.inside.device_ns, noise);
            // Nothing says which range a held-up launch was in, or how long an untimed one took.
            measure.margin_ns = held_up_ns as f64;
            measure.estimated = range.inside.untimed_commands > 0;
            measure.usable = u64::from(!measure.estimated);
            let on_device = Measured { measure, median_ns: None, ..on_host };
            ranges_on_device.insert(range.name.clone(), smallvec![on_device]);
        }
        Self {
            condition: Condition::of(report),
            noise,
            kernels: kernels(report, noise),
            transfers: table(&report.transfers, noise),
            calls: table(&report.calls, Noise::SHARED),
            ranges,
            ranges_on_device,
            duration_ns: if cuts_time { selected_ns } else { end_ns - start_ns },
            compilation_ns: compilation.total_ns,
            peak_bytes: report.objects.memory.peak_bytes,
            idle_ns,
        }
    }

    /// The idle time of all devices that has this cause.
    pub fn idle_ns(&self, cause: Cause) -> u64 {
        self.idle_ns[cause as usize]
    }
}

impl Measured {
    fn of(shape: Shape, stats: &Statistics, held_up: HeldUp, noise: Noise) -> Self {
        Self { shape, measure: Measure::of(stats, held_up, noise), median_ns: stats.p50_ns }
    }
}

fn table(rows: &[Row], noise: Noise) -> Table {
    let mut table = Table::new();
    for row in rows.iter().flat_map(Row::parts) {
        let measured = Measured::of(row.shape, &row.stats, HeldUp::default(), noise);
        table.entry(row.name.clone()).or_default().push(measured);
    }
    table
}

fn kernels(report: &Report, noise: Noise) -> BTreeMap<String, Vec<Variant>> {
    let mut held_up = FxHashMap::<_, Vec<_>>::default();
    for held in &report.timeline.compilation.held_up {
        held_up.entry((held.kernel.as_str(), held.shape)).or_default().push(held);
    }
    let mut variants = BTreeMap::<(&str, Option<VariantId>), Variant>::new();
    for row in report.kernels.iter().flat_map(Row::parts) {
        let id = row.kernel.as_ref().and_then(|kernel| kernel.variant);
        let new = || Variant {
            label: row.label().to_owned(),
            identity: identity(row),
            ..Variant::default()
        };
        let variant = variants.entry((&row.name, id)).or_insert_with(new);
        let mut of_row = HeldUp::default();
        for held in held_up.get(&(row.name.as_str(), row.shape)).into_iter().flatten() {
            if id.is_none_or(|id| held.variant == Some(id))
                && row.device.is_none_or(|id| held.device == id)
            {
                grow(&mut of_row.count, held.count);
                grow(&mut of_row.total_ns, held.total_ns);
            }
        }
        variant.measures.push(Measured::of(row.shape, &row.stats, of_row, noise));
    }
    let mut by_name = BTreeMap::new();
    for ((name, _), variant) in variants {
        by_name.entry(name.to_owned()).or_insert_with(|| Vec::with_capacity(1)).push(variant);
    }
    by_name
}

fn identity(row: &Row) -> Identity {
    let Some(kernel) = &row.kernel else { return Identity::default() };
    // The hashes of the sources come out the same in every format of trace, unlike `content`.
    let of_sources = (!kernel.sources.is_empty()).then(|| FxBuildHasher.hash_one(&kernel.sources));
    Identity {
        content: of_sources.or(kernel.content),
        options: kernel.options.clone().unwrap_or_default(),
    }
}
