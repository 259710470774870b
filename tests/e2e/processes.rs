//! Forks, process trees and MPI ranks.

use crate::checks::*;
use crate::harness::*;

pub fn tests(suite: &mut Suite) {
    suite.on_each(Driver::ALL, &["_exit", "exec", "first"], forking_leaves_the_parent_whole);
    // Intel's runtime hangs by itself in a child's exit handlers. No real driver works in a child.
    suite.on_each(
        &[Driver::Mock, Driver::Pocl, Driver::Pocl7],
        &["exit"],
        forking_leaves_the_parent_whole,
    );
    suite.on_each(&[Driver::Mock], &["launch"], forking_leaves_the_parent_whole);
    suite.on_each(Driver::ALL, Mode::TRACED, live_processes_never_share_a_file);
    suite.on(Driver::ALL, run_follows_a_tree_on_one_clock);
    suite.test(a_process_keeps_the_trace_from_before_its_exec);
    suite.cases(
        &["plainly", "ignoring_signals", "without_streams"],
        run_starts_the_program_as_it_was_started,
    );
    suite.on_each(&[Driver::Pocl], &["fork", "spawn"], run_follows_python_multiprocessing);
    suite.on(&[Driver::Mock, Driver::Pocl], run_around_mpirun_gives_one_trace);
    suite.on(&[Driver::Mock, Driver::Pocl], run_inside_mpirun_gives_a_trace_for_each_rank);
}

fn report_of_all(outcome: &Outcome) -> Value {
    Run::clprof_command(["report", "--format", "json"]).args(outcome.trace_paths()).bare().json()
}

fn forking_leaves_the_parent_whole((driver, child): (Driver, &str)) {
    let launching_children = match child {
        "first" => 3,
        "launch" => 12,
        _ => 0,
    };
    for &mode in Mode::TRACED {
        let outcome = Run::program("fork", driver).arg(child).timeout(60).like_bare(mode);
        let traces = outcome.trace_paths();
        assert_eq!(
            traces.len(),
            if mode == Mode::Layer { 1 + launching_children } else { 1 },
            "{traces:?}"
        );
        for path in traces.iter().take(2) {
            assert!(Trace::open(path).count(KERNEL) > 0);
        }
        let report = report_of_all(&outcome);
        assert_whole(&report, outcome.numbers("launches")[0]);
        assert_eq!(count_of(&report["kernels"], "child"), launching_children as i64);
        assert_eq!(report["processes"].as_array().unwrap().len(), 1 + launching_children);
    }
}

fn live_processes_never_share_a_file((driver, mode): (Driver, Mode)) {
    let run = Run::program("launches", driver).option("output", "same.pftrace").within(scratch());
    let mut running =
        ["1", "20", "300"].map(|launches| run.clone().args([launches, "pause"]).start(mode));
    running.iter_mut().for_each(|program| drop(program.wait_for("paused")));
    let outcomes = running.map(|program| program.finish().success());
    let paths = outcomes[0].trace_paths();
    let mut launches: Vec<_> = paths.iter().map(|path| Trace::open(path).count(KERNEL)).collect();
    launches.sort();
    assert_eq!(launches, [1, 20, 300]);
    for path in paths {
        let name = path.file_name().unwrap().to_str().unwrap();
        assert!(
            outcomes.iter().any(|outcome| outcome.stderr.contains(name)),
            "nobody named {name}"
        );
    }
}

fn run_follows_a_tree_on_one_clock(driver: Driver) {
    let script =
        r#""$0" 1 && { "$0" 20 >/dev/null & sh -c 'cd /; "$0" 20' "$0"; wait; } && exec "$0" 300"#;
    let run = Run::command("sh").args(["-c", script]).arg(program_path("launches")).on(driver);
    let trace = run.like_bare(Mode::Clprof).trace();
    let processes = trace.rows(
        "select count(*), min(slice.ts), max(slice.ts), process.name from slice join thread_track on thread_track.id = track_id
         join thread using (utid) join process using (upid) where slice.name = 'clEnqueueNDRangeKernel' group by upid order by 1",
    );
    let column = |index: usize| -> Vec<_> {
        processes.as_array().unwrap().iter().map(|row| &row[index]).collect()
    };
    assert_eq!(column(0), [1, 20, 20, 300]);
    assert!(
        column(3).iter().all(|name| name.as_str().unwrap().contains("launches")),
        "{processes}"
    );
    for (earlier, later) in [(0, 1), (0, 2), (1, 3), (2, 3)] {
        assert!(column(2)[earlier].as_i64() < column(1)[later].as_i64(), "{processes}");
    }
    assert_eq!(
        trace.column(&format!(
            "select count(*) from slice where {KERNEL} group by track_id order by 1"
        )),
        json!(column(0))
    );
    assert_whole(&trace.report(), 341);
}

/// After `exec` the pid, and with it the default name of the trace, is the same.
fn a_process_keeps_the_trace_from_before_its_exec() {
    let run =
        Run::program("endings", Driver::Mock).arg("exec_self").option("output", "same.pftrace");
    let mut running = run.start(Mode::Layer);
    running.wait_for_report(|report| count_of(&report["kernels"], "inc") == 20);
    let outcome = running.finish();
    assert_eq!((outcome.status.code(), outcome.trace_paths().len()), (Some(3), 2));
    assert!(count_of(&report_of_all(&outcome)["kernels"], "inc") >= 20 + 25);
}

fn run_starts_the_program_as_it_was_started(way: &str) {
    let setting = match way {
        "ignoring_signals" => "trap '' PIPE HUP INT QUIT USR1 CHLD; umask 027",
        "without_streams" => "exec <&- 2>&-",
        _ => "",
    };
    let script = format!(
        r#"{setting}
        "$@" grep -E '^(SigIgn|SigBlk|Umask)' /proc/self/status; "$@" ls /proc/self/fd"#
    );
    let shell = Run::command("bash").args(["-c", &script, "bash"]);
    let traced = shell.clone().arg(clprof_path()).args(["run", "--"]).bare();
    assert!(traced.stdout.contains("SigIgn"), "{}", traced.stdout);
    assert_eq!(traced.stdout, shell.bare().stdout);
}

fn run_follows_python_multiprocessing((driver, method): (Driver, &str)) {
    let run = Run::command(need_python("pyopencl"))
        .arg(repository("tests/programs/arrays.py"))
        .arg(method)
        .on(driver);
    let outcome = run.like_bare(Mode::Clprof);
    assert_eq!(outcome.stdout, "0\n0\n0\n");
    let trace = outcome.trace();
    assert_eq!(
        trace.column(&format!("select count(*) from slice where {KERNEL} group by track_id")),
        json!([5, 5, 5])
    );
    assert_eq!(trace.report()["processes"].as_array().unwrap().len(), 3);
}

/// Three ranks on this host alone.
fn mpirun(driver: Driver) -> Run {
    let flags =
        "--allow-run-as-root --oversubscribe --mca plm isolated --mca oob_tcp_if_include lo -n 3";
    Run::command(need_tool("mpirun")).args(flags.split(' ')).on(driver)
}

/// `mpirun` has none, but may be in the trace too: it asks OpenCL about the machine.
fn ranks(report: &Value) -> Vec<u64> {
    let mut ranks: Vec<_> = report["processes"]
        .as_array()
        .unwrap()
        .iter()
        .filter_map(|row| row["rank"].as_u64())
        .collect();
    ranks.sort();
    ranks
}

fn run_around_mpirun_gives_one_trace(driver: Driver) {
    let report =
        mpirun(driver).arg(program_path("launches")).like_bare(Mode::Clprof).trace().report();
    assert_whole(&report, 30);
    assert_eq!(ranks(&report), [0, 1, 2]);
}

fn run_inside_mpirun_gives_a_trace_for_each_rank(driver: Driver) {
    let run = mpirun(driver)
        .arg(clprof_path())
        .args(["run", "-o", "r%r.pftrace", "--"])
        .arg(program_path("launches"));
    let outcome = run.bare();
    assert_eq!(
        outcome.trace_paths(),
        ["r0", "r1", "r2"].map(|name| outcome.folder.join(format!("{name}.pftrace")))
    );
    assert_eq!(ranks(&report_of_all(&outcome)), [0, 1, 2]);
    let merge = Run::clprof_command(["merge", "-o", "all.pftrace"]).args(outcome.trace_paths());
    let merged = merge.bare().trace();
    assert_eq!(merged.count(KERNEL), 30);
    assert_whole(&merged.report(), 30);
}
