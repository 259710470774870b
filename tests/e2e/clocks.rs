//! Device time is placed on the host's timeline, whatever the device's clock does.

use crate::checks::*;
use crate::harness::*;

pub fn tests(suite: &mut Suite) {
    suite.on_each(Driver::ALL, COMPLETIONS, commands_lie_between_call_and_wait);
    let scripts = [
        "EPOCH_NS=1",
        "EPOCH_NS=1800000000000000000",
        "TIMER=1",
        "TIMER=1+TIMER_OFFSET_NS=5000000000",
        "DEVICES=3",
        "DRIFT_PPM=100",
        "DRIFT_PPM=-100",
        "DRIFT_PPM=2000",
        "STEP_NS=3600000000000+STEP_AFTER_NS=200000000",
        "STEP_NS=-3600000000000+STEP_AFTER_NS=200000000",
        "STEP_NS=300000+STEP_AFTER_NS=200000000",
        "STEP_NS=-300000+STEP_AFTER_NS=200000000",
    ];
    suite.cases(&scripts, that_holds_for_any_clock);
    suite.cases(&[(100, 2), (-100, 2), (100, 600), (-100, 600)], that_holds_for_a_simulated_hour);
    suite.test(impossible_stamps_are_flagged_and_in_no_total);
}

fn assert_placed(run: Run) -> Trace {
    let outcome = run.layer();
    let trace = outcome.trace();
    assert_eq!(
        durations(&trace),
        json!(outcome.numbers("duration")),
        "durations stay the driver's"
    );
    assert_causal(&trace);
    trace
}

fn commands_lie_between_call_and_wait((driver, completion): (Driver, &str)) {
    assert_placed(
        Run::program("clocks", driver).args(["300", "1000"]).option("completion", completion),
    );
}

/// The mock's commands start 1 µs after their call and its waits end with them, so that the
/// 50 µs that 100 ppm add up to here would show.
fn that_holds_for_any_clock(script: &str) {
    let settings = script.split('+').map(|setting| setting.split_once('=').unwrap());
    let run = Run::program("clocks", Driver::Mock).args(["500", "1000"]);
    assert_placed(settings.fold(run, |run, (name, value)| run.env(&format!("MOCK_{name}"), value)));
}

fn that_holds_for_a_simulated_hour((drift_ppm, pause_seconds): (i32, u32)) {
    let arguments =
        [3600 / pause_seconds + 1, pause_seconds * 1_000_000].map(|number| number.to_string());
    let run = Run::program("clocks", Driver::Mock)
        .args(arguments)
        .env("MOCK_DRIFT_PPM", drift_ppm.to_string());
    let trace =
        assert_placed(run.env("LD_PRELOAD", library("time_warp")).env("CLPROF_CLOCK", "system"));
    assert!(
        trace.int("select max(ts) - min(ts) from slice where name = 'inc'") >= 3_600_000_000_000
    );
}

fn impossible_stamps_are_flagged_and_in_no_total() {
    let kernels = ["good", "bad_reversed", "bad_zero", "bad_unavailable", "good"];
    let trace =
        Run::program("named_kernels", Driver::Mock).args(kernels).like_bare(Mode::Layer).trace();
    assert_eq!(
        trace.rows(
            "select name, category, dur, $reason is not null from slice where $gidX order by ts"
        ),
        json!([
            ["good", "opencl.kernel", 10_000, 0],
            ["bad_reversed", "opencl.invalid", 0, 1],
            ["bad_zero", "opencl.invalid", 0, 1],
            ["bad_unavailable", "opencl.untimed", 0, 0],
            ["good", "opencl.kernel", 10_000, 0]
        ])
    );
    assert_causal(&trace);
    let report = trace.report();
    let totals =
        report["kernels"].as_array().unwrap().iter().filter_map(|row| row["total_ns"].as_i64());
    assert_eq!(totals.sum::<i64>(), 20_000);
    for name in &kernels[1..3] {
        assert_eq!(count_of(&report["failures"], name), 1, "{name}");
    }
}
