//! What to fix, ranked by the share of the run at stake. `docs/advice.md` gives each rule's thresholds.
//!
//! A rule gives advice only when its pattern takes a significant share of the run, so that a
//! healthy program gets none.

mod allocations;
mod builds;
mod failures;
mod memory;
mod rule;
mod shapes;
mod transfers;
mod waits;

use crate::processes::Process;
use crate::sites::Costs;
use crate::stacks::{self, ByStack, Share, Stacks};
use crate::timeline::{Cause, Pace};
use crate::{Analysis, Context, Report, sum};
use clprof_format::read::{AnyFact, Event, Kind};
use clprof_text::counted;
use rule::{Language, Rule};
use serde::Serialize;
use std::io;

/// The least share of the run, less its compiling, that a piece of advice is about.
const LEAST_PERCENT: u64 = 5;

/// One thing to fix.
#[derive(Debug, Serialize)]
pub struct Advice {
    /// The rule's name.
    pub rule: &'static str,
    /// What to do, in a few words.
    pub action: &'static str,
    /// The evidence.
    pub message: String,
    /// How to do it, in the terms of the program's language.
    pub fix: &'static str,
    /// The time that the fix should save, if that can be said within a factor of two.
    pub cost_ns: Option<u64>,
    /// The time at stake: the cost, or else the time of what the advice is about.
    pub affected_ns: u64,
    /// The memory at stake, for advice that is about memory rather than time.
    pub affected_bytes: Option<u64>,
    /// The share of the run that is at stake, or else of the peak of memory.
    pub share: f64,
    /// The share of the run less its compiling, if only that makes the advice worth giving.
    pub share_without_compiling: Option<f64>,
    /// The kernel that the advice is about, for a rule that applies to each kernel separately.
    pub subject: Option<String>,
    /// How many processes it holds for.
    pub processes: u64,
    /// The worst of them, which the figures are of.
    pub process: usize,
    /// With `--stacks`, the lines that it is about, the one with the largest part first.
    pub sites: Vec<stacks::Cause>,
    #[serde(skip)]
    pub concern: Concern,
}

/// What a piece of advice is about. Earlier ones rank first, whatever their share.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Concern {
    Correctness,
    Time,
    Memory,
}

/// One process, as the rules see it.
struct Run<'a> {
    index: usize,
    process: &'a Process,
    pace: &'a Pace,
    report: &'a Report,
    stacks: &'a Stacks,
    language: Language,
    /// The run's length without the time that its devices waited for a compiler. A cold cache must
    /// not hide what a warm run would be told.
    warm_ns: u64,
}

impl Run<'_> {
    /// Whether `part_ns` is `percent` of the working time, and a real share of the whole run.
    fn matters(&self, part_ns: u64, percent: u64) -> bool {
        part_ns >= 1_000_000
            && part_ns >= self.pace.working_ns / 100 * percent
            && part_ns >= self.warm_ns / 100 * LEAST_PERCENT
    }

    /// Advice about `affected_ns` of this run's time, for which the stacks of `blamed` are the cause.
    fn advice(&self, rule: &Rule, affected_ns: u64, blamed: &ByStack, message: String) -> Advice {
        let share_of = |whole_ns: u64| (affected_ns as f64 / whole_ns.max(1) as f64).min(1.0);
        let is_dwarfed =
            affected_ns < self.pace.wall_ns / 100 * LEAST_PERCENT && self.matters(affected_ns, 0);
        Advice {
            rule: rule.name,
            action: rule.action,
            message,
            fix: rule.fix(self.language),
            cost_ns: None,
            affected_ns,
            affected_bytes: None,
            share: share_of(self.pace.wall_ns),
            share_without_compiling: is_dwarfed.then(|| share_of(self.warm_ns)),
            subject: None,
            processes: 1,
            process: self.index,
            sites: self.stacks.causes(self.index, blamed),
            concern: Concern::Time,
        }
    }

    /// One kind of cost, for each stack of this process that has it.
    fn by_stack(&self, share: impl Fn(&Costs) -> Share) -> ByStack {
        let mut by_stack = ByStack::default();
        for row in self.report.sites.stacks.iter().filter(|row| row.process == self.index) {
            let share = share(&row.costs);
            by_stack.add(row.stack.filter(|_| share.count > 0), share);
        }
        by_stack
    }
}

/// What the rules gather from the events of one process.
#[derive(Default)]
struct Evidence {
    uses_pyopencl: bool,
    shapes: shapes::Shapes,
    allocations: allocations::Reallocations,
    builds: builds::Builds,
    failures: failures::Failures,
    gpu_launches: waits::GpuLaunches,
    pageable: transfers::PageableTransfers,
}

#[derive(Default)]
pub struct AdviceAnalysis {
    /// By process.
    evidence: Vec<Evidence>,
}

impl Analysis for AdviceAnalysis {
    type Output = Vec<Advice>;

    const NEEDS_WHOLE_RUN: bool = true;

    #[inline]
    fn add(&mut self, event: &Event, context: &Context) {
        if let Kind::Fact(AnyFact::Process(_)) = event.kind {
            self.evidence.push(Evidence::default());
        }
        let evidence = &mut self.evidence[event.process];
        // Most events are calls that enqueue a command, and no rule looks at one that succeeded.
        if matches!(&event.kind, Kind::Call(call) if call.command.is_some() && call.error.is_none())
        {
            return;
        }
        evidence.uses_pyopencl |= rule::is_sign_of_pyopencl(event);
        evidence.allocations.add(event);
        evidence.builds.add(event, context);
        evidence.failures.add(event);
        evidence.shapes.add(event, context);
        evidence.gpu_launches.add(event, context);
        evidence.pageable.add(event, context);
    }

    fn snapshot(&self, context: &Context, report: &Report) -> io::Result<Vec<Advice>> {
        let mut compiling_ns = vec![u64::MAX; self.evidence.len()];
        for device in &report.timeline.devices {
            let idle = device
                .idle
                .iter()
                .filter(|idle| matches!(idle.cause, Cause::Building | Cause::Compiling));
            compiling_ns[device.process] =
                compiling_ns[device.process].min(sum(idle.map(|idle| idle.total_ns)));
        }
        let mut all = Vec::new();
        for (index, (evidence, pace)) in
            self.evidence.iter().zip(&report.timeline.paces).enumerate()
        {
            let process = &report.processes[index];
            let compiling_ns =
                Some(compiling_ns[index]).filter(|&ns| ns <= pace.wall_ns).unwrap_or(0);
            let language = Language::of(process, evidence.uses_pyopencl);
            let run = &Run {
                index,
                process,
                pace,
                report,
                stacks: &context.stacks,
                language,
                warm_ns: pace.wall_ns - compiling_ns,
            };
            all.extend(evidence.failures.advise(run));
            all.extend(waits::advise(run));
            all.extend(evidence.gpu_launches.advise(run));
            all.extend(evidence.allocations.advise(run));
            all.extend(evidence.builds.advise(run, compiling_ns));
            all.extend(evidence.shapes.advise(run, context));
            all.extend(evidence.pageable.advise(run));
            all.extend(transfers::unused(run));
            all.extend(memory::advise(run));
        }
        Ok(ranked(all))
    }
}

/// Keeps the worst process's advice on each subject, and puts the most important first.
fn ranked(mut all: Vec<Advice>) -> Vec<Advice> {
    all.sort_by(|a, b| {
        let worse = (b.affected_ns, b.affected_bytes).cmp(&(a.affected_ns, a.affected_bytes));
        (a.rule, &a.subject).cmp(&(b.rule, &b.subject)).then(worse)
    });
    all.dedup_by(|next, worst| {
        let same = (next.rule, &next.subject) == (worst.rule, &worst.subject);
        worst.processes += u64::from(same && next.process != worst.process);
        same
    });
    for advice in all.iter_mut().filter(|advice| advice.processes > 1) {
        advice.message += &format!(" (The worst of {}.)", counted(advice.processes, "process"));
    }
    all.sort_by(|a, b| a.concern.cmp(&b.concern).then(b.share.total_cmp(&a.share)));
    all
}
