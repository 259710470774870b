//! The sentences that lead the report: a build that failed, where most of the time went, and what to
//! do first.

use crate::caveats::signal_name;
use crate::tables::Row;
use crate::timeline::{Cause, DeviceTime};
use crate::{Analysis, Context, Report, grow, running, sum};
use clprof_format::read::Event;
use clprof_terminal::{shorten, shorten_apart};
use clprof_text::{counted, duration};
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::io;

const MOST_SENTENCES: usize = 3;
const LONGEST_LABEL: usize = 72;
const LONGEST_ERROR: usize = 200;

/// A second cause of idle time, or of device time, is named if it has this share.
const NOTABLE_SHARE: f64 = 0.2;

#[derive(Default)]
pub struct HeadlineAnalysis;

impl Analysis for HeadlineAnalysis {
    type Output = Vec<String>;

    fn add(&mut self, _: &Event, _: &Context) {}

    fn snapshot(&self, context: &Context, report: &Report) -> io::Result<Vec<String>> {
        let advised = || Some(format!("First, {} (advice 1).", report.advice.first()?.action));
        let first = crash(report).or_else(advised);
        let mut sentences: Vec<_> = failed_build(report)
            .into_iter()
            .chain(running::headline(report))
            .chain(split(report, context))
            .chain(work(report))
            .collect();
        sentences.truncate(MOST_SENTENCES - usize::from(first.is_some()));
        sentences.extend(first);
        Ok(sentences)
    }
}

/// A crash matters more than any advice about time. Other signals are how users stop a program.
fn crash(report: &Report) -> Option<String> {
    const CRASHES: [&str; 5] = ["SIGILL", "SIGABRT", "SIGBUS", "SIGFPE", "SIGSEGV"];
    report.processes.iter().find_map(|process| {
        let signal =
            Some(signal_name(process.signal?)).filter(|name| CRASHES.contains(&&**name))?;
        let who = if report.processes.len() > 1 { &process.label } else { "the program" };
        Some(format!("First, find out why {who} crashed with {signal}."))
    })
}

fn failed_build(report: &Report) -> Option<String> {
    let build = report.failed_builds.first()?;
    let program =
        build.program.as_ref().map(|program| format!(" of {program}")).unwrap_or_default();
    let what = match sum(report.failed_builds.iter().map(|build| build.count)) {
        1 => format!("The build{program} failed"),
        all => format!("{} failed, first that{program}", counted(all, "build")),
    };
    let why = shorten(build.first_error.as_ref().unwrap_or(&build.error), LONGEST_ERROR);
    Some(format!("{what}: {}.", why.trim_end_matches('.')))
}

/// What the busiest device did for the largest part of the run.
fn split(report: &Report, context: &Context) -> Option<String> {
    let run = if context.query.selection.cuts_time() { "the chosen time" } else { "the run" };
    let devices = &report.timeline.devices;
    let device = devices.iter().min_by_key(|device| Reverse(busy_ns(device)))?;
    let share = |ns: u64| ns as f64 / device.wall_ns.max(1) as f64;
    let subject = match (devices.len(), report.processes.len()) {
        (1, 1) => "The device".to_owned(),
        (1, _) => format!("The device of {}", report.processes[device.process].label),
        (_, 1) => format!("The busiest device, {},", device.device),
        _ => format!("The busiest device, of {},", report.processes[device.process].label),
    };
    let held_up = report.timeline.compilation.held_up.iter();
    let held_up =
        held_up.filter(|held| (held.process, held.device) == (device.process, device.device));
    // The device may have been idle for most of a launch that waited for the compiler.
    let held_up_ns = sum(held_up.map(|held| held.total_ns));
    let busy_ns = busy_ns(device).saturating_sub(held_up_ns);
    let unknown_ns = sum([device.untimed_ns, device.unrecorded_ns, held_up_ns]);
    let idle = idle_causes(device);
    let most_idle_ns = idle.first().map_or(0, |idle| idle.total_ns);
    // Time that is not known to be busy or idle supports no statement about either.
    if unknown_ns > busy_ns.max(most_idle_ns) {
        return None;
    }
    if busy_ns >= most_idle_ns {
        let at_least = if unknown_ns > 0 { "at least " } else { "" };
        let mut sentence =
            format!("{subject} was busy for {at_least}{} of {run}", whole_percent(share(busy_ns)));
        if let Some(idle) = idle.first().filter(|idle| share(idle.total_ns) >= NOTABLE_SHARE) {
            sentence += &format!(
                ", and idle for {} while {}",
                whole_percent(share(idle.total_ns)),
                idle.reason
            );
        }
        return Some(sentence + ".");
    }
    let mut sentence = format!(
        "{subject} was idle for {} of {run} while {}",
        whole_percent(share(most_idle_ns)),
        idle[0].reason
    );
    if let Some(idle) = idle.get(1).filter(|idle| share(idle.total_ns) >= NOTABLE_SHARE) {
        sentence +=
            &format!(", and for {} while {}", whole_percent(share(idle.total_ns)), idle.reason);
    }
    Some(sentence + ".")
}

fn busy_ns(device: &DeviceTime) -> u64 {
    device.kernels_ns + device.transfers_ns
}

/// Idle time, with the words that follow "while".
struct IdleCause {
    reason: &'static str,
    total_ns: u64,
}

/// Largest first. Compiling is one cause here, wherever the driver did it.
fn idle_causes(device: &DeviceTime) -> Vec<IdleCause> {
    let mut causes: Vec<IdleCause> = Vec::new();
    for idle in &device.idle {
        let reason = match idle.cause {
            Cause::Building | Cause::Compiling => "programs were being compiled",
            Cause::InCall => "the host was in OpenCL calls",
            Cause::Elsewhere => "the host was outside OpenCL",
            Cause::HostUnknown => "the host was in no recorded call",
            Cause::OtherQueue => "it waited for another queue",
            Cause::UserEvent => "it waited for user events",
            Cause::Latency => "queued commands waited to start",
        };
        match causes.iter_mut().find(|known| known.reason == reason) {
            Some(known) => known.total_ns += idle.total_ns,
            None => causes.push(IdleCause { reason, total_ns: idle.total_ns }),
        }
    }
    causes.sort_by_key(|cause| Reverse(cause.total_ns));
    causes
}

/// What most of the time of all commands went to.
fn work(report: &Report) -> Option<String> {
    let total = |rows: &[Row]| sum(rows.iter().map(|row| row.stats.total_ns));
    let compilation = &report.timeline.compilation;
    let held_up_ns = sum(compilation.held_up.iter().map(|held| held.total_ns));
    let (kernels_ns, transfers_ns) =
        (total(&report.kernels).saturating_sub(held_up_ns), total(&report.transfers));
    let all_ns = kernels_ns.saturating_add(transfers_ns);
    if all_ns == 0 {
        let enqueued = report.calls.iter().any(|row| row.name.starts_with("clEnqueue"));
        let nothing = report.kernels.is_empty()
            && !enqueued
            && report.processes.iter().all(|process| process.is_whole());
        return nothing.then(|| "No kernel ran.".to_owned());
    }
    let estimated = report.kernels.iter().chain(&report.transfers).any(|row| row.stats.estimated);
    let about = if estimated { "about " } else { "" };
    let (what, ns) = if transfers_ns > kernels_ns {
        ("transfers".to_owned(), transfers_ns)
    } else {
        // Variants are split by device and by `--by`, and the sentence is about all parts of one.
        let mut totals = BTreeMap::<&str, u64>::new();
        let mut labels = BTreeMap::new();
        for row in report.kernels.iter().flat_map(Row::parts) {
            grow(totals.entry(row.label()).or_default(), row.stats.total_ns);
            labels.insert(
                (row.name.as_str(), row.kernel.as_ref().and_then(|kernel| kernel.variant)),
                row.label(),
            );
        }
        for held in &compilation.held_up {
            if let Some(ns) = labels
                .get(&(held.kernel.as_str(), held.variant))
                .and_then(|label| totals.get_mut(label))
            {
                *ns = ns.saturating_sub(held.total_ns);
            }
        }
        let labels = shorten_apart(&totals.keys().copied().collect::<Vec<_>>(), LONGEST_LABEL);
        let (label, ns) =
            labels.into_iter().zip(totals.into_values()).min_by_key(|(_, ns)| Reverse(*ns))?;
        let noun = if ns.saturating_mul(2) > all_ns { "" } else { "the heaviest kernel, " };
        let comma = if noun.is_empty() { "" } else { "," };
        (format!("{noun}{label}{comma}"), ns)
    };
    let share = whole_percent(ns as f64 / all_ns as f64);
    let without = if held_up_ns > 0 { " that no compilation held up" } else { "" };
    let of_transfers = transfers_ns as f64 / all_ns as f64;
    let also = match transfers_ns <= kernels_ns && of_transfers >= NOTABLE_SHARE {
        true => format!(", and transfers {}", whole_percent(of_transfers)),
        false => String::new(),
    };
    Some(format!(
        "Of {about}{} of device time{without}, {what} took {share}{also}.",
        duration(all_ns)
    ))
}

/// A share as a whole percentage. It reads 0% or 100% only if it is exactly that.
pub(crate) fn whole_percent(share: f64) -> String {
    match (share * 100.0).round() {
        0.0 if share > 0.0 => "under 1%".to_owned(),
        100.0 if share < 1.0 => "over 99%".to_owned(),
        percent => format!("{percent}%"),
    }
}
