//! Choosing a part of a trace afterwards means the same in `report`, `diff` and `export`.

use crate::checks::*;
use crate::harness::*;
use std::path::{Path, PathBuf};

pub fn tests(suite: &mut Suite) {
    suite.test(all_three_commands_keep_the_same_launches);
    suite.test(a_part_of_the_time_has_a_split_of_its_own);
    suite.test(a_printed_name_matches);
    suite.test(what_cannot_be_served_is_refused_with_its_cause);
    suite.test(a_trace_of_format_1_can_be_cut_by_range);
}

fn json_of(command: &[&str], flags: &[&str], trace: &Path) -> Outcome {
    Run::clprof_command(command).args(["--format", "json"]).args(flags).arg(trace).bare()
}

fn report(flags: &[&str], trace: &Path) -> Value {
    json_of(&["report"], flags, trace).json()
}

fn timed(steps: &str) -> PathBuf {
    Run::program("timed", Driver::Mock).args(steps.split(' ')).clprof().trace_path()
}

fn all_three_commands_keep_the_same_launches() {
    let trace = timed("early:3:1000 push inside:20:1000 read pop sleep:1000 late:100:1000");
    // The last launches begin at least a second after the others, however slow the machine is.
    let whole = report(&[], &trace);
    let gap = &whole["devices"][0]["longest_gaps"][0];
    let between = format!("{}ns", int(&gap["after_ns"]) + int(&gap["duration_ns"]) / 2);
    let cases: [(&[&str], i64); 8] = [
        (&["--to", &between], 23),
        (&["--from", &between], 100),
        (&["--range", "^step$"], 20),
        (&["--kernels", "by_offset [late]"], 100),
        (&["--exclude-kernels", "late|early"], 20),
        (&["--device", "0"], 123),
        (&["--skip-first", "5"], 15 + 95),
        (&["--skip-first", "5", "--range", "step"], 15),
    ];
    for (flags, launches) in cases {
        let report = report(flags, &trace);
        assert_eq!(count_of(&report["kernels"], "by_offset"), launches, "{flags:?}");
        assert!(report["notes"][0].as_str().unwrap().contains("whole run"), "{flags:?}");
        let diff = json_of(&["diff", trace.to_str().unwrap()], flags, &trace).json();
        assert_eq!(diff["kernels"][0]["new"]["count"], launches, "{flags:?}");
        let rows = json_of(&["export", "--what", "commands"], flags, &trace).stdout;
        assert_eq!(rows.matches(r#""type":"kernel""#).count() as i64, launches, "{flags:?}");
    }
    let in_range = report(&["--range", "step"], &trace);
    let calls = ["clEnqueueNDRangeKernel", "clEnqueueReadBuffer"]
        .map(|name| count_of(&in_range["calls"], name));
    assert_eq!((calls, count_of(&in_range["transfers"], "read_buffer")), ([20, 1], 1));
    let allocations = |flag| {
        json_of(&["export", "--what", "memory"], &[flag, &between], &trace).stdout.lines().count()
    };
    assert_eq!([allocations("--to"), allocations("--from")], [1, 0]);
}

fn a_part_of_the_time_has_a_split_of_its_own() {
    let trace = timed("a:10:1000000 b:10:3000000 sleep:20");
    let split = |flags: &[&str]| {
        let device = report(flags, &trace)["devices"][0].take();
        let parts = ["kernels_ns", "transfers_ns", "idle_ns", "untimed_ns", "unrecorded_ns"]
            .map(|key| int(&device[key]));
        assert_eq!(parts.iter().sum::<i64>(), int(&device["wall_ns"]), "{device}");
        (parts, int(&device["wall_ns"]))
    };
    assert_eq!(split(&["--from", "1us", "--to", "50ms"]).1, 49_999_000);
    // The time of the other kernel is neither its own nor idle time.
    let ([kernels, _, idle, _, unselected], _) = split(&["--kernels", r"\[a\]"]);
    assert!(kernels == 10_000_000 && unselected >= 30_000_000 && idle <= split(&[]).0[2]);
}

fn a_printed_name_matches() {
    let run = script(Driver::Mock, "_ZTSN3app4TileILi32EEE:1 _ZTSN3app4TileILi64EEE:2");
    let trace = run.clprof().trace_path();
    for pattern in ["Tile<64", "Li64E"] {
        assert_eq!(
            counts_by_name(&report(&["--kernels", pattern], &trace)["kernels"]),
            json!({"app::Tile<64>": 2})
        );
    }
}

fn what_cannot_be_served_is_refused_with_its_cause() {
    let run = Run::program("timed", Driver::Mock).args(["push", "a:3:1000", "b:4:1000", "pop"]);
    let (whole, summary) =
        (run.clprof().trace_path(), run.switch("summary-only").clprof().trace_path());
    let cases: [(&Path, &[&str], &str); 9] = [
        (&whole, &["--kernels", "by_ofset"], "matches no kernel; the nearest: by_offset"),
        (&whole, &["--kernels", "("], "not a regular expression"),
        (&whole, &["--range", "stop"], "matches no range; the nearest: step"),
        (&whole, &["--device", "3"], "which has 0 ("),
        (&whole, &["--from", "1h"], "after the end of the run"),
        (&whole, &["--from", "2s", "--to", "1s"], "is not before"),
        (&whole, &["--from", "2"], "with a unit"),
        (&whole, &["--skip-first", "4"], "no launch is left by --skip-first 4"),
        (&summary, &["--range", "step"], "--summary-only"),
    ];
    for (trace, flags, cause) in cases {
        for command in [&["report"][..], &["export", "--what", "counters"]] {
            let outcome = Run::clprof_command(command).args(flags).arg(trace).attempt(Mode::Bare);
            assert!(
                outcome.status.code() == Some(2) && outcome.stderr.contains(cause),
                "{flags:?}: {}",
                outcome.stderr
            );
        }
    }
    assert_eq!(count_of(&report(&["--kernels", "by_offset"], &summary)["kernels"], "by_offset"), 7);
}

fn a_trace_of_format_1_can_be_cut_by_range() {
    let stored = repository("tests/traces/format-1/plain.pftrace");
    let range = report(&[], &stored)["ranges"][0].take();
    let flags = ["--range", &format!("^{}$", range["name"].as_str().unwrap())];
    let rows = json_of(&["export", "--what", "commands"], &flags, &stored).stdout.lines().count();
    assert!(rows > 0 && rows as i64 == int(&range["commands"]), "{rows} rows for {range}");
}
