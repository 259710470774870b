//! Choosing a part of a trace after it was recorded. `docs/choosing.md` gives the rules for users.
//!
//! The start of the run, the extent of a range and the label of a variant are known only at the end
//! of a trace. So [`survey`] reads it once beforehand, and leaves a [`Selector`] that can judge each
//! event as it comes.

mod selector;
mod spans;
mod survey;

pub use selector::Selector;
pub use spans::Spans;

use crate::{Context, Query, caveats, input};
use clprof_format::read::{AnyFact, Event, Kind};
use clprof_text::duration;
use regex_lite::Regex;
use std::path::PathBuf;
use std::str::FromStr;

/// The part of a run that is wanted. The default is all of it.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// The bounds in time, counted from the start of the run.
    pub from_ns: Option<u64>,
    pub to_ns: Option<u64>,
    pub range: Option<Pattern>,
    pub kernels: Option<Pattern>,
    pub exclude_kernels: Option<Pattern>,
    pub device: Option<u64>,
    /// How many launches of each kernel variant are left out.
    pub skip_first: u64,
}

/// A regular expression that is sought in names.
#[derive(Clone, Debug)]
pub struct Pattern(Regex);

impl Pattern {
    /// A name that was copied from a report matches too, though its brackets have another meaning in
    /// a regular expression.
    pub fn matches(&self, name: &str) -> bool {
        self.0.is_match(name) || name.contains(self.as_str())
    }

    pub fn as_str(&self) -> &str {
        self.0.as_str()
    }
}

impl FromStr for Pattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let regex = Regex::new(text.trim());
        regex.map(Self).map_err(|error| format!("it is not a regular expression: {error}"))
    }
}

impl Selection {
    /// Whether it leaves nothing out.
    pub fn is_all(&self) -> bool {
        !self.cuts_time() && !self.picks_commands()
    }

    /// Whether it leaves out stretches of the run, with their calls.
    pub fn cuts_time(&self) -> bool {
        self.from_ns.is_some() || self.to_ns.is_some() || self.range.is_some()
    }

    /// Whether it leaves out some commands, but not the calls that enqueued them.
    pub fn picks_commands(&self) -> bool {
        self.picks_kernels() || self.device.is_some() || self.skip_first > 0
    }

    fn picks_kernels(&self) -> bool {
        self.kernels.is_some() || self.exclude_kernels.is_some()
    }

    /// The options that ask for it, such as `--from 1.00 s --device 1`.
    pub fn flags(&self) -> String {
        let quoted =
            |pattern: &Option<Pattern>| pattern.as_ref().map(|p| format!("'{}'", p.as_str()));
        let flags = [
            ("from", self.from_ns.map(duration)),
            ("to", self.to_ns.map(duration)),
            ("range", quoted(&self.range)),
            ("kernels", quoted(&self.kernels)),
            ("exclude-kernels", quoted(&self.exclude_kernels)),
            ("device", self.device.map(|device| device.to_string())),
            ("skip-first", (self.skip_first > 0).then(|| self.skip_first.to_string())),
        ];
        let given =
            flags.into_iter().filter_map(|(name, value)| Some(format!("--{name} {}", value?)));
        given.collect::<Vec<_>>().join(" ")
    }
}

/// Gives every event of the traces to `visit`, with whether it is selected, and stops at its first
/// error. The result is what the user should be told about the traces.
pub fn read_selected(
    paths: &[PathBuf],
    selection: &Selection,
    mut visit: impl FnMut(&Event, bool) -> anyhow::Result<()>,
) -> anyhow::Result<Vec<String>> {
    let query = Query { selection: selection.clone(), ..Query::default() };
    let mut context = Context::new(&query);
    context.selector = Selector::prepare(paths, selection)?;
    let tails = input::try_read_events(paths, |event| {
        // Only a selection needs to know sources and variants.
        if selection.is_all() {
            context.processes.add(event);
        } else {
            context.add(event);
        }
        // A report needs every allocation to find the peak, but a row is wanted only of a selected one.
        let is_allocation = matches!(event.kind, Kind::Fact(AnyFact::Alloc(_)));
        let wall = context.selector.wall(event.process).filter(|_| is_allocation);
        visit(event, context.is_selected && wall.is_none_or(|wall| wall.contains(event.start_ns)))
    })?;
    context.selector.check_not_empty(paths)?;
    let mut warnings = caveats::of_recording(&context.processes.labelled(), paths, &tails);
    warnings.extend(context.selector.warnings.iter().cloned());
    if context.processes.iter().any(|process| process.trimmed_ns.is_some()) {
        warnings.push("--max-size removed the start of the recording, so rows are missing".into());
    }
    Ok(warnings)
}
