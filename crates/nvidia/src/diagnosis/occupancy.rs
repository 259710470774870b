//! How many warps run at once, and what keeps more from running.

use super::{WARP, counters};
use crate::{Gpu, Measurement, Resources};
use clprof_inspection::{Occupancy, Resource};

/// A multiprocessor has this many schedulers, each with its own part of the registers.
const SCHEDULERS: u32 = 4;
/// A warp gets its registers in blocks of this many.
const REGISTER_BLOCK: u32 = 256;

pub fn of(Measurement { gpu, resources, metrics, .. }: &Measurement) -> Occupancy {
    let warps = resources.group_items.div_ceil(WARP).max(1);
    let launched = resources.groups as f64 / f64::from(gpu.multiprocessors);
    let resident = f64::from(resources.resident_groups);
    // With fewer groups than multiprocessors, those that get one still hold a whole group.
    let groups = resident.min(launched.max(1.0));
    let possible = groups * f64::from(warps) / f64::from(gpu.warps_per_multiprocessor);
    let limited_by = match () {
        () if launched < resident => Some(Resource::GlobalSize),
        () if possible < 1.0 => Some(scarcest(gpu, resources, warps)),
        () => None,
    };
    Occupancy {
        achieved: counters::metric(metrics, counters::OCCUPANCY),
        possible,
        limited_by,
        registers: resources.registers,
        local_bytes: resources.local_bytes,
        spill_bytes: resources.spill_bytes,
    }
}

/// The resource that allows the fewest groups on a multiprocessor.
fn scarcest(gpu: &Gpu, resources: &Resources, warps: u32) -> Resource {
    let per_warp = (resources.registers.max(1) * WARP).next_multiple_of(REGISTER_BLOCK);
    let by_registers =
        gpu.registers_per_multiprocessor / SCHEDULERS / per_warp * SCHEDULERS / warps;
    let local_bytes = (resources.local_bytes as u32 + gpu.reserved_local_bytes).max(1);
    let by_size = gpu.groups_per_multiprocessor.min(gpu.warps_per_multiprocessor / warps);
    let limits = [
        (by_size, Resource::LocalSize),
        (by_registers, Resource::Registers),
        (gpu.local_bytes_per_multiprocessor / local_bytes, Resource::LocalMemory),
    ];
    limits.into_iter().min_by_key(|&(groups, _)| groups).map_or(Resource::LocalSize, |it| it.1)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn on_hopper(resources: Resources) -> (f64, Option<Resource>) {
        let gpu = Gpu {
            multiprocessors: 132,
            warps_per_multiprocessor: 64,
            groups_per_multiprocessor: 32,
            registers_per_multiprocessor: 65536,
            local_bytes_per_multiprocessor: 233_472,
            reserved_local_bytes: 1024,
            ..Gpu::default()
        };
        let occupancy = of(&Measurement { gpu, resources, ..Measurement::default() });
        (occupancy.possible, occupancy.limited_by)
    }

    #[test]
    fn the_scarcest_resource_is_named() {
        let full = Resources {
            groups: 100_000,
            group_items: 256,
            resident_groups: 8,
            registers: 32,
            ..Resources::default()
        };
        let with = |change: fn(&mut Resources)| {
            let mut changed = full.clone();
            change(&mut changed);
            on_hopper(changed)
        };
        assert_eq!(with(|_| ()), (1.0, None));
        let found = with(|it| (it.registers, it.resident_groups) = (128, 2));
        assert_eq!(found, (0.25, Some(Resource::Registers)));
        let found = with(|it| (it.local_bytes, it.resident_groups) = (48 << 10, 4));
        assert_eq!(found, (0.5, Some(Resource::LocalMemory)));
        let found = with(|it| (it.group_items, it.resident_groups) = (8, 32));
        assert_eq!(found, (0.5, Some(Resource::LocalSize)));
        assert_eq!(with(|it| it.groups = 264), (0.25, Some(Resource::GlobalSize)));
    }
}
