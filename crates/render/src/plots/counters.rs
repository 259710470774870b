//! Each kernel's bandwidth and instruction rate, against the device's peaks.

use super::svg::Svg;
use super::{KeyEntry, WIDTH, figure};
use crate::Detail;
use crate::blocks::about;
use crate::labels::label;
use clprof_analysis::Report;
use clprof_analysis::counters::{Counters, LIMITING_SHARE, Rate};
use clprof_analysis::tables::Row;
use clprof_terminal::shorten;
use clprof_text::percent;
use maud::Markup;

const NAMES: f64 = 230.0;
const FULL: f64 = WIDTH - NAMES - 70.0;
const ROW: f64 = 38.0;
const BAR: f64 = 13.0;
const AXIS: f64 = 24.0;

/// The kernels that have counters.
pub fn measured(report: &Report) -> impl Iterator<Item = (&Row, &Counters)> + Clone {
    let kernels = report
        .sort
        .finest(&report.kernels)
        .into_iter()
        .filter_map(|row| Some((row, &row.kernel.as_ref()?.counters)));
    kernels.filter(|(_, counters)| !counters.counters.is_empty())
}

pub fn peaks(report: &Report, detail: Detail) -> Markup {
    let has_peak = |rate: &Option<Rate>| rate.is_some_and(|rate| rate.share_of_peak.is_some());
    let kernels = measured(report).filter(|kernel| kernel.1.rates().iter().any(has_peak));
    let kernels: Vec<_> = kernels.take(detail.rows).collect();
    if kernels.is_empty() {
        return Markup::default();
    }
    let bottom = ROW * kernels.len() as f64;
    let mut svg = Svg::new(WIDTH, bottom + AXIS);
    let at = |share: f64| NAMES + FULL * share.clamp(0.0, 1.0);
    for share in [0.0, 0.2, 0.4, 0.6, 0.8, 1.0] {
        svg.line("grid", [at(share), 0.0], [at(share), bottom]);
        svg.label("middle", [at(share), bottom + AXIS / 2.0], &format!("{:.0}%", share * 100.0));
    }
    svg.line("limit", [at(LIMITING_SHARE), 0.0], [at(LIMITING_SHARE), bottom]);
    for (index, (row, counters)) in kernels.into_iter().enumerate() {
        let middle = ROW * (index as f64 + 0.5);
        svg.label("end strong", [NAMES - 10.0, middle], &shorten(&label(report, row), 30));
        let bars = [("transfer", middle - BAR - 0.5), ("kernel", middle + 0.5)];
        for (rate, (class, top)) in counters.rates().into_iter().zip(bars) {
            let Some((rate, share)) = rate.and_then(|rate| Some((rate, rate.share_of_peak?)))
            else {
                continue;
            };
            let class = if rate.exact { class.to_owned() } else { format!("{class} faint") };
            svg.rectangle(&class, NAMES..at(share).max(NAMES + 1.0), top..top + BAR, "");
            svg.label("", [at(share) + 6.0, top + BAR / 2.0], &about(!rate.exact, percent(share)));
        }
    }
    let key = [
        KeyEntry::new("transfer", "memory bandwidth"),
        KeyEntry::new("kernel", "instruction rate"),
    ];
    let title = "Share of the device's peak; past the dashed line, that is what limits the kernel";
    figure(title, &key, svg)
}
