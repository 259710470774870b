//! Filters and windows record just what was asked for.

use crate::checks::*;
use crate::harness::*;

pub fn tests(suite: &mut Suite) {
    suite.test(each_domain_stands_alone);
    suite.cases(Mode::TRACED, calls_are_chosen_by_name_and_glob);
    suite.on_each(
        &[Driver::Mock, Driver::Pocl],
        Mode::TRACED,
        launches_are_chosen_by_name_and_number,
    );
    suite.cases(Mode::TRACED, a_filter_that_matched_nothing_says_so);
    suite.cases(Mode::TRACED, a_delay_and_a_duration_make_a_window);
    suite.test(a_period_repeats_the_window);
    suite.on_each(&[Driver::Mock, Driver::Pocl], Mode::TRACED, a_window_knows_what_came_before);
    suite.cases(Mode::TRACED, the_program_can_toggle_by_signal);
    suite.cases(Mode::TRACED, a_signal_from_outside_resumes);
}

fn each_domain_stands_alone() {
    let domains = [
        ("api", "api"),
        ("kernels", "kernel"),
        ("transfers", "transfer"),
        ("sync", "sync"),
        ("memory", "memory"),
        ("programs", "program"),
        ("User", "user"),
    ];
    for (domain, category) in domains {
        let run = script(Driver::Mock, "push a:2 read marker mark pop").option("domains", domain);
        let trace = run.layer().trace();
        let found = trace.column(
            "select distinct category from slice where category not in ('clprof', 'opencl.objects')",
        );
        assert_eq!(found, json!([format!("opencl.{category}")]));
        let report = trace.report();
        assert_eq!(json!([report["warnings"], report["memory"]["peak_bytes"]]), json!([[], 1024]));
    }
}

fn calls_are_chosen_by_name_and_glob(mode: Mode) {
    let run = script(Driver::Mock, "a:3 read").option("calls", "clenqueue*, clFinish  clCreateB*");
    let report = run.option("exclude-calls", "*Read*").like_bare(mode).report();
    assert_eq!(
        counts_by_name(&report["calls"]),
        json!({ "clCreateBuffer": 1, "clEnqueueNDRangeKernel": 3, "clFinish": 1 })
    );
    assert_eq!(counts_by_name(&report["transfers"]), json!({ "read_buffer": 1 }));
    assert_eq!(json!([report["warnings"], count_of(&report["kernels"], "a")]), json!([[], 3]));
}

fn launches_are_chosen_by_name_and_number((driver, mode): (Driver, Mode)) {
    let run = script(driver, "gemm:12 gemm_tail:5 copy:5 big_gemm:4 gemm:9")
        .option("kernels", "ge.m")
        .option("exclude-kernels", "tail$")
        .option("dispatches", "[4, 7-9, 20-]");
    let outcome = run.attempt(mode).success();
    let trace = outcome.trace();
    let launches = format!(
        "select name, group_concat($dispatch) from (select * from slice where {KERNEL} order by ts)
         group by name"
    );
    assert_eq!(trace.rows(&launches), json!([["big_gemm", "4"], ["gemm", "4,7,8,9,20,21"]]));
    assert_eq!(trace.report()["warnings"], json!([]));
    if driver == Driver::Mock {
        assert_eq!(outcome.mock()["created"]["event"], 7, "other launches get no event");
    }
}

fn a_filter_that_matched_nothing_says_so(mode: Mode) {
    let cases = [
        ("kernels", "gemmm", "--kernels 'gemmm' matched no kernel; the nearest: gemm"),
        ("exclude-kernels", "cpy", "--exclude-kernels 'cpy' matched no kernel; the nearest: copy"),
        ("exclude-kernels", ".", "no launch matched --exclude-kernels"),
        ("kernels", "inc", "no launch matched --kernels"),
        ("dispatches", "50-", "no launch matched --dispatches"),
        (
            "calls",
            "clCreateBufferWithProperties clEnqueueTask",
            "--calls matched no call that the program made; the nearest: clCreateBuffer",
        ),
        (
            "exclude-calls",
            "clEnqueueReadBufferRect",
            "--exclude-calls matched no call that the program made; the nearest: clEnqueueReadBuffer",
        ),
        ("delay", "1h", "recording never started"),
    ];
    for (option, value, message) in cases {
        let run = script(Driver::Mock, "gemm:2 copy:3 read").option(option, value).switch("quiet");
        let outcome = run.attempt(mode).success();
        let said = outcome.messages();
        assert!(said.len() == 1 && said[0].contains(message), "{message}: {said:?}");
    }
}

/// When recording went on and off, in turn.
fn switches(trace: &Trace) -> Vec<i64> {
    let rows = trace.rows("select ts, $on from slice where name = 'recording' order by ts");
    let times = (0..).zip(items(&rows)).map(|(index, row)| {
        assert_eq!(row[1], index % 2, "it begins off, and alternates: {rows}");
        int(&row[0])
    });
    times.collect()
}

const MILLISECOND: i64 = 1_000_000;

/// A busy machine can make a window late, but never early.
fn a_delay_and_a_duration_make_a_window(mode: Mode) {
    let run = script(Driver::Mock, "tick:1500 late:1").option("delay", "200ms");
    let outcome = run.option("duration", "0.5s").attempt(mode).success();
    let (trace, began) = (outcome.trace(), outcome.numbers("began")[0]);
    let [_, on, off] = switches(&trace)[..] else { panic!("{:?}", switches(&trace)) };
    assert!(on >= began + 200 * MILLISECOND && off >= began + 700 * MILLISECOND);
    let calls = "from slice where name = 'clEnqueueNDRangeKernel'";
    let [first, last] = ["min", "max"].map(|end| trace.int(&format!("select {end}(ts) {calls}")));
    assert!(first >= began + 200 * MILLISECOND && last < off + 200 * MILLISECOND);
    let kernels = format!("select distinct name, $dispatch > 1 from slice where {KERNEL}");
    assert_eq!(trace.rows(&kernels), json!([["inc", 1]]));
}

fn a_period_repeats_the_window() {
    let run = script(Driver::Mock, "tick:1300").option("delay", "50ms").option("duration", "200ms");
    let outcome = run.option("period", "400ms").layer();
    let (trace, began) = (outcome.trace(), outcome.numbers("began")[0]);
    let switches = switches(&trace);
    assert!((4..=9).contains(&switches.len()), "{switches:?}");
    for (index, at) in (0..).zip(&switches[1..]) {
        assert!(*at >= began + (50 + 200 * index) * MILLISECOND, "{index} of {switches:?}");
    }
    let gaps = format!(
        "select count(*) from (select $dispatch - lag($dispatch) over (order by ts) as step
         from slice where {KERNEL}) where step > 1"
    );
    assert!((1..=3).contains(&trace.int(&gaps)));
}

fn a_window_knows_what_came_before((driver, mode): (Driver, Mode)) {
    let steps =
        "name push leak:5000 mark work:3 resume work:2 pop pause push work:4 pop mark leak:1";
    let trace = script(driver, steps).switch("paused").attempt(mode).success().trace();
    let launches = format!(
        "select s.name, s.$dispatch, s.$program, track.name from slice s
         join track on track.id = s.track_id where {KERNEL} order by ts"
    );
    let launch = |dispatch| json!(["work", dispatch, "clkp_p2", "Queue 0: main queue"]);
    assert_eq!(trace.rows(&launches), json!([launch(4), launch(5)]));
    assert_eq!(trace.count("name = 'clEnqueueNDRangeKernel'"), 2);
    assert_eq!(trace.count("name = 'mark'"), 0);
    assert_eq!(trace.count("$program = 'clkp_p0' and $string like 'kernel void inc%'"), 1);
    let earlier =
        trace.rows("select $bytes, $earlier from slice where name = 'alloc' order by $id");
    assert_eq!(earlier, json!([[1024, 1], [5000, 1]]));
    assert_eq!(switches(&trace).len(), 3);

    let report = trace.report();
    assert_eq!(
        columns(&report["ranges"], &["name", "count", "commands"]),
        json!([["outer", 1, 2]])
    );
    assert_eq!(json!([report["memory"]["leaked_bytes"], report["misuse"]]), json!([5001, []]));
    assert!(report["notes"].to_string().contains("recording was paused"), "{}", report["notes"]);
}

fn the_program_can_toggle_by_signal(mode: Mode) {
    let run = script(Driver::Mock, "a:1 raise b:2 raise c:3 raise d:4");
    let report = run.option("toggle-signal", "sigusr2").attempt(mode).success().report();
    assert_eq!(counts_by_name(&report["kernels"]), json!({ "a": 1, "c": 3 }));
    assert!(int(&report["processes"][0]["paused_ns"]) > 0);
}

fn a_signal_from_outside_resumes(mode: Mode) {
    let run = script(Driver::Mock, "before:1 wait after:2").switch("paused");
    let mut running = run.option("toggle-signal", "USR2").start(mode);
    running.wait_for("waiting");
    running.signal(libc::SIGUSR2);
    // Objects are stated only while recording is on.
    running.wait_for_report(|report| report["memory"]["peak_bytes"] == 1024);
    let report = running.finish().success().report();
    assert_eq!(counts_by_name(&report["kernels"]), json!({ "after": 2 }));
}
