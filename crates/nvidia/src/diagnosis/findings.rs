//! The faults that an inspection looks for.
//!
//! A finding needs two things: counts that show the fault, and samples that show that it costs
//! time. A scattered load in a kernel that spends its time on arithmetic is not worth a change.

use super::limit::BUSY;
use crate::Measurement;
use crate::profile::Kernel;
use crate::sass::Kind;
use clprof_inspection::{
    Counts, Finding, FindingKind, Hardware, Instruction, Limit, Location, Resource,
};
use clprof_text::{bytes, counted};
use std::collections::BTreeMap;

/// The least share of the kernel's time that is worth a finding.
const COSTLY: f64 = 0.1;
const MEMORY_LIMITS: [Limit; 3] = [Limit::Memory, Limit::L2Cache, Limit::L1Cache];
/// The most findings of one kind.
const MOST: usize = 3;

/// Some of a line's instructions, summed.
#[derive(Clone, Copy, Default)]
struct Part {
    counts: Counts,
    /// The share of the time that they are to blame for.
    share: f64,
}

struct Evidence<'a> {
    kernel: &'a Kernel,
    hardware: &'a Hardware,
    /// For each instruction, the share of the time that it is to blame for.
    shares: Vec<f64>,
}

/// A finding, and the share of the time that it concerns.
type Ranked = (f64, Finding);

pub fn all(measurement: &Measurement, kernel: &Kernel, hardware: &Hardware) -> Vec<Finding> {
    let evidence = Evidence { kernel, hardware, shares: blamed_shares(kernel) };
    let kinds = [
        evidence.scattered_access(),
        evidence.bank_conflicts(),
        evidence.divergence(),
        Vec::from_iter(evidence.spills()),
        evidence.double_precision(),
        Vec::from_iter(low_occupancy(measurement, hardware)),
    ];
    let by_cost = |mut ranked: Vec<Ranked>| {
        ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
        ranked.into_iter()
    };
    let kept = kinds.into_iter().flat_map(|found| by_cost(found).take(MOST));
    by_cost(kept.collect()).map(|(_, finding)| finding).collect()
}

fn blamed_shares(kernel: &Kernel) -> Vec<f64> {
    let (instructions, total) =
        (&kernel.profile.instructions, kernel.profile.samples().max(1) as f64);
    let own = |it: &Instruction| (it.samples as f64 + it.shifted.values().sum::<f64>()) / total;
    let mut shares: Vec<_> = instructions.iter().map(own).collect();
    for (waiter, instruction) in instructions.iter().enumerate() {
        for wait in &instruction.waits {
            shares[waiter] -= wait.samples / total;
            shares[wait.cause] += wait.samples / total;
        }
    }
    shares
}

fn finding(kind: FindingKind, location: Option<&Location>, message: String, fix: &str) -> Finding {
    Finding { kind, location: location.cloned(), message, fix: fix.to_owned() }
}

fn percent(share: f64) -> String {
    format!("{:.0}%", share * 100.0)
}

impl Evidence<'_> {
    fn counts(&self, index: usize) -> Counts {
        self.kernel.profile.instructions[index].counts.unwrap_or_default()
    }

    fn location(&self, index: usize) -> Option<&Location> {
        self.kernel.profile.instructions[index].frames.first()
    }

    /// The instructions of some kinds, by line.
    fn parts(&self, kinds: &[Kind]) -> BTreeMap<&Location, Part> {
        let mut parts = BTreeMap::<_, Part>::new();
        for (index, instruction) in self.kernel.code.instructions.iter().enumerate() {
            if let Some(location) =
                self.location(index).filter(|_| kinds.contains(&instruction.kind()))
            {
                let part = parts.entry(location).or_default();
                part.counts += self.counts(index);
                part.share += self.shares[index];
            }
        }
        parts
    }

    /// The lines that ask `factor` times more of a memory than they need to, each with that ratio.
    /// A line counts if it takes time itself, or if it wastes much of a unit that is at its limit:
    /// the time of a store shows on other lines.
    fn wasteful(
        &self,
        kind: Kind,
        work: fn(&Counts) -> [u64; 2],
        factor: f64,
        units: &[&str],
    ) -> Vec<(&Location, Part, f64)> {
        let parts = self.parts(&[kind]);
        let total = parts.values().map(|part| work(&part.counts)[0]).sum::<u64>() as f64;
        let is_busy =
            |unit: &&str| self.hardware.counters.get(*unit).is_some_and(|&load| load >= BUSY);
        let judge = |(location, part): (_, Part)| {
            let [asked, needed] = work(&part.counts).map(|count| count as f64);
            let wasted = asked - needed;
            let is_costly = part.share * wasted / asked >= COSTLY
                || units.iter().any(is_busy) && wasted / total >= 0.25;
            (needed > 0.0 && asked >= factor * needed && is_costly).then_some((
                location,
                part,
                asked / needed,
            ))
        };
        parts.into_iter().filter_map(judge).collect()
    }

    fn scattered_access(&self) -> Vec<Ranked> {
        // What the L1 cache absorbs, as it does neighbouring narrow loads, costs little until it is busy.
        let counter = |name| self.hardware.counters.get(name).copied().unwrap_or(0.0);
        if counter("l1_hit_rate") >= 0.5
            && self.hardware.limited_by.is_some_and(|it| !MEMORY_LIMITS.contains(&it))
        {
            return Vec::new();
        }
        let units = ["memory_utilisation", "l2_utilisation", "l1_utilisation"];
        let lines =
            self.wasteful(Kind::GlobalMemory, |it| [it.sectors, it.ideal_sectors], 2.0, &units);
        let describe = |(location, part, ratio): (_, Part, f64)| {
            let message = format!(
                "Its accesses to global memory are scattered: they touch {ratio:.1} times as many \
                 32-byte sectors as their data would fill, and take {} of the time.",
                percent(part.share)
            );
            let fix = "Let neighbouring work-items in dimension 0 use neighbouring addresses, use one \
                vector access in place of several narrow ones, or go through a tile in local memory.";
            (part.share, finding(FindingKind::ScatteredAccess, Some(location), message, fix))
        };
        lines.into_iter().map(describe).collect()
    }

    fn bank_conflicts(&self) -> Vec<Ranked> {
        let work = |it: &Counts| [it.wavefronts, it.ideal_wavefronts];
        let describe = |(location, part, ratio): (_, Part, f64)| {
            let message = format!(
                "Its accesses to local memory have bank conflicts: they need {ratio:.1} times as \
                 many turns as they would without, and take {} of the time.",
                percent(part.share)
            );
            let fix = "Local memory has 32 banks of 4 bytes. Pad each row of the array by one \
                element, or let neighbouring work-items use neighbouring elements.";
            (part.share, finding(FindingKind::BankConflicts, Some(location), message, fix))
        };
        self.wasteful(Kind::LocalMemory, work, 1.5, &["l1_utilisation"])
            .into_iter()
            .map(describe)
            .collect()
    }

    /// A branch answers for the instructions after it, until the warp is whole again. The outermost
    /// branches go first, so that a nested one is not blamed for what they did.
    fn divergence(&self) -> Vec<Ranked> {
        let length = self.kernel.code.instructions.len();
        let active = |index| {
            let Counts { executed, active_items, .. } = self.counts(index);
            (executed > 0).then(|| active_items as f64 / executed as f64)
        };
        let Some(whole) = (0..length).next().and_then(active) else { return Vec::new() };
        let executed = (0..length).map(|index| self.counts(index).executed).sum::<u64>() as f64;
        let mut branches: Vec<_> =
            (0..length).filter(|&it| self.counts(it).divergent_branches > 0).collect();
        branches.sort_by(|&a, &b| active(b).unwrap_or(0.0).total_cmp(&active(a).unwrap_or(0.0)));

        let mut is_claimed = vec![false; length];
        // For each line, the shares of the instructions and of the time that idle work-items stand for.
        let mut losses = BTreeMap::<&Location, [f64; 2]>::new();
        for branch in branches {
            let Some(location) = self.location(branch) else { continue };
            let [instructions, time] = losses.entry(location).or_default();
            self.kernel.flow.walk_on(branch, |index| {
                let idle = active(index).map_or(0.0, |active| 1.0 - active / whole);
                let is_ours = idle > 0.1 && !std::mem::replace(&mut is_claimed[index], true);
                if is_ours {
                    *instructions += idle * self.counts(index).executed as f64 / executed;
                    *time += idle * self.shares[index];
                }
                is_ours
            });
        }
        let describe = |(location, [instructions, time]): (_, [f64; 2])| {
            let message = format!(
                "The work-items of a warp take different paths here. Those that sit idle meanwhile \
                 waste {} of the kernel's instruction slots.",
                percent(instructions)
            );
            let fix = "Order the work so that each run of 32 work-items takes the same path and \
                loops equally often.";
            (time, finding(FindingKind::Divergence, Some(location), message, fix))
        };
        losses
            .into_iter()
            .filter(|(_, it)| it[0].min(it[1]) >= 2.0 * COSTLY)
            .map(describe)
            .collect()
    }

    fn spills(&self) -> Option<Ranked> {
        let parts = self.parts(&[Kind::PrivateMemory]);
        let share: f64 = parts.values().map(|part| part.share).sum();
        let (&location, _) = parts.iter().max_by(|a, b| a.1.share.total_cmp(&b.1.share))?;
        let message = format!(
            "Each work-item keeps {} of private data in memory instead of registers. Reading and \
             writing it takes {} of the time, and most on this line.",
            bytes(self.hardware.occupancy.as_ref()?.spill_bytes),
            percent(share)
        );
        let fix = "Index private arrays only by constants, as in a fully unrolled loop, or keep fewer \
            values alive. If -cl-nv-maxrregcount is set, raise it.";
        (share >= COSTLY)
            .then(|| (share, finding(FindingKind::Spills, Some(location), message, fix)))
    }

    /// A line that only widens floats, as when it adds them to a double sum, may well mean to.
    fn double_precision(&self) -> Vec<Ranked> {
        let converts = |location: &Location, types: &str| {
            self.kernel.origins.values().any(|origin| {
                let is_conversion =
                    origin.opcode.starts_with("cvt") && origin.opcode.ends_with(types);
                is_conversion && origin.frames.first() == Some(location)
            })
        };
        let is_accident = |(location, part): &(&Location, Part)| {
            part.share >= COSTLY && converts(location, ".f64.f32") && converts(location, ".f32.f64")
        };
        let describe = |(location, part): (_, Part)| {
            let message = format!(
                "It converts floats to double and the result back, which with the arithmetic \
                 between takes {} of the time.",
                percent(part.share)
            );
            let fix = "If that is not meant, write 0.5f for 0.5 and M_PI_F for M_PI, or build with \
                -cl-single-precision-constant.";
            (part.share, finding(FindingKind::DoublePrecision, Some(location), message, fix))
        };
        self.parts(&[Kind::Double, Kind::Conversion])
            .into_iter()
            .filter(is_accident)
            .map(describe)
            .collect()
    }
}

/// Few warps are no fault in a kernel that keeps some unit busy all the same.
fn low_occupancy(measurement: &Measurement, hardware: &Hardware) -> Option<Ranked> {
    let (occupancy, resources) = (hardware.occupancy.as_ref()?, &measurement.resources);
    let resource = occupancy.limited_by.filter(|_| occupancy.possible < 0.5)?;
    let (cause, fix) = match (hardware.limited_by?, resource) {
        (Limit::Latency, Resource::Registers) => (
            format!("each work-item needs {} registers", resources.registers),
            "Keep fewer values alive, unroll less, or try -cl-nv-maxrregcount.",
        ),
        (Limit::Latency, Resource::LocalMemory) => (
            format!("each work-group needs {} of local memory", bytes(resources.local_bytes)),
            "Use less local memory, or share it among more work-items with a larger local size.",
        ),
        (Limit::Latency, Resource::LocalSize) => (
            format!("its work-groups have {}", counted(resources.group_items.into(), "work-item")),
            "Use a local size of 128 or 256; 'clprof tune' tries them.",
        ),
        (Limit::Size, Resource::GlobalSize) => (
            format!("the launch has {}", counted(resources.groups, "work-group")),
            "Give each work-item less to do and launch more of them, or join several launches into one.",
        ),
        _ => return None,
    };
    let message = format!(
        "A multiprocessor holds only {} of the warps that it could, because {cause}. That is too \
         few to hide their waits.",
        percent(occupancy.possible)
    );
    Some((1.0 - occupancy.possible, finding(FindingKind::LowOccupancy, None, message, fix)))
}
