//! Programs that others wrote give their usual results, and PoCL's own log agrees with the trace.

use crate::checks::*;
use crate::harness::*;
use std::fs;

pub fn tests(suite: &mut Suite) {
    suite.on(&[Driver::Pocl], clpeak);
    suite.on(&[Driver::Pocl], clblast);
    suite.on_each(&[Driver::Pocl], Mode::TRACED, pyopencl);
}

fn logged(run: Run) -> Run {
    run.env("POCL_TRACING", "text").env("POCL_TRACING_OPT", "pocl.log")
}

fn assert_agrees_with_pocl(outcome: &Outcome) {
    let log = fs::read_to_string(outcome.folder.join("pocl.log")).unwrap();
    let complete: Vec<_> = log.lines().filter(|line| line.contains("| complete")).collect();
    let kernels = complete.iter().filter(|line| line.contains("ndrange_kernel")).count() as i64;
    assert!(kernels > 0, "{log}");
    let trace = outcome.trace();
    assert_eq!(
        [trace.count(COMMAND), trace.count(KERNEL)],
        [complete.len() as i64, kernels],
        "commands, kernels"
    );
}

fn clpeak(driver: Driver) {
    let run =
        logged(Run::command(need_tool("clpeak")).arg("--kernel-latency").on(driver)).timeout(300);
    let (bare, traced) = (run.bare(), run.layer());
    // It reads the times of its own events, and those differ from run to run.
    let words = |outcome: &Outcome| outcome.stdout.replace(|c: char| c.is_ascii_digit(), "");
    assert_eq!(words(&traced), words(&bare));
    assert!(traced.stdout.contains("Kernel launch latency"), "{}", traced.stdout);
    assert_agrees_with_pocl(&traced);
}

/// A small program that calls CLBlast.
pub fn clblast_program() -> std::path::PathBuf {
    let probe = Run::command("cc").args(["-E", "-include", "clblast_c.h", "-x", "c", "/dev/null"]);
    if !probe.attempt(Mode::Bare).status.success() {
        missing("CLBlast");
    }
    compile("tests/programs/clblast.c", "clblast", &["-lclblast", "-lOpenCL"])
}

fn clblast(driver: Driver) {
    let outcome = logged(Run::command(clblast_program()).on(driver)).like_bare(Mode::Layer);
    assert!(outcome.stdout.starts_with("dot 159705\n"), "{}", outcome.stdout);
    assert_agrees_with_pocl(&outcome);
}

fn pyopencl((driver, mode): (Driver, Mode)) {
    let run = Run::command(need_python("pyopencl")).arg(repository("tests/programs/arrays.py"));
    let outcome = logged(run.on(driver)).like_bare(mode);
    assert_eq!(outcome.stdout, format!("{}\n", 32 * 999 * 1000 / 2));
    assert_agrees_with_pocl(&outcome);
}
