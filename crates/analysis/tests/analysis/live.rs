//! The window of `clprof top`, and the status of a process without an end.

use crate::{Analysed, pick};
use clprof_analysis::live::{Live, LiveDevice, Snapshot};
use clprof_analysis::timeline::{Cause, Idle};
use clprof_analysis::{Query, analyse_stream};
use clprof_format::read::Reader;
use clprof_format::schema::{Attached, Census, InFlight, Lost, Recording, Status, ThreadStatus};
use clprof_scenes::{MS, Trace, US};
use serde_json::json;

const SECOND: u64 = 1000 * MS;

fn feed(live: &mut Live, trace: &[u8]) {
    Reader::default().read(trace, |event| live.add(event)).unwrap();
}

fn snapshot(trace: &Trace, window_ns: u64) -> Snapshot {
    let query = Query::default();
    let mut live = Live::new(&query, window_ns);
    feed(&mut live, &trace.bytes);
    live.snapshot()
}

fn causes(idle: &[Idle]) -> Vec<(Cause, u64)> {
    idle.iter().map(|idle| (idle.cause, idle.total_ns)).collect()
}

/// The busy time, the idle time and each kind of time that is neither.
fn split(device: &LiveDevice) -> [u64; 5] {
    let (busy_ns, idle_ns) =
        (device.kernels_ns + device.transfers_ns, device.idle.iter().map(|it| it.total_ns).sum());
    let parts = [busy_ns, idle_ns, device.in_flight_ns, device.untimed_ns, device.unrecorded_ns];
    assert_eq!(parts.iter().sum::<u64>(), device.wall_ns);
    parts
}

/// A thread that has been in `clFinish` for `ns`, waiting for one launch.
fn waiting(ns: u64, user_events: &[u64]) -> Status {
    let call = Some("clFinish".into());
    Status {
        next_within_ns: Some(SECOND),
        threads: vec![ThreadStatus { thread: 101, call, duration_ns: ns, ..<_>::default() }],
        in_flight: vec![InFlight {
            name: "slow".into(),
            count: 1,
            pending_ns: ns,
            at_front_ns: ns,
            user_events: user_events.into(),
            ..InFlight::default()
        }],
    }
}

#[test]
fn a_window_over_a_whole_run_agrees_with_its_report() {
    for name in ["format-2/plain", "format-2/stacks", "format-2/compress", "format-1/processes"] {
        let path = format!("{}/../../tests/traces/{name}.pftrace", env!("CARGO_MANIFEST_DIR"));
        let (bytes, query) = (std::fs::read(path).unwrap(), Query::default());
        let report = analyse_stream(bytes.as_slice(), name, &query).unwrap();
        let mut live = Live::new(&query, 3600 * SECOND);
        feed(&mut live, &bytes);
        let snapshot = live.snapshot();
        assert!(!report.timeline.devices.is_empty());
        for wanted in &report.timeline.devices {
            let is_same = |it: &&LiveDevice| (it.pid, it.device) == (wanted.pid, wanted.device);
            let device = snapshot.devices.iter().find(is_same).unwrap();
            assert_eq!(
                (device.kernels_ns, device.transfers_ns, causes(&device.idle)),
                (wanted.kernels_ns, wanted.transfers_ns, causes(&wanted.idle)),
                "{name}"
            );
        }
        let kernels = report.kernels.iter().map(|row| (row.stats.count, row.stats.total_ns));
        let of_window = snapshot.kernels.iter().map(|row| (row.launches, row.total_ns));
        let add = |a: (u64, u64), b: (u64, u64)| (a.0 + b.0, a.1 + b.1);
        assert_eq!(of_window.reduce(add), kernels.reduce(add), "{name}");
    }
}

#[test]
fn only_the_window_counts_and_a_launch_across_its_edge_counts_in_part() {
    let mut trace = Trace::new();
    trace.kernel("old", 64, 5 * SECOND).kernel("edge", 64, 3 * SECOND);
    trace.call("clBuildProgram", 500 * MS).write_buffer(1 << 20, 500 * MS - 2 * US);
    let snapshot = snapshot(trace.fact(&Status::default()), 2 * SECOND);
    let [kernel] = &snapshot.kernels[..] else { panic!("{snapshot:?}") };
    assert_eq!(
        (&*kernel.label, kernel.launches, kernel.total_ns, kernel.mean_ns),
        ("edge", 1, SECOND, Some(3 * SECOND))
    );
    let idle = [(Cause::Building, 500 * MS), (Cause::InCall, 2 * US)];
    assert_eq!(causes(&snapshot.devices[0].idle), idle);
    assert_eq!(snapshot.per_second(snapshot.transfers[0].bytes), 524_288.0);
    assert!(!snapshot.is_shortened);
}

#[test]
fn a_launch_that_has_not_ended_is_neither_busy_nor_idle_unless_a_user_event_holds_it() {
    let after = |user_events: &[u64]| {
        let mut trace = Trace::new();
        trace.now += 20 * SECOND;
        snapshot(trace.fact(&waiting(8 * SECOND, user_events)), 5 * SECOND)
    };
    let (running, held) = (after(&[]), after(&[7]));
    assert_eq!(split(&running.devices[0]), [0, 0, 5 * SECOND, 0, 0]);
    assert_eq!(causes(&held.devices[0].idle), [(Cause::UserEvent, 5 * SECOND)]);
    let thread = &running.threads[0];
    assert_eq!((thread.duration_ns, thread.in_calls_ns), (8 * SECOND, 5 * SECOND));
    assert_eq!((&*held.queues[0].oldest, &*held.queues[0].user_events), ("slow", &[7][..]));
}

#[test]
fn the_window_ends_before_a_launch_that_has_only_just_begun() {
    let mut trace = Trace::new();
    trace.kernel("steady", 64, 10 * SECOND).now += 80 * MS;
    let snapshot = snapshot(trace.fact(&waiting(80 * MS, &[])), 5 * SECOND);
    assert_eq!(split(&snapshot.devices[0]), [5 * SECOND, 0, 0, 0, 0]);
}

#[test]
fn time_that_may_hide_a_command_is_never_called_idle() {
    let second_after = |begin: &dyn Fn(&mut Trace)| {
        let mut trace = Trace::new();
        trace.now += SECOND;
        begin(&mut trace);
        trace.now += 2 * SECOND;
        split(&snapshot(trace.fact(&Status::default()), SECOND).devices[0])
    };
    let attach = |busy| Attached { busy, ..Attached::default() };
    let (idle, untimed, unrecorded) =
        ([0, SECOND, 0, 0, 0], [0, 0, 0, SECOND, 0], [0, 0, 0, 0, SECOND]);
    assert_eq!(second_after(&|trace| _ = trace.fact(&Recording { on: false })), unrecorded);
    assert_eq!(second_after(&|trace| _ = trace.fact(&attach(true))), unrecorded);
    assert_eq!(second_after(&|trace| _ = trace.fact(&attach(true)).kernel("k", 1, US)), idle);
    assert_eq!(second_after(&|trace| _ = trace.fact(&attach(false))), idle);
    let sampled_out = |trace: &mut Trace| _ = trace.launch("opencl.untimed", "k", None, json!({}));
    assert_eq!(second_after(&sampled_out), untimed);
    let then_timed = |trace: &mut Trace| {
        sampled_out(trace);
        trace.kernel("k", 1, US);
    };
    assert_eq!(second_after(&then_timed), idle);

    let mut trace = Trace::new();
    trace.now += 5 * SECOND;
    let lost = snapshot(trace.fact(&Lost { records: 9 }).fact(&Status::default()), SECOND);
    assert_eq!((split(&lost.devices[0]), lost.lost_records), (unrecorded, 9));
}

#[test]
fn skipped_events_shorten_the_window_and_leave_the_rates_right() {
    let mut trace = Trace::new();
    (0..100).for_each(|_| _ = trace.kernel("k", 64, 100 * MS - 2 * US));
    let query = Query::default();
    let mut live = Live::new(&query, 5 * SECOND);
    feed(&mut live, &trace.fact(&Status::default()).bytes);
    live.skip_until(trace.now - SECOND);
    let snapshot = live.snapshot();
    assert_eq!((snapshot.window_ns, snapshot.is_shortened), (SECOND, true));
    assert_eq!(snapshot.per_second(snapshot.kernels[0].launches), 10.0);
    live.skip_until(trace.now);
    assert!(!live.has_figures());
}

#[test]
fn the_memory_trend_reaches_back_a_minute() {
    let mut trace = Trace::new();
    for second in 0..200 {
        trace.now += SECOND;
        trace.fact(&Census { live_bytes: 1000 * second, ..Census::default() });
        trace.fact(&Status::default());
    }
    let query = Query::default();
    let (mut live, mut last) = (Live::new(&query, SECOND), None);
    let read = Reader::default().read(trace.bytes.as_slice(), |event| {
        live.add(event);
        if event.name == "status" {
            last = Some(live.snapshot().memory);
        }
    });
    let (memory, _) = (last.unwrap(), read.unwrap());
    assert_eq!((memory.live_bytes, memory.history[0].bytes), (199_000, 139_000));
    assert_eq!(memory.history.len(), 61);
}

#[test]
fn a_report_has_the_last_status_until_its_call_returns_or_the_process_ends() {
    let mut trace = Trace::new();
    trace.now += 9 * SECOND;
    trace.fact(&waiting(8 * SECOND, &[7]));
    let unfinished = |trace: &Trace| pick(&trace.json()["unfinished"], &["name", "pending_ns"]);
    assert_eq!(unfinished(&trace), json!([["clFinish", 8 * SECOND], ["slow", 8 * SECOND]]));
    assert_eq!(trace.json()["processes"][0]["duration_ns"], 9 * SECOND);
    assert_eq!(unfinished(trace.clone().exit()), json!([]));

    trace.now -= 8 * SECOND;
    trace.call("clFinish", 9 * SECOND);
    assert_eq!(unfinished(&trace), json!([["slow", 8 * SECOND]]));
}
