//! The numbers.

use crate::{Analysed, pick};
use clprof_analysis::Query;
use clprof_analysis::suppressions::Suppressions;
use clprof_analysis::tables::{Group, Sort};
use clprof_format::schema::{Category, End, Ending, Leak, Summary};
use clprof_format::stats::Tally;
use clprof_scenes::{self as scenes, MS, Trace, US};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn statistics_are_exact_for_few_launches(mut times in prop::collection::vec(0..10 * MS, 1..200)) {
        let mut trace = Trace::new();
        times.iter().for_each(|&ns| _ = trace.kernel("k", ns % 3, ns));
        times.sort_unstable();
        let (count, total) = (times.len(), times.iter().sum::<u64>());
        let quantile = |share: f64| times[(count as f64 * share - 1e-9) as usize];
        let keys = ["count", "timed", "total_ns", "min_ns", "p50_ns", "p99_ns", "max_ns"];
        let wanted = json!([[count, count, total, times[0], quantile(0.5), quantile(0.99), times[count - 1]]]);
        prop_assert_eq!(pick(&trace.json()["kernels"], &keys), wanted);
    }
}

#[test]
fn quantiles_of_many_launches_are_close() {
    let mut trace = Trace::new();
    (1..=20_000).for_each(|n| _ = trace.kernel("k", 1, n * US));
    let stats = &trace.report(&Query::default()).kernels[0].stats;
    assert!(stats.p50_ns.unwrap().abs_diff(10 * MS) <= 10 * MS / 250);
    assert_eq!((stats.total_ns, stats.max_ns), (10_000 * 20_001 * US, Some(20 * MS)));
}

#[test]
fn rows_are_grouped_and_sorted_as_asked() {
    let mut trace = scenes::ranks();
    trace.kernel("step", 128, 5 * US).kernel("step", 128, 5 * US).kernel("add", 1, US);
    let rows = |group_by: &[Group], sort, keys: &[&str]| {
        let report = trace.report(&Query { group_by: group_by.into(), sort, ..Query::default() });
        pick(&json!(report.kernels), keys)
    };
    assert_eq!(rows(&[], Sort::Name, &["name", "count"]), json!([["add", 1], ["step", 5]]));
    let shapes = json!([[[64, 1, 1], 3], [[128, 1, 1], 2], [[1, 1, 1], 1]]);
    assert_eq!(rows(&[Group::Shape], Sort::Count, &["global", "count"]), shapes);
    let processes = json!([[2, 3 * MS], [1, 2 * MS], [0, MS], [0, US]]);
    assert_eq!(rows(&[Group::Process], Sort::Max, &["process", "max_ns"]), processes);
}

#[test]
fn commands_without_a_good_time_are_in_no_total() {
    let report = scenes::killed().json();
    assert_eq!(pick(&report["kernels"], &["count", "total_ns"]), json!([[1, MS]]));
    assert_eq!(
        pick(&report["failures"], &["state", "count"]),
        json!([["failed", 1], ["invalid", 1]])
    );
    let unfinished = json!([["clFinish", 101, 1, []], ["step", null, 3, [7]]]);
    assert_eq!(
        pick(&report["unfinished"], &["name", "thread", "count", "user_events"]),
        unfinished
    );
    assert_eq!((&report["complete"], &report["lost_records"]), (&json!(false), &json!(12)));
}

#[test]
fn launches_that_were_never_timed_have_no_mean() {
    let report = Trace::new().launch("opencl.untimed", "k", None, json!({})).json();
    let keys = ["count", "timed", "total_ns", "mean_ns", "estimated"];
    assert_eq!(pick(&report["kernels"], &keys), json!([[1, 0, 0, null, false]]));
}

#[test]
fn each_shape_is_estimated_from_its_own_launches() {
    let mut trace = Trace::new();
    trace.kernel("k", 1, US).kernel("k", 2, MS);
    (0..99).for_each(|_| {
        _ = trace.launch("opencl.untimed", "k", None, json!({"gidX": 1, "program": "clkp_p0"}))
    });
    let keys = ["count", "timed", "total_ns", "estimated"];
    assert_eq!(pick(&trace.json()["kernels"], &keys), json!([[101, 2, MS + 100 * US, true]]));
}

#[test]
fn a_summary_counts_as_its_events_would() {
    let mut tally = Tally::default();
    [100, 200].iter().for_each(|&ns| tally.add(ns, 1));
    let summary = |category| Summary {
        category,
        name: "x".into(),
        tally: tally.clone(),
        errors: 1,
        bytes: 64,
        ..Summary::default()
    };
    let mut trace = Trace::new();
    for category in [Category::Api, Category::Transfer, Category::Failed] {
        trace.fact(&summary(category));
    }
    let report = trace.exit().json();
    assert_eq!(pick(&report["calls"], &["count", "errors", "p50_ns"]), json!([[2, 1, 100]]));
    assert_eq!(pick(&report["transfers"], &["bytes", "total_ns"]), json!([[64, 300]]));
    assert_eq!(pick(&report["failures"], &["kind", "count"]), json!([["command", 2], ["call", 1]]));
}

#[test]
fn clkp_names_give_the_same_kernels() {
    let with = json!({"category": "opencl.kernel", "kernel_name": "inc"});
    let report = Trace::new().on_queue("clkp", "clkp_p0-inc-1024.1.1", Some(US), with).json();
    assert_eq!(pick(&report["kernels"], &["name", "total_ns"]), json!([["inc", US]]));
}

#[test]
fn rates_come_from_exact_dispatches_of_each_group() {
    let report = scenes::counted().json();
    let limits = json!([["copy", "memory"], ["multiply", "compute"], ["chase", null]]);
    assert_eq!(pick(&report["kernels"], &["name", "limited_by"]), limits);
    let [copy, chase] = [0, 2].map(|row| &report["kernels"][row]);
    assert_eq!(copy["counters"]["dram__bytes_read.sum"], 4e8);
    assert_eq!(copy["bandwidth"], json!({"per_second": 8e11, "share_of_peak": 0.8, "exact": true}));
    assert_eq!(copy["instruction_rate"]["share_of_peak"], 0.05);
    assert_eq!(chase["bandwidth"]["exact"], false);
}

#[test]
fn only_exact_counts_can_show_that_a_kernel_is_near_neither_peak() {
    use clprof_format::schema::{CounterSetup, CounterValue, DispatchCounters};
    let limit = |inexact: Option<&str>| {
        let mut trace = Trace::new();
        let peak = Some(1e12);
        trace.fact(&CounterSetup {
            peak_bytes_per_second: peak,
            peak_instructions_per_second: peak,
            ..Default::default()
        });
        let names = ["dram__bytes_read.sum", "dram__bytes_write.sum", "sm__inst_executed.sum"];
        trace.kernel("chase", 1, US).fact(&DispatchCounters {
            command: 1,
            kernel_name: "chase".into(),
            duration_ns: US,
            values: names.map(|name| CounterValue { name: name.into(), value: 1e5 }).into(),
            inexact: inexact.map(String::from),
            ..Default::default()
        });
        trace.exit().json()["kernels"][0]["limited_by"].clone()
    };
    assert_eq!([limit(None), limit(Some("too_short"))], [json!("latency"), json!(null)]);
}

#[test]
fn counters_follow_their_launch_shape() {
    let report =
        scenes::counted().report(&Query { group_by: vec![Group::Shape], ..Query::default() });
    let longer = report.kernels.iter().find(|row| row.shape.global == Some([2, 1, 1])).unwrap();
    assert_eq!(json!(longer)["counters"], json!({"sm__inst_executed.sum": 1e8}));
}

#[test]
fn a_mean_of_a_few_long_dispatches_is_marked_and_has_its_unit() {
    use clprof_format::schema::{CounterValue, DispatchCounters};
    let mut trace = Trace::new();
    (0..30).for_each(|_| _ = trace.kernel("k", 1, 100 * US));
    let values = vec![CounterValue { name: "task-clock".into(), value: 6e7 }];
    let counted = DispatchCounters {
        command: 31,
        kernel_name: "k".into(),
        duration_ns: 30 * MS,
        values,
        ..Default::default()
    };
    let kernel = &trace.kernel("k", 1, 30 * MS).fact(&counted).json()["kernels"][0];
    assert_eq!(
        kernel["biased_counters"],
        json!({"task-clock": {"dispatches": 1, "mean_ns": 30 * MS}})
    );
    assert_eq!(kernel["counter_units"], json!({"task-clock": "ns"}));
}

#[test]
fn leaked_bytes_include_what_is_kept_alive_and_not_what_is_suppressed() {
    assert_eq!(scenes::leaky().json()["memory"]["leaked_bytes"], 4 << 20);
    let suppressions = Suppressions::parse("libfft\nevent:*").unwrap();
    let report = json!(scenes::leaky().report(&Query { suppressions, ..Query::default() }));
    assert_eq!(pick(&report["leaks"], &["type", "count"]), json!([["svm", 2]]));
    assert_eq!(pick(&report["suppressed_leaks"], &["type"]), json!([["sub_buffer"], ["event"]]));
    assert_eq!(report["memory"]["leaked_bytes"], 3 << 20);
}

#[test]
fn only_a_process_that_exited_can_leak() {
    for &ending in Ending::ALL {
        let mut trace = Trace::new();
        trace.fact(&Leak { count: 1, ..Leak::default() }).fact(&End { ending, ..End::default() });
        let leaks = trace.report(&Query::default()).objects.leaks;
        assert_eq!(leaks.len(), usize::from(ending == Ending::Exit));
    }
}

#[test]
fn the_curve_of_memory_keeps_its_peak_when_thinned_out() {
    use clprof_format::schema::{Alloc, Free};
    let mut trace = Trace::new();
    for id in 0..5000 {
        let bytes = if id == 1234 { 1 << 30 } else { 16 };
        trace.fact(&Alloc { id, bytes, ..Alloc::default() }).now += US;
        trace.fact(&Free { id, ..Free::default() }).now += US;
    }
    let steps = trace.report(&Query { pictures: true, ..Query::default() }).allocations.steps;
    assert_eq!(steps.iter().map(|step| step.highest_bytes).max(), Some(1 << 30));
    assert!(steps.len() <= 1024 && steps.last().unwrap().final_bytes == 0);
}

#[test]
fn times_count_from_a_call_that_precedes_the_process_fact() {
    let mut trace = scenes::leaky();
    let before = trace.json();
    trace.now = before["processes"][0]["start_ns"].as_u64().unwrap() - 7 * MS;
    let after = trace.call("clGetPlatformIDs", US).json();
    for figure in ["/processes/0/duration_ns", "/memory/peak_after_ns"] {
        let [before, after] = [&before, &after].map(|report| report.pointer(figure).unwrap());
        assert_eq!(*after, before.as_u64().unwrap() + 7 * MS, "{figure}");
    }
}
