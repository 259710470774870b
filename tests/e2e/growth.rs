//! A trace stays within its promised size whatever the program creates and destroys, and the limits
//! that keep costs linear are announced. `benches/growth.py` measures the costs themselves.

use crate::checks::*;
use crate::harness::*;
use std::fs;

pub fn tests(suite: &mut Suite) {
    let axes = &["queues", "named_buffers", "pauses", "programs", "contexts", "ranges"];
    suite.cases(axes, facts_about_dead_objects_are_trimmed_too);
    suite.test(every_launch_in_a_trimmed_trace_keeps_its_variant_and_source);
    suite.cases(&["names", "programs", "shapes"], a_summary_counts_every_launch_in_bounded_rows);
    suite.test(a_summary_of_many_processes_is_whole);
    suite.cases(&["depth", "open_ranges"], too_many_open_ranges_give_one_notice);
    suite.test(queues_that_come_and_go_keep_their_own_tracks);
}

fn grow(axis: &str, count: u32) -> Run {
    Run::program("grow", Driver::Mock).arg(axis).arg(count.to_string()).env("MOCK_KERNEL_NS", "100")
}

fn size(outcome: &Outcome) -> u64 {
    fs::metadata(outcome.trace_path()).unwrap().len()
}

fn launches(report: &Value) -> i64 {
    items(&report["kernels"]).iter().map(|row| int(&row["count"])).sum()
}

fn facts_about_dead_objects_are_trimmed_too(axis: &str) {
    let outcome = grow(axis, 5000).option("max-size", "256K").layer();
    assert!(size(&outcome) <= 256 << 10, "{}", size(&outcome));
    assert!(!outcome.stderr.contains("may exceed"), "{}", outcome.stderr);
    assert_eq!(outcome.report()["complete"], true);
}

fn every_launch_in_a_trimmed_trace_keeps_its_variant_and_source() {
    let trace = grow("programs", 3000).option("max-size", "256K").clprof().trace();
    assert!(trace.count(KERNEL) > 10);
    for (key, definition) in
        [("$variant", "variant"), ("$program", "clCreateProgramWithSource-args")]
    {
        let defined = format!("select {key} from slice where name = '{definition}'");
        assert_eq!(trace.count(&format!("{KERNEL} and {key} not in ({defined})")), 0, "{key}");
    }
}

fn a_summary_counts_every_launch_in_bounded_rows(axis: &str) {
    let [few, many] = [5000, 15_000].map(|count| {
        let outcome = grow(axis, count).switch("summary-only").layer();
        assert_eq!(launches(&outcome.report()), i64::from(count));
        size(&outcome)
    });
    assert!(many < few + few / 10, "{few} and {many} bytes");
}

fn a_summary_of_many_processes_is_whole() {
    let report = grow("processes", 60).switch("summary-only").clprof().report();
    assert_eq!((launches(&report), items(&report["processes"]).len()), (60, 60));
    assert_eq!(report["complete"], true);
}

fn too_many_open_ranges_give_one_notice(axis: &str) {
    let outcome = grow(axis, 300).layer();
    let notices = outcome.messages().into_iter().filter(|line| line.contains("more than 64"));
    assert_eq!(notices.count(), 1, "{}", outcome.stderr);
    let trace = outcome.trace();
    assert_eq!(trace.count(KERNEL), 300);
    let longest_list = "select count(distinct key) from args where flat_key = 'debug.ranges'";
    assert_eq!(trace.int(longest_list), 64);
}

/// Their lanes take over the packet sequences of earlier ones.
fn queues_that_come_and_go_keep_their_own_tracks() {
    let trace = grow("queues", 50).layer().trace();
    let tracks = format!(
        "select count(distinct track.name) from slice join track on track.id = track_id where {KERNEL}"
    );
    assert_eq!(trace.int(&tracks), 50);
    assert_causal(&trace);
}
