//! Rules about launch shapes: `poor-local-size` and `too-few-work-items`.
//!
//! Neither gives a cost, which depends on what limits the kernel.

use super::{Advice, matters};
use crate::grow;
use crate::names::demangle;
use crate::timeline::{Pace, SHORT_KERNEL_NS};
use clprof_format::read::{AnyFact, Class, Command, Event, Kind, State};
use clprof_format::schema::{Device, KernelResources};
use clprof_text::{count, counted, duration};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;

const LOCAL_FIX: &str = "Use a local size that is a multiple of the kernel's preferred one, such \
                         as 64 or 256, or pass NULL. Round the global size up to match, and let \
                         the extra work-items return.";
const ITEMS_FIX: &str = "Split the work over more work-items and work-groups, for example one \
                         work-item for each turn of the kernel's outer loop.";

/// CPU drivers prefer multiples of up to 128, but gain little past the width of a vector.
const CPU_LANES: u64 = 8;

/// The devices of a process, with the kernels that ran on each.
#[derive(Default)]
pub struct Devices(BTreeMap<u64, (Device, FxHashMap<String, Kernel>)>);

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
}

impl Devices {
    pub fn add(&mut self, event: &Event) {
        match &event.kind {
            Kind::Fact(AnyFact::Device(device)) => {
                self.0.entry(device.device).or_default().0 = device.clone();
            }
            Kind::Fact(AnyFact::KernelResources(resources)) => {
                let kernels = &mut self.0.entry(resources.device).or_default().1;
                let kernel = kernels.entry(resources.kernel_name.clone()).or_default();
                (kernel.resources, kernel.latest) = (resources.clone(), None);
            }
            Kind::Command(launch @ Command { class: Class::Kernel, state: State::Timed, .. }) => {
                if let Some((device, kernels)) = self.0.get_mut(&launch.device)
                    && let Some(kernel) = kernels.get_mut(event.name)
                {
                    kernel.launched(device, launch, event.duration_ns);
                }
            }
            _ => {}
        }
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    pub fn is_gpu(&self, device: u64) -> bool {
        self.0.get(&device).is_some_and(|known| known.0.kind == "gpu")
    }

    pub fn advise(&self, pace: &Pace) -> Vec<Advice> {
        let mut all = Vec::new();
        for (device, kernels) in self.0.values() {
            for (name, kernel) in kernels {
                let name = demangle(name);
                let mut advise =
                    |rule, fix, launches: &Launches, fault: &dyn Fn(Shape) -> String| {
                        let Some((_, shape)) = launches.longest else { return };
                        if matters(launches.total_ns, 10, pace.working_ns) {
                            let (times, total) = (launches.count, launches.total_ns);
                            let ran =
                                format!("{} in {}", duration(total), counted(times, "launch"));
                            let message = format!("{name} ran for {ran} {}.", fault(shape));
                            let subject = Some(name.to_string());
                            all.push(Advice { subject, ..Advice::new(rule, fix, total, message) });
                        }
                    };
                advise("poor-local-size", LOCAL_FIX, &kernel.poor_local_size, &describe_local_size);
                // Small launches side by side fill the device together.
                if !pace.concurrent {
                    advise("too-few-work-items", ITEMS_FIX, &kernel.too_few_items, &|shape| {
                        format!(
                            "of {}, enough for {} of the device's {} compute units",
                            counted(shape.items, "work-item"),
                            count(shape.units),
                            count(device.compute_units)
                        )
                    });
                }
            }
        }
        all
    }
}

fn describe_local_size(Shape { local, items, group, lanes, .. }: Shape) -> String {
    let used = format!("which fills {group} of {} lanes", group.next_multiple_of(lanes));
    match local {
        Some(_) => format!("with a local size of {}, {used}", counted(group, "work-item")),
        None => format!(
            "of {} work-items, whose largest possible local size is {group}, {used}",
            count(items)
        ),
    }
}

impl Kernel {
    fn launched(&mut self, device: &Device, launch: &Command, duration_ns: u64) {
        // A better shape cannot make a launch shorter than launching takes.
        let Some(global) = launch.global.filter(|_| duration_ns > SHORT_KERNEL_NS) else { return };
        let shape = match self.latest {
            Some(latest) if (latest.global, latest.local) == (global, launch.local) => latest,
            _ => *self.latest.insert(Shape::of(global, launch.local, &self.resources, device)),
        };
        let lanes_used = shape.group as f64 / shape.group.next_multiple_of(shape.lanes) as f64;
        if shape.units <= device.compute_units / 2 {
            self.too_few_items.add(shape, duration_ns, launch.weight);
        } else if lanes_used < 0.6
            && shape.items / shape.lanes >= device.compute_units.max(1)
            && self.resources.required_work_group_size.is_none()
        {
            self.poor_local_size.add(shape, duration_ns, launch.weight);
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
        let (items, is_cpu) = (product(global), device.kind == "cpu");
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
    fn add(&mut self, shape: Shape, duration_ns: u64, weight: u64) {
        grow(&mut self.count, weight);
        grow(&mut self.total_ns, duration_ns.saturating_mul(weight));
        if self.longest.is_none_or(|longest| longest.0 < duration_ns) {
            self.longest = Some((duration_ns, shape));
        }
    }
}
