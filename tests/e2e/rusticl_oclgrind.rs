//! Two drivers that share no code with PoCL or Intel's. They are slow, so they get only these tests.

use crate::checks::*;
use crate::harness::*;

const DRIVERS: &[Driver] = &[Driver::Rusticl, Driver::Oclgrind];

pub fn tests(suite: &mut Suite) {
    suite.on_each(DRIVERS, Mode::TRACED, a_program_runs_as_bare_and_is_counted);
    suite.on_each(DRIVERS, &["wait", "blocking_read"], no_way_of_waiting_is_disturbed);
    suite.on(DRIVERS, times_are_used_only_if_they_are_real);
}

fn a_program_runs_as_bare_and_is_counted((driver, mode): (Driver, Mode)) {
    let outcome = Run::program("launches", driver).like_bare(mode);
    assert_eq!(outcome.stdout, "result 10\n");
    let report = outcome.report();
    assert_eq!(count_of(&report["calls"], "clEnqueueNDRangeKernel"), 10);
    let faults =
        json!([report["complete"], report["leaks"], report["misuse"], report["unfinished"]]);
    assert_eq!(faults, json!([true, [], [], []]), "complete, leaks, misuse, unfinished");
}

fn no_way_of_waiting_is_disturbed((driver, style): (Driver, &str)) {
    let report =
        Run::program("waiting", driver).arg(style).timeout(30).like_bare(Mode::Layer).report();
    assert_eq!((&report["complete"], &report["unfinished"]), (&json!(true), &json!([])));
}

/// The driver's own answer to a bare program decides: an old rusticl says that everything takes 1 ns.
fn times_are_used_only_if_they_are_real(driver: Driver) {
    let run = Run::program("one_duration", driver);
    let is_real = run.bare().numbers("duration")[0] > 1;
    let traced = run.layer();
    let report = traced.report();
    let timed = items(&report["kernels"]).iter().filter(|row| row["timed"] != 0);
    let totals: Vec<_> = timed.map(|row| int(&row["total_ns"])).collect();
    assert_eq!(totals, if is_real { traced.numbers("duration") } else { Vec::new() });

    let doctor = Run::clprof_command(["doctor"]).on(driver).attempt(Mode::Bare);
    let has_complained = doctor.stdout.contains("no usable times");
    assert_eq!((doctor.status.success(), has_complained), (is_real, !is_real), "{}", doctor.stdout);
}
