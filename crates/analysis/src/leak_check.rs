//! The verdict of `--fail-on-leak`.

use crate::{Report, sum};
use clprof_text::counted;

/// What `--fail-on-leak` found, and what it could not judge.
#[derive(Debug)]
pub struct LeakCheck {
    /// How many objects leaked, less those that are suppressed.
    pub leaked: u64,
    /// Why some leaks may have gone unseen.
    pub warning: Option<String>,
}

impl LeakCheck {
    pub fn of(report: &Report) -> Self {
        let unjudged = report.processes.iter().filter(|process| !process.exited()).count() as u64;
        let warning = if unjudged > 0 {
            Some(format!("cannot judge {} without a normal exit", counted(unjudged, "process")))
        } else {
            let nothing = "has nothing to judge: the trace records no objects";
            report.objects.objects.is_empty().then(|| nothing.to_owned())
        };
        Self { leaked: sum(report.objects.leaks.iter().map(|leak| leak.count)), warning }
    }
}
