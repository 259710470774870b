//! `clprof diff`

use crate::checks::*;
use crate::harness::*;
use std::path::{Path, PathBuf};

pub fn tests(suite: &mut Suite) {
    suite.test(the_limit_decides_the_exit_status);
    suite.test(reruns_pass_and_more_work_fails);
    suite.test(more_calls_and_more_memory_are_regressions);
    suite.test(bad_input_is_not_a_regression);
    suite.test(variants_meet_by_content_and_then_by_order);
    suite.test(pyopencl_kernels_of_one_name_are_compared_apart);
    suite.test(one_slower_shape_is_a_regression);
    suite.cases(&["k:400:50000:20:1050000", "k:400:50000:8:450000"], a_slow_tail_is_a_regression);
    suite.test(fewer_launches_are_not_faster_ones);
    suite.test(all_device_time_is_faster_when_many_short_commands_become_few_longer_ones);
    suite.test(run_time_and_ranges_fail_only_on_request);
    suite.test(one_run_is_uncertain_where_several_are_sure);
    suite.cases(
        &["fails:20:1000", "k:20:1000 crash", "k:9:1000 exit:3", "k:20:1000 refused", "read"],
        a_new_run_that_went_wrong_fails,
    );
    suite.test(a_status_that_the_old_run_had_too_is_no_failure);
    suite.test(runs_that_cannot_be_compared_are_refused);
    suite.test(a_trace_of_format_1_can_be_on_either_side);
}

/// The exit status and the JSON.
fn diff(limit: &str, old: &Path, new: &Path) -> (i32, Value) {
    let command = Run::clprof_command(["diff", "--format", "json", "--fail-above", limit]);
    let outcome = command.args([old, new]).attempt(Mode::Bare);
    (outcome.status.code().unwrap(), outcome.json())
}

/// The exit status, the JSON and standard error of a comparison with a limit of 10%.
fn gate(flags: &[&str], old: &[PathBuf], new: &[PathBuf]) -> (i32, Value, String) {
    let command =
        Run::clprof_command(["diff", "--format", "json", "--fail-above", "10"]).args(flags);
    let outcome = command.arg("--old").args(old).arg("--new").args(new).attempt(Mode::Bare);
    (outcome.status.code().unwrap(), outcome.json(), outcome.stderr)
}

/// The words of the line of the text that starts with `name`.
fn text_line(name: &str, old: &Path, new: &Path) -> String {
    let text = Run::clprof_command(["diff"]).args([old, new]).bare().stdout;
    let line = text.lines().find(|line| line.starts_with(name));
    line.unwrap_or_else(|| panic!("no {name} in\n{text}"))
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ")
}

fn timed_run(steps: &str) -> Run {
    Run::program("timed", Driver::Mock).args(steps.split(' '))
}

fn timed(steps: &str) -> [PathBuf; 1] {
    [timed_run(steps).attempt(Mode::Clprof).trace_path()]
}

fn on_mock(launches: &str, kernel_ns: &str) -> PathBuf {
    let run = Run::program("launches", Driver::Mock).arg(launches);
    run.env("MOCK_KERNEL_NS", kernel_ns).layer().trace_path()
}

fn the_limit_decides_the_exit_status() {
    let (old, new) = (on_mock("50", "100000"), on_mock("50", "150000"));
    let (status, json) = diff("30", &old, &new);
    let row = row_named(&json["kernels"], "inc");
    assert_eq!(
        (status, &row["change_percent"], &row["verdict"]),
        (1, &json!(50.0), &json!("slower"))
    );
    assert_eq!(json["regressions"], json!(["inc", "all device time"]));
    assert_eq!(diff("60%", &old, &new).0, 0);
    let (status, json) = diff("0", &new, &old);
    assert_eq!((status, &json["kernels"][0]["verdict"]), (0, &json!("faster")));
    assert_eq!(diff("30", &old, &on_mock("100", "100000")).0, 1);

    let text = Run::clprof_command(["diff"]).args([&old, &new]).bare().stdout;
    let line = text.lines().find(|line| line.starts_with("inc")).unwrap();
    let words: Vec<_> = line.split_whitespace().collect();
    assert_eq!(words.join(" "), "inc 50 100 → 150 µs 5.00 → 7.50 ms +50.0% slower");
}

fn reruns_pass_and_more_work_fails() {
    let run = |variant| {
        // With one worker, it makes no difference how many cores the other tests leave free.
        let run = Run::program("advice", Driver::Pocl).env("POCL_MAX_PTHREAD_COUNT", "1");
        run.args(["healthy", variant]).layer().trace_path()
    };
    // One run a side cannot tell a slower kernel from a machine that is busy throughout.
    let (mut old, mut same, mut slow) = (Vec::new(), Vec::new(), Vec::new());
    for _ in 0..5 {
        old.push(run("fixed"));
        same.push(run("fixed"));
        slow.push(run("slow"));
    }
    let judge = |new: &[PathBuf]| {
        let command = Run::clprof_command(["diff", "--fail-above", "50", "--old"]).args(&old);
        command.arg("--new").args(new).attempt(Mode::Bare)
    };
    let (rerun, slower) = (judge(&same), judge(&slow));
    assert!(rerun.status.success(), "{}", rerun.stdout);
    assert!(slower.status.code() == Some(1) && slower.stderr.contains("spin"), "{}", slower.stdout);
}

fn more_calls_and_more_memory_are_regressions() {
    let run = |rule, variant| {
        Run::program("advice", Driver::Mock).args([rule, variant]).layer().trace_path()
    };
    let regressions =
        |rule| diff("30", &run(rule, "fixed"), &run(rule, "slow")).1["regressions"].take();
    assert!(regressions("memory-growth").as_array().unwrap().contains(&json!("peak memory")));
    let found = regressions("small-blocking-transfers");
    assert!(found.as_array().unwrap().contains(&json!("clEnqueueWriteBuffer")), "{found}");
}

fn bad_input_is_not_a_regression() {
    let trace = on_mock("1", "1000");
    let status = |words: &[&str]| {
        let outcome = Run::clprof_command(["diff"]).arg(&trace).args(words).attempt(Mode::Bare);
        (outcome.status.code(), outcome.stderr)
    };
    let (code, message) = status(&["missing.pftrace"]);
    assert!(code == Some(2) && message.contains("missing.pftrace"), "{message}");
    for limit in ["--fail-above=-1", "--fail-above=nan", "--fail-above=lots"] {
        assert_eq!(status(&[trace.to_str().unwrap(), limit]).0, Some(2));
    }
}

fn variants_meet_by_content_and_then_by_order() {
    let old = timed("a:50:100000 b:50:2000000 c:50:500000");
    let (status, json, _) = gate(&[], &old, &timed("c:50:500000 b:50:2000000 a:50:100000"));
    assert_eq!((status, &json["regressions"]), (0, &json!([])));

    // The kernel "a" is edited and five times slower, while all three together take less time.
    let (status, json, _) = gate(&[], &old, &timed("edited:50:500000 b:50:1000000 c:50:500000"));
    assert_eq!((status, &json["regressions"]), (1, &json!(["by_offset [edited]"])));
    let expected = json!([
        ["by_offset [b]", "faster"],
        ["by_offset [edited]", "slower"],
        ["by_offset [c]", "same"]
    ]);
    assert_eq!(columns(&json["kernels"][0]["variants"], &["name", "verdict"]), expected);
    assert_eq!(json["kernels"][0]["variants"][1]["old_name"], "by_offset [a]");
}

fn pyopencl_kernels_of_one_name_are_compared_apart() {
    let run = |work: &str| {
        let run = Run::command(need_tool("python3")).arg(repository("tests/programs/namesakes.py"));
        let run = run.arg(work).env("PYTHONPATH", need_wheel("pyopencl").parent().unwrap());
        run.env("POCL_MAX_PTHREAD_COUNT", "1").on(Driver::Pocl).clprof().trace_path()
    };
    let (status, json) = diff("30", &run("5"), &run("50"));
    assert_eq!(status, 1, "{json:#}");
    assert!(json["regressions"][0].as_str().unwrap().contains("sin"), "{json:#}");
}

fn one_slower_shape_is_a_regression() {
    let run = |small_ns| timed(&format!("k:50:{small_ns}:0:0:64 k:50:2000000:0:0:4096"));
    let (status, json, _) = gate(&[], &run(100_000), &run(200_000));
    assert_eq!((status, &json["regressions"]), (1, &json!(["by_offset"])));
    let shapes = columns(&json["kernels"][0]["variants"][0]["shapes"], &["global", "regression"]);
    assert_eq!(shapes, json!([[[64, 1, 1], true], [[4096, 1, 1], false]]));
}

fn a_slow_tail_is_a_regression(steps: &str) {
    let (old, new) = (timed("k:400:50000"), timed(steps));
    assert_eq!(diff("30", &old[0], &new[0]).0, 1);
    assert!(text_line("by_offset", &old[0], &new[0]).ends_with("+100% slow tail"));
}

fn fewer_launches_are_not_faster_ones() {
    let line = text_line("by_offset", &timed("k:200:100000")[0], &timed("k:2:100000")[0]);
    assert_eq!(
        line,
        "by_offset 200 → 2 100 µs 20.0 ms → 200 µs -99.0% fewer launches, each as long"
    );
}

fn all_device_time_is_faster_when_many_short_commands_become_few_longer_ones() {
    let (_, json, _) = gate(&[], &timed("k:400:10000"), &timed("k:4:100000"));
    assert_eq!(
        [&json["kernels"][0]["verdict"], &json["device"]["verdict"]],
        ["less_often", "faster"]
    );
}

fn run_time_and_ranges_fail_only_on_request() {
    let (old, new) = (timed("push k:10:1000 pop"), timed("push k:10:1000 sleep:1500 pop"));
    let (status, json, _) = gate(&[], &old, &new);
    assert_eq!((status, &json["time"]["verdict"]), (0, &json!("slower")));
    assert_eq!(json["idle"][0]["cause"], "elsewhere");
    assert!(int(&json["idle"][0]["new"]["total_ns"]) >= 1_500_000_000);
    for (subject, name) in [("time", "run time without compilation"), ("kernels, Ranges", "step")] {
        let (status, json, _) = gate(&["--fail-on", subject], &old, &new);
        assert_eq!((status, &json["regressions"]), (1, &json!([name])));
    }
}

fn one_run_is_uncertain_where_several_are_sure() {
    // One launch in the new run is slow, which in a single run may be chance.
    let runs = |steps| [timed(steps), timed(steps)].concat();
    let (old, new) = (runs("k:50:100000"), runs("k:50:100000:50:20000000"));
    let (status, json, message) = gate(&[], &old[..1], &new[..1]);
    assert_eq!((status, &json["kernels"][0]["verdict"]), (0, &json!("uncertain")));
    assert!(message.contains("uncertain about by_offset"), "{message}");
    let text = Run::clprof_command(["diff"]).args([&old[0], &new[0]]).bare().stdout;
    assert!(text.contains("--old and --new"), "{text}");
    assert_eq!(gate(&[], &old, &new).0, 1);
}

fn a_new_run_that_went_wrong_fails(steps: &str) {
    let (status, json, message) = gate(&[], &timed("k:20:1000"), &timed(steps));
    let why = match steps {
        "read" => "launched no kernel",
        "k:9:1000 exit:3" => "exited with status 3",
        "k:20:1000 refused" => "had 1 failed command",
        "fails:20:1000" => "had 20 failed commands",
        _ => "crashed or was killed",
    };
    assert!(status == 1 && message.contains(why), "{status}: {message}");
    assert_eq!(items(&json["failures"]).len(), 1);
}

fn a_status_that_the_old_run_had_too_is_no_failure() {
    let run = timed("k:20:1000 exit:1");
    assert_eq!(gate(&[], &run, &run).0, 0);
}

fn runs_that_cannot_be_compared_are_refused() {
    let trimmed = |steps| [timed_run(steps).option("max-size", "64K").clprof().trace_path()];
    let (status, json, message) = gate(&[], &trimmed("k:2000:2000"), &trimmed("k:4400:2000"));
    assert!(status == 2 && message.contains("--max-size"), "{status}: {message}");
    assert_eq!(columns(&json["kernels"], &["change_percent", "verdict"]), json!([[null, "same"]]));

    let whole = timed("k:20:1000");
    let filtered = [timed_run("k:20:1000").option("dispatches", "1-5").clprof().trace_path()];
    for (old, why) in [(filtered, "different filters"), (timed("k:20:1000 crash"), "crashed")] {
        let (status, _, message) = gate(&[], &old, &whole);
        assert!(status == 2 && message.contains(why), "{status}: {message}");
        // Without a limit there is no verdict to refuse.
        assert!(
            Run::clprof_command(["diff"]).args([&old[0], &whole[0]]).bare().stderr.contains(why)
        );
    }
}

fn a_trace_of_format_1_can_be_on_either_side() {
    let stored = repository("tests/traces/format-1.pftrace");
    let report = Run::clprof_command(["report", "--format", "json"]).arg(&stored).bare().json();
    let (kernel, current) = (&report["kernels"][0], &timed("k:20:1000")[0]);
    for (side, traces) in [("old", [&stored, current]), ("new", [current, &stored])] {
        let json = Run::clprof_command(["diff", "--format", "json"]).args(traces).bare().json();
        let row = &row_named(&json["kernels"], kernel["name"].as_str().unwrap())[side];
        assert_eq!([&row["count"], &row["total_ns"]], [&kernel["count"], &kernel["total_ns"]]);
    }
}
