//! `clprof report` on a trace that is still being written.

use crate::harness::*;

pub fn tests(suite: &mut Suite) {
    suite.on_each(
        &[Driver::Mock, Driver::Pocl],
        Mode::TRACED,
        a_blocked_program_is_running_and_in_a_call,
    );
    suite.cases(&["summary-only", "compress"], every_kind_of_trace_has_the_status);
    suite.test(a_killed_program_is_not_running_and_its_last_calls_are_named);
}

const BLOCKED_NS: u64 = 1_000_000_000;

/// Whether both threads of `hang.c` have been waiting for a while.
fn is_blocked(report: &Value) -> bool {
    let all = report["unfinished"].as_array().unwrap().iter();
    all.filter(|it| it["kind"] == "call" && it["pending_ns"].as_u64() > Some(BLOCKED_NS)).count()
        == 2
}

#[track_caller]
fn assert_names_the_hang(report: &Value) {
    assert!(row_named(&report["unfinished"], "clFinish")["thread"].is_u64());
    assert!(row_named(&report["unfinished"], "clWaitForEvents")["thread"].is_u64());
    let launches = report["unfinished"].as_array().unwrap().iter().filter(|it| it["name"] == "inc");
    let launches: Vec<_> = launches.map(|it| (&it["count"], &it["user_events"])).collect();
    let gate = launches[0].1;
    assert_eq!(gate.as_array().unwrap().len(), 1);
    assert_eq!(launches, [(&json!(1), gate); 2]);
    assert!(report["processes"][0]["duration_ns"].as_u64() > Some(BLOCKED_NS));
    assert_eq!(report["complete"], false);
}

fn a_blocked_program_is_running_and_in_a_call((driver, mode): (Driver, Mode)) {
    let mut running = Run::program("hang", driver).option("output", "t.pftrace").start(mode);
    running.wait_for("hangs");
    let report = running.wait_for_report(is_blocked);
    assert_names_the_hang(&report);
    assert_eq!(report["processes"][0]["running"], true);
    let text = Run::clprof_command(["report", "t.pftrace"]).within(&running.folder).bare().stdout;
    for wanted in
        ["hang has been running for ", " has been in cl", "\nIn progress\n", "still running"]
    {
        assert!(text.contains(wanted), "{text}");
    }
    assert!(!text.contains(" cut"), "{text}");
    assert!(Trace::open(running.folder.join("t.pftrace")).count("name = 'status'") > 0);
}

fn every_kind_of_trace_has_the_status(switch: &str) {
    let run = Run::program("hang", Driver::Mock).switch(switch).option("max-size", "1M");
    let report = run.switch("stacks").start(Mode::Clprof).wait_for_report(is_blocked);
    assert_names_the_hang(&report);
    assert_eq!(report["processes"][0]["running"], true);
    assert_eq!(row_named(&report["unfinished"], "clFinish")["stack"][0]["function"], "wait_for");
}

fn a_killed_program_is_not_running_and_its_last_calls_are_named() {
    let mut running = Run::program("hang", Driver::Mock).start(Mode::Layer);
    running.wait_for_report(is_blocked);
    running.signal(libc::SIGKILL);
    let report = running.finish().report();
    assert_names_the_hang(&report);
    assert_eq!(report["processes"][0]["running"], false);
    assert!(report["warnings"][0].as_str().unwrap().starts_with("the run was cut"), "{report}");
}
