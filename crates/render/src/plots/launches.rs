//! Each heavy kernel's duration against the number of its launch, which shows warm-up and drift.

use super::svg::{Axis, Svg, Unit};
use super::{WIDTH, figure};
use crate::Detail;
use clprof_analysis::Report;
use clprof_analysis::activity::Series;
use clprof_terminal::shorten;
use clprof_text::{count, duration};
use maud::{Markup, html};

const PLOT_WIDTH: f64 = WIDTH / 3.0 - 16.0;
const HEIGHT: f64 = 150.0;

/// Durations that differ by more than this factor get a logarithmic axis.
const WIDE_SPREAD: u64 = 20;

pub fn by_number(report: &Report, _: Detail) -> Markup {
    let all = &report.activity.series;
    html! {
        @if !all.is_empty() {
            h3 { "Duration against launch number" }
            div.thirds { @for series in all { (plot(series)) } }
            @if all.iter().any(|series| series.shift > 0) {
                p.footnote { "Where launches share a dot, it is their mean, and its line runs from the shortest to the longest." }
            }
        }
    }
}

fn plot(series: &Series) -> Markup {
    let timed = (0_u64..).zip(&series.bins).filter(|(_, bin)| bin.count > 0);
    let extremes = timed.clone().flat_map(|(_, bin)| [bin.min_ns, bin.max_ns]);
    let (shortest, longest) =
        (extremes.clone().min().unwrap_or(0), extremes.clone().max().unwrap_or(0));
    let mut svg = Svg::new(PLOT_WIDTH, HEIGHT);
    svg.left = 56.0;
    let x = svg.x_axis(Axis::linear(Unit::Count, series.launches));
    let y = svg.y_axis(match longest / WIDE_SPREAD > shortest {
        true => Axis::logarithmic(Unit::Nanoseconds, extremes),
        false => Axis::linear(Unit::Nanoseconds, longest.saturating_add(longest / 8)),
    });
    let radius = if series.bins.len() > 32 { 1.8 } else { 3.0 };
    for (index, bin) in timed {
        let (first, last) =
            ((index << series.shift) + 1, ((index + 1) << series.shift).min(series.launches));
        let (left, mean_ns) = (x.at(first.midpoint(last)), bin.total_ns / bin.count);
        let which = if first == last {
            count(first)
        } else {
            format!("{} to {}", count(first), count(last))
        };
        if bin.min_ns < bin.max_ns {
            svg.line("kernel spread", [left, y.at(bin.min_ns)], [left, y.at(bin.max_ns)]);
        }
        svg.circle(
            "kernel",
            [left, y.at(mean_ns)],
            radius,
            &format!("launch {which}: {}", duration(mean_ns)),
        );
    }
    figure(&shorten(&series.label, 48), &[], svg)
}
