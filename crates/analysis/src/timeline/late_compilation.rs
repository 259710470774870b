//! Recognises the compilation that PoCL does outside builds, and the launches that it holds up.
//!
//! A build on PoCL only makes an intermediate form. The driver makes machine code when a kernel is
//! first launched with a shape, or when it is asked for a program's binaries. Meanwhile it holds a
//! lock that a running kernel needs in order to end. No event tells of any of this, so it is recognised
//! by when it happens and how long it takes.

use crate::Context;
use crate::selection::Spans;
use crate::shape::Shape;
use crate::variants::VariantId;
use clprof_format::read::{Command, Event};
use clprof_format::schema::{Device, ProgramId};
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::ops::Range;

/// Making machine code takes longer than this. Loading it from the driver's cache takes less.
pub const LEAST_COMPILE_NS: u64 = 15_000_000;

/// A launch that waited for the compiler's lock ends within this time of the lock's release.
pub const WAKE_UP_NS: u64 = 10_000_000;

/// A first launch may have waited for the cores and not for the compiler. So it is blamed only for a
/// launch that took this many times as long as the shortest of its kind.
const LEAST_SLOWDOWN: u64 = 3;

/// Further launches are not marked, so that memory does not grow with the trace.
const MOST_LAUNCHES: usize = 1 << 16;

/// Whether a device's driver compiles outside builds. On others, a first launch may be slow to start
/// for other reasons: its queue was not flushed, or its buffers were still to be uploaded.
pub fn compiles_late(device: &Device) -> bool {
    device.platform == "Portable Computing Language"
}

/// What the launches and queries of one process have shown so far.
#[derive(Clone, Default)]
pub struct LateCompilation {
    /// When the driver compiled in order to give binaries.
    pub queries: Vec<Range<u64>>,
    /// By the hash of a kernel and a shape.
    kinds: FxHashMap<u64, LaunchKind>,
    long_launches: Vec<LongLaunch>,
}

/// The launches that share their machine code.
#[derive(Clone)]
struct LaunchKind {
    first: FirstLaunch,
    shortest_ns: u64,
}

#[derive(Clone)]
struct FirstLaunch {
    command: u64,
    queue: u64,
    program: Option<ProgramId>,
    /// From being queued to starting.
    wait: Range<u64>,
    has_wait_list: bool,
}

/// A selected launch that is long enough to have been held up.
#[derive(Clone)]
pub struct LongLaunch {
    command: u64,
    queue: u64,
    /// Its key in [`LateCompilation::kinds`].
    kind: u64,
    pub span: Range<u64>,
    pub kernel: String,
    pub variant: Option<VariantId>,
    pub device: u64,
    pub shape: Shape,
}

/// What is known about the commands of one process once all of them have been seen.
pub struct Marks {
    /// The program of each launch that was the first of its kernel and shape, by command.
    pub first_launches: FxHashMap<u64, Option<ProgramId>>,
    /// When the driver compiled in order to give binaries.
    pub queries: Spans,
    /// The launches that were held up, by command.
    pub held_up: BTreeMap<u64, LongLaunch>,
    /// The waits of first launches that held others up, by command. The device did not look idle then.
    pub hidden_waits: BTreeMap<u64, LaunchWait>,
}

/// The time in which a first launch waited for its machine code.
pub struct LaunchWait {
    pub program: Option<ProgramId>,
    pub span: Range<u64>,
}

impl LateCompilation {
    /// Takes a timed launch on a device that [`compiles_late`], and says whether it is the first of
    /// its kind to be seen.
    pub fn add_launch(&mut self, event: &Event, launch: &Command, context: &Context) -> bool {
        let Command { id: command, device, queue, program, global, local, .. } = *launch;
        let has_offset = launch.offset.is_some();
        let kind = FxBuildHasher.hash_one((program, event.name, device, global, local, has_offset));
        if context.is_selected
            && event.duration_ns >= LEAST_COMPILE_NS
            && self.long_launches.len() < MOST_LAUNCHES
        {
            let (span, shape) =
                (event.start_ns..event.end_ns(), Shape { global, local, direction: None });
            let (kernel, variant) = (event.name.into(), context.variants.current());
            self.long_launches.push(LongLaunch {
                command,
                queue,
                kind,
                span,
                kernel,
                variant,
                device,
                shape,
            });
        }
        let wait = event.start_ns.saturating_sub(launch.wait_ns.unwrap_or(0))..event.start_ns;
        let has_wait_list = !launch.waits_for.is_empty() || !launch.user_events.is_empty();
        let this = FirstLaunch { command, queue, program, wait, has_wait_list };
        if let Some(known) = self.kinds.get_mut(&kind) {
            known.shortest_ns = known.shortest_ns.min(event.duration_ns);
            if this.wait.end < known.first.wait.end {
                known.first = this;
            }
            return false;
        }
        // Launches that did not wait only rule out later ones, so they give way first.
        let waited = launch.wait_ns >= Some(LEAST_COMPILE_NS);
        let has_room = self.kinds.len() < if waited { 2 * MOST_LAUNCHES } else { MOST_LAUNCHES };
        if has_room {
            self.kinds.insert(kind, LaunchKind { first: this, shortest_ns: event.duration_ns });
        }
        has_room
    }

    pub fn marks(&self) -> Marks {
        let firsts = || self.kinds.values().map(|kind| &kind.first);
        let mut marks = Marks {
            first_launches: firsts().map(|first| (first.command, first.program)).collect(),
            queries: Spans::from_iter(self.queries.iter().cloned()),
            held_up: BTreeMap::new(),
            hidden_waits: BTreeMap::new(),
        };
        let released =
            self.queries.iter().map(|query| query.start..query.end.saturating_add(WAKE_UP_NS));
        let released = Spans::from_iter(released);
        let free_to_run = firsts().filter(|first| !first.has_wait_list);
        let by_start: BTreeMap<_, _> = free_to_run.map(|first| (first.wait.end, first)).collect();
        for launch in &self.long_launches {
            let Range { start, end } = launch.span;
            if marks.queries.overlap(start..end) >= LEAST_COMPILE_NS && released.contains(end) {
                marks.held_up.insert(launch.command, launch.clone());
                continue;
            }
            let shortest_ns =
                self.kinds.get(&launch.kind).map_or(u64::MAX, |kind| kind.shortest_ns);
            let meanwhile =
                |first: &FirstLaunch| first.wait.start.max(start)..first.wait.end.min(end);
            let is_cause = |first: &&FirstLaunch| {
                let Range { start, end } = meanwhile(first);
                first.queue != launch.queue && end.saturating_sub(start) >= LEAST_COMPILE_NS
            };
            let starting =
                by_start.range(end.saturating_sub(WAKE_UP_NS)..=end.saturating_add(WAKE_UP_NS));
            if (end - start) / LEAST_SLOWDOWN >= shortest_ns
                && let Some(first) = starting.map(|(_, &first)| first).find(is_cause)
            {
                marks.held_up.insert(launch.command, launch.clone());
                marks.hidden_waits.insert(
                    first.command,
                    LaunchWait { program: first.program, span: meanwhile(first) },
                );
            }
        }
        marks
    }
}
