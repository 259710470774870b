//! However a program ends, it ends as it would bare and leaves a trace that loads.

use crate::checks::*;
use crate::harness::*;
use std::os::unix::process::ExitStatusExt;
use std::time::{Duration, Instant};

const ORDERLY: &[&str] = &["return", "exit_from_thread", "late_atexit"];
const ABRUPT: &[&str] = &["_exit", "exec", "abort", "sigsegv", "sigterm", "sigkill"];
const DURING_EXIT: &[&str] = &["early_atexit", "destructor", "busy_threads"];
const STYLES: &[&str] = &[
    "finish",
    "wait",
    "blocking_read",
    "blocking_map",
    "poll_status",
    "poll_times",
    "callback",
    "marker",
    "other_queue",
    "released_queue",
];

pub fn tests(suite: &mut Suite) {
    suite.on_each(Driver::ALL, ORDERLY, an_orderly_end_loses_nothing);
    suite.cases(
        &["exception", "callback_exit", "signal_exit"],
        a_call_may_be_left_without_returning,
    );
    // Intel's runtime aborts by itself on a call that comes after its exit handlers.
    suite.on_each(
        &[Driver::Mock, Driver::Pocl, Driver::Pocl7],
        DURING_EXIT,
        an_orderly_end_loses_nothing,
    );
    // The threads of a real driver would keep the process alive.
    suite.on_each(&[Driver::Mock], &["pthread_exit"], an_orderly_end_loses_nothing);
    suite.on_each(Driver::ALL, ABRUPT, an_abrupt_end_keeps_what_was_flushed);
    suite.on_each(Driver::ALL, ABRUPT, an_abrupt_end_under_run_loses_no_call);
    suite.on_each(Driver::ALL, STYLES, every_way_of_waiting_gets_the_commands);
    suite.on_each(Driver::ALL, COMPLETIONS, commands_behind_a_failed_user_event_are_failed);
    suite.on_each(Driver::ALL, COMPLETIONS, blocked_commands_are_unfinished_and_do_not_delay_exit);
    suite.on(Driver::ALL, a_killed_hang_shows_who_waited_for_what);
    suite.cases(&[libc::SIGTERM, libc::SIGINT, libc::SIGHUP], run_passes_on_a_signal);
    suite.test(a_dead_driver_is_not_believed);
    suite.test(failed_and_hung_kernels_are_in_no_total);
}

/// Runs `endings` to its end, once its first 20 launches are in the file.
fn end(driver: Driver, how: &str, mode: Mode) -> Outcome {
    let run = Run::program("endings", driver).arg(how).timeout(60);
    let mut running = run.start(mode);
    running.wait_for("paused");
    let live = running.wait_for_report(|report| count_of(&report["kernels"], "inc") == 20);
    assert_eq!(live["complete"], false, "a trace that is still being written");
    let outcome = running.finish();
    outcome.assert_like(&run.attempt(Mode::Bare));
    outcome
}

fn an_orderly_end_loses_nothing((driver, how): (Driver, &str)) {
    for &mode in Mode::TRACED {
        let trace = end(driver, how, mode).trace();
        let counts = [trace.count(KERNEL), trace.count("name = 'clFlush'")];
        assert_eq!(counts, [25, 1000], "kernels and calls with {mode:?}");
        let report = trace.report();
        assert_eq!(
            (&report["complete"], &report["lost_records"]),
            (&json!(true), &json!(0)),
            "{mode:?}"
        );
        if !["exit_from_thread", "busy_threads", "pthread_exit"].contains(&how) {
            assert_eq!(report["leaks"], json!([]), "{mode:?}");
            assert_eq!(row_named(&report["objects"], "buffer")["alive"], 0, "{mode:?}");
        }
    }
}

fn an_abrupt_end_keeps_what_was_flushed((driver, how): (Driver, &str)) {
    let outcome = end(driver, how, Mode::Layer);
    let export =
        Run::clprof_command(["export", "--what", "calls"]).arg(outcome.trace_path()).bare();
    assert!(export.stderr.contains("the run was cut"), "{}", export.stderr);
    let trace = outcome.trace();
    assert!((20..=25).contains(&trace.count(KERNEL)));
    let report = trace.report();
    assert_eq!((&report["complete"], &report["leaks"]), (&json!(false), &json!([])));
}

fn an_abrupt_end_under_run_loses_no_call((driver, how): (Driver, &str)) {
    let outcome = end(driver, how, Mode::Clprof);
    let trace = outcome.trace();
    assert_eq!([trace.count(KERNEL), trace.count("name = 'clFlush'")], [25, 1000]);
    let report = trace.report();
    assert_eq!(report["lost_records"], 0);
    // Only `_exit` is an end of the program's own choosing, at which it should hold no object.
    assert_eq!(items(&report["leaks"]).len(), if how == "_exit" { 5 } else { 0 });
    if let Some(signal) = outcome.status.signal() {
        assert_eq!(
            (&report["complete"], &report["processes"][0]["signal"]),
            (&json!(false), &json!(signal))
        );
    }
}

/// The mock is dead by the time of the layer's exit handler, so the commands must be read before.
fn every_way_of_waiting_gets_the_commands((driver, style): (Driver, &str)) {
    let run = Run::program("waiting", driver).arg(style).env("MOCK_DEAD_AT_EXIT", "1");
    let report = run.like_bare(Mode::Layer).report();
    assert_whole(&report, 10);
    if driver == Driver::Mock {
        assert_eq!(row_named(&report["kernels"], "inc")["total_ns"], 100_000);
    }
}

fn a_dead_driver_is_not_believed() {
    let run = Run::program("named_kernels", Driver::Mock)
        .args(["quick_5us", "hangs"])
        .env("MOCK_DEAD_AT_EXIT", "1");
    let commands = run
        .like_bare(Mode::Layer)
        .trace()
        .rows("select category, name, dur from slice where $gidX order by ts");
    assert_eq!(
        commands,
        json!([["opencl.kernel", "quick_5us", 5000], ["opencl.unfinished", "hangs", 0]])
    );
}

const LAUNCHES: &str = "select category, count(*) from slice where name = 'inc' group by 1";

fn commands_behind_a_failed_user_event_are_failed((driver, completion): (Driver, &str)) {
    let run = Run::program("blocked", driver).arg("error").option("completion", completion);
    let trace = run.like_bare(Mode::Layer).trace();
    if driver == Driver::Intel {
        // It calls both complete: the first, which it dropped, with impossible stamps.
        return assert_eq!(
            trace.rows(LAUNCHES),
            json!([["opencl.invalid", 1], ["opencl.kernel", 4]])
        );
    }
    assert_eq!(trace.rows(LAUNCHES), json!([["opencl.failed", 2], ["opencl.kernel", 3]]));
    assert_eq!(trace.count("category = 'opencl.failed' and $error is not null"), 2);
}

fn blocked_commands_are_unfinished_and_do_not_delay_exit((driver, completion): (Driver, &str)) {
    let run = Run::program("blocked", driver).arg("never").option("completion", completion);
    let leave = |mode| {
        let mut running = run.start(mode);
        running.wait_for("leaving");
        let left = Instant::now();
        (running.finish().success(), left.elapsed())
    };
    let ((bare, bare_exit), (traced, traced_exit)) = (leave(Mode::Bare), leave(Mode::Layer));
    traced.assert_like(&bare);
    assert!(
        traced_exit < bare_exit + Duration::from_secs(1),
        "exit took {traced_exit:?}, and {bare_exit:?} bare"
    );
    let trace = traced.trace();
    assert_eq!(trace.rows(LAUNCHES), json!([["opencl.kernel", 3], ["opencl.unfinished", 2]]));
    assert_eq!(trace.count("category = 'opencl.unfinished' and $user_events is not null"), 2);
}

fn failed_and_hung_kernels_are_in_no_total() {
    let trace = Run::program("named_kernels", Driver::Mock)
        .args(["fails", "fine", "hangs"])
        .like_bare(Mode::Layer)
        .trace();
    assert_eq!(
        trace.rows("select name, category, $error from slice where $gidX order by ts"),
        json!([
            ["fails", "opencl.failed", "CL_OUT_OF_RESOURCES"],
            ["fine", "opencl.kernel", null],
            ["hangs", "opencl.unfinished", null]
        ])
    );
    let kernels = trace.report()["kernels"].take();
    assert_eq!(
        kernels.as_array().unwrap().iter().filter_map(|row| row["total_ns"].as_i64()).sum::<i64>(),
        10_000
    );
}

fn a_killed_hang_shows_who_waited_for_what(driver: Driver) {
    let mut running = Run::program("hang", driver).start(Mode::Clprof);
    let program = running.wait_for(" hangs").split(' ').next().unwrap().parse().unwrap();
    // SAFETY: `kill` takes no pointer, and the program cannot end by itself.
    unsafe { libc::kill(program, libc::SIGKILL) };
    let outcome = running.finish();
    assert_eq!(outcome.status.signal(), Some(libc::SIGKILL));
    for word in ["SIGKILL", "clFinish", "clWaitForEvents", "user event"] {
        assert!(outcome.stderr.contains(word), "no {word} in:\n{}", outcome.stderr);
    }

    let trace = outcome.trace();
    assert_eq!(trace.rows(LAUNCHES), json!([["opencl.kernel", 3], ["opencl.unfinished", 2]]));
    let report = trace.report();
    let [finish, wait, launches] =
        ["clFinish", "clWaitForEvents", "inc"].map(|name| row_named(&report["unfinished"], name));
    assert_eq!(report["complete"], false);
    assert!(finish["thread"].is_u64() && finish["thread"] != wait["thread"], "{finish} {wait}");
    assert_eq!(
        (&launches["count"], launches["user_events"].as_array().unwrap().len()),
        (&json!(2), 1)
    );
}

fn run_passes_on_a_signal(signal: i32) {
    let mut running = Run::program("hang", Driver::Mock).timeout(30).start(Mode::Clprof);
    running.wait_for(" hangs");
    running.signal(signal);
    let outcome = running.finish();
    assert_eq!(outcome.status.signal(), Some(signal), "{}", outcome.stderr);
    assert_eq!(outcome.report()["processes"][0]["signal"], signal);
}

fn a_call_may_be_left_without_returning(how: &str) {
    let program = compile("tests/programs/escapes.cpp", "escapes", &["-lOpenCL"]);
    let run = Run::command(program).arg(how).on(Driver::Mock).timeout(20);
    let bare = run.attempt(Mode::Bare);
    let expected = if how == "exception" { (0, "caught\ncaught\n") } else { (9, "") };
    assert_eq!((bare.status.code().unwrap(), bare.stdout.as_str()), expected);
    for &mode in Mode::TRACED {
        let outcome = run.attempt(mode);
        outcome.assert_like(&bare);
        // Behind the driver's lock, their times are out of reach.
        let launches = if how == "signal_exit" { "name = 'idle'" } else { KERNEL };
        assert_eq!(outcome.trace().count(launches), 3);
        if how == "exception" {
            let report = outcome.report();
            assert_eq!(row_named(&report["calls"], "clBuildProgram")["count"], 2);
            assert_eq!(report["unfinished"], json!([]));
        }
    }
}
