//! `clprof run` passes each signal on once, to the program alone, and can always be ended by one.

use crate::harness::*;
use libc::{SIGALRM, SIGHUP, SIGINT, SIGTERM, SIGUSR2};
use std::fs::{self, File};
use std::os::unix::process::ExitStatusExt;

pub fn tests(suite: &mut Suite) {
    suite.cases(&[SIGTERM, SIGINT, SIGHUP, SIGUSR2], a_signal_arrives_once);
    suite.test(a_program_outside_the_group_gets_the_groups_signal);
    suite.test(a_pid_of_another_namespace_names_nobody_else);
    suite.test(a_fifo_that_nobody_opens_does_not_hold_the_run);
    suite.test(a_fifo_that_nobody_reads_does_not_hold_the_run);
}

/// Starts a command that runs `count_signals`, and waits until that is being recorded.
fn start(run: Run) -> Running {
    let mut running = run.on(Driver::Mock).timeout(60).start(Mode::Clprof);
    running.wait_for("ready");
    running.wait_for_report(|report| report["processes"][0].is_object());
    running
}

/// Ends `count_signals`, and returns the lines for the signals that it got. Once two more signals have
/// gone through `clprof` one after the other, it has dealt with all earlier ones.
fn signals_received(mut running: Running) -> Vec<String> {
    for alarm in ["alarm 1", "alarm 2"] {
        running.signal(SIGALRM);
        running.wait_for(alarm);
    }
    let stdout = running.finish().success().stdout;
    stdout.lines().filter(|line| line.starts_with("signal")).map(String::from).collect()
}

fn a_signal_arrives_once(signal: i32) {
    let run = Run::command(program_path("count_signals")).option("toggle-signal", "USR2");
    for send in [Running::signal_group, Running::signal] {
        let (mut running, line) = (start(run.clone()), format!("signal {signal}"));
        send(&running, signal);
        running.wait_for(&line);
        assert_eq!(signals_received(running), [line]);
    }
}

fn a_program_outside_the_group_gets_the_groups_signal() {
    let mut running = start(Run::command(program_path("count_signals")).arg("own_group"));
    running.signal_group(SIGTERM);
    running.wait_for("signal 15");
    assert_eq!(signals_received(running), ["signal 15"]);
}

/// In its own namespace, the program gets the pid that a bystander has in the test's.
fn a_pid_of_another_namespace_names_nobody_else() {
    let in_namespace = |pid: i32| {
        let script = format!(r#"echo {} >/proc/sys/kernel/ns_last_pid && "$0"; exit"#, pid - 1);
        Run::command(need_tool("unshare")).args(["--pid", "--fork", "sh", "-c", &script])
    };
    if !in_namespace(100).arg("true").attempt(Mode::Bare).status.success() {
        skip("this user cannot make a pid namespace and choose a pid in it");
    }
    let mut bystander = Run::program("count_signals", Driver::Mock).start(Mode::Bare);
    bystander.wait_for("ready");
    let run = in_namespace(bystander.pid()).arg(program_path("count_signals"));
    let mut running = start(run.option("toggle-signal", "USR2"));
    assert_eq!(running.wait_for_report(|_| true)["processes"][0]["pid"], bystander.pid());
    running.signal(SIGUSR2);
    running.wait_for("signal 12");
    assert_eq!(signals_received(bystander), [""; 0]);
}

/// A run whose trace goes to the FIFO `trace` in `folder`.
fn into_fifo(folder: &std::path::Path) -> Run {
    Run::command("mkfifo").arg("trace").within(folder).bare();
    let run = Run::program("launches", Driver::Mock).args(["2000", "pause"]);
    run.option("output", "trace").within(folder).timeout(60)
}

fn a_fifo_that_nobody_opens_does_not_hold_the_run() {
    let mut running = into_fifo(&scratch()).start(Mode::Clprof);
    running.until("it blocks", |running| {
        let stat = fs::read_to_string(format!("/proc/{}/stat", running.pid())).unwrap();
        stat.contains("(clprof) S").then_some(())
    });
    running.signal(SIGHUP);
    assert_eq!(running.finish().status.signal(), Some(SIGHUP));
}

fn a_fifo_that_nobody_reads_does_not_hold_the_run() {
    let folder = scratch();
    let run = into_fifo(&folder);
    let _idle_reader = File::options().read(true).write(true).open(folder.join("trace")).unwrap();
    let mut running = run.start(Mode::Clprof);
    running.wait_for("paused");
    running.signal(SIGTERM);
    let outcome = running.finish();
    assert_eq!(outcome.status.signal(), Some(SIGTERM));
    assert!(outcome.stderr.contains("nothing is reading trace"), "{}", outcome.stderr);
}
