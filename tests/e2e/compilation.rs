//! Compilation is a cause of its own wherever the driver does it, and other causes keep their time.

use crate::checks::*;
use crate::harness::*;

pub fn tests(suite: &mut Suite) {
    suite.on(&[Driver::Pocl], a_first_launch_waits_to_be_compiled);
    suite.on(&[Driver::Pocl], asking_for_binaries_compiles_and_holds_launches_up);
    suite.test(an_unused_queue_leaves_idle_time_idle);
    suite.test(an_interval_covers_slow_launches_that_the_sample_missed);
}

fn cold(driver: Driver, mode: &str) -> Outcome {
    Run::program("jit", driver).arg(mode).env("POCL_CACHE_DIR", scratch()).clprof()
}

fn idle_ns(report: &Value, cause: &str) -> i64 {
    let idle = items(&report["devices"][0]["idle"]).iter().find(|idle| idle["cause"] == cause);
    idle.map_or(0, |idle| int(&idle["total_ns"]))
}

fn a_first_launch_waits_to_be_compiled(driver: Driver) {
    let outcome = cold(driver, "launches");
    let report = outcome.report();
    let programs = &report["compilation"]["programs"];
    let figures = columns(programs, &["program", "kernels", "builds", "first_launches"]);
    assert_eq!(figures, json!([["clkp_p0", ["inc"], 1, 2]]));
    assert_eq!(idle_ns(&report, "compiling"), int(&programs[0]["first_launch_ns"]));
    assert!(outcome.stderr.contains("clkp_p0: inc"), "{}", outcome.stderr);
}

fn asking_for_binaries_compiles_and_holds_launches_up(driver: Driver) {
    let outcome = cold(driver, "binaries");
    let report = outcome.report();
    let compilation = &report["compilation"];
    let asked =
        items(&compilation["programs"]).iter().filter(|program| int(&program["binaries_ns"]) > 0);
    let asked: Vec<_> = asked.map(|program| program["kernels"][0].as_str().unwrap()).collect();
    assert!(
        asked.len() == 3 && asked.iter().all(|name| name.starts_with("other")),
        "{compilation}"
    );
    assert_eq!(compilation["held_up"][0]["kernel"], "brief");
    assert!(
        items(&report["advice"]).iter().all(|advice| advice["subject"] != "brief"),
        "{}",
        outcome.stderr
    );
    assert!(outcome.stderr.contains("Held up by a compilation"), "{}", outcome.stderr);
}

fn an_unused_queue_leaves_idle_time_idle() {
    let run = Run::program("timed", Driver::Mock).args(["spare-queue", "k:100:1000", "sleep:200"]);
    let report = run.option("sample", "1000").layer().report();
    assert!(idle_ns(&report, "elsewhere") >= 200_000_000, "{}", report["devices"]);
}

/// One launch in 200 takes half of the time, so a sample often has none of those.
fn an_interval_covers_slow_launches_that_the_sample_missed() {
    let run =
        Run::program("timed", Driver::Mock).arg("k:4000:5000:200:1000000").option("sample", "256");
    let missed = (0..20)
        .map(|_| run.layer().report()["kernels"][0].take())
        .find(|row| row["max_ns"] == 5000);
    let row = missed.expect("most samples miss every slow launch");
    // The host may be held up while a slow launch runs, and then sees less of it.
    assert!(int(&row["total_ns"]) == 20_000_000 && int(&row["margin_ns"]) > 10_000_000, "{row}");
}
