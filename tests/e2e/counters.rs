//! Hardware counters on real devices. Attribution itself is tested in `crates/counters`.

use crate::checks::{assert_balanced, assert_whole};
use crate::harness::*;

const CPUS: &[Driver] = &[Driver::Pocl, Driver::Pocl7, Driver::Intel];

pub fn tests(suite: &mut Suite) {
    suite.on(CPUS, task_clock_is_the_time_that_the_kernel_ran);
    suite.test(the_programs_own_threads_are_not_counted);
    suite.test(tracks_lie_under_the_device_and_follow_the_kernels);
    suite.test(groups_take_turns_by_kernel_or_by_shape);
    suite.test(filters_apply_and_what_they_hide_still_overlaps);
    suite.test(short_dispatches_are_marked);
    suite.test(a_user_event_is_never_waited_for);
    suite.test(an_unknown_counter_gets_the_nearest_name);
    suite.test(a_device_without_counters_still_has_its_timeline);
    suite.test(the_listing_names_what_can_be_taken);
    suite.on(&[Driver::Gpu], known_bytes_and_instructions_are_reported);
    suite.on(&[Driver::Gpu], two_groups_give_both_for_one_kernel);
    suite.on(&[Driver::Gpu], missing_cupti_gets_the_fix_and_leaves_the_timeline);
    suite.on(&[Driver::Gpu], registers_come_on_request_even_from_a_cached_build);
}

/// Skips the test unless the machine's GPU is NVIDIA's and this user may read its counters.
fn need_nvidia_counters(driver: Driver) {
    driver.vendors();
    let Ok(parameters) = std::fs::read_to_string("/proc/driver/nvidia/params") else {
        skip("the GPU is not NVIDIA's");
    };
    if parameters.contains("RmProfilingAdminOnly: 1") {
        need_root("read this GPU's counters");
    }
}

fn on_cpu(driver: Driver, scenario: &str, counters: &str) -> Run {
    need_perf_events();
    Run::program("counters", driver).arg(scenario).option("counters", counters)
}

fn on_gpu(driver: Driver, counters: &str) -> Run {
    need_nvidia_counters(driver);
    Run::program("counters_gpu", driver).option("counters", counters)
}

/// The exported rows, in the order of dispatch.
fn rows(outcome: &Outcome) -> Vec<Value> {
    let export = Run::clprof_command(["export", "--what", "counters", "--format", "jsonl"]);
    let lines = export.arg(outcome.trace_path()).bare().stdout;
    let mut rows: Vec<Value> =
        lines.lines().map(|row| serde_json::from_str(row).unwrap()).collect();
    rows.sort_by_key(|row| row["dispatch_id"].as_u64());
    rows
}

fn column(rows: &[Value], name: &str) -> Value {
    rows.iter().map(|row| row[name].clone()).collect()
}

fn total(rows: &[Value], name: &str) -> f64 {
    rows.iter().map(|row| row[name].as_f64().unwrap()).sum()
}

#[track_caller]
fn assert_near(value: f64, truth: f64, tolerance: f64) {
    assert!((value / truth - 1.0).abs() <= tolerance, "{value} is not near {truth}");
}

fn task_clock_is_the_time_that_the_kernel_ran(driver: Driver) {
    let outcome = on_cpu(driver, "chained", "task-clock").like_bare(Mode::Clprof);
    let rows = rows(&outcome);
    assert_eq!(column(&rows, "inexact"), json!(vec![Value::Null; 8]));
    let (chain, cpu_ns) = (&rows[2..], outcome.numbers("cpu_us")[0] as f64 * 1e3);
    assert_near(total(chain, "counter_value"), cpu_ns, 0.25);
    // On a busy machine a kernel also waits for a processor, and then takes longer than it runs.
    if cpu_ns > 0.95 * total(chain, "duration_ns") {
        assert_near(total(chain, "counter_value"), total(chain, "duration_ns"), 0.25);
    }
    // The first launches were compiled, just before they started.
    let mut later: Vec<_> = chain.chunks(2).map(|pair| total(pair, "counter_value")).collect();
    later.sort_by(f64::total_cmp);
    assert_near(total(&rows[..2], "counter_value"), later[1], 0.4);
}

fn the_programs_own_threads_are_not_counted() {
    let rows = rows(&on_cpu(Driver::Pocl, "alone", "task-clock").layer());
    assert_eq!(rows.len(), 4);
    assert!(total(&rows, "counter_value") < 1.1 * total(&rows, "duration_ns"), "{rows:?}");
}

fn tracks_lie_under_the_device_and_follow_the_kernels() {
    let outcome = on_cpu(Driver::Pocl, "chained", "compute").layer();
    let trace = outcome.trace();
    let parent = "select p.name like 'Device 0: %' from track t \
        join track p on p.id = t.parent_id where t.name = 'task-clock'";
    assert_eq!(trace.column(parent), json!([1]));
    let during_kernels = trace.int(
        "with step as (select ts, lead(ts) over (order by ts) as until, value from counter c \
           join counter_track t on t.id = c.track_id where t.name = 'task-clock') \
         select cast(sum(value / 1e9 * (min(until, k.ts + k.dur) - max(step.ts, k.ts))) as int) \
         from step join slice k on k.ts < until and step.ts < k.ts + k.dur \
         where k.category = 'opencl.kernel'",
    );
    let rows: Vec<_> =
        rows(&outcome).into_iter().filter(|r| r["counter_name"] == "task-clock").collect();
    assert_near(during_kernels as f64, total(&rows, "counter_value"), 0.15);
}

fn groups_take_turns_by_kernel_or_by_shape() {
    let (time, faults) = ("task-clock", "page-faults");
    let run = on_cpu(Driver::Pocl, "shapes", "task-clock;faults");
    let by_kernel = run.clprof();
    assert_eq!(column(&rows(&by_kernel), "counter_name"), json!([time, faults, time, faults]));
    assert_eq!(by_kernel.report()["processes"][0]["counter_setups"][0]["serialised"], false);
    let by_shape = run.option("multiplex", "launch").clprof();
    assert_eq!(column(&rows(&by_shape), "counter_name"), json!([time, time, faults, faults]));
}

fn filters_apply_and_what_they_hide_still_overlaps() {
    let run = on_cpu(Driver::Pocl, "overlap", "task-clock").env("POCL_MAX_PTHREAD_COUNT", "4");
    let rows_of = |run: Run| rows(&run.option("exclude-kernels", "more").layer());
    let both = rows_of(run.clone());
    assert_eq!(column(&both, "kernel_name"), json!(["spin", "spin"]));
    assert_eq!(column(&both, "inexact"), json!([null, "overlapped"]));
    assert_eq!(column(&rows_of(run.option("dispatches", "2")), "inexact"), json!(["overlapped"]));
}

fn short_dispatches_are_marked() {
    let run = on_cpu(Driver::Pocl, "brief", "task-clock").option("counter-interval", "50ms");
    let report = run.clprof().report();
    let kernel = row_named(&report["kernels"], "inc");
    assert_eq!(kernel["counted_dispatches"], json!({"too_short": 5}));
    assert_eq!(kernel["inexact_counters"], json!(["task-clock"]));
}

fn a_user_event_is_never_waited_for() {
    let outcome = on_cpu(Driver::Pocl, "gated", "memory;compute").like_bare(Mode::Layer);
    let report = outcome.report();
    assert_eq!(row_named(&report["kernels"], "spin")["counted_dispatches"], json!({"exact": 3}));
}

fn an_unknown_counter_gets_the_nearest_name() {
    let run = on_cpu(Driver::Pocl, "brief", "task-clok,page-faults");
    let refused = run.attempt(Mode::Clprof);
    assert_eq!((refused.status.code(), refused.stdout.as_str()), (Some(2), ""));
    let recorded = run.layer();
    for outcome in [&refused, &recorded] {
        assert!(outcome.stderr.contains("did you mean task-clock?"), "{}", outcome.stderr);
    }
    assert_eq!(rows(&recorded)[0]["counter_name"], "page-faults");
}

fn a_device_without_counters_still_has_its_timeline() {
    let run = Run::program("launches", Driver::Mock).arg("7").option("counters", "memory");
    for &mode in Mode::TRACED {
        let outcome = run.like_bare(mode);
        assert!(outcome.stderr.contains("none are taken"), "{}", outcome.stderr);
        assert_whole(&outcome.report(), 7);
        assert_balanced(&outcome);
    }
}

fn the_listing_names_what_can_be_taken() {
    need_perf_events();
    let listing = Run::clprof_command(["counters", "CLOCK"]).on(Driver::Pocl).bare().stdout;
    assert!(listing.contains("  task-clock  ") && !listing.contains("minor-faults"), "{listing}");
    let without = Run::clprof_command(["counters"]).on(Driver::Mock).bare().stdout;
    assert!(without.contains("No counters: clprof has counters only for"), "{without}");
}

fn known_bytes_and_instructions_are_reported(driver: Driver) {
    need_idle_gpu();
    let outcome = on_gpu(driver, "memory,compute").like_bare(Mode::Clprof);
    let mut checked = 0;
    for row in rows(&outcome) {
        let [kernel, counter] =
            ["kernel_name", "counter_name"].map(|key| row[key].as_str().unwrap());
        let (truth, tolerance) = match &kernel[..4] {
            "copy" if counter.starts_with("dram__bytes") => (f64::from(1 << 30), 0.02),
            "math" if counter.starts_with("sm__inst") => (f64::from(1 << 25) / 32.0 * 1000.0, 0.05),
            _ => continue,
        };
        assert_eq!(row["inexact"], Value::Null, "{row}");
        assert_near(row["counter_value"].as_f64().unwrap(), truth, tolerance);
        checked += 1;
    }
    assert_eq!(checked, 2 * 50 + 30);
    let kernels = &outcome.report()["kernels"];
    let limits =
        ["copy_chained", "math_chained"].map(|name| &row_named(kernels, name)["limited_by"]);
    assert_eq!(limits, ["memory", "compute"]);
}

fn two_groups_give_both_for_one_kernel(driver: Driver) {
    need_idle_gpu();
    let run = on_gpu(driver, "sm__inst_executed;sm__warps_launched");
    let report = run.like_bare(Mode::Layer).report();
    let counters = &row_named(&report["kernels"], "math_chained")["counters"];
    let warps = f64::from(1 << 20);
    assert_near(counters["sm__warps_launched.sum"].as_f64().unwrap(), warps, 0.05);
    assert_near(counters["sm__inst_executed.sum"].as_f64().unwrap(), warps * 1000.0, 0.05);
}

fn missing_cupti_gets_the_fix_and_leaves_the_timeline(driver: Driver) {
    let outcome = on_gpu(driver, "memory").option("cupti", scratch()).clprof();
    assert!(outcome.stderr.contains("there is no libcupti at"), "{}", outcome.stderr);
    assert_eq!(row_named(&outcome.report()["kernels"], "copy_alone")["timed"], 10);
}

fn registers_come_on_request_even_from_a_cached_build(driver: Driver) {
    need_nvidia_counters(driver);
    for _ in 0..2 {
        let run = Run::program("counters_gpu", driver).switch("registers");
        let report = run.like_bare(Mode::Layer).report();
        let resources = &row_named(&report["kernels"], "copy_alone")["resources"][0];
        assert!(resources["registers"].as_u64() > Some(0), "{resources}");
        assert_eq!(resources["spill_bytes"], 0);
    }
}
