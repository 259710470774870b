//! `--inspect`: after the run, replays its heaviest kernels and adds their hottest lines to the report
//! and the trace.

mod captures;
mod fact;

pub use captures::Captures;

use super::idle::FinishedTrace;
use anyhow::{Context, Result, ensure};
use captures::{Held, Saved};
use clprof_analysis::Report;
use clprof_analysis::inspections::{Inspected, for_variant, is_of};
use clprof_analysis::tables::{Row, Sort};
use clprof_capture::Manifest;
use clprof_format::schema::Inspection;
use clprof_options::Options;
use clprof_replay::inspect::Plan;
use clprof_replay::{Checking, Setup};
use clprof_terminal as terminal;
use clprof_text::{counted, printable};
use std::path::Path;

const NOT_CAPTURED: &str = "no launch of it was captured. If clprof gave no reason above, the program \
    ended first, or launched it only in a command buffer";

/// One of the heaviest variants.
struct Chosen<'a> {
    row: &'a Row,
    capture: Result<(&'a Manifest, Held)>,
}

/// Inspects the heaviest variants. One that cannot be inspected gets a note, and is no error.
pub(super) fn add(
    report: &mut Report,
    captures: Captures,
    trace: &Path,
    finished: Option<&mut FinishedTrace>,
    options: &Options,
) {
    let saved = captures.list();
    let chosen = heaviest(report, options.inspect.unwrap_or(0)).into_iter().map(|row| {
        let found = longest_capture(row, &saved).context(NOT_CAPTURED);
        Chosen { row, capture: found.and_then(|it| Ok((&it.manifest, captures.hold(it)?))) }
    });
    let chosen: Vec<_> = chosen.collect();
    drop(captures);
    if chosen.is_empty() {
        return terminal::warn("--inspect has nothing to inspect, because no kernel was recorded");
    }
    if !options.quiet {
        terminal::say(format_args!("inspecting {}", counted(chosen.len() as u64, "kernel")));
    }
    let inspected = chosen.into_iter().map(|Chosen { row, capture }| {
        let kept = capture.as_ref().ok().filter(|(_, held)| held.is_kept);
        let kept = kept.map(|(_, held)| held.path.display().to_string());
        let inspection =
            capture.and_then(|(manifest, held)| inspect(row, manifest, &held, options));
        let inspection = inspection.unwrap_or_else(|error| {
            let why = format!("{error:#}");
            let why = why.lines().next().unwrap_or_default().trim_end_matches('.');
            if options.quiet {
                terminal::warn(printable(&format!("{} was not inspected: {why}", row.label())));
            }
            Inspection { notes: vec![format!("It was not inspected: {why}.")], ..for_variant(row) }
        });
        Inspected {
            label: row.label().to_owned(),
            inspection: Inspection { capture: kept, ..inspection },
        }
    });
    report.inspections = inspected.collect();
    let packets = fact::packets(report, trace, options);
    if !finished.zip(packets).is_some_and(|(trace, packets)| trace.append(packets, options)) {
        terminal::warn(
            "the hottest lines are not in the trace, which is full or cannot be written",
        );
    }
}

/// The variants with the most time. One that ran on several devices counts once.
fn heaviest(report: &Report, most: usize) -> Vec<&Row> {
    let mut rows: Vec<&Row> = Vec::new();
    for row in Sort::Total.finest(&report.kernels) {
        let variant = for_variant(row);
        if rows.len() < most && !rows.iter().any(|known| is_of(&variant, known)) {
            rows.push(row);
        }
    }
    rows
}

/// A variant has several captures if several processes ran it, or under `--dispatches`.
fn longest_capture<'a>(row: &Row, saved: &'a [Saved]) -> Option<&'a Saved> {
    let Inspection { kernel_name, content, options, .. } = for_variant(row);
    let is_of_variant = |Saved { manifest, .. }: &&Saved| {
        let variant = manifest.variant.as_ref();
        manifest.kernel == kernel_name
            && content.is_none_or(|content| {
                variant.is_some_and(|it| it.content == content && it.options == options)
            })
    };
    saved.iter().filter(is_of_variant).max_by_key(|saved| saved.manifest.duration_ns)
}

fn inspect(row: &Row, manifest: &Manifest, held: &Held, options: &Options) -> Result<Inspection> {
    let setup = Setup {
        capture: held.path.clone(),
        device: None,
        checking: Checking::default(),
        timeout: None,
    };
    let plan = Plan { cupti: options.cupti.clone(), ..Plan::default() };
    let inspection = clprof_replay::inspect::run(&setup, &plan)?;
    let device = &manifest.origin.device;
    ensure!(
        inspection.device.trim() == device,
        "only the program's own environment has {device}; set its variables for 'clprof run' too"
    );
    Ok(fact::of(row, &inspection, options))
}
