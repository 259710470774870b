//! What each kernel needs and achieves.

use super::{Sheet, about, label, or_dash};
use clprof_analysis::Report;
use clprof_analysis::counters::{Counters, EXACT, Limit};
use clprof_analysis::tables::Row;
use clprof_text::{bytes, count, percent, rate};
use std::collections::BTreeMap;

const INEXACT: &str = "~ no dispatch was counted exactly, so other work may be included.";

/// The kernels that have counters.
pub fn measured(report: &Report) -> impl Iterator<Item = (&Row, &Counters)> + Clone {
    let kernels =
        report.kernels.iter().filter_map(|row| Some((row, &row.kernel.as_ref()?.counters)));
    kernels.filter(|(_, counters)| !counters.counters.is_empty())
}

/// Each kernel's rates against the device's peaks.
pub fn throughput(report: &Report, most: usize) -> Sheet {
    let kernels = measured(report).filter(|kernel| kernel.1.rates().iter().any(Option::is_some));
    let inexact = |counters: &Counters| counters.rates().iter().flatten().any(|rate| !rate.exact);
    let headings = ["Throughput", "Bandwidth", "Of peak", "Instructions", "Of peak", "Limited by"];
    let mut sheet = Sheet::new(&headings).fill(kernels.clone(), most, |(row, counters)| {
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
    sheet.words = vec![5];
    let mut shown = kernels.take(most).map(|kernel| kernel.1);
    if shown.clone().any(|counters| counters.limited_by == Some(Limit::Latency)) {
        sheet
            .footnotes
            .push("latency: near neither peak, so it waits or has too little work.".into());
    }
    sheet.footnotes.extend(shown.any(inexact).then(|| INEXACT.into()));
    sheet
}

/// Each counter of each kernel.
pub fn counters(report: &Report, most: usize) -> Sheet {
    let mut sheet = Sheet::new(&["Counters", "Counter", "Mean per dispatch"]);
    sheet.words = vec![1];
    let (mut reasons, mut inexact) = (BTreeMap::<&str, u64>::new(), false);
    for (row, counters) in measured(report).take(most) {
        let mut name = label(report, row);
        for (counter, &mean) in &counters.counters {
            let figure = if mean < 100.0 && mean.fract() != 0.0 || mean < 0.0 {
                format!("{mean:.2}")
            } else {
                count(mean.round() as u64)
            };
            let figure = about(counters.inexact_counters.contains(counter), figure);
            sheet.rows.push(vec![std::mem::take(&mut name), counter.clone(), figure]);
        }
        inexact |= !counters.inexact_counters.is_empty();
        for (reason, dispatches) in &counters.counted_dispatches {
            *reasons.entry(reason).or_default() += dispatches;
        }
    }
    sheet.footnotes.extend(super::more(measured(report).skip(most).count()));
    let exact = count(reasons.remove(EXACT).unwrap_or(0));
    if !reasons.is_empty() {
        let reasons =
            reasons.iter().map(|(why, n)| format!("{} {}", count(*n), why.replace('_', " ")));
        let reasons = reasons.collect::<Vec<_>>().join(", ");
        sheet
            .footnotes
            .push(format!("Dispatches: {exact} exact, {reasons}. Means use the exact ones."));
    }
    sheet.footnotes.extend(inexact.then(|| INEXACT.into()));
    sheet
}

/// Each kernel's memory, registers and work-group limits.
pub fn resources(report: &Report, most: usize) -> Sheet {
    let mut rows: Vec<Vec<String>> = Vec::new();
    for row in report.kernels.iter().take(most) {
        for needs in row.kernel.iter().flat_map(|kernel| &kernel.resources) {
            let required =
                needs.required_work_group_size.map(|size| format!("={}", super::size(size)));
            let cells = vec![
                row.name.clone(),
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
    Sheet { rows, ..Sheet::new(&headings) }
}
