//! Rules about launch shapes: `poor-local-size` and `too-few-work-items`.
//!
//! Neither states a saving, because that depends on what limits the kernel.

use super::{Advice, Rule, Run};
use crate::stacks::{ByStack, Share};
use crate::timeline::SHORT_KERNEL_NS;
use crate::variants::VariantId;
use crate::{Context, grow};
use clprof_format::read::{AnyFact, Class, Command, Event, Kind, State};
use clprof_format::schema::{Device, DeviceKind, KernelResources};
use clprof_text::{count, counted, duration};
use rustc_hash::FxHashMap;

const POOR_LOCAL_SIZE: Rule = Rule {
    name: "poor-local-size",
    action: "use larger work-groups",
    native: "Use a local size that is a multiple of the kernel's preferred one, such as 64 or 256, \
             or pass NULL. Round the global size up to match, and let the extra work-items return. \
             To find the fastest size, record with --capture DIR and run 'clprof tune'.",
    pyopencl: "Use a local size that is a multiple of the kernel's preferred one, such as (64,), or \
               pass None. Round the global size up to match, and let the extra work-items return. \
             To find the fastest size, record with --capture DIR and run 'clprof tune'.",
    python: "The library chose this size. Turn on its tuning if it has any, or give it arrays whose \
             sizes are multiples of 64. To see what another size would gain, record with \
             --capture DIR and run 'clprof tune'.",
};

const TOO_FEW_WORK_ITEMS: Rule = Rule {
    name: "too-few-work-items",
    action: "spread the work over more work-groups",
    native: SPLIT,
    pyopencl: SPLIT,
    python: "The library chose this size from the data. Give each call more of it, such as a larger batch.",
};
const SPLIT: &str = "Split the work over more work-items and work-groups, for example one work-item \
                     for each turn of the kernel's outer loop.";

/// CPU drivers prefer multiples of up to 128, but gain little past the width of a vector.
const CPU_LANES: u64 = 8;

/// On a CPU, a work-group that runs for longer than this pays next to nothing for being started, and
/// its kernel may well use the vector lanes by itself.
const SHORT_CPU_GROUP_NS: u64 = 1000;

/// The launches of one process, by variant and device.
#[derive(Default)]
pub struct Shapes(FxHashMap<(VariantId, u64), Kernel>);

#[derive(Default)]
struct Kernel {
    resources: KernelResources,
    /// The latest launch's shape. The next one's is mostly the same.
    latest: Option<Shape>,
    poor_local_size: Launches,
    too_few_items: Launches,
}

/// How a launch fills its device.
#[derive(Clone, Copy)]
struct Shape {
    global: [u64; 3],
    local: Option<[u64; 3]>,
    items: u64,
    /// The work-items of a group: as given, or the most that the driver can choose.
    group: u64,
    /// How many work-items run in step.
    lanes: u64,
    /// The most compute units that get work.
    units: u64,
}

/// Launches that break a rule.
#[derive(Default)]
struct Launches {
    count: u64,
    total_ns: u64,
    longest: Option<(u64, Shape)>,
    by_stack: ByStack,
}

impl Shapes {
    #[inline]
    pub fn add(&mut self, event: &Event, context: &Context) {
        let Some(variant) = context.variants.current() else { return };
        match &event.kind {
            Kind::Fact(AnyFact::KernelResources(resources)) => {
                let kernel = self.0.entry((variant, resources.device)).or_default();
                (kernel.resources, kernel.latest) = (resources.clone(), None);
            }
            // A share of a batch's time says nothing about one kernel, nor a parent's shape about its children.
            Kind::Command(
                launch @ Command {
                    class: Class::Kernel,
                    state: State::Timed,
                    batch: 1,
                    has_children: false,
                    ..
                },
            ) => {
                // A better shape cannot make a launch shorter than launching takes.
                if event.duration_ns > SHORT_KERNEL_NS
                    && let Some(kernel) = self.0.get_mut(&(variant, launch.device))
                    && let Some(device) = context.processes[event.process].device(launch.device)
                {
                    kernel.launched(device, launch, event.duration_ns);
                }
            }
            _ => {}
        }
    }

    pub fn advise(&self, run: &Run, context: &Context) -> Vec<Advice> {
        let mut all = Vec::new();
        for (&(variant, device), kernel) in &self.0 {
            let Some(device) = run.process.device(device) else { continue };
            let mut advise = |rule, launches: &Launches, fault: &dyn Fn(Shape) -> String| {
                let Some((_, shape)) =
                    launches.longest.filter(|_| run.matters(launches.total_ns, 10))
                else {
                    return;
                };
                // A launch that a compilation held up says nothing about its shape.
                let held_up_ns = run.report.timeline.compilation.held_up_ns(run.index, variant);
                let total_ns = launches.total_ns.saturating_sub(held_up_ns);
                if held_up_ns == 0 || total_ns > held_up_ns && run.matters(total_ns, 10) {
                    let mut rows = run.report.kernels.iter().flat_map(|row| &row.variants);
                    let row = rows.find(|row| {
                        row.kernel.as_ref().is_some_and(|kernel| kernel.variant == Some(variant))
                    });
                    let label = row.map_or(&*context.variants.get(variant).name, |row| row.label());
                    let ran = format!(
                        "{} in {}",
                        duration(launches.total_ns),
                        counted(launches.count, "launch")
                    );
                    let message = format!("{label} ran for {ran} {}.", fault(shape));
                    all.push(Advice {
                        subject: Some(label.to_owned()),
                        ..run.advice(rule, total_ns, &launches.by_stack, message)
                    });
                }
            };
            advise(&POOR_LOCAL_SIZE, &kernel.poor_local_size, &|shape| {
                describe_local_size(shape, device)
            });
            // Small launches side by side fill the device together.
            if !run.pace.concurrent {
                advise(&TOO_FEW_WORK_ITEMS, &kernel.too_few_items, &|shape| {
                    format!(
                        "of {}, enough for {} of the device's {} compute units",
                        counted(shape.items, "work-item"),
                        count(shape.units),
                        count(device.compute_units)
                    )
                });
            }
        }
        all
    }
}

fn describe_local_size(Shape { local, items, group, lanes, .. }: Shape, device: &Device) -> String {
    let harm = match device.kind {
        DeviceKind::Cpu => {
            format!("which makes {} very short work-groups", count(items.div_ceil(group)))
        }
        _ => format!("which fills {group} of {} lanes", group.next_multiple_of(lanes)),
    };
    match local {
        Some(_) => format!("with a local size of {}, {harm}", counted(group, "work-item")),
        None => format!(
            "of {} work-items, whose largest possible local size is {group}, {harm}",
            count(items)
        ),
    }
}

impl Kernel {
    fn launched(&mut self, device: &Device, launch: &Command, duration_ns: u64) {
        let Some(global) = launch.global else { return };
        let shape = match self.latest {
            Some(latest) if (latest.global, latest.local) == (global, launch.local) => latest,
            _ => *self.latest.insert(Shape::of(global, launch.local, &self.resources, device)),
        };
        let lanes_used = shape.group as f64 / shape.group.next_multiple_of(shape.lanes) as f64;
        let group_ns =
            duration_ns.saturating_mul(device.compute_units) / shape.items.div_ceil(shape.group);
        if shape.units <= device.compute_units / 2 {
            self.too_few_items.add(shape, duration_ns, launch);
        } else if lanes_used < 0.6
            && shape.items / shape.lanes >= device.compute_units.max(1)
            && (device.kind != DeviceKind::Cpu || group_ns <= SHORT_CPU_GROUP_NS)
            && self.resources.required_work_group_size.is_none()
        {
            self.poor_local_size.add(shape, duration_ns, launch);
        }
    }
}

impl Shape {
    /// No device has work-groups larger than this.
    const LARGEST_GROUP: u64 = 1 << 16;

    fn of(
        global: [u64; 3],
        local: Option<[u64; 3]>,
        kernel: &KernelResources,
        device: &Device,
    ) -> Self {
        let product = |size: [u64; 3]| size.into_iter().fold(1, u64::saturating_mul).max(1);
        let (items, is_cpu) = (product(global), device.kind == DeviceKind::Cpu);
        let widest = if is_cpu { CPU_LANES } else { Self::LARGEST_GROUP };
        let lanes = kernel.preferred_multiple.unwrap_or(1).clamp(1, widest);
        let (group, units) = match local.or(kernel.required_work_group_size).map(product) {
            Some(group) => (group.min(Self::LARGEST_GROUP), items.div_ceil(group)),
            None => {
                // The driver must divide the global size evenly.
                let most = kernel.max_work_group_size.unwrap_or(lanes).min(1024);
                let fits = |group: &u64| items.is_multiple_of(*group);
                let group = (1..=most).rev().find(fits).unwrap_or(1);
                (group, if is_cpu { items } else { items.div_ceil(lanes) })
            }
        };
        Self { global, local, items, group, lanes, units }
    }
}

impl Launches {
    fn add(&mut self, shape: Shape, duration_ns: u64, launch: &Command) {
        let weight = launch.weight;
        self.by_stack.add(
            launch.stack(),
            Share { count: weight, total_ns: duration_ns.saturating_mul(weight), bytes: 0 },
        );
        grow(&mut self.count, weight);
        grow(&mut self.total_ns, duration_ns.saturating_mul(weight));
        if self.longest.is_none_or(|longest| longest.0 < duration_ns) {
            self.longest = Some((duration_ns, shape));
        }
    }
}
