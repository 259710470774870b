//! What is usable of a driver's wrong times is kept, the rest is marked, and the report says so once.

use crate::checks::*;
use crate::harness::*;

pub fn tests(suite: &mut Suite) {
    suite.cases(Mode::TRACED, placeholders_leave_commands_untimed);
    suite.test(the_doctor_fails_on_placeholders);
    suite.test(a_batch_counts_once_and_is_marked);
    suite.test(a_batch_that_is_read_bit_by_bit_counts_once);
    suite.cases(
        &["3600000000000", "-3600000000000"],
        with_two_clocks_a_launch_follows_its_user_event,
    );
    suite.test(a_launch_follows_the_user_event_of_a_command_that_it_waits_for);
    suite.on(&[Driver::Mock, Driver::Gpu], commands_with_nothing_to_do_cause_no_warning);
    suite.test(a_late_submission_spoils_nothing_else);
    suite.on(&[Driver::Mock, Driver::Intel], a_launch_lasts_until_its_children_end);
    suite.cases(&["0", "1"], the_program_never_asks_about_a_running_command);
    suite.test(a_blocking_call_says_nothing_of_what_other_threads_enqueue_meanwhile);
}

fn timing(topic: &str) -> Run {
    Run::program("timing", Driver::Mock).arg(topic).timeout(30)
}

/// The count, the timed count and the total of the only kernel.
fn kernel_row(report: &Value) -> Value {
    columns(&report["kernels"], &["count", "timed", "total_ns"])
}

fn placeholders_leave_commands_untimed(mode: Mode) {
    let run = Run::program("launches", Driver::Mock).env("MOCK_PLACEHOLDER_STAMPS", "1");
    let report = run.like_bare(mode).report();
    assert_eq!(columns(&report["kernels"], &["count", "timed"]), json!([[10, 0]]));
    assert_eq!(columns(&report["transfers"], &["count", "timed"]), json!([[1, 0]]));
    assert_eq!(
        (items(&report["warnings"]).len(), warnings_with(&report, "placeholders").len()),
        (1, 1)
    );
}

fn the_doctor_fails_on_placeholders() {
    let doctor =
        Run::clprof_command(["doctor"]).on(Driver::Mock).env("MOCK_PLACEHOLDER_STAMPS", "1");
    let outcome = doctor.attempt(Mode::Bare);
    assert_eq!(outcome.status.code(), Some(1));
    assert!(outcome.stdout.contains("no usable times"), "{}", outcome.stdout);
}

fn a_batch_counts_once_and_is_marked() {
    let run = timing("one_wait").env("MOCK_BATCH", "10").option("flush-interval", "10s");
    let outcome = run.layer();
    let commands = columns(&exported(&outcome, "commands"), &["duration_ns", "batch"]);
    assert_eq!(commands, json!(vec![[1_000_000, 10]; 30]));
    for report in [outcome.report(), run.switch("summary-only").layer().report()] {
        assert_eq!(kernel_row(&report), json!([[30, 30, 30_000_000]]));
        assert_eq!(warnings_with(&report, "batches").len(), 1);
    }
}

/// The writer cannot wait for the rest of each batch here, because it must keep the file up to date.
fn a_batch_that_is_read_bit_by_bit_counts_once() {
    let run = timing("many_waits").env("MOCK_BATCH", "10").option("flush-interval", "4ms");
    let report = run.layer().report();
    assert_eq!(kernel_row(&report), json!([[30, 30, 30_000_000]]));
    assert_eq!(warnings_with(&report, "batches").len(), 1);
}

fn with_two_clocks_a_launch_follows_its_user_event(slept_ns: &str) {
    let trace = timing("gated").env("MOCK_SLEPT_NS", slept_ns).layer().trace();
    let set = trace.int("select ts from slice where name = 'clSetUserEventStatus'");
    assert_eq!(
        trace.rows(&format!("select ts >= {set}, dur from slice where {KERNEL}")),
        json!([[1, 10_000], [1, 10_000]])
    );
    assert_causal(&trace);
    assert_eq!(warnings_with(&trace.report(), "another clock").len(), 1);
}

fn a_launch_follows_the_user_event_of_a_command_that_it_waits_for() {
    let trace = timing("gated_indirectly").env("MOCK_SLEPT_NS", "3600000000000").layer().trace();
    let set = trace.int("select ts from slice where name = 'clSetUserEventStatus'");
    assert_eq!(trace.count(&format!("{KERNEL} and ts >= {set}")), 2);
    let arrows =
        format!("select count(*) from flow join slice on slice.id = slice_out where {KERNEL}");
    assert_eq!(trace.int(&arrows), 1);
}

fn commands_with_nothing_to_do_cause_no_warning(driver: Driver) {
    for topic in ["transfers", "pointers", "placement"] {
        let run = Run::program("relations", driver).arg(topic).env("MOCK_CARELESS", "1");
        let report = run.layer().report();
        assert_eq!((&report["warnings"], &report["failures"]), (&json!([]), &json!([])), "{topic}");
    }
}

fn a_late_submission_spoils_nothing_else() {
    let report = script(Driver::Mock, "bad_submit:3").layer().report();
    assert_eq!((kernel_row(&report), &report["failures"]), (json!([[3, 3, 30_000]]), &json!([])));
    assert_eq!(warnings_with(&report, "submitted after").len(), 1);
}

fn a_launch_lasts_until_its_children_end(driver: Driver) {
    let outcome = Run::program("timing", driver).arg("parent").layer();
    assert_eq!(durations(&outcome.trace()), json!(outcome.numbers("duration")));
    assert_eq!(
        columns(&exported(&outcome, "commands"), &["has_children"]),
        json!([[true], [true]])
    );
    let report = outcome.report();
    assert_eq!(warnings_with(&report, "enqueued on the device").len(), 1);
    assert!(items(&report["advice"]).iter().all(|it| it["rule"] != "too-few-work-items"));
}

/// If the mock blocks such a query, as rusticl does, the program would hang in it.
fn the_program_never_asks_about_a_running_command(is_blocking: &str) {
    let run = timing("beside_a_running_launch").env("MOCK_BLOCKING_STATUS", is_blocking);
    let outcome = run.layer();
    assert_eq!(outcome.mock()["early_queries"], 0);
    let report = outcome.report();
    assert_eq!(row_named(&report["kernels"], "inc")["timed"], 3);
    assert_eq!(count_of(&report["unfinished"], "hangs"), 2);
}

fn a_blocking_call_says_nothing_of_what_other_threads_enqueue_meanwhile() {
    let outcome = timing("during_a_blocking_read").layer();
    assert_eq!(outcome.mock()["early_queries"], 0);
    let states = columns(&exported(&outcome, "commands"), &["state"]);
    assert_eq!(states, json!([["timed"], ["timed"]]));
}
