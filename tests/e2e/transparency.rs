//! A program cannot tell that it is traced.

use crate::checks::*;
use crate::harness::*;
use std::collections::BTreeMap;

pub fn tests(suite: &mut Suite) {
    suite.on(Driver::ALL, forced_profiling_is_hidden);
    suite.test(a_driver_that_refuses_profiling_still_makes_the_queue);
    suite.on(Driver::ALL, failing_calls_fail_as_they_do_bare);
    suite.on_each(Driver::ALL, COMPLETIONS, events_belong_to_the_program);
    suite.on_each(Driver::ALL, COMPLETIONS, callbacks_may_call_opencl);
    suite.cases(COMPLETIONS, reference_counts_and_destructors_are_as_bare);
    suite.cases(COMPLETIONS, only_callback_completion_sets_callbacks_and_neither_waits);
    suite.test(commands_are_collected_when_the_driver_refuses_callbacks);
    suite.cases(Mode::TRACED, signals_errno_and_children_are_untouched);
    suite.test(an_old_driver_gets_no_newer_call);
    suite.cases(Mode::TRACED, a_thread_is_cancelled_where_it_would_be_bare);
    suite.cases(&["traps", "small_stack"], a_strict_program_survives_every_option);
}

/// Adds the argument `all` on the mock.
fn thorough(program: &str, driver: Driver) -> Run {
    Run::program(program, driver).args((driver == Driver::Mock).then_some("all"))
}

fn forced_profiling_is_hidden(driver: Driver) {
    let outcome = thorough("queues", driver).like_bare(Mode::Layer);
    let queues = outcome.stdout.matches(": made").count() as i64;
    assert!(queues >= 6, "{}", outcome.stdout);
    assert_whole(&outcome.report(), queues);
    assert_causal(&outcome.trace());
}

fn a_driver_that_refuses_profiling_still_makes_the_queue() {
    let outcome =
        thorough("queues", Driver::Mock).env("MOCK_REFUSE_PROFILING", "1").like_bare(Mode::Layer);
    let queues = outcome.stdout.matches(": made").count();
    let launches =
        outcome.trace().rows("select category, count(*) from slice where name = 'inc' group by 1");
    assert_eq!(launches, json!([["opencl.untimed", queues]]));
    assert_balanced(&outcome);
}

fn failing_calls_fail_as_they_do_bare(driver: Driver) {
    let run = thorough("errors", driver);
    run.clone().switch("call-args").switch("leaks").like_bare(Mode::Layer);
    let outcome = run.like_bare(Mode::Layer);
    let mut failures = BTreeMap::<_, i64>::new();
    for (function, rest) in outcome.stdout.lines().filter_map(|line| line.split_once(' ')) {
        *failures.entry(function).or_default() += i64::from(rest.starts_with('-'));
    }
    failures.retain(|_, count| *count > 0);
    let trace = outcome.trace();
    let traced = trace.rows("select name, count(*) from slice where category = 'opencl.api' and $error like 'CL_%' group by 1");
    assert_eq!(traced, json!(failures.into_iter().collect::<Vec<_>>()));
    if driver == Driver::Mock {
        assert_eq!(
            trace.value("select $error from slice where name = 'clEnqueueMarker'"),
            "CL_INVALID_VALUE"
        );
        assert_eq!(
            trace.column(&format!("select name from slice where {COMMAND} order by ts")),
            json!(["inc", "read_buffer"])
        );
        assert_balanced(&outcome);
    }
}

fn events_belong_to_the_program((driver, completion): (Driver, &str)) {
    let run = Run::program("ownership", driver).args(["8", "100"]).env("MOCK_REUSE", "0");
    let outcome = run.option("completion", completion).like_bare(Mode::Layer);
    let report = outcome.trace().report();
    assert_whole(&report, 8 * 100 * 3);
    assert_eq!((&report["leaks"], &report["misuse"]), (&json!([]), &json!([])));
    if driver == Driver::Mock {
        assert_balanced(&outcome);
    }
}

fn callbacks_may_call_opencl((driver, completion): (Driver, &str)) {
    let run = Run::program("callbacks", driver).option("completion", completion).timeout(60);
    let trace = run.like_bare(Mode::Layer).trace();
    assert_whole(&trace.report(), 52);
    assert_eq!(trace.count("name = 'clSetUserEventStatus'"), 51);
}

fn reference_counts_and_destructors_are_as_bare(completion: &str) {
    let outcome = Run::program("lifetimes", Driver::Mock)
        .option("completion", completion)
        .like_bare(Mode::Layer);
    assert!(
        outcome.stdout.ends_with("buffer gone\ncontext gone\nreleased everything\n"),
        "{}",
        outcome.stdout
    );
    assert_whole(&outcome.report(), 4);
}

fn only_callback_completion_sets_callbacks_and_neither_waits(completion: &str) {
    let run = Run::program("launches", Driver::Mock).arg("100").option("completion", completion);
    let (bare, traced) = (run.bare().mock(), run.layer().mock());
    for counter in ["commands", "flushes", "waits"] {
        assert_eq!(traced[counter], bare[counter], "{counter}");
    }
    assert_eq!(traced["event_callbacks"] != 0, completion == "callback", "{traced}");
}

fn commands_are_collected_when_the_driver_refuses_callbacks() {
    let run = Run::program("launches", Driver::Mock).env("MOCK_FAIL", "clSetEventCallback");
    assert_whole(&run.option("completion", "callback").like_bare(Mode::Layer).report(), 10);
}

fn signals_errno_and_children_are_untouched(mode: Mode) {
    let outcome = Run::program("surroundings", Driver::Mock).like_bare(mode);
    assert!(
        outcome.stdout.ends_with("errno changed 0 times\nchildren: -1\n"),
        "{}",
        outcome.stdout
    );
    assert_whole(&outcome.report(), 3);
}

fn an_old_driver_gets_no_newer_call() {
    let run = Run::program("commands", Driver::Mock).env("MOCK_VERSION", "1.2");
    assert_whole(&run.switch("call-args").like_bare(Mode::Layer).report(), 3);
}

fn a_strict_program_survives_every_option(way: &str) {
    let run = Run::program("strict", Driver::Mock).arg(way).switch("call-args").switch("leaks");
    let run =
        run.option("sample", "auto").option("kernels", "ta(k|x)e").option("duration", "99.9s");
    for &mode in Mode::TRACED {
        let outcome = run.like_bare(mode).success();
        let sql = format!("select $arg1, $arg2 from slice where {KERNEL} order by ts");
        let expected = json!([["-5000000", "-3000000000000000"], ["-1", "-1"], ["1", "1"]]);
        assert_eq!(outcome.trace().rows(&sql), expected);
    }
}

fn a_thread_is_cancelled_where_it_would_be_bare(mode: Mode) {
    let run = Run::program("cancelled", Driver::Mock).switch("leaks");
    let outcome = run.option("dump-programs", "dumps").like_bare(mode);
    assert_eq!(outcome.stdout, "1 1 1 1\n");
    let report = outcome.report();
    assert_eq!(row_named(&report["calls"], "clRetainProgram")["count"], 300_000);
    assert_eq!(row_named(&report["calls"], "clFinish")["count"], 1);
    assert_eq!(row_named(&report["unfinished"], "hangs")["count"], 100);
    assert_eq!(report["lost_records"], 0);
}
