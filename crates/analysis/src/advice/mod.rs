//! What to fix, ranked by the time at stake. `docs/advice.md` gives each rule's thresholds.
//!
//! A rule speaks only when its pattern takes a real share of the run, so that a healthy program
//! gets no advice at all.

mod allocations;
mod builds;
mod failures;
mod pace;
mod shapes;

use crate::{Analysis, Context, Report};
use clprof_format::read::{AnyFact, Event, Kind};
use clprof_text::counted;
use serde::Serialize;
use std::cmp::Reverse;

/// One thing to fix.
#[derive(Debug, Serialize)]
pub struct Advice {
    /// The rule's name.
    pub rule: &'static str,
    /// The evidence.
    pub message: String,
    /// What to do.
    pub fix: &'static str,
    /// The time that the fix should save, if that can be said within a factor of two.
    pub cost_ns: Option<u64>,
    /// The time at stake, by which advice is ranked: the cost, or else the time of what it is about.
    pub affected_ns: u64,
    /// The kernel or function, for a rule that can speak of several.
    pub subject: Option<String>,
    /// How many processes it holds for. The figures are those of the worst.
    pub processes: u64,
}

impl Advice {
    fn new(rule: &'static str, fix: &'static str, affected_ns: u64, message: String) -> Self {
        Self { rule, message, fix, cost_ns: None, affected_ns, subject: None, processes: 1 }
    }
}

/// Whether `part_ns` is worth a user's attention: a millisecond, and `percent` of `whole_ns`.
fn matters(part_ns: u64, percent: u64, whole_ns: u64) -> bool {
    part_ns >= 1_000_000 && part_ns >= whole_ns / 100 * percent
}

#[derive(Default)]
struct Process {
    devices: shapes::Devices,
    allocations: allocations::Churn,
    builds: builds::Builds,
    failures: failures::Failures,
    gpu_launches: pace::GpuLaunches,
}

/// Takes every event, and then gives the advice.
#[derive(Default)]
pub struct AdviceAnalysis {
    processes: Vec<Process>,
}

impl Analysis for AdviceAnalysis {
    type Output = Vec<Advice>;

    const NEEDS_WHOLE_RUN: bool = true;

    fn add(&mut self, event: &Event, _: &Context) {
        if let Kind::Fact(AnyFact::Process(_)) = event.kind {
            self.processes.push(Process::default());
        }
        let process = &mut self.processes[event.process];
        process.allocations.add(event);
        process.builds.add(event);
        process.failures.add(event);
        process.devices.add(event);
        if let Kind::Command(command) = &event.kind {
            process.gpu_launches.add(command, process.devices.is_gpu(command.device));
        }
    }

    /// The advice, most important first.
    fn snapshot(&self, _: &Context, earlier: &Report) -> std::io::Result<Vec<Advice>> {
        let mut all = Vec::new();
        for (process, pace) in self.processes.iter().zip(&earlier.timeline.paces) {
            all.extend(pace::small_blocking_transfers(pace));
            all.extend(pace::read_back_in_loop(pace));
            all.extend(pace::finish_after_every_launch(pace));
            all.extend(pace::launch_bound(pace));
            all.extend(process.gpu_launches.advise(pace));
            all.extend(process.allocations.advise(pace));
            all.extend(process.builds.advise(pace, process.devices.count()));
            all.extend(process.devices.advise(pace));
            all.extend(process.failures.advise());
        }
        all.sort_by(|a, b| {
            (a.rule, &a.subject, b.affected_ns).cmp(&(b.rule, &b.subject, a.affected_ns))
        });
        all.dedup_by(|next, worst| {
            let same = (next.rule, &next.subject) == (worst.rule, &worst.subject);
            worst.processes += u64::from(same);
            same
        });
        for advice in all.iter_mut().filter(|advice| advice.processes > 1) {
            advice.message += &format!(" (The worst of {}.)", counted(advice.processes, "process"));
        }
        all.sort_by_key(|advice| Reverse(advice.affected_ns));
        Ok(all)
    }
}
