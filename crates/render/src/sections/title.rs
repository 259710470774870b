//! The report's first lines: what ran, for how long, and on what.

use clprof_analysis::Report;
use clprof_terminal::shorten;
use clprof_text::{count, counted, duration};
use std::collections::BTreeSet;

const LONGEST_COMMAND: usize = 54;

/// What ran, and for how long. Whatever a process did before its first call is not in the trace.
pub fn title(report: &Report) -> String {
    let processes = &report.processes;
    let longest = duration(processes.iter().map(|process| process.duration_ns).max().unwrap_or(0));
    let running = processes.iter().filter(|process| process.running).count() as u64;
    if let [process] = processes.as_slice() {
        let command = match process.command_line.as_slice() {
            [] => process.name.clone(),
            [_, arguments @ ..] => command(&process.name, arguments),
        };
        if let Some(before) = process.attached_after_ns.map(duration) {
            let was = if process.running { "has been" } else { "was" };
            return format!("{command} {was} recorded for {longest}, after {before} on standby");
        }
        let ran = if process.running { "has been running" } else { "ran" };
        return format!("{command} {ran} for {longest} from its first OpenCL call");
    }
    let names = distinct(processes.iter().map(|process| process.name.as_str()));
    let hosts = processes.iter().map(|process| &process.host).collect::<BTreeSet<_>>().len() as u64;
    let hosts = if hosts > 1 { format!(" on {}", counted(hosts, "host")) } else { String::new() };
    let (ran, still) = match running {
        0 => ("ran", String::new()),
        _ => ("have run", format!(" ({} still running)", count(running))),
    };
    if processes.iter().any(|process| process.was_attached_to()) {
        let all = count(processes.len() as u64);
        return format!(
            "{all} processes of {names}{still} were recorded{hosts} for up to {longest}"
        );
    }
    format!(
        "{} processes of {names}{still} {ran}{hosts} for up to {longest} from their first OpenCL calls",
        count(processes.len() as u64)
    )
}

/// A command that is too long first loses the folders of its paths.
fn command(name: &str, arguments: &[String]) -> String {
    let with = |show: fn(&str) -> &str| {
        [name]
            .into_iter()
            .chain(arguments.iter().map(|word| show(word)))
            .collect::<Vec<_>>()
            .join(" ")
    };
    let whole = with(|word| word);
    if whole.chars().count() <= LONGEST_COMMAND {
        return whole;
    }
    let file_names =
        with(|word| word.rsplit('/').next().filter(|_| !word.starts_with('-')).unwrap_or(word));
    shorten(&file_names, LONGEST_COMMAND)
}

/// The devices' names, if any was used.
pub fn devices(report: &Report) -> Option<String> {
    let devices = report.processes.iter().flat_map(|process| &process.devices);
    Some(distinct(devices.map(|device| device.name.as_str()))).filter(|names| !names.is_empty())
}

fn distinct<'a>(names: impl Iterator<Item = &'a str>) -> String {
    const MOST: usize = 4;
    let names: Vec<_> = names.collect::<BTreeSet<_>>().into_iter().collect();
    match names.len() {
        ..=MOST => names.join(", "),
        all => format!("{} and {} more", names[..MOST].join(", "), all - MOST),
    }
}
