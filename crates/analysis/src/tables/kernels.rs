//! The table of kernels, with a row for each name and, within it, for each variant.

use super::cells::{Cells, Key, Members, Split};
use super::{Row, Shape};
use crate::counters::Counters;
use crate::generations::Generations;
use crate::sources::SourceId;
use crate::variants::VariantId;
use crate::{Analysis, Context, Report, grow};
use clprof_format::read::{AnyFact, Class, Command, Event, Kind, State};
use clprof_format::schema::{Category, KernelResources, Summary};
use serde::Serialize;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io;

/// The most entries of a row's `resources`. A program that is built in a loop would otherwise add
/// one in each iteration.
const MOST_RESOURCES: usize = 64;

/// What only a kernel's row has.
#[derive(Debug, Serialize)]
pub struct Kernel {
    #[serde(flatten)]
    pub counters: Counters,
    /// The kernel's resources, for each program and device that it ran from.
    pub resources: Vec<KernelResources>,
    pub usual_shape: Option<UsualShape>,
    /// The build options of a variant.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub options: Option<String>,
    /// The variant of a row that has only one.
    #[serde(skip)]
    pub variant: Option<VariantId>,
    /// The hash of that variant's program.
    #[serde(skip)]
    pub content: Option<u64>,
    /// What that program was made of.
    #[serde(skip)]
    pub sources: Vec<SourceId>,
}

/// The sizes that most of a kernel's launches had.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct UsualShape {
    pub global: [u64; 3],
    pub local: Option<[u64; 3]>,
    /// How many launches had them.
    pub count: u64,
}

#[derive(Default)]
pub struct KernelAnalysis {
    cells: Cells,
    /// By the id of a kernel's name, and its variant.
    resources: BTreeMap<(usize, Option<VariantId>), Vec<Resources>>,
    has_counters: bool,
    /// The cells of the latest launches by process and command, because their counters come later.
    counted: Generations<(usize, u64), Key, 50_000>,
}

struct Resources {
    process: usize,
    needs: KernelResources,
}

impl Analysis for KernelAnalysis {
    type Output = Vec<Row>;

    #[inline]
    fn add(&mut self, event: &Event, context: &Context) {
        let process = event.process;
        match &event.kind {
            Kind::Command(
                launch @ Command {
                    class: Class::Kernel, state: State::Timed | State::Untimed, ..
                },
            ) => {
                let mut key = self.cells.key_of(event, launch, context);
                key.variant = context.variants.current();
                // Sampled totals of format 1 were estimated by name, and must stay as they were.
                let owner = &context.processes[process];
                if owner.format < 2 && owner.has_option("sample") {
                    (key.variant, key.device) = (None, None);
                }
                self.cells.count_command(key, event, launch);
                if self.has_counters {
                    self.counted.insert((process, launch.id), key);
                }
            }
            Kind::Fact(AnyFact::Summary(summary)) if summary.category == Category::Kernel => {
                let Summary { global, local, device, .. } = *summary;
                let (name, variant) =
                    (self.cells.names.id(&summary.name), context.variants.current());
                let shape = Shape { global, local, direction: None };
                let key = Key { name, process, shape, variant, device, ..Key::default() };
                self.cells.get(key).durations.tally.merge(&summary.tally);
            }
            Kind::Fact(AnyFact::KernelResources(needs)) => {
                let (name, variant) =
                    (self.cells.names.id(&needs.kernel_name), context.variants.current());
                let known = self.resources.entry((name, variant)).or_default();
                if known.iter().rev().take_while(|old| old.process == process).count()
                    < MOST_RESOURCES
                {
                    known.push(Resources { process, needs: needs.clone() });
                }
            }
            Kind::Fact(AnyFact::CounterSetup(_)) => self.has_counters = true,
            Kind::Fact(AnyFact::DispatchCounters(dispatch)) => {
                let key = self.counted.remove(&(process, dispatch.command)).unwrap_or_else(|| {
                    let (name, device) =
                        (self.cells.names.id(&dispatch.kernel_name), Some(dispatch.device));
                    let variant = context.variants.current();
                    Key { name, process, variant, device, ..Key::default() }
                });
                self.cells.get(key).counters.add(dispatch);
            }
            _ => {}
        }
    }

    fn snapshot(&self, context: &Context, earlier: &Report) -> io::Result<Vec<Row>> {
        let launched = self.cells.keys().filter_map(|key| key.variant).collect();
        let labels = context.variants.labels(&launched, context);
        let describe = |row: &mut Row, members: &Members, as_variant: bool| {
            let key = members[0].0;
            if let Some(&overrun_ns) = earlier.timeline.overruns_ns.get(&row.name) {
                row.stats.allow_for(overrun_ns);
            }
            let variant = key.variant.filter(|_| as_variant);
            let variants =
                if as_variant { variant..=variant } else { None..=Some(VariantId(u32::MAX)) };
            let resources =
                self.resources.range((key.name, *variants.start())..=(key.name, *variants.end()));
            let sums =
                members.iter().map(|(key, cell)| (&context.processes[key.process], &cell.counters));
            let known = variant.map(|variant| context.variants.get(variant));
            row.kernel = Some(Kernel {
                counters: Counters::of(sums, row.stats.mean_ns),
                resources: resources_of(row, resources.flat_map(|entry| entry.1)),
                usual_shape: usual_shape(members),
                options: known.and_then(|known| known.options.as_deref()).map(str::to_owned),
                content: known.and_then(|known| known.content),
                sources: known.map(|known| known.sources.clone()).unwrap_or_default(),
                variant,
            });
            if as_variant {
                let label = variant.and_then(|variant| labels.get(&variant));
                row.label = Some(label.unwrap_or(&row.name).clone());
            }
        };
        let split = Split::of(context);
        let device = split.device || context.processes.used_several_devices();
        Ok(self.cells.table(context, &|row, members| {
            describe(row, members, split.program);
            let (split, mean_ns) =
                (Split { variant: true, device, ..split }, row.stats.timed_mean_ns());
            let describe = |row: &mut Row, members: &Members| describe(row, members, true);
            row.variants = self.cells.rows(members, split, mean_ns, context, &describe);
            // Past the limit of variants, the launches of all further ones share a row.
            if row.variants.iter().any(|part| part.program.is_some()) {
                let unknown = |part: &&mut Row| {
                    part.kernel.as_ref().is_some_and(|kernel| kernel.variant.is_none())
                };
                for part in row.variants.iter_mut().filter(unknown) {
                    part.label = Some(format!("{} [others]", part.name));
                }
            }
        }))
    }
}

/// The distinct resources that hold for a row's process and device.
fn resources_of<'a>(row: &Row, all: impl Iterator<Item = &'a Resources>) -> Vec<KernelResources> {
    let mut distinct = Vec::new();
    for Resources { process, needs } in all {
        let applies = row.process.is_none_or(|own| own == *process)
            && row.device.is_none_or(|own| own == needs.device);
        if applies && distinct.len() < MOST_RESOURCES && !distinct.contains(needs) {
            distinct.push(needs.clone());
        }
    }
    distinct
}

fn usual_shape(members: &Members) -> Option<UsualShape> {
    let mut counts = BTreeMap::<Shape, u64>::new();
    for (key, cell) in members {
        grow(counts.entry(key.shape).or_default(), cell.durations.tally.count);
    }
    let shapes = counts.into_iter().filter_map(|(shape, count)| {
        Some(UsualShape { global: shape.global?, local: shape.local, count })
    });
    shapes.min_by_key(|shape| Reverse(shape.count))
}
