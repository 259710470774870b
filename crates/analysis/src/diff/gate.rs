//! Checks on whole runs: whether the new ones worked at all, and whether the sides can be compared.

use crate::faults::{Failure, Subject};
use crate::processes::Process;
use crate::{Report, sum};
use clprof_format::read::State;
use clprof_format::schema::Ending;
use clprof_text::counted;
use std::collections::{BTreeMap, BTreeSet};

/// The recording options that leave commands or calls out of a trace.
const FILTERS: [&str; 6] =
    ["domains", "calls", "exclude-calls", "kernels", "exclude-kernels", "dispatches"];

/// The recording options that start or stop the recording by the clock. How much work falls inside
/// then depends on the program's speed.
const TIMERS: [&str; 2] = ["delay", "duration"];

/// The recording options that have no effect on what is measured.
const HARMLESS: [&str; 5] = ["output", "quiet", "compress", "suppressions", "fail-on-leak"];

/// Clocks that differ by this share get a warning.
const LEAST_CLOCK_CHANGE: f64 = 0.03;

/// How one run went, and how it was recorded.
#[derive(Debug, Default)]
pub struct Condition {
    pub trace: String,
    warnings: Vec<String>,
    notes: Vec<String>,
    devices: BTreeSet<String>,
    options: BTreeMap<String, String>,
    /// How many processes a signal killed.
    killed: u64,
    /// The exit statuses of its processes that were not 0.
    bad_statuses: BTreeSet<i32>,
    /// Whether the trace has any exit status. One from the bare layer has none.
    knows_status: bool,
    /// How many processes have no end in the trace, or one that the program did not choose.
    cut: u64,
    /// Whether the trace lacks the end of a process, or of the file.
    open_ended: bool,
    trimmed: bool,
    attached: bool,
    lost_records: u64,
    failed_commands: u64,
    failed_builds: u64,
    launches: u64,
    commands: u64,
    timed_commands: u64,
    /// With `--telemetry`, the clock at which the kernels ran, as the mean over the devices.
    clock_mhz: Option<f64>,
}

impl Condition {
    pub fn of(report: &Report) -> Self {
        let processes = |test: fn(&Process) -> bool| {
            report.processes.iter().filter(|process| test(process)).count() as u64
        };
        // A command that the driver refused to enqueue has failed as much as one that it could not run.
        let is_command = |failure: &&Failure| {
            failure.state == State::Failed
                && (failure.kind == Subject::Command || failure.name.starts_with("clEnqueue"))
        };
        let failed = report.failures.iter().filter(is_command);
        let commands = || report.kernels.iter().chain(&report.transfers);
        let devices = report.processes.iter().flat_map(|process| &process.devices);
        let mut options = report.processes.first().map(|p| p.options.clone()).unwrap_or_default();
        options.retain(|name, _| !HARMLESS.contains(&name.as_str()));
        let statuses = || report.processes.iter().filter_map(|process| process.status);
        let cut = processes(|process| !process.complete);
        Self {
            trace: report.traces.join(", "),
            warnings: report.caveats.warnings.clone(),
            notes: report.caveats.notes.clone(),
            devices: devices.map(|device| device.name.clone()).collect(),
            options,
            killed: processes(|process| !process.complete && process.signal.is_some()),
            bad_statuses: statuses().filter(|&status| status != 0).collect(),
            knows_status: statuses().next().is_some(),
            cut,
            open_ended: processes(|process| {
                matches!(process.ending, None | Some(Ending::Running))
                    && !process.was_detached_from()
            }) > 0
                || (cut == 0 && !report.complete),
            trimmed: processes(|process| process.trimmed_ns.is_some()) > 0,
            attached: processes(|process| process.was_attached_to()) > 0,
            lost_records: report.lost_records,
            failed_commands: sum(failed.map(|failure| failure.count)),
            failed_builds: sum(report.failed_builds.iter().map(|build| build.count)),
            launches: sum(report.kernels.iter().map(|row| row.stats.count)),
            commands: sum(commands().map(|row| row.stats.count)),
            timed_commands: sum(commands().map(|row| row.stats.timed)),
            clock_mhz: mean(report.telemetry.iter().filter_map(|device| device.clock_mhz)),
        }
    }

    /// Whether the trace holds all that was to be recorded of a run, from its start to its end.
    fn has_totals(&self, same_work: bool) -> bool {
        !self.trimmed
            && (same_work || !self.attached)
            && self.lost_records == 0
            && !TIMERS.iter().any(|name| self.options.contains_key(*name))
    }

    fn filters(&self) -> [Option<&String>; FILTERS.len()] {
        FILTERS.map(|name| self.options.get(name))
    }
}

/// What the checks found.
#[derive(Debug, Default)]
pub struct Findings {
    /// Why the new runs fail the gate, whatever their times.
    pub failures: Vec<String>,
    /// Why the runs cannot be compared.
    pub refusals: Vec<String>,
    pub warnings: Vec<String>,
    pub notes: Vec<String>,
    /// Whether counts and totals can be compared, and not only the time per launch.
    pub compare_totals: bool,
}

pub fn check(old: &[&Condition], new: &[&Condition], same_work: bool) -> Findings {
    let all = || old.iter().chain(new);
    let mut findings = Findings {
        compare_totals: all().all(|run| run.has_totals(same_work)),
        ..Findings::default()
    };
    for (side, runs) in [("old", old), ("new", new)] {
        for run in runs {
            let who = if runs.len() == 1 { side } else { &run.trace };
            findings
                .warnings
                .extend(run.warnings.iter().map(|warning| format!("{who}: {warning}")));
            for note in &run.notes {
                let is_shared = all().all(|other| other.notes.contains(note));
                let note = if is_shared { note.clone() } else { format!("{who}: {note}") };
                if !findings.notes.contains(&note) {
                    findings.notes.push(note);
                }
            }
            let failure = if side == "new" { failure(run, old) } else { None };
            let refusal = if failure.is_none() { refusal(run) } else { None };
            findings.failures.extend(failure.map(|why| format!("{} {why}", run.trace)));
            findings.refusals.extend(refusal.map(|why| format!("{} {why}", run.trace)));
        }
    }
    let first = old[0];
    // A run that failed may not have got as far as its devices.
    if let Some(other) = all().find(|run| run.devices != first.devices && !run.devices.is_empty()) {
        let names = |run: &Condition| Vec::from_iter(run.devices.iter().cloned()).join(" and ");
        let (a, b) = (names(first), names(other));
        findings.refusals.push(format!("the runs used different devices: {a}, and {b}"));
    }
    if all().any(|run| run.filters() != first.filters()) {
        findings.refusals.push("the runs were recorded with different filters".into());
    } else if all().any(|run| run.options != first.options) {
        findings.warnings.push("the runs were recorded with different options".into());
    }
    findings.warnings.extend(different_clocks(old, new));
    if !findings.compare_totals {
        findings.warnings.push(
            "a trace holds only part of its run, so only the time per launch is compared, and no \
             count or total"
                .into(),
        );
    }
    findings
}

fn mean(values: impl Iterator<Item = f64>) -> Option<f64> {
    let (count, total) = values.fold((0.0, 0.0), |(count, total), it| (count + 1.0, total + it));
    (count > 0.0).then(|| total / count)
}

/// The warning that the kernels of the two sides ran at different clocks.
fn different_clocks(old: &[&Condition], new: &[&Condition]) -> Option<String> {
    let [old, new] = [old, new].map(|runs| mean(runs.iter().filter_map(|run| run.clock_mhz)));
    let (old, new) = (old?, new?);
    let change = old / new.max(1.0) - 1.0;
    (change.abs() >= LEAST_CLOCK_CHANGE).then(|| {
        format!(
            "kernels ran at {old:.0} MHz in the old run and at {new:.0} MHz in the new, which alone \
             can change their times by up to {:+.0}%",
            100.0 * change
        )
    })
}

/// What a new run did wrong, as the rest of a sentence that starts with its name.
fn failure(run: &Condition, old: &[&Condition]) -> Option<String> {
    let most = |field: fn(&Condition) -> u64| old.iter().map(|run| field(run)).max().unwrap_or(0);
    // Some programs always end with a status other than 0, such as a search that finds nothing.
    let is_unusual = |status: &&i32| {
        old.iter().any(|run| run.knows_status)
            && !old.iter().any(|run| run.bad_statuses.contains(status))
    };
    if run.killed > 0 {
        Some("crashed or was killed".into())
    } else if let Some(status) = run.bad_statuses.iter().find(is_unusual) {
        Some(format!("exited with status {status}"))
    } else if run.cut > most(|run| run.cut) {
        Some("did not reach its end".into())
    } else if run.failed_commands > most(|run| run.failed_commands) {
        Some(format!("had {}", counted(run.failed_commands, "failed command")))
    } else if run.failed_builds > most(|run| run.failed_builds) {
        Some(format!("had {}", counted(run.failed_builds, "failed build")))
    } else if run.launches == 0 && most(|run| run.launches) > 0 {
        Some("launched no kernel".into())
    } else {
        None
    }
}

/// Why a run cannot be judged, as the rest of a sentence that starts with its name.
fn refusal(run: &Condition) -> Option<&'static str> {
    if run.killed > 0 {
        Some("crashed or was killed")
    } else if run.open_ended {
        Some("is cut short")
    } else if run.trimmed {
        Some("was trimmed by --max-size; record with --summary-only instead")
    } else if run.lost_records > 0 {
        Some("lost records")
    } else if run.commands == 0 {
        Some("has no kernel or transfer")
    } else if run.timed_commands == 0 {
        Some("has no command with a usable time")
    } else {
        None
    }
}
