//! The verdict of `--fail-on-leak`.

use crate::{Report, sum};
use clprof_text::counted;

/// What `--fail-on-leak` found, and what it could not judge.
#[derive(Debug)]
pub struct LeakCheck {
    /// How many objects leaked for certain, less those that are suppressed.
    pub leaked: u64,
    /// The reasons why leaks may have gone unseen. Each completes the words "cannot judge".
    pub gaps: Vec<String>,
}

impl LeakCheck {
    pub fn of(report: &Report) -> Self {
        // A lost release looks like a leak, and a lost creation hides one.
        let has_lost = |process: usize| report.processes[process].lost_records > 0;
        // A process whose ending is unknown cannot have leaked if it held no object.
        let was_cut = |index: usize| {
            let process = &report.processes[index];
            !process.exited() && (!process.complete || report.objects.holders.contains(&index))
        };
        let gap = |what: &str, applies: &dyn Fn(usize) -> bool| {
            let count = (0..report.processes.len()).filter(|&process| applies(process)).count();
            (count > 0).then(|| format!("{} {what}", counted(count as u64, "process")))
        };
        let lost = gap("of which records were lost", &has_lost);
        let cut = gap("without a normal exit", &|process| was_cut(process) && !has_lost(process));
        let mut gaps: Vec<_> = lost.into_iter().chain(cut).collect();
        if gaps.is_empty() && (!report.complete || report.processes.is_empty()) {
            gaps.push("a trace that is not whole".into());
        }
        let leaks = report.objects.leaks.iter();
        let certain = leaks.filter(|leak| !leak.processes.iter().all(|&process| has_lost(process)));
        Self { leaked: sum(certain.map(|leak| leak.count)), gaps }
    }

    /// Prints the verdict on standard error, and returns its exit status: 1 for a leak, else 2 if a
    /// leak may have gone unseen, else 0.
    pub fn announce(&self) -> u8 {
        for gap in &self.gaps {
            clprof_terminal::say(format_args!("--fail-on-leak cannot judge {gap}"));
        }
        if self.leaked == 0 {
            return if self.gaps.is_empty() { 0 } else { 2 };
        }
        let objects = counted(self.leaked, "object");
        clprof_terminal::say(format_args!("--fail-on-leak: {objects} leaked"));
        1
    }
}
