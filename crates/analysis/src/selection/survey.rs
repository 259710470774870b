//! The first pass over the traces, which resolves a selection to times, ranges and kernels.

use super::selector::{KernelKey, Scope};
use super::{Pattern, Selection, Selector, Spans};
use crate::names::demangle;
use crate::{Context, Query, input};
use anyhow::{bail, ensure};
use clprof_format::read::{AnyFact, Class, Event, Kind, Reader};
use clprof_format::schema::Category;
use clprof_text::{duration, nearest};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::{BTreeSet, BinaryHeap};
use std::ops::Range;
use std::path::PathBuf;

/// How many names of ranges that did not match are kept, to suggest one.
const MOST_OTHER_RANGES: usize = 1000;

struct Survey<'a> {
    selection: &'a Selection,
    context: Context<'a>,
    /// By process.
    found: Vec<Found>,
    /// The recorded name of each kernel that was launched.
    kernels: FxHashMap<KernelKey, String>,
    matching_ranges: FxHashSet<String>,
    other_ranges: FxHashSet<String>,
    has_counters: bool,
    has_summary_without_device: bool,
    /// Whether the commands of a range are known only by their sum.
    has_summed_ranges: bool,
}

/// What the survey finds in one process.
#[derive(Default)]
struct Found {
    /// The index of the file that holds it.
    file: usize,
    /// The matching ranges, by id.
    ranges: FxHashMap<u64, RangeExtent>,
    /// The lowest command ids of each kernel, as many as are to be skipped.
    first_launches: FxHashMap<KernelKey, BinaryHeap<u64>>,
}

#[derive(Default)]
struct RangeExtent {
    thread: Option<u64>,
    on_host: Range<u64>,
    last_command_end_ns: u64,
}

impl Selector {
    /// Reads the traces, unless everything is selected. It fails if they cannot serve the selection.
    pub fn prepare(paths: &[PathBuf], selection: &Selection) -> anyhow::Result<Self> {
        if selection.is_all() {
            return Ok(Self::default());
        }
        if let (Some(from), Some(to)) = (selection.from_ns, selection.to_ns) {
            ensure!(from < to, "--from {} is not before --to {}", duration(from), duration(to));
        }
        if let Some(pipe) =
            paths.iter().find(|path| path.metadata().is_ok_and(|file| !file.is_file()))
        {
            bail!(
                "{}: choosing a part reads the trace twice, so it must be an ordinary file",
                pipe.display()
            );
        }
        let query = Query::default();
        let mut survey = Survey {
            selection,
            context: Context::new(&query),
            found: Vec::new(),
            kernels: FxHashMap::default(),
            matching_ranges: FxHashSet::default(),
            other_ranges: FxHashSet::default(),
            has_counters: false,
            has_summary_without_device: false,
            has_summed_ranges: false,
        };
        let (mut reader, mut file) = (Reader::default(), 0);
        input::read_files(paths, |_, source| {
            file += 1;
            Ok(reader.read(source, |event| survey.add(event, file - 1))?)
        })?;
        let mut selector =
            survey.finish(paths.len()).map_err(|why| anyhow::anyhow!("{}{why}", lead(paths)))?;
        selector.find_commands_in_ranges(paths)?;
        Ok(selector)
    }

    /// Reads traces of format 1 once more, to see which commands the calls inside the ranges enqueued.
    fn find_commands_in_ranges(&mut self, paths: &[PathBuf]) -> anyhow::Result<()> {
        if self.scopes.iter().all(|scope| scope.commands_in_ranges.is_none()) {
            return Ok(());
        }
        let mut ids: Vec<Vec<Range<u64>>> = vec![Vec::new(); self.scopes.len()];
        input::read_events(paths, |event| {
            if let (Kind::Call(call), Some(scope)) = (&event.kind, self.scopes.get(event.process))
                && let Some(id) = call.command
                && scope.is_in_range(Some(call.thread), event.start_ns)
            {
                match ids[event.process].last_mut() {
                    Some(latest) if latest.end == id => latest.end += 1,
                    _ => ids[event.process].push(id..id + 1),
                }
            }
        })?;
        for (scope, ids) in self.scopes.iter_mut().zip(ids) {
            if let Some(commands) = &mut scope.commands_in_ranges {
                *commands = Spans::from_iter(ids);
            }
        }
        Ok(())
    }
}

/// The prefix of a message about the traces. It names the trace if there is only one, because
/// `diff` reads its traces one at a time.
pub(super) fn lead(paths: &[PathBuf]) -> String {
    if let [only] = paths { format!("{}: ", only.display()) } else { String::new() }
}

impl Survey<'_> {
    fn add(&mut self, event: &Event, file: usize) {
        self.context.add(event);
        self.has_summed_ranges |= match &event.kind {
            Kind::RangeSpan(_) => self.context.processes[event.process].format < 2,
            Kind::Fact(AnyFact::Summary(summary)) => summary.commands > 0,
            _ => false,
        };
        match &event.kind {
            Kind::Fact(AnyFact::Process(_)) => self.found.push(Found { file, ..Found::default() }),
            Kind::Fact(AnyFact::CounterSetup(_)) => self.has_counters = true,
            Kind::Fact(AnyFact::Summary(summary)) if summary.category == Category::Kernel => {
                self.has_summary_without_device |= summary.device.is_none();
                self.note_kernel(&summary.name);
            }
            Kind::Command(command) => {
                // A range that is still open when the trace is cut has no event of its own.
                command.range_names.iter().for_each(|name| _ = self.range_matches(name));
                if command.class == Class::Kernel {
                    let kernel = self.note_kernel(event.name);
                    self.note_launch(event.process, kernel, command.id);
                }
            }
            Kind::Range(range) if self.range_matches(event.name) => {
                let extent = self.found[event.process].ranges.entry(range.id).or_default();
                // A range of no length still holds its own start.
                let end_ns = event.end_ns().max(event.start_ns.saturating_add(1));
                (extent.thread, extent.on_host) = (range.thread, event.start_ns..end_ns);
            }
            Kind::RangeSpan(span) if self.range_matches(event.name) => {
                let extent = self.found[event.process].ranges.entry(span.id).or_default();
                extent.last_command_end_ns = extent.last_command_end_ns.max(event.end_ns());
            }
            _ => {}
        }
    }

    fn note_kernel(&mut self, name: &str) -> KernelKey {
        let key = KernelKey::of(self.context.variants.current(), name);
        self.kernels.entry(key).or_insert_with(|| name.to_owned());
        key
    }

    fn note_launch(&mut self, process: usize, kernel: KernelKey, id: u64) {
        if self.selection.skip_first > 0 {
            let lowest = self.found[process].first_launches.entry(kernel).or_default();
            lowest.push(id);
            if lowest.len() as u64 > self.selection.skip_first {
                lowest.pop();
            }
        }
    }

    fn range_matches(&mut self, name: &str) -> bool {
        let Some(pattern) = &self.selection.range else { return false };
        if self.matching_ranges.contains(name) {
            return true;
        }
        let matches = !self.other_ranges.contains(name) && pattern.matches(name);
        if matches {
            self.matching_ranges.insert(name.to_owned());
        } else if self.other_ranges.len() < MOST_OTHER_RANGES && !self.other_ranges.contains(name) {
            self.other_ranges.insert(name.to_owned());
        }
        matches
    }

    fn finish(mut self, files: usize) -> Result<Selector, String> {
        self.check_summaries()?;
        self.check_device()?;
        self.check_ranges()?;
        let mut warnings = Vec::new();
        let kernels = self.selected_kernels(&mut warnings)?;
        if self.has_summed_ranges && self.selection.picks_commands() {
            warnings
                .push("in this trace, the device time of ranges cannot be split by kernel".into());
        }
        Ok(Selector {
            selection: self.selection.clone(),
            scopes: self.scopes(files)?,
            kernels,
            range_names: self.matching_ranges,
            warnings,
            has_counters: self.has_counters,
            ..Selector::default()
        })
    }

    fn check_summaries(&self) -> Result<(), String> {
        let processes = &self.context.processes;
        if !processes.iter().any(|process| process.summarised) {
            return Ok(());
        }
        if self.selection.cuts_time() || self.selection.skip_first > 0 {
            return Err("the trace holds only statistics (--summary-only), so it cannot serve --from, --to, \
                        --range or --skip-first; record it again without that option"
                .into());
        }
        let has_several = processes.iter().any(|process| process.devices.len() > 1);
        if self.selection.device.is_some() && self.has_summary_without_device && has_several {
            return Err("the statistics in this trace are not kept by device, so it cannot serve --device; \
                        record it again"
                .into());
        }
        Ok(())
    }

    fn check_device(&self) -> Result<(), String> {
        let Some(wanted) = self.selection.device else { return Ok(()) };
        let devices = self.context.processes.iter().flat_map(|process| &process.devices);
        let devices: BTreeSet<_> = devices.map(|device| (device.device, &device.name)).collect();
        if devices.iter().any(|&(id, _)| id == wanted) {
            return Ok(());
        }
        let known: Vec<_> = devices.iter().map(|(id, name)| format!("{id} ({name})")).collect();
        let known = if known.is_empty() { "none".to_owned() } else { known.join(", ") };
        Err(format!("--device {wanted} is not in the trace, which has {known}"))
    }

    fn check_ranges(&self) -> Result<(), String> {
        match &self.selection.range {
            Some(pattern) if self.matching_ranges.is_empty() => Err(no_match(
                "range",
                pattern,
                "range",
                self.other_ranges.iter().map(String::as_str),
            )),
            _ => Ok(()),
        }
    }

    /// A pattern may match a kernel's recorded name, its demangled name or the label of its variant.
    fn selected_kernels(&self, warnings: &mut Vec<String>) -> Result<FxHashSet<KernelKey>, String> {
        if !self.selection.picks_kernels() {
            return Ok(FxHashSet::default());
        }
        let variant =
            |key: &KernelKey| if let KernelKey::Variant(id) = key { Some(*id) } else { None };
        let labels = self
            .context
            .variants
            .labels(&self.kernels.keys().filter_map(variant).collect(), &self.context);
        let label = |key: &KernelKey| labels.get(&variant(key)?).map(String::as_str);
        let matching = |pattern: &Pattern| -> FxHashSet<KernelKey> {
            let matches = |(key, name): &(&KernelKey, &String)| {
                pattern.matches(name)
                    || pattern.matches(&demangle(name))
                    || label(key).is_some_and(|l| pattern.matches(l))
            };
            self.kernels.iter().filter(matches).map(|(key, _)| *key).collect()
        };
        let printed = || self.kernels.iter().map(|(key, name)| label(key).unwrap_or(name));
        let mut selected = match &self.selection.kernels {
            None => self.kernels.keys().copied().collect(),
            Some(pattern) => Some(matching(pattern))
                .filter(|found| !found.is_empty())
                .ok_or_else(|| no_match("kernels", pattern, "kernel", printed()))?,
        };
        if let Some(pattern) = &self.selection.exclude_kernels {
            let excluded = matching(pattern);
            if excluded.is_empty() {
                warnings.push(no_match("exclude-kernels", pattern, "kernel", printed()));
            }
            selected.retain(|key| !excluded.contains(key));
        }
        Ok(selected)
    }

    /// Times are counted from the first event of each file, which may be of another host than the rest.
    fn scopes(&mut self, files: usize) -> Result<Vec<Scope>, String> {
        let processes = &self.context.processes;
        let mut starts = vec![u64::MAX; files];
        for (found, process) in self.found.iter().zip(processes.iter()) {
            starts[found.file] = starts[found.file].min(process.start_ns);
        }
        let lengths = self
            .found
            .iter()
            .zip(processes.iter())
            .map(|(found, process)| process.end_ns() - starts[found.file]);
        let (from_ns, longest_ns) =
            (self.selection.from_ns.unwrap_or(0), lengths.max().unwrap_or(0));
        if from_ns > longest_ns {
            return Err(format!(
                "--from {} is after the end of the run, at {}",
                duration(from_ns),
                duration(longest_ns)
            ));
        }
        let selection = self.selection;
        let scope = |(found, process): (Found, &crate::processes::Process)| {
            let start = starts[found.file];
            let window = start.saturating_add(from_ns)
                ..start.saturating_add(selection.to_ns.unwrap_or(u64::MAX));
            // `--max-size` may have left the span of a range without the range itself.
            let ranges = || found.ranges.values().filter(|range| !range.on_host.is_empty());
            let mut by_thread = FxHashMap::<Option<u64>, Vec<Range<u64>>>::default();
            for range in ranges() {
                by_thread.entry(range.thread).or_default().push(range.on_host.clone());
            }
            let wall = match selection.range {
                None => Spans::from_iter([window.clone()]),
                Some(_) => Spans::from_iter(ranges().map(|range| {
                    let end_ns = range.on_host.end.max(range.last_command_end_ns);
                    range.on_host.start.max(window.start)..end_ns.min(window.end)
                })),
            };
            let last =
                |(kernel, lowest): (&KernelKey, &BinaryHeap<u64>)| Some((*kernel, *lowest.peek()?));
            Scope {
                window,
                ranges_of_all_threads: Spans::from_iter(
                    by_thread.remove(&None).unwrap_or_default(),
                ),
                ranges_by_thread: (by_thread.into_iter())
                    .filter_map(|(thread, spans)| Some((thread?, Spans::from_iter(spans))))
                    .collect(),
                commands_in_ranges: (selection.range.is_some() && process.format < 2)
                    .then(Spans::default),
                wall,
                last_skipped: found.first_launches.iter().filter_map(last).collect(),
                trimmed: process.trimmed_ns.is_some(),
            }
        };
        Ok(std::mem::take(&mut self.found).into_iter().zip(processes.iter()).map(scope).collect())
    }
}

fn no_match<'a>(
    flag: &str,
    pattern: &Pattern,
    noun: &str,
    known: impl Iterator<Item = &'a str>,
) -> String {
    let hint = match nearest(pattern.as_str(), known).as_slice() {
        [] => format!("the trace has no {noun}s"),
        names => format!("the nearest: {}", names.join(", ")),
    };
    format!("--{flag} '{}' matches no {noun}; {hint}", pattern.as_str())
}
