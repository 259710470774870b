//! Decides for each event whether it is selected.

use super::{Selection, Spans};
use crate::generations::Generations;
use crate::variants::VariantId;
use clprof_format::read::{AnyFact, Class, Command, Event, Kind};
use clprof_format::schema::{Category, Summary};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use std::hash::BuildHasher;
use std::ops::Range;
use std::path::PathBuf;

/// Identifies a kernel by its variant or, where the trace gives none, by the hash of its name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum KernelKey {
    Variant(VariantId),
    Name(u64),
}

impl KernelKey {
    pub fn of(variant: Option<VariantId>, name: &str) -> Self {
        variant.map_or_else(|| Self::Name(FxBuildHasher.hash_one(name)), Self::Variant)
    }
}

/// A selection, with what the survey found out about the traces. The default selects everything.
#[derive(Default)]
pub struct Selector {
    pub(super) selection: Selection,
    /// By process.
    pub(super) scopes: Vec<Scope>,
    /// The kernels that `--kernels` and `--exclude-kernels` let through.
    pub(super) kernels: FxHashSet<KernelKey>,
    /// The names of the ranges that `--range` matches.
    pub(super) range_names: FxHashSet<String>,
    /// What the user should know about the selection.
    pub warnings: Vec<String>,
    /// The counters of a launch come after it, and are selected with it.
    pub(super) has_counters: bool,
    pub(super) launches: Generations<(usize, u64), bool, 50_000>,
    pub(super) selected_commands: bool,
    pub(super) selected_calls: bool,
    pub(super) selected_launches: bool,
}

/// The selected part of one process.
#[derive(Default)]
pub(super) struct Scope {
    /// The times between `--from` and `--to`.
    pub window: Range<u64>,
    /// When each thread was in a matching range that it had pushed.
    pub ranges_by_thread: FxHashMap<u64, Spans>,
    /// When a matching range was open that belongs to no thread, and so holds for all.
    pub ranges_of_all_threads: Spans,
    /// In format 1 a command does not name its ranges, so these are the ids of those enqueued inside.
    pub commands_in_ranges: Option<Spans>,
    /// The selected wall time. A range lasts until its last command ends.
    pub wall: Spans,
    /// For each kernel, the id of the last launch that `--skip-first` leaves out.
    pub last_skipped: FxHashMap<KernelKey, u64>,
    pub trimmed: bool,
}

impl Scope {
    pub fn is_in_range(&self, thread: Option<u64>, ns: u64) -> bool {
        let of_thread = thread.and_then(|thread| self.ranges_by_thread.get(&thread));
        self.ranges_of_all_threads.contains(ns) || of_thread.is_some_and(|spans| spans.contains(ns))
    }
}

impl Selector {
    /// Whether an event is selected. `variant` is its kernel's, if it has one. Facts about the process,
    /// its programs and its memory always are, as other events cannot be understood without them.
    #[inline]
    pub fn selects(&mut self, event: &Event, variant: Option<VariantId>) -> bool {
        // Without a selection there are no scopes, and every event is selected.
        self.scopes.is_empty() || self.judge(event, variant)
    }

    /// The selected wall time of a process, unless that is all of it.
    pub fn wall(&self, process: usize) -> Option<&Spans> {
        self.scopes.get(process).filter(|_| self.selection.cuts_time()).map(|scope| &scope.wall)
    }

    fn judge(&mut self, event: &Event, variant: Option<VariantId>) -> bool {
        // A trace that is still being written may have gained a process since the survey.
        let Some(scope) = self.scopes.get(event.process) else {
            return matches!(event.kind, Kind::Fact(_));
        };
        let on_host = |thread: Option<u64>| {
            scope.window.contains(&event.start_ns)
                && (self.selection.range.is_none() || scope.is_in_range(thread, event.start_ns))
        };
        match &event.kind {
            Kind::Call(call) => {
                let selected = on_host(Some(call.thread));
                self.selected_calls |= selected;
                selected
            }
            Kind::Mark { thread } => on_host(Some(*thread)),
            Kind::Range(range) => on_host(range.thread),
            Kind::RangeSpan(span) => {
                scope.wall.contains(event.start_ns) && self.is_on_device(span.device)
            }
            Kind::Command(command) => {
                let selected = self.selects_command(scope, event, command, variant);
                self.selected_commands |= selected;
                self.selected_launches |= selected && command.class == Class::Kernel;
                if self.has_counters {
                    self.launches.insert((event.process, command.id), selected);
                }
                selected
            }
            Kind::Fact(AnyFact::DispatchCounters(dispatch)) => {
                self.launches.remove(&(event.process, dispatch.command)).unwrap_or_else(|| {
                    scope.wall.contains(event.start_ns)
                        && self.is_on_device(dispatch.device)
                        && self.selects_kernel(variant, &dispatch.kernel_name)
                })
            }
            Kind::Fact(AnyFact::Summary(summary)) => self.selects_summary(summary, variant),
            Kind::Fact(_) | Kind::Program { .. } => true,
        }
    }

    fn selects_command(
        &self,
        scope: &Scope,
        event: &Event,
        command: &Command,
        variant: Option<VariantId>,
    ) -> bool {
        let is_in_range = || match &scope.commands_in_ranges {
            Some(ids) => ids.contains(command.id),
            None => command.range_names.iter().any(|name| self.range_names.contains(name)),
        };
        let is_warm_up = || {
            let last = scope.last_skipped.get(&KernelKey::of(variant, event.name));
            // The first launches in a trimmed trace need not be the first of the run.
            let is_early =
                !scope.trimmed || command.dispatch.is_some_and(|n| n <= self.selection.skip_first);
            last.is_some_and(|&last| command.id <= last) && is_early
        };
        scope.window.contains(&event.start_ns)
            && self.is_on_device(command.device)
            && (self.selection.range.is_none() || is_in_range())
            && (command.class != Class::Kernel
                || (self.selects_kernel(variant, event.name) && !is_warm_up()))
    }

    fn selects_summary(&mut self, summary: &Summary, variant: Option<VariantId>) -> bool {
        let category = summary.category;
        let is_kernel = category == Category::Kernel;
        let selected = summary.device.is_none_or(|device| self.is_on_device(device))
            && (!is_kernel || self.selects_kernel(variant, &summary.name));
        self.selected_commands |= selected && (is_kernel || category == Category::Transfer);
        self.selected_launches |= selected && is_kernel;
        selected
    }

    fn is_on_device(&self, device: u64) -> bool {
        self.selection.device.is_none_or(|wanted| wanted == device)
    }

    fn selects_kernel(&self, variant: Option<VariantId>, name: &str) -> bool {
        !self.selection.picks_kernels() || self.kernels.contains(&KernelKey::of(variant, name))
    }

    /// Fails if, after all events, the options together have left nothing of what they are about.
    pub fn check_not_empty(&self, paths: &[PathBuf]) -> anyhow::Result<()> {
        let selection = &self.selection;
        let (found, what) = if selection.kernels.is_some() || selection.skip_first > 0 {
            (self.selected_launches, "launch")
        } else if selection.picks_commands() {
            (self.selected_commands, "command")
        } else {
            (self.selected_commands || self.selected_calls || selection.is_all(), "call or command")
        };
        anyhow::ensure!(
            found,
            "{}no {what} is left by {}",
            super::survey::lead(paths),
            selection.flags()
        );
        Ok(())
    }

    /// What a report says about the selection, and about the figures that it cannot cut.
    pub fn notes(&self) -> Vec<String> {
        if self.selection.is_all() {
            return Vec::new();
        }
        let mut whole = vec!["memory", "objects", "leaks"];
        if !self.selection.cuts_time() {
            whole.splice(0..0, ["calls", "compilation"]);
        }
        let mut notes = vec![format!(
            "only part is shown: {}. The figures of {} and {} are those of the whole run, and there is no advice",
            self.selection.flags(),
            whole[..whole.len() - 1].join(", "),
            whole[whole.len() - 1]
        )];
        if self.selection.cuts_time() && self.selection.picks_commands() {
            notes.push("calls are chosen only by time and range, not by kernel or device".into());
        }
        notes
    }
}
