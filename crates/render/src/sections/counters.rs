//! What each kernel needs and achieves.

use crate::Detail;
use crate::blocks::{Block, Table, about, blocks, more, or_dash};
use crate::labels::{label, size};
use crate::plots::counters::{measured, peaks};
use clprof_analysis::Report;
use clprof_analysis::counters::{Counters, EXACT, Limit, Sample, Unit};
use clprof_analysis::tables::Row;
use clprof_text::{bytes, count, duration, percent, rate};
use std::collections::BTreeMap;

const INEXACT: &str = "~ no dispatch was counted exactly, so other work may be included.";
const USE_INSPECT: &str = "Inexact counts cannot tell the limit: 'clprof run --inspect' and 'clprof inspect' count exactly.";

pub fn section(report: &Report, detail: Detail) -> Vec<Block> {
    let tables = [throughput(report, detail.rows), counters(report, detail.rows)];
    [Block::Picture(peaks)].into_iter().chain(blocks(tables)).collect()
}

/// Each kernel's rates against the device's peaks.
fn throughput(report: &Report, most: usize) -> Table {
    let kernels = measured(report).filter(|kernel| kernel.1.rates().iter().any(Option::is_some));
    let inexact = |counters: &Counters| counters.rates().iter().flatten().any(|rate| !rate.exact);
    let headings = ["Throughput", "Bandwidth", "Of peak", "Instructions", "Of peak", "Limited by"];
    let mut table = Table::new(&headings).fill(kernels.clone(), most, |(row, counters)| {
        let mut cells = vec![label(report, row)];
        for (achieved, unit) in counters.rates().into_iter().zip(["B", ""]) {
            let inexact = achieved.is_some_and(|achieved| !achieved.exact);
            let share = achieved.and_then(|achieved| achieved.share_of_peak);
            cells.push(or_dash(achieved, |achieved| {
                about(inexact, rate(achieved.per_second, unit))
            }));
            cells.push(or_dash(share, |share| about(inexact, percent(share))));
        }
        cells.push(or_dash(counters.limited_by, |by| about(inexact(counters), by.name().into())));
        cells
    });
    table.words = vec![5];
    let mut shown = kernels.take(most).map(|kernel| kernel.1);
    if shown.clone().any(|counters| counters.limited_by == Some(Limit::Latency)) {
        table
            .footnotes
            .push("latency: near neither peak, so it waits or has too little work.".into());
    }
    table.footnotes.extend(shown.clone().any(inexact).then(|| INEXACT.into()));
    if shown.any(|counters| inexact(counters) && counters.limited_by.is_none()) {
        table.footnotes.push(USE_INSPECT.into());
    }
    table
}

/// Each counter of each kernel.
fn counters(report: &Report, most: usize) -> Table {
    let mut table = Table::new(&["Counters", "Counter", "Mean per dispatch"]);
    table.words = vec![1];
    let (mut reasons, mut inexact) = (BTreeMap::<&str, u64>::new(), false);
    for (row, counters) in measured(report).take(most) {
        let mut name = label(report, row);
        for (counter, &mean) in &counters.counters {
            let mut figure = quantity(mean, counters.counter_units.get(counter).copied());
            if counters.biased_counters.contains_key(counter) {
                figure += "†";
            }
            let figure = about(counters.inexact_counters.contains(counter), figure);
            table.rows.push(vec![std::mem::take(&mut name), counter.clone(), figure]);
        }
        table.footnotes.extend(
            counters.biased_counters.values().next().map(|sample| bias(report, row, sample)),
        );
        inexact |= !counters.inexact_counters.is_empty();
        for (reason, dispatches) in &counters.counted_dispatches {
            *reasons.entry(reason).or_default() += dispatches;
        }
    }
    table.footnotes.extend(more(measured(report).skip(most).count()));
    let exact = count(reasons.remove(EXACT).unwrap_or(0));
    if !reasons.is_empty() {
        let reasons =
            reasons.iter().map(|(why, n)| format!("{} {}", count(*n), why.replace('_', " ")));
        let reasons = reasons.collect::<Vec<_>>().join(", ");
        table
            .footnotes
            .push(format!("Dispatches: {exact} exact, {reasons}. Means use the exact ones."));
    }
    table.footnotes.extend(inexact.then(|| INEXACT.into()));
    table
}

fn quantity(value: f64, unit: Option<Unit>) -> String {
    let whole = value.round() as u64;
    match unit {
        Some(Unit::Percent) => percent(value / 100.0),
        _ if value < 100.0 && value.fract() != 0.0 && unit.is_none() || value < 0.0 => {
            format!("{value:.2}")
        }
        Some(Unit::Nanoseconds) => duration(whole),
        Some(Unit::Bytes) => bytes(whole),
        Some(Unit::Cycles) => format!("{} cycles", count(whole)),
        None => count(whole),
    }
}

fn bias(report: &Report, row: &Row, sample: &Sample) -> String {
    format!(
        "† not typical of {}: the mean of {} of its {} launches, which took {} each, not {}.",
        label(report, row),
        count(sample.dispatches),
        count(row.stats.count),
        duration(sample.mean_ns),
        or_dash(row.stats.mean_ns, duration)
    )
}

/// Each kernel's memory, registers and work-group limits. The summary shows them only if the user
/// asked for registers, or some were spilled.
pub fn resources(report: &Report, detail: Detail) -> Vec<Block> {
    let kernels = report.kernels.iter().filter_map(|row| row.kernel.as_ref());
    let mut all = kernels.flat_map(|kernel| &kernel.resources);
    if !detail.is_full()
        && !all.any(|needs| needs.registers.is_some() || needs.spill_bytes > Some(0))
    {
        return Vec::new();
    }
    let mut rows: Vec<Vec<String>> = Vec::new();
    for row in report.sort.finest(&report.kernels).into_iter().take(detail.rows) {
        for needs in row.kernel.iter().flat_map(|kernel| &kernel.resources) {
            let required = needs.required_work_group_size.map(|group| format!("={}", size(group)));
            let cells = vec![
                row.label().to_owned(),
                or_dash(needs.local_memory_bytes, bytes),
                or_dash(needs.private_memory_bytes, bytes),
                or_dash(needs.registers, count),
                or_dash(needs.spill_bytes, bytes),
                required.unwrap_or_else(|| or_dash(needs.max_work_group_size, count)),
                or_dash(needs.preferred_multiple, count),
            ];
            if !rows.contains(&cells) {
                rows.push(cells);
            }
        }
    }
    let headings =
        ["Resources", "Local", "Private", "Registers", "Spills", "Max group", "Multiple"];
    blocks([Table { rows, ..Table::new(&headings) }])
}
