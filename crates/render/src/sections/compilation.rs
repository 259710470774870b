//! The time that the driver took to compile each program, and the launches that this held up.

use crate::Detail;
use crate::blocks::{Block, List, Table, blocks, or_dash};
use clprof_analysis::Report;
use clprof_analysis::timeline::{CompiledProgram, HeldUpLaunches};
use clprof_terminal::shorten;
use clprof_text::{count, counted, duration};

/// A summary lists compilation only if it took this long, and this share of the run.
const LEAST_NS: u64 = 100_000_000;
const LEAST_SHARE: f64 = 0.1;

/// How many of a program's kernels its row names.
const MOST_KERNELS: usize = 3;

/// The most characters of a kernel's label in the line of a brief summary.
const LONGEST_KERNEL: usize = 32;

pub fn section(report: &Report, detail: Detail) -> Vec<Block> {
    let compilation = &report.timeline.compilation;
    let run_ns = report.timeline.paces.iter().map(|pace| pace.wall_ns).max().unwrap_or(0);
    let matters = compilation.total_ns >= LEAST_NS
        && compilation.total_ns as f64 >= LEAST_SHARE * run_ns as f64;
    if !(matters || detail.is_full() || !compilation.held_up.is_empty()) {
        return Vec::new();
    }
    if detail.brief {
        return blocks(in_one_line(report));
    }
    let headings = ["Compilation", "Builds", "Building", "For binaries", "At launch", "In all"];
    let rows = detail.minor().rows;
    let mut table =
        Table::new(&headings).fill(&compilation.programs, rows, |program| cells(report, program));
    table.footnotes.extend(compilation.held_up.iter().take(rows).map(held_up));
    if let Some(others) = compilation.held_up.get(rows..).filter(|others| !others.is_empty()) {
        let launches = counted(others.iter().map(|held| held.count).sum(), "more launch");
        table.footnotes.push(format!("Held up by a compilation: {launches}."));
    }
    blocks([table])
}

/// The table of kernels marks the launches that were held up, so a brief summary need not list them.
fn in_one_line(report: &Report) -> Option<List> {
    let compilation = &report.timeline.compilation;
    let mut title = format!("Compilation: {}", duration(compilation.total_ns));
    let longest = compilation.programs.first()?;
    if let Some(program) = &longest.program {
        title += &match compilation.programs.len() {
            1 => format!(" for {program}"),
            all => format!(
                " for {} programs, of which {} for {program}",
                count(all as u64),
                duration(longest.total_ns)
            ),
        };
        let others = if longest.kernels.len() > 1 { ", …" } else { "" };
        title.extend(
            longest
                .kernels
                .first()
                .map(|kernel| format!(": {}{others}", shorten(kernel, LONGEST_KERNEL))),
        );
    }
    Some(List { title, ..List::default() })
}

fn cells(report: &Report, program: &CompiledProgram) -> Vec<String> {
    let mut name = program.program.clone().unwrap_or_else(|| "(not told apart)".into());
    if report.processes.len() > 1 {
        name += &format!(" of {}", report.processes[program.process].label);
    }
    let (named, others) = program.kernels.split_at(program.kernels.len().min(MOST_KERNELS));
    if !named.is_empty() {
        name += &format!(": {}{}", named.join(", "), if others.is_empty() { "" } else { ", …" });
    }
    let time = |ns: u64| or_dash((ns > 0).then_some(ns), duration);
    let times = [program.build_ns, program.binaries_ns, program.first_launch_ns, program.total_ns]
        .map(time);
    [name, count(program.builds)].into_iter().chain(times).collect()
}

fn held_up(held: &HeldUpLaunches) -> String {
    format!(
        "Held up by a compilation: {} of {}, whose {} include the wait for the compiler.",
        counted(held.count, "launch"),
        held.label,
        duration(held.total_ns)
    )
}
