//! `--sample` counts every launch, times some, and says how good its estimate is.
//!
//! The layer's choices are random. Each bound here is at least five standard deviations wide.

use crate::checks::*;
use crate::harness::*;

pub fn tests(suite: &mut Suite) {
    suite.on_each(&[Driver::Mock, Driver::Pocl], Mode::TRACED, all_are_counted_and_some_are_timed);
    suite.cases(&[false, true], an_estimate_has_an_honest_interval);
    suite.test(auto_times_every_long_kernel);
    suite.test(one_in_one_is_exact);
}

fn all_are_counted_and_some_are_timed((driver, mode): (Driver, Mode)) {
    let run = script(driver, "many:2008 many:8:64 rare:5 read").option("sample", "10");
    let outcome = run.attempt(mode).success();
    let trace = outcome.trace();
    let certain = format!(
        "select name, $gidX, count(*), min($dispatch) from slice
         where {KERNEL} and $weight is null group by 1, 2"
    );
    let first_few = json!([["many", 64, 8, 2009], ["many", 256, 8, 1], ["rare", 256, 5, 1]]);
    assert_eq!(trace.rows(&certain), first_few);
    let drawn = trace.count(&format!("{KERNEL} and $weight = 10"));
    assert!((120..=280).contains(&drawn), "{drawn}");
    assert_eq!(trace.count("category = 'opencl.untimed'"), 2000 - drawn);
    assert_eq!(trace.count("name = 'clEnqueueNDRangeKernel'"), 2021);
    let strides = "select count(distinct $dispatch % 10) from slice where $weight = 10";
    assert!(trace.int(strides) > 5);

    let report = trace.report();
    let facts = |table: &str, name| {
        let row = row_named(&report[table], name);
        json!([row["count"], row["timed"], row["estimated"]])
    };
    assert_eq!(facts("kernels", "many"), json!([2016, 16 + drawn, true]));
    assert_eq!(facts("kernels", "rare"), json!([5, 5, false]));
    assert_eq!(facts("transfers", "read_buffer"), json!([1, 1, false]));
    if driver == Driver::Mock {
        assert_eq!(outcome.mock()["created"]["event"], 21 + drawn + 1, "the others get no event");
        assert_eq!(row_named(&report["kernels"], "many")["total_ns"], 2016 * 10_000);
    }
    if mode == Mode::Clprof {
        let row = outcome.stderr.lines().find(|line| line.trim_start().starts_with("many "));
        assert!(
            row.is_some_and(|row| row.contains('~') && row.contains('±')),
            "{}",
            outcome.stderr
        );
    }
}

/// One launch in four is slow, which a fixed stride of 8 would always or never meet.
fn an_estimate_has_an_honest_interval(summary_only: bool) {
    let run = script(Driver::Mock, "uneven:8000").option("sample", "8");
    let report = if summary_only { run.switch("summary-only") } else { run }.layer().report();
    let row = row_named(&report["kernels"], "by_offset");
    let (total, margin) = (int(&row["total_ns"]) as f64, int(&row["margin_ns"]) as f64);
    // Durations have a mean of 10 µs and a variance of 75 µs²; 7 in 8 are not seen.
    let (exact, deviation) = (8000.0 * 10_000.0, (8000.0 * 7.0 * 75e6_f64).sqrt());
    assert!((total - exact).abs() < 5.0 * deviation, "{row}");
    assert!((0.8..1.2).contains(&(margin / (1.96 * deviation))), "{row}");
    if !summary_only {
        let device = &report["devices"][0];
        assert!(int(&device["untimed_ns"]) > int(&device["kernels_ns"]), "not idleness: {device}");
    }
}

fn auto_times_every_long_kernel() {
    let run = script(Driver::Mock, "long_1ms:40 short_20us:5000").option("sample", "Auto");
    let report = run.layer().report();
    let [long, short] = ["long_1ms", "short_20us"].map(|name| row_named(&report["kernels"], name));
    assert_eq!(json!([long["timed"], long["estimated"]]), json!([40, false]));
    assert_eq!([&short["count"], &short["total_ns"]], [5000, 100_000_000]);
    assert!((100..450).contains(&int(&short["timed"])), "{short}");
}

fn one_in_one_is_exact() {
    assert_whole(&script(Driver::Mock, "inc:50").option("sample", "1").layer().report(), 50);
}
