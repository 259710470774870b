//! Flame graphs, with the outermost frame at the top.

use super::svg::Svg;
use super::{KeyEntry, WIDTH, figure};
use crate::Detail;
use crate::flame::{Role, Step, Weight, paths};
use clprof_analysis::{Report, sum};
use clprof_terminal::shorten;
use clprof_text::{bytes, duration, percent};
use maud::{Markup, html};
use std::ops::Range;

const ROW_HEIGHT: f64 = 19.0;
/// A narrower frame is left out with all that it called, which bounds the size of the page.
const NARROWEST: f64 = 1.5;
const MOST_ROWS: usize = 48;
const CHARACTER_WIDTH: f64 = 7.6;
const PADDING: f64 = 4.0;

struct Graph {
    weight: Weight,
    title: &'static str,
    unit: fn(u64) -> String,
    /// The class of the program's own frames.
    class: &'static str,
}

const GRAPHS: [Graph; 3] = [
    Graph { weight: Weight::Device, title: "Device time", unit: duration, class: "call" },
    Graph { weight: Weight::Peak, title: "Peak memory", unit: bytes, class: "memory" },
    Graph {
        weight: Weight::Idle,
        title: "Host time while the device was idle",
        unit: duration,
        class: "queue",
    },
];

/// A frame of the picture, with the weight of all paths through it.
struct Bar<'a> {
    step: &'a Step,
    row: usize,
    weights: Range<u64>,
}

pub fn all(report: &Report, _: Detail) -> Markup {
    html! { @for graph in &GRAPHS { @if let Some(picture) = draw(report, graph) { (picture) } } }
}

fn draw(report: &Report, graph: &Graph) -> Option<Markup> {
    let rows = &report.sites.stacks;
    rows.iter().find(|row| !row.frames.is_empty() && graph.weight.of(&row.costs) > 0)?;
    let paths: Vec<_> = paths(rows, graph.weight)
        .into_iter()
        .map(|(path, weight)| (shortened(path), weight))
        .collect();
    let total = sum(paths.iter().map(|path| path.1));
    let x = |weight: u64| weight as f64 / total as f64 * WIDTH;
    let mut bars = Vec::new();
    add_bars(paths.iter().collect(), 0, 0, &|weight| x(weight) >= NARROWEST, &mut bars);
    let mut svg = Svg::new(WIDTH, (bars.iter().map(|bar| bar.row).max()? + 1) as f64 * ROW_HEIGHT);
    for Bar { step, row, weights } in &bars {
        let (left, right, top) = (x(weights.start), x(weights.end) - 1.0, *row as f64 * ROW_HEIGHT);
        let weight = weights.end - weights.start;
        let tip = format!(
            "{}: {}, {}",
            step.name,
            (graph.unit)(weight),
            percent(weight as f64 / total as f64)
        );
        svg.rectangle(class(step.role, graph), left..right, top..top + ROW_HEIGHT - 1.0, &tip);
        let room = ((right - left - 2.0 * PADDING) / CHARACTER_WIDTH) as usize;
        if room >= 4 {
            svg.label(
                "inside",
                [left + PADDING, top + ROW_HEIGHT / 2.0],
                &shorten(&step.name, room),
            );
        }
    }
    let meanings = [
        (Role::OwnCode, "your code"),
        (Role::Library, "libraries"),
        (Role::OpenCl, "kernels and transfers"),
    ];
    let drawn =
        meanings.into_iter().filter(|(role, _)| bars.iter().any(|bar| bar.step.role == *role));
    let key: Vec<_> =
        drawn.map(|(role, meaning)| KeyEntry::new(class(role, graph), meaning)).collect();
    Some(figure(&format!("{} by stack: {}", graph.title, (graph.unit)(total)), &key, svg))
}

fn class(role: Role, graph: &Graph) -> &'static str {
    match role {
        Role::OwnCode => graph.class,
        Role::Library => "elsewhere",
        Role::OpenCl => "kernel",
    }
}

/// Keeps only the first and the last of several library frames in a row, which are what was called and
/// what did the work. A path that is still too deep loses its middle.
fn shortened(path: Vec<Step>) -> Vec<Step> {
    let is_library = |index: Option<usize>| {
        index.and_then(|index| path.get(index)).is_some_and(|step| step.role == Role::Library)
    };
    let is_inner = |index: usize| {
        [index.checked_sub(1), Some(index), Some(index + 1)].into_iter().all(is_library)
    };
    let mut short: Vec<_> = (0..path.len())
        .filter(|&index| !is_inner(index))
        .map(|index| path[index].clone())
        .collect();
    if short.len() > MOST_ROWS {
        short.splice(
            MOST_ROWS / 2..=short.len() - MOST_ROWS / 2,
            [Step { name: "…".into(), role: Role::Library }],
        );
    }
    short
}

/// Adds the bars of `row` and below for paths that agree above it, widest first from `start` on.
fn add_bars<'a>(
    mut paths: Vec<&'a (Vec<Step>, u64)>,
    row: usize,
    mut start: u64,
    is_visible: &dyn Fn(u64) -> bool,
    bars: &mut Vec<Bar<'a>>,
) {
    paths.retain(|path| path.0.len() > row);
    paths.sort_by_key(|path| &path.0[row]);
    let groups = paths.chunk_by(|a, b| a.0[row] == b.0[row]);
    let mut groups: Vec<_> =
        groups.map(|group| (sum(group.iter().map(|path| path.1)), group)).collect();
    groups.sort_by_key(|group| std::cmp::Reverse(group.0));
    for (weight, group) in groups.into_iter().take_while(|group| is_visible(group.0)) {
        let end = start.saturating_add(weight);
        bars.push(Bar { step: &group[0].0[row], row, weights: start..end });
        add_bars(group.to_vec(), row + 1, start, is_visible, bars);
        start = end;
    }
}
