//! The words that the screen and the plain lines share. Names in them are not yet safe to print.

use clprof_analysis::live::{
    LiveDevice, LiveKernel, LiveMemory, LiveQueue, LiveThread, LiveTransfers, Snapshot,
};
use clprof_format::schema::Direction;
use clprof_text::{bytes, count, counted, duration, percent, rate};

/// A part of a device's time that is smaller than this is not named.
const LEAST_SHARE: f64 = 0.005;

/// A thread that left its last call less than this long ago is only between two calls.
const BETWEEN_CALLS_NS: u64 = 1_000_000;

/// A time on a clock, such as `0:07` or `31:04:59`.
pub fn clock(ns: u64) -> String {
    let seconds = ns.saturating_add(500_000_000) / 1_000_000_000;
    match seconds / 3600 {
        0 => format!("{}:{:02}", seconds / 60, seconds % 60),
        hours => format!("{hours}:{:02}:{:02}", seconds / 60 % 60, seconds % 60),
    }
}

/// How long something has lasted, in the largest unit that suits it.
pub fn lasting(ns: u64) -> String {
    match ns / 60_000_000_000 {
        ..10 => duration(ns),
        minutes @ ..120 => format!("{minutes} min"),
        minutes => format!("{} h {} min", minutes / 60, minutes % 60),
    }
}

/// How many of something there were each second, such as `0.4` or `12,345`.
pub fn frequency(snapshot: &Snapshot, number: u64) -> String {
    match snapshot.per_second(number) {
        0.0 => "0".into(),
        ..0.095 => format!("{:.3}", snapshot.per_second(number)),
        few @ ..99.95 => format!("{few:.1}"),
        many => count(many.round() as u64),
    }
}

/// A share of the window.
pub fn of_window(snapshot: &Snapshot, ns: u64) -> String {
    percent(ns as f64 / snapshot.window_ns as f64)
}

/// The processes, such as `app 4711` or `4 processes of app`.
pub fn processes(snapshot: &Snapshot) -> String {
    let ended = snapshot.processes.iter().filter(|process| process.has_ended).count();
    match snapshot.processes.as_slice() {
        [] => "no process".into(),
        [one] => format!("{} {}{}", one.name, one.pid, if ended > 0 { " (ended)" } else { "" }),
        all @ [first, ..] => {
            let is_one_name = all.iter().all(|process| process.name == first.name);
            let others = if is_one_name { "" } else { " and others" };
            let ended = if ended > 0 { format!(" ({ended} ended)") } else { String::new() };
            format!("{} processes of {}{others}{ended}", all.len(), first.name)
        }
    }
}

/// ` of pid 4711`, where that is needed to tell processes apart.
pub fn of_process(snapshot: &Snapshot, pid: u32) -> String {
    if snapshot.processes.len() > 1 { format!(" of pid {pid}") } else { String::new() }
}

/// What the user must know before trusting the figures.
pub fn warnings(snapshot: &Snapshot) -> Vec<String> {
    let paused = snapshot.processes.iter().any(|process| !process.has_ended && process.is_paused);
    let (lost, failed) = (snapshot.lost_records, snapshot.failed_commands);
    let warnings = [
        (lost > 0).then(|| format!("{} lost, so figures may be too low", counted(lost, "record"))),
        (failed > 0).then(|| {
            format!(
                "{} failed or had impossible times, and no figure includes them",
                counted(failed, "command")
            )
        }),
        (snapshot.held_up_launches > 0).then(|| {
            let launches = counted(snapshot.held_up_launches, "launch");
            format!("the compiler held up {launches}, so busy times are too high")
        }),
        paused.then(|| "recording is paused".into()),
        snapshot.is_shortened.then(|| {
            format!(
                "there are too many calls to follow, so figures cover only {}",
                duration(snapshot.window_ns)
            )
        }),
    ];
    warnings.into_iter().flatten().collect()
}

pub fn share(device: &LiveDevice, ns: u64) -> f64 {
    ns as f64 / device.wall_ns as f64
}

/// The time in which the device may have been busy or idle.
pub fn unknown_ns(device: &LiveDevice) -> u64 {
    device.in_flight_ns + device.untimed_ns + device.unrecorded_ns
}

/// Such as `72.0% busy`, or `≥ 3.0% busy` if some of the rest is not known to be idle.
pub fn busy(device: &LiveDevice) -> String {
    let at_least = if share(device, unknown_ns(device)) >= LEAST_SHARE { "≥ " } else { "" };
    format!("{at_least}{} busy", percent(share(device, device.kernels_ns + device.transfers_ns)))
}

/// What else there is to say about the device's time, the largest part first.
pub fn device_parts(device: &LiveDevice) -> Vec<String> {
    let idle = device.idle.iter().map(|idle| (idle.total_ns, "idle", idle.cause.describe()));
    let others = [
        (device.in_flight_ns, "in flight", "a command has not ended yet"),
        (device.untimed_ns, "untimed", "commands without times ran"),
        (device.unrecorded_ns, "unknown", "unrecorded commands may have run"),
        (device.transfers_ns, "in transfers", ""),
    ];
    let mut parts: Vec<_> = idle.chain(others).collect();
    parts.retain(|&(ns, ..)| share(device, ns) >= LEAST_SHARE);
    parts.sort_by_key(|&(ns, ..)| std::cmp::Reverse(ns));
    let phrase = |(ns, what, why): (u64, &str, &str)| {
        let colon = if why.is_empty() { "" } else { ": " };
        format!("{:.0}% {what}{colon}{why}", 100.0 * share(device, ns))
    };
    parts.into_iter().map(phrase).collect()
}

/// A kernel's share of the window, its mean and its longest duration.
pub fn kernel_times(snapshot: &Snapshot, kernel: &LiveKernel) -> [String; 3] {
    let about = if kernel.is_estimated { "~" } else { "" };
    let is_known = kernel.total_ns > 0 || kernel.mean_ns.is_some();
    let times = [
        is_known.then(|| format!("{about}{}", of_window(snapshot, kernel.total_ns))),
        kernel.mean_ns.map(|ns| format!("{about}{}", duration(ns))),
        kernel.max_ns.map(duration),
    ];
    times.map(|time| time.unwrap_or_else(|| "-".into()))
}

pub fn direction(transfers: &LiveTransfers) -> &'static str {
    match transfers.direction {
        Some(Direction::HostToDevice) => "to device",
        Some(Direction::DeviceToHost) => "to host",
        Some(Direction::DeviceToDevice) => "within device",
        Some(Direction::HostToHost) => "within host",
        None => "mapped, filled or migrated",
    }
}

/// The bytes for each second of the window, such as `1.20 GB/s to device`.
pub fn transfer_rate(snapshot: &Snapshot, transfers: &LiveTransfers) -> String {
    format!("{} {}", rate(snapshot.per_second(transfers.bytes), "B"), direction(transfers))
}

/// The rate, the number of transfers, and how fast they were while they ran.
pub fn transfers(snapshot: &Snapshot, transfers: &LiveTransfers) -> String {
    let (bytes_rate, times) =
        (transfer_rate(snapshot, transfers), frequency(snapshot, transfers.count));
    let mut text = format!("{bytes_rate}, {times} a second");
    if transfers.direction.is_some() && transfers.timed_ns > 0 {
        let speed = transfers.timed_bytes as f64 * 1e9 / transfers.timed_ns as f64;
        text += &format!(", {} while they run", rate(speed, "B"));
    }
    text
}

/// Such as `1.50 GiB`, `+12.00 MiB in 60 s` and `peak 2.00 GiB`.
pub fn memory_parts(memory: &LiveMemory) -> Vec<String> {
    let mut parts = vec![bytes(memory.live_bytes)];
    if let [first, .., last] = memory.history[..] {
        let seconds = ((last.at_ns - first.at_ns) as f64 / 1e9).round().max(1.0);
        let change = bytes(last.bytes.abs_diff(first.bytes));
        parts.push(match last.bytes.cmp(&first.bytes) {
            std::cmp::Ordering::Greater => format!("+{change} in {seconds} s"),
            std::cmp::Ordering::Less => format!("-{change} in {seconds} s"),
            _ if memory.history.iter().all(|sample| sample.bytes == last.bytes) => {
                format!("steady for {seconds} s")
            }
            _ => format!("the same as {seconds} s ago"),
        });
    }
    parts.extend(memory.peak_bytes.map(|peak| format!("peak {}", bytes(peak))));
    let wrapped = Some(memory.host_pointer_bytes).filter(|&wrapped| wrapped > 0);
    parts.extend(wrapped.map(|wrapped| format!("and {} of host pointers", bytes(wrapped))));
    parts
}

/// Such as `in clFinish for 8.01 s`.
pub fn doing(thread: &LiveThread) -> String {
    let (time, at_least) =
        (lasting(thread.duration_ns), if thread.is_at_least { "≥ " } else { "" });
    let site = thread.site.as_ref().map(|site| format!(", at {site}")).unwrap_or_default();
    match &thread.call {
        Some(call) => format!("in {call} for {at_least}{time}{site}"),
        None if thread.duration_ns < BETWEEN_CALLS_NS => "between calls".into(),
        None => format!("outside OpenCL for {time}"),
    }
}

/// Such as `gemm in flight for 3.20 s`.
pub fn oldest_command(queue: &LiveQueue, name: &str) -> String {
    let events: Vec<_> = queue.user_events.iter().map(u64::to_string).collect();
    let time = lasting(queue.at_front_ns);
    match events.as_slice() {
        [] => format!("{name} in flight for {time}"),
        [one] => format!("{name} has waited {time} for unset user event {one}"),
        _ => format!("{name} has waited {time} for unset user events {}", events.join(", ")),
    }
}
