//! `--summary-only`, `--max-size` and `--compress` keep a trace small and true.

use crate::checks::*;
use crate::harness::*;
use std::fs;

pub fn tests(suite: &mut Suite) {
    suite.cases(Mode::TRACED, a_summary_has_the_totals_of_a_whole_trace);
    suite.test(a_summary_takes_constant_space);
    suite.test(a_summary_can_be_read_while_the_program_runs);
    suite.on_each(
        &[Driver::Mock],
        &[(Mode::Layer, false), (Mode::Clprof, true)],
        max_size_keeps_the_newest,
    );
    suite.on_each(&[Driver::Pocl], &[(Mode::Clprof, false)], max_size_keeps_the_newest);
    suite.cases(&["max-size", "summary-only"], several_processes_share_a_small_file);
    suite.test(a_variable_inside_a_run_cannot_mislabel_its_trace);
    suite.test(a_draft_that_a_killed_process_left_is_replaced);
    suite.cases(Mode::TRACED, compression_changes_only_the_size);
}

fn size(outcome: &Outcome) -> u64 {
    fs::metadata(outcome.trace_path()).unwrap().len()
}

/// What does not change from one run on the mock to the next.
fn totals(report: &Value) -> Value {
    let device = ["name", "count", "timed", "total_ns", "min_ns", "max_ns", "bytes"];
    json!({
        "kernels": columns(&report["kernels"], &device),
        "transfers": columns(&report["transfers"], &device),
        "calls": counts_by_name(&report["calls"]),
        "ranges": columns(&report["ranges"], &["name", "count", "commands", "device_ns"]),
        "failures": columns(&report["failures"], &["name", "state", "count"]),
        "objects": report["objects"],
        "leaks": report["leaks"],
        "peak": report["memory"]["peak_bytes"],
        "complete": report["complete"],
    })
}

const WORK: &str = "a_20us:30 b_1ms:2 a_20us:5:64 fails:1 read chain:300 leak:999";

fn a_summary_has_the_totals_of_a_whole_trace(mode: Mode) {
    let run = script(Driver::Mock, WORK);
    let whole = run.layer().report();
    let trace = run.switch("summary-only").attempt(mode).success().trace();
    assert_eq!(row_named(&whole["kernels"], "a_20us")["total_ns"], 35 * 20_000);
    assert_eq!(totals(&trace.report()), totals(&whole));
    assert_eq!(trace.count("category not in ('clprof', 'opencl.objects')"), 0);
}

fn a_summary_takes_constant_space() {
    let [short, long] = [3000, 60_000].map(|links| {
        let run = script(Driver::Mock, &format!("chain:{links} tick:50"));
        let outcome = run.env("MOCK_KERNEL_NS", "100").switch("summary-only").layer();
        assert_eq!(row_named(&outcome.report()["ranges"], "link")["count"], links);
        (size(&outcome), outcome.peak_kib)
    });
    // Histograms gain a few buckets, and the ring comes to be used in full.
    assert!(long.0 < 64 << 10 && long.0 < 3 * short.0, "bytes: {short:?} {long:?}");
    assert!(long.1 < short.1 + 3000, "KiB of memory: {short:?} {long:?}");
}

fn a_summary_can_be_read_while_the_program_runs() {
    let mut running = script(Driver::Mock, "a:7 wait").switch("summary-only").start(Mode::Layer);
    let report = running.wait_for_report(|report| count_of(&report["kernels"], "a") == 7);
    assert_eq!(report["complete"], false);
    assert_eq!(count_of(&running.finish().success().report()["kernels"], "a"), 7);
}

fn max_size_keeps_the_newest((driver, (mode, compress)): (Driver, (Mode, bool))) {
    let run = script(driver, "name leak:5000 first:1 chain:4000").option("max-size", "96KiB");
    let run = if compress { run.switch("compress") } else { run };
    let outcome = run.switch("leaks").attempt(mode).success();
    assert!((32 << 10..=96 << 10).contains(&size(&outcome)), "{}", size(&outcome));
    let trace = outcome.trace();
    let kept = format!(
        "select s.name, track.name, max(s.$dispatch), max(s.$dispatch) - min(s.$dispatch) + 1 - count(*)
         from slice s join track on track.id = s.track_id where {KERNEL} group by 1, 2"
    );
    assert_eq!(trace.rows(&kept), json!([["inc", "Queue 0: main queue", 4000, 0]]));
    // The program of `first` was released before the oldest event that is left.
    let sources = "select $program from slice where name = 'clCreateProgramWithSource-args'";
    assert_eq!(trace.column(sources), json!(["clkp_p0"]));

    let report = trace.report();
    assert_eq!(count_of(&report["kernels"], "inc"), trace.count(KERNEL));
    assert_eq!(columns(&report["leaks"], &["bytes"]), json!([[5000]]));
    assert_eq!(report["leaks"][0]["stack"][0]["function"], "main");
    assert_eq!(json!([report["complete"], report["warnings"]]), json!([true, []]));
    assert!(report["notes"].to_string().contains("trimmed"), "{}", report["notes"]);
    assert_eq!(fs::read_dir(&outcome.folder).unwrap().count(), 1, "no draft is left");
}

fn several_processes_share_a_small_file(option: &str) {
    let tree =
        r#""$0" first:1 chain:1500 & "$0" second:1 chain:1500; wait; "$0" chain:1500 last:9"#;
    let run = Run::command("sh").args(["-c", tree]).arg(program_path("script")).on(Driver::Mock);
    let is_summary = option == "summary-only";
    let run = if is_summary { run.switch(option) } else { run.option(option, "64K") };
    let outcome = run.switch("compress").clprof();
    assert!(size(&outcome) <= 64 << 10, "{}", size(&outcome));
    let trace = outcome.trace();
    assert_eq!(trace.int("select count(*) from process where name = 'script'"), 3);
    let report = trace.report();
    assert_eq!(columns(&report["processes"], &["complete"]), json!([[true], [true], [true]]));
    assert_eq!(row_named(&report["objects"], "event")["created"], 4500);
    let counts = ["first", "last"].map(|name| count_of(&report["kernels"], name));
    assert_eq!(counts, [i64::from(is_summary), 9]);
    assert_eq!(count_of(&report["kernels"], "inc") == 4500, is_summary);
}

fn compression_changes_only_the_size(mode: Mode) {
    let run = script(Driver::Mock, WORK);
    let (plain, packed) = (run.layer(), run.switch("compress").attempt(mode).success());
    assert!(size(&packed) * 3 < size(&plain), "{} and {}", size(&packed), size(&plain));
    let trace = packed.trace();
    assert_eq!(trace.count(KERNEL), 337);
    assert_eq!(totals(&trace.report()), totals(&plain.report()));
}

fn a_variable_inside_a_run_cannot_mislabel_its_trace() {
    let run = Run::command("env").args(["CLPROF_SUMMARY_ONLY=1", "CLPROF_KERNELS=^a"]);
    let outcome = run.arg(program_path("script")).args(["a:3", "b:2"]).on(Driver::Mock).clprof();
    assert!(outcome.stderr.contains("CLPROF_SUMMARY_ONLY is ignored"), "{}", outcome.stderr);
    let trace = outcome.trace();
    assert_eq!(trace.count(KERNEL), 3);
    assert_eq!(trace.report()["processes"][0]["options"], json!({"kernels": "^a"}));
}

fn a_draft_that_a_killed_process_left_is_replaced() {
    let run = Run::command("sh").args(["-c", r#"touch a.$$.part && exec "$0" chain:500"#]);
    let run = run.arg(program_path("script")).on(Driver::Mock).option("output", "a.pftrace");
    let outcome = run.option("max-size", "32K").layer();
    assert!(size(&outcome) <= 32 << 10);
    assert_eq!(outcome.report()["complete"], true);
    let files = fs::read_dir(&outcome.folder).unwrap().map(|file| file.unwrap().path());
    assert_eq!(files.filter(|path| path.extension() == Some("part".as_ref())).count(), 0);
}
