//! `clprof diff`

use crate::harness::*;
use std::path::{Path, PathBuf};

pub fn tests(suite: &mut Suite) {
    suite.test(the_limit_decides_the_exit_status);
    suite.test(reruns_pass_and_more_work_fails);
    suite.test(more_calls_and_more_memory_are_regressions);
    suite.test(bad_input_is_not_a_regression);
}

/// The exit status and the JSON.
fn diff(limit: &str, old: &Path, new: &Path) -> (i32, Value) {
    let command = Run::clprof_command(["diff", "--format", "json", "--fail-above", limit]);
    let outcome = command.args([old, new]).attempt(Mode::Bare);
    (outcome.status.code().unwrap(), outcome.json())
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
    assert_eq!(words.join(" "), "inc 50 50 5.00 ms 7.50 ms +50.0% slower");
}

fn reruns_pass_and_more_work_fails() {
    let run = |variant| {
        // With one worker, it makes no difference how many cores the other tests leave free.
        let run = Run::program("advice", Driver::Pocl).env("POCL_MAX_PTHREAD_COUNT", "1");
        run.args(["healthy", variant]).layer().trace_path()
    };
    let old = run("fixed");
    for _ in 0..20 {
        let (status, json) = diff("30", &old, &run("fixed"));
        assert_eq!(status, 0, "{json:#}");
    }
    let (status, json) = diff("30", &old, &run("slow"));
    assert_eq!((status, &json["regressions"][0]), (1, &json!("spin")), "{json:#}");
}

fn more_calls_and_more_memory_are_regressions() {
    let run = |rule, variant| {
        Run::program("advice", Driver::Mock).args([rule, variant]).layer().trace_path()
    };
    let regressions =
        |rule| diff("30", &run(rule, "fixed"), &run(rule, "slow")).1["regressions"].take();
    assert!(regressions("allocation-in-loop").as_array().unwrap().contains(&json!("peak memory")));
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
