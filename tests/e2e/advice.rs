//! Where the time went, and the advice. A loaded machine only stretches time, so these tests ask
//! for lower bounds and for which rules speak.

use crate::harness::*;

const RULES: &[&str] = &[
    "small-blocking-transfers",
    "read-back-in-loop",
    "pageable-transfers",
    "unused-transfers",
    "unused-allocations",
    "memory-growth",
    "compilation",
    "allocation-in-loop",
    "finish-after-every-launch",
    "repeated-build",
    "poor-local-size",
    "too-few-work-items",
    "launch-bound",
    "failed-calls",
];

pub fn tests(suite: &mut Suite) {
    suite.cases(RULES, a_rule_speaks_for_its_program_and_not_for_the_twin);
    suite.on(Driver::REAL, a_healthy_program_gets_no_advice);
    suite.test(each_idle_gap_has_its_cause);
    suite.test(launches_without_times_are_not_idle_time);
}

fn advice<'a>(report: &'a Value, rule: &str) -> Option<&'a Value> {
    report["advice"].as_array().unwrap().iter().find(|advice| advice["rule"] == rule)
}

fn a_rule_speaks_for_its_program_and_not_for_the_twin(rule: &str) {
    // The mock poses as a GPU with memory of its own.
    let driver = if rule == "pageable-transfers" { Driver::Mock } else { Driver::Pocl };
    let run = |variant| Run::program("advice", driver).args([rule, variant]).clprof();
    let slow = run("slow");
    let report = slow.report();
    let found = advice(&report, rule).unwrap_or_else(|| panic!("no {rule} in:\n{}", slow.stderr));
    let estimated = [
        "small-blocking-transfers",
        "finish-after-every-launch",
        "repeated-build",
        "unused-transfers",
    ];
    assert_eq!(found["cost_ns"].is_u64(), estimated.contains(&rule), "{found}");
    assert!(slow.stderr.contains(rule) && slow.stderr.contains("Fix: "), "{}", slow.stderr);
    // On a cold cache, the twin's own set-up truly spends most of the short run compiling.
    if rule != "compilation" {
        assert_eq!(advice(&run("fixed").report(), rule), None);
    }
}

fn a_healthy_program_gets_no_advice(driver: Driver) {
    // Its kernel is too small for a large processor, and would rightly get advice there.
    let run = Run::program("advice", driver).env("POCL_MAX_PTHREAD_COUNT", "2");
    let report = run.args(["healthy", "fixed"]).layer().report();
    // With a cold cache, even this program truly spends most of its short run compiling.
    let rules = report["advice"].as_array().unwrap().iter().map(|advice| &advice["rule"]);
    assert_eq!(rules.filter(|rule| **rule != "compilation").count(), 0, "{:#}", report["advice"]);
}

fn idle_ms(device: &Value, cause: &str) -> f64 {
    let idle = device["idle"].as_array().unwrap().iter().find(|idle| idle["cause"] == cause);
    idle.map_or(0.0, |idle| idle["total_ns"].as_f64().unwrap() / 1e6)
}

fn each_idle_gap_has_its_cause() {
    let report =
        Run::program("idle_causes", Driver::Mock).env("MOCK_DEVICES", "2").layer().report();
    let [first, second] = &report["devices"].as_array().unwrap()[..] else { panic!("{report:#}") };
    assert_eq!([&first["kernels_ns"], &second["kernels_ns"]], [23_000_000, 5_000_000]);
    assert!(idle_ms(first, "elsewhere") > 29.0 && idle_ms(first, "user_event") > 39.0, "{first:#}");
    assert!(idle_ms(first, "other_queue") > 3.0, "{first:#}");
    assert!(idle_ms(second, "other_queue") > 59.0, "{second:#}");
    let transfers = &first["bandwidth"][0];
    assert_eq!(
        (&transfers["direction"], &transfers["bytes"]),
        (&json!("host_to_device"), &json!(1 << 20))
    );
    assert_eq!(transfers["total_ns"], first["transfers_ns"]);
    let steps = report["critical_paths"][0]["steps"].as_array().unwrap();
    let names: Vec<_> = steps.iter().map(|step| &step["name"]).collect();
    assert_eq!(names, ["write_buffer", "fork_20ms", "long_5ms", "join_2ms"]);
}

fn launches_without_times_are_not_idle_time() {
    for (option, value, account) in
        [("sample", "16", "untimed_ns"), ("dispatches", "1-5", "unrecorded_ns")]
    {
        let run = Run::program("launches", Driver::Mock).arg("200").env("MOCK_KERNEL_NS", "500000");
        let report = run.option(option, value).layer().report();
        let ns = |key| report["devices"][0][key].as_u64().unwrap();
        assert!(ns("kernels_ns") < 50_000_000, "{option}");
        assert!(ns("kernels_ns") + ns(account) >= 99_000_000, "{:#}", report["devices"]);
    }
}
