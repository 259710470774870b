//! The window's kernels, transfers, threads and queues.

use super::records::{Kernel, ProcessRecords, Ran, Work};
use super::snapshot::{LiveKernel, LiveQueue, LiveThread, LiveTransfers};
use super::{clip, length};
use crate::names::demangle;
use crate::selection::Spans;
use crate::timeline::{Cause, LEAST_COMPILE_NS, WAKE_UP_NS};
use crate::{Context, grow};
use clprof_format::schema::InFlight;
use rustc_hash::{FxHashMap, FxHashSet};
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

/// A thread outside OpenCL is listed for this long after its last call. The trace does not show whether
/// it still exists.
const RECENT_THREAD_NS: u64 = 60_000_000_000;

/// A queue is listed once its oldest command has been the oldest for this long.
const SLOW_COMMAND_NS: u64 = 1_000_000_000;

fn ends_in(span: &Range<u64>, window: &Range<u64>) -> bool {
    window.start < span.end && span.end <= window.end
}

#[derive(Default)]
struct KernelSums {
    row: LiveKernel,
    /// The weights of the timed launches that ended in the window, and their weighted durations.
    weights: u64,
    weighted_ns: u64,
}

pub fn kernels<'a>(
    commands: impl Iterator<Item = &'a Ran>,
    window: &Range<u64>,
    context: &Context,
) -> Vec<LiveKernel> {
    let mut all = FxHashMap::<&Kernel, KernelSums>::default();
    for command in commands {
        let Work::Kernel { kernel, weight } = &command.work else { continue };
        let (inside_ns, has_ended) =
            (length(&clip(&command.span, window)), ends_in(&command.span, window));
        if inside_ns == 0 && !has_ended {
            continue;
        }
        let (sums, weight) = (all.entry(kernel).or_default(), u64::from(*weight));
        sums.row.launches += u64::from(has_ended);
        sums.row.is_estimated |= weight > 1 || !command.is_timed;
        grow(&mut sums.row.total_ns, inside_ns.saturating_mul(weight));
        if has_ended && command.is_timed {
            sums.weights += weight;
            grow(&mut sums.weighted_ns, length(&command.span).saturating_mul(weight));
            sums.row.max_ns = sums.row.max_ns.max(Some(length(&command.span)));
        }
    }
    let variants = all.keys().filter_map(|kernel| match kernel {
        Kernel::Variant(id) => Some(*id),
        Kernel::Name(_) => None,
    });
    let labels = context.variants.labels(&variants.collect(), context);
    let row = |(kernel, sums): (&Kernel, KernelSums)| LiveKernel {
        label: match kernel {
            Kernel::Variant(id) => labels[id].clone(),
            Kernel::Name(name) => name.to_string(),
        },
        mean_ns: sums.weighted_ns.checked_div(sums.weights),
        ..sums.row
    };
    let mut rows: Vec<_> = all.into_iter().map(row).collect();
    rows.sort_by(|a, b| (b.total_ns, &a.label).cmp(&(a.total_ns, &b.label)));
    rows
}

/// How many launches ended only when the driver had compiled a program to give its binaries.
pub fn held_up_launches(records: &ProcessRecords, window: &Range<u64>) -> u64 {
    let queries = records.calls.iter().filter(|call| call.cause == Cause::Compiling);
    let queries = queries.map(|call| call.span.clone());
    let released = Spans::from_iter(queries.clone().map(|it| it.start..it.end + WAKE_UP_NS));
    let queries = Spans::from_iter(queries);
    let is_held_up = |Ran { span, work, .. }: &&Ran| {
        matches!(work, Work::Kernel { .. })
            && length(&clip(span, window)) > 0
            && queries.overlap(span.clone()) >= LEAST_COMPILE_NS
            && released.contains(span.end)
    };
    let devices = records.devices.values().filter(|device| device.compiles_late);
    devices.flat_map(|device| &device.commands).filter(is_held_up).count() as u64
}

pub fn transfers<'a>(
    commands: impl Iterator<Item = &'a Ran>,
    window: &Range<u64>,
) -> Vec<LiveTransfers> {
    let mut all = BTreeMap::new();
    for command in commands.filter(|command| ends_in(&command.span, window)) {
        let Work::Transfer { direction, bytes } = command.work else { continue };
        let none = LiveTransfers { direction, count: 0, bytes: 0, timed_bytes: 0, timed_ns: 0 };
        let sums = all.entry(direction).or_insert(none);
        sums.count += 1;
        grow(&mut sums.bytes, bytes);
        if command.is_timed {
            grow(&mut sums.timed_bytes, bytes);
            grow(&mut sums.timed_ns, length(&command.span));
        }
    }
    let mut rows: Vec<_> = all.into_values().collect();
    rows.sort_by_key(|row| (row.direction.is_none(), Reverse(row.bytes)));
    rows
}

/// The calls of one thread in the window.
#[derive(Default)]
struct ThreadSums {
    calls: u64,
    in_calls_ns: u64,
    /// The time up to which its calls have been counted, so that a nested one does not count twice.
    until: u64,
}

/// The threads of one process. Its calls must be in the order of their starts.
pub fn threads(
    process: usize,
    records: &ProcessRecords,
    window: &Range<u64>,
    context: &Context,
) -> Vec<LiveThread> {
    let now = records.status_ns;
    let mut rows = Vec::new();
    let listed = records.status.threads.iter();
    let mut sums: FxHashMap<_, _> =
        listed.clone().map(|it| (it.thread as u32, ThreadSums::default())).collect();
    // Calls that are nested in the running one are counted with it.
    let running_since: FxHashMap<_, _> = listed
        .clone()
        .filter(|thread| thread.call.is_some())
        .map(|thread| (thread.thread as u32, now.saturating_sub(thread.duration_ns)))
        .collect();
    for call in &records.calls {
        let Some(sums) = sums.get_mut(&call.thread) else { continue };
        let limit = running_since.get(&call.thread).copied().unwrap_or(u64::MAX);
        let uncounted = call.span.start.max(sums.until)..call.span.end.min(limit);
        sums.calls += u64::from(ends_in(&call.span, window));
        sums.in_calls_ns += length(&clip(&uncounted, window));
        sums.until = sums.until.max(call.span.end);
    }
    for thread in listed {
        if thread.call.is_none() && thread.duration_ns > RECENT_THREAD_NS && !rows.is_empty() {
            break;
        }
        let id = thread.thread as u32;
        let running_ns = running_since.get(&id).map_or(0, |&ns| length(&clip(&(ns..now), window)));
        rows.push(LiveThread {
            pid: context.processes[process].pid,
            thread: thread.thread,
            name: thread.name.clone(),
            call: thread.call.clone(),
            duration_ns: thread.duration_ns,
            is_at_least: thread.earlier,
            site: context.stacks.site(process, thread.stack).map(|frame| frame.describe()),
            calls: sums[&id].calls,
            in_calls_ns: sums[&id].in_calls_ns + running_ns,
        });
    }
    rows
}

pub fn queues(pid: u32, records: &ProcessRecords) -> Vec<LiveQueue> {
    let mut listed = FxHashSet::default();
    let fronts = records.status.in_flight.iter().filter(|group| listed.insert(group.queue));
    let row = |front: &InFlight| LiveQueue {
        pid,
        queue: front.queue,
        oldest: demangle(&front.name).into_owned(),
        at_front_ns: front.at_front_ns,
        user_events: front.user_events.clone(),
    };
    fronts.filter(|front| front.at_front_ns >= SLOW_COMMAND_NS).map(row).collect()
}
