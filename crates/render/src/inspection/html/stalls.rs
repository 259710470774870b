//! Bars whose colours tell what the warps were doing.

use clprof_inspection::{Inspection, Line, Stall};
use clprof_text::percent;
use maud::{Markup, html};
use std::collections::BTreeMap;

/// Stalls of one colour. Eighteen colours could not be told apart.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Group {
    Global,
    Local,
    Barrier,
    Arithmetic,
    Running,
    Other,
}

impl Group {
    fn of(stall: Stall) -> Self {
        match stall {
            Stall::LongScoreboard | Stall::LgThrottle | Stall::TexThrottle | Stall::Drain => {
                Self::Global
            }
            Stall::ShortScoreboard | Stall::MioThrottle => Self::Local,
            Stall::Barrier | Stall::Membar => Self::Barrier,
            Stall::Wait | Stall::MathPipeThrottle | Stall::DispatchStall => Self::Arithmetic,
            Stall::Selected | Stall::NotSelected => Self::Running,
            _ => Self::Other,
        }
    }

    /// Its class in the style sheet, and its meaning.
    fn key(self) -> (&'static str, &'static str) {
        match self {
            Self::Global => ("on-global", "global memory"),
            Self::Local => ("on-local", "local memory, math"),
            Self::Barrier => ("on-barrier", "barriers"),
            Self::Arithmetic => ("on-arithmetic", "arithmetic"),
            Self::Running => ("on-running", "running or ready"),
            Self::Other => ("on-other", "other"),
        }
    }
}

fn grouped(stalls: &BTreeMap<Stall, f64>) -> BTreeMap<Group, f64> {
    let mut groups = BTreeMap::new();
    for (&stall, share) in stalls {
        *groups.entry(Group::of(stall)).or_default() += share;
    }
    groups
}

/// A bar of parts, each a class and a fraction of the full width.
pub fn bar<'a>(parts: impl IntoIterator<Item = (&'a str, f64)>) -> Markup {
    html! {
        span.bar {
            @for (class, fraction) in parts.into_iter().filter(|part| part.1 >= 0.002) {
                i class=(class) style={ "width:" (percent(fraction.min(1.0))) } {}
            }
        }
    }
}

/// A line's share as a bar, on which the share `full` fills the width. Its waits for other lines
/// follow as an outline.
pub fn line_bar(line: &Line, full: f64) -> Markup {
    let mut parts: Vec<_> =
        grouped(&line.stalls).iter().map(|(it, &share)| (it.key().0, share)).collect();
    if parts.is_empty() {
        parts.push(("on-global", line.share));
    }
    parts.push(("waiting", waiting_share(line)));
    bar(parts.into_iter().map(|(class, share)| (class, share / full)))
}

/// The share in which a line waited for others.
pub fn waiting_share(line: &Line) -> f64 {
    line.waits_for.iter().map(|link| link.share).sum()
}

/// The class that colours a stall.
pub fn class(stall: Stall) -> &'static str {
    Group::of(stall).key().0
}

/// The meaning of each colour, with its share of the whole kernel.
pub fn key(inspection: &Inspection) -> Markup {
    let groups = grouped(&inspection.stalls).into_iter().filter(|(_, share)| *share >= 0.02);
    html! {
        @if !inspection.stalls.is_empty() {
            div.key {
                @for (group, share) in groups {
                    span { i class=(group.key().0) {} (group.key().1) " " (format!("{:.0}%", share * 100.0)) }
                }
                @if inspection.lines.iter().any(|line| !line.waits_for.is_empty()) {
                    span { i.waiting {} "waits for another line" }
                }
            }
        }
    }
}
