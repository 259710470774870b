//! A snapshot as plain lines. Each stands by itself, so that a search finds all of a fact.

use super::{Sort, phrases};
use clprof_analysis::live::Snapshot;
use clprof_text::{counted, duration, printable};

/// How many devices, kernels, threads and queues get a line.
const MOST_ROWS: usize = 8;

pub fn lines(snapshot: &Snapshot, sort: Sort) -> Vec<String> {
    let window = duration(snapshot.window_ns);
    let mut lines = vec![format!("{}: the last {window}", phrases::processes(snapshot))];
    lines.extend(phrases::warnings(snapshot).iter().map(|warning| format!("warning: {warning}")));
    lines.extend(first_rows(&snapshot.devices, "device", |device| {
        let parts = [vec![phrases::busy(device)], phrases::device_parts(device)].concat();
        let process = phrases::of_process(snapshot, device.pid);
        format!("{}{process} ({}): {}", device.device, device.name, parts.join("; "))
    }));
    lines.extend(first_rows(&sort.kernels(snapshot), "kernel", |kernel| {
        let [busy, mean, max] = phrases::kernel_times(snapshot, kernel);
        let launches = phrases::frequency(snapshot, kernel.launches);
        format!("{}: {busy} busy, {launches} launches/s, mean {mean}, max {max}", kernel.label)
    }));
    let transfers = snapshot.transfers.iter().map(|row| phrases::transfers(snapshot, row));
    lines.extend(transfers.map(|text| format!("transfers: {text}")));
    if snapshot.is_recording {
        lines.push(format!("memory: {}", phrases::memory_parts(&snapshot.memory).join(", ")));
    }
    lines.extend(first_rows(&snapshot.threads, "thread", |thread| {
        format!(
            "{}{} ({}): {}; {} calls/s, {} of the time in calls",
            thread.thread,
            phrases::of_process(snapshot, thread.pid),
            thread.name,
            phrases::doing(thread),
            phrases::frequency(snapshot, thread.calls),
            phrases::of_window(snapshot, thread.in_calls_ns),
        )
    }));
    lines.extend(first_rows(&snapshot.queues, "queue", |queue| {
        let process = phrases::of_process(snapshot, queue.pid);
        format!("{}{process}: {}", queue.queue, phrases::oldest_command(queue, &queue.oldest))
    }));
    let time = phrases::clock(snapshot.elapsed_ns);
    lines.iter().map(|line| format!("top {time} {}", printable(line))).collect()
}

fn first_rows<T>(rows: &[T], noun: &str, line: impl Fn(&T) -> String) -> Vec<String> {
    let mut lines: Vec<_> =
        rows.iter().take(MOST_ROWS).map(|row| format!("{noun} {}", line(row))).collect();
    if rows.len() > MOST_ROWS {
        lines.push(format!(
            "and {}",
            counted((rows.len() - MOST_ROWS) as u64, &format!("more {noun}"))
        ));
    }
    lines
}
