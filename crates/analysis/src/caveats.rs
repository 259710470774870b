//! The warnings and notes that a reader must see before trusting the report's figures.

use super::processes::Process;
use super::{Report, sum};
use crate::input::tail_warning;
use clprof_format::read::{State, Tail};
use clprof_format::schema::Ending;
use clprof_text::{counted, duration};
use serde::Serialize;
use std::path::PathBuf;

/// How many files or processes one warning names, and how many notices are shown.
const MOST_NAMED: usize = 3;
const MOST_NOTICES: usize = 20;

/// The options that leave something out.
const FILTERS: [&str; 6] =
    ["domains", "calls", "exclude-calls", "kernels", "exclude-kernels", "dispatches"];

#[derive(Debug, Default, Serialize)]
pub struct Caveats {
    /// Faults in the recording or in the files.
    pub warnings: Vec<String>,
    /// What the user's options left out, and hints.
    pub notes: Vec<String>,
}

pub fn of(report: &Report, paths: &[PathBuf], tails: &[Tail]) -> Caveats {
    let processes = &report.processes;
    let mut warnings = of_recording(processes, paths, tails);
    warnings.extend(invalid(report));
    warnings.extend(report.telemetry.iter().filter_map(|device| device.warning()));
    let mut notes = shared(processes, recording);
    notes.extend([paused(processes), trimmed(processes), cut_ranges(report)].into_iter().flatten());
    Caveats { warnings, notes }
}

/// What went wrong in making or storing the traces.
pub fn of_recording(processes: &[Process], paths: &[PathBuf], tails: &[Tail]) -> Vec<String> {
    let files = paths.iter().zip(tails).filter_map(|(path, tail)| tail_warning(path, *tail));
    let mut warnings = first(files.collect(), MOST_NAMED, "such file");
    warnings.extend(shared(processes, |process| ending(process).into_iter().collect()));
    warnings.extend([missing(processes), lost(processes)].into_iter().flatten());
    let notices = shared(processes, |process| process.notices.clone());
    warnings.extend(first(notices, MOST_NOTICES, "notice"));
    warnings
}

fn first(mut lines: Vec<String>, most: usize, noun: &str) -> Vec<String> {
    if lines.len() > most + 1 {
        let rest = lines.split_off(most).len() as u64;
        lines.push(format!("and {}", counted(rest, &format!("more {noun}"))));
    }
    lines
}

/// Gives each distinct line once. A line that does not hold for every process names those for
/// which it does.
fn shared(processes: &[Process], lines: impl Fn(&Process) -> Vec<String>) -> Vec<String> {
    let mut subjects: Vec<(String, Vec<&str>)> = Vec::new();
    let mut places = rustc_hash::FxHashMap::default();
    for process in processes {
        for line in lines(process) {
            let place = *places.entry(line.clone()).or_insert(subjects.len());
            if place == subjects.len() {
                subjects.push((line, Vec::new()));
            }
            subjects[place].1.push(&process.label);
            subjects[place].1.dedup();
        }
    }
    let say = |(line, who): (String, Vec<&str>)| match who.len() {
        all if all == processes.len() => line,
        ..=MOST_NAMED => format!("{}: {line}", who.join(", ")),
        many => format!("{} and {} more: {line}", who[..MOST_NAMED].join(", "), many - MOST_NAMED),
    };
    subjects.into_iter().map(say).collect()
}

fn ending(process: &Process) -> Option<String> {
    let how = match (process.ending, process.signal) {
        _ if process.complete => return None,
        _ if process.running => {
            return Some("the program is still running; totals cover what has ended so far".into());
        }
        (None, _) if process.was_watched => {
            let why = "'clprof top' saved it while the program ran on";
            return Some(format!("the trace has no end, as {why}; totals cover what had ended"));
        }
        (None, _) => "the trace has no end, so the process was killed or is still running".into(),
        (_, Some(signal)) => format!("the process was killed by {}", signal_name(signal)),
        (Some(Ending::Running), _) => "the process was still running when recording stopped".into(),
        (Some(Ending::Exit), _) => "the process exited before all was recorded".into(),
        (Some(_), _) => {
            "the process left without its exit handlers, by _exit, exec or a signal".into()
        }
    };
    Some(format!("the run was cut: {how}"))
}

/// The name of a signal. A trace holds Linux's signal numbers even if it is read on another system,
/// so this does not ask the system.
pub(crate) fn signal_name(signal: i32) -> String {
    const NAMES: [&str; 25] = [
        "HUP", "INT", "QUIT", "ILL", "TRAP", "ABRT", "BUS", "FPE", "KILL", "USR1", "SEGV", "USR2",
        "PIPE", "ALRM", "TERM", "STKFLT", "CHLD", "CONT", "STOP", "TSTP", "TTIN", "TTOU", "URG",
        "XCPU", "XFSZ",
    ];
    let name = (1..).zip(NAMES).find(|(number, _)| *number == signal);
    name.map_or_else(|| format!("signal {signal}"), |(_, name)| format!("SIG{name}"))
}

/// The warning about commands that are missing. A trace without an end does not name its pending
/// commands, but their number follows from the enqueue calls.
fn missing(processes: &[Process]) -> Option<String> {
    let is_cut = |p: &&Process| p.ending.is_none() && !p.running && !p.was_watched;
    let open = processes.iter().filter(is_cut).filter(|p| p.trimmed_ns.is_none());
    let missing = sum(open.map(|process| process.missing_commands.max(0).unsigned_abs()));
    let commands = counted(missing, "enqueued command");
    (missing > 0)
        .then(|| format!("the trace stops before the end of {commands}, which no total includes"))
}

fn lost(processes: &[Process]) -> Option<String> {
    let lost = sum(processes.iter().map(|process| process.lost_records));
    let records = counted(lost, "record");
    (lost > 0).then(|| {
        format!(
            "{records} lost: counts and totals may be too low, and objects and leaks may be wrong. \
             Unless a message gave another cause, the writer fell behind; record less, such as with \
             --exclude-calls"
        )
    })
}

fn invalid(report: &Report) -> Option<String> {
    let invalid = report.failures.iter().filter(|failure| failure.state == State::Invalid);
    let commands = sum(invalid.map(|failure| failure.count));
    (commands > 0).then(|| {
        let commands = counted(commands, "command");
        format!("the driver gave impossible times for {commands}, which no total includes")
    })
}

fn recording(process: &Process) -> Vec<String> {
    let given = FILTERS.iter().filter_map(|name| Some((name, process.options.get(*name)?)));
    let filters: Vec<_> = given.map(|(name, value)| format!("--{name} {value}")).collect();
    let mut notes = Vec::new();
    if !filters.is_empty() {
        notes.push(format!("only part was recorded: {}", filters.join(" ")));
    }
    if process.summarised {
        notes.push("the trace holds only statistics (--summary-only), and no timeline".into());
    }
    if process.counter_setups.iter().any(|setup| setup.serialised) {
        notes
            .push("dispatches were serialised to take counters, so kernels did not overlap".into());
    }
    notes
}

fn paused(processes: &[Process]) -> Option<String> {
    let process = processes.iter().filter(|p| p.paused_ns > 0).max_by_key(|p| p.paused_ns)?;
    let (off, all) = (duration(process.paused_ns), duration(process.duration_ns));
    let up_to = if processes.len() > 1 { "up to " } else { "" };
    Some(format!("recording was paused for {up_to}{off} of {all}; totals cover the rest"))
}

fn cut_ranges(report: &Report) -> Option<String> {
    let applies =
        !report.ranges.is_empty() && report.processes.iter().any(Process::was_attached_to);
    applies.then(|| "ranges that were open at the attach or the detach count only in part".into())
}

fn trimmed(processes: &[Process]) -> Option<String> {
    let first = duration(processes.iter().filter_map(|process| process.trimmed_ns).max()?);
    Some(format!(
        "the trace was trimmed: --max-size removed the first {first}; totals cover the rest"
    ))
}
